// Which functions a search finds.

import { qualifiedMethod } from './format.js';

/** @import { Func } from './profile.js' */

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
 * @param {Func[]} functions
 * @param {string} query
 */
export function matchFunctions(functions, query) {
  const test = testOf(query);
  /** @param {Func} func */
  const isFound = (func) =>
    test(func.name) || test(qualifiedMethod(func)?.split('(')[0] ?? func.name);
  return query ? Uint8Array.from(functions, (func) => Number(isFound(func))) : null;
}
