// The timeline's geometry and painting.
import { Memo } from './app.js';
import { extentOf, isOwner, sumByKey } from './extent.js';
import { clamp, moment, percent, visible } from './format.js';
import { lowerBound } from './profile.js';
import { binTrack, makeTracks, samplingInterval } from './tracks.js';

/** @import { App } from './app.js' */
/** @import { Range } from './state.js' */
/** @import { Surface } from './surface.js' */
/** @import { Track } from './tracks.js' */

/** @typedef {{track: Track, top: number, graphHeight: number, bottom: number}} Row */

export const RULER = 24;
export const GUTTER = 190;
const MARGIN = 12;
const LANE = 15;
const HEIGHT = { usual: 0.25, most: 0.45 };
// A row that is cut off shows that there are more.
const PEEK = 12;
const BIN = { minWidth: 3, maxWidth: 9, samples: 25 };
// A few spikes may be cut off, so that they do not flatten all the rest.
const PEAK_RANK = 0.98;

/**
 * @param {Float64Array} weights
 * @param {number} leftOut A shade that does not count, or -1.
 */
function sumOf(weights, leftOut) {
  return weights.reduce((sum, weight, shade) => (shade === leftOut ? sum : sum + weight), 0);
}

/**
 * @param {Float64Array[]} bins
 * @param {number} leftOut
 */
function peakOf(bins, leftOut) {
  const busy = Float64Array.from(bins, (bin) => sumOf(bin, leftOut))
    .filter(Boolean)
    .sort();
  return busy[Math.floor(busy.length * PEAK_RANK)] ?? 0;
}

export class TimelineChart {
  /** @type {Memo<Map<Track, Float64Array[]>>} */
  #bins = new Memo();
  /** @type {Memo<Float64Array>} */
  #shares = new Memo();

  /**
   * @param {App} app
   * @param {Surface} surface
   */
  constructor(app, surface) {
    const { profile, event } = app;
    const tracks = makeTracks(profile, event);
    this.app = app;
    this.surface = surface;
    this.busiest = tracks
      .filter(({ thread }) => thread >= 0)
      .sort((a, b) => b.weight - a.weight)
      .at(0);
    this.interval = samplingInterval(event, this.busiest);
    let bottom = RULER;
    /** @type {Row[]} */
    this.rows = tracks.map((track, i) => {
      const top = bottom;
      const graphHeight = i === 0 && profile.hasTimes ? 52 : 20;
      bottom += graphHeight + track.lanes.length * LANE + 2;
      return { track, top, graphHeight, bottom };
    });
    surface.contentHeight = bottom;
    // The first thread's markers are in sight, as far as the window allows.
    const needed = (this.rows.find(({ track }) => track.thread >= 0)?.bottom ?? 0) + 4;
    const height = clamp(needed, innerHeight * HEIGHT.usual, innerHeight * HEIGHT.most);
    const whole = this.rows.findLast((row) => row.bottom <= height)?.bottom ?? 0;
    const shown = whole === bottom ? bottom : Math.min(height, Math.max(whole + PEEK, needed));
    surface.element.style.height = `${Math.max(shown, RULER)}px`;
  }

  /** @returns {Range} */
  get window() {
    return this.app.state.window ?? [0, this.app.profile.endTime];
  }

  get width() {
    return Math.max(this.surface.width - GUTTER - MARGIN, BIN.maxWidth);
  }

  /** Bins are wider where samples are few. */
  get #binCount() {
    const [first, end] = this.window.map((time) => lowerBound(this.app.event.time, time));
    const { width } = this;
    return Math.floor(
      clamp((end - first) / BIN.samples, width / BIN.maxWidth, width / BIN.minWidth),
    );
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = this.window;
    return GUTTER + clamp((time - from) / (to - from), 0, 1) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    const [from, to] = this.window;
    return Math.round(from + clamp((x - GUTTER) / this.width, 0, 1) * (to - from));
  }

  /** @param {number} y */
  rowAt(y) {
    return y - this.surface.top < RULER ? undefined : this.rows.find((row) => y < row.bottom);
  }

  /** @param {{x: number, y: number}} point */
  markerAt({ x, y }) {
    const { start, length } = this.app.profile.markers;
    const row = x < GUTTER ? undefined : this.rowAt(y);
    const lane = row?.track.lanes[Math.floor((y - row.top - row.graphHeight) / LANE)];
    /** @type {(from: number, to: number) => number | undefined} */
    const within = (from, to) =>
      lane?.findLast((marker) => start[marker] <= to && start[marker] + length[marker] >= from);
    return within(this.timeAt(x), this.timeAt(x)) ?? within(this.timeAt(x - 3), this.timeAt(x + 3));
  }

  /**
   * The weight of each shade in the track, near this place.
   * @param {Track} track
   * @param {number} x
   */
  shadesAt(track, x) {
    const bin = Math.floor(((x - GUTTER) / this.width) * this.#binCount);
    return [...(this.#binsOf(track)[bin] ?? [])];
  }

  /** @param {Track} track */
  #binsOf(track) {
    const { window, interval } = this;
    const { event, shading } = this.app;
    const count = this.#binCount;
    const known = this.#bins.get([String(window), count, shading], () => new Map());
    const bins = known.get(track) ?? binTrack(event, track, { window, count, interval, shading });
    known.set(track, bins);
    return bins;
  }

  /**
   * The thread's share of what is selected, were no thread chosen.
   * @param {number} thread
   */
  shareOf(thread) {
    const { profile, event, extent, state } = this.app;
    return this.#shares.get([extent], () => {
      const ofAll = extentOf(profile, event, { ...state, threads: [] });
      const weights = sumByKey(profile.threads.length, event.thread, event.weight, ofAll);
      const sum = sumOf(weights, -1) || 1;
      return weights.map((weight) => weight / sum);
    })[thread];
  }

  /** @param {number} thread */
  #isLeftOut(thread) {
    const { profile, state } = this.app;
    if (state.threads.length && !state.threads.includes(thread)) return true;
    return state.span >= 0 && thread >= 0 && !isOwner(profile, state.span, thread);
  }

  paint() {
    const {
      surface,
      app: { profile, palette, state },
    } = this;
    surface.begin();
    for (const row of this.rows) {
      if (row.bottom < surface.top || row.top > surface.top + surface.height) continue;
      if (state.threads.includes(row.track.thread)) {
        surface.rectangle(palette.get('chosen'), 0, row.top, surface.width, row.bottom - row.top);
      }
      this.#paintLabel(row);
      surface.context.globalAlpha = this.#isLeftOut(row.track.thread) ? 0.3 : 1;
      if (profile.hasTimes) this.#paintActivity(row);
      else this.#paintShares(row);
      row.track.lanes.forEach((lane, i) =>
        this.#paintLane(lane, row.top + row.graphHeight + i * LANE),
      );
      surface.context.globalAlpha = 1;
    }
    surface.rectangle(palette.get('card'), 0, surface.top, surface.width, RULER);
    if (profile.hasTimes) this.#paintRuler();
    else surface.text(palette.get('dim'), 'This input has no times.', GUTTER, surface.top + 13);
    if (state.range) this.#paintRange(state.range);
  }

  /** @param {Row} row */
  #paintLabel({ track, top, graphHeight }) {
    const {
      surface,
      app: { profile, palette },
    } = this;
    const thread = profile.threads[track.thread];
    const y = top + graphHeight / 2 + 2;
    // Processes of one runtime differ only by their scripts.
    const script =
      thread?.name === thread?.process && thread?.tid === thread?.pid && thread?.script;
    const name = thread ? visible(script || thread.name) : 'All threads';
    // The threads of a pool differ only by their numbers.
    const ending = /\d{1,4}$/.exec(name)?.[0];
    const used =
      surface.text(palette.get('text'), name, MARGIN, y, GUTTER - 72, ending) + MARGIN + 6;
    const number = String(thread ? thread.tid : this.rows.length - 1);
    if (used + number.length * 8 < GUTTER - 52) surface.text(palette.get('dim'), number, used, y);
    if (!thread) return;
    surface.context.textAlign = 'right';
    surface.text(palette.get('dim'), percent(this.shareOf(track.thread)), GUTTER - 8, y);
    surface.context.textAlign = 'left';
  }

  /** @param {Row} row */
  #paintActivity({ track, top, graphHeight }) {
    const {
      surface,
      app: { palette, shading },
    } = this;
    const bins = this.#binsOf(track);
    const count = bins.length;
    // Many idle threads would flatten the work of all, so their time only fills what is left.
    const filler = track.thread < 0 ? shading.names.indexOf('blocked') : -1;
    // Threads share the busiest one's scale, so that an idle one looks idle.
    const floor = track.thread >= 0 && this.busiest ? peakOf(this.#binsOf(this.busiest), -1) : 0;
    const peak = Math.max(peakOf(bins, filler), floor) || peakOf(bins, -1);
    const gap = this.width / count > 5 ? 1 : 0;
    surface.rectangle(palette.get('well'), GUTTER, top + 3, this.width, graphHeight - 3);
    bins.forEach((weights, bin) => {
      const [x, next] = [bin, bin + 1].map((at) => GUTTER + Math.round((at * this.width) / count));
      const scale = (graphHeight - 3) / Math.max(peak, sumOf(weights, filler));
      let y = top + graphHeight;
      shading.names.forEach((name, shade) => {
        const height = Math.min(weights[shade] * scale, y - top - 3);
        if (height > 0)
          surface.rectangle(palette.get(name), x, (y -= height), next - x - gap, height);
      });
    });
  }

  /**
   * Without times, a thread is one bar of its shades.
   * @param {Row} row
   */
  #paintShares({ track, top, graphHeight }) {
    const { event, shading, palette } = this.app;
    const weights = shading.names.map(() => 0);
    for (const i of track.samples) weights[shading.ofSample[i]] += event.weight[i];
    let x = GUTTER;
    weights.forEach((weight, shade) => {
      const width = (this.width * weight) / this.rows[0].track.weight;
      this.surface.rectangle(palette.get(shading.names[shade]), x, top + 5, width, graphHeight - 7);
      x += width;
    });
  }

  /**
   * @param {number[]} lane
   * @param {number} y
   */
  #paintLane(lane, y) {
    const {
      surface,
      window: [from, to],
      app: {
        palette,
        state,
        markerMatches,
        profile: { markers, strings },
      },
    } = this;
    let paintedUntil = 0;
    for (const marker of lane) {
      const start = markers.start[marker];
      const end = start + markers.length[marker];
      if (start > to) break;
      const isWanted =
        marker === state.span || markers.name[marker] === state.marker || markerMatches?.[marker];
      if (end < from || (this.xOf(end) + 1 < paintedUntil && !isWanted)) continue;
      const x = this.xOf(start);
      const width = Math.max(this.xOf(end) - x - 1, 2);
      paintedUntil = x + width;
      const spanColour = strings[markers.name[marker]] === 'stall' ? 'hot' : 'marker';
      const colour = palette.get(end > start ? spanColour : 'text');
      surface.rectangle(colour, x, y + 2, width, LANE - 2, 3);
      if (isWanted)
        surface.outline(palette.get('accent'), x + 1, y + 3, Math.max(width - 2, 1), LANE - 4);
      if (width > 30) {
        surface.text(
          palette.get('text'),
          visible(strings[markers.name[marker]]),
          x + 4,
          y + 9,
          width - 8,
        );
      }
    }
  }

  #paintRuler() {
    const {
      surface,
      window: [from, to],
      app: { palette },
    } = this;
    const least = Math.max(((to - from) * 100) / this.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const x = Math.round(this.xOf(time));
      surface.rectangle(palette.get('line'), x, surface.top + 8, 1, RULER - 6);
      if (x + 70 < surface.width)
        surface.text(palette.get('dim'), moment(time, step), x + 5, surface.top + 15);
    }
  }

  /** @param {Range} range */
  #paintRange(range) {
    const {
      surface,
      app: { palette },
    } = this;
    const [left, right] = range.map((time) => Math.round(this.xOf(time)));
    const { top, height } = surface;
    surface.context.globalAlpha = 0.62;
    surface.rectangle(palette.get('card'), GUTTER, top + RULER, left - GUTTER, height);
    surface.rectangle(palette.get('card'), right, top + RULER, GUTTER + this.width - right, height);
    surface.context.globalAlpha = 1;
    surface.rectangle(palette.get('accent'), left, top + RULER - 2, right - left, 3);
    for (const x of [left, right])
      surface.rectangle(palette.get('accent'), x - 1, top + RULER - 2, 2, height);
  }
}
