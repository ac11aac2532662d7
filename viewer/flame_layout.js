// Where the flame graph's boxes go.

/** @import { Box, CallTree } from './call_tree.js' */

/**
 * @typedef {object} Place
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {boolean} [isRest] It stands for those children of `box` that are too narrow to draw.
 * @property {Box[]} [hidden] What is folded away between it and the box below.
 */

const MIN_WIDTH = 2;

export class FlameLayout {
  /**
   * @param {CallTree} tree
   * @param {Box} zoomed It and the boxes above it have the full width.
   * @param {boolean} foldsChains
   */
  constructor(tree, zoomed, foldsChains) {
    this.tree = tree;
    this.zoomed = zoomed;
    this.foldsChains = foldsChains;
    this.lineage = zoomed.lineage;
  }

  /**
   * Above the zoomed box, a chain keeps to the way there.
   * @param {Box} box
   */
  #foldAt(box) {
    const isAbove = box.depth < this.zoomed.depth;
    if (!this.foldsChains) return null;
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
   */
  rows(width, limit) {
    /** @type {Place[][]} */
    const rows = [];
    /** @type {Place[]} */
    let row = this.tree.root.count ? [{ box: this.tree.root, x: 0, width }] : [];
    while (row.length && rows.length < limit) {
      rows.push(row);
      row = row.flatMap((place) => (place.isRest ? [] : this.#placeBelow(place, width)));
    }
    return rows;
  }

  /**
   * @param {Place} above
   * @param {number} fullWidth
   */
  #placeBelow(above, fullWidth) {
    /** @type {Place[]} */
    const places = [];
    let { x } = above;
    let rest = 0;
    for (const box of this.below(above.box)) {
      const width = fullWidth * Math.min(box.weight / (this.zoomed.weight || 1), 1);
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
