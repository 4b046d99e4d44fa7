"""What it costs to watch Postern: its counters, a scrape, and a log that nobody reads."""

import json
import os
import time
from statistics import median

from bench import report
from bench.api import Api, fetch
from bench.callgrind import Profile
from bench.cases import tenants
from bench.contest import Contender, compete, speeds
from bench.load import Load, send
from bench.postern import Postern
from bench.process import require
from bench.stage import Protocol, Stage, case

CONNECTIONS = 1000
LOAD = Load("/api/small")


def milliseconds_to_fetch(postern: Postern, target: str) -> float:
    started = time.perf_counter()
    status, _ = fetch(postern.admin_port, target)
    require(status == 200, f"{target} answered {status}")
    return 1000 * (time.perf_counter() - started)


@case("metrics", "the counters' share of a call's instructions, and a scrape of 1,000 connections")
def metrics(stage: Stage) -> None:
    api = Api(stage)
    profile = Profile(stage, {"connections": {"api": api.connection()}}, LOAD)
    names = [f"connection-{number}" for number in range(CONNECTIONS)]
    postern = Postern(stage, {"connections": dict.fromkeys(names, api.connection())})
    for name in names:
        require(fetch(postern.port, f"/{name}/small")[0] == 200, f"a call to {name} failed")

    times = {target: [milliseconds_to_fetch(postern, target) for _ in range(3 * stage.options.rounds)]
             for target in ("/metrics", "/status", "/status?history")}
    report.table([f"{CONNECTIONS:,} connections", "ms", "kB"],
                 ([target, report.spread(each), report.number(len(fetch(postern.admin_port, target)[1]) / 1000)]
                  for target, each in times.items()))
    report.at_most("Percent of a call's instructions spent counting", profile.inclusive_percent(r"^postern:count_"), 3)
    report.at_most("Milliseconds a scrape", median(times["/metrics"]), 50)


def time_status(stage: Stage, postern: Postern, scene: str) -> None:
    for target in "/status", "/status?history":
        times = [milliseconds_to_fetch(postern, target) for _ in range(3 * stage.options.rounds)]
        report.at_most(f"Milliseconds for {target} with {scene}", median(times), 20)


@case("status", f"/status with {CONNECTIONS:,} connections that each have a problem, and with 100,000 tenants")
def status(stage: Stage) -> None:
    api = Api(stage)
    names = [f"connection-{number}" for number in range(CONNECTIONS)]
    postern = Postern(stage, {"connections": dict.fromkeys(names, api.connection() | {"expect": [204]})})
    for name in names:
        require(fetch(postern.port, f"/{name}/small")[0] == 502, f"a call to {name} did not fail")
    require(json.loads(fetch(postern.admin_port, "/status")[1])["problemCount"] == CONNECTIONS, "problems are missing")
    time_status(stage, postern, f"{CONNECTIONS:,} failing connections")

    postern = Postern(stage, tenants.settings(api, str(stage.path("store"))))
    tenants.put(stage, postern, {f"t{number}": api.url(Protocol.HTTP2) for number in range(tenants.TENANTS)})
    for number in range(tenants.IN_USE):
        tenants.call(postern, f"t{number}")
    time_status(stage, postern, f"{tenants.TENANTS:,} tenants, {tenants.IN_USE:,} of them in use")


@case("log", "a line for every call, into a file and into a pipe that nobody reads")
def log(stage: Stage) -> None:
    api = Api(stage)
    quiet: dict[str, object] = {"connections": {"api": api.connection()}}
    talkative: dict[str, object] = {**quiet, "log": {"calls": True}}
    pipe = stage.path("unread")
    os.mkfifo(pipe)
    posterns = {
        "no lines": Postern(stage, quiet),
        "to a file": Postern(stage, talkative),
        "unread": Postern(stage, talkative, wrapper=["sh", "-c", 'exec "$@" 2<>"$0"', pipe]),
    }
    send(stage, posterns["unread"].port, LOAD, 10_000)  # fills the pipe and the queue
    results = compete(stage, api, {name: Contender(each.process, each.port, LOAD) for name, each in posterns.items()})
    report.at_least("Calls per CPU-second with the log unread, against a file",
                    report.ratio(speeds(results["unread"]), speeds(results["to a file"])), 0.95)
