// Each connection's health and its last two minutes, with details of the one that is opened.

import { charts, sparkline } from "./charts.js";
import { element, plain } from "./dom.js";
import { count, latency, percent, plural } from "./format.js";
import { badge, cell, columns, folded, nothing, section } from "./parts.js";
import { changeView, view } from "./view.js";

/** @typedef {import("./clock.js").Clock} Clock */
/** @typedef {import("./status.js").Connection} Connection */
/** @typedef {import("./status.js").Failure} Failure */
/** @typedef {import("./status.js").Status} Status */

const FEW = 12;
const SEVERITIES = ["critical", "warning", "notice", "ok"];

/** Worst first. The tone is the word's own: a healthy API stays green while its runs are in trouble.
 * @type {Record<string, import("./parts.js").Tone>} */
export const HEALTH_TONES = {
  suspended: "critical", down: "critical", paused: "warning", silent: "critical", failing: "warning",
  throttled: "notice", recovering: "notice", healthy: "ok", idle: "quiet",
};
const HEALTHS = Object.keys(HEALTH_TONES);

/** @param {{health: string}} a @param {{health: string}} b */
export const byHealth = (a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health);

/** @param {Connection} a @param {Connection} b */
const worstFirst = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) || byHealth(a, b);

/** @param {Connection} connection */
const isOpened = ({ name }) => name === view.opened;

/** @param {string} name */
export function revealConnection(name) {
  changeView({ opened: name, filter: "" });
  const row = document.querySelector("#connections li:has(.opened)");
  row?.querySelector("button")?.focus({ preventScroll: true });
  row?.scrollIntoView();
}

/** @param {string} kind @param {string} label @param {number} part @param {number} calls */
function share(kind, label, part, calls) {
  return cell(`number.${kind}`, label,
    part ? [plain("b", count(part)), plain("small", percent(part / calls))] : plain("span.none", calls ? "0" : "–"));
}

/** @param {string} kind @param {string} label @param {Failure | null} failure @param {Clock} clock */
function lastTrouble(kind, label, failure, clock) {
  return failure && plain(`p.${kind}`, plain("span.kind", label, " ", clock.ago(failure.agoMs), ": "),
    plain("code", String(failure.outcome)), " ", plain("span.detail", failure.detail));
}

/** What holds calls back, and what went wrong last. @param {Connection} connection @param {Clock} clock */
function remarks({ circuit, pausedMs, queued, recent, lastFailure, lastRefusal, tenants }, clock) {
  const troubled = tenants ? tenants.troubled + tenants.suspended : 0;
  const holds = [
    circuit?.state === "open" &&
      ["Circuit open, ", circuit.probeInMs ? ["next probe ", clock.ahead(circuit.probeInMs)] : "until a call probes"],
    circuit?.state === "probing" && "Circuit probing",
    pausedMs > 0 && ["End of pause ", clock.ahead(pausedMs)],
    troubled > 0 && `${plural(troubled, "tenant")} in trouble`,
    queued > 0 && `${plural(queued, "ask")} queued`,
    recent.abandoned > 0 && `${plural(recent.abandoned, "caller")} gave up`,
    recent.throttled > 0 && `${plural(recent.throttled, "ask")} throttled`,
  ].filter(Boolean);
  return plain("div.remarks",
    holds.length > 0 && plain("p.holds", holds.map((hold) => plain("span", hold))),
    lastTrouble("failure", "API failed", lastFailure, clock),
    lastTrouble("refusal", "Postern refused", lastRefusal, clock));
}

/** @param {Connection} connection @param {Status} status @param {Clock} clock */
function details({ name, origin, environment, circuit, underWay, recent, total, history }, status, clock) {
  const facts = {
    "Origin": origin,
    "Environment": environment,
    "Circuit": circuit ? `${circuit.state}, ${plural(circuit.failures, "failure")} in a row` : "off",
    "Asks under way": count(underWay),
    "p50, p95 and p99": [recent.p50Ms, recent.p95Ms, recent.p99Ms].map(latency).join(", "),
    "Since the start": `${plural(total.calls, "call")}, ${count(total.failures)} failed, ` +
      `${count(total.refused)} refused, ${plural(total.repeats, "repeat")}`,
  };
  return plain("div.opened",
    history && charts(`connection ${name}`, history, status, clock),
    plain("dl", Object.entries(facts).map(([term, value]) => plain("div", plain("dt", term), plain("dd", value)))));
}

/** @param {Connection} connection @param {Status} status @param {Clock} clock */
function connectionRow(connection, status, clock) {
  const { name, origin, health, recent, history } = connection;
  const isOpen = isOpened(connection);
  const onclick = (/** @type {any} */ { target }) => {
    const isSelecting = !target.closest("button") && !getSelection()?.isCollapsed;
    if (!isSelecting) changeView({ opened: isOpen ? null : name });
  };
  return element("li", { key: name, "data-name": name, "data-health": health },
    element("div.row", { onclick },
      plain("div.who", element("button.chevron", { "aria-expanded": isOpen, "aria-label": `Details of ${name}` }),
        plain("b.name", name), plain("small", origin.replace("https://", ""))),
      plain("div.health", badge(HEALTH_TONES[health], health), plain("small.since", clock.since(connection))),
      cell("number.calls", "Calls", recent.calls ? count(recent.calls) : plain("span.none", "–")),
      share("failures", "API failed", recent.failures, recent.calls),
      share("refused", "Postern refused", recent.refused, recent.calls),
      cell("number.latency", "p95", plain(recent.p95Ms === null ? "span.none" : "span", latency(recent.p95Ms))),
      plain("div.hour", history && sparkline(history)),
      remarks(connection, clock)),
    isOpen && details(connection, status, clock));
}

/** @param {Status} status @param {Clock} clock */
export function connectionsSection(status, clock) {
  const words = view.filter.toLowerCase().split(/\s+/);
  const matching = status.connections.filter(({ name, origin, environment, health }) => {
    const text = `${name} ${origin} ${environment} ${health}`.toLowerCase();
    return words.every((word) => text.includes(word));
  }).sort(worstFirst);
  const filter = element("input", {
    id: "filter", type: "search", value: view.filter, placeholder: "Filter by name, host or health",
    "aria-label": "Filter connections", autocapitalize: "off", spellcheck: false,
    oninput: (/** @type {any} */ { target }) => changeView({ filter: target.value }),
  });
  return section("connections", "Connections", [plain("p", "Worst first. Figures cover two minutes."), filter],
    columns("Name", "Health", "Calls", "API failed", "Postern refused", "p95", "Hour", "Latest trouble"),
    folded("connections", matching, FEW, (each) => connectionRow(each, status, clock), isOpened),
    matching.length === 0 && nothing(view.filter ? "No connection matches." : "No connection is configured."));
}
