"""Durable webhooks, against the job queues that an app would use instead."""

import os
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bench import report
from bench.api import fetch
from bench.database import on_every_core, start_database
from bench.postern import Postern
from bench.process import Process, free_ports, is_listening, require
from bench.stage import Stage, case

PROGRAMS = Path(__file__).parents[2] / "node/queues"
WEBHOOKS_A_SECOND = 5000  # of a turn's nominal length


def machine_cpu_seconds() -> float:
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")


class Delivery:
    """One receiver, and an app for each contender. Nothing is pinned: the whole machine is what is measured."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.receiver = self.serve("receiver")

    def node(self, program: str, *arguments: object) -> Process:
        return self.stage.start(program, ["node", PROGRAMS / f"{program}.mjs", *map(str, arguments)], pinned=False)

    def serve(self, program: str, *arguments: object) -> int:
        [port] = free_ports(1)
        self.node(program, *arguments, port).wait_until(lambda: is_listening(port))
        return port

    def through_postern(self, store: str) -> int:
        hooks = {"baseUrl": f"http://127.0.0.1:{self.receiver}", "profile": "event", "async": True}
        postern = Postern(self.stage, {"store": store, "connections": {"hooks": hooks}}, pinned=False)
        return self.serve("app", "postern", postern.port, self.receiver)

    def through(self, queue: str, address: object) -> int:
        worker = self.node("worker", queue, address, self.receiver)
        worker.wait_until(lambda: "working" in worker.log.read_text())
        return self.serve("app", queue, address, self.receiver)

    def turn(self, app: int) -> tuple[float, float]:
        """Deliveries a second, and the machine's CPU microseconds for each."""
        count = WEBHOOKS_A_SECOND * self.stage.options.seconds
        started, cpu_seconds = time.monotonic(), machine_cpu_seconds()
        require(fetch(app, f"/{count}")[0] == 200, "the app failed")
        return count / (time.monotonic() - started), 1e6 * (machine_cpu_seconds() - cpu_seconds) / count

    def compare(self, apps: Mapping[str, int]) -> dict[str, float]:
        """Prints the figures, and returns Postern's rate as a multiple of each contender's."""
        for app in apps.values():
            self.turn(app)
        results = self.stage.interleave({name: partial(self.turn, app) for name, app in apps.items()})
        rates = {name: [rate for rate, _ in turns] for name, turns in results.items()}
        report.table(["", "delivered a second", "the machine's CPU µs for each"],
                     ([name, report.spread(rates[name]), report.spread(cpu for _, cpu in results[name])]
                      for name in apps))
        return {name: report.ratio(rates["Postern"], rates[name]) for name in apps}


def start_redis(stage: Stage) -> int:
    [port] = free_ports(1)
    folder = stage.path("redis")
    folder.mkdir()
    redis = stage.start("redis", ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder,
                                  "--save", "", "--appendonly", "yes", "--appendfsync", "always"], pinned=False)
    redis.wait_until(lambda: is_listening(port))
    return port


@case("queues", "a Node app's webhooks through a folder, against BullMQ on a Redis that syncs every write")
def queues(stage: Stage) -> None:
    with on_every_core():
        delivery = Delivery(stage)
        ratios = delivery.compare({"Postern": delivery.through_postern(str(stage.path("store"))),
                                   "BullMQ": delivery.through("bullmq", start_redis(stage))})
    report.at_least("Postern ÷ BullMQ", ratios["BullMQ"], 2)


@case("queues-postgresql", "the same through PostgreSQL, against Graphile Worker on the same server")
def queues_postgresql(stage: Stage) -> None:
    cluster = start_database(stage)
    ours, plain, batching = (stage.enter_context(cluster.new_store()) for _ in range(3))
    with on_every_core():
        delivery = Delivery(stage)
        ratios = delivery.compare({"Postern": delivery.through_postern(ours),
                                   "Graphile Worker": delivery.through("graphile", plain),
                                   "with batching": delivery.through("graphile-batching", batching)})
    report.at_least("Postern ÷ Graphile Worker", ratios["Graphile Worker"], 6)
    report.at_least("Postern ÷ Graphile Worker with batching", ratios["with batching"], 2)
