// What the panels share: the profile, the state, and what follows from the two.
import { Palette } from './palette.js';
import { matchFunctions } from './search.js';
import { select, Selection } from './selection.js';
import { fragmentOf, parseState } from './state.js';

/** @import { Profile } from './profile.js' */
/** @import { State } from './state.js' */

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
  /** @type {Memo<Selection>} */
  #selection = new Memo();
  /** @type {Memo<Uint8Array | null>} */
  #matches = new Memo();
  #urlTimer = 0;
  #isUrlStale = false;
  onChange = () => {};

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.state = parseState(location.hash, profile);
    this.base = profile.base && new Selection(profile, profile.base.samples);
    this.palette = new Palette(profile.kinds);
    addEventListener('popstate', () => {
      this.state = parseState(location.hash, profile);
      this.onChange();
    });
  }

  get selection() {
    const { range, threads } = this.state;
    return this.#selection.get([String(range), String(threads)], () =>
      select(this.profile, range, threads),
    );
  }

  /** For each function, whether the search finds it; null without a search. */
  get matches() {
    const { search } = this.state;
    return this.#matches.get([search], () => matchFunctions(this.profile.functions, search));
  }

  /**
   * A step that the browser's Back button undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    this.#flushUrl();
    const before = fragmentOf(this.state);
    this.state = { ...this.state, ...change };
    if (fragmentOf(this.state) !== before) history.pushState(null, '', fragmentOf(this.state));
    this.onChange();
  }

  /**
   * A small change to the present step.
   * @param {Partial<State>} change
   */
  adjust(change) {
    this.state = { ...this.state, ...change };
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
