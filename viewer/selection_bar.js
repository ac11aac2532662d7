// Under the timeline: what is selected, and each activity's share of that, which is also the legend.
import { Memo } from './app.js';
import { button, byId, fill, h, swatch, titled, toggle } from './dom.js';
import { extentOf, sumByKey } from './extent.js';
import { activityName, commas, counted, duration, moment, percent } from './format.js';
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
      profile: { hasTimes, markers, strings, activities },
      event: { account },
      selection,
      shading,
      palette,
      state: { range, window, threads, activity, marker, span, byTier },
    } = app;
    const isPart = range !== null || threads.length > 0 || activity >= 0 || marker >= 0;
    fill(
      byId('selection'),
      h(
        'b',
        isPart
          ? `${commas(selection.count)} of ${counted(account.samples, 'sample')}`
          : counted(selection.count, 'sample'),
      ),
      selection.weight !== selection.count && h('span.weight', selection.amount(selection.weight)),
      !isPart && hasTimes && account.samples > 1 && h('span.dim', 'Drag to select a range'),
    );
    fill(
      byId('selection-actions'),
      span >= 0 &&
        button('button.chip.clip', () => app.go({ range: null }), strings[markers.name[span]]),
      marker >= 0 && button('button.chip.clip', () => app.go({ marker: -1 }), strings[marker]),
      activity >= 0 &&
        button('button.chip', () => app.go({ activity: -1 }), activityName(activities[activity])),
      range &&
        span < 0 &&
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
    fill(
      byId('legend'),
      ...this.#legend.get([selection, shading, palette.theme], () => this.#shades()),
    );
    fill(
      byId('shading'),
      toggle(['Activity', 'Tier'], byTier, (isOn) => app.go({ byTier: isOn })),
    );
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #rangeLabel(from, to) {
    return `${duration(to - from)} from ${moment(from, (to - from) / 100)}`;
  }

  /** The activities are buttons, so each keeps its share of all while one is chosen. */
  #shades() {
    const { app } = this;
    const { profile, event, selection, shading, palette, state } = app;
    const extent = state.byTier ? app.extent : extentOf(profile, event, { ...state, activity: -1 });
    const [counts, weights] = [event.count, event.weight].map((values) =>
      sumByKey(shading.names.length, shading.ofSample, values, extent),
    );
    const whole = weights.reduce((a, b) => a + b) || 1;
    return shading.names.flatMap((name, i) => {
      if (!counts[i]) return [];
      const content = [
        swatch(palette.get(name)),
        h('span', activityName(name)),
        h('span.dim', percent(weights[i] / whole)),
      ];
      const choose = () => app.go({ activity: app.state.activity === i ? -1 : i });
      return titled(
        `${counted(counts[i], 'sample')}, ${selection.amount(weights[i])}` +
          (state.byTier ? '' : '. Click to select only these.'),
        h('li', ...(state.byTier ? content : [button('button', choose, ...content)])),
      );
    });
  }
}
