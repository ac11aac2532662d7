// The function table.
import { Memo } from './app.js';
import { changeText, compareFunction } from './change.js';
import { button, byId, fill, h, metered, sampled, swatch, titled } from './dom.js';
import { origin, percent, points } from './format.js';
import { List } from './list.js';
import { TIERS } from './palette.js';
import { NOTHING } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Change } from './change.js' */
/** @import { Func } from './profile.js' */
/** @import { Tally } from './selection.js' */

/**
 * @typedef {{id: number, func: Func, tally: Tally, tier: string,
 *   changes: {self: Change, total: Change} | null}} Row
 */

/** @type {(column: 'self' | 'total') => (a: Row, b: Row) => number} */
const byChange = (column) => (a, b) =>
  (b.changes?.[column].change ?? 0) - (a.changes?.[column].change ?? 0);

/** @type {(a: string, b: string) => number} */
const alphabetical = new Intl.Collator().compare;

/** @type {Record<string, {label: string, order: (a: Row, b: Row) => number}>} */
const COLUMNS = {
  growth: {
    label: 'Δ Total',
    order: (a, b) => byChange('total')(a, b) || byChange('self')(a, b),
  },
  change: { label: 'Δ Self', order: byChange('self') },
  self: { label: 'Self', order: (a, b) => b.tally.selfWeight - a.tally.selfWeight },
  total: { label: 'Total', order: (a, b) => b.tally.totalWeight - a.tally.totalWeight },
  name: { label: 'Function', order: (a, b) => alphabetical(a.func.name, b.func.name) },
  tier: { label: 'Tier', order: (a, b) => TIERS.indexOf(a.tier) - TIERS.indexOf(b.tier) },
  origin: { label: 'Source', order: (a, b) => alphabetical(origin(a.func), origin(b.func)) },
};

export class Table {
  /** @type {Memo<Row[]>} */
  #rows = new Memo();
  #revealed = -1;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.element = byId('table');
    this.columns = Object.keys(COLUMNS).slice(app.base ? 0 : 2);
    byId('view-functions').classList.toggle('compared', app.base !== null);
    /** @type {List<Row>} */
    this.list = new List(this.element, {
      draw: (row) => this.#draw(row),
      choose: (row) => app.adjust({ func: row.id }),
      open: () => app.go({ view: 'code' }),
    });
  }

  update() {
    const { app } = this;
    const {
      selection,
      matches,
      state: { sort, func },
    } = app;
    const column = this.columns.find((key) => key === sort.replace('-', '')) ?? this.columns[0];
    const isReversed = sort.startsWith('-');
    fill(
      byId('table-head'),
      ...this.columns.map((key) =>
        button(
          `button.${key}`,
          () => app.adjust({ sort: key === column && !isReversed ? `-${key}` : key }),
          COLUMNS[key].label,
          key === column && (isReversed ? ' ▴' : ' ▾'),
        ),
      ),
    );
    const rows = this.#rows.get([selection, matches, sort], () =>
      this.#makeRows().sort(
        (a, b) => COLUMNS[column].order(a, b) * (isReversed ? -1 : 1) || COLUMNS.total.order(a, b),
      ),
    );
    const cursor = rows.findIndex((row) => row.id === func);
    this.list.show(rows, cursor, matches ? 'No function matches.' : 'No samples here.');
    if (func !== this.#revealed) this.list.reveal(cursor);
    this.#revealed = func;
  }

  /** @returns {Row[]} */
  #makeRows() {
    const { profile, selection, base, matches } = this.app;
    const ids = new Set([...selection.functions.keys(), ...(base?.functions.keys() ?? [])]);
    return [...ids]
      .filter((id) => !matches || matches[id])
      .map((id) => {
        const tally = selection.functions.get(id) ?? NOTHING;
        const tier = (tally.total || !base ? selection : base).tierOf(id);
        const changes = base && {
          self: compareFunction(id, selection, base, 'self'),
          total: compareFunction(id, selection, base, 'total'),
        };
        return { id, func: profile.functions[id], tally, tier, changes };
      });
  }

  /** @param {Row} row */
  #draw({ func, tally, tier, changes }) {
    const { selection, palette } = this.app;
    /** @type {(column: string, count: number, weight: number) => HTMLElement} */
    const amount = (column, count, weight) =>
      metered(
        selection.share(weight),
        h(
          `span.${column}`,
          h('span', percent(selection.share(weight))),
          sampled('span.count', selection.amount(weight), count),
        ),
      );
    /** @type {(column: string, change: Change) => HTMLElement} */
    const changed = (column, change) => {
      const direction = change.isBeyondNoise ? (change.change > 0 ? 'more' : 'less') : 'dim';
      return titled(changeText(change), h(`span.${column}.${direction}`, points(change.change)));
    };
    return h(
      'div.row',
      changes && changed('growth', changes.total),
      changes && changed('change', changes.self),
      amount('self', tally.self, tally.selfWeight),
      amount('total', tally.total, tally.totalWeight),
      titled(func.name, h('span.name', func.name)),
      h('span.tier', swatch(palette.get(tier)), tier),
      titled(func.source ?? func.library, h('span.origin.dim', origin(func))),
    );
  }
}
