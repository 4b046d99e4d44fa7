"""Order keys and delays: what they cost the runs that have them, and those that do not."""

import datetime
import time
from functools import partial
from pathlib import Path
from statistics import median

from bench import report
from bench.api import Api, fetch
from bench.cases.runs import Runner, accept, deliver, multiply, runs_of
from bench.database import start_database
from bench.load import flood, send
from bench.process import require
from bench.stage import Stage, case

KEYS = {"unordered": {}, "1,000 keys": {"Postern-Order": "{1..1000}"}}
TOMORROW = {"Postern-Not-Before": "86400"}
MILLION = 1_000_000


def backlog_rates(runner: Runner, headers: dict[str, str]) -> tuple[float, float]:
    """Runs accepted a second while none is due, and then delivered a second once all are."""
    seconds = runner.stage.options.seconds
    done, due = runner.count("done"), time.time() + seconds + 0.5
    delay = {"Postern-Not-Before": datetime.datetime.fromtimestamp(due, datetime.UTC).isoformat()}
    count = flood(runner.stage, runner.port, runs_of("/safe/small", headers | delay))
    require(time.time() < due, "runs came due while they were still being handed over")
    runner.wait_for("done", done + count)
    return count / seconds, count / (time.time() - due)


@case("ordered", "runs over 1,000 order keys delivered a second, against runs with none")
def ordered(stage: Stage) -> None:
    api, cluster = Api(stage), start_database(stage)
    stores = {"SQLite": [str(stage.path("store")) for _ in KEYS],
              "PostgreSQL": [stage.enter_context(cluster.new_store()) for _ in KEYS]}
    for engine, places in stores.items():
        results = stage.interleave({name: partial(backlog_rates, Runner(stage, api, store), headers)
                                    for (name, headers), store in zip(KEYS.items(), places)})
        accepted = {name: [rate for rate, _ in rates] for name, rates in results.items()}
        delivered = {name: [rate for _, rate in rates] for name, rates in results.items()}
        report.table([engine, "accepted a second", "delivered a second"],
                     ([name, report.spread(accepted[name]), report.spread(delivered[name])] for name in results))
        report.at_least(f"Delivered over 1,000 keys ÷ unordered ({engine})",
                        report.ratio(delivered["1,000 keys"], delivered["unordered"]), 0.7)


def crowded_store(stage: Stage, api: Api, state: str, headers: dict[str, str]) -> Path:
    """One run is delayed for a day, and a million with these headers follow it."""
    store, real = stage.path("store"), 10_000
    runner = Runner(stage, api, store)
    first = {"Prefer": "respond-async", **headers, **TOMORROW}
    require(fetch(runner.port, "/safe/small", "POST", headers=first)[0] == 202, "the first run was refused")
    runner.wait_for(state, send(stage, runner.port, runs_of("/safe/small", headers), real))
    runner.process.stop()
    multiply(store, state, real, MILLION)
    return store


@case("blocked", "what 1,000,000 runs behind one order key, or delayed, cost other runs")
def blocked(stage: Stage) -> None:
    api = Api(stage)
    stores = {"none": stage.path("store"),
              "done": crowded_store(stage, api, "done", {}),
              "behind one key": crowded_store(stage, api, "queued", {"Postern-Order": "stuck"}),
              "delayed": crowded_store(stage, api, "parked", TOMORROW)}
    runners = {name: Runner(stage, api, store).open_circuit() for name, store in stores.items()}
    waiting = "behind one key", "delayed"
    works = {"accept": accept, "accept, claim and deliver": deliver}
    costs = {what: stage.interleave({name: partial(runner.microseconds_each, work) for name, runner in runners.items()})
             for what, work in works.items()}
    for name in waiting:
        require(runners[name].count("done") == runners["none"].count("done"), f"runs {name} were sent")
        require(runners[name].count("queued", "parked") > MILLION, f"there are too few runs {name}")

    report.table(["CPU µs to", *runners],
                 ([what, *(report.number(median(cost[name])) for name in runners)] for what, cost in costs.items()))
    for name in waiting:
        for peer, words in ("none", "none"), ("done", "a million done"):
            report.at_most(f"With a million {name} ÷ with {words}",
                           max(report.ratio(cost[name], cost[peer]) for cost in costs.values()), 1.2)
