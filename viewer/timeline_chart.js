// The timeline's geometry and painting.
import { Memo } from './app.js';
import { clamp, moment, percent, visible } from './format.js';
import { TIERS } from './palette.js';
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
const BIN = { minWidth: 3, maxWidth: 9, samples: 25 };
// A few spikes may be cut off, so that they do not flatten all the rest.
const PEAK_RANK = 0.98;

/** @param {Float64Array} bins */
function peakOf(bins) {
  const sums = Float64Array.from({ length: bins.length / TIERS.length }, (_, bin) =>
    sumOf(bins, bin),
  );
  const busy = sums.filter(Boolean).sort();
  return busy[Math.floor(busy.length * PEAK_RANK)] ?? 0;
}

/**
 * @param {Float64Array} bins
 * @param {number} bin
 */
function sumOf(bins, bin) {
  return bins.subarray(bin * TIERS.length, (bin + 1) * TIERS.length).reduce((a, b) => a + b);
}

export class TimelineChart {
  /** @type {Memo<Map<Track, Float64Array>>} */
  #bins = new Memo();

  /**
   * @param {App} app
   * @param {Surface} surface
   */
  constructor(app, surface) {
    const { profile, palette } = app;
    const tracks = makeTracks(profile);
    this.app = app;
    this.surface = surface;
    this.busiest = tracks.find((track) => track.thread >= 0);
    this.interval = samplingInterval(profile, this.busiest);
    this.tierOfNode = new Uint8Array(profile.tree.size);
    for (let node = 1; node < profile.tree.size; node++) {
      this.tierOfNode[node] = palette.tierOfKind[profile.kindOf(node)];
    }
    let bottom = RULER;
    /** @type {Row[]} */
    this.rows = tracks.map((track, i) => {
      const top = bottom;
      const graphHeight = i === 0 && profile.account.has_times ? 56 : 22;
      bottom += graphHeight + track.lanes.length * LANE + 2;
      return { track, top, graphHeight, bottom };
    });
    surface.contentHeight = bottom;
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
    const [first, end] = this.window.map((time) => lowerBound(this.app.profile.samples.time, time));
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
    const [from, to] = [this.timeAt(x - 3), this.timeAt(x + 3)];
    const lane = row?.track.lanes[Math.floor((y - row.top - row.graphHeight) / LANE)];
    return lane?.find((marker) => start[marker] <= to && start[marker] + length[marker] >= from);
  }

  /**
   * The weight of each tier in the track, near this place.
   * @param {Track} track
   * @param {number} x
   */
  tiersAt(track, x) {
    const at = Math.floor(((x - GUTTER) / this.width) * this.#binCount) * TIERS.length;
    return [...this.#binsOf(track).subarray(at, at + TIERS.length)];
  }

  /** @param {Track} track */
  #binsOf(track) {
    const { window, interval, tierOfNode } = this;
    const count = this.#binCount;
    const known = this.#bins.get([String(window), count], () => new Map());
    const bins =
      known.get(track) ??
      binTrack(this.app.profile, track, { window, count, interval, tierOfNode });
    known.set(track, bins);
    return bins;
  }

  paint() {
    const {
      surface,
      app: { profile, palette, state },
    } = this;
    surface.begin();
    for (const row of this.rows) {
      if (row.bottom < surface.top || row.top > surface.top + surface.height) continue;
      const isLeftOut = state.threads.length > 0 && !state.threads.includes(row.track.thread);
      if (state.threads.includes(row.track.thread)) {
        surface.rectangle(palette.get('chosen'), 0, row.top, surface.width, row.bottom - row.top);
      }
      this.#paintLabel(row);
      surface.context.globalAlpha = isLeftOut ? 0.3 : 1;
      if (profile.account.has_times) this.#paintActivity(row);
      else this.#paintShares(row);
      row.track.lanes.forEach((lane, i) =>
        this.#paintLane(lane, row.top + row.graphHeight + i * LANE),
      );
      surface.context.globalAlpha = 1;
    }
    surface.rectangle(palette.get('card'), 0, surface.top, surface.width, RULER);
    if (profile.account.has_times) this.#paintRuler();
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
    const name = thread ? visible(thread.name) : 'All threads';
    const used = surface.text(palette.get('text'), name, MARGIN, y, GUTTER - 72) + MARGIN + 6;
    const number = String(thread ? thread.tid : profile.threads.length);
    if (used + number.length * 8 < GUTTER - 52) surface.text(palette.get('dim'), number, used, y);
    if (!thread) return;
    surface.context.textAlign = 'right';
    surface.text(
      palette.get('dim'),
      percent(track.weight / (this.rows[0].track.weight || 1)),
      GUTTER - 8,
      y,
    );
    surface.context.textAlign = 'left';
  }

  /** @param {Row} row */
  #paintActivity({ track, top, graphHeight }) {
    const {
      surface,
      app: { palette },
    } = this;
    const bins = this.#binsOf(track);
    const count = bins.length / TIERS.length;
    // Threads share the busiest one's scale, so that an idle one looks idle.
    const floor = track.thread >= 0 && this.busiest ? peakOf(this.#binsOf(this.busiest)) : 0;
    const peak = Math.max(peakOf(bins), floor);
    const gap = this.width / count > 5 ? 1 : 0;
    surface.rectangle(palette.get('well'), GUTTER, top + 3, this.width, graphHeight - 3);
    for (let bin = 0; bin < count; bin++) {
      const [x, next] = [bin, bin + 1].map((at) => GUTTER + Math.round((at * this.width) / count));
      const scale = (graphHeight - 3) / Math.max(peak, sumOf(bins, bin));
      let y = top + graphHeight;
      for (let tier = 0; tier < TIERS.length; tier++) {
        const height = bins[bin * TIERS.length + tier] * scale;
        if (height)
          surface.rectangle(palette.ofTier(tier), x, (y -= height), next - x - gap, height);
      }
    }
  }

  /**
   * Without times, a thread is one bar of its tiers.
   * @param {Row} row
   */
  #paintShares({ track, top, graphHeight }) {
    const {
      profile: { samples },
      palette,
    } = this.app;
    const weights = TIERS.map(() => 0);
    for (const i of track.samples) weights[this.tierOfNode[samples.node[i]]] += samples.weight[i];
    let x = GUTTER;
    weights.forEach((weight, tier) => {
      const width = (this.width * weight) / this.rows[0].track.weight;
      this.surface.rectangle(palette.ofTier(tier), x, top + 5, width, graphHeight - 7);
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
        profile: { markers, strings },
      },
    } = this;
    let paintedUntil = 0;
    for (const marker of lane) {
      const start = markers.start[marker];
      const end = start + markers.length[marker];
      if (start > to) break;
      if (end < from || this.xOf(end) + 1 < paintedUntil) continue;
      const x = this.xOf(start);
      const width = Math.max(this.xOf(end) - x - 1, 2);
      paintedUntil = x + width;
      surface.rectangle(palette.get(end > start ? 'marker' : 'text'), x, y + 2, width, LANE - 2, 3);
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
