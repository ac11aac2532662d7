// How a share has changed since the base profile, and how that is shown.
import { h } from './dom.js';
import { percent, points } from './format.js';
import { mix } from './palette.js';
import { NOTHING } from './selection.js';

/** @import { Palette } from './palette.js' */
/** @import { Selection } from './selection.js' */

/**
 * @typedef {{count: number, weight: number}} Part
 * @typedef {{before: number, now: number, change: number, isBeyondNoise: boolean}} Change
 */

/** As in `jitsight diff`: the chance that anything is flagged where nothing changed. */
const NOISE_LEVEL = 0.001;

/**
 * Tests the two proportions by the normal approximation, allowing for the number of functions.
 * @param {Part} part
 * @param {Selection} whole
 * @param {Part} basePart
 * @param {Selection} base
 * @returns {Change}
 */
export function compare(part, whole, basePart, base) {
  const [now, before] = [whole.share(part.weight), base.share(basePart.weight)];
  const [size, baseSize] = [whole.effectiveCount, base.effectiveCount];
  const pooled = (now * size + before * baseSize) / (size + baseSize);
  const step = 1 / size + 1 / baseSize;
  const distance = Math.abs(now - before) - step / 2;
  const score = distance / Math.sqrt(pooled * (1 - pooled) * step);
  const limit = Math.sqrt(2 * Math.log(whole.profile.functions.length / NOISE_LEVEL));
  return { before, now, change: now - before, isBeyondNoise: score > limit };
}

/**
 * The change in a function's share.
 * @param {number} func
 * @param {Selection} selection
 * @param {Selection} base
 * @param {'self' | 'total'} column
 */
export function compareFunction(func, selection, base, column) {
  const [now, before] = [selection, base].map((side) => {
    const tally = side.functions.get(func) ?? NOTHING;
    return { count: tally[column], weight: tally[`${column}Weight`] };
  });
  return compare(now, selection, before, base);
}

/** @param {Change} change */
export function changeText({ before, now, change, isBeyondNoise }) {
  return (
    `${percent(before)} → ${percent(now)}, ${points(change)} points` +
    (isBeyondNoise ? '' : ', within noise')
  );
}

/**
 * Deeper as more of the share is new or gone.
 * @param {Change} change
 * @param {Palette} palette
 */
export function changeColour({ before, now, change, isBeyondNoise }, palette) {
  if (!isBeyondNoise) return palette.get('same');
  const depth = 0.25 + 0.75 * Math.min(Math.abs(change) / (Math.max(before, now) || 1), 1);
  return mix(palette.get('same'), palette.get(change > 0 ? 'more' : 'less'), depth);
}

export function changeScale() {
  return h('span.scale', 'smaller share', h('i.ramp.changes'), 'larger share');
}
