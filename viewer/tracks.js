// The timeline's rows: each thread's samples and markers, and its activity over time.
import { TIERS } from './palette.js';
import { lowerBound } from './profile.js';

/** @import { Profile } from './profile.js' */
/** @import { Range } from './state.js' */

/**
 * @typedef {object} Track
 * @property {number} thread -1 for all threads together.
 * @property {Uint32Array} samples In order of time.
 * @property {number} weight
 * @property {number[][]} lanes Markers, arranged so that few overlap.
 */

const MAX_LANES = 3;

/** @param {Profile} profile */
function threadTracks({ samples, threads }) {
  const sizes = new Uint32Array(threads.length);
  for (let i = 0; i < samples.thread.length; i++) sizes[samples.thread[i]]++;
  /** @type {Track[]} */
  const tracks = threads.map((_, thread) => ({
    thread,
    samples: new Uint32Array(sizes[thread]),
    weight: 0,
    lanes: [],
  }));
  sizes.fill(0);
  for (let i = 0; i < samples.thread.length; i++) {
    const track = tracks[samples.thread[i]];
    track.samples[sizes[track.thread]++] = i;
    track.weight += samples.weight[i];
  }
  return tracks;
}

/**
 * The busiest thread first. Where there are several, a track for all of them leads.
 * @param {Profile} profile
 */
export function makeTracks(profile) {
  const { markers, samples } = profile;
  const tracks = threadTracks(profile);
  const weight = tracks.reduce((sum, track) => sum + track.weight, 0);
  /** @type {Track} */
  const all = { thread: -1, samples: new Uint32Array(samples.time.length), weight, lanes: [] };
  for (let i = 0; i < all.samples.length; i++) all.samples[i] = i;
  markers.start.forEach((start, marker) => {
    const { lanes } = tracks[markers.thread[marker] - 1] ?? all;
    const free = lanes.find((lane) => {
      const last = lane[lane.length - 1];
      return markers.start[last] + markers.length[last] <= start;
    });
    if (free || lanes.length === MAX_LANES) (free ?? lanes[MAX_LANES - 1]).push(marker);
    else lanes.push([marker]);
  });
  tracks.sort((a, b) => b.weight - a.weight);
  return tracks.length > 1 || all.lanes.length ? [all, ...tracks] : tracks;
}

/**
 * The usual time between two samples of a busy thread.
 * @param {Profile} profile
 * @param {Track | undefined} track
 */
export function samplingInterval({ samples: { time } }, track) {
  const some = track?.samples.subarray(0, 10000) ?? new Uint32Array();
  const gaps = Float64Array.from(some.subarray(1), (sample, i) => time[sample] - time[some[i]]);
  return gaps.sort()[gaps.length >> 1] || 1;
}

/**
 * The track's weight in each of `count` bins, by tier. A sample is spread over the interval after
 * it, or steady work would look like a comb.
 * @param {Profile} profile
 * @param {Track} track
 * @param {{window: Range, count: number, interval: number, tierOfNode: Uint8Array}} how
 */
export function binTrack({ samples }, track, { window: [from, to], count, interval, tierOfNode }) {
  const bins = new Float64Array(count * TIERS.length);
  const scale = count / (to - from);
  const spread = interval * scale;
  const [first, end] = [from - interval, to].map((time) =>
    lowerBound(track.samples, lowerBound(samples.time, time)),
  );
  for (let i = first; i < end; i++) {
    const sample = track.samples[i];
    const start = (samples.time[sample] - from) * scale;
    const stop = Math.min(start + spread, count);
    const tier = tierOfNode[samples.node[sample]];
    for (let bin = Math.max(Math.floor(start), 0); bin < stop; bin++) {
      const part = (Math.min(bin + 1, stop) - Math.max(bin, start)) / spread;
      bins[bin * TIERS.length + tier] += samples.weight[sample] * part;
    }
  }
  return bins;
}
