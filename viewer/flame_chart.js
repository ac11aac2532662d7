// What one box of the flame graph looks like, and what is said of it.
import { changeColour, changeText, compare } from './change.js';
import { h, swatch } from './dom.js';
import { weightOf } from './flame_pages.js';
import { commas, counted, origin, percent, points, shortName, visible } from './format.js';
import { inkOn, mix, TIERS } from './palette.js';

/** @import { App } from './app.js' */
/** @import { Box } from './call_tree.js' */
/** @import { Change } from './change.js' */
/** @import { FlameLayout, Place } from './flame_layout.js' */
/** @import { Surface } from './surface.js' */

export const ROW = 21;
export const MARGIN = 10;
const MIN_LABEL_WIDTH = 30;
const MIN_NOTE_WIDTH = 80;
const LETTER_WIDTH = 7;
const REST_STEPS = 7;

export class FlameChart {
  /**
   * @param {App} app
   * @param {Surface} surface
   */
  constructor(app, surface) {
    this.app = app;
    this.surface = surface;
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.parent ? this.app.profile.functions[box.func].name : 'All samples';
  }

  /** What gives the boxes their widths. */
  get #shown() {
    const { selection, base, state } = this.app;
    return base && state.ofBase ? base : selection;
  }

  /** @param {Box} box */
  #shareOf(box) {
    return percent(this.#shown.share(box.weight));
  }

  /** @param {Box} box */
  amountOf(box) {
    return this.#shown.describe(box.count, box.weight);
  }

  /** @param {Box} box */
  #changeOf(box) {
    const { selection, base, state } = this.app;
    const shown = { count: box.count, weight: box.weight };
    const other = { count: box.otherCount, weight: box.otherWeight };
    const [now, before] = state.ofBase ? [other, shown] : [shown, other];
    return base && compare(now, selection, before, base);
  }

  /** @param {Place} place */
  describe({ box, hidden, isRest, later }) {
    const { profile, palette } = this.app;
    if (later) {
      const share = percent(this.#shown.share(weightOf(later)));
      return [
        h('b', counted(later.length, 'more function')),
        ...later
          .slice(0, 3)
          .map((next) => h('div.dim', `${this.nameOf(next)} ${this.#shareOf(next)}`)),
        h('div', `${share}, not to scale. Click to see them.`),
      ];
    }
    if (isRest)
      return [h('b', 'Too narrow to draw'), h('div', `Click to zoom to ${this.nameOf(box)}`)];
    const func = profile.functions[box.func];
    const change = this.#changeOf(box);
    return [
      h('b', this.nameOf(box)),
      func && h('div.dim', origin(func)),
      h('div', this.amountOf(box)),
      change && h('div', changeText(change)),
      ...box.tiers.map(
        (weight, tier) =>
          weight > 0 &&
          h('div', swatch(palette.ofTier(tier)), `${TIERS[tier]} ${percent(weight / box.weight)}`),
      ),
      hidden &&
        h('div.dim', `${counted(hidden.length, 'frame')} folded below; its badge shows them`),
    ];
  }

  /**
   * @param {Place} place
   * @param {number} y
   * @param {FlameLayout} layout
   */
  paint(place, y, layout) {
    const {
      surface,
      app: { palette, matches, state },
    } = this;
    const { box, hidden = [] } = place;
    const x = Math.round(MARGIN + place.x);
    const width = Math.max(Math.round(MARGIN + place.x + place.width) - x - 1, 1);
    if (place.later) {
      surface.rectangle(palette.get('well'), x, y, width, ROW - 1, 3);
      const label = layout.tree.isOutside(place.later[0])
        ? `Outside ${percent(this.#shown.share(weightOf(place.later)))}`
        : `${commas(place.later.length)} more`;
      surface.text(palette.get('accent'), `${label} ›`, x + 6, y + ROW / 2);
      return;
    }
    if (place.isRest) {
      this.#paintRest(x, y, width);
      return;
    }
    const change = this.#changeOf(box);
    const isFaded = matches
      ? ![box, ...hidden].some(({ func }) => matches[func])
      : box.depth < layout.zoomed.depth;
    let colour = change ? changeColour(change, palette) : palette.ofTier(box.mainTier);
    if (!box.parent) colour = palette.get('well');
    if (isFaded) colour = mix(colour, palette.get('card'), 0.72);
    surface.rectangle(colour, x, y, width, ROW - 1, 3);
    if (!change && !isFaded) this.#paintTiers(box, x, y + ROW - 4, width);
    if (box.parent && box.func === state.func) {
      surface.outline(palette.get('text'), x + 1, y + 1, width - 2, ROW - 3);
    } else if (matches && !isFaded) {
      surface.outline(palette.get('accent'), x + 1, y + 1, width - 2, ROW - 3);
    }
    const ink = isFaded ? palette.get('dim') : inkOn(colour);
    const badge = hidden.length ? `+${hidden.length}` : layout.startsOpened(box) ? '−' : '';
    if (width >= MIN_LABEL_WIDTH)
      this.#paintLabel(box, badge, { x, y, width, colour, ink }, change);
  }

  /**
   * It fades away, since more lies below it.
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #paintRest(x, y, width) {
    const { palette } = this.app;
    for (let step = 0; step < REST_STEPS; step++) {
      const colour = mix(palette.get('line'), palette.get('card'), step / REST_STEPS);
      this.surface.rectangle(colour, x, y + (step * ROW) / REST_STEPS, width, ROW / REST_STEPS);
    }
  }

  /**
   * @param {Box} box
   * @param {string} fold
   * @param {{x: number, y: number, width: number, colour: string, ink: string}} look
   * @param {Change | null} change
   */
  #paintLabel(box, fold, { x, y, width, colour, ink }, change) {
    const { surface } = this;
    const name = this.nameOf(box);
    const label = name.length * LETTER_WIDTH > width ? shortName(name) : name;
    const room =
      width - (fold ? this.#paintBadge(fold, x + width, y, mix(colour, ink, 0.14), ink) : 0);
    const used = surface.text(ink, label, x + 6, y + ROW / 2, room - 10) + 14;
    if (!box.parent || room - used < MIN_NOTE_WIDTH) return;
    const amount = change?.isBeyondNoise ? `${points(change.change)} points` : this.#shareOf(box);
    const note = `${amount}  ${visible(origin(this.app.profile.functions[box.func]))}`;
    surface.text(mix(ink, colour, 0.22), note, x + used, y + ROW / 2, room - used - 4);
  }

  /**
   * Returns the width that it took.
   * @param {string} text
   * @param {number} right
   * @param {number} y
   * @param {string} colour
   * @param {string} ink
   */
  #paintBadge(text, right, y, colour, ink) {
    const width = this.surface.context.measureText(text).width + 12;
    this.surface.rectangle(colour, right - width - 2, y + 2, width, ROW - 5, 3);
    this.surface.text(ink, text, right - width + 4, y + ROW / 2);
    return width;
  }

  /**
   * A strip under a function that ran in several tiers.
   * @param {Box} box
   * @param {number} left
   * @param {number} y
   * @param {number} width
   */
  #paintTiers(box, left, y, width) {
    if (!box.parent || box.tiers[box.mainTier] === box.weight) return;
    let x = left;
    box.tiers.forEach((weight, tier) => {
      const part = (width * weight) / box.weight;
      if (part) this.surface.rectangle(this.app.palette.ofTier(tier), x, y, part, 3);
      x += part;
    });
  }
}
