// How much of each environment's window is spent.

import { element, plain } from "./dom.js";
import { count, period } from "./format.js";
import { badge, folded, section } from "./parts.js";

/** @typedef {import("./clock.js").Clock} Clock */
/** @typedef {import("./status.js").Environment} Environment */

const FEW = 4;

/** One that turns calls away comes first, whatever its count. @param {Environment} environment */
const fullness = ({ window }) => (window ? window.used / window.limit + Math.sign(window.fullForMs) : -1);

/** @param {Environment} environment @param {Clock} clock */
function windowRow({ name, window }, clock) {
  const isFull = Boolean(window?.fullForMs);
  const use = window ? `${count(window.used)} of ${count(window.limit)} ${period(window.ms)}` : "no limit";
  return element("li", { key: name, "data-name": name, "data-tone": isFull ? "warning" : null },
    plain("div.pair", plain("b.name", name), plain("span.use", use)),
    window && element("progress", { max: window.limit, value: window.used, "aria-hidden": true }),
    window && isFull &&
      plain("p.full", badge("warning", "full"), plain("small", "room ", clock.ahead(window.fullForMs))));
}

/** @param {import("./status.js").Status} status @param {Clock} clock */
export function windowsSection({ environments }, clock) {
  const fullestFirst = [...environments].sort((a, b) => fullness(b) - fullness(a));
  return environments.length > 0 && section("windows", "Windows",
    environments.length > 1 && plain("p", "Fullest first"),
    folded("windows", fullestFirst, FEW, (environment) => windowRow(environment, clock)));
}
