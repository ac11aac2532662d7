// The side panel: the selected function with its tiers, callers and callees; else the hottest.
import { Memo } from './app.js';
import { changeText, compareFunction } from './change.js';
import { button, byId, fill, h, metered, sampled, swatch, titled } from './dom.js';
import { activityName, commas, kindName, origin, percent, shortName } from './format.js';
import { byTotal, NOTHING } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Child } from './dom.js' */
/** @import { Tally } from './selection.js' */

const [FEW, MANY] = [13, 50];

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
    const { selection } = this.app;
    const { hottest } = selection;
    const outside = hottest.filter(([id]) => selection.isOutside(id));
    const inside = hottest.slice(0, hottest.length - outside.length);
    return [
      this.#section('hottest', 'Hottest functions', inside, 'self', outside.length ? FEW : MANY),
      outside.length > 0 && this.#section('outside', 'Outside the program', outside, 'self', FEW),
    ];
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
      titled('What its total was spent on', this.#activities(id)),
      button('button.primary', () => app.go({ view: 'code' }), 'Show the code'),
      this.#section('callers', 'Called by', [...callers].sort(byTotal), 'total'),
      this.#section('callees', 'Calls', [...callees].sort(byTotal), 'total'),
      this.#tiers(id),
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
      sampled('span.dim', this.app.selection.amount(weight), count),
    );
  }

  /** @param {number} id */
  #activities(id) {
    const { selection, palette } = this.app;
    const parts = selection.activitiesOf(id).filter(({ weight }) => weight);
    const whole = parts.reduce((sum, { weight }) => sum + weight, 0);
    parts.sort((a, b) => b.weight - a.weight);
    const bar = parts.map(({ name, weight }) => {
      const part = swatch(palette.get(name));
      part.style.flex = String(weight / whole);
      return part;
    });
    const legend = parts.map(({ name, weight }) =>
      h(
        'li',
        swatch(palette.get(name)),
        activityName(name),
        h('span.dim', percent(weight / whole)),
      ),
    );
    return h('section.activities', h('div.stacked', ...bar), h('ul.legend', ...legend));
  }

  /** @param {number} id */
  #tiers(id) {
    const { profile, selection, palette } = this.app;
    if (!selection.functions.has(id) || selection.tierOf(id) === 'blocked') return null;
    // A recursive function's totals say in which tier it was entered, not in which it ran.
    const column = selection.functions.get(id)?.self ? 'self' : 'total';
    return h(
      'section.tiers',
      h('h3', 'Tiers', h('span', column)),
      ...selection
        .kindsOf(id)
        .filter(([, tally]) => tally[column])
        .map(([kind, tally]) =>
          h(
            'div.entry',
            swatch(palette.get(profile.kinds[kind].tier)),
            h('span.name', kindName(profile.kinds[kind])),
            ...this.#amount(tally[column], tally[`${column}Weight`]),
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
    return [
      sampled('span.count', this.app.selection.amount(weight), count),
      metered(share, h('span.share', percent(share))),
    ];
  }

  /**
   * @param {string} name
   * @param {string} heading
   * @param {[number, Tally][]} entries
   * @param {'self' | 'total'} column
   */
  #section(name, heading, entries, column, limit = MANY) {
    const { app } = this;
    const { profile, selection, palette } = app;
    const rows = entries.slice(0, limit).map(([id, tally]) => {
      const func = profile.functions[id];
      const isNameless = /^[(<]/.test(func.name);
      return titled(
        `${func.name}  ${origin(func)}`,
        button(
          'button.entry',
          () => app.go({ func: id }),
          swatch(palette.get(selection.tierOf(id))),
          h('span.name', shortName(func.name), isNameless && h('i.detail.dim', origin(func))),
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
