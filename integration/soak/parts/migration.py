"""Migrates a million runs that the last release stored, in a folder and in PostgreSQL, while direct calls go on

It is stopped once and killed once on the way. The quick form has 100,000 runs. --minutes has no effect.
"""

import contextlib
import time

from harness import MockApi, Postern, eventually
from harness.postgres import USER, Cluster
from harness.released import multiply, released_binary
from harness.runs import ASYNC, submit
from soak.errands import make_authority

MINUTES = 5
QUICK_SECONDS = 30
BUILD = "release"

BODY = "x" * 300
PATIENCE = 1200
MOST_STOP_SECONDS = 5


def runs_of(postern):
    return postern.admin("/status").json()["runs"]


def progress(postern):
    return [line["message"] for line in postern.log.events("store_opening") if "being migrated" in line["message"]]


def interrupt(trial, postern, store, end):
    """Only the long form is sure to be still at it."""
    postern.start(store=store)
    eventually(lambda: progress(postern), PATIENCE)
    began = time.monotonic()
    end()
    took = time.monotonic() - began
    trial.say(f"{end.__name__} after \"{progress(postern)[-1]}\" took {took:.1f} s")
    assert took < MOST_STOP_SECONDS and not postern.log.events("store_migrated")


def migrate(trial, postern, store):
    began, calls, slowest = time.monotonic(), 0, 0.0
    postern.start(store=store)
    while runs_of(postern)["store"] != "ok":
        assert time.monotonic() < began + PATIENCE and not postern.log.events("store_failed"), postern.log.text
        asked = time.monotonic()
        assert postern.get("/api/direct").status == 200
        calls, slowest = calls + 1, max(slowest, time.monotonic() - asked)
        time.sleep(0.1)
    trial.say(f"migrated in {time.monotonic() - began:.0f} s, with {len(progress(postern))} lines of progress, {calls}"
              f" direct calls (the slowest {slowest * 1000:.0f} ms) and {postern.peak_memory() >> 20} MiB at most")
    assert trial.quick or (calls and len(progress(postern)) > 1)


def play(trial, api, store, cluster=None):
    count = 100_000 if trial.quick else 1_000_000
    room = {"runs": {"maxBytes": 1 << 33}}
    with Postern(trial.folder / "released", api, quiet=True) as released, \
            Postern(trial.folder / "new", api, quiet=True) as postern:
        released.binary = released_binary()
        submit(released.start(store=store, **room), body=BODY, key="first").end()
        released.stop()
        multiply(store, cluster, count)
        trial.say(f"{count:,} runs are in {'PostgreSQL' if cluster else 'a folder'}")
        if cluster:
            cluster.sql(f"ALTER ROLE {USER} SET statement_timeout = '1s'")
        for end in () if trial.quick else (postern.stop, postern.kill):
            interrupt(trial, postern, store, end)
            assert runs_of(released.restart())["states"]["done"] == count
            released.stop()

        if cluster:
            released.restart()
        migrate(trial, postern, store)
        if cluster:
            assert released.post("/api/x", headers=ASYNC).fault == "store_unavailable"
            assert released.get("/api/direct").status == 200
        assert runs_of(postern)["states"]["done"] == count
        for number in 2, count // 2, count:
            run = submit(postern, body=BODY, key=f"key-{number}")
            assert run.id.endswith(str(10_000_000 + number)) and run.response().text == "ok"
        postern.reload(store=store, **room)
        assert submit(postern).outcome() == ("done", 200)


def run(trial):
    with contextlib.ExitStack() as stack:
        api = stack.enter_context(MockApi("http1", make_authority(trial)))
        play(trial, api, str(trial.folder / "store"))
        cluster = stack.enter_context(Cluster())
        play(trial, api, stack.enter_context(cluster.new_store()), cluster)
