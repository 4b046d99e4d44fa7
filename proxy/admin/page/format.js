// Numbers as a person would say them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");

/** @typedef {[size: number, name: string][]} Units The largest first. */

/** @type {Units} */
const SPANS = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];

/** @param {number} number */
export const count = (number) => (number < 100_000 ? whole : compact).format(number);

/** For an axis, where room is short. @param {number} number */
export const brief = (number) => compact.format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} number */
const rounded = (number) => (number < 10 ? String(Number(number.toFixed(1))) : count(Math.round(number)));

/** Never rounds some down to none, or most up to all. @param {number} fraction */
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  return fraction > 0.99 && fraction < 1 ? ">99%" : `${rounded(100 * fraction)}%`;
}

/** @param {number} amount @param {Units} units */
function inUnits(amount, units) {
  const [size, name] = units.find(([least]) => amount >= least) ?? units[units.length - 1];
  return `${rounded(amount / size)} ${name}`;
}

/** @param {number | null} ms */
export function latency(ms) {
  if (ms === null) return "–";
  return ms < 1 ? "<1 ms" : inUnits(ms, [[1000, "s"], [1, "ms"]]);
}

/** @param {number} number */
export const bytes = (number) => inUnits(number, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]]);

/** "17 s", "3 min" or "2 h 5 min". @param {number} ms */
export function span(ms) {
  const index = SPANS.findIndex(([size]) => ms >= size);
  if (index < 0) return `${Math.round(ms)} ms`;
  const [[size, name], smaller] = SPANS.slice(index);
  const rest = smaller && size > 60_000 ? Math.floor((ms % size) / smaller[0]) : 0;
  return `${Math.floor(ms / size)} ${name}${rest ? ` ${rest} ${smaller[1]}` : ""}`;
}

/** The length of a window, exactly: "a minute" or "per 90 s". @param {number} ms */
export function period(ms) {
  const [size, name] = SPANS.find(([each]) => ms % each === 0) ?? [1, "ms"];
  return { 1000: "a second", 60_000: "a minute", 3_600_000: "an hour", 86_400_000: "a day" }[ms] ??
    `per ${ms / size} ${name}`;
}
