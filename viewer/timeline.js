// The timeline's mouse and keys, which choose the range and the threads.
import { Memo } from './app.js';
import { byId, h, onKeys, swatch } from './dom.js';
import { activityName, clamp, counted, duration, moment, percent } from './format.js';
import { Surface } from './surface.js';
import { GUTTER, RULER, TimelineChart } from './timeline_chart.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Range } from './state.js' */

/** @typedef {{x: number, y: number}} Point */

const GRIP = 4;
const HANDLE = 16; // The corner that changes the timeline's height.
const KEY_STEPS = 20;

export class Timeline {
  /** @type {{start: Point, anchor: number, hasMoved: boolean} | null} */
  #drag = null;
  /** @type {Memo<void>} */
  #painted = new Memo();
  /** @type {Memo<TimelineChart>} */
  #chart = new Memo();

  /** @param {App} app */
  constructor(app) {
    const element = byId('timeline');
    this.app = app;
    this.surface = new Surface(element, () => this.chart.paint());
    element.addEventListener('pointerdown', (event) => this.#press(event));
    element.addEventListener('pointermove', (event) => this.#move(event));
    element.addEventListener('pointerup', (event) => this.#release(event));
    element.addEventListener('pointercancel', () => (this.#drag = null));
    onKeys(element, {
      ArrowUp: () => this.#stepThread(-1),
      ArrowDown: () => this.#stepThread(1),
    });
    if (!app.profile.hasTimes) return;
    onKeys(element, {
      ArrowLeft: (event) => this.#stepRange(-1, event.shiftKey),
      ArrowRight: (event) => this.#stepRange(1, event.shiftKey),
      m: () => this.#stepSpan(1),
      M: () => this.#stepSpan(-1),
      Enter: () => app.go({ window: app.state.range }),
      Backspace: () => app.go({ window: null }),
    });
  }

  get chart() {
    return this.#chart.get([this.app.event], () => new TimelineChart(this.app, this.surface));
  }

  update() {
    const { extent, shading, markerMatches, palette, state } = this.app;
    this.#painted.get([extent, shading, markerMatches, String(state.window), palette.theme], () =>
      this.chart.paint(),
    );
  }

  /**
   * If `x` is on one end of the range, the other end.
   * @param {number} x
   */
  #oppositeEnd(x) {
    const { range } = this.app.state;
    return range?.find((_, i) => Math.abs(this.chart.xOf(range[1 - i]) - x) <= GRIP);
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const start = this.surface.pointOf(event);
    const { width, top, height } = this.surface;
    const isOnHandle = start.x > width - HANDLE && start.y > top + height - HANDLE;
    if (event.button || start.x >= width || isOnHandle) return;
    const anchor = this.#oppositeEnd(start.x) ?? this.chart.timeAt(start.x);
    this.#drag = { start, anchor, hasMoved: false };
    this.surface.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { app, chart } = this;
    const point = this.surface.pointOf(event);
    const drag = this.#drag;
    if (!drag) {
      let cursor = this.#oppositeEnd(point.x) === undefined ? 'crosshair' : 'ew-resize';
      if (point.x < GUTTER || !app.profile.hasTimes) cursor = 'pointer';
      this.surface.element.style.cursor = cursor;
      showTooltip(event, this.#describe(point));
      return;
    }
    const time = chart.timeAt(point.x);
    if (!app.profile.hasTimes || time === drag.anchor) return;
    if (!drag.hasMoved && Math.abs(point.x - drag.start.x) < GRIP) return;
    /** @type {Range} */
    const range = [Math.min(time, drag.anchor), Math.max(time, drag.anchor)];
    hideTooltip();
    if (drag.hasMoved) app.adjust({ range });
    else app.go({ range });
    drag.hasMoved = true;
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const { app, chart } = this;
    const drag = this.#drag;
    this.#drag = null;
    if (!drag || drag.hasMoved) return;
    const marker = chart.markerAt(drag.start);
    const row = chart.rowAt(drag.start.y);
    if (marker !== undefined) {
      app.selectSpan(marker);
    } else if (drag.start.x >= GUTTER && app.profile.hasTimes) {
      app.go({ range: null });
    } else if (row) {
      this.#chooseThread(row.track.thread, event.ctrlKey || event.metaKey || event.shiftKey);
    }
  }

  /**
   * @param {number} thread
   * @param {boolean} keepsOthers
   */
  #chooseThread(thread, keepsOthers) {
    const { threads } = this.app.state;
    const others = keepsOthers ? threads.filter((other) => other !== thread) : [];
    const wasChosen = threads.includes(thread) && (keepsOthers || threads.length === 1);
    if (thread < 0) this.app.go({ threads: [] });
    else this.app.go({ threads: wasChosen ? others : [...others, thread] });
  }

  /** @param {number} step */
  #stepThread(step) {
    const { rows } = this.chart;
    const at = rows.findIndex(({ track }) => track.thread === (this.app.state.threads[0] ?? -1));
    const row = rows[at + step];
    if (!row) return;
    this.surface.reveal(row.top - RULER, row.bottom);
    this.app.adjust({ threads: row.track.thread < 0 ? [] : [row.track.thread] });
  }

  /**
   * @param {number} direction
   * @param {boolean} movesEnd
   */
  #stepRange(direction, movesEnd) {
    const [first, last] = this.chart.window;
    const step = Math.ceil((last - first) / KEY_STEPS);
    if (!this.app.state.range) {
      this.app.go({ range: direction > 0 ? [first, first + step] : [last - step, last] });
      return;
    }
    const [from, to] = this.app.state.range;
    const shift = clamp(direction * step, movesEnd ? from + 1 - to : -from, last - to);
    this.app.adjust({ range: [movesEnd ? from : from + shift, to + shift] });
  }

  /** @param {number} direction */
  #stepSpan(direction) {
    const { start, length } = this.app.profile.markers;
    const { range, span } = this.app.state;
    const from = range?.[0] ?? -direction * Infinity;
    const spans = [...start.keys()].filter(
      (i) => length[i] && (span < 0 ? start[i] - from : i - span) * direction > 0,
    );
    const marker = spans.at(direction > 0 ? 0 : -1);
    if (marker !== undefined) this.app.selectSpan(marker);
  }

  /** @param {Point} point */
  #describe(point) {
    const {
      chart,
      app: { profile, event, shading, palette },
    } = this;
    const marker = chart.markerAt(point);
    if (marker !== undefined) return this.#describeMarker(marker);
    const track = chart.rowAt(point.y)?.track;
    if (!track) return null;
    const thread = profile.threads[track.thread];
    if (point.x < GUTTER || !profile.hasTimes) {
      const count = track.samples.reduce((sum, sample) => sum + event.count[sample], 0);
      return [
        h('b', thread?.name ?? 'All threads'),
        thread && h('div.dim', `thread ${thread.tid} of ${thread.process} (${thread.pid})`),
        thread?.script && h('div.dim', thread.script),
        h('div', `${counted(count, 'sample')} in the whole run`),
        thread && h('div', `${percent(chart.shareOf(track.thread))} of the selection`),
      ];
    }
    const weights = chart.shadesAt(track, point.x);
    const sum = weights.reduce((a, b) => a + b, 0);
    return [
      h('b', moment(chart.timeAt(point.x), (chart.window[1] - chart.window[0]) / chart.width)),
      ...shading.names.map(
        (name, i) =>
          weights[i] > 0 &&
          h('div', swatch(palette.get(name)), `${activityName(name)} ${percent(weights[i] / sum)}`),
      ),
    ];
  }

  /** @param {number} marker */
  #describeMarker(marker) {
    const { markers, strings } = this.app.profile;
    const length = markers.length[marker];
    return [
      h('b', strings[markers.name[marker]]),
      h('div', `${length ? `${duration(length)} from` : 'at'} ${moment(markers.start[marker], 1)}`),
      h('div.dim', strings[markers.detail[marker]]),
    ];
  }
}
