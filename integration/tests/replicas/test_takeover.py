"""The runs of a replica that dies, freezes or is cut off go on elsewhere, and no unsafe one is sent twice."""

import subprocess
import time

import pytest

from harness import OMIT, Clock, Gate, Relay, answer, eventually, held, stall
from harness.runs import ASYNC, submit

from .fleet import SHORT_LEASE, on_postgresql, seen_from, states

pytestmark = on_postgresql


def test_by_default_the_runs_of_a_dead_replica_are_taken_over_within_30_seconds(api, replica):
    api.script(stall(), stall())
    usual = {"leaseMs": OMIT}
    dying = replica(runs=usual)
    safe, unsafe = submit(dying, "PUT", key="safe"), submit(dying, key="unsafe")
    api.wait_for(2)
    heir = replica(runs=usual)
    dying.kill()
    died_at = time.monotonic()
    assert api.wait_for(3, timeout=30).key == "safe"
    assert time.monotonic() - died_at > 10
    assert seen_from(heir, safe).outcome() == ("done", 200)
    assert seen_from(heir, unsafe).outcome() == ("failed", "outcome_unknown")
    assert [record["id"] for record in eventually(lambda: heir.get("/_audit").rows())] == [unsafe.id]
    assert (states(heir), len(api.requests)) == ({"done": 1, "failed": 1}, 3)


def test_a_slow_ask_keeps_its_claim_for_many_leases(api, replica):
    gate = Gate()
    api.script(held(gate))
    sender, _ = replica(runs=SHORT_LEASE), replica(runs=SHORT_LEASE)
    run = submit(sender)
    api.wait_for(1)
    assert sender.get(run.path, headers={"Prefer": "wait=7"}).json()["state"] == "running"
    gate.open()
    assert (run.outcome(), len(api.requests)) == (("done", 200), 1)


def test_the_late_outcome_of_a_frozen_replica_is_refused(api, replica):
    gate = Gate()
    api.script(held(gate, answer(200, "late")), answer(201, "in time"))
    sleeper = replica(runs=SHORT_LEASE)
    run = submit(sleeper, "PUT")
    api.wait_for(1)
    heir = replica(runs=SHORT_LEASE)
    with sleeper.frozen():
        gate.open()
        assert seen_from(heir, run).outcome() == ("done", 201)
    heir.stop()
    assert submit(sleeper).outcome() == ("done", 200)
    assert (run.response().text, states(sleeper)) == ("in time", {"done": 2})


@pytest.fixture
def slow_road(api, cleanup):
    """A connection to the API on which the TLS handshake waits for `mend()`."""
    road = cleanup.enter_context(Relay(api.port))
    road.stall()
    road.connections = {"api": api.connection(baseUrl=road.reroute(api.url), connectTimeoutMs=60_000)}
    return road


@pytest.mark.transports("https1", "h2")
def test_an_unsafe_ask_that_was_recorded_before_a_freeze_is_not_sent_after_it(api, replica, slow_road):
    sleeper = replica(runs=SHORT_LEASE, connections=slow_road.connections)
    run = submit(sleeper, key="recorded")
    slow_road.wait_until(lambda: slow_road.sockets)
    heir = replica(runs=SHORT_LEASE)
    with sleeper.frozen():
        slow_road.mend()
        assert seen_from(heir, run).outcome() == ("failed", "outcome_unknown")
    heir.stop()
    assert submit(sleeper, key="later").outcome() == ("done", 200)
    assert [request.key for request in api.requests] == ["later"]


@pytest.mark.transports("https1")
def test_the_lease_is_checked_as_an_ask_goes_onto_the_wire(api, postern, shared_store, slow_road):
    """A process that is frozen in mid-turn meets its sockets before its timers. A jump of its clocks does that."""
    clock = Clock(postern)
    slow_road.connections["api"]["http"] = "1.1"  # so that the request follows the handshake at once
    postern.start(store=shared_store, runs={"leaseMs": 60_000}, connections=slow_road.connections,
                  environments={"default": {"window": False}}, env=clock.environment)
    run = submit(postern)
    slow_road.wait_until(lambda: slow_road.sockets)
    time.sleep(0.5)  # if a short timer woke the loop first, the check would not be needed
    clock.set(50)
    slow_road.mend()
    postern.log.wait_for("lease_lost")
    assert (run.outcome(), run.show()["attempts"], len(api.requests)) == (("done", 200), 1, 1)


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_replica_that_is_cut_off_cancels_its_asks_before_the_takeover(api, shared_store, replica, relay, fault):
    api.script(stall(), stall())
    overlaps = []
    api.handle(lambda _: overlaps.extend(old for old in api.requests[:2] if not old.abandoned) or answer())
    lonely = replica(store=relay.reroute(shared_store), runs=SHORT_LEASE)
    safe, unsafe = submit(lonely, "PUT"), submit(lonely)
    api.wait_for(2)
    heir = replica(runs=SHORT_LEASE)
    getattr(relay, fault)()
    assert seen_from(heir, safe).outcome() == ("done", 200)
    assert seen_from(heir, unsafe).outcome() == ("failed", "outcome_unknown")
    assert lonely.log.events("lease_lost") and not overlaps

    relay.mend()
    heir.stop()
    eventually(lambda: lonely.post("/api/x", headers=ASYNC).status == 202)
    eventually(lambda: states(lonely) == {"done": 2, "failed": 1})
    assert [record["id"] for record in lonely.get("/_audit").rows() if record["outcome"] == "outcome_unknown"] == [
        unsafe.id]


def test_locks_that_a_frozen_replica_holds_do_not_keep_its_runs(api, cluster, shared_store, replica):
    api.script(stall())
    sleeper = replica(runs=SHORT_LEASE)
    run = submit(sleeper, "PUT")
    api.wait_for(1)
    heir = replica(runs=SHORT_LEASE)
    with subprocess.Popen(cluster.psql(shared_store), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as rival:
        rival.stdin.write("BEGIN; SELECT 'locked' FROM postern.runs FOR UPDATE;\n")
        assert rival.stdout.readline() == "locked\n"
        sleeper.begin("DELETE", run.path)
        eventually(lambda: cluster.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == ["1"])
        with sleeper.frozen():
            rival.communicate("COMMIT;\n")  # the sleeper's transaction now has the run's lock
            assert seen_from(heir, run).outcome() == ("done", 200)


@pytest.mark.parametrize("method, exposure, outcome, asks", [
    ("PUT", 1, ("done", 200), 2),
    ("POST", 2, ("failed", "outcome_unknown"), 1),
])
def test_a_run_whose_outcome_a_failover_lost_is_not_kept_by_its_living_replica(api, cluster, shared_store, replica,
                                                                               method, exposure, outcome, asks):
    run = submit(replica(runs=SHORT_LEASE), method)
    run.end()
    cluster.sql(f"UPDATE postern.runs SET state = 1, owner = (SELECT owner FROM postern.leases), asking = {exposure},"
                " began_at = ended_at, ended_at = NULL, status = NULL", shared_store)
    assert (run.outcome(), len(api.requests)) == (outcome, asks)


def test_a_park_that_a_far_replica_began_does_not_end_early_at_a_near_one(api, replica, relay, shared_store):
    api.script(answer(429, headers={"Retry-After": 2}))
    relay.delay = 0.05
    far = replica(store=relay.reroute(shared_store), api={"pauseOn": [429]})
    run = submit(far)
    eventually(lambda: run.show()["state"] == "parked")
    far.stop()
    replica()
    assert api.wait_for(2).at - api.requests[0].at >= 2
