// Numbers and names as people read them.

/** @import { Func, Kind } from './profile.js' */

const COMMAS = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

/**
 * Spells out control characters, and those that reorder text, as the terminal's output does.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex}` : `\\x${hex.padStart(2, '0')}`;
  });
}

/** @param {number} number */
export function commas(number) {
  return COMMAS.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${commas(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.0005 ? '<0.1%' : `${(share * 100).toFixed(1)}%`;
}

/** @param {number} change A difference of shares. */
export function points(change) {
  const size = Math.abs(change * 100).toFixed(1);
  return Number(size) ? `${change < 0 ? '−' : '+'}${size}` : size;
}

/** @param {number} microseconds */
export function duration(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  const [scale, unit] = microseconds < 999500 ? [1e3, 'ms'] : [1e6, 's'];
  const value = microseconds / scale;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)} ${unit}`;
}

/**
 * A time, with the digits that tell it from one `step` later.
 * @param {number} microseconds
 * @param {number} step
 */
export function moment(microseconds, step) {
  return `${(microseconds / 1e6).toFixed(clamp(Math.ceil(6 - Math.log10(step)), 0, 6))} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

/**
 * A weight in its event's unit.
 * @param {string} unit
 * @param {number} weight
 */
export function amountIn(unit, weight) {
  if (!weight) return '0';
  if (unit === 'nanoseconds') {
    // A few samples are not exact to three digits.
    const time = weight < 1e8 ? Number(weight.toPrecision(2)) : weight;
    return time < 1e3 ? `${time} ns` : duration(time / 1e3);
  }
  // A "B" for billions would read as bytes.
  if (unit !== 'bytes')
    return weight < 1e6 ? commas(weight) : COMPACT.format(weight).replace('B', 'G');
  const rounded = Number(weight.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(rounded) / 3), 4);
  return `${rounded / 1000 ** power} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

/** @param {string} name */
export function activityName(name) {
  return name === 'gc' ? 'GC' : name;
}

/** @param {string} path */
export function basename(path) {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
}

/**
 * A JIT method with its package and parameters, as in `java.util.HashMap.get(java.lang.Object)`.
 * Null for any other function.
 * @param {Func} func
 */
export function qualifiedMethod({ source, library, name }) {
  const at = source && library === '[jit]' ? source.indexOf(`${name.split(/[.:]/).at(-1)}(`) : -1;
  return source && at > 0 ? source.slice(source.lastIndexOf(' ', at) + 1) : null;
}

/**
 * Where a function comes from, in short.
 * @param {Func} func
 */
export function origin(func) {
  const { source, library, name } = func;
  const method = qualifiedMethod(func);
  if (method) return method.replace(/\b(?:[a-z]\w*\.){1,32}(?=[A-Z])/g, '');
  if (!source && (library === '[unknown]' || library === name)) return '';
  if (!source || source.includes(`${name}(`)) return basename(library);
  return source.includes('(') ? source : basename(source);
}

/**
 * A C++ or Rust name without its template arguments and outer namespaces, for tight places.
 * @param {string} name
 */
export function shortName(name) {
  const [open, close] = [name.search(/(?<=\w)</), name.lastIndexOf('>')];
  const plain = open >= 0 && close > open ? `${name.slice(0, open)}<…${name.slice(close)}` : name;
  const parts = plain.split('::');
  return parts.length > 2 ? `…${parts.slice(-2).join('::')}` : name;
}

/** @param {Kind} kind */
export function kindName(kind) {
  return kind.word ? `${kind.tier} (${kind.word})` : kind.tier;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
