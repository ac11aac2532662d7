// The style sheet's colours, for the canvases.

/** @import { Kind } from './profile.js' */

/** From cold to hot, then what is not the program's own code: the order of legends and stacks. */
export const TIERS = [
  'interpreter',
  'baseline',
  'mid',
  'optimized',
  'wasm-baseline',
  'wasm-optimized',
  'jit',
  'regexp',
  'stub',
  'native',
  'kernel',
  'blocked',
];

/** No tier of code: a blocked thread runs none. */
export const BLOCKED = TIERS.length - 1;

/** @param {string} colour As #rrggbb. */
function channels(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/**
 * @param {string} from
 * @param {string} to
 * @param {number} part From 0 to 1.
 */
export function mix(from, to, part) {
  const target = channels(to);
  const mixed = channels(from).map((value, i) => Math.round(value + (target[i] - value) * part));
  return `#${mixed.map((value) => value.toString(16).padStart(2, '0')).join('')}`;
}

/**
 * The colour for text on this one.
 * @param {string} colour
 */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour).map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.23 ? '#10141b' : '#ffffff';
}

export class Palette {
  /** @type {Map<string, string>} */
  #colours = new Map();
  #theme = '';

  /** @param {Kind[]} kinds */
  constructor(kinds) {
    /** For each kind, its place in TIERS. */
    this.tierOfKind = kinds.map((kind) => TIERS.indexOf(kind.tier));
  }

  get theme() {
    return this.#theme;
  }

  /** @param {string} theme */
  set theme(theme) {
    if (theme === this.#theme) return;
    document.documentElement.dataset.theme = this.#theme = theme;
    this.#colours.clear();
  }

  /** @param {string} name A custom property, without its dashes. */
  get(name) {
    let colour = this.#colours.get(name);
    if (!colour) {
      colour = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
      this.#colours.set(name, colour);
    }
    return colour;
  }

  /** @param {number} tier */
  ofTier(tier) {
    return this.get(TIERS[tier]);
  }
}
