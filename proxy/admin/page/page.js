// Polls /status and shows it. Whatever comes from there is set as text, never as markup.

import { ago, bytes, count, duration, plural } from "./format.js";
import { addSteps, showMeasures } from "./plots.js";

const POLL_MS = 2000;
const PATIENCE_MS = 5000;
const MOST_ROWS = 200;
const WORST_FIRST = ["down", "silent", "failing", "paused", "healthy", "idle"];

const find = (selector) => document.querySelector(selector);
let latest = null;

// Leaves equal text alone, so that a selection outlives the next poll.
function setText(parent, selector, text) {
  const element = parent.querySelector(selector);
  if (element.textContent !== text) element.textContent = text;
}

// Gives `list` one copy of the template for each item, reusing those that it has.
function showList(list, template, items, show) {
  while (list.children.length > items.length) list.lastElementChild.remove();
  while (list.children.length < items.length) list.append(find(template).content.firstElementChild.cloneNode(true));
  items.forEach((item, i) => show(list.children[i], item));
}

function activityOf({ history, recent }) {
  return { history: history ?? [], recent: [recent.calls, recent.failures, recent.totalMs] };
}

function describeCircuit({ circuit, pausedMs, queued }) {
  if (circuit?.state === "probing") return "circuit probing";
  if (circuit?.state === "open") {
    return circuit.probeInMs ? `open for ${duration(circuit.probeInMs)}` : "open until a probe";
  }
  if (pausedMs) return `resumes in ${duration(pausedMs)}`;
  if (queued) return `${count(queued)} queued`;
  return circuit ? "circuit closed" : "no circuit";
}

function showConnection(row, connection) {
  const failure = connection.lastFailure;
  row.dataset.health = connection.health;
  row.querySelector(".who").title = `${connection.name}\n${connection.origin}`;
  row.querySelector(".cause").title = failure?.detail ?? "";
  setText(row, ".name", connection.name);
  setText(row, ".origin", connection.origin.replace("https://", ""));
  setText(row, ".health", connection.health);
  setText(row, ".circuit", describeCircuit(connection));
  setText(row, ".outcome", String(failure?.outcome ?? ""));
  setText(row, ".ago", failure ? ago(failure.agoMs) : "");
  setText(row, ".detail", failure?.detail ?? "");
  showMeasures(row, activityOf(connection), latest);
}

function showConnections() {
  const wanted = find("#filter").value.trim().toLowerCase();
  const matching = latest.connections
    .filter(({ name, origin, health }) => `${name} ${origin} ${health}`.toLowerCase().includes(wanted))
    .sort((a, b) => WORST_FIRST.indexOf(a.health) - WORST_FIRST.indexOf(b.health));
  showList(find("#rows"), "#connection", matching.slice(0, MOST_ROWS), showConnection);

  const left = matching.length - MOST_ROWS;
  const more = left > 0 ? `${count(left)} more. Filter to find one.` : "";
  setText(document, "#more", matching.length ? more : "No connection matches.");
}

function showOverall() {
  const active = latest.connections.filter(({ history }) => history).map(activityOf);
  const history = (active[0]?.history ?? []).map((_, i) => addSteps(active.map((each) => each.history[i])));
  showMeasures(find("#overall"), { history, recent: addSteps(active.map((each) => each.recent)) }, latest);
}

function showWindow(row, { name, window }) {
  const bar = row.querySelector("progress");
  bar.max = window?.limit ?? 1;
  bar.value = window?.used ?? 0;
  bar.setAttribute("aria-label", `Use of the window of ${name}`);
  row.classList.toggle("tight", bar.position >= 0.8);
  setText(row, ".name", name);
  setText(row, ".use", window ? `${count(window.used)} of ${count(window.limit)} in ${duration(window.ms)}` : "no limit");
}

function describeRuns(runs) {
  const oldest = runs.oldestAgeMs ? [`oldest unfinished ${duration(runs.oldestAgeMs)}`] : [];
  return [...oldest, `${runs.slotsUsed} of ${runs.slots} slots`, `${bytes(runs.bytes)} stored`].join(" · ");
}

function showRunState(cell, [state, number]) {
  cell.className = number ? state : "nothing";
  setText(cell, "dt", state);
  setText(cell, "dd", count(number));
}

function notices({ ready, configStale, environments, runs }) {
  const full = environments.filter(({ window }) => window?.fullForMs);
  return [
    !ready && "Postern is stopping. It serves calls until they cease.",
    configStale && "The last reload failed, so an older configuration is in force. The log says why.",
    runs && runs.store !== "ok" &&
      `The store is ${runs.store}, so new runs are refused${runs.storeDetail ? `: ${runs.storeDetail}` : ""}.`,
    ...full.map(({ name, window }) => `The window of ${name} is full for another ${duration(window.fullForMs)}.`),
  ].filter(Boolean);
}

function showVerdict(health, text) {
  find("#verdict").dataset.health = health;
  setText(document, "#verdict", text);
  document.title = `${text} · Postern`;
}

function judge(connections) {
  const having = (health) => connections.filter((connection) => connection.health === health);
  const worst = WORST_FIRST.find((health) => having(health).length) ?? "idle";
  const troubles = ["down", "silent", "failing", "paused"].filter((health) => having(health).length).map((health) => {
    const [first, ...others] = having(health);
    return others.length ? `${others.length + 1} connections are ${health}` : `${first.name} is ${health}`;
  });
  const calm = worst === "idle" ? "No calls in the last two minutes" : "Calls are being delivered";
  return [worst, troubles.join(", ") || calm];
}

function show() {
  const { version, uptimeMs, connections, environments, runs, pool } = latest;
  showVerdict(...judge(connections));
  setText(document, "#about", `${version} · up ${duration(uptimeMs)}`);
  find("#notices").replaceChildren(
    ...notices(latest).map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  showOverall();
  showList(find("#windows"), "#window", environments, showWindow);
  find("#capacity").classList.toggle("storeless", !runs);
  setText(document, "#runs-summary", runs ? describeRuns(runs) : "");
  showList(find("#runs"), "#run-state", Object.entries(runs?.states ?? {}), showRunState);
  showConnections();
  setText(document, "#pool", `Pool: ${count(pool.http2)} HTTP/2 and ${count(pool.http1)} HTTP/1.1 open, ` +
    `${plural(pool.dials, "dial", "dials")} since the start`);
  find("main").hidden = false;
}

async function fetchStatus() {
  try {
    const response = await fetch("status?history", { signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const status = await fetchStatus();
  document.body.classList.toggle("stale", !status);
  if (status) {
    latest = status;
    show();
  } else {
    showVerdict("down", `Postern does not answer at ${location.host}`);
  }
}

async function poll() {
  if (!document.hidden || !latest) await refresh();
  setTimeout(poll, POLL_MS);
}

find("#filter").addEventListener("input", showConnections);
poll();
