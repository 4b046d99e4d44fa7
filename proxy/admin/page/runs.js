// The runs that wait and the runs that failed, by connection.

import { element, plain } from "./dom.js";
import { count, plural } from "./format.js";
import { badge, cell, columns, command, folded, nothing, section } from "./parts.js";

/** @typedef {import("./clock.js").Clock} Clock */
/** @typedef {import("./status.js").Backlog} Backlog */
/** @typedef {import("./status.js").Runs} Runs */

const FEW = 5;
const OLD_COUNT_MS = 10_000;

/** @type {Record<string, import("./parts.js").Tone>} */
const TREND_TONES = { draining: "ok", steady: "quiet", growing: "warning", stalled: "warning" };

/** @param {{connection: string, removed: boolean}} owner */
function ownerName({ connection, removed }) {
  return [plain("b.name", connection), removed && [" ", plain("span.tag", "removed")]];
}

/** @param {Runs} runs @param {Clock} clock */
function staleness({ stale, countedAgoMs }, clock) {
  if (countedAgoMs === null || (!stale && countedAgoMs < OLD_COUNT_MS)) return null;
  return plain("p.stale", stale && "The store is away. ", "These were counted ", clock.ago(countedAgoMs), ".");
}

/** The lists are counted in the background and lag behind the totals, so an empty one proves nothing by itself.
 * @param {Runs} runs @param {number} total @param {string} text */
function none({ countedAgoMs }, total, text) {
  return nothing(countedAgoMs === null || total > 0 ? "Not yet counted by connection." : text);
}

/** @param {Backlog} backlog @param {Clock} clock */
function progress({ waiting, trend, perMinute, emptyInMs }, clock) {
  if (!trend) return plain("span.none", waiting ? "too new to tell" : "–");
  const change = Math.round(Math.abs(perMinute));
  return [
    badge(TREND_TONES[trend], trend),
    change > 0 && plain("small", `${count(change)} ${perMinute < 0 ? "fewer" : "more"} a minute`),
    emptyInMs !== null && clock.isLive && plain("small", "empty ", clock.ahead(emptyInMs), " at this rate"),
  ];
}

/** @param {Backlog} backlog @param {Clock} clock */
function backlogRow(backlog, clock) {
  const { connection, waiting, running, delayed, cause, reasons, nextTryInMs, oldestAgeMs } = backlog;
  const others = [running > 0 && `${count(running)} running`, delayed > 0 && `${count(delayed)} scheduled`];
  const mixed = Object.entries(reasons).map(([reason, runs]) => `${reason}: ${count(runs)}`);
  return element("li.row", { key: connection, "data-name": connection },
    plain("div.who", ownerName(backlog), oldestAgeMs ? plain("small", "oldest from ", clock.at(-oldestAgeMs)) : null),
    cell("number.waiting", "Waiting", plain("b", count(waiting)), others.map((text) => text && plain("small", text))),
    cell("cause", "Why", plain("span.text", cause || "–"), mixed.length > 1 && plain("small", mixed.join(", "))),
    cell("next", "Next try", nextTryInMs === null ? plain("span.none", "none planned") : clock.ahead(nextTryInMs)),
    cell("trend", "Trend", progress(backlog, clock)));
}

/** @param {Runs} runs @param {Clock} clock */
export function backlogsSection(runs, clock) {
  const states = Object.entries(runs.states).map(([state, number]) => plain("span", `${count(number)} ${state}`));
  return section("backlogs", "Waiting runs", plain("p.states", states),
    staleness(runs, clock),
    runs.backlogs.length === 0 ? none(runs, runs.states.queued + runs.states.parked, "No run is waiting.") : [
      columns("Connection", "Waiting", "Why", "Next try", "Trend"),
      folded("backlogs", runs.backlogs, FEW, (backlog) => backlogRow(backlog, clock)),
    ]);
}

/** @param {import("./status.js").FailedRuns} failed @param {Clock} clock */
function failedRow(failed, clock) {
  const { connection, causes, lastAgoMs } = failed;
  return element("li", { key: connection, "data-name": connection },
    plain("div.pair", plain("span", ownerName(failed)), plain("b.count", plural(failed.count, "run"))),
    plain("div.pair",
      plain("ul.causes", causes.map((cause) =>
        plain("li", `${count(cause.count)} with `, plain("code", String(cause.outcome))))),
      lastAgoMs !== null && plain("small", "latest ", clock.ago(lastAgoMs))),
    command(failed.command));
}

/** @param {Runs} runs @param {Clock} clock */
export function failedSection(runs, clock) {
  return section("failed", "Failed runs", null,
    staleness(runs, clock),
    folded("connections with failed runs", runs.failed, FEW, (failed) => failedRow(failed, clock)),
    runs.failed.length === 0 && none(runs, runs.states.failed, "The store holds no failed run."));
}
