// Where the flame graph's boxes go.
import { LATER_WIDTH } from './flame_pages.js';

/** @import { Box, CallTree } from './call_tree.js' */
/** @import { Page } from './flame_pages.js' */

/**
 * @typedef {object} Place
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {boolean} [isRest] It stands for those children of `box` that are too narrow to draw.
 * @property {Box[]} [hidden] What is folded away between it and the box below.
 * @property {Box[]} [later] It stands for these children of the root, which are on later pages.
 */

const MIN_WIDTH = 2;

export class FlameLayout {
  /**
   * @param {CallTree} tree
   * @param {Box} zoomed It and the boxes above it have the full width.
   * @param {boolean} foldsChains
   * @param {number[]} opened As in the state.
   */
  constructor(tree, zoomed, foldsChains, opened) {
    this.opened = opened;
    this.tree = tree;
    this.zoomed = zoomed;
    this.foldsChains = foldsChains;
    this.lineage = zoomed.lineage;
  }

  /**
   * Where in `opened` the chain is that holds this box, or -1.
   * @param {Box} box
   */
  openedAt(box) {
    for (let at = 0; this.foldsChains && at < this.opened.length; at += 3) {
      const [depth, func, length] = this.opened.slice(at, at + 3);
      if (box.depth >= depth && box.depth < depth + length && box.lineage[depth].func === func) {
        return at;
      }
    }
    return -1;
  }

  /** @param {Box} box */
  startsOpened(box) {
    return this.opened[this.openedAt(box)] === box.depth;
  }

  /**
   * Above the zoomed box, a chain keeps to the way there.
   * @param {Box} box
   */
  #foldAt(box) {
    const isAbove = box.depth < this.zoomed.depth;
    if (!this.foldsChains || this.openedAt(box) >= 0) return null;
    return this.tree.chainFrom(box, (link) => !isAbove || this.lineage[link.depth] === link);
  }

  /**
   * The boxes in the row below this one.
   * @param {Box} box
   */
  below(box) {
    const fold = this.#foldAt(box);
    if (fold) return [fold.last];
    return box.depth < this.zoomed.depth
      ? [this.lineage[box.depth + 1]]
      : this.tree.childrenOf(box);
  }

  /**
   * One box of each row, from the root to this one.
   * @param {Box} target
   */
  stepsTo({ lineage }) {
    const steps = [];
    for (let depth = 0; depth < lineage.length; depth++) {
      steps.push(lineage[depth]);
      depth += this.#foldAt(lineage[depth])?.hidden.length ?? 0;
    }
    return steps;
  }

  /**
   * The places of each row, from the left.
   * @param {number} width
   * @param {number} limit
   * @param {Page | null} page
   */
  rows(width, limit, page) {
    const room = page?.later.length ? width - LATER_WIDTH : width;
    const scale = room / ((page ?? this.zoomed).weight || 1);
    /** @type {Place[][]} */
    const rows = [];
    /** @type {Place[]} */
    let row = this.tree.root.count ? [{ box: this.tree.root, x: 0, width }] : [];
    while (row.length && rows.length < limit) {
      rows.push(row);
      row = row.flatMap((place) => {
        if (place.isRest) return [];
        const boxes = page && !place.box.parent ? page.boxes : this.below(place.box);
        return this.#placeBelow(place, boxes, scale, width);
      });
      if (rows.length === 1 && page?.later.length) {
        const { later } = page;
        row.push({ box: this.tree.root, x: room, width: width - room, isRest: true, later });
      }
    }
    return rows;
  }

  /**
   * @param {Place} above
   * @param {Box[]} boxes
   * @param {number} scale From weight to width.
   * @param {number} fullWidth
   */
  #placeBelow(above, boxes, scale, fullWidth) {
    /** @type {Place[]} */
    const places = [];
    let { x } = above;
    let rest = 0;
    for (const box of boxes) {
      const width = Math.min(box.weight * scale, fullWidth);
      if (width < MIN_WIDTH) {
        rest += width;
      } else {
        places.push({ box, x, width, hidden: this.#foldAt(box)?.hidden });
        x += width;
      }
    }
    if (rest) places.push({ box: above.box, x, width: rest, isRest: true });
    return places;
  }
}
