"""A connection with very many tenants, on each kind of store."""

import base64
import json
import os
import time
from collections.abc import Mapping
from statistics import median

from bench import report
from bench.api import SMALL_BODY, TOKEN, Api, fetch
from bench.contest import Contender, compete, speeds
from bench.database import start_database
from bench.load import Load
from bench.postern import Postern
from bench.process import output_of, require
from bench.stage import Protocol, Stage, case

TENANTS = 100_000
IN_USE = 5000
BEARER = {"type": "bearer", "token": {"tenant": "token"}}


def settings(api: Api, store: str, auth: Mapping[str, object] = BEARER) -> dict[str, object]:
    pattern = api.connection() | {"baseUrl": {"tenant": "url"}, "tenants": {"networks": ["127.0.0.0/8"]}, "auth": auth}
    return {"connections": {"plain": api.connection(), "shop": pattern}, "store": store,
            "storeKey": base64.b64encode(os.urandom(32)).decode()}


def milliseconds_to_ready(stage: Stage, configuration: Mapping[str, object]) -> float:
    postern = Postern(stage, configuration)
    postern.process.stop()
    return 1000 * postern.seconds_to_ready


def put(stage: Stage, postern: Postern, urls: Mapping[str, str]) -> float:
    """Adds a tenant for each id and URL with `postern tenants put`, and returns how many that was a second."""
    lines = stage.write("tenants.ndjson", "".join(
        json.dumps({"id": name, "url": url, "token": TOKEN}) + "\n" for name, url in urls.items()))
    started = time.monotonic()
    counts = output_of([stage.options.binary, "tenants", "put", "shop", "--from", lines, "--json",
                        "--listen", f"127.0.0.1:{postern.port}"])
    require(json.loads(counts)["added"] == len(urls), f"not all tenants were added: {counts}")
    return len(urls) / (time.monotonic() - started)


def series(postern: Postern) -> int:
    return len(fetch(postern.admin_port, "/metrics")[1].splitlines())


def call(postern: Postern, tenant: str) -> None:
    require(fetch(postern.port, f"/shop@{tenant}/small") == (200, SMALL_BODY.encode()), f"{tenant} got a wrong answer")


def measure_use(stage: Stage, api: Api, postern: Postern) -> None:
    call(postern, "t0")
    series_before, before = series(postern), postern.process.megabytes("VmRSS")
    for number in range(IN_USE):
        call(postern, f"t{number * (TENANTS // IN_USE)}")
    megabytes = postern.process.megabytes("VmRSS")
    report.note(f"A tenant in use adds {report.number(1000 * (megabytes - before) / IN_USE)} KB")
    report.at_most(f"Resident MB with {IN_USE:,} in use", megabytes, 40)
    report.at_most("Lines of /metrics, against one tenant in use", series(postern) / series_before, 1)
    results = compete(stage, api, {name: Contender(postern.process, postern.port, Load(f"/{name}/small"))
                                   for name in ("shop@t0", "plain")})
    report.at_least("A tenant's calls per CPU-second, against a plain connection's",
                    report.ratio(speeds(results["shop@t0"]), speeds(results["plain"])), 0.9)


def measure(stage: Stage, store: str, empty_store: str) -> None:
    api = Api(stage)
    full, empty = settings(api, store), settings(api, empty_store)
    postern = Postern(stage, full)
    rate = put(stage, postern, {f"t{number}": api.url(Protocol.HTTP2) for number in range(TENANTS)})
    report.at_least("Tenants added a second", rate, 2000)
    postern.process.stop()

    milliseconds_to_ready(stage, empty)  # makes its tables
    starts = stage.interleave({"full": lambda: milliseconds_to_ready(stage, full),
                               "empty": lambda: milliseconds_to_ready(stage, empty)})
    report.table(["tenants", "ms until /readyz"],
                 [[f"{TENANTS:,}", report.spread(starts["full"])], ["none", report.spread(starts["empty"])]])
    report.at_most("Time until ready, against no tenants", median(starts["full"]) / median(starts["empty"]), 1.1)
    measure_use(stage, api, Postern(stage, full))


@case("tenant-origins", f"memory with {IN_USE:,} tenants in use that each have an origin of their own")
def own_origins(stage: Stage) -> None:
    """The window is spent first, so each tenant is put to use and none of their hosts is ever looked up or dialled."""
    window = {"default": {"window": {"limit": 1, "ms": 3_600_000}}}
    postern = Postern(stage, settings(Api(stage), str(stage.path("store"))) | {"environments": window})
    require(fetch(postern.port, "/plain/small")[0] == 200, "the call that spends the window failed")
    put(stage, postern, {f"t{number}": f"https://t{number}.localhost/hooks/{number}" for number in range(IN_USE)})
    for number in range(IN_USE):
        require(fetch(postern.port, f"/shop@t{number}/small")[0] == 429, "a call was not refused by the window")
    report.at_most("Resident MB", postern.process.megabytes("VmRSS"), 40)


@case("tenant-tokens", f"memory with {IN_USE:,} tenants in use that each hold an OAuth token")
def own_tokens(stage: Stage) -> None:
    api = Api(stage)
    auth = {"type": "oauth2", "tokenUrl": f"{api.url(Protocol.HTTP2)}/token", "clientId": "us", "clientSecret": "ours",
            "grant": "refresh_token", "refreshToken": {"tenant": "token"}}
    postern = Postern(stage, settings(api, str(stage.path("store")), auth))
    put(stage, postern, {f"t{number}": api.url(Protocol.HTTP2) for number in range(IN_USE)})
    for number in range(IN_USE):
        call(postern, f"t{number}")
    report.at_most("Resident MB", postern.process.megabytes("VmRSS"), 40)


@case("tenants", f"{TENANTS:,} tenants in a folder: adding, starting, memory, /metrics and a call")
def in_a_folder(stage: Stage) -> None:
    measure(stage, str(stage.path("store")), str(stage.path("empty")))


@case("tenants-postgresql", "the same on PostgreSQL")
def on_postgresql(stage: Stage) -> None:
    cluster = start_database(stage)
    measure(stage, stage.enter_context(cluster.new_store()), stage.enter_context(cluster.new_store()))
