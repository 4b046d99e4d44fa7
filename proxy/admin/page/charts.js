// The last hour, a step for each minute: how calls ended, and how long they took.
// Places are percentages, so a chart fits any width with no measuring and its text is never stretched.

import { minuteOf, secondOf } from "./clock.js";
import { element, plain } from "./dom.js";
import { brief, count, latency } from "./format.js";
import { changeView, view } from "./view.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {import("./status.js").History} History */
/** @typedef {import("./status.js").Percentiles} Percentiles */
/** @typedef {Percentiles & Record<keyof typeof OUTCOMES, number> & {index: number}} Step */
/** @typedef {{name: string, length: number, tickMs: number, start: number, stepMs: number, startedAt: number,
 *             now: number, pointed: number | null}} Axis */
/** @typedef {[kind: string, label: string, value: string]} Reading */

// A Postern that has just started would have a sliver at the end of an empty hour.
const HOUR = { length: 60, tickMs: 15 * 60_000 };
const QUARTER = { length: 15, tickMs: 5 * 60_000 };
const LEAST_HEIGHT = 2.5; // so that one failure among thousands of calls can be seen

// From the bottom of a bar up. Throttling is counted in asks, not calls, so it is marked above the bars.
const STACKED = /** @type {const} */ (["failures", "refused", "abandoned", "answered"]);
const OUTCOMES = {
  answered: "Answered", failures: "API failed", refused: "Postern refused", abandoned: "Caller gave up",
  throttled: "Asks throttled",
};
const PERCENTILES = /** @type {const} */ (["p50Ms", "p95Ms", "p99Ms"]);

/** @param {number} number */
const at = (number) => `${number.toFixed(2)}%`;

/** So many steps, as a part of the width. @param {number} steps @param {Axis} axis */
const across = (steps, { length }) => at((100 * steps) / length);

/** @param {History} history @param {number} length @returns {Step[]} */
function stepsOf(history, length) {
  return history.map(([age, calls, failures, refused, abandoned, throttled, p50Ms, p95Ms, p99Ms]) => ({
    index: length - 1 - age, answered: calls - failures - refused, failures, refused, abandoned, throttled,
    p50Ms, p95Ms, p99Ms,
  }));
}

/** The least round number, with a round half, that no bar passes. @param {Step[]} steps */
function ceiling(steps) {
  const peak = Math.max(10, ...steps.map((step) => STACKED.reduce((sum, kind) => sum + step[kind], 0)));
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= peak) ?? 10);
}

/** @param {Step[]} steps @param {number} top @param {Axis} axis */
function bars(steps, top, axis) {
  return steps.map((step) => {
    let y = 100;
    return STACKED.filter((kind) => step[kind] > 0).map((kind) => {
      const height = Math.max((100 * step[kind]) / top, LEAST_HEIGHT);
      y -= height;
      return element(`rect.${kind}`,
        { x: across(step.index + 0.12, axis), y: at(y), width: across(0.76, axis), height: at(height) });
    });
  });
}

/** @param {Axis} axis */
function timeAxis(axis) {
  const { length, tickMs, start, stepMs, startedAt } = axis;
  const place = (/** @type {number} */ moment) => across((moment - start) / stepMs, axis);
  const first = Math.ceil(start / tickMs) * tickMs;
  const ticks = Array.from({ length: (length * stepMs) / tickMs }, (_, index) => first + index * tickMs);
  const unborn = Math.floor((startedAt - start) / stepMs);
  return [
    unborn > 0 && element("rect.unborn", { width: across(unborn, axis), height: "100%" }),
    unborn > length / 2 &&
      element("text.unborn", { x: across(unborn, axis), y: "25%", dx: -8 }, `Started at ${minuteOf(startedAt)}`),
    ticks.map((moment) => [
      element("rect.tick", { x: place(moment), y: "100%", width: 1, height: 4 }),
      element("text.time", { x: place(moment), y: "100%", dy: 17 }, minuteOf(moment)),
    ]),
  ];
}

/** @param {string[]} labels Evenly spaced, from the bottom up. */
function valueAxis(labels) {
  return labels.map((label, index) => {
    const y = at(100 - (100 * index) / (labels.length - 1));
    return [element("rect.grid", { y, width: "100%", height: 1 }), element("text.value", { x: -7, y, dy: 4 }, label)];
  });
}

/** @param {Axis} axis @param {number} index */
function timesOf({ start, stepMs, now }, index) {
  const from = start + index * stepMs;
  return `${secondOf(from)}–${secondOf(Math.min(from + stepMs, now))}`;
}

/** Lets a pointer, a finger or the arrow keys pick a step. @param {Axis} axis */
function pointing({ name, length, pointed }) {
  const point = (/** @type {number} */ wanted) => {
    const index = Math.max(0, Math.min(wanted, length - 1));
    if (index !== pointed) changeView({ pointed: { charts: name, index } });
  };
  const onpointermove = (/** @type {any} */ { currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(Math.floor((length * (clientX - left)) / width));
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const move = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, Home: -length, End: length }[event.key];
    if (!move) return;
    event.preventDefault();
    point((pointed ?? length) + move);
  };
  const leave = () => changeView({ pointed: null });
  return {
    role: "slider", tabindex: 0, "aria-valuemax": length - 1, "aria-valuenow": pointed ?? length - 1,
    onpointermove, onpointerdown: onpointermove, onkeydown,
    // An element that is removed while it has the focus loses it in the middle of drawing, so leaving is put off.
    onblur: () => queueMicrotask(leave),
    onpointerleave: (/** @type {PointerEvent} */ { pointerType }) => pointerType === "mouse" && leave(),
  };
}

/** @param {string} kind @param {string} title @param {Axis} axis @param {Content} drawing
 * @param {string} when The time that the readings cover. @param {Reading[]} readings */
function chart(kind, title, axis, drawing, when, readings) {
  const spoken = `${when}: ${readings.map(([, label, value]) => `${label} ${value}`).join(", ")}`;
  const cursor = axis.pointed !== null &&
    element("rect.cursor", { x: across(axis.pointed, axis), width: across(1, axis), height: "100%" });
  return plain(`figure.${kind}`,
    plain("figcaption", plain("b", title), plain("small", when)),
    element("div.plot", { ...pointing(axis), "aria-label": title, "aria-valuetext": spoken },
      element("svg", { "aria-hidden": true }, timeAxis(axis), cursor, drawing)),
    plain("ul.legend", readings.map(([series, label, value]) => element("li", { "data-series": series },
      element("svg", { "aria-hidden": true }, swatch(series)), label, " ", plain("b", value)))));
}

/** @param {string} series */
function swatch(series) {
  if (series === "throttled") return element("circle.throttled", { cx: 6, cy: 6, r: 2.5 });
  if (series in OUTCOMES) return element(`rect.${series}`, { x: 1, y: 1, width: 10, height: 10, rx: 2 });
  return element(`path.line.${series}`, { d: "M0 6h12" });
}

/** @param {Step[]} steps @param {Axis} axis */
function callsChart(steps, axis) {
  const top = ceiling(steps);
  const read = steps.filter(({ index }) => axis.pointed === null || index === axis.pointed);
  const drawing = [
    valueAxis([0, top / 2, top].map(brief)),
    bars(steps, top, axis),
    steps.filter((step) => step.throttled).map(({ index }) =>
      element("circle.throttled", { cx: across(index + 0.5, axis), cy: -6, r: 2 })),
  ];
  const kinds = /** @type {(keyof typeof OUTCOMES)[]} */ (Object.keys(OUTCOMES));
  return chart("outcomes", "Calls a minute", axis, drawing,
    axis.pointed === null ? "in total" : timesOf(axis, axis.pointed),
    kinds.map((kind) => [kind, OUTCOMES[kind], count(read.reduce((sum, step) => sum + step[kind], 0))]));
}

/** The scale is logarithmic, so that a few timeouts do not flatten the rest.
 * @param {Step[]} steps @param {Axis} axis */
function latencyChart(steps, axis) {
  const timed = steps.filter((step) => step.p50Ms !== null);
  const power = (/** @type {number | null} */ ms) => Math.log10(Math.max(ms ?? 0, 1));
  const low = timed.length ? Math.floor(Math.min(...timed.map((step) => power(step.p50Ms)))) : 0;
  const high = Math.max(low + 2, ...timed.map((step) => Math.ceil(power(step.p99Ms))));
  // A minute with no calls is a gap in the line, and a lone minute is a short dash.
  const line = (/** @type {keyof Percentiles} */ percentile) => timed.map((step, i) => {
    const y = ((100 * (high - power(step[percentile]))) / (high - low)).toFixed(1);
    return `${timed[i - 1]?.index === step.index - 1 ? "L" : "M"}${step.index + 0.25} ${y}h.5`;
  }).join("");
  const drawing = [
    valueAxis(Array.from({ length: high - low + 1 }, (_, index) => latency(10 ** (low + index)))),
    element("svg", { viewBox: `0 0 ${axis.length} 100`, preserveAspectRatio: "none" },
      PERCENTILES.map((percentile) => element(`path.line.${percentile}`, { d: line(percentile) }))),
  ];
  const shown = axis.pointed ?? timed.at(-1)?.index ?? axis.length - 1;
  const step = timed.find(({ index }) => index === shown);
  return chart("latencies", "Latency", axis, drawing, timesOf(axis, shown),
    PERCENTILES.map((percentile) => [percentile, percentile.slice(0, 3), latency(step?.[percentile] ?? null)]));
}

/**
 * @param {string} name Tells this pair of charts from another.
 * @param {History} history
 * @param {import("./status.js").Status} status
 * @param {import("./clock.js").Clock} clock
 */
export function charts(name, history, { stepMs, stepAgeMs, uptimeMs }, { now }) {
  const pointed = view.pointed?.charts === name ? view.pointed.index : null;
  const { length, tickMs } = uptimeMs < (QUARTER.length - 1) * stepMs ? QUARTER : HOUR;
  const start = now - stepAgeMs - (length - 1) * stepMs;
  const axis = { name, length, tickMs, start, stepMs, startedAt: now - uptimeMs, now, pointed };
  const steps = stepsOf(history, length);
  return plain("div.charts", callsChart(steps, axis), latencyChart(steps, axis));
}

/** The hour at a glance, for a row. Each series is one path, since there may be many rows. @param {History} history */
export function sparkline(history) {
  const steps = stepsOf(history, HOUR.length);
  const top = ceiling(steps);
  const paths = STACKED.map((kind, layer) => element(`path.${kind}`, {
    d: steps.filter((step) => step[kind] > 0).map((step) => {
      const sum = STACKED.slice(0, layer + 1).reduce((total, below) => total + step[below], 0);
      return `M${step.index} 100v${-Math.max((100 * sum) / top, 8).toFixed(0)}h1V100z`;
    }).join(""),
  }));
  const attributes = { viewBox: `0 0 ${HOUR.length} 100`, preserveAspectRatio: "none", "aria-hidden": true };
  return element("svg.sparkline", attributes, paths.reverse());
}
