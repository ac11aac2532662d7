// Which functions a search finds.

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
  return query ? Uint8Array.from(functions, (func) => Number(test(func.name))) : null;
}
