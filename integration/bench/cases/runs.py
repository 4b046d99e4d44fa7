"""Runs: how fast they are accepted and delivered, and what a million parked ones cost."""

import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from bench import contest, report
from bench.api import Api, fetch
from bench.load import Load, flood, send
from bench.postern import Postern
from bench.process import require
from bench.stage import Stage, case
from harness.folder import opened

PAYLOAD = "p" * 256
THROTTLED = "location = /throttled { add_header Retry-After 36000 always; return 429; }"
FILTERS = ["", "state=parked", "state=failed", "connection=safe", "connection=none", "state=failed&connection=safe"]


def runs_of(target: str, headers: dict[str, str] | None = None) -> Load:
    return Load(target, method="POST", body=PAYLOAD, headers={"Prefer": "respond-async", **(headers or {})},
                status=202, answer=None)


class Runner(Postern):
    """A Postern with a store. Runs on `safe` and `unsafe` are delivered, and those on `held` meet an open circuit."""

    def __init__(self, stage: Stage, api: Api, store: Path | str, **settings: str) -> None:
        connections = {
            "safe": api.connection() | {"profile": "event", "pauseOn": [429]},
            "unsafe": api.connection(),
            "held": api.connection() | {"circuit": {"failures": 1, "openMs": 3_600_000}},
        }
        super().__init__(stage, {"connections": connections, "store": str(store), **settings})
        self.stage = stage

    def open_circuit(self) -> "Runner":
        require(fetch(self.port, "/held/failing", "POST")[0] == 503, "the circuit did not open")
        return self

    def count(self, *states: str) -> int:
        counts = json.loads(fetch(self.admin_port, "/status")[1])["runs"]["states"]
        require(counts["failed"] == 0, f"{counts['failed']} runs failed")
        return sum(counts[state] for state in states)

    def has_counted(self) -> bool:
        return json.loads(fetch(self.admin_port, "/status")[1])["runs"]["countedAgoMs"] is not None

    def wait_for(self, state: str, count: int) -> None:
        self.process.wait_until(lambda: self.count(state) >= count, seconds=300, every=0.05)

    def rates(self, target: str) -> tuple[float, float]:
        """Runs accepted and delivered a second while 64 callers send. The backlog is cleared afterwards."""
        done, started = self.count("done"), time.monotonic()
        accepted = flood(self.stage, self.port, runs_of(target))
        delivered, seconds = self.count("done") - done, time.monotonic() - started
        if not target.startswith("/held/"):
            self.wait_for("done", done + accepted)
        return accepted / seconds, delivered / seconds

    def microseconds_each(self, work: Callable[["Runner"], int]) -> float:
        cpu_seconds = self.process.cpu_seconds()
        count = work(self)
        return 1e6 * (self.process.cpu_seconds() - cpu_seconds) / count


def single_commits(stage: Stage) -> tuple[float, float]:
    """Rows a second from a plain loop that syncs each one."""
    with closing(sqlite3.connect(stage.path("baseline.db"), isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (body)")
        rows, started = 0, time.monotonic()
        while (seconds := time.monotonic() - started) < stage.options.seconds:
            rows += database.execute("INSERT INTO rows VALUES (?)", (PAYLOAD,)).rowcount
    return rows / seconds, rows / seconds


@case("runs", "runs accepted and delivered a second, against a loop of synced SQLite commits")
def runs(stage: Stage) -> None:
    api = Api(stage)
    turns: dict[str, Callable[[], tuple[float, float]]] = {"single commits": partial(single_commits, stage)}
    for name in "held", "safe", "unsafe":
        turns[name] = partial(Runner(stage, api, stage.path("store")).open_circuit().rates, f"/{name}/small")
    results = stage.interleave(turns)
    accepted = {name: [rate for rate, _ in rates] for name, rates in results.items()}
    delivered = {name: [rate for _, rate in rates] for name, rates in results.items()}
    baseline = accepted["single commits"]

    report.table(["", "accepted a second", "delivered a second"],
                 ([name, report.spread(accepted[name]), report.spread(delivered[name])] for name in results))
    report.at_least("Accepted while held ÷ single commits", report.ratio(accepted["held"], baseline), 2)
    for name in "safe", "unsafe":
        report.at_least(f"Delivered ({name}) ÷ single commits", report.ratio(delivered[name], baseline), 0.5)


def multiply(store: Path, state: str, real: int, count: int) -> None:
    """Copies the rows of the newest `real` runs, which are alike and in that state, until there are `count`."""
    with opened(store) as database:
        database.execute("PRAGMA cache_size = -200000")
        [(last, size)] = database.execute("SELECT max(number), bytes FROM runs")
        names = [row[1] for row in database.execute("PRAGMA table_info(runs)")]
        copied = ", ".join(name for name in names if name not in ("number", "id"))
        for copy in range(1, count // real):
            database.execute(f"INSERT INTO runs (id, {copied}) SELECT printf('%08x', ?) || substr(id, 9), {copied}"
                             " FROM runs WHERE number BETWEEN ? AND ?", (copy, last - real + 1, last))
        database.execute("INSERT INTO requests SELECT number, digest, headers, body, order_digest"
                         " FROM runs, requests WHERE number > ?1 AND run = ?1", (last,))
        database.execute(f"UPDATE ledger SET {state} = {state} + ?1, run_bytes = run_bytes + ?1 * ?2",
                         (count - real, size))


def parked_store(stage: Stage, api: Api, count: int) -> Path:
    """Parks 10,000 runs through Postern, and copies their rows until there are `count`."""
    store, real = stage.path("store"), 10_000
    runner = Runner(stage, api, store)
    runner.wait_for("parked", send(stage, runner.port, runs_of("/safe/throttled"), real))
    runner.process.stop()
    multiply(store, "parked", real, count)
    return store


def accept(runner: Runner) -> int:
    return send(runner.stage, runner.port, runs_of("/held/small"), 3000)


def deliver(runner: Runner) -> int:
    done = runner.count("done")
    count = send(runner.stage, runner.port, runs_of("/safe/small"), 3000)
    runner.wait_for("done", done + count)
    return count


def list_with(query: str, runner: Runner) -> int:
    return send(runner.stage, runner.port, Load(f"/_runs?limit=20&{query}", callers=4, answer=None), 400)


def percent_of_a_core(runner: Runner) -> float:
    before, seconds = runner.process.cpu_seconds(), runner.stage.options.seconds
    time.sleep(seconds)
    return 100 * (runner.process.cpu_seconds() - before) / seconds


@case("parked", "what 1,000,000 parked runs cost, against 10,000")
def parked(stage: Stage) -> None:
    api = Api(stage, THROTTLED)
    stores = {"10,000": parked_store(stage, api, 10_000), "1,000,000": parked_store(stage, api, 1_000_000)}
    runners = {name: Runner(stage, api, store).open_circuit() for name, store in stores.items()}
    large = runners["1,000,000"]
    require(large.count("parked") == 1_000_000, "the runs are not all parked")
    large.process.wait_until(lambda: "store_checked" in large.process.log.read_text(), seconds=120, every=0.5)
    counting = percent_of_a_core(large)
    large.process.wait_until(large.has_counted, seconds=300, every=0.5)
    idle = percent_of_a_core(large)

    works: dict[str, Callable[[Runner], int]] = {"accept": accept, "accept, claim and deliver": deliver}
    works |= {f"list ?{query}": partial(list_with, query) for query in FILTERS}
    costs = {what: stage.interleave({name: partial(runner.microseconds_each, work) for name, runner in runners.items()})
             for what, work in works.items()}
    ratios = {what: report.ratio(cost["1,000,000"], cost["10,000"]) for what, cost in costs.items()}

    report.table(["CPU µs to", *runners, "ratio"],
                 ([what, *(report.number(median(cost[name])) for name in runners), f"{ratios[what]:.2f}"]
                  for what, cost in costs.items()))
    report.at_most("The highest ratio", max(ratios.values()), 2)
    report.at_most("Seconds until ready", large.seconds_to_ready, 1)
    report.at_most("Peak resident MB", large.process.megabytes("VmHWM"), 40)
    report.at_most("Idle CPU, %", idle, 0.1)
    report.at_most("CPU while the runs are counted for the status, %", counting, 5)


@case("with-store", "direct calls with a store, against the same without one")
def with_store(stage: Stage) -> None:
    api = Api(stage)
    settings: dict[str, object] = {"connections": {"api": api.connection()}}
    started = {"with a store": Postern(stage, settings | {"store": str(stage.path("store"))}),
               "without": Postern(stage, settings)}
    results = contest.compete(stage, api, {name: contest.Contender(postern.process, postern.port, Load("/api/small"))
                                           for name, postern in started.items()})
    report.at_least("With a store ÷ without", report.ratio(*map(contest.speeds, results.values())), 0.95)
