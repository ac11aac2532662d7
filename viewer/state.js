// What the user has chosen, and how that is written in the URL's fragment.

/** @import { Profile } from './profile.js' */

/**
 * @typedef {[from: number, to: number]} Range Microseconds; `to` is not included.
 * @typedef {object} State
 * @property {string} view
 * @property {number} event
 * @property {boolean} native Whether stacks have all their frames, or the program's alone.
 * @property {boolean} byTier Whether the timeline is stacked by tier, or by activity.
 * @property {number} activity The only one that is selected, or -1.
 * @property {number} marker The name of the spans that are selected, or -1.
 * @property {number} span The marker that is selected, or -1. It goes with its range.
 * @property {Range | null} range
 * @property {Range | null} window What the timeline shows.
 * @property {number[]} threads
 * @property {number} func The selected function, or -1.
 * @property {string} search
 * @property {boolean} inverted
 * @property {boolean} unfolded Whether the flame graph shows every frame of a chain.
 * @property {number[]} opened Chains that are unfolded singly: depth, function and length of each.
 * @property {number[]} zoom The functions on the way to the flame graph's widest box.
 * @property {boolean} ofBase Whether the flame graph has the base's widths.
 * @property {string} sort A column; after a "-", in reverse.
 * @property {boolean} assembly Whether the program's source has its assembly beside it.
 * @property {number} listing The compilation whose assembly is shown, or -1 for the hottest.
 * @property {number} area What the heatmap shows, or -1 for the hottest.
 * @property {number} block The bytes in one of its cells, or -1 for as few as fit the screen.
 * @property {string} theme "light", "dark", or "" for the system's.
 */

export const VIEWS = ['flame', 'functions', 'code', 'heatmap', 'quality', 'markers'];

/** @param {string | null} text */
function parseRange(text) {
  const [from, to] = (text ?? '').split(',').map((seconds) => Math.round(Number(seconds) * 1e6));
  return from >= 0 && to > from && to < Infinity ? /** @type {Range} */ ([from, to]) : null;
}

/**
 * @param {string | null} text
 * @param {number} limit
 */
function parseIds(text, limit) {
  return (text?.match(/\d+/g) ?? []).map(Number).filter((id) => id < limit);
}

/**
 * Seconds, as `--time` takes them.
 * @param {Range} range
 */
export function rangeText(range) {
  return range.map((time) => time / 1e6).join(',');
}

/**
 * Whatever does not fit the profile gets its default.
 * @param {string} fragment
 * @param {Profile} profile
 * @returns {State}
 */
export function parseState(fragment, profile) {
  const given = new URLSearchParams(fragment.slice(1));
  const { hasTimes } = profile;
  /** @type {(key: string, limit: number) => number} */
  const id = (key, limit) => parseIds(given.get(key), limit)[0] ?? -1;
  return {
    view: VIEWS.find((view) => view === given.get('view')) ?? VIEWS[0],
    event: Math.max(id('event', profile.events.length), 0),
    native: given.has('native'),
    byTier: given.has('byTier'),
    activity: id('activity', profile.activities.length),
    marker: id('marker', profile.strings.length),
    span: id('span', profile.markers.start.length),
    range: hasTimes ? parseRange(given.get('range')) : null,
    window: hasTimes ? parseRange(given.get('window')) : null,
    threads: parseIds(given.get('threads'), profile.threads.length),
    func: id('func', profile.functions.length),
    search: given.get('search') ?? '',
    inverted: given.has('inverted'),
    unfolded: given.has('unfolded'),
    opened: parseIds(given.get('opened'), Infinity),
    zoom: parseIds(given.get('zoom'), profile.functions.length),
    ofBase: given.has('ofBase') && profile.events[0].base !== null,
    sort: given.get('sort') ?? '',
    assembly: given.has('assembly'),
    listing: id('listing', Infinity),
    area: id('area', Infinity),
    block: id('block', Infinity),
    theme: ['light', 'dark'].find((theme) => theme === given.get('theme')) ?? '',
  };
}

/** @param {State} state */
export function fragmentOf(state) {
  const { view, range, window } = state;
  const values = {
    ...state,
    view: view === VIEWS[0] ? '' : view,
    event: state.event || '',
    range: range && rangeText(range),
    window: window && rangeText(window),
  };
  const given = Object.entries(values)
    .filter(([, value]) => value !== null && value !== false && value !== -1 && String(value))
    .map(([key, value]) => [key, String(value)]);
  return `#${new URLSearchParams(given)}`.replaceAll('%2C', ',');
}
