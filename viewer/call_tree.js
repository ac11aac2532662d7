// The flame graph's tree: stacks merged by function. A box finds its children only when asked, so
// the work follows what is drawn, not the size of the profile.
import { BLOCKED, TIERS } from './palette.js';

/** @import { Selection } from './selection.js' */

// A chain is a run of calls in one tier that hardly branches, such as a runtime's start.
const CHAIN = { minLength: 5, minKept: 0.95, minShare: 0.05 };

export class Box {
  /** @type {number[]} The stack tree's nodes that are merged here. */
  nodes = [];
  /** @type {number[]} For each of those, the node whose samples it stands for. */
  sources = [];
  /** @type {Box[] | null} */
  children = null;
  /** Weight by tier. */
  tiers = TIERS.map(() => 0);
  count = 0;
  weight = 0;
  otherCount = 0;
  otherWeight = 0;

  /**
   * @param {number} func -1 for the root.
   * @param {Box | null} parent
   */
  constructor(func, parent) {
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get mainTier() {
    return this.tiers.indexOf(Math.max(...this.tiers));
  }

  /** The boxes from the root to this one, so indexed by depth. */
  get lineage() {
    const boxes = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** The functions on the way here. */
  get path() {
    return this.lineage.slice(1).map((box) => box.func);
  }
}

export class CallTree {
  /**
   * @param {Selection} selection What gives the boxes their widths.
   * @param {Selection | null} other What it is compared with.
   * @param {boolean} isInverted
   * @param {number[]} tierOfKind
   */
  constructor(selection, other, isInverted, tierOfKind) {
    this.selection = selection;
    this.isInverted = isInverted;
    this.tierOfKind = tierOfKind;
    this.amounts = isInverted ? selection.self : selection.total;
    this.blocked = isInverted ? selection.blocked.self : selection.blocked.total;
    this.otherAmounts = isInverted ? other?.self : other?.total;
    this.root = Object.assign(new Box(-1, null), {
      nodes: [0],
      count: selection.count,
      weight: selection.weight,
      otherCount: other?.count ?? 0,
      otherWeight: other?.weight ?? 0,
    });
  }

  /**
   * Heaviest first, and under the root the program's before the others.
   * @param {Box} box
   * @returns {Box[]}
   */
  childrenOf(box) {
    if (box.children) return box.children;
    const { size, parent, end } = this.selection.profile.tree;
    /** @type {Map<number, Box>} */
    const found = new Map();
    if (!this.isInverted) {
      for (const node of box.nodes) {
        for (let child = node + 1; child < end[node]; child = end[child]) {
          this.#add(found, box, child, child);
        }
      }
    } else if (box.parent) {
      box.nodes.forEach((node, i) => {
        if (parent[node]) this.#add(found, box, parent[node], box.sources[i]);
      });
    } else {
      for (let node = 1; node < size; node++) this.#add(found, box, node, node);
    }
    box.children = [...found.values()].filter((child) => child.count);
    box.children.sort((a, b) => b.weight - a.weight || a.func - b.func);
    if (box.parent) return box.children;
    return box.children.sort((a, b) => Number(this.isOutside(a)) - Number(this.isOutside(b)));
  }

  /**
   * The root of a stack that was cut belongs with what it calls.
   * @param {Box} box A child of the root.
   */
  isOutside(box) {
    const { selection } = this;
    if (!selection.isOutside(box.func)) return false;
    return this.isInverted || this.childrenOf(box).every(({ func }) => selection.isOutside(func));
  }

  /**
   * @param {Map<number, Box>} found
   * @param {Box} parent
   * @param {number} node
   * @param {number} source
   */
  #add(found, parent, node, source) {
    const {
      amounts,
      otherAmounts,
      selection: { profile },
    } = this;
    if (!amounts.count[source] && !otherAmounts?.count[source]) return;
    const func = profile.tree.func[node];
    let box = found.get(func);
    if (!box) found.set(func, (box = new Box(func, parent)));
    box.nodes.push(node);
    box.sources.push(source);
    box.count += amounts.count[source];
    box.weight += amounts.weight[source];
    box.tiers[this.tierOfKind[profile.kindOf(node)]] +=
      amounts.weight[source] - this.blocked[source];
    box.tiers[BLOCKED] += this.blocked[source];
    if (otherAmounts) {
      box.otherCount += otherAmounts.count[source];
      box.otherWeight += otherAmounts.weight[source];
    }
  }

  /**
   * The chain that starts at this box, if one does: its last box, and those in between.
   * @param {Box} first
   * @param {(box: Box) => boolean} mayHold
   */
  chainFrom(first, mayHold) {
    if (!first.parent || first.weight < this.root.weight * CHAIN.minShare) return null;
    const hidden = [];
    for (let [box] = this.childrenOf(first); box; [box] = this.childrenOf(box)) {
      if (box.weight < first.weight * CHAIN.minKept || box.mainTier !== first.mainTier) break;
      if (!mayHold(box)) break;
      hidden.push(box);
    }
    const last = hidden.pop();
    return last && hidden.length + 2 >= CHAIN.minLength ? { hidden, last } : null;
  }

  /**
   * The path to a heavy box of the function, or an empty one.
   * @param {number} wanted
   */
  pathTo(wanted) {
    const { self, total } = this.selection;
    const { size, func, parent, end } = this.selection.profile.tree;
    /** @type {(from: number, to: number, weightOf: (node: number) => number) => number} */
    const heaviest = (from, to, weightOf) => {
      let [best, most] = [0, 0];
      for (let node = from; node < to; node++) {
        if (weightOf(node) > most) [best, most] = [node, weightOf(node)];
      }
      return best;
    };
    const top = heaviest(1, size, (node) => (func[node] === wanted ? total.weight[node] : 0));
    if (!top) return [];
    if (this.isInverted && this.selection.functions.get(wanted)?.self) return [wanted];
    const path = [];
    const stop = this.isInverted ? parent[top] : 0;
    let node = this.isInverted ? heaviest(top, end[top], (leaf) => self.weight[leaf]) : top;
    for (; node !== stop; node = parent[node]) path.push(func[node]);
    return this.isInverted ? path : path.reverse();
  }

  /**
   * The box at the end of as much of the path as exists.
   * @param {number[]} path
   */
  find(path) {
    let box = /** @type {Box} */ (this.root);
    for (const func of path) {
      const child = this.childrenOf(box).find((candidate) => candidate.func === func);
      if (!child) break;
      box = child;
    }
    return box;
  }
}
