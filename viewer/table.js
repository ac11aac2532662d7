// The function table.
import { Memo } from './app.js';
import { changeText, compareFunction } from './change.js';
import { button, byId, fill, h, metered, swatch, titled } from './dom.js';
import { commas, origin, percent, points } from './format.js';
import { List } from './list.js';
import { NOTHING } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Change } from './change.js' */
/** @import { Func } from './profile.js' */
/** @import { Tally } from './selection.js' */

/** @typedef {{id: number, func: Func, tally: Tally, kind: number, change: Change | null}} Row */

/** @type {(a: string, b: string) => number} */
const alphabetical = new Intl.Collator().compare;

/** @type {Record<string, {label: string, order: (a: Row, b: Row) => number}>} */
const COLUMNS = {
  change: { label: 'Change', order: (a, b) => (b.change?.change ?? 0) - (a.change?.change ?? 0) },
  self: { label: 'Self', order: (a, b) => b.tally.selfWeight - a.tally.selfWeight },
  total: { label: 'Total', order: (a, b) => b.tally.totalWeight - a.tally.totalWeight },
  name: { label: 'Function', order: (a, b) => alphabetical(a.func.name, b.func.name) },
  tier: { label: 'Tier', order: (a, b) => a.kind - b.kind },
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
    this.columns = Object.keys(COLUMNS).filter((key) => app.base || key !== 'change');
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
        const [[kind]] = (tally.total || !base ? selection : base).kindsOf(id);
        const change = base && compareFunction(id, selection, base, 'self');
        return { id, func: profile.functions[id], tally, kind, change };
      });
  }

  /** @param {Row} row */
  #draw({ func, tally, kind, change }) {
    const { profile, selection, palette } = this.app;
    /** @type {(column: string, count: number, weight: number) => HTMLElement} */
    const amount = (column, count, weight) =>
      metered(
        selection.share(weight),
        h(
          `span.${column}`,
          h('span', percent(selection.share(weight))),
          h('span.count', commas(count)),
        ),
      );
    const direction = change?.isBeyondNoise ? (change.change > 0 ? 'more' : 'less') : 'dim';
    return h(
      'div.row',
      change && titled(changeText(change), h(`span.change.${direction}`, points(change.change))),
      amount('self', tally.self, tally.selfWeight),
      amount('total', tally.total, tally.totalWeight),
      titled(func.name, h('span.name', func.name)),
      h('span.tier', swatch(palette.ofKind(kind)), profile.kinds[kind].tier),
      titled(func.source ?? func.library, h('span.origin.dim', origin(func))),
    );
  }
}
