"""The runs of very many tenants, on each kind of store, and what their many origins cost."""

import http.client
import json
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

from bench import report
from bench.api import Api, fetch
from bench.cases import tenants
from bench.cases.runs import PAYLOAD, runs_of
from bench.database import start_database
from bench.load import send
from bench.postern import Postern
from bench.process import require
from bench.stage import Protocol, Stage, case

SILENT = 1000
BACKLOG = 1_000_000
ORIGINS = 20_000
KEPT_OPEN = 700  # fewer than the pool keeps, under the default limits.memoryBytes
CALLERS = 128

# It is full after one call, so runs pile up.
SHUT_WINDOW = {"environments": {"default": {"window": {"limit": 1, "ms": 3_600_000}}}}


def settings(api: Api, store: str, **of_pattern: object) -> dict[str, object]:
    whole = tenants.settings(api, store)
    connections = whole["connections"]
    assert isinstance(connections, dict)
    connections["plain"] |= {"profile": "event"}
    connections["shop"] |= {"profile": "event", "allowPlaintext": True, **of_pattern}
    return whole | {"shutdown": {"quietMs": 0, "graceMs": 0}}


def hand_over(postern: Postern, targets: Sequence[str]) -> None:
    """One run for each. The load generators cannot give each caller targets of its own."""
    with ExitStack() as stack:
        callers = [stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", postern.port)))
                   for _ in range(CALLERS)]
        for start in range(0, len(targets), CALLERS):
            batch = list(zip(callers, targets[start:start + CALLERS]))
            for caller, target in batch:
                caller.request("POST", target, PAYLOAD.encode(), {"Prefer": "respond-async"})
            for caller, _ in batch:
                response = caller.getresponse()
                require(response.status == 202, f"a run was refused: {response.read()!r}")


def done(postern: Postern) -> int:
    counts = json.loads(fetch(postern.admin_port, "/status")[1])["runs"]["states"]
    require(counts["failed"] == 0, f"{counts['failed']} runs failed")
    return int(counts["done"])


def deliver_backlog(stage: Stage, configuration: Mapping[str, object], targets: Sequence[str]) -> list[float]:
    """Piles up runs, and starts afresh. Gives runs a second from the start, CPU µs for each, and peak MB."""
    piling = Postern(stage, {**configuration, **SHUT_WINDOW})
    before = done(piling)
    hand_over(piling, targets)
    piling.process.stop()
    postern = Postern(stage, configuration)
    postern.process.wait_until(lambda: done(postern) >= before + len(targets), seconds=600, every=0.1)
    figures = [len(targets) / (time.monotonic() - postern.process.started),
               1e6 * postern.process.cpu_seconds() / len(targets), postern.process.megabytes("VmHWM")]
    postern.process.stop()
    return figures


def measure_spread(stage: Stage, api: Api, configuration: Mapping[str, object]) -> None:
    results = {
        "one connection": deliver_backlog(stage, configuration, ["/plain/small"] * tenants.TENANTS),
        "a tenant each": deliver_backlog(stage, configuration,
                                         [f"/shop@t{number}/small" for number in range(tenants.TENANTS)]),
    }
    require(api.asks() == 2 * tenants.TENANTS, "the API did not get each run once")
    report.table([f"{tenants.TENANTS:,} runs on", "delivered a second", "CPU µs each", "peak resident MB"],
                 ([name, *map(report.number, figures)] for name, figures in results.items()))
    report.at_least("Spread over all tenants ÷ on one connection",
                    results["a tenant each"][0] / results["one connection"][0], 0.5)


def measure_cold_start(stage: Stage, configuration: Mapping[str, object]) -> None:
    silent, receiver = (stage.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096)) for _ in range(2))
    piling = Postern(stage, {**configuration, **SHUT_WINDOW})
    urls = {f"silent{number}": f"http://127.0.0.1:{silent.getsockname()[1]}" for number in range(SILENT)}
    tenants.put(stage, piling, urls | {"healthy": f"http://127.0.0.1:{receiver.getsockname()[1]}"})
    hand_over(piling, [f"/shop@{name}" for name in urls] * 2)
    send(stage, piling.port, runs_of("/shop@t0/small"), BACKLOG)
    piling.process.stop()

    postern = Postern(stage, configuration)
    receiver.settimeout(60)
    hand_over(postern, ["/shop@healthy"])
    with receiver.accept()[0] as webhook:
        require(webhook.recv(4096).startswith(b"POST / "), "the webhook did not come")
    seconds = time.monotonic() - postern.process.started
    report.note(f"Ready after {report.number(postern.seconds_to_ready)} s")
    report.at_most("Seconds from a cold start until a healthy tenant's webhook arrives", seconds, 1)


def measure(stage: Stage, store: str) -> None:
    api = Api(stage)
    configuration = settings(api, store) | {"runs": {"maxBytes": 10_000_000_000}}
    postern = Postern(stage, configuration)
    tenants.put(stage, postern, {f"t{number}": api.url() for number in range(tenants.TENANTS)})
    postern.process.stop()
    measure_spread(stage, api, configuration)
    measure_cold_start(stage, configuration)


@case("tenant-runs", "runs spread over all tenants in a folder, and a webhook among silent tenants after a start")
def in_a_folder(stage: Stage) -> None:
    measure(stage, str(stage.path("store")))


@case("tenant-runs-postgresql", "the same on PostgreSQL")
def on_postgresql(stage: Stage) -> None:
    measure(stage, stage.enter_context(start_database(stage).new_store()))


def kib_each(postern: Postern, names: Sequence[str]) -> float:
    before = postern.process.megabytes("VmRSS")
    for name in names:
        tenants.call(postern, name)
    return (postern.process.megabytes("VmRSS") - before) * 1e6 / 1024 / len(names)


def measure_origins(stage: Stage, api: Api, protocol: Protocol) -> None:
    tls = {"ca": str(api.certificate), "serverName": "localhost"}
    configuration = settings(api, str(stage.path("store")), tls=tls)
    postern = Postern(stage, configuration)
    sharing, apart = [f"s{number}" for number in range(KEPT_OPEN)], [f"t{number}" for number in range(ORIGINS)]
    tenants.put(stage, postern, {name: api.url(protocol) for name in sharing}
                | {name: f"https://{name}.localhost:{api.ports[protocol]}" for name in apart})
    postern.process.stop()
    postern = Postern(stage, configuration)
    tenants.call(postern, sharing[0])
    tenant = kib_each(postern, sharing[1:])
    report.at_most(f"KiB for each open connection, {protocol}", kib_each(postern, apart[:KEPT_OPEN]) - tenant, 32)
    kib_each(postern, apart[KEPT_OPEN:])
    report.at_most(f"Peak resident MB after {ORIGINS:,} origins, {protocol}", postern.process.megabytes("VmHWM"), 134)
    postern.process.stop()


@case("tenant-connections", "memory when each tenant has a TLS connection of its own")
def origins(stage: Stage) -> None:
    api = Api(stage)
    for protocol in Protocol.HTTP2, Protocol.HTTP1:
        measure_origins(stage, api, protocol)
