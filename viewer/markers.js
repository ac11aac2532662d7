// The markers: their names, and beside them each single one, the longest first.
import { Memo } from './app.js';
import { byId, h, titled } from './dom.js';
import { commas, duration, moment } from './format.js';
import { List } from './list.js';

/** @import { App } from './app.js' */

/** @typedef {{name: number, members: number[], total: number}} Group The markers of one name. */

export class Markers {
  /** @type {Memo<{all: number[], groups: Group[]}>} */
  #found = new Memo();
  /** The name whose markers are listed, or -1 for all. */
  #listed = -1;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.element = byId('marker-names');
    /** @type {List<Group>} */
    this.names = new List(this.element, {
      draw: (group) => this.#drawGroup(group),
      choose: ({ name, total }) => {
        this.#listed = name;
        app.adjust({ marker: total ? name : -1, range: null });
      },
      open: () => this.members.element.focus(),
    });
    /** @type {List<number>} */
    this.members = new List(byId('marker-list'), {
      draw: (marker) => this.#drawMarker(marker),
      choose: (marker) => {
        app.selectSpan(marker, 'adjust');
        this.members.draw();
      },
      open: () => app.go({ view: 'flame' }),
    });
  }

  update() {
    const { markerMatches, state } = this.app;
    const { all, groups } = this.#found.get([markerMatches], () => this.#find());
    if (state.marker >= 0) this.#listed = state.marker;
    const at = groups.findIndex(({ name }) => name === this.#listed);
    const members = groups[at]?.members ?? all;
    const lack = markerMatches ? 'No marker matches.' : 'This input has no markers.';
    this.names.show(groups, at, lack);
    this.members.show(members, members.indexOf(state.span), lack);
  }

  #find() {
    const { profile, markerMatches } = this.app;
    const { name, length } = profile.markers;
    const all = [...name.keys()]
      .filter((marker) => !markerMatches || markerMatches[marker])
      .sort((a, b) => length[b] - length[a]);
    /** @type {Map<number, Group>} */
    const groups = new Map();
    for (const marker of all) {
      const group = groups.get(name[marker]) ?? { name: name[marker], members: [], total: 0 };
      group.members.push(marker);
      group.total += length[marker];
      groups.set(group.name, group);
    }
    return { all, groups: [...groups.values()].sort((a, b) => b.total - a.total) };
  }

  /** @param {Group} group */
  #drawGroup({ name, members, total }) {
    const { strings } = this.app.profile;
    return h(
      'div.row',
      titled(strings[name], h('span.name', strings[name])),
      h('span.number', commas(members.length)),
      h('span.number', total > 0 && duration(total)),
    );
  }

  /** @param {number} marker */
  #drawMarker(marker) {
    const { markers, strings } = this.app.profile;
    const [length, detail] = [markers.length[marker], strings[markers.detail[marker]]];
    return h(
      'div.row',
      h('span.number', moment(markers.start[marker], 1000)),
      h('span.number', length ? duration(length) : 'instant'),
      h('span.number.dim', String(markers.tid[marker] || 'all')),
      titled(detail, h('span.name', strings[markers.name[marker]], h('i.detail.dim', detail))),
    );
  }
}
