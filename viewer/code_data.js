// A function's source and assembly, with the selection's samples on each line and instruction.
// As in `annotate`, code that was inlined counts as the function's own, at the line of its call.
import { NOTHING } from './selection.js';

/** @import { Kind, Profile } from './profile.js' */
/** @import { Selection, Tally } from './selection.js' */

/**
 * @typedef {[offset: number, text: string, file: number, line: number, jumpTo: number,
 *   note: string]} Instruction
 * @typedef {Kind & {host: number, address: string, missing: string | null, is_doubtful: boolean,
 *   instructions: Instruction[]}} Listing
 * @typedef {object} Line A row of either panel.
 * @property {'file' | 'code' | 'gap'} type
 * @property {string} label A line number or an offset.
 * @property {string} text
 * @property {string} note
 * @property {number} file
 * @property {number} line
 * @property {Tally} tally
 */

const LINES_PER_FILE = 2 ** 32;
const MAX_INDENT = 80;
const ASSEMBLY_CONTEXT = 12;
const MIN_FOLDED = 24;
// What belongs to a function though it is no further indented than its first line.
const BRACKET = /^([{})\]]|(end|rescue|ensure)\b)/;

/**
 * @param {Line['type']} type
 * @param {string} text
 * @returns {Line}
 */
function remark(type, text) {
  return { type, label: '', text, note: '', file: 0, line: 0, tally: NOTHING };
}

/**
 * Folds long stretches without samples.
 * @param {Line[]} lines
 */
export function foldCold(lines) {
  const warm = lines.flatMap((line, i) => (line.tally.total ? i : []));
  const folded = [];
  let shownUntil = 0;
  let previous = -ASSEMBLY_CONTEXT - 1;
  for (const next of [...warm, lines.length + ASSEMBLY_CONTEXT]) {
    const [from, to] = [previous + ASSEMBLY_CONTEXT + 1, next - ASSEMBLY_CONTEXT];
    if (to - from >= MIN_FOLDED) {
      folded.push(lines.slice(shownUntil, from), [remark('gap', `${to - from} cold instructions`)]);
      shownUntil = to;
    }
    previous = next;
  }
  return [...folded, lines.slice(shownUntil)].flat();
}

export class CodeData {
  /** @param {Profile} profile */
  constructor(profile) {
    const { blocks } = profile;
    /**
     * @type {{is_omitted: boolean, lines: [number, number, number, string][],
     *   starts: [func: number, file: number, line: number][]}}
     */
    const source = blocks.json('source');
    /** @type {{skid: string | null, listings: Listing[]}} */
    const assembly = blocks.json('assembly');
    this.profile = profile;
    this.isSourceOmitted = source.is_omitted;
    this.texts = new Map(
      source.lines.map(([file, line, indent, text]) => [
        file * LINES_PER_FILE + line,
        ' '.repeat(Math.min(indent, MAX_INDENT)) + text,
      ]),
    );
    /** Where the text shows a function to start whose runtime does not tell. */
    this.starts = new Map(source.starts.map(([func, file, line]) => [func, { file, line }]));
    this.listings = assembly.listings;
    this.skid = assembly.skid;
    this.listingOfLocation = blocks.ids('assembly.listing');
    this.instructionOfLocation = blocks.ids('assembly.instruction');
  }

  /**
   * Adds up the function's frames by key, each with whatever was inlined into it.
   * @param {Selection} selection
   * @param {number} func
   * @param {(frame: number) => number} keyOf
   */
  #tally(selection, func, keyOf) {
    const { frames, tree } = this.profile;
    return selection.tally((node) => {
      const location = frames.location[tree.frame[node]];
      for (let frame = tree.frame[node]; frames.location[frame] === location; frame++) {
        if (frames.func[frame] === func) return keyOf(frame);
      }
      return -1;
    });
  }

  /**
   * The listings that hold the function's samples.
   * @param {Selection} selection
   * @param {number} func
   */
  listingsOf(selection, func) {
    const { location } = this.profile.frames;
    return this.#tally(selection, func, (frame) => this.listingOfLocation[location[frame]] - 1);
  }

  /**
   * @param {Selection} selection
   * @param {number} func
   * @param {number} id
   * @returns {Line[]}
   */
  assemblyOf(selection, func, id) {
    const { location } = this.profile.frames;
    const { instructions } = this.listings[id];
    const tallies = this.#tally(selection, func, (frame) =>
      this.listingOfLocation[location[frame]] === id + 1
        ? this.instructionOfLocation[location[frame]]
        : -1,
    );
    /** @param {number} index */
    const labelOf = (index) => `+${instructions[index][0].toString(16)}`;
    return instructions.map(([, text, file, line, jumpTo, target], i) => {
      const note = jumpTo < 0 ? target : `${jumpTo > i ? '↓' : '↑'} ${labelOf(jumpTo)}`;
      return {
        type: 'code',
        label: labelOf(i),
        text,
        note,
        file,
        line,
        tally: tallies.get(i) ?? NOTHING,
      };
    });
  }

  /**
   * The function's sampled lines and those around them, up to where the indentation says it ends.
   * `unplaced` counts the samples that have no line.
   * @param {Selection} selection
   * @param {number} func
   */
  sourceOf(selection, func) {
    const { frames, functions } = this.profile;
    const tallies = this.#tally(selection, func, (frame) =>
      frames.line[frame] ? frames.file[frame] * LINES_PER_FILE + frames.line[frame] : 0,
    );
    const unplaced = tallies.get(0)?.self ?? 0;
    tallies.delete(0);
    const { file, line } = this.starts.get(func) ?? functions[func];
    const first = file && line ? [file * LINES_PER_FILE + line] : [];
    const keys = new Set([...first, ...tallies.keys()]);
    const outermost = this.#indentOf(first[0]);
    for (const key of [...keys]) {
      for (let next = key + 1; this.texts.has(next) && !keys.has(next); next++) {
        const text = this.texts.get(next)?.trim() ?? '';
        const isOutside = this.#indentOf(next) <= outermost;
        if (isOutside && !BRACKET.test(text)) break;
        keys.add(next);
        if (isOutside && !/[{:]$/.test(text)) break;
      }
    }
    const sorted = [...keys].sort((a, b) => a - b);
    /** @param {number} key */
    const isBlank = (key) => this.texts.get(key)?.trim() === '' && !tallies.has(key);
    while (isBlank(sorted[sorted.length - 1])) sorted.pop();
    return { unplaced, lines: this.#sourceLines(sorted, tallies) };
  }

  /** @param {number} key A blank or missing line has NaN, which compares with nothing. */
  #indentOf(key) {
    const indent = this.texts.get(key)?.search(/\S/) ?? -1;
    return indent < 0 ? NaN : indent;
  }

  /**
   * @param {number[]} keys
   * @param {Map<number, Tally>} tallies
   */
  #sourceLines(keys, tallies) {
    /** @param {number} key */
    const fileOf = (key) => Math.floor(key / LINES_PER_FILE);
    const hasManyFiles = fileOf(keys[0]) !== fileOf(keys[keys.length - 1]);
    const margin =
      keys.reduce((least, key) => Math.min(least, this.#indentOf(key) + 1 || least), Infinity) - 1;
    return keys.flatMap((key, i) => {
      const [file, line] = [fileOf(key), key % LINES_PER_FILE];
      const text = this.texts.get(key)?.slice(margin) ?? '';
      /** @type {Line} */
      const row = {
        ...remark('code', text),
        label: String(line),
        file,
        line,
        tally: tallies.get(key) ?? NOTHING,
      };
      if (file !== fileOf(keys[i - 1]))
        return hasManyFiles ? [remark('file', this.profile.strings[file]), row] : row;
      return key > keys[i - 1] + 1 && text ? [remark('gap', ''), row] : row;
    });
  }
}
