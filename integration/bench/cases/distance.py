"""The store when things are hard for it: a distant database, very large runs, and a transaction left open."""

import asyncio
import concurrent.futures
import itertools
import re
import subprocess
import time
from pathlib import Path

from bench import report
from bench.api import Api, fetch
from bench.cases.runs import Runner, runs_of
from bench.database import start_database
from bench.load import send
from bench.postern import Postern
from bench.process import require
from bench.stage import Stage, case
from harness.postgres import Cluster
from harness.relay import Relay

ROUND_TRIP_SECONDS = 0.02
CALLERS = 256
LATER = {"Prefer": "respond-async", "Postern-Not-Before": "3600"}


def hand_over(postern: Postern, targets: list[str], method: str, size: int, count: int) -> float:
    """Returns the runs accepted a second. Each caller sends its next when it has its 202."""
    turns = itertools.islice(itertools.cycle(targets), count)
    rest = b" HTTP/1.1\r\nHost: localhost\r\nPrefer: respond-async\r\nContent-Length: %d\r\n\r\n" % size + b"p" * size

    async def call() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", postern.port)
        for target in turns:
            writer.write(f"{method} {target}".encode() + rest)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
            require(head.startswith(b"HTTP/1.1 202"), f"a run was refused: {body!r}")
        writer.close()

    async def call_together() -> None:
        await asyncio.gather(*(call() for _ in range(CALLERS)))

    started = time.monotonic()
    asyncio.run(call_together())
    return count / (time.monotonic() - started)


def far_rates(stage: Stage, api: Api, cluster: Cluster, connections: int, method: str, size: int,
              count: int) -> tuple[float, float]:
    """Runs accepted and delivered a second. Deliveries are timed by when the store says that they ended."""
    with cluster.new_store() as url, Relay(cluster.port) as relay:
        relay.delay = ROUND_TRIP_SECONDS / 2
        names = [f"c{number}" for number in range(connections)]
        postern = Postern(stage, {"store": relay.reroute(url), "connections": dict.fromkeys(names, api.connection())})
        postern.process.wait_until(lambda: fetch(postern.port, "/_runs")[0] == 200, every=0.1)
        accepted = hand_over(postern, [f"/{name}/small" for name in names], method, size, count)
        unfinished = "SELECT count(*) FROM postern.runs WHERE began_at IS NOT NULL"
        postern.process.wait_until(lambda: cluster.sql(unfinished, url) == ["0"], seconds=300, every=0.5)
        postern.process.stop()
        [row] = cluster.sql("SELECT count(*), count(DISTINCT connection), max(ended_at) - min(ended_at)"
                            " FROM postern.runs WHERE state = 3 AND attempts = 1", url)
        done, reached, milliseconds = map(int, row.split("|"))
        require((done, reached) == (count, connections), f"{done} of {count} runs were done, on {reached} connections")
        return accepted, 1000 * count / milliseconds


@case("far", "runs accepted and delivered a second by one replica whose PostgreSQL is 20 ms away")
def far(stage: Stage) -> None:
    api, cluster = Api(stage), start_database(stage)
    for connections in 1, 1000:
        for kind, method, goal in ("safe", "PUT", 500), ("unsafe", "POST", 250):
            accepted, delivered = far_rates(stage, api, cluster, connections, method, 3000,
                                            16 * CALLERS * stage.options.seconds)
            report.at_least(f"Accepted, {kind}, over {connections:,}", accepted, 2000)
            report.at_least(f"Delivered, {kind}, over {connections:,}", delivered, goal)
    for size, count in (30_000, 8 * CALLERS), (300_000, CALLERS):
        accepted, _ = far_rates(stage, api, cluster, 1, "PUT", size, count * stage.options.seconds)
        report.at_least(f"MB accepted a second in runs of {size // 1000} KB", accepted * size / 1e6, 20)


def beside_large_runs(stage: Stage, api: Api, store: Path | str) -> tuple[float, float]:
    """The longest that a small run waited for its 202, and the most MiB that SQLite's log had."""
    runner, body = Runner(stage, api, store), bytes(40_000_000)
    log = Path(store, "postern.db-wal")
    longest = largest = 0.0
    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        large = [pool.submit(fetch, runner.port, "/safe/small", "POST", body, LATER) for _ in range(20)]
        while not all(each.done() for each in large):
            started = time.monotonic()
            require(fetch(runner.port, "/safe/small", "POST", b"small", LATER)[0] == 202, "a small run was refused")
            longest = max(longest, time.monotonic() - started)
            largest = max(largest, log.stat().st_size / 2**20 if isinstance(store, Path) else 0)
            time.sleep(0.02)
    require({each.result()[0] for each in large} == {202}, "a large run was refused")
    runner.process.stop()
    return longest, largest


@case("large-runs", "how long a small run waits for its 202 while 20 runs of 40 MB are being stored")
def large_runs(stage: Stage) -> None:
    api = Api(stage)
    seconds, log = beside_large_runs(stage, api, stage.path("store"))
    report.at_most("Seconds, in a folder", seconds, 0.5)
    report.note(f"The log's largest size: {log:.0f} MiB")
    with start_database(stage).new_store() as url:
        report.at_most("Seconds, on PostgreSQL", beside_large_runs(stage, api, url)[0], 0.5)


def database_seconds(cluster: Cluster) -> float:
    """The time that Postern's sessions have had on a processor."""
    pids = cluster.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'postern'")
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


@case("open-transaction", "the database's CPU for a run while another program leaves a transaction open")
def open_transaction(stage: Stage) -> None:
    api, cluster = Api(stage), start_database(stage)
    url = stage.enter_context(cluster.new_store())
    runner = Runner(stage, api, url)
    rival = stage.enter_context(subprocess.Popen(cluster.psql(url), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
    assert rival.stdin
    rival.stdin.write(b"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id();\n")
    rival.stdin.flush()
    costs, step = [], 10_000
    for done in range(step, 110_001, step):
        before = database_seconds(cluster)
        send(stage, runner.port, runs_of("/safe/small"), step)
        runner.wait_for("done", done)
        costs.append(1e6 * (database_seconds(cluster) - before) / step)
    report.note("Microseconds a run, for each 10,000: " + ", ".join(map(report.number, costs)))
    report.at_most("After 100,000 ÷ at first", costs[-1] / costs[0], 1.5)
