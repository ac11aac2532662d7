// Building elements. Text only ever becomes a text node, so a name cannot become markup.
import { clamp, counted, visible } from './format.js';

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces an element's content. A control that had the focus passes it to its successor.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const controls = () => [...element.querySelectorAll('button, select')];
  const focused = document.activeElement;
  const place = focused && element.contains(focused) ? controls().indexOf(focused) : -1;
  element.replaceChildren(
    ...children.flatMap((child) => {
      if (!child) return [];
      return typeof child === 'string' ? visible(child) : child;
    }),
  );
  if (place >= 0) /** @type {HTMLElement=} */ (controls()[place] ?? controls().at(-1))?.focus();
  return element;
}

/**
 * @param {string} selector A tag and its classes, as in "span.dim".
 * @param {Child[]} children
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

/**
 * @param {string} title
 * @param {HTMLElement} element
 */
export function titled(title, element) {
  element.title = visible(title);
  return element;
}

/**
 * @param {string} selector
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(selector, action, ...children) {
  const element = h(selector, ...children);
  element.addEventListener('click', action);
  return element;
}

/**
 * Two buttons, of which one is pressed.
 * @param {[off: string, on: string]} labels
 * @param {boolean} isOn
 * @param {(isOn: boolean) => void} action
 */
export function toggle(labels, isOn, action) {
  return h(
    'span.toggle',
    ...labels.map((label, i) => {
      const element = button('button', () => action(i === 1), label);
      element.setAttribute('aria-pressed', String(isOn === (i === 1)));
      return element;
    }),
  );
}

/**
 * @param {string} label
 * @param {[value: number, text: string][]} options
 * @param {number} chosen
 * @param {(value: number) => void} action
 */
export function menu(label, options, chosen, action) {
  const element = document.createElement('select');
  element.setAttribute('aria-label', label);
  for (const [value, text] of options) {
    element.add(new Option(visible(text), String(value), false, value === chosen));
  }
  element.addEventListener('change', () => action(Number(element.value)));
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = h('i.swatch');
  element.style.background = colour;
  return element;
}

/**
 * Gives the element a bar behind its content.
 * @param {number} share
 * @param {HTMLElement} element
 */
export function metered(share, element) {
  element.classList.add('meter');
  element.style.setProperty('--share', `${clamp(share, 0, 1) * 100}%`);
  return element;
}

/**
 * A weight in its unit. The samples behind it show under the pointer.
 * @param {string} selector
 * @param {string} amount
 * @param {number} samples
 */
export function sampled(selector, amount, samples) {
  return titled(counted(samples, 'sample'), h(`${selector}.amount`, amount));
}

/**
 * Calls the action that a key names, unless the browser has a use for the combination.
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener('keydown', (event) => {
    const isTyping = event.key.length === 1 && event.target instanceof HTMLInputElement;
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key) || document.querySelector('dialog[open]')) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
