// Opens the profile and joins the panels.
import { App } from './app.js';
import { Code } from './code.js';
import { Blocks } from './data.js';
import { Details } from './details.js';
import { byId, fill } from './dom.js';
import { Flame } from './flame.js';
import { Frame } from './frame.js';
import { Heatmap } from './heatmap.js';
import { Markers } from './markers.js';
import { Profile } from './profile.js';
import { Quality } from './quality.js';
import { SearchBar } from './search_bar.js';
import { SelectionBar } from './selection_bar.js';
import { Table } from './table.js';
import { Timeline } from './timeline.js';
import { hideTooltip } from './tooltip.js';

async function start() {
  const app = new App(new Profile(await Blocks.read()));
  const flame = new Flame(app);
  /** @type {Record<string, {element: HTMLElement, update: () => void}>} */
  const views = {
    flame,
    functions: new Table(app),
    code: new Code(app),
    heatmap: new Heatmap(app),
    quality: new Quality(app),
    markers: new Markers(app),
  };
  const focusView = () => views[app.state.view].element.focus({ preventScroll: true });
  const panels = [
    new Frame(app, focusView),
    new SearchBar(app, focusView, (func) => flame.goTo(func)),
    new SelectionBar(app),
    new Timeline(app),
    new Details(app),
  ];
  let shownView = '';
  app.onChange = () => {
    for (const panel of panels) panel.update();
    views[app.state.view].update();
    if (app.state.view === shownView) return;
    shownView = app.state.view;
    hideTooltip();
    focusView();
  };
  byId('app').hidden = false;
  byId('loading').hidden = true;
  app.onChange();
}

start().catch((error) => {
  byId('app').hidden = true;
  byId('loading').hidden = false;
  fill(byId('loading'), `This page is damaged, or the browser is too old for it: ${error}`);
  throw error;
});
