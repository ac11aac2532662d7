// Which samples the user's choices select, by the rules of `report`'s filters.
import { lowerBound } from './profile.js';

/** @import { Event, Profile, Samples } from './profile.js' */
/** @import { State } from './state.js' */

/**
 * @typedef {object} Extent
 * @property {number} first
 * @property {number} end
 * @property {((sample: number) => unknown) | null} accepts
 */

/**
 * Whether a marker is of this thread, under any of its names, or of its whole process.
 * @param {Profile} profile
 * @param {number} marker
 * @param {number} thread
 */
export function isOwner({ markers, threads }, marker, thread) {
  const { pid, tid } = threads[thread];
  return markers.pid[marker] === pid >>> 0 && (!markers.tid[marker] || markers.tid[marker] === tid);
}

/**
 * For each sample, whether its thread was inside one of the spans.
 * @param {Profile} profile
 * @param {Event} event
 * @param {number[]} spans By their starts.
 */
function insideSpans(profile, { time, thread }, spans) {
  const { start, length, pid, tid } = profile.markers;
  const isInside = new Uint8Array(time.length);
  /** @type {Map<string, number>} So that spans which overlap do not go over the same samples. */
  const reached = new Map();
  for (const span of spans) {
    const owner = `${pid[span]}/${tid[span]}`;
    let i = Math.max(lowerBound(time, start[span]), reached.get(owner) ?? 0);
    for (; time[i] < start[span] + length[span]; i++) {
      if (isOwner(profile, span, thread[i])) isInside[i] = 1;
    }
    reached.set(owner, i);
  }
  return isInside;
}

/**
 * @param {Profile} profile
 * @param {Event} event
 * @param {Pick<State, 'range' | 'threads' | 'activity' | 'marker' | 'span'>} choices
 * @returns {Extent}
 */
export function extentOf(profile, event, { range, threads, activity, marker, span }) {
  const [first, end] = (range ?? [0, Infinity]).map((time) => lowerBound(event.time, time));
  /** @type {((sample: number) => unknown)[]} */
  const tests = [];
  if (threads.length) {
    const isChosen = new Uint8Array(profile.threads.length);
    for (const thread of threads) isChosen[thread] = 1;
    tests.push((sample) => isChosen[event.thread[sample]]);
  }
  if (activity >= 0) tests.push((sample) => event.activity[sample] === activity);
  if (span >= 0 || marker >= 0) {
    const { name } = profile.markers;
    const spans = span >= 0 ? [span] : [...name.keys()].filter((i) => name[i] === marker);
    const isInside = insideSpans(profile, event, spans);
    tests.push((sample) => isInside[sample]);
  }
  const accepts = tests.length ? tests.reduce((a, b) => (i) => a(i) && b(i)) : null;
  return { first, end, accepts };
}

/**
 * The base has its own times and threads, so only an activity selects within it.
 * @param {Samples} base
 * @param {number} activity
 * @returns {Extent}
 */
export function baseExtent(base, activity) {
  /** @type {Extent['accepts']} */
  const accepts = activity < 0 ? null : (sample) => base.activity[sample] === activity;
  return { first: 0, end: base.node.length, accepts };
}

/**
 * Adds up the extent's values by key.
 * @param {number} size The number of keys.
 * @param {ArrayLike<number>} keys
 * @param {Float64Array} values
 * @param {Extent} extent
 */
export function sumByKey(size, keys, values, { first, end, accepts }) {
  const sums = new Float64Array(size);
  for (let i = first; i < end; i++) {
    if (!accepts || accepts(i)) sums[keys[i]] += values[i];
  }
  return sums;
}
