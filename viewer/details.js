// The side panel: the selected function with its tiers, callers and callees; else the hottest.
import { Memo } from './app.js';
import { changeText, compareFunction } from './change.js';
import { button, byId, fill, h, metered, swatch, titled } from './dom.js';
import { commas, counted, kindName, origin, percent, shortName } from './format.js';
import { bySelf, byTotal, NOTHING } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Child } from './dom.js' */
/** @import { Tally } from './selection.js' */

const MAX_ENTRIES = 50;

export class Details {
  /** @type {Memo<void>} */
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    const {
      selection,
      palette,
      state: { func },
    } = this.app;
    this.#shown.get([selection, func, palette.theme], () => {
      fill(byId('details'), ...(func < 0 ? this.#hottest() : this.#describe(func)));
    });
  }

  #hottest() {
    const hot = [...this.app.selection.functions].filter(([, tally]) => tally.self).sort(bySelf);
    return [this.#section('hottest', 'Hottest functions', hot, 'self')];
  }

  /**
   * @param {number} id
   * @returns {Child[]}
   */
  #describe(id) {
    const { app } = this;
    const { profile, selection, base } = app;
    const { func, parent } = profile.tree;
    const { name, source, library } = profile.functions[id];
    const tally = selection.functions.get(id) ?? NOTHING;
    const callers = selection.tally((node) => (func[node] === id ? func[parent[node]] : -1));
    const callees = selection.tally((node) => (func[parent[node]] === id ? func[node] : -1));
    const close = button('button.close', () => app.go({ func: -1 }), '×');
    close.setAttribute('aria-label', 'Back to the hottest functions');
    return [
      h('div.heading', h('h2', name), close),
      titled(`${source ?? ''} ${library}`, h('p.dim.clip', origin(profile.functions[id]))),
      h(
        'div.figures',
        this.#figure('Self', tally.self, tally.selfWeight),
        this.#figure('Total', tally.total, tally.totalWeight),
      ),
      base &&
        h(
          'div',
          h('p', 'Self ', changeText(compareFunction(id, selection, base, 'self'))),
          h('p', 'Total ', changeText(compareFunction(id, selection, base, 'total'))),
        ),
      button('button.primary', () => app.go({ view: 'code' }), 'Source and assembly'),
      this.#tiers(id),
      this.#section('callers', 'Called by', [...callers].sort(byTotal), 'total'),
      this.#section('callees', 'Calls', [...callees].sort(byTotal), 'total'),
    ];
  }

  /**
   * @param {string} label
   * @param {number} count
   * @param {number} weight
   */
  #figure(label, count, weight) {
    return h(
      'div',
      h('span.dim', label),
      h('b', percent(this.app.selection.share(weight))),
      h('span.dim', counted(count, 'sample')),
    );
  }

  /** @param {number} id */
  #tiers(id) {
    const { profile, selection, palette } = this.app;
    return h(
      'section.tiers',
      h('h3', 'Tiers', h('span', 'total')),
      ...selection
        .kindsOf(id)
        .map(([kind, tally]) =>
          h(
            'div.entry',
            swatch(palette.ofKind(kind)),
            h('span.name', kindName(profile.kinds[kind])),
            ...this.#amount(tally.total, tally.totalWeight),
          ),
        ),
    );
  }

  /**
   * @param {number} count
   * @param {number} weight
   */
  #amount(count, weight) {
    const share = this.app.selection.share(weight);
    return [h('span.count', commas(count)), metered(share, h('span.share', percent(share)))];
  }

  /**
   * @param {string} name
   * @param {string} heading
   * @param {[number, Tally][]} entries
   * @param {'self' | 'total'} column
   */
  #section(name, heading, entries, column) {
    const { app } = this;
    const { profile, selection, palette } = app;
    const rows = entries.slice(0, MAX_ENTRIES).map(([id, tally]) => {
      const func = profile.functions[id];
      return titled(
        `${func.name}  ${origin(func)}`,
        button(
          'button.entry',
          () => app.go({ func: id }),
          swatch(palette.ofKind(selection.kindsOf(id)[0][0])),
          h('span.name', shortName(func.name)),
          ...this.#amount(tally[column], tally[`${column}Weight`]),
        ),
      );
    });
    return h(
      `section.${name}`,
      h('h3', heading, h('span', column)),
      ...rows,
      !rows.length && h('p.dim', 'None sampled.'),
      entries.length > rows.length &&
        h('p.dim', `and ${commas(entries.length - rows.length)} more`),
    );
  }
}
