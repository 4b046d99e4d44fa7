// Describes elements, and brings the document into line with a description while changing as little as it can, so that
// focus and selection outlive a refresh. A string only ever becomes a text node or an attribute's value.

/** @typedef {{tag: string, attributes: Record<string, any>, children: (Shape | string)[]}} Shape */
/** @typedef {Shape | string | false | null | undefined | unknown[]} Content Lists may nest, and blanks are left out. */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();

/** @param {Content[]} content */
const flatten = (content) => /** @type {(Shape | string)[]} */ (content.flat(20).filter(Boolean));

/**
 * @param {string} selector A tag and its classes, as in "li.row.open".
 * @param {Record<string, any>} attributes `key` tells siblings apart when they change places; `on...` are handlers.
 * @param {Content[]} content
 * @returns {Shape}
 */
export function element(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  return { tag, attributes: { class: classes.join(" ") || null, ...attributes }, children: flatten(content) };
}

/** An element with no attributes. @param {string} selector @param {Content[]} content */
export const plain = (selector, ...content) => element(selector, {}, content);

/** @param {Shape | string | undefined} shape */
function identity(shape) {
  return typeof shape === "object" ? `${shape.tag} ${shape.attributes.key ?? shape.attributes.class}` : "#text";
}

/** @param {Element} parent @param {Shape | string} shape */
function create(parent, shape) {
  if (typeof shape === "string") return new Text();
  const isDrawn = shape.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, shape.tag) : document.createElement(shape.tag);
}

/** Replaces only the part that differs, since a selection collapses within what is replaced.
 * @param {Text} node @param {string} text */
function setText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/** @param {Element} node @param {Shape} shape */
function setShape(node, shape) {
  const old = shapes.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...old, ...shape.attributes })) {
    const value = shape.attributes[name] ?? null;
    if (name === "key" || value === (old[name] ?? null)) continue;
    if (name.startsWith("on") || name === "value") Object.assign(node, { [name]: value });
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  shapes.set(node, shape);
  render(node, shape.children);
}

/** @param {Node} node */
const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);

/** A node that is moved loses focus and selection, so one that has either stays put while the others move past it.
 * @param {Element} parent @param {ChildNode[]} nodes */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    const isAhead = next && next.compareDocumentPosition(node) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === next || (isAhead && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Makes `content` the children of `parent`. @param {Element} parent @param {Content[]} content */
export function render(parent, ...content) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const name = identity(shapes.get(node));
    spare.set(name, [...(spare.get(name) ?? []), node]);
  }
  const nodes = flatten(content).map((shape) => {
    const node = spare.get(identity(shape))?.shift() ?? create(parent, shape);
    if (typeof shape === "string") setText(/** @type {Text} */ (node), shape);
    else setShape(/** @type {Element} */ (node), shape);
    return node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, nodes);
}
