// A list of any length with a cursor, of which only the rows in sight are elements.
import { fill, h, onKeys } from './dom.js';
import { clamp } from './format.js';

const ROW_HEIGHT = 24;
const SPARE_ROWS = 8;

/** @template T */
export class List {
  #content = h('div');
  /** @type {T[]} */
  #items = [];
  #emptyText = '';
  #top = 0;
  cursor = -1;

  /**
   * @param {HTMLElement} element
   * @param {{draw: (item: T) => HTMLElement, choose: (item: T) => void,
   *   open: (item: T) => void}} actions `choose` follows the cursor, `open` Enter.
   */
  constructor(element, actions) {
    this.element = element;
    this.actions = actions;
    element.append(this.#content);
    element.addEventListener('scroll', () => element.scrollTop !== this.#top && this.draw());
    new ResizeObserver(() => this.draw()).observe(element);
    // Not on a click: the rows are replaced between the two of a double click.
    this.#content.addEventListener('mousedown', (event) => {
      const y = event.clientY - this.#content.getBoundingClientRect().top;
      if (event.button) return;
      event.preventDefault();
      element.focus();
      if (event.detail > 1) this.#open();
      else this.#move(Math.floor(y / ROW_HEIGHT));
    });
    const page = () => Math.floor(element.clientHeight / ROW_HEIGHT);
    onKeys(element, {
      ArrowUp: () => this.#move(this.cursor - 1),
      ArrowDown: () => this.#move(this.cursor + 1),
      PageUp: () => this.#move(this.cursor - page()),
      PageDown: () => this.#move(this.cursor + page()),
      Home: () => this.#move(0),
      End: () => this.#move(Infinity),
      Enter: () => this.#open(),
    });
  }

  /**
   * @param {T[]} items
   * @param {number} cursor
   * @param {string} emptyText
   */
  show(items, cursor, emptyText) {
    this.#items = items;
    this.cursor = cursor;
    this.#emptyText = emptyText;
    this.#content.style.height = items.length ? `${items.length * ROW_HEIGHT}px` : '100%';
    this.draw();
  }

  /** @param {number} index Brought to the middle, unless it is in sight. */
  reveal(index) {
    const { element } = this;
    const y = Math.max(index, 0) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = element;
    if (y < scrollTop || y + ROW_HEIGHT > scrollTop + clientHeight) this.centre(index);
  }

  /** @param {number} index */
  centre(index) {
    const { element } = this;
    element.scrollTop = (index - Math.floor(element.clientHeight / ROW_HEIGHT / 2)) * ROW_HEIGHT;
    this.draw();
  }

  draw() {
    const { element } = this;
    this.#top = element.scrollTop;
    const first = Math.max(0, Math.floor(this.#top / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(element.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const rows = this.#items.slice(first, first + count).map((item, i) => {
      const row = this.actions.draw(item);
      row.id = `${element.id}-${first + i}`;
      row.setAttribute('role', 'option');
      row.setAttribute('aria-selected', String(first + i === this.cursor));
      row.style.top = `${(first + i) * ROW_HEIGHT}px`;
      return row;
    });
    element.setAttribute('aria-activedescendant', `${element.id}-${this.cursor}`);
    fill(this.#content, ...rows, !this.#items.length && h('p.empty', this.#emptyText));
  }

  /** @param {number} index */
  #move(index) {
    if (!this.#items.length) return;
    const { element } = this;
    this.cursor = clamp(index, 0, this.#items.length - 1);
    const y = this.cursor * ROW_HEIGHT;
    element.scrollTop = clamp(element.scrollTop, y + ROW_HEIGHT - element.clientHeight, y);
    this.actions.choose(this.#items[this.cursor]);
  }

  #open() {
    if (this.cursor in this.#items) this.actions.open(this.#items[this.cursor]);
  }
}
