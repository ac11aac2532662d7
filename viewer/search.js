// Which functions and markers a search finds.

import { basename, qualifiedMethod } from './format.js';

/** @import { Func, Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

const MATCH = { none: 0, file: 1, part: 2, whole: 3 };

/**
 * Text is found anywhere in a name, in any case. Between slashes it is a regular expression.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function testOf(query) {
  const pattern = /^\/(.+)\/(i?)$/.exec(query);
  if (pattern) {
    try {
      const expression = new RegExp(pattern[1], pattern[2]);
      return (name) => expression.test(name);
    } catch {
      // Half typed, or meant as text.
    }
  }
  const text = query.toLowerCase();
  return (name) => name.toLowerCase().includes(text);
}

/**
 * For each function, how well it matches. Folders count only for a query with a slash, or the
 * project's own name would find everything.
 * @param {Profile} profile
 * @param {string} query
 */
export function matchFunctions({ functions, strings }, query) {
  if (!query) return null;
  const test = testOf(query);
  /** @param {Func} func */
  const matchOf = (func) => {
    if (func.name === query || func.name.endsWith(`.${query}`)) return MATCH.whole;
    if (test(func.name) || test(qualifiedMethod(func)?.split('(')[0] ?? func.name)) {
      return MATCH.part;
    }
    const path = strings[func.file] || (func.library.startsWith('[') ? '' : func.library);
    return path && test(query.includes('/') ? path : basename(path)) ? MATCH.file : MATCH.none;
  };
  return Uint8Array.from(functions, matchOf);
}

/**
 * @param {Selection} selection
 * @param {Uint8Array | null} matches
 */
export function findHits(selection, matches) {
  if (!matches) return [];
  return [...selection.functions]
    .filter(([func]) => matches[func])
    .sort(([a, ofA], [b, ofB]) => {
      // Of a file's functions, the heaviest with its callees is only the one that calls the rest.
      const byOwn = matches[a] === MATCH.file ? ofB.selfWeight - ofA.selfWeight : 0;
      return matches[b] - matches[a] || byOwn || ofB.totalWeight - ofA.totalWeight;
    })
    .map(([func]) => func);
}

/**
 * A marker is found by its name, its category or its fields.
 * @param {Profile} profile
 * @param {string} query
 */
export function matchMarkers({ markers: { name, detail }, strings }, query) {
  if (!query) return null;
  const test = testOf(query);
  return Uint8Array.from(name, (id, i) => Number(test(strings[id]) || test(strings[detail[i]])));
}
