// The timeline's rows: each thread's samples and markers, and its activity over time.
import { BLOCKED, TIERS } from './palette.js';
import { lowerBound } from './profile.js';

/** @import { Palette } from './palette.js' */
/** @import { Event, Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Range } from './state.js' */

/**
 * @typedef {object} Track
 * @property {number} thread -1 for all threads together.
 * @property {Uint32Array} samples In order of time.
 * @property {number} weight
 * @property {number} running The weight that was not blocked.
 * @property {number} program The weight of the program's own code.
 * @property {number[][]} lanes Markers, arranged so that few overlap.
 * @typedef {{names: string[], ofSample: ArrayLike<number>}} Shading Each sample's colour.
 */

const MAX_LANES = 32;
// Of the thread that ran most of the program. Less says nothing about a thread's job.
const MIN_PROGRAM_SHARE = 0.02;

/** @type {(profile: Profile, event: Event) => Shading} */
export const shadeByActivity = ({ activities }, { activity }) => ({
  names: activities,
  ofSample: activity,
});

/**
 * @param {Selection} selection
 * @param {Palette} palette
 * @returns {Shading}
 */
export function shadeByTier({ profile, nodes, samples }, { tierOfKind }) {
  const blocked = profile.activities.indexOf('blocked');
  const ofSample = nodes.map((node, i) =>
    samples.activity[i] === blocked ? BLOCKED : tierOfKind[profile.kindOf(node)],
  );
  return { names: TIERS, ofSample };
}

/** @type {(thread: number, size: number) => Track} */
const newTrack = (thread, size) => ({
  thread,
  samples: new Uint32Array(size),
  weight: 0,
  running: 0,
  program: 0,
  lanes: [],
});

/**
 * @param {Profile} profile
 * @param {Event} event
 */
function threadTracks({ threads, activities }, { thread, weight, activity }) {
  const [program, runtime, blocked] = ['program', 'runtime', 'blocked'].map((name) =>
    activities.indexOf(name),
  );
  const sizes = new Uint32Array(threads.length);
  for (let i = 0; i < thread.length; i++) sizes[thread[i]]++;
  const tracks = threads.map((_, id) => newTrack(id, sizes[id]));
  sizes.fill(0);
  for (let i = 0; i < thread.length; i++) {
    const track = tracks[thread[i]];
    track.samples[sizes[track.thread]++] = i;
    track.weight += weight[i];
    if (activity[i] !== blocked) track.running += weight[i];
    // A program may spend nearly all its time in builtins.
    if (activity[i] === program || activity[i] === runtime) track.program += weight[i];
  }
  return tracks;
}

/**
 * The threads that ran most of the program first, then the busiest. Where there are several, a
 * track for all of them leads.
 * @param {Profile} profile
 * @param {Event} event
 */
export function makeTracks(profile, event) {
  const { markers } = profile;
  const ofThread = threadTracks(profile, event);
  const all = newTrack(-1, event.time.length);
  for (let i = 0; i < all.samples.length; i++) all.samples[i] = i;
  all.weight = ofThread.reduce((sum, track) => sum + track.weight, 0);
  const { start, length } = markers;
  const outerFirst = [...start.keys()].sort((a, b) => start[a] - start[b] || length[b] - length[a]);
  for (const marker of outerFirst) {
    const { lanes } = ofThread[markers.thread[marker] - 1] ?? all;
    const free = lanes.find((lane) => {
      const last = lane[lane.length - 1];
      // An end was rounded up, and may so overlap the next start.
      return start[last] + length[last] - 1 <= start[marker];
    });
    if (free || lanes.length === MAX_LANES) (free ?? lanes[MAX_LANES - 1]).push(marker);
    else lanes.push([marker]);
  }
  const most = ofThread.reduce((most, track) => Math.max(most, track.program), 0);
  /** @param {Track} track */
  const programOf = ({ program }) => (program >= most * MIN_PROGRAM_SHARE ? program : 0);
  const tracks = ofThread
    .filter((track) => track.samples.length || track.lanes.length)
    .sort((a, b) => programOf(b) - programOf(a) || b.running - a.running || b.weight - a.weight);
  return tracks.length > 1 || all.lanes.length ? [all, ...tracks] : tracks;
}

/**
 * The usual time between two samples of a busy thread.
 * @param {Event} event
 * @param {Track | undefined} track
 */
export function samplingInterval({ time }, track) {
  const some = track?.samples.subarray(0, 10000) ?? new Uint32Array();
  const gaps = Float64Array.from(some.subarray(1), (sample, i) => time[sample] - time[some[i]]);
  return gaps.sort()[gaps.length >> 1] || 1;
}

/**
 * The track's weight in each of `count` bins, by shade. A sample is spread over the interval after
 * it, or steady work would look like a comb.
 * @param {Event} samples
 * @param {Track} track
 * @param {{window: Range, count: number, interval: number, shading: Shading}} how
 */
export function binTrack(samples, track, { window: [from, to], count, interval, shading }) {
  const bins = Array.from({ length: count }, () => new Float64Array(shading.names.length));
  const scale = count / (to - from);
  const spread = interval * scale;
  const [first, end] = [from - interval, to].map((time) =>
    lowerBound(track.samples, lowerBound(samples.time, time)),
  );
  for (let i = first; i < end; i++) {
    const sample = track.samples[i];
    const start = (samples.time[sample] - from) * scale;
    const stop = Math.min(start + spread, count);
    const shade = shading.ofSample[sample];
    for (let bin = Math.max(Math.floor(start), 0); bin < stop; bin++) {
      const part = (Math.min(bin + 1, stop) - Math.max(bin, start)) / spread;
      bins[bin][shade] += samples.weight[sample] * part;
    }
  }
  return bins;
}
