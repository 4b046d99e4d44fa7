// Pieces that several sections use.

import { element, plain } from "./dom.js";
import { count } from "./format.js";
import { changeView, view } from "./view.js";

/** @typedef {import("./dom.js").Content} Content */

const MOST_ROWS = 200;
const COPIED_MS = 2000;

// Each tone has an outline and a sign of its own, for those who cannot tell the colours apart.
const CIRCLE = "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z";
const MARKS = {
  ok: [CIRCLE, "M5 8.2l2.1 2.1L11 6"],
  notice: [CIRCLE, "M8 7.5v3.7M8 4.8v.1"],
  warning: ["M8 1.6l7 12.6H1z", "M8 6.2v3.2M8 11.9v.1"],
  critical: ["M5.1 1h5.8L15 5.1v5.8L10.9 15H5.1L1 10.9V5.1z", "M5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6"],
  quiet: [CIRCLE, "M5.2 8h5.6"],
};

/** @typedef {keyof typeof MARKS} Tone */

/** @param {Tone} tone */
export function mark(tone) {
  const [outline, sign] = MARKS[tone];
  return element("svg.mark", { viewBox: "0 0 16 16", "aria-hidden": true, "data-tone": tone },
    element("path", { d: outline }), element("path.sign", { d: sign }));
}

/** @param {Tone} tone @param {string} word */
export const badge = (tone, word) => element("span.badge", { "data-tone": tone }, mark(tone), word);

/** @param {string} id @param {string} title @param {Content} aside @param {Content[]} content */
export function section(id, title, aside, ...content) {
  return element("section", { id, key: id, "aria-labelledby": `${id}-title` },
    plain("div.heading", element("h2", { id: `${id}-title` }, title), aside), plain("div.card", content));
}

/** Column headings are for the eye alone: each cell carries its own label. @param {string[]} labels */
export function columns(...labels) {
  return element("div.columns", { "aria-hidden": true }, labels.map((label) => plain("span", label)));
}

/** @param {string} kind @param {string} label Seen where there are no columns. @param {Content[]} content */
export const cell = (kind, label, ...content) => plain(`div.${kind}`, plain("span.label", label), content);

/** @param {string} text */
export const nothing = (text) => plain("p.nothing", text);

/** @param {HTMLElement} code @param {string} text */
async function copy(code, text) {
  getSelection()?.selectAllChildren(code);
  // A page on plain HTTP has no navigator.clipboard unless it is on localhost. If both ways fail, the text is selected.
  const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  if (!isCopied && !document.execCommand("copy")) return;
  changeView({ copied: text });
  setTimeout(() => view.copied === text && changeView({ copied: null }), COPIED_MS);
}

/** @param {string} text */
export function command(text) {
  const onclick = (/** @type {any} */ event) => copy(event.currentTarget.previousSibling, text);
  // Each word is a box, or a line could end between the dashes of an option and its name.
  const words = text.split(" ").map((word, index) => [index > 0 && " ", plain("span", word)]);
  return plain("div.command", plain("code", words),
    element("button", { onclick, "aria-live": "polite" }, view.copied === text ? "Copied" : "Copy",
      plain("span.unseen", ` ${text}`)));
}

/**
 * The first few of a list, and a button for more. However long the list is, the document stays small.
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {number} few
 * @param {(item: T) => Content} row
 * @param {(item: T) => boolean} isPinned Says which are shown wherever they stand.
 */
export function folded(name, items, few, row, isPinned = () => false) {
  const isUnfolded = Boolean(view.unfolded[name]);
  const shown = items.filter((item, index) => index < (isUnfolded ? MOST_ROWS : few) || isPinned(item));
  const onclick = () => changeView({ unfolded: { ...view.unfolded, [name]: !isUnfolded } });
  return [
    plain("ul.rows", shown.map(row)),
    items.length > few && plain("div.more",
      plain("span", `${count(shown.length)} of ${count(items.length)} ${name}`),
      element("button", { onclick, "aria-expanded": isUnfolded }, isUnfolded ? "Show fewer" : "Show more",
        plain("span.unseen", ` ${name}`))),
  ];
}
