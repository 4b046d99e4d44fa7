"""What `storeKey` costs."""

import base64
import os
from functools import partial

from bench import report
from bench.api import Api
from bench.cases.runs import Runner
from bench.load import Load, send
from bench.stage import Stage, case

RUNS_A_SECOND = 5000  # of a turn's nominal length
WEBHOOK = Load("/safe/small", method="POST", body="p" * 3000, headers={"Prefer": "respond-async"},
               status=202, answer=None)


def deliver(runner: Runner) -> int:
    done = runner.count("done")
    count = send(runner.stage, runner.port, WEBHOOK, RUNS_A_SECOND * runner.stage.options.seconds)
    runner.wait_for("done", done + count)
    return count


@case("sealed", "the CPU that a delivered run of 3 KB takes with storeKey, against the same without")
def sealed(stage: Stage) -> None:
    api = Api(stage)
    key = base64.b64encode(os.urandom(32)).decode()
    runners = {"plain": Runner(stage, api, stage.path("store")),
               "sealed": Runner(stage, api, stage.path("store"), storeKey=key)}
    costs = stage.interleave({name: partial(runner.microseconds_each, deliver) for name, runner in runners.items()})
    report.table(["", "CPU µs for each run"], ([name, report.spread(costs[name])] for name in costs))
    report.at_most("Sealed ÷ plain", report.ratio(costs["sealed"], costs["plain"]), 1.1)
