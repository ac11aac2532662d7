// What surrounds the panels: the header, the tabs, the theme and the global keys.
import { Memo } from './app.js';
import { button, byId, fill, menu, onKeys, titled, toggle } from './dom.js';
import { duration, visible } from './format.js';
import { verdictOf } from './quality.js';
import { VIEWS } from './state.js';

/** @import { App } from './app.js' */

const TAB_LABELS = ['Flame graph', 'Functions', 'Code', 'Heatmap', 'Quality', 'Markers'];

export class Frame {
  #prefersDark = matchMedia('(prefers-color-scheme: dark)');
  /** @type {Memo<void>} */
  #header = new Memo();

  /**
   * @param {App} app
   * @param {() => void} focusView
   */
  constructor(app, focusView) {
    this.app = app;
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
      tab.hidden = view === 'markers' && !app.profile.markers.start.length;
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
    onKeys(document.documentElement, {
      ...Object.fromEntries(VIEWS.map((view, i) => [i + 1, () => open(view)])),
      0: () => byId('timeline').focus(),
      '?': showHelp,
      t: switchTheme,
      p: () => app.profile.hasRuntime && app.switchStacks({ native: !app.state.native }),
      i: () => app.go({ view: 'flame', inverted: !app.state.inverted, zoom: [] }),
      f: () => app.go({ view: 'flame', unfolded: !app.state.unfolded, opened: [] }),
      Escape: () => this.#clearOne(),
    });
  }

  #fillHeader() {
    const { app } = this;
    const { events, hasRuntime } = app.profile;
    const { account, base, isBaseUnlike } = app.event;
    const title = base
      ? `${account.name} against ${base.account.name}`
      : (account.command ?? account.name);
    const verdict = verdictOf(account);
    document.title = `${visible(title)} – jitsight`;
    titled(title, fill(byId('title'), title));
    fill(
      byId('summary'),
      [
        events.length === 1 && account.event,
        account.duration_ns > 0 && duration(account.duration_ns / 1000),
        account.is_filtered && 'filtered',
      ]
        .filter(Boolean)
        .join(' · '),
    );
    fill(byId('verdict'), verdict.text).className = verdict.isGood ? 'good' : 'doubtful';
    fill(
      byId('switches'),
      events.length > 1 &&
        menu(
          'Event',
          events.map((event, i) => [i, event.account.event]),
          app.state.event,
          (event) => app.switchStacks({ event }),
        ),
      hasRuntime &&
        titled(
          "The program's functions, each with the native code that it calls; or every frame (p)",
          toggle(['Program', 'Native frames'], app.isNative, (native) =>
            app.switchStacks({ native }),
          ),
        ),
    );
    fill(
      byId('unlike'),
      base &&
        `These profiles measure different things: ${account.event} (${account.unit}) here, ` +
          `${base.account.event} (${base.account.unit}) in the base. A change may mean nothing.`,
    ).hidden = !isBaseUnlike;
  }

  #clearOne() {
    const { app } = this;
    const { search, zoom, func, range, view } = app.state;
    if (search) app.go({ search: '' });
    else if (zoom.length && view === 'flame') app.go({ zoom: [] });
    else if (func >= 0 && view !== 'code') app.go({ func: -1 });
    else if (range) app.go({ range: null });
    else app.go({ threads: [], window: null, activity: -1, marker: -1 });
  }

  update() {
    const { event, isNative, palette, state } = this.app;
    palette.theme = state.theme || (this.#prefersDark.matches ? 'dark' : 'light');
    VIEWS.forEach((view, i) => {
      this.tabs[i].setAttribute('aria-selected', String(view === state.view));
      byId(`view-${view}`).hidden = view !== state.view;
    });
    this.#header.get([event, isNative], () => this.#fillHeader());
  }
}
