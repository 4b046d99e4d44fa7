"""Replicas of the release share a store with one that migrates it."""

import collections
import concurrent.futures
import itertools
import threading

import pytest

from harness import Gate, answer, delayed, eventually, held
from harness.released import wait_until_open
from harness.runs import ASYNC, Run, list_runs, submit

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]


def oauth(api, issuer):
    return api.connection(auth=issuer.auth(grant="refresh_token", refreshToken="refresh-0"))


def spent(issuer):
    return [request.form["refresh_token"] for request in issuer.requests]


def wait_for_progress(postern, words):
    eventually(lambda: any(words in line["message"] for line in postern.log.events("store_opening")))


def test_what_is_under_way_is_saved_first_and_then_the_release_is_shut_out(api, issuer, released, postern, cluster,
                                                                           shared_store):
    settings = {"store": shared_store, "connections": {"api": api.connection(), "oauth": oauth(api, issuer)}}
    asks, refresh = Gate(), Gate()
    api.script(answer(400), held(asks), held(asks))
    issuer.script(held(refresh, issuer.grant(refresh_token="refresh-1")))
    (failed := submit(released.start(**settings))).end()
    under_way = [submit(released), submit(released, "PUT")]
    api.wait_for(3)

    wait_for_progress(postern.start(**settings), "end their runs: 2 to go")
    late = submit(released, target="/api/late")
    refreshing = released.begin("GET", "/oauth/x")
    issuer.wait_for(1)
    asks.open()
    wait_for_progress(postern, "end their token refreshes: 1 to go")
    assert late.show()["state"] == "queued"
    refresh.open()
    assert refreshing.reply().status == 200
    wait_until_open(postern)
    assert {Run(postern, run.id).outcome() for run in (*under_way, late)} == {("done", 200)}

    issuer.revoke()
    api.handle(lambda request: issuer.guard() if request.path == "/guarded" else answer())
    for _ in "as it is", "once it has connected again":
        for method, target in [("POST", "/api/x"), ("GET", "/_runs"), ("GET", late.path), ("GET", "/_audit"),
                               ("GET", f"{late.path}/response"), ("GET", f"{late.path}/items"), ("DELETE", late.path),
                               ("POST", f"{failed.path}/replay"), ("POST", "/_runs/replay"),
                               ("DELETE", "/_runs?state=done")]:
            assert released.request(method, target, headers=ASYNC).fault == "store_unavailable", (method, target)
        assert released.get("/api/direct").status == 200
        assert released.get("/oauth/guarded").fault
        cluster.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
                    " AND datname = current_database()", shared_store)
    eventually(lambda: postern.get("/oauth/guarded").status == 200)
    assert spent(issuer) == ["refresh-0", "refresh-1"]
    assert [(run["state"], run["attempts"]) for run in list_runs(postern)] == [("failed", 1)] + [("done", 1)] * 3


def test_the_release_goes_on_if_the_replica_that_held_it_up_is_killed(api, released, postern, shared_store):
    gate = Gate()
    api.script(held(gate))
    first = submit(released.start(store=shared_store))
    api.wait_for(1)
    wait_for_progress(postern.start(store=shared_store), "1 to go")
    second = submit(released)
    postern.kill()
    assert second.outcome() == ("done", 200)
    gate.open()
    assert first.outcome() == ("done", 200)
    assert submit(wait_until_open(postern.restart())).outcome() == ("done", 200)
    assert len(api.requests) == 3


def test_three_replicas_are_upgraded_under_load(api, issuer, make_released, make_postern, shared_store):
    settings = {"store": shared_store, "connections": {"api": api.connection(), "oauth": oauth(api, issuer)}}
    issuer.handle(lambda _: delayed(0.05, issuer.grant(refresh_token=f"refresh-{len(issuer.requests)}", expires_in=1)))
    api.always(delayed(0.15, answer()))
    serving = [make_released().start(**settings) for _ in range(3)]
    accepted, enough, numbers = {}, threading.Event(), itertools.count()

    def hand_over(number):
        """As an app does: it tries the next replica with the same key."""
        method, connection = ("POST", "PUT")[number % 2], ("api", "api", "oauth")[number % 3]
        for turn in itertools.count(number):
            try:
                reply = serving[turn % 3].request(method, f"/{connection}/{number}", "x" * 3000,
                                                  {**ASYNC, "Idempotency-Key": f"key-{number}"})
            except OSError:
                continue
            if reply.status == 202:
                return reply.json()["id"]
            assert reply.fault == "store_unavailable", reply
            enough.wait(0.02)

    def keep_handing_over():
        while not enough.wait(0.03):
            number = next(numbers)
            accepted[number] = hand_over(number)

    def let_some_through():
        api.wait_for(len(api.requests) + 40)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        apps = [pool.submit(keep_handing_over) for _ in range(4)]
        try:
            for place in range(3):
                let_some_through()
                old, serving[place] = serving[place], make_postern().start(**settings)
                let_some_through()
                old.stop()
        finally:
            enough.set()
        for app in apps:
            app.result()

    assert {Run(serving[0], run).outcome() for run in accepted.values()} == {("done", 200)}
    assert collections.Counter(request.path for request in api.requests) == {f"/{number}": 1 for number in accepted}
    assert len(list_runs(serving[0])) == len(accepted)
    asked = len(issuer.requests)
    eventually(lambda: serving[0].get("/oauth/x").status == 200 and len(issuer.requests) > asked)
    assert spent(issuer) == [f"refresh-{number}" for number in range(len(issuer.requests))]
