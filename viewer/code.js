// The selected function's source and assembly, side by side. Choosing a line marks it in both.
import { Memo } from './app.js';
import { CodeData, foldCold } from './code_data.js';
import { button, byId, fill, h, menu, metered, sampled, titled } from './dom.js';
import { basename, counted, kindName, percent } from './format.js';
import { List } from './list.js';
import { bySelf, byTotal } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Line } from './code_data.js' */

/** @param {Line[]} lines */
function hottestOf(lines) {
  return lines.reduce(
    (best, line, i) => (bySelf([i, line.tally], [best, lines[best].tally]) < 0 ? i : best),
    0,
  );
}

/**
 * Makes the list as wide as its longest line, so that it scrolls sideways.
 * @param {List<Line>} list
 * @param {Line[]} lines
 */
function fitWidth({ element }, lines) {
  const longest = lines.reduce(
    (most, { text, note }) => Math.max(most, text.length + note.length),
    0,
  );
  element.style.setProperty('--columns', String(longest));
  element.scrollLeft = 0;
}

/** @type {(a: Line, b: Line | null) => boolean} */
const isSamePlace = (a, b) => a.line > 0 && a.line === b?.line && a.file === b.file;

export class Code {
  /** @type {Memo<CodeData>} */
  #data = new Memo();
  /** @type {Memo<void>} */
  #shown = new Memo();
  /** @type {Line | null} */
  #marked = null;
  /** @type {Line[]} */
  #sourceLines = [];
  /** @type {Line[]} */
  #instructions = [];
  /** @type {Line[]} The same, with cold stretches folded until the user opens one. */
  #assemblyLines = [];

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.element = byId('source');
    /** @type {List<Line>} */
    this.source = new List(this.element, {
      draw: (line) => this.#draw(line, false),
      choose: (line) => this.#mark(line, this.assembly, this.#assemblyLines),
      open: () => this.assembly.element.focus(),
    });
    /** @type {List<Line>} */
    this.assembly = new List(byId('assembly'), {
      draw: (line) => this.#draw(line, true),
      choose: (line) => this.#mark(line, this.source, this.#sourceLines),
      open: (line) => line.type === 'gap' && this.#unfold(),
    });
  }

  get data() {
    return this.#data.get([], () => new CodeData(this.app.profile));
  }

  update() {
    const { app } = this;
    const {
      selection,
      state: { func, listing, assembly },
    } = app;
    const first = func < 0 ? (app.hits[0] ?? selection.hottest[0]?.[0]) : -1;
    if (first >= 0) {
      app.adjust({ func: first });
      return;
    }
    this.#shown.get([selection, func, listing, assembly], () => {
      this.#marked = null;
      this.#showSource(func);
      this.#showAssembly(func, listing);
    });
  }

  /** @param {number} func */
  #showSource(func) {
    const {
      data,
      app: { selection, profile },
    } = this;
    const { lines, unplaced } =
      func < 0 ? { lines: [], unplaced: 0 } : data.sourceOf(selection, func);
    const path = profile.strings[lines.find((line) => line.file)?.file ?? 0];
    const lack = data.isSourceOmitted
      ? 'text left out by --no-source'
      : 'text not found; see --source';
    const hasText = lines.some((line) => line.type === 'code' && line.text);
    const { isNative, state } = this.app;
    const isOptional = hasText && !isNative;
    const notes = [
      lines.length > 0 && !hasText && lack,
      unplaced > 0 && `${counted(unplaced, 'sample')} without a line`,
    ]
      .filter(Boolean)
      .join(' · ');
    fill(
      byId('source-head'),
      h('b', 'Source'),
      titled(path, h('span', basename(path))),
      titled(notes, h('span.dim.grow.clip', notes)),
      isOptional &&
        button(
          'button',
          () => this.app.go({ assembly: !state.assembly }),
          state.assembly ? 'Hide assembly' : 'Show assembly',
        ),
    );
    this.#sourceLines = lines;
    byId('view-code').classList.toggle('sourceless', !lines.length);
    byId('assembly-pane').hidden = isOptional && !state.assembly;
    fitWidth(this.source, lines);
    this.source.show(lines, -1, 'No source lines are known for this function.');
    this.source.centre(hottestOf(lines));
  }

  /**
   * @param {number} func
   * @param {number} wanted
   */
  #showAssembly(func, wanted) {
    const { data, app } = this;
    const { selection, profile } = app;
    const choices = [...data.listingsOf(selection, func)].sort(byTotal);
    const [id] = choices.find(([choice]) => choice === wanted) ?? choices[0] ?? [-1];
    const listing = data.listings[id];
    const doubt = listing?.is_doubtful
      ? 'samples fall inside instructions, so other code may have run here'
      : '';
    const note = listing?.missing ?? doubt;
    fill(
      byId('assembly-head'),
      titled(data.skid ?? '', h('b', 'Assembly')),
      listing &&
        menu(
          'Compilation',
          choices.map(([choice, tally]) => {
            const { host, address } = data.listings[choice];
            const where =
              host === func ? `at ${address}` : `inlined in ${profile.functions[host].name}`;
            const share = percent(selection.share(tally.totalWeight));
            return [choice, `${share} ${kindName(data.listings[choice])} ${where}`];
          }),
          id,
          (choice) => app.go({ listing: choice }),
        ),
      note && titled(note, h('span.dim.grow.clip', note)),
    );
    this.#instructions = listing ? data.assemblyOf(selection, func, id) : [];
    this.#assemblyLines = foldCold(this.#instructions);
    fitWidth(this.assembly, this.#instructions);
    this.assembly.show(this.#assemblyLines, -1, this.#whyNoAssembly(func));
    this.assembly.centre(hottestOf(this.#assemblyLines));
  }

  /** @param {number} func */
  #whyNoAssembly(func) {
    const { profile, selection } = this.app;
    if (!profile.hasAddresses) return 'This input has no addresses, so it has no machine code.';
    return selection.functions.has(func)
      ? 'The page has no machine code for this function: the input lacks it, or it is too cold to be included.'
      : 'No samples here.';
  }

  #unfold() {
    const before = this.#assemblyLines[this.assembly.cursor - 1];
    const cursor = this.#instructions.indexOf(before) + 1;
    this.#assemblyLines = this.#instructions;
    this.assembly.show(this.#instructions, cursor, '');
    this.assembly.reveal(cursor);
  }

  /**
   * @param {Line} line
   * @param {List<Line>} other
   * @param {Line[]} otherLines
   */
  #mark(line, other, otherLines) {
    const partners = otherLines.filter((partner) => isSamePlace(partner, line));
    this.#marked = line;
    other.cursor = -1;
    if (partners.length) other.reveal(otherLines.indexOf(partners[hottestOf(partners)]));
    this.source.draw();
    this.assembly.draw();
  }

  /**
   * @param {Line} line
   * @param {boolean} showsPlace
   */
  #draw(line, showsPlace) {
    if (line.type !== 'code')
      return h(`div.row.${line.type}`, line.type === 'gap' && '⋯ ', line.text);
    const { selection, profile, state } = this.app;
    const { tally, file } = line;
    const whole = selection.functions.get(state.func)?.totalWeight || 1;
    /** @type {(column: string, count: number, weight: number) => HTMLElement} */
    const amount = (column, count, weight) =>
      metered(
        weight / whole,
        count ? sampled(`span.${column}`, selection.amount(weight), count) : h(`span.${column}`),
      );
    return h(
      `div.row${isSamePlace(line, this.#marked) ? '.marked' : ''}${tally.total ? '' : '.cold'}`,
      amount('self', tally.self, tally.selfWeight),
      amount('total', tally.total, tally.totalWeight),
      h('span.label', line.label),
      titled(
        `${line.text} ${line.note}`,
        h('span.text', line.text, line.note && h('span.note', line.note)),
      ),
      showsPlace &&
        line.line > 0 &&
        titled(
          `${profile.strings[file]}:${line.line}`,
          h(
            'span.label',
            `${file === this.#sourceLines[0]?.file ? '' : basename(profile.strings[file])}:${line.line}`,
          ),
        ),
    );
  }
}
