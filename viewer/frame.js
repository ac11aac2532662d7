// What surrounds the panels: the header, the tabs, the search, the theme and the global keys.
import { Memo } from './app.js';
import { button, byId, fill, onKeys, titled } from './dom.js';
import { counted, duration, percent, visible } from './format.js';
import { verdictOf } from './quality.js';
import { NOTHING } from './selection.js';
import { VIEWS } from './state.js';

/** @import { App } from './app.js' */

const TAB_LABELS = ['Flame graph', 'Functions', 'Code', 'Heatmap', 'Quality'];

export class Frame {
  #search = /** @type {HTMLInputElement} */ (byId('search'));
  #prefersDark = matchMedia('(prefers-color-scheme: dark)');
  /** @type {Memo<string>} */
  #matchText = new Memo();

  /**
   * @param {App} app
   * @param {() => void} focusView
   */
  constructor(app, focusView) {
    this.app = app;
    this.#fillHeader();
    /** @param {string} view */
    const open = (view) => {
      app.go({ view });
      focusView();
    };
    this.tabs = VIEWS.map((view, i) => {
      const tab = titled(
        `Key ${i + 1}`,
        button('button', () => open(view), TAB_LABELS[i]),
      );
      tab.setAttribute('role', 'tab');
      tab.setAttribute('aria-controls', `view-${view}`);
      return tab;
    });
    fill(byId('tabs'), ...this.tabs);
    const switchTheme = () =>
      app.adjust({ theme: app.palette.theme === 'dark' ? 'light' : 'dark' });
    const showHelp = () => /** @type {HTMLDialogElement} */ (byId('help')).showModal();
    byId('theme').addEventListener('click', switchTheme);
    byId('show-help').addEventListener('click', showHelp);
    byId('verdict').addEventListener('click', () => open('quality'));
    this.#prefersDark.addEventListener('change', () => app.onChange());
    this.#search.addEventListener('input', () => app.adjust({ search: this.#search.value }));
    onKeys(this.#search, { Enter: focusView, Escape: focusView });
    onKeys(document.documentElement, {
      ...Object.fromEntries(VIEWS.map((view, i) => [i + 1, () => open(view)])),
      0: () => byId('timeline').focus(),
      '/': () => this.#search.select(),
      '?': showHelp,
      t: switchTheme,
      i: () => app.go({ view: 'flame', inverted: !app.state.inverted, zoom: [] }),
      f: () => app.go({ view: 'flame', unfolded: !app.state.unfolded }),
      Escape: () => this.#clearOne(),
    });
  }

  #fillHeader() {
    const { account, base } = this.app.profile;
    const title = base
      ? `${account.name} against ${base.account.name}`
      : (account.command ?? account.name);
    const verdict = verdictOf(account);
    document.title = `${visible(title)} – jitsight`;
    titled(title, fill(byId('title'), title));
    fill(
      byId('summary'),
      [
        account.event,
        account.duration_ns > 0 && duration(account.duration_ns / 1000),
        account.is_filtered && 'filtered',
      ]
        .filter(Boolean)
        .join(' · '),
    );
    fill(byId('verdict'), verdict.text).className = verdict.isGood ? 'good' : 'doubtful';
  }

  #clearOne() {
    const { app } = this;
    const { search, zoom, func, range, view } = app.state;
    if (search) app.go({ search: '' });
    else if (zoom.length && view === 'flame') app.go({ zoom: [] });
    else if (func >= 0 && view !== 'code') app.go({ func: -1 });
    else if (range) app.go({ range: null });
    else app.go({ threads: [], window: null });
  }

  update() {
    const { selection, matches, palette, state } = this.app;
    palette.theme = state.theme || (this.#prefersDark.matches ? 'dark' : 'light');
    VIEWS.forEach((view, i) => {
      this.tabs[i].setAttribute('aria-selected', String(view === state.view));
      byId(`view-${view}`).hidden = view !== state.view;
    });
    if (this.#search.value !== state.search) this.#search.value = state.search;
    fill(
      byId('matches'),
      this.#matchText.get([selection, matches], () => this.#describeMatches()),
    );
  }

  #describeMatches() {
    const { profile, selection, matches } = this.app;
    if (!matches) return '';
    const found = [...selection.functions.keys()].filter((func) => matches[func]).length;
    const { total, totalWeight } =
      selection.tally((node) => matches[profile.tree.func[node]] - 1).get(0) ?? NOTHING;
    return (
      `${counted(found, 'function')} in ${counted(total, 'sample')}, ` +
      percent(selection.share(totalWeight))
    );
  }
}
