// The flame graph: its controls, and the ways to move through it.
import { Memo } from './app.js';
import { CallTree } from './call_tree.js';
import { changeScale } from './change.js';
import { button, byId, fill, h, onKeys, swatch, titled, toggle } from './dom.js';
import { FlameChart, MARGIN, ROW } from './flame_chart.js';
import { FlameLayout } from './flame_layout.js';
import { pageOf } from './flame_pages.js';
import { percent } from './format.js';
import { TIERS } from './palette.js';
import { Surface } from './surface.js';
import { hideTooltip, showTooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Box } from './call_tree.js' */
/** @import { Place } from './flame_layout.js' */
/** @import { Page } from './flame_pages.js' */

const LOOKAHEAD_ROWS = 2;
const CONTEXT_ROWS = 3;
const BADGE_WIDTH = 44;
const THIN_SHARE = 0.03;

export class Flame {
  /** @type {Memo<CallTree>} */
  #tree = new Memo();
  /** @type {Memo<void>} */
  #scrolled = new Memo();
  /** @type {Memo<Page | null>} */
  #page = new Memo();
  /** @type {Memo<HTMLElement>} */
  #tiers = new Memo();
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
    const { inverted, unfolded, opened } = this.app.state;
    return new FlameLayout(this.tree, this.zoomed, !inverted && !unfolded, opened);
  }

  /** It follows the cursor. */
  get page() {
    const { tree, zoomed } = this;
    const [wanted, width] = [this.cursor.lineage[1], this.element.clientWidth - 2 * MARGIN];
    if (zoomed.parent) return null;
    return this.#page.get([tree, wanted, width], () => pageOf(tree, wanted, width));
  }

  /**
   * Selects the function, and zooms to where it is heavy.
   * @param {number} func
   */
  goTo(func) {
    this.#cursor = this.tree.pathTo(func);
    this.app.go({ zoom: this.#cursor, func });
    this.#scrollToZoomed();
  }

  #scrollToZoomed() {
    // Painting there makes the content tall enough to scroll so far.
    const top = (this.layout.stepsTo(this.zoomed).length - CONTEXT_ROWS) * ROW;
    this.surface.contentHeight = top + this.element.clientHeight;
    this.element.scrollTop = top;
    this.#paint();
  }

  /** The colours that the boxes have. */
  #legend() {
    const { profile, selection, palette } = this.app;
    return this.#tiers.get([selection, palette.theme], () => {
      const tiers = selection.tally((node) => palette.tierOfKind[profile.kindOf(node)]);
      const shown = TIERS.filter((tier, i) =>
        tier === 'blocked' ? selection.blocked.total[0] : tiers.has(i),
      );
      return h('ul.legend', ...shown.map((tier) => h('li', swatch(palette.get(tier)), tier)));
    });
  }

  #status() {
    const { cursor, page, tree, chart } = this;
    const { inverted, func } = this.app.state;
    if (cursor.parent && cursor.func === func) {
      return `${chart.nameOf(cursor)}: ${chart.amountOf(cursor)}`;
    }
    if (!page) return `${inverted ? 'Callers' : 'Callees'} hang below. Click to zoom.`;
    const share = percent(page.weight / tree.root.weight);
    if (page.first) return `This page is magnified: ${share} of all. The top row leads back.`;
    const isWhole = tree.isOutside(page.later[0]);
    return `${isWhole ? 'The program is' : 'The hottest are'} magnified: ${share} of all.`;
  }

  get cursor() {
    return this.tree.find(this.#cursor);
  }

  update() {
    const { app } = this;
    const { inverted, unfolded, ofBase, zoom } = app.state;
    fill(
      byId('flame-controls'),
      toggle(['Top down', 'Inverted'], inverted, (isOn) => app.go({ inverted: isOn, zoom: [] })),
      !inverted &&
        titled(
          'Fold long runs of calls that do not branch (f)',
          toggle(['Folded', 'Unfolded'], unfolded, (isOn) =>
            app.go({ unfolded: isOn, opened: [] }),
          ),
        ),
      app.base && toggle(['This run', 'Base'], ofBase, (isOn) => app.go({ ofBase: isOn })),
      zoom.length > 0 && button('button', () => this.#zoom(this.tree.root), 'Reset zoom'),
    );
    fill(byId('flame-status'), this.#status());
    fill(byId('flame-scale'), app.base ? changeScale() : this.#legend());
    this.#paint();
    // After a reload, or a change of tree, the old scroll position would mean nothing.
    this.#scrolled.get([inverted, unfolded, app.isNative, app.event], () => this.#scrollToZoomed());
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const { app } = this;
    const place = this.#placeAt(event);
    hideTooltip();
    if (!place) return;
    const fromRight = MARGIN + place.x + place.width - this.surface.pointOf(event).x;
    const hasBadge = place.hidden || this.layout.startsOpened(place.box);
    if (place.later) this.#turnTo(place.later[0]);
    else if (hasBadge && fromRight < BADGE_WIDTH) this.#switchFold(place);
    else if (event.detail > 1 && app.state.func >= 0) app.go({ view: 'code' });
    else this.#zoom(place.box);
  }

  /** @param {Box} box */
  #turnTo(box) {
    this.#cursor = box.path;
    this.app.adjust({ func: -1 });
  }

  /** @param {Place} place */
  #switchFold({ box, hidden }) {
    const { opened } = this.app.state;
    this.app.go({
      opened: hidden
        ? [...opened, box.depth, box.func, hidden.length + 1]
        : opened.toSpliced(this.layout.openedAt(box), 3),
    });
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
    this.#rows = layout.rows(element.clientWidth - 2 * MARGIN, limit, this.page);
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
