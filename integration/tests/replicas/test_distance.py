"""Distance costs latency, not throughput. These count round trips, so a busy machine changes nothing."""

import contextlib

import pytest

from harness import Gate, eventually, held
from harness.runs import ASYNC, submit

from paging.walks import page, walk
from .fleet import ONLY_NOTICES, SHORT_LEASE, on_postgresql, states

pytestmark = on_postgresql

FEW = 30


@pytest.fixture
def far(api, replica, relay, shared_store):
    """Starts a replica whose database is 20 ms away, and that asks it nothing of its own accord."""
    def start(connections=None, **settings):
        postern = replica(store=relay.reroute(shared_store), runs=ONLY_NOTICES,
                          environments={"default": {"window": False}}, limits={"calls": 4000},
                          connections={"api": api.connection(), **(connections or {})}, **settings)
        submit(postern).end()
        relay.delay = 0.01
        return postern
    return start


@contextlib.contextmanager
def at_once(postern, relay):
    """The store gets all that is begun in here together, however slowly that was sent."""
    relay.stall()
    yield
    postern.admin("/readyz")
    relay.round_trips = 0
    relay.mend()


@pytest.mark.parametrize("size, count", [(3000, 600), (40_000, 100)])
def test_a_burst_of_runs_takes_a_few_round_trips(api, far, relay, size, count):
    postern = far()
    later = {**ASYNC, "Postern-Not-Before": "600"}
    for _ in "new", "known":
        with at_once(postern, relay):
            callers = [postern.begin("POST", "/api/x", bytes(size), {**later, "Idempotency-Key": str(number)})
                       for number in range(count)]
        assert {caller.reply().status for caller in callers} == {202}
        assert relay.round_trips < FEW
    assert sum(states(postern).values()) == count + 1


def test_callers_that_wait_take_a_few_round_trips(api, far, relay):
    postern, gate = far(), Gate()
    api.script(held(gate))
    run = submit(postern)
    api.wait_for(2)
    with at_once(postern, relay):
        callers = [postern.begin("GET", run.path, headers={"Prefer": "wait=60"}) for _ in range(600)]
    gate.open()
    assert {caller.reply().json()["state"] for caller in callers} == {"done"}
    assert relay.round_trips < FEW


def test_cancelling_and_deleting_take_a_few_round_trips(api, far, relay):
    postern = far()
    callers = [postern.begin("POST", "/api/x", headers={**ASYNC, "Postern-Not-Before": "600"}) for _ in range(100)]
    paths = [f"/_runs/{caller.reply().json()['id']}" for caller in callers]
    for left in {"done": 1, "cancelled": 100}, {"done": 1}:
        with at_once(postern, relay):
            callers = [postern.begin("DELETE", path) for path in paths]
        assert all(caller.reply().status < 300 for caller in callers)
        assert (states(postern), relay.round_trips < FEW) == (left, True)


def test_runs_of_many_connections_and_lanes_take_a_few_round_trips(api, far, relay):
    postern = far({f"c{number}": api.connection() for number in range(16)},
                  functions={f"f{number}": {"connection": f"c{number % 16}", "method": "PUT", "path": "/x"}
                             for number in range(32)})
    with at_once(postern, relay):
        callers = [postern.begin("PUT", f"/_fn/f{number % 32}", headers=ASYNC)
                   for number in range(192)]
    assert {caller.reply().status for caller in callers} == {202}
    eventually(lambda: states(postern) == {"done": 193})
    assert relay.round_trips < 2 * FEW


def test_walks_with_waiters_share_their_round_trips(api, far, relay):
    def next_page(request):
        number = int(request.target.partition("=")[2] or 0)
        return page([number], str(number + 1) if number < 2 else None)

    postern = far(functions=walk())
    api.handle(next_page)
    with at_once(postern, relay):
        callers = [postern.begin("GET", "/_fn/all", headers=ASYNC) for _ in range(30)]
    waiters = [postern.begin("GET", f"/_runs/{caller.reply().json()['id']}", headers={"Prefer": "wait=60"})
               for caller in callers]
    assert {waiter.reply().json()["state"] for waiter in waiters} == {"done"}
    assert (len(api.requests), relay.round_trips < 2 * FEW) == (91, True)


def test_a_write_that_outlasts_the_lease_does_not_cost_it(api, cluster, shared_store, replica):
    gate = Gate()
    api.script(held(gate))
    postern, _ = replica(runs=SHORT_LEASE), replica(runs=SHORT_LEASE, connections={"other": api.connection()})
    payment = submit(postern)
    api.wait_for(1)
    cluster.sql("CREATE FUNCTION postern.dawdle() RETURNS trigger LANGUAGE plpgsql"
                " AS 'BEGIN PERFORM pg_sleep(3.5); RETURN NEW; END';"
                "CREATE TRIGGER slow BEFORE INSERT ON postern.requests EXECUTE FUNCTION postern.dawdle()", shared_store)
    submit(postern)
    gate.open()
    assert (payment.outcome(), postern.log.events("lease_lost")) == (("done", 200), [])


@pytest.mark.parametrize("renewal, reason", [("PERFORM pg_sleep(0.5)", "slot"), ("ASSERT false", "store")])
def test_only_a_first_lease_that_is_refused_blames_the_store(api, cluster, shared_store, replica, renewal, reason):
    replica().stop()
    cluster.sql("CREATE FUNCTION postern.hinder() RETURNS trigger LANGUAGE plpgsql"
                f" AS 'BEGIN {renewal}; RETURN NEW; END';"
                "CREATE TRIGGER hinder BEFORE UPDATE ON postern.leases EXECUTE FUNCTION postern.hinder()", shared_store)
    postern = replica()
    if reason == "store":
        postern.log.wait_for("lease_failed")
    assert postern.post("/api/orders", headers={"Prefer": "respond-async"}).json()["waitingFor"] == reason


def test_eviction_ends_every_session_of_a_frozen_replica(api, cluster, shared_store, replica):
    def sessions():
        return set(cluster.sql("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1"))

    sleeper = replica(runs={"leaseMs": 1000})
    its_own = eventually(lambda: len(found := sessions()) == 3 and found)
    replica(runs=SHORT_LEASE)
    with sleeper.frozen():
        eventually(lambda: not its_own & sessions())
