// What the panels share: the profile, the state, and what follows from the two.
import { Palette } from './palette.js';
import { findHits, matchFunctions, matchMarkers } from './search.js';
import { baseExtent, extentOf } from './extent.js';
import { Selection } from './selection.js';
import { fragmentOf, parseState } from './state.js';
import { shadeByActivity, shadeByTier } from './tracks.js';

/** @import { Extent } from './extent.js' */
/** @import { Profile } from './profile.js' */
/** @import { State } from './state.js' */
/** @import { Shading } from './tracks.js' */

// Browsers refuse a page that rewrites its URL too often, as a drag or a held key would.
const URL_PAUSE_MS = 300;

/**
 * Keeps a value until one of its inputs changes.
 * @template T
 */
export class Memo {
  /** @type {{inputs: unknown[], value: T} | undefined} */
  #last;

  /**
   * @param {unknown[]} inputs
   * @param {() => T} make
   */
  get(inputs, make) {
    if (!this.#last || this.#last.inputs.some((input, i) => input !== inputs[i])) {
      this.#last = { inputs, value: make() };
    }
    return this.#last.value;
  }
}

export class App {
  /** @type {Memo<Extent>} */
  #extent = new Memo();
  /** @type {Memo<Selection>} */
  #selection = new Memo();
  /** @type {Memo<Uint8Array | null>} */
  #matches = new Memo();
  /** @type {Memo<Selection | null>} */
  #base = new Memo();
  /** @type {Memo<number[]>} */
  #hits = new Memo();
  /** @type {Memo<Uint8Array | null>} */
  #markerMatches = new Memo();
  /** @type {Memo<Shading>} */
  #shading = new Memo();
  #urlTimer = 0;
  #isUrlStale = false;
  onChange = () => {};

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = parseState(location.hash, profile);
    this.palette = new Palette(profile.kinds);
    addEventListener('popstate', () => {
      this.state = parseState(location.hash, profile);
      this.onChange();
    });
  }

  get event() {
    return this.profile.events[this.state.event];
  }

  get isNative() {
    return this.state.native || !this.profile.hasRuntime;
  }

  get extent() {
    const { profile, event, state } = this;
    const { range, threads, activity, marker, span } = state;
    return this.#extent.get([event, String(range), String(threads), activity, marker, span], () =>
      extentOf(profile, event, state),
    );
  }

  get selection() {
    const { profile, event, isNative, extent } = this;
    return this.#selection.get(
      [extent, isNative],
      () => new Selection(profile, event, isNative, extent),
    );
  }

  get base() {
    const { base } = this.event;
    const { activity } = this.state;
    return this.#base.get(
      [base, this.isNative, activity],
      () => base && new Selection(this.profile, base, this.isNative, baseExtent(base, activity)),
    );
  }

  /** What the timeline is stacked by. */
  get shading() {
    const { profile, event, selection, palette, state } = this;
    return this.#shading.get([state.byTier && selection.nodes, event], () =>
      state.byTier ? shadeByTier(selection, palette) : shadeByActivity(profile, event),
    );
  }

  /** For each function, how well the search finds it; null without a search. */
  get matches() {
    const { search } = this.state;
    return this.#matches.get([search], () => matchFunctions(this.profile, search));
  }

  /** The selection's functions that the search finds, the best first. */
  get hits() {
    const { selection, matches } = this;
    return this.#hits.get([selection, matches], () => findHits(selection, matches));
  }

  /** For each marker, whether the search finds it; null without a search. */
  get markerMatches() {
    const { search } = this.state;
    return this.#markerMatches.get([search], () => matchMarkers(this.profile, search));
  }

  /**
   * Shows other stacks. The function stays selected if they have it.
   * @param {Partial<State>} change
   */
  switchStacks(change) {
    this.go({ ...change, zoom: [], opened: [] });
    if (!this.selection.functions.has(this.state.func)) this.adjust({ func: -1 });
  }

  /**
   * @param {number} span
   * @param {'go' | 'adjust'} how
   */
  selectSpan(span, how = 'go') {
    const { start, length } = this.profile.markers;
    if (!length[span]) return;
    this[how]({ span, range: [start[span], start[span] + length[span]], marker: -1, threads: [] });
  }

  /** @param {Partial<State>} change */
  #apply(change) {
    this.state = { ...this.state, ...('range' in change && { span: -1 }), ...change };
  }

  /**
   * A step that the browser's Back button undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    this.#flushUrl();
    const before = fragmentOf(this.state);
    this.#apply(change);
    if (fragmentOf(this.state) !== before) history.pushState(null, '', fragmentOf(this.state));
    this.onChange();
  }

  /**
   * A small change to the present step.
   * @param {Partial<State>} change
   */
  adjust(change) {
    this.#apply(change);
    this.#isUrlStale = true;
    this.#urlTimer ||= setTimeout(() => this.#flushUrl(), URL_PAUSE_MS);
    this.onChange();
  }

  #flushUrl() {
    if (this.#isUrlStale) history.replaceState(null, '', fragmentOf(this.state));
    clearTimeout(this.#urlTimer);
    this.#urlTimer = 0;
    this.#isUrlStale = false;
  }
}
