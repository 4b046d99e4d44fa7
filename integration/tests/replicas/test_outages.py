"""While the database is away direct calls go on and new runs are refused. Nothing that was accepted is lost."""

import collections
import concurrent.futures
import contextlib
import itertools
import random
import signal
import time

import pytest

from harness import Gate, answer, delayed, eventually, held, mute_origin
from harness.postgres import PASSWORD
from harness.runs import ASYNC, list_runs, submit

from .fleet import ONLY_NOTICES, SHORT_LEASE, on_postgresql, states

pytestmark = on_postgresql

either_outage = pytest.mark.parametrize("outage", ["away", "frozen"])


def try_run(postern):
    return postern.post("/api/run", headers=ASYNC)


@either_outage
def test_direct_calls_go_on_and_runs_are_refused_until_it_is_back(api, cluster, replica, outage):
    postern = replica(runs=ONLY_NOTICES)
    before = submit(postern)
    before.end()
    with getattr(cluster, outage)():
        first = postern.begin("POST", "/api/refused", headers=ASYNC)
        assert postern.get("/api/direct").status == postern.admin("/readyz").status == 200
        refusals = [first.reply(), *(postern.post("/api/refused", headers=ASYNC) for _ in range(30))]
        assert {reply.fault for reply in [*refusals, postern.get(before.path)]} == {"store_unavailable"}
        assert not any("outcomeUnknown" in reply.json() or PASSWORD in reply.text for reply in refusals)
    postern.log.wait_for("store_recovered")
    assert submit(postern).outcome() == ("done", 200)
    assert [request.path for request in api.requests] == ["/orders", "/direct", "/orders"]
    assert PASSWORD not in postern.log.text


@either_outage
def test_a_stop_does_not_wait_for_it(api, cluster, replica, outage):
    postern = replica(shutdown={"graceMs": 100})
    submit(postern).end()
    with getattr(cluster, outage)():
        postern.begin("POST", "/api/x", headers=ASYNC)
        postern.get("/api/direct")
        postern.stop()


def test_a_connection_that_was_merely_closed_costs_no_run(api, cluster, shared_store, replica):
    postern = replica(runs=ONLY_NOTICES)
    for _ in range(3):
        submit(postern).end()
        cluster.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'postern'")
    assert submit(postern).outcome() == ("done", 200)


def test_a_stop_while_it_is_connecting_still_gives_up_the_lease(api, cluster, shared_store, replica, relay):
    postern = replica(store=relay.reroute(shared_store))
    submit(postern).end()
    relay.delay = 0.01
    relay.reset()
    postern.stop()
    assert cluster.sql("SELECT count(*) FROM postern.leases", shared_store) == ["0"]


def wait_for_leases(cluster, store, count):
    """A row is not yet a lease. A replica holds one once it has heard of a renewal, and only then sends another."""
    seen = set()

    def replicas_that_renewed_twice():
        seen.update(cluster.sql("SELECT owner || ' ' || expires_at FROM postern.leases", store))
        return sum(expiries >= 3 for expiries in collections.Counter(row.split()[0] for row in seen).values())

    eventually(lambda: replicas_that_renewed_twice() == count)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["stopped", "crashed"])
def test_an_outcome_is_held_through_an_outage_longer_than_the_lease(api, cluster, shared_store, replica, how):
    gate = Gate()
    api.script(held(gate, answer(201)))
    pair = [replica(runs={"leaseMs": 4000}) for _ in range(2)]
    wait_for_leases(cluster, shared_store, 2)
    run = submit(pair[0])
    api.wait_for(1)
    with cluster.away(how):
        gate.open()
        for postern in pair:
            postern.log.wait_for("lease_lost")
        time.sleep(1)  # the rest of the lease
    pair[0].log.wait_for("store_recovered")
    assert (run.outcome(), len(api.requests)) == (("done", 201), 1)


def test_a_commit_in_doubt_says_so_and_the_same_key_finds_its_run(api, shared_store, replica, relay):
    postern = replica(store=relay.reroute(shared_store))
    relay.lose_commit(after=b"doubtful")
    reply = postern.post("/api/x", "doubtful", {**ASYNC, "Idempotency-Key": "k"})
    assert (reply.fault, reply.json()["outcomeUnknown"]) == ("store_unavailable", True)
    api.wait_for(1)
    assert submit(postern, target="/api/x", body="doubtful", key="k").outcome() == ("done", 200)
    assert (states(postern), len(api.requests)) == ({"done": 1}, 1)


def test_a_claim_in_doubt_is_given_back(api, shared_store, replica, relay):
    gate = Gate()
    api.script(held(gate))
    postern = replica(store=relay.reroute(shared_store), runs={"slots": 1, **ONLY_NOTICES})
    submit(postern)
    run = submit(postern, body="claimed")
    relay.lose_commit(after=b"claimed")
    gate.open()
    api.wait_for(2)
    assert (run.outcome(), relay.commits_lost, len(api.requests)) == (("done", 200), 1, 2)
    assert states(postern) == {"done": 2}


def test_an_outcome_in_doubt_is_counted_once_and_ends_a_wait(api, shared_store, replica, relay):
    gate = Gate()
    api.script(held(gate, answer(200, "saved")))
    postern = replica(store=relay.reroute(shared_store), runs=ONLY_NOTICES)
    run = submit(postern)
    waiting = postern.begin("GET", run.path, headers={"Prefer": "wait=600"})
    api.wait_for(1)
    relay.lose_commit(after=b"saved")
    gate.open()
    assert (waiting.reply().json()["state"], relay.commits_lost) == ("done", 1)
    eventually(lambda: states(postern) == {"done": 1})


def test_crashes_of_the_database_under_load_lose_no_run_and_double_no_unsafe_one(api, cluster, replica):
    dice = random.Random(1)
    api.handle(lambda _: delayed(dice.random() / 50, answer()))
    trio = [replica(runs=SHORT_LEASE, environments={"default": {"window": False}}) for _ in range(3)]
    numbers, accepted, refused, pouring = itertools.count(), set(), set(), True

    def pour(postern):
        while pouring:
            key = str(next(numbers))
            reply = postern.request("PUT" if int(key) % 2 else "POST", "/api/x", key, {**ASYNC, "Idempotency-Key": key})
            if not reply.json().get("outcomeUnknown"):
                (accepted if reply.status == 202 else refused).add(key)
            time.sleep(0.002 if reply.status == 202 else 0.05)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        poured = [pool.submit(pour, postern) for postern in trio * 2]
        try:
            for _ in range(3):
                goal = len(accepted) + 80
                eventually(lambda: len(accepted) >= goal)
                cluster.stop(signal.SIGQUIT)
                cluster.start()
        finally:
            pouring = False
    for each in poured:
        each.result()
    eventually(lambda: try_run(trio[0]).status == 202)
    eventually(lambda: set(states(trio[0])) <= {"done", "failed"})

    ended = {run["idempotencyKey"]: run for run in list_runs(trio[0], "limit=1000")}
    arrivals = collections.Counter(request.key for request in api.requests)
    assert accepted <= set(ended) and not refused & {*ended, *arrivals}
    assert all(arrivals[request.key] == 1 for request in api.requests if request.method == "POST")
    assert all(arrivals[key] if run["state"] == "done" else run["fault"] == "outcome_unknown"
               for key, run in ended.items())
    assert states(trio[0]) == collections.Counter(run["state"] for run in ended.values())


def test_a_renewal_that_a_stall_held_up_takes_nothing_over(api, cluster, shared_store, replica, relay):
    """The stall outlasts the lease, and is too short for the connection to be given up."""
    postern = replica(store=relay.reroute(shared_store), runs=SHORT_LEASE)

    def seconds_to_evict_once_mended():
        cluster.sql("INSERT INTO postern.leases VALUES (2, 0)", shared_store)
        began = time.monotonic()
        relay.mend()
        eventually(lambda: not cluster.sql("SELECT owner FROM postern.leases WHERE owner = 2", shared_store))
        return time.monotonic() - began

    seconds_to_evict_once_mended()  # it has now been in touch for long enough to take runs over
    relay.stall()
    postern.log.wait_for("lease_lost")
    assert seconds_to_evict_once_mended() >= 0.7  # a quarter of the lease


@pytest.mark.parametrize("dialling", [False, True])
def test_no_library_is_torn_down_under_a_dial_that_is_left_behind(api, postern, cluster, shared_store, tmp_path,
                                                                  dialling):
    with mute_origin() as standby:
        url = shared_store.replace("/store", f",{standby.address}/store") + "?connect_timeout=600"
        postern.start(store=url, env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "loader")})
        with cluster.away() if dialling else contextlib.nullcontext():
            assert try_run(postern).status == (503 if dialling else 202)
            postern.stop()
    assert ("calling fini" in (tmp_path / f"loader.{postern.process.pid}").read_text()) != dialling
