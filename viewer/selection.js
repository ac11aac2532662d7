// The samples that the range and the threads select, added up. Every panel counts through here.
// As in `report`, counts are of samples, and shares weigh each sample by its period.
import { lowerBound } from './profile.js';

/** @import { Profile, Samples } from './profile.js' */
/** @import { Range } from './state.js' */

/** @typedef {{self: number, total: number, selfWeight: number, totalWeight: number}} Tally */

/** @type {Readonly<Tally>} */
export const NOTHING = { self: 0, total: 0, selfWeight: 0, totalWeight: 0 };

/**
 * @typedef {object} Extent Which samples are selected.
 * @property {number} first
 * @property {number} end
 * @property {((sample: number) => unknown) | null} accepts
 */

/**
 * @param {number} size
 * @param {Uint32Array} nodes
 * @param {Float64Array} values
 * @param {Extent} extent
 */
function sumByNode(size, nodes, values, { first, end, accepts }) {
  const sums = new Float64Array(size);
  for (let i = first; i < end; i++) {
    if (!accepts || accepts(i)) sums[nodes[i]] += values[i];
  }
  return sums;
}

/**
 * @param {Uint32Array} parent
 * @param {Float64Array} own
 */
function sumSubtrees(parent, own) {
  const sums = own.slice();
  for (let node = sums.length - 1; node > 0; node--) sums[parent[node]] += sums[node];
  return sums;
}

export class Selection {
  /** @type {Map<number, Tally> | undefined} */
  #functions;
  /** @type {Map<number, [kind: number, tally: Tally][]> | undefined} */
  #kinds;
  /** @type {number | undefined} */
  #effectiveCount;

  /**
   * @param {Profile} profile
   * @param {Samples} samples
   * @param {Extent} extent
   */
  constructor(profile, samples, extent = { first: 0, end: samples.node.length, accepts: null }) {
    const { size, parent } = profile.tree;
    const self = {
      count: sumByNode(size, samples.node, samples.count, extent),
      weight: sumByNode(size, samples.node, samples.weight, extent),
    };
    const total = {
      count: sumSubtrees(parent, self.count),
      weight: sumSubtrees(parent, self.weight),
    };
    this.profile = profile;
    this.samples = samples;
    this.extent = extent;
    this.self = self;
    this.total = total;
    this.count = total.count[0];
    this.weight = total.weight[0];
  }

  /** As many samples of equal weight would be worth as much as these (Kish). */
  get effectiveCount() {
    if (this.#effectiveCount === undefined) {
      const { first, end, accepts } = this.extent;
      const { count, weight } = this.samples;
      let squares = 0;
      for (let i = first; i < end; i++) {
        if (!accepts || accepts(i)) squares += weight[i] ** 2 / (count[i] || 1);
      }
      this.#effectiveCount = squares && this.weight ** 2 / squares;
    }
    return this.#effectiveCount;
  }

  /** @param {number} weight */
  share(weight) {
    return this.weight ? weight / this.weight : 0;
  }

  /**
   * Adds up the nodes by key. A sample counts once in a total, however often its stack has the key.
   * @param {(node: number) => number} keyOf Negative for a node that does not count.
   * @returns {Map<number, Tally>}
   */
  tally(keyOf) {
    const { size, end } = this.profile.tree;
    /** @type {Map<number, Tally & {countedUntil: number}>} */
    const tallies = new Map();
    for (let node = 1; node < size; node = this.total.count[node] ? node + 1 : end[node]) {
      const key = this.total.count[node] ? keyOf(node) : -1;
      if (key < 0) continue;
      let tally = tallies.get(key);
      if (!tally) {
        tally = { self: 0, total: 0, selfWeight: 0, totalWeight: 0, countedUntil: 0 };
        tallies.set(key, tally);
      }
      tally.self += this.self.count[node];
      tally.selfWeight += this.self.weight[node];
      if (node >= tally.countedUntil) {
        tally.total += this.total.count[node];
        tally.totalWeight += this.total.weight[node];
        tally.countedUntil = end[node];
      }
    }
    return tallies;
  }

  get functions() {
    const { func } = this.profile.tree;
    return (this.#functions ??= this.tally((node) => func[node]));
  }

  /**
   * The tiers that a function ran in, the one with most of its own samples first.
   * @param {number} func
   */
  kindsOf(func) {
    this.#kinds ??= this.#tallyKinds();
    return this.#kinds.get(func) ?? [];
  }

  #tallyKinds() {
    const { profile } = this;
    const width = profile.kinds.length;
    const tallies = this.tally((node) => profile.tree.func[node] * width + profile.kindOf(node));
    /** @type {Map<number, [number, Tally][]>} */
    const kinds = new Map();
    for (const [key, tally] of [...tallies].sort(bySelf)) {
      const func = Math.floor(key / width);
      kinds.set(func, [...(kinds.get(func) ?? []), [key % width, tally]]);
    }
    return kinds;
  }
}

/** @type {(a: [number, Tally], b: [number, Tally]) => number} */
export const bySelf = ([, a], [, b]) =>
  b.selfWeight - a.selfWeight || b.totalWeight - a.totalWeight;

/** @type {(a: [number, Tally], b: [number, Tally]) => number} */
export const byTotal = ([, a], [, b]) => b.totalWeight - a.totalWeight;

/**
 * @param {Profile} profile
 * @param {Range | null} range
 * @param {number[]} threads None means all.
 */
export function select(profile, range, threads) {
  const { samples } = profile;
  const [first, end] = (range ?? [0, Infinity]).map((time) => lowerBound(samples.time, time));
  const isChosen = new Uint8Array(profile.threads.length);
  for (const thread of threads) isChosen[thread] = 1;
  /** @type {Extent['accepts']} */
  const accepts = threads.length ? (sample) => isChosen[samples.thread[sample]] : null;
  return new Selection(profile, samples, { first, end, accepts });
}
