// Under the timeline: what is selected, and each tier's share of that, which is also the legend.
import { Memo } from './app.js';
import { button, byId, fill, h, swatch, titled } from './dom.js';
import { commas, counted, duration, moment, percent } from './format.js';
import { TIERS } from './palette.js';
import { NOTHING } from './selection.js';
import { rangeText } from './state.js';

/** @import { App } from './app.js' */

export class SelectionBar {
  /** @type {Memo<HTMLElement[]>} */
  #legend = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  update() {
    const { app } = this;
    const {
      profile: { account },
      selection,
      palette,
      state: { range, window, threads },
    } = app;
    const isPart = range !== null || threads.length > 0;
    fill(
      byId('selection'),
      h(
        'b',
        isPart
          ? `${commas(selection.count)} of ${counted(account.samples, 'sample')}`
          : counted(selection.count, 'sample'),
      ),
      !isPart &&
        account.has_times &&
        account.samples > 1 &&
        h('span.dim', 'Drag to select a range'),
    );
    fill(
      byId('selection-actions'),
      range &&
        titled(
          `Clear. On the command line: --time ${rangeText(range)}`,
          button('button.chip', () => app.go({ range: null }), this.#rangeLabel(...range)),
        ),
      threads.length > 0 &&
        button('button.chip', () => app.go({ threads: [] }), counted(threads.length, 'thread')),
      range &&
        String(range) !== String(window) &&
        button('button', () => app.go({ window: range }), 'Magnify'),
      window && button('button', () => app.go({ window: null }), 'Whole run'),
    );
    fill(byId('legend'), ...this.#legend.get([selection, palette.theme], () => this.#tiers()));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #rangeLabel(from, to) {
    return `${duration(to - from)} from ${moment(from, (to - from) / 100)}`;
  }

  #tiers() {
    const { profile, selection, palette } = this.app;
    const tallies = selection.tally((node) => palette.tierOfKind[profile.kindOf(node)]);
    return [...new Set(palette.tierOfKind)]
      .sort((a, b) => a - b)
      .map((tier) => {
        const tally = tallies.get(tier) ?? NOTHING;
        const words = profile.kinds.flatMap(
          (kind) => (kind.tier === TIERS[tier] && kind.word) || [],
        );
        return titled(
          [counted(tally.self, 'sample'), ...words].join(', '),
          h(
            'li',
            swatch(palette.ofTier(tier)),
            `${TIERS[tier]} `,
            h('span.dim', percent(selection.share(tally.selfWeight))),
          ),
        );
      });
  }
}
