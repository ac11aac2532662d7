// The heatmap: a cell for each block of addresses, in rows of which only the sampled are shown.
import { Memo } from './app.js';
import { byId, fill, h, menu, onKeys } from './dom.js';
import { basename, clamp, counted, kindName, percent, shortName, size } from './format.js';
import { HeatData, STRIP_BLOCKS, stripsOf, sumOf, workingSet } from './heat_data.js';
import { mix } from './palette.js';
import { Surface } from './surface.js';
import { showTooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Area, Block, Strip } from './heat_data.js' */

const ROW = 20;
const LEFT = 150;
const RIGHT = 230;
const CACHE_LINE_BYTES = 64;
const PAGE_BYTES = 4096;
const BLOCK_SIZES = [CACHE_LINE_BYTES, 256, 1024, PAGE_BYTES, 16384, 65536];
const COMFORTABLE_ROWS = 40;
const RAMP = ['heat-0', 'heat-1', 'heat-2', 'heat-3'];

/** @param {Block[]} blocks */
function hottestOf(blocks) {
  return blocks.reduce((best, block) => (block.weight > best.weight ? block : best), blocks[0]);
}

export class Heatmap {
  /** @type {Memo<HeatData>} */
  #data = new Memo();
  /** @type {Memo<void>} */
  #shown = new Memo();
  /** @type {(Strip | number)[]} */
  #rows = [];
  /** @type {Block[]} */
  #blocks = [];
  /** @type {Block | undefined} */
  #cursor;
  /** @type {Area | undefined} */
  #area;
  #blockBytes = CACHE_LINE_BYTES;
  #total = 0;
  #least = 1;
  #peak = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.element = byId('heatmap');
    this.surface = new Surface(this.element, () => this.#paint());
    this.element.addEventListener('pointermove', (event) => {
      const block = this.#blockAt(event);
      this.element.style.cursor = block ? 'pointer' : '';
      showTooltip(event, block ? this.#describe(block) : null);
    });
    this.element.addEventListener('click', (event) => this.#moveTo(this.#blockAt(event)));
    this.element.addEventListener(
      'dblclick',
      (event) => this.#blockAt(event) && app.go({ view: 'code' }),
    );
    onKeys(this.element, {
      ArrowLeft: () => this.#step(-1),
      ArrowRight: () => this.#step(1),
      Enter: () => app.go({ view: 'code' }),
    });
  }

  update() {
    const { app } = this;
    const { state } = app;
    this.#shown.get([app.extent, state.area, state.block], () => this.#showArea(state.area));
    this.#paint();
  }

  /** @param {number} wanted */
  #showArea(wanted) {
    const { app } = this;
    const data = this.#data.get([app.event], () => new HeatData(app.profile, app.event));
    const counts = data.count(app.selection);
    const totals = counts.map((ofArea) => sumOf(ofArea.values()));
    const ids = [...totals.keys()]
      .filter((id) => totals[id].count)
      .sort((a, b) => totals[b].weight - totals[a].weight);
    const id = ids.includes(wanted) ? wanted : ids[0];
    /** @param {number} bytes */
    const blocksOf = (bytes) => data.blocksOf(counts[id] ?? new Map(), bytes);
    this.#blockBytes =
      BLOCK_SIZES.find((bytes) => bytes === app.state.block) ??
      BLOCK_SIZES.find((bytes) => stripsOf(blocksOf(bytes), bytes).length <= COMFORTABLE_ROWS) ??
      Math.max(...BLOCK_SIZES);
    this.#area = data.areas[id];
    const total = totals[id] ?? sumOf([]);
    this.#total = total.weight || 1;
    this.#blocks = blocksOf(this.#blockBytes);
    this.#rows = stripsOf(this.#blocks, this.#blockBytes);
    this.#cursor = undefined;
    const hottest = hottestOf(this.#blocks);
    this.#peak = hottest?.weight ?? 0;
    // The scale starts at an average sample, or lower if a block is lighter.
    const mean = total.weight / (total.count || 1);
    this.#least = this.#blocks.reduce((least, { weight }) => Math.min(least, weight), mean) || 1;
    fill(
      byId('heat-controls'),
      hottest &&
        menu(
          'Binary',
          ids.map((choice) => {
            const { library, pid } = data.areas[choice];
            const name = pid ? `JIT code of ${pid}` : basename(library);
            return [choice, `${name}: ${counted(totals[choice].count, 'sample')}`];
          }),
          id,
          (area) => app.go({ area }),
        ),
      hottest &&
        menu(
          'Size of a cell',
          BLOCK_SIZES.map((bytes) => [bytes, `${size(bytes)} cells`]),
          this.#blockBytes,
          (block) => app.go({ block }),
        ),
    );
    fill(
      byId('heat-status'),
      hottest
        ? `90% lie in ${counted(workingSet(blocksOf(CACHE_LINE_BYTES), 90), 'cache line')}, ` +
            `or ${counted(workingSet(blocksOf(PAGE_BYTES), 90), 'page')}`
        : app.profile.hasAddresses
          ? 'No samples with addresses here.'
          : 'This input has no addresses, so it has no heatmap.',
    );
    const [low, high] = [this.#least, this.#peak].map((weight) => percent(weight / this.#total));
    fill(byId('heat-scale'), hottest && h('span.scale', low, h('i.ramp.heat'), high));
    this.surface.contentHeight = (this.#rows.length + 1) * ROW;
    this.#reveal(hottest, this.element.clientHeight / 2);
  }

  /**
   * @param {Block} block
   * @param {number} margin
   */
  #reveal(block, margin) {
    const y =
      this.#rows.findIndex((row) => typeof row !== 'number' && row.blocks.includes(block)) * ROW;
    this.surface.reveal(y - margin, y + margin);
  }

  /** @param {number} step From nowhere, any step leads to the hottest. */
  #step(step) {
    const blocks = this.#blocks;
    this.#moveTo(this.#cursor ? blocks[blocks.indexOf(this.#cursor) + step] : hottestOf(blocks));
  }

  /** @param {Block | undefined} block */
  #moveTo(block) {
    if (!block) return;
    this.#cursor = block;
    this.#reveal(block, ROW);
    const { app } = this;
    const func = app.profile.frames.func[block.frame];
    app.adjust(app.selection.functions.has(func) ? { func } : { func, native: true, zoom: [] });
  }

  /** @param {Block} block */
  #cellOf(block) {
    return Number((block.address / BigInt(this.#blockBytes)) % BigInt(STRIP_BLOCKS));
  }

  get #cellWidth() {
    return clamp(Math.floor((this.surface.width - LEFT - RIGHT) / STRIP_BLOCKS), 3, ROW);
  }

  /** @param {MouseEvent} event */
  #blockAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.#rows[Math.floor(y / ROW)];
    const cell = Math.floor((x - LEFT) / this.#cellWidth);
    return typeof row === 'object'
      ? row.blocks.find((block) => this.#cellOf(block) === cell)
      : undefined;
  }

  /** @param {Block} block */
  #describe({ address, count, weight, frame }) {
    const { frames, functions, kinds } = this.app.profile;
    const section = this.#area?.sections.findLast(
      (candidate) =>
        BigInt(candidate.address) < address + BigInt(this.#blockBytes) &&
        address < BigInt(candidate.address) + BigInt(candidate.size),
    );
    return [
      h('b', functions[frames.func[frame]].name),
      h(
        'div.dim',
        `0x${address.toString(16)} in ${section?.name ?? kindName(kinds[frames.kind[frame]])}`,
      ),
      h('div', `${counted(count, 'sample')}, ${percent(weight / this.#total)}`),
    ];
  }

  /** @param {number} weight On a logarithmic scale. */
  #colourOf(weight) {
    const { palette } = this.app;
    const range = Math.log(this.#peak / this.#least);
    const heat = range > 0 ? Math.log(Math.max(weight / this.#least, 1)) / range : 0;
    const place = heat * (RAMP.length - 1);
    const step = Math.min(Math.floor(place), RAMP.length - 2);
    return mix(palette.get(RAMP[step]), palette.get(RAMP[step + 1]), place - step);
  }

  #paint() {
    const {
      surface,
      app: { palette },
    } = this;
    surface.begin();
    const first = Math.floor(surface.top / ROW);
    this.#rows.slice(first, first + surface.height / ROW + 2).forEach((row, i) => {
      const y = (first + i) * ROW;
      if (typeof row === 'object') this.#paintStrip(row, y);
      else surface.text(palette.get('dim'), `⋯ ${size(row)} without samples`, LEFT, y + ROW / 2);
    });
  }

  /**
   * @param {Strip} strip
   * @param {number} y
   */
  #paintStrip(strip, y) {
    const {
      surface,
      app: { palette, profile, matches },
    } = this;
    const width = this.#cellWidth;
    const right = LEFT + STRIP_BLOCKS * width;
    for (let x = LEFT; x < right; x += width) {
      surface.rectangle(palette.get('well'), x, y + 1, width - 1, ROW - 2, 2);
    }
    for (const block of strip.blocks) {
      const x = LEFT + this.#cellOf(block) * width;
      surface.context.globalAlpha = matches && !matches[profile.frames.func[block.frame]] ? 0.2 : 1;
      surface.rectangle(this.#colourOf(block.weight), x, y + 1, width - 1, ROW - 2, 2);
      surface.context.globalAlpha = 1;
      if (block === this.#cursor)
        surface.outline(palette.get('text'), x, y + 1, width - 1, ROW - 2);
    }
    const { name } = profile.functions[profile.frames.func[hottestOf(strip.blocks).frame]];
    surface.text(
      palette.get('text'),
      shortName(name),
      right + 62,
      y + ROW / 2,
      surface.width - right - 70,
    );
    surface.context.textAlign = 'right';
    surface.text(palette.get('dim'), `0x${strip.address.toString(16)}`, LEFT - 10, y + ROW / 2);
    surface.text(palette.get('dim'), percent(strip.weight / this.#total), right + 52, y + ROW / 2);
    surface.context.textAlign = 'left';
  }
}
