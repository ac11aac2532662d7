// A canvas that fills a scrolling element. Only what is in sight is ever painted.
import { h } from './dom.js';
import { hideTooltip } from './tooltip.js';

export class Surface {
  #canvas = document.createElement('canvas');
  #content = h('div', this.#canvas);
  context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext('2d'));
  width = 0;
  height = 0;
  top = 0;

  /**
   * @param {HTMLElement} element
   * @param {() => void} paint
   */
  constructor(element, paint) {
    this.element = element;
    element.append(this.#content);
    element.addEventListener('pointerleave', hideTooltip);
    element.addEventListener('scroll', () => element.scrollTop !== this.top && paint());
    new ResizeObserver(() =>
      requestAnimationFrame(() => {
        const { clientWidth, clientHeight } = element;
        if (clientWidth && (clientWidth !== this.width || clientHeight !== this.height)) paint();
      }),
    ).observe(element);
  }

  /** @param {number} height */
  set contentHeight(height) {
    this.#content.style.height = `${height}px`;
  }

  /** Clears the canvas. What is painted next has the coordinates of the content. */
  begin() {
    const { element, context } = this;
    this.width = element.clientWidth;
    this.height = element.clientHeight;
    this.top = element.scrollTop;
    const canvas = this.#canvas;
    const [width, height] = [this.width, this.height].map((css) =>
      Math.round(css * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = `12px ${getComputedStyle(element).fontFamily}`;
    context.textBaseline = 'middle';
  }

  /**
   * Scrolls as little as brings this stretch of the content into sight.
   * @param {number} from
   * @param {number} to
   */
  reveal(from, to) {
    const { element } = this;
    element.scrollTop = Math.min(from, Math.max(element.scrollTop, to - element.clientHeight));
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top + this.top };
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  rectangle(colour, x, y, width, height, radius = 0) {
    const { context } = this;
    context.fillStyle = colour;
    if (!radius || width < 3 * radius) {
      context.fillRect(x, y, width, height);
      return;
    }
    context.beginPath();
    context.roundRect(x, y, width, height, radius);
    context.fill();
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  outline(colour, x, y, width, height) {
    const { context } = this;
    context.strokeStyle = colour;
    context.lineWidth = 2;
    context.beginPath();
    context.roundRect(x, y, width, height, 3);
    context.stroke();
  }

  /**
   * Writes as much of the text as fits, and returns the width that it took.
   * @param {string} colour
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {string} ending Follows the ellipsis, if the text is cut.
   */
  text(colour, text, x, y, room = this.width, ending = '') {
    const { context } = this;
    let shown = text.slice(0, Math.max(0, room / 2));
    let { width } = context.measureText(shown);
    for (let length = shown.length; width > room || shown.length < Math.min(3, text.length);) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (!(length >= 2)) return 0;
      shown = `${text.slice(0, length)}…${ending}`;
      width = context.measureText(shown).width;
    }
    context.fillStyle = colour;
    context.fillText(shown, x, y);
    return width;
  }

  /**
   * @param {string} colour
   * @param {string} text Shown in the middle, where there is nothing else to show.
   */
  notice(colour, text) {
    this.context.textAlign = 'center';
    this.text(colour, text, this.width / 2, this.top + this.height / 2);
    this.context.textAlign = 'left';
  }
}
