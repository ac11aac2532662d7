// The profile as the page holds it: tables in typed arrays, which never change.
// Times are whole microseconds from the recording's first sample.
import { visible } from './format.js';

/** @import { Blocks } from './data.js' */

/**
 * @typedef {{library?: string, samples: number, cause: string, remedy: string}} Fault
 * @typedef {{named: number, unnamed: number, ambiguous: number, lost: number, throttles: number,
 *   named_percent: number, whole_percent: number, truncated_percent: number, name_faults: Fault[],
 *   hidden_percent: number, stack_faults: Fault[], hidden_faults: Fault[], damaged: boolean,
 *   notes: string[]}} Quality
 * @typedef {{name: string, command: string | null, samples: number, event: string,
 *   unit: string, duration_ns: number, has_stacks: boolean, is_filtered: boolean,
 *   quality: Quality}} Account
 * @typedef {{name: string, source: string | null, library: string, line: number,
 *   file: number, is_program: boolean}} Func A method's name has its class.
 * @typedef {{pid: number, tid: number, name: string, process: string,
 *   script: string | null}} Thread
 * @typedef {{tier: string, word: string | null}} Kind A tier, with the runtime's word for it.
 * @typedef {object} Samples
 * @property {Account} account
 * @property {Uint32Array} node With all its frames.
 * @property {Uint32Array} programNode With the program's frames alone.
 * @property {Uint32Array} activity
 * @property {Float64Array} count
 * @property {Float64Array} weight
 * @typedef {Samples & {table: string, time: Float64Array, thread: Uint32Array,
 *   base: Samples | null, isBaseUnlike: boolean}} Event One event's samples, in order of time.
 */

/**
 * All stacks as one tree of frames, in preorder: a node's descendants are the nodes after it and
 * before its `end`. Node 0 is the root, which has no frame.
 */
class StackTree {
  /**
   * @param {Blocks} blocks
   * @param {Uint32Array} functionOfFrame
   */
  constructor(blocks, functionOfFrame) {
    this.frame = blocks.ids('nodes.frame');
    this.size = this.frame.length;
    this.parent = blocks.ids('nodes.parent');
    this.func = new Int32Array(this.size).fill(-1);
    this.end = new Uint32Array(this.size);
    this.maxDepth = 0;
    const depth = new Uint32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      this.parent[node] = node - this.parent[node];
      this.func[node] = functionOfFrame[this.frame[node]];
      depth[node] = depth[this.parent[node]] + 1;
      this.maxDepth = Math.max(this.maxDepth, depth[node]);
    }
    for (let node = this.size - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      this.end[this.parent[node]] ||= this.end[node];
    }
  }
}

/**
 * @param {Blocks} blocks
 * @param {string} table
 * @param {Account} account
 * @returns {Samples}
 */
function readSamples(blocks, table, account) {
  const stacks = blocks.ids(`${table}.stack`);
  /** @param {string} name */
  const ofStack = (name) => {
    const column = blocks.ids(`stacks.${name}`);
    const values = new Uint32Array(stacks.length);
    for (let i = 0; i < stacks.length; i++) values[i] = column[stacks[i]];
    return values;
  };
  return {
    account,
    node: ofStack('node'),
    programNode: ofStack('program'),
    activity: ofStack('activity'),
    count: blocks.numbers(`${table}.count`),
    weight: blocks.numbers(`${table}.weight`),
  };
}

/**
 * @param {Blocks} blocks
 * @param {{profile: Account, base?: Account, is_base_unlike?: boolean}} about
 * @param {number} index
 * @returns {Event}
 */
function readEvent(blocks, about, index) {
  const table = `samples${index}`;
  return {
    ...readSamples(blocks, table, about.profile),
    table,
    time: blocks.sums(`${table}.time`),
    thread: blocks.ids(`${table}.thread`),
    base: about.base ? readSamples(blocks, `base${index}`, about.base) : null,
    isBaseUnlike: about.is_base_unlike ?? false,
  };
}

export class Profile {
  /** @param {Blocks} blocks */
  constructor(blocks) {
    const about = blocks.json('about');
    this.blocks = blocks;
    /** @type {boolean} */
    this.hasTimes = about.has_times;
    /** @type {boolean} */
    this.hasAddresses = about.has_addresses;
    /** @type {boolean} Whether some frames are the program's and others its runtime's. */
    this.hasRuntime = about.has_runtime;
    /** @type {string[]} */
    this.activities = about.activities;
    /** @type {string[]} */
    this.warnings = about.warnings;
    /** @type {Func[]} */
    this.functions = about.functions;
    for (const func of this.functions) func.name = visible(func.name);
    /** @type {(Kind & {rank: number})[]} The higher rank wins a tie, as in `report`. */
    this.kinds = about.kinds;
    /** @type {string[]} Files, and the texts of markers. The first is empty. */
    this.strings = about.strings;
    /** @type {Thread[]} */
    this.threads = about.threads;
    this.frames = {
      func: blocks.ids('frames.function'),
      kind: blocks.ids('frames.kind'),
      file: blocks.ids('frames.file'),
      line: blocks.ids('frames.line'),
      location: blocks.ids('frames.location'),
    };
    this.tree = new StackTree(blocks, this.frames.func);
    /** @type {Event[]} */
    this.events = about.events.map(readEvent.bind(null, blocks));
    /**
     * In order of their starts. `thread` counts from 1, and is 0 for no sampled thread. `tid` is 0
     * for a marker of the whole process.
     */
    this.markers = {
      start: blocks.sums('markers.start'),
      length: blocks.numbers('markers.length'),
      thread: blocks.ids('markers.thread'),
      pid: blocks.ids('markers.pid'),
      tid: blocks.ids('markers.tid'),
      name: blocks.ids('markers.name'),
      detail: blocks.ids('markers.detail'),
    };
    /** Just past the last sample. */
    this.endTime = Math.floor(this.events[0].account.duration_ns / 1000) + 1;
  }

  /** @param {number} node */
  kindOf(node) {
    return this.frames.kind[this.tree.frame[node]];
  }
}

/**
 * The first index whose value is at least `value`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 */
export function lowerBound(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
