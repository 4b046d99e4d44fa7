// What /status?history says. Every verdict in it is Postern's; the page only shows them.

/**
 * @typedef {"ok" | "notice" | "warning" | "critical"} Severity
 * @typedef {{since: string | null, forMs: number | null}} Lasting
 * @typedef {{agoMs: number, outcome: number | string, detail: string}} Failure
 * @typedef {{p50Ms: number | null, p95Ms: number | null, p99Ms: number | null}} Percentiles
 * @typedef {{calls: number, failures: number, refused: number, abandoned: number, throttled: number}} Counts
 * @typedef {[age: number, calls: number, failures: number, refused: number, abandoned: number, throttled: number,
 *            p50Ms: number | null, p95Ms: number | null, p99Ms: number | null][]} History
 *
 * @typedef {Lasting & {key: string, kind: string, severity: Severity, subject: string, title: string, cause: string,
 *           details: string[], nextTryInMs: number | null, advice: string, command: string | null}} Problem
 * @typedef {Lasting & {id: string, health: string, cause: string}} Tenant
 * @typedef {Lasting & {name: string, origin: string, environment: string, health: string, severity: Severity,
 *           circuit: {state: string, failures: number, probeInMs: number} | null, pausedMs: number,
 *           lastFailure: Failure | null, lastRefusal: Failure | null, underWay: number, queued: number,
 *           total: {calls: number, failures: number, refused: number, asks: number, repeats: number},
 *           recent: Counts & Percentiles, history?: History,
 *           tenants?: {inUse: number, troubled: number, suspended: number, worst: Tenant[]}}} Connection
 * @typedef {{name: string, window: {used: number, limit: number, ms: number, fullForMs: number} | null}} Environment
 *
 * @typedef {{connection: string, removed: boolean, waiting: number, running: number, delayed: number, cause: string,
 *            reasons: Record<string, number>, nextTryInMs: number | null, oldestAgeMs: number | null,
 *            trend: string | null, perMinute: number, emptyInMs: number | null}} Backlog
 * @typedef {{connection: string, removed: boolean, count: number, lastAgoMs: number | null,
 *            causes: {outcome: number | string, count: number}[], command: string}} FailedRuns
 * @typedef {{states: Record<string, number>, slotsUsed: number, slots: number, bytes: number, maxBytes: number,
 *            store: string, stale: boolean, countedAgoMs: number | null, backlogs: Backlog[],
 *            failed: FailedRuns[]}} Runs
 *
 * @typedef {{version: string, now: string, uptimeMs: number, headline: {severity: Severity, text: string},
 *            problemCount: number, problems: Problem[], connections: Connection[], environments: Environment[],
 *            stepMs: number, stepAgeMs: number, history: History, runs: Runs | null,
 *            pool: {http1: number, http2: number, dials: number}, memory: {bytes: number, maxBytes: number}}} Status
 */

const PATIENCE_MS = 5000;

/**
 * @param {string | null} connection One whose history is wanted even if it is not among the worst or busiest.
 * @returns {Promise<Status | null>} Null if Postern does not answer.
 */
export async function fetchStatus(connection) {
  const query = connection ? `history=${encodeURIComponent(connection)}` : "history";
  try {
    const response = await fetch(`status?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}
