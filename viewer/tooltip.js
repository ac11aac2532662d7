// The one tooltip, beside the pointer.
import { byId, fill } from './dom.js';
import { clamp } from './format.js';

/** @import { Child } from './dom.js' */

const GAP = 14;

/**
 * @param {MouseEvent} event
 * @param {Child[] | null} content Null hides it.
 */
export function showTooltip(event, content) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !content;
  if (!content) return;
  const { offsetWidth: width, offsetHeight: height } = fill(tooltip, ...content);
  const x = clamp(event.clientX + GAP, 0, innerWidth - width - GAP);
  const below = event.clientY + GAP;
  const y = below + height < innerHeight ? below : event.clientY - GAP - height;
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

export function hideTooltip() {
  byId('tooltip').hidden = true;
}
