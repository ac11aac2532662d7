// Where true widths would leave the program's functions too narrow for their names, the flame graph
// is cut into pages, and each is magnified: first the program, then what ran outside it. An
// inverted graph that is flat has a page for every few functions.

/** @import { Box, CallTree } from './call_tree.js' */

/**
 * @typedef {object} Page
 * @property {Box[]} boxes Children of the root.
 * @property {Box[]} later Those on all later pages.
 * @property {number} first The rank of its first box, from 0.
 * @property {number} weight
 */

/** Of the box that stands for the later pages. */
export const LATER_WIDTH = 150;
const NAME_WIDTH = 75;
const MIN_NAMED_SHARE = 0.5;

/** @param {Box[]} boxes */
export function weightOf(boxes) {
  return boxes.reduce((sum, box) => sum + box.weight, 0);
}

/**
 * The number of boxes on each page.
 * @param {Box[]} boxes Heaviest first.
 * @param {number} room
 */
function cutIfFlat(boxes, room) {
  const whole = weightOf(boxes);
  const named = boxes.filter((box) => box.weight * room >= NAME_WIDTH * whole);
  if (weightOf(named) >= MIN_NAMED_SHARE * whole) return [boxes.length];
  const sizes = [0];
  let weight = 0;
  for (const box of boxes) {
    weight += box.weight;
    if (box.weight * room < NAME_WIDTH * weight) {
      sizes.push(0);
      weight = box.weight;
    }
    sizes[sizes.length - 1]++;
  }
  return sizes;
}

/**
 * Null where all is to one scale.
 * @param {CallTree} tree
 * @param {Box | undefined} wanted A child of the root, which the page is to hold.
 * @param {number} width
 * @returns {Page | null}
 */
export function pageOf(tree, wanted, width) {
  const all = tree.childrenOf(tree.root);
  const room = width - LATER_WIDTH;
  if (room < NAME_WIDTH) return null;
  const inside = all.filter((box) => !tree.isOutside(box));
  const outside = all.slice(inside.length);
  const groups = [inside, outside].filter((group) => group.length);
  const sizes = groups.flatMap((group) =>
    tree.isInverted ? cutIfFlat(group, room) : group.length,
  );
  const isOutsideWide = weightOf(outside) * width > LATER_WIDTH * tree.root.weight;
  if (sizes.length < 2 || (sizes[0] === inside.length && !isOutsideWide)) return null;
  const at = wanted ? all.indexOf(wanted) : 0;
  let [first, page] = [0, 0];
  while (first + sizes[page] <= at) first += sizes[page++];
  const boxes = all.slice(first, first + sizes[page]);
  return { boxes, later: all.slice(first + boxes.length), first, weight: weightOf(boxes) };
}
