// The search field: what it has found, and the way to each hit.
import { Memo } from './app.js';
import { button, byId, fill, h, onKeys, titled } from './dom.js';
import { counted, percent } from './format.js';
import { findHits } from './search.js';
import { NOTHING, Selection } from './selection.js';

/** @import { App } from './app.js' */

export class SearchBar {
  #input = /** @type {HTMLInputElement} */ (byId('search'));
  /** @type {Memo<void>} */
  #shown = new Memo();
  /** @type {Memo<Selection>} */
  #native = new Memo();

  /**
   * @param {App} app
   * @param {() => void} focusView
   * @param {(func: number) => void} goTo
   */
  constructor(app, focusView, goTo) {
    this.app = app;
    this.goTo = goTo;
    this.#input.addEventListener('input', () => {
      app.adjust({ search: this.#input.value });
      if (app.hits.length) app.adjust({ func: app.hits[0] });
    });
    onKeys(this.#input, {
      Enter: () => {
        this.#step(0);
        focusView();
      },
      Escape: focusView,
    });
    onKeys(document.documentElement, {
      '/': () => this.#input.select(),
      n: () => this.#step(1),
      N: () => this.#step(-1),
    });
  }

  get #markerCount() {
    return this.app.markerMatches?.reduce((sum, isFound) => sum + isFound, 0) ?? 0;
  }

  /** What only the native frames have, where the program's have nothing. */
  get #nativeHits() {
    const { profile, event, selection, isNative, matches, hits } = this.app;
    if (isNative || hits.length || !matches?.some(Boolean)) return [];
    const native = this.#native.get(
      [selection],
      () => new Selection(profile, event, true, selection.extent),
    );
    return findHits(native, matches);
  }

  /** @param {number} step */
  #step(step) {
    const { app } = this;
    if (this.#markerCount && (!app.hits.length || app.state.view === 'markers')) {
      app.go({ view: 'markers' });
      return;
    }
    if (this.#nativeHits.length) app.switchStacks({ native: true });
    const { hits } = app;
    const at = hits.indexOf(app.state.func);
    if (hits.length) this.goTo(hits[at < 0 ? 0 : (at + step + hits.length) % hits.length]);
  }

  update() {
    const { selection, matches, state } = this.app;
    if (this.#input.value !== state.search) this.#input.value = state.search;
    this.#shown.get([selection, matches], () => {
      const { app } = this;
      const [markers, natives] = [this.#markerCount, this.#nativeHits.length];
      const text = this.#describe();
      fill(byId('matches'), titled(text, h('span', text)));
      fill(
        byId('hits'),
        natives > 0 &&
          button('button', () => app.switchStacks({ native: true }), `${natives} native`),
        markers > 0 &&
          button('button', () => app.go({ view: 'markers' }), counted(markers, 'marker')),
        app.hits.length > 1 &&
          titled(
            'The next hit (n; N goes back)',
            button('button', () => this.#step(1), 'Next'),
          ),
      );
    });
  }

  #describe() {
    const { profile, selection, matches, hits } = this.app;
    if (!matches) return '';
    if (!hits.length) return '0 functions';
    const { totalWeight } =
      selection.tally((node) => (matches[profile.tree.func[node]] ? 0 : -1)).get(0) ?? NOTHING;
    return `${counted(hits.length, 'function')}, ${percent(selection.share(totalWeight))}`;
  }
}
