// The selection's samples by address: rows of 64 blocks, within one binary or one process's
// JIT code. Shares are by weight, as in `jitsight heatmap`.

/** @import { Event, Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

/**
 * @typedef {{library: string, pid: number,
 *   sections: {name: string, address: string, size: number}[]}} Area
 * @typedef {{count: number, weight: number}} Amount
 * @typedef {Amount & {address: bigint, frame: number, most: number}} Block
 *   `frame` is of the function that was compiled at its hottest place, which weighs `most`.
 * @typedef {{address: bigint, weight: number, blocks: Block[]}} Strip Its blocks are by address.
 */

export const STRIP_BLOCKS = 64;

/** @type {(a: {address: bigint}, b: {address: bigint}) => number} */
const byAddress = (a, b) => Number(a.address - b.address);

/**
 * The fewest of the items that hold this percentage of the weight.
 * @param {Amount[]} items
 * @param {number} percentage
 */
export function workingSet(items, percentage) {
  const weights = items.map((item) => item.weight).sort((a, b) => b - a);
  const total = weights.reduce((a, b) => a + b, 0);
  let size = 0;
  for (let held = 0; held * 100 < total * percentage; size++) held += weights[size];
  return size;
}

/** @param {Iterable<Amount>} amounts */
export function sumOf(amounts) {
  const sum = { count: 0, weight: 0 };
  for (const { count, weight } of amounts) {
    sum.count += count;
    sum.weight += weight;
  }
  return sum;
}

export class HeatData {
  /**
   * @param {Profile} profile
   * @param {Event} event
   */
  constructor(profile, event) {
    const { blocks } = profile;
    this.profile = profile;
    /** @type {Area[]} */
    this.areas = blocks.json('heat').areas;
    this.event = event;
    this.areaOfSample = blocks.ids(`${event.table}.area`);
    this.pageOfLocation = blocks.ids('heat.page');
    this.offsetOfLocation = blocks.ids('heat.offset');
  }

  /**
   * For each area, the samples of each frame.
   * @param {Selection} selection
   */
  count({ extent: { first, end, accepts } }) {
    const { tree } = this.profile;
    const samples = this.event;
    const counts = this.areas.map(() => /** @type {Map<number, Amount>} */ (new Map()));
    for (let i = first; i < end; i++) {
      if (!this.areaOfSample[i] || (accepts && !accepts(i))) continue;
      const ofArea = counts[this.areaOfSample[i] - 1];
      const frame = tree.frame[samples.node[i]];
      const amount = ofArea.get(frame) ?? { count: 0, weight: 0 };
      amount.count += samples.count[i];
      amount.weight += samples.weight[i];
      ofArea.set(frame, amount);
    }
    return counts;
  }

  /**
   * Those that have samples, by address.
   * @param {Map<number, Amount>} counts
   * @param {number} blockBytes
   */
  blocksOf(counts, blockBytes) {
    const { frames, strings } = this.profile;
    /** @type {Map<bigint, Block>} */
    const blocks = new Map();
    for (const [leaf, { count, weight }] of counts) {
      const location = frames.location[leaf];
      const exact =
        BigInt(strings[this.pageOfLocation[location]]) + BigInt(this.offsetOfLocation[location]);
      const address = exact - (exact % BigInt(blockBytes));
      let frame = leaf;
      while (frames.location[frame + 1] === location) frame++;
      const block = blocks.get(address) ?? { address, count: 0, weight: 0, frame, most: 0 };
      block.count += count;
      block.weight += weight;
      if (weight > block.most) Object.assign(block, { frame, most: weight });
      blocks.set(address, block);
    }
    return [...blocks.values()].sort(byAddress);
  }
}

/**
 * The strips that hold the blocks. Between two that are not neighbours comes the number of bytes
 * left out.
 * @param {Block[]} blocks
 * @param {number} blockBytes
 */
export function stripsOf(blocks, blockBytes) {
  const stripBytes = blockBytes * STRIP_BLOCKS;
  /** @type {(Strip | number)[]} */
  const rows = [];
  /** @type {Strip | undefined} */
  let strip;
  for (const block of blocks) {
    const address = block.address - (block.address % BigInt(stripBytes));
    if (strip?.address !== address) {
      const gap = strip ? Number(address - strip.address) - stripBytes : 0;
      strip = { address, weight: 0, blocks: [] };
      rows.push(...(gap ? [gap, strip] : [strip]));
    }
    strip.weight += block.weight;
    strip.blocks.push(block);
  }
  return rows;
}
