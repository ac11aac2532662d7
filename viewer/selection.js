// The selected samples, added up. Every panel counts through here.
// As in `report`, counts are of samples, and shares weigh each sample by its period.
import { sumByKey } from './extent.js';
import { amountIn, counted, percent } from './format.js';

/** @import { Profile, Samples } from './profile.js' */
/** @import { Extent } from './extent.js' */

/** @typedef {{self: number, total: number, selfWeight: number, totalWeight: number}} Tally */

/** @type {Readonly<Tally>} */
export const NOTHING = { self: 0, total: 0, selfWeight: 0, totalWeight: 0 };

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
  /** @type {{self: Float64Array, total: Float64Array} | undefined} */
  #blocked;
  /** @type {Float64Array | undefined} Blocked weight by function. */
  #waiting;

  /**
   * @param {Profile} profile
   * @param {Samples} samples
   * @param {boolean} isNative
   * @param {Extent} extent
   */
  constructor(profile, samples, isNative, extent) {
    const { size, parent } = profile.tree;
    /** By sample. */
    this.nodes = isNative ? samples.node : samples.programNode;
    const self = {
      count: sumByKey(size, this.nodes, samples.count, extent),
      weight: sumByKey(size, this.nodes, samples.weight, extent),
    };
    const total = {
      count: sumSubtrees(parent, self.count),
      weight: sumSubtrees(parent, self.weight),
    };
    this.profile = profile;
    this.isNative = isNative;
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
   * Whether a function is set apart, being none of the program's while only those are asked for.
   * @param {number} func
   */
  isOutside(func) {
    return !this.isNative && !this.profile.functions[func].is_program;
  }

  /** The functions with samples of their own: the program's first, and then the hottest. */
  get hottest() {
    return [...this.functions]
      .filter(([, tally]) => tally.self)
      .sort((a, b) => Number(this.isOutside(a[0])) - Number(this.isOutside(b[0])) || bySelf(a, b));
  }

  /** @param {number} weight In the event's unit. */
  amount(weight) {
    return amountIn(this.samples.account.unit, weight);
  }

  /**
   * @param {number} count
   * @param {number} weight
   */
  describe(count, weight) {
    const isPlain = this.samples.account.unit === 'count' && count === weight;
    return [counted(count, 'sample'), !isPlain && this.amount(weight), percent(this.share(weight))]
      .filter(Boolean)
      .join(', ');
  }

  /** For each node, the weight of the time in which its thread was blocked. */
  get blocked() {
    if (!this.#blocked) {
      const { tree, activities } = this.profile;
      const { activity, weight } = this.samples;
      const blocked = activities.indexOf('blocked');
      const { first, end, accepts } = this.extent;
      const self = new Float64Array(tree.size);
      for (let i = first; i < end; i++) {
        if (activity[i] === blocked && (!accepts || accepts(i))) self[this.nodes[i]] += weight[i];
      }
      this.#blocked = { self, total: sumSubtrees(tree.parent, self) };
    }
    return this.#blocked;
  }

  /**
   * For each activity, the weight of the samples that have the function on their stack.
   * @param {number} func
   */
  activitiesOf(func) {
    const { tree, activities } = this.profile;
    const isUnder = new Uint8Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      isUnder[node] = isUnder[tree.parent[node]] || Number(tree.func[node] === func);
    }
    const { nodes } = this;
    const { first, end, accepts } = this.extent;
    const { activity, weight } = this.samples;
    const weights = new Float64Array(activities.length);
    for (let i = first; i < end; i++) {
      if (isUnder[nodes[i]] && (!accepts || accepts(i))) weights[activity[i]] += weight[i];
    }
    return activities.map((name, i) => ({ name, weight: weights[i] }));
  }

  /**
   * Adds up the nodes by key. A sample counts once in a total, however often its stack has the key.
   * @param {(node: number) => number} keyOf Negative for a node that does not count.
   * @param {(node: number) => unknown} [isOutermost] Whether a node adds to its key's total.
   * @returns {Map<number, Tally>}
   */
  tally(keyOf, isOutermost) {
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
      if (isOutermost ? isOutermost(node) : node >= tally.countedUntil) {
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

  /** As in `report`, a recursive function's total goes to the tier of its outermost call. */
  #tallyKinds() {
    const { profile } = this;
    const { func, end } = profile.tree;
    const width = profile.kinds.length;
    const countedUntil = new Uint32Array(profile.functions.length);
    const tallies = this.tally(
      (node) => func[node] * width + profile.kindOf(node),
      (node) => node >= countedUntil[func[node]] && (countedUntil[func[node]] = end[node]),
    );
    /** @param {[number, Tally]} entry */
    const rankOf = ([key]) => profile.kinds[key % width].rank;
    /** @type {Map<number, [number, Tally][]>} */
    const kinds = new Map();
    for (const [key, tally] of [...tallies].sort((a, b) => bySelf(a, b) || rankOf(b) - rankOf(a))) {
      const id = Math.floor(key / width);
      kinds.set(id, [...(kinds.get(id) ?? []), [key % width, tally]]);
    }
    return kinds;
  }

  /**
   * The function's main tier. A kernel function in which threads only waited did no work.
   * @param {number} func
   */
  tierOf(func) {
    const [[kind, { totalWeight }]] = this.kindsOf(func);
    const { tier } = this.profile.kinds[kind];
    this.#waiting ??= this.#sumWaiting();
    return tier === 'kernel' && this.#waiting[func] * 2 > totalWeight ? 'blocked' : tier;
  }

  #sumWaiting() {
    const { size, func } = this.profile.tree;
    const { total } = this.blocked;
    const sums = new Float64Array(this.profile.functions.length);
    for (let node = 1; node < size; node++) sums[func[node]] += total[node];
    return sums;
  }
}

/** @type {(a: [number, Tally], b: [number, Tally]) => number} */
export const bySelf = ([, a], [, b]) =>
  b.selfWeight - a.selfWeight || b.totalWeight - a.totalWeight;

/** @type {(a: [number, Tally], b: [number, Tally]) => number} */
export const byTotal = ([, a], [, b]) => b.totalWeight - a.totalWeight;
