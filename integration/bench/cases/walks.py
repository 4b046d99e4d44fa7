"""Walks, against the loop that they replace."""

import filecmp
import gzip
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import requests

from bench import report
from bench.api import TOKEN, Api, fetch
from bench.postern import Postern
from bench.process import MEASURED_CORE, output_of, require
from bench.stage import Protocol, Stage, case

PAGES = 1000
PAGE_ROWS = 1000
LARGE_PAGE_BYTES = 60_000_000
COMPACT = json.JSONEncoder(separators=(",", ":"))


def page_text(first: int, count: int, cursor: int | None) -> str:
    rows = [{"id": number, "name": f"Contact {number}", "email": f"contact{number}@example.com",
             "active": number % 3 > 0, "tags": ["lead", "eu"]} for number in range(first, first + count)]
    return COMPACT.encode({"data": rows, "next": cursor})


def paged_api(stage: Stage) -> Api:
    """Serves the file `page` as /page, and `page7` as /page?after=7; and likewise `zipped`, which is gzip already."""
    return Api(stage, "location = /page { try_files /page$arg_after =404; }"
                      "location = /zipped { try_files /zipped$arg_after =404; add_header Content-Encoding gzip; }")


def walker(stage: Stage, api: Api) -> Postern:
    paginate = {"type": "cursor", "items": "/data", "next": "/next", "param": "after"}
    return Postern(stage, {
        "store": str(stage.path("store")),
        "connections": {"api": api.connection(Protocol.HTTP1)},
        "functions": {name: {"connection": "api", "method": "GET", "path": path, "paginate": paginate}
                      for name, path in [("all", "/page"), ("zipped", "/zipped")]},
    })


def download(postern: Postern, target: str, output: Path) -> None:
    output_of(["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--output", output,
               postern.url + target])


def finished_run(postern: Postern) -> str:
    """Walks as a run, and returns the run's path."""
    path = "/_runs/" + str(json.loads(fetch(postern.port, "/_fn/all", headers={"Prefer": "respond-async"})[1])["id"])
    run = json.loads(fetch(postern.port, path, headers={"Prefer": "wait=100"})[1])
    require(run["state"] == "done", f"the walk ended as {run}")
    return path


def walk_directly(postern: Postern, output: Path) -> None:
    download(postern, "/_fn/all", output)


def walk_as_run(postern: Postern, output: Path) -> None:
    download(postern, f"{finished_run(postern)}/items", output)


def walk_in_python(api: Api, path: str, output: Path) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {MEASURED_CORE})
    with requests.Session() as session, output.open("w") as file:
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {TOKEN}"
        page = {"data": [], "next": ""}
        while page["next"] is not None:
            page = session.get(f"{api.url(Protocol.HTTP1)}{path}?after={page['next']}",
                               verify=str(api.certificate)).json()
            file.writelines(COMPACT.encode(row) + "\n" for row in page["data"])
    os.sched_setaffinity(0, cores)


def seconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def compare_ends_of_dataset(postern: Postern) -> None:
    run = finished_run(postern)

    def read(after: int) -> None:
        rows = fetch(postern.port, f"{run}/items?after={after}&limit=100")[1]
        require(rows.startswith(b'{"id":%d,' % after) and rows.count(b"\n") == 100, "the wrong rows came")

    pairs = [(seconds(partial(read, 0)), seconds(partial(read, (PAGES - 1) * PAGE_ROWS))) for _ in range(200)]
    report.at_most("Time to read rows of the last page, against the first",
                   median(last / first for first, last in pairs), 1.2)


@case("walk", "1,000,000 rows in pages of 1,000, into an NDJSON file, against a Python requests loop")
def walk(stage: Stage) -> None:
    api = paged_api(stage)
    for number in range(PAGES):
        text = page_text(number * PAGE_ROWS, PAGE_ROWS, number + 1 if number + 1 < PAGES else None)
        (api.files / f"page{number or ''}").write_text(text)
        (api.files / f"zipped{number or ''}").write_bytes(gzip.compress(text.encode(), 6))
    postern = walker(stage, api)
    walks: dict[str, Callable[[Path], None]] = {
        "Python requests": partial(walk_in_python, api, "/page"),
        "directly": partial(walk_directly, postern),
        "as a run, then read": partial(walk_as_run, postern),
        "Python requests, gzipped": partial(walk_in_python, api, "/zipped"),
        "directly, gzipped": partial(download, postern, "/_fn/zipped"),
    }
    outputs = {name: stage.path("rows.ndjson") for name in walks}
    cpu_times: dict[str, list[float]] = {name: [] for name in walks}

    def turn(name: str) -> float:
        cpu_clock = time.process_time if name.startswith("Python") else postern.process.cpu_seconds
        start = cpu_clock()
        elapsed = seconds(partial(walks[name], outputs[name]))
        cpu_times[name].append(cpu_clock() - start)
        return elapsed

    times = stage.interleave({name: partial(turn, name) for name in walks})
    require(all(filecmp.cmp(outputs["Python requests"], output, shallow=False) for output in outputs.values()),
            "the files differ")

    report.table(["walk", "seconds", "the walker's CPU seconds"],
                 [[name, report.spread(times[name]), report.spread(cpu_times[name])] for name in walks])
    for name, goal in ("directly", 9), ("as a run, then read", 4):
        report.at_least(f"Speed {name}, against Python's", report.ratio(times["Python requests"], times[name]), goal)
    report.at_least("Speed directly on gzipped pages, against Python's",
                    report.ratio(times["Python requests, gzipped"], times["directly, gzipped"]), 5)
    compare_ends_of_dataset(postern)
    report.at_most("Peak resident MB", postern.process.megabytes("VmHWM"), 40)


@case("large-page", "the memory that one page of 60 MB takes")
def large_page(stage: Stage) -> None:
    api = paged_api(stage)
    count = LARGE_PAGE_BYTES // (len(page_text(500_000, 1000, None)) // 1000)
    size = (api.files / "page").write_text(page_text(100_000, count, None))
    output = stage.path("rows.ndjson")
    for name, take in ("directly", walk_directly), ("as a run", walk_as_run):
        postern = walker(stage, api)
        take(postern, output)
        require(output.read_bytes().count(b"\n") == count, "rows are missing")
        report.at_most(f"Peak resident memory {name}, in pages", postern.process.megabytes("VmHWM") * 1e6 / size, 2)
