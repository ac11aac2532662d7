// The flame graph: its controls, and the ways to move through it.
import { Memo } from './app.js';
import { CallTree } from './call_tree.js';
import { changeScale } from './change.js';
import { button, byId, fill, onKeys, titled, toggle } from './dom.js';
import { FlameChart, MARGIN, ROW } from './flame_chart.js';
import { FlameLayout } from './flame_layout.js';
import { Surface } from './surface.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Box } from './call_tree.js' */
/** @import { Place } from './flame_layout.js' */

const LOOKAHEAD_ROWS = 2;
const CONTEXT_ROWS = 3;
const BADGE_WIDTH = 44;
const THIN_SHARE = 0.03;

export class Flame {
  /** @type {Memo<CallTree>} */
  #tree = new Memo();
  /** @type {Memo<void>} */
  #scrolled = new Memo();
  /** @type {Place[][]} */
  #rows = [];
  /** @type {number[]} The path to the keyboard's box, which outlives a change of tree. */
  #cursor;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.#cursor = app.state.zoom;
    this.element = byId('flame');
    this.surface = new Surface(this.element, () => this.#paint());
    this.chart = new FlameChart(app, this.surface);
    this.element.addEventListener('pointermove', (event) => {
      const place = this.#placeAt(event);
      this.element.style.cursor = place ? 'pointer' : '';
      showTooltip(event, place ? this.chart.describe(place) : null);
    });
    this.element.addEventListener('click', (event) => this.#click(event));
    onKeys(this.element, {
      ArrowUp: () => this.#moveTo(this.layout.stepsTo(this.cursor).at(-2)),
      ArrowDown: () => this.#moveTo(this.layout.below(this.cursor)[0]),
      ArrowLeft: () => this.#moveTo(this.#beside(-1)),
      ArrowRight: () => this.#moveTo(this.#beside(1)),
      Home: () => this.#moveTo(this.tree.root),
      End: () => this.#moveTo(this.#endOfHotPath()),
      Enter: () => this.#zoom(this.cursor),
      Backspace: () => this.#zoom(this.layout.stepsTo(this.zoomed).at(-2) ?? this.zoomed),
    });
  }

  get tree() {
    const {
      selection,
      base,
      palette,
      state: { inverted, ofBase },
    } = this.app;
    const [shown, other] = base && ofBase ? [base, selection] : [selection, base];
    return this.#tree.get(
      [shown, other, inverted],
      () => new CallTree(shown, other, inverted, palette.tierOfKind),
    );
  }

  get zoomed() {
    return this.tree.find(this.app.state.zoom);
  }

  get layout() {
    const { inverted, unfolded } = this.app.state;
    return new FlameLayout(this.tree, this.zoomed, !inverted && !unfolded);
  }

  get cursor() {
    return this.tree.find(this.#cursor);
  }

  update() {
    const { app, cursor } = this;
    const { inverted, unfolded, ofBase, zoom, func } = app.state;
    fill(
      byId('flame-controls'),
      toggle(['Top down', 'Inverted'], inverted, (isOn) => app.go({ inverted: isOn, zoom: [] })),
      !inverted &&
        titled(
          'Fold long runs of calls that do not branch (f)',
          toggle(['Folded', 'All frames'], unfolded, (isOn) => app.go({ unfolded: isOn })),
        ),
      app.base && toggle(['This run', 'Base'], ofBase, (isOn) => app.go({ ofBase: isOn })),
      zoom.length > 0 && button('button', () => this.#zoom(this.tree.root), 'Reset zoom'),
    );
    fill(
      byId('flame-status'),
      cursor.parent && cursor.func === func
        ? `${this.chart.nameOf(cursor)}: ${this.chart.amountOf(cursor)}`
        : `${inverted ? 'Callers' : 'Callees'} hang below. Click to zoom.`,
    );
    fill(byId('flame-scale'), app.base && changeScale());
    this.#paint();
    // After a reload, or a change of tree, the old scroll position would mean nothing.
    this.#scrolled.get([inverted, unfolded], () => {
      this.element.scrollTop = (this.layout.stepsTo(this.zoomed).length - CONTEXT_ROWS) * ROW;
    });
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const { app } = this;
    const place = this.#placeAt(event);
    hideTooltip();
    if (!place) return;
    const fromRight = MARGIN + place.x + place.width - this.surface.pointOf(event).x;
    if (event.detail > 1 && app.state.func >= 0) app.go({ view: 'code' });
    else if (place.hidden && fromRight < BADGE_WIDTH) app.go({ unfolded: true });
    else this.#zoom(place.box);
  }

  /** @param {Box} box */
  #zoom(box) {
    this.#cursor = box.path;
    this.app.go({ zoom: this.#cursor, func: box.func });
    this.#reveal(box, 6);
  }

  /**
   * @param {Box} box
   * @param {number} rows How many to bring into sight, from the box's own down.
   */
  #reveal(box, rows) {
    const row = this.layout.stepsTo(box).length - 1;
    this.surface.reveal(row * ROW, (row + rows) * ROW);
  }

  /** @param {Box | null | undefined} box */
  #moveTo(box) {
    if (!box) return;
    const path = (this.#cursor = box.path);
    const { zoom } = this.app.state;
    const fork = zoom.findIndex((func, depth) => depth < path.length && path[depth] !== func);
    this.app.adjust({ func: box.func, zoom: fork < 0 ? zoom : zoom.slice(0, fork) });
    this.#reveal(box, 2);
  }

  /**
   * The next box in the cursor's row or, where none is drawn, its next sibling.
   * @param {number} step
   */
  #beside(step) {
    const { cursor } = this;
    const places = this.#rows[this.layout.stepsTo(cursor).length - 1] ?? [];
    const row = places.flatMap(({ box, isRest }) => (isRest ? [] : box));
    const siblings = cursor.parent ? this.tree.childrenOf(cursor.parent) : [];
    return (
      (row.includes(cursor) ? row[row.indexOf(cursor) + step] : undefined) ??
      siblings[siblings.indexOf(cursor) + step]
    );
  }

  /** Follows the heaviest child, until that is thin or a box's own samples outweigh it. */
  #endOfHotPath() {
    const thin = this.cursor.weight * THIN_SHARE;
    for (let box = this.cursor; ;) {
      const children = this.tree.childrenOf(box);
      const own = children.reduce((rest, child) => rest - child.weight, box.weight);
      if (!children.length || Math.max(own, thin) > children[0].weight) return box;
      [box] = children;
    }
  }

  /** @param {MouseEvent} event */
  #placeAt(event) {
    const { x, y } = this.surface.pointOf(event);
    return this.#rows[Math.floor(y / ROW)]?.find(
      (place) => x - MARGIN >= place.x && x - MARGIN < place.x + place.width,
    );
  }

  #paint() {
    const {
      surface,
      element,
      chart,
      layout,
      app: { palette, profile },
    } = this;
    const limit = Math.ceil((element.scrollTop + element.clientHeight) / ROW) + LOOKAHEAD_ROWS;
    this.#rows = layout.rows(element.clientWidth - 2 * MARGIN, limit);
    const depth = this.#rows.length < limit ? this.#rows.length : profile.tree.maxDepth + 1;
    surface.contentHeight = depth * ROW + MARGIN;
    surface.begin();
    if (!this.#rows.length) surface.notice(palette.get('dim'), 'No samples here.');
    const first = Math.floor(surface.top / ROW);
    this.#rows.slice(first, first + surface.height / ROW + 2).forEach((row, i) => {
      for (const place of row) chart.paint(place, (first + i) * ROW + 1, layout);
    });
  }
}
