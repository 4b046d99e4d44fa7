// Polls /status and draws the page from it.

import { charts } from "./charts.js";
import { Clock } from "./clock.js";
import { connectionsSection } from "./connections.js";
import { element, plain, render } from "./dom.js";
import { bytes, count } from "./format.js";
import { mark, section } from "./parts.js";
import { problemsSection } from "./problems.js";
import { backlogsSection, failedSection } from "./runs.js";
import { fetchStatus } from "./status.js";
import { tenantsSection } from "./tenants.js";
import { view, viewChanges } from "./view.js";
import { windowsSection } from "./windows.js";

/** @typedef {import("./status.js").Status} Status */

const POLL_MS = 2000;
const SECOND_LOOK_MS = 400; // the first look has Postern count its runs afresh
const HIDDEN_POLL_MS = 30_000; // a tab in the background still shows the headline as its title

/** The last status that came, which stays on show when no more do. @type {Status | null} */
let latest = null;
let isLive = false;
/** The latest request, and the connection whose history it asked for. */
let asking = { connection: view.opened };
let timer = 0;

/** @param {string} selector */
const find = (selector) => /** @type {Element} */ (document.querySelector(selector));

/** @param {Status["headline"]} headline @param {import("./dom.js").Content} remark */
function drawHeadline({ severity, text }, remark) {
  document.title = `${text} · Postern`;
  render(find("#headline"), element("h1", { "data-tone": severity }, mark(severity), plain("span", text)), remark);
}

/** @param {Status} status @param {Clock} clock */
function report(status, clock) {
  const { runs, history } = status;
  return [
    problemsSection(status, clock),
    section("hour", clock.isLive ? "The last hour" : "The hour before the last answer", plain("p", "All connections"),
      charts("all", history, status, clock)),
    runs && backlogsSection(runs, clock),
    connectionsSection(status, clock),
    plain("div.abreast",
      runs && failedSection(runs, clock), tenantsSection(status, clock), windowsSection(status, clock)),
  ];
}

/** @param {Status} status @param {Clock} clock */
function footer({ version, uptimeMs, memory, pool, runs }, clock) {
  return [
    [`Version ${version}, started `, clock.ago(uptimeMs)],
    `Memory: ${bytes(memory.bytes)} of ${bytes(memory.maxBytes)}`,
    runs && `Store: ${runs.store}, ${bytes(runs.bytes)} of ${bytes(runs.maxBytes)}`,
    runs && `Slots: ${count(runs.slotsUsed)} of ${count(runs.slots)}`,
    `Pool: ${count(pool.http2)} HTTP/2, ${count(pool.http1)} HTTP/1.1`,
  ].map((fact) => fact && plain("span", fact));
}

function draw() {
  const silence = /** @type {const} */ ({ severity: "critical", text: `Postern does not answer at ${location.host}` });
  document.body.classList.toggle("stopped", !isLive);
  if (!latest) return drawHeadline(silence, null);

  const clock = new Clock(latest.now, isLive);
  drawHeadline(isLive ? latest.headline : silence,
    !isLive && plain("p", "All that follows is as it stood at ", clock.stamp(), ". This page keeps asking."));
  render(find("#updated"), isLive ? "Live, " : "Last answer at ", clock.stamp());
  render(find("#report"), report(latest, clock));
  render(find("footer"), footer(latest, clock));
}

async function refresh() {
  clearTimeout(timer);
  const request = (asking = { connection: view.opened });
  const status = await fetchStatus(request.connection);
  if (request !== asking) return;
  const pollMs = document.hidden ? HIDDEN_POLL_MS : POLL_MS;
  timer = setTimeout(refresh, status && !isLive ? SECOND_LOOK_MS : pollMs);
  latest = status ?? latest;
  isLive = status !== null;
  draw();
}

viewChanges.addEventListener("change", () => {
  draw();
  if (view.opened && view.opened !== asking.connection) refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
