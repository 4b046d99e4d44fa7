"""What it costs to wait for a run, to keep its asks, and to find it by its key."""

import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from bench import report
from bench.api import Api, fetch
from bench.cases.runs import PAYLOAD, THROTTLED, Runner, multiply, runs_of, single_commits
from bench.database import start_database
from bench.load import Load, flood, send
from bench.postern import Postern
from bench.process import require
from bench.stage import Stage, case
from harness.folder import opened
from harness.postgres import Cluster

COMMITS = 1000
RUNS = 1000


def call_microseconds(stage: Stage, postern: Postern, target: str) -> float:
    load = Load(target, callers=1, method="POST", body=PAYLOAD)
    return 1e6 * stage.options.seconds / flood(stage, postern.port, load)


def sqlite_sync_microseconds(stage: Stage) -> float:
    return 1e6 / single_commits(stage)[0]


def postgres_sync_microseconds(cluster: Cluster, store: str) -> float:
    """Less the time that psql takes to start."""
    def seconds(commits: int) -> float:
        started = time.monotonic()
        inserts = f"INSERT INTO rows VALUES ('{PAYLOAD}');" * commits
        cluster.sql(f"CREATE TABLE IF NOT EXISTS rows (body TEXT); {inserts}", store)
        return time.monotonic() - started
    return 1e6 * (seconds(COMMITS) - seconds(0)) / COMMITS


@case("awaited", 'what "async": "wait" adds to a call, in synced commits of one row')
def awaited(stage: Stage) -> None:
    api, cluster = Api(stage), start_database(stage)
    connections = {"direct": api.connection(), "safe": api.connection() | {"async": "wait", "idempotent": True},
                   "unsafe": api.connection() | {"async": "wait"}}
    shared, plain = (stage.enter_context(cluster.new_store()) for _ in range(2))
    engines: dict[str, tuple[str, Callable[[], float]]] = {
        "SQLite": (str(stage.path("store")), partial(sqlite_sync_microseconds, stage)),
        "PostgreSQL": (shared, partial(postgres_sync_microseconds, cluster, plain))}
    for engine, (store, sync) in engines.items():
        postern = Postern(stage, {"connections": connections, "store": store}, pinned=False)
        results = stage.interleave({"one commit": sync} | {
            name: partial(call_microseconds, stage, postern, f"/{name}/small") for name in connections})
        report.table([engine, "µs"], ([name, report.spread(times)] for name, times in results.items()))
        for name in "safe", "unsafe":
            added = [ours - direct for ours, direct in zip(results[name], results["direct"])]
            report.at_most(f"Added ({name}, {engine}) ÷ one commit", report.ratio(added, results["one commit"]), 3)


@case("asks", "rows written for a run that succeeds at once, now that its asks are kept")
def asks(stage: Stage) -> None:
    api, cluster = Api(stage), start_database(stage)
    store = stage.enter_context(cluster.new_store())
    runner = Runner(stage, api, store)
    runner.wait_for("done", send(stage, runner.port, runs_of("/safe/small"), RUNS))
    run = json.loads(fetch(runner.port, "/_runs?limit=1")[1])["runs"][0]["id"]
    require(len(json.loads(fetch(runner.port, f"/_runs/{run}/asks")[1])["asks"]) == 1, "the ask was not kept")
    runner.process.stop()

    def written() -> dict[str, int]:
        rows = cluster.sql("SELECT relname || ' ' || (n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables"
                           " WHERE relname NOT IN ('ledger', 'leases', 'holdings')", store)
        return {table: int(count) for table, count in map(str.split, rows) if int(count) >= RUNS // 100}
    # A session reports its counts when it ends.
    while cluster.sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
                      " AND backend_type = 'client backend' AND pid <> pg_backend_pid()", store):
        time.sleep(0.05)
    counts = written()
    require(counts.get("runs", 0) >= RUNS, "PostgreSQL has not counted the runs")
    report.table(["Table", "rows written a run"], ([table, f"{count / RUNS:.2f}"] for table, count in counts.items()))
    report.at_most("Beyond the run, its request, its claim and its outcome", sum(counts.values()) / RUNS - 4, 0)


def keyed_runner(stage: Stage, api: Api, count: int) -> tuple[Runner, str]:
    """Its runs all have keys of both kinds. Also returns the key that Postern made for one more."""
    store = stage.path("store")
    runner = Runner(stage, api, store)
    runner.wait_for("parked", send(stage, runner.port, runs_of("/safe/throttled"), RUNS))
    runner.process.stop()
    multiply(store, "parked", RUNS, count)
    with opened(store) as database:
        # Made-up digests that ascend give indexes of the same size as real ones, far sooner.
        database.execute("UPDATE runs SET key_digest = CAST(printf('%032d', number) AS BLOB)")
        database.execute("UPDATE requests SET order_digest = CAST(printf('%032d', run) AS BLOB)")
    runner = Runner(stage, api, store)
    keyed = {"Prefer": "respond-async", "Idempotency-Key": "wanted", "Postern-Order": "wanted"}
    require(fetch(runner.port, "/safe/small", "POST", headers=keyed)[0] == 202, "the run was refused")
    keyless = fetch(runner.port, "/safe/small", "POST", headers={"Prefer": "respond-async"})[1]
    runner.wait_for("done", 2)
    if count > RUNS:
        runner.process.wait_until(lambda: "store_checked" in runner.process.log.read_text(), seconds=300, every=0.5)
    return runner, json.loads(keyless)["idempotencyKey"]


def find(query: str, runner: Runner) -> int:
    found = fetch(runner.port, f"/_runs?{query}")[1]
    require(len(json.loads(found)["runs"]) == 1, f"?{query} did not find the one run")
    return send(runner.stage, runner.port, Load(f"/_runs?{query}", callers=4, answer=found.decode()), 4000)


@case("finding", "finding a run by key among 1,000,000, against among 1,000")
def finding(stage: Stage) -> None:
    api = Api(stage, THROTTLED)
    runners = {f"{count:,}": keyed_runner(stage, api, count) for count in (RUNS, 1_000_000)}
    queries = {"the caller's key": "idempotencyKey=wanted&connection=safe",
               "a key that Postern made": "idempotencyKey={}", "an order key": "order=wanted&state=done"}
    costs = {what: stage.interleave({name: partial(runner.microseconds_each, partial(find, query.format(made_key)))
                                     for name, (runner, made_key) in runners.items()})
             for what, query in queries.items()}
    report.table(["CPU µs to find by", *runners],
                 ([what, *(report.number(median(cost[name])) for name in runners)] for what, cost in costs.items()))
    report.at_most("Among a million ÷ among a thousand",
                   max(report.ratio(cost["1,000,000"], cost["1,000"]) for cost in costs.values()), 1.2)
