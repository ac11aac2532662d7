// The quality account: how far the profile can be trusted, and what would mend it.
import { byId, fill, h } from './dom.js';
import { commas, counted } from './format.js';

/** @import { App } from './app.js' */
/** @import { Account, Fault } from './profile.js' */

const GOOD_SHARE = 0.95;

/**
 * Rounded down, so that 100% means all.
 * @param {number} percent
 */
function floored(percent) {
  return `${(Math.floor(percent * 10 + 1e-9) / 10).toFixed(1)}%`;
}

/**
 * The account in a few words.
 * @param {Account} account
 */
export function verdictOf({ samples, quality }) {
  if (!samples) return { isGood: false, text: 'No samples' };
  const doubts = [
    quality.damaged && 'damaged input',
    quality.lost > samples * (1 - GOOD_SHARE) && `${commas(quality.lost)} lost`,
    quality.truncated_percent > 100 * (1 - GOOD_SHARE) &&
      `${floored(quality.truncated_percent)} of stacks cut`,
    quality.hidden_percent > 100 * (1 - GOOD_SHARE) &&
      `${floored(quality.hidden_percent)} hide frames`,
  ].filter(Boolean);
  return {
    isGood: quality.named_percent >= 100 * GOOD_SHARE && !doubts.length,
    text: [`${floored(quality.named_percent)} named`, ...doubts].join(', '),
  };
}

/**
 * @param {string} heading
 * @param {Fault[]} faults
 */
function faultList(heading, faults) {
  return (
    faults.length > 0 &&
    h(
      'section',
      h('h3', heading),
      ...faults.map((fault) =>
        h(
          'div.fault',
          h('b', counted(fault.samples, 'sample')),
          h(
            'div',
            h('div', fault.library && h('code', fault.library), fault.library && ': ', fault.cause),
            h('div.remedy', h('span', 'Remedy'), fault.remedy),
          ),
        ),
      ),
    )
  );
}

/**
 * @param {string} heading
 * @param {string[]} notes
 */
function noteList(heading, notes) {
  return notes.length > 0 && h('section', h('h3', heading), ...notes.map((note) => h('p', note)));
}

/** @param {Account} account */
function describe({ name, samples, event, quality, has_stacks: hasStacks }) {
  /** @type {(label: string, value: string, meaning: string) => HTMLElement} */
  const figure = (label, value, meaning) =>
    h('div', h('span.dim', label), h('b', value), h('span.dim', meaning));
  const ofEvent = event === 'samples' ? '' : ` of ${event}`;
  return h(
    'article',
    h('h2', name),
    h('p.dim', `All ${counted(samples, 'sample')}${ofEvent}, whatever is selected above.`),
    h(
      'div.figures',
      figure('Named', floored(quality.named_percent), counted(quality.named, 'sample')),
      figure('Unnamed', commas(quality.unnamed), 'code without a name'),
      figure('Ambiguous', commas(quality.ambiguous), 'the name may be wrong'),
      figure('Lost', commas(quality.lost), 'dropped while recording'),
      hasStacks &&
        figure('Whole stacks', floored(quality.whole_percent), 'known to reach the root'),
    ),
    faultList('Names', quality.name_faults),
    faultList('Stacks that were cut', quality.stack_faults),
    faultList('Stacks that hide frames of the program', quality.hidden_faults),
    noteList('Notes', quality.notes),
  );
}

export class Quality {
  element = byId('view-quality');

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    const { account, base } = this.app.event;
    fill(
      this.element,
      describe(account),
      base && describe(base.account),
      noteList('Warnings', this.app.profile.warnings),
    );
  }
}
