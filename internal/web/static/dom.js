// Builds elements. Strings only ever become text, never markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes Functions are listeners, named for their event.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
const nodes = children => children.flatMap(child => (child instanceof Node ? child : child || child === 0 ? new Text(String(child)) : []));

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export const svg = (tag, attributes, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Gives an element new children, but keeps what has not changed, so that a selection or a click in progress survives.
 * The focus stays with the element of the same data-key.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const next = nodes(children);
  const old = [...parent.childNodes];
  next.forEach((node, i) => {
    if (!old[i]) parent.append(node);
    else if (!old[i].isEqualNode(node)) mend(old[i], node);
  });
  old.slice(next.length).forEach(node => node.remove());
  if (focused instanceof HTMLElement && !focused.isConnected && focused.dataset.key) {
    const heir = parent.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}

/** @param {ChildNode} old @param {Node} next */
function mend(old, next) {
  if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) fill(old, ...next.childNodes);
  else old.replaceWith(next);
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
