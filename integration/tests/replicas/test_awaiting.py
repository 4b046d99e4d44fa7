"""A caller waits at one replica, and another sends its run."""

import time

import pytest

from harness import Gate, answer, cut, eventually, held, stall
from harness.runs import Run, list_runs, submit

pytestmark = pytest.mark.transports("http1")

WAIT = {"async": "wait", "profile": "event", "pauseOn": [429], "maxConnections": 1}


@pytest.fixture
def pair(api, replica):
    """The first has no room to send a run itself."""
    api.script(stall())
    front = replica(api=WAIT, shutdown={"graceMs": 0})
    submit(front, target="/api/blocker")
    api.wait_for(1)
    return front, replica(api=WAIT)


def test_the_answer_and_a_long_park_reach_the_caller(api, pair):
    front, _ = pair
    api.script(cut(length=100), answer(404, "whole", {"Location": "/there"}), answer(429, headers={"Retry-After": 900}))
    reply = front.post("/api/hook", headers={"Idempotency-Key": "a"})
    assert (reply.status, reply.text, reply.attempts) == (404, "whole", 2)
    assert reply.headers["Location"] == f"http://{front.address}/api/there"
    parked = front.post("/api/hook", headers={"Idempotency-Key": "b"})
    assert parked.fault == "wait_too_long"
    assert Run(front, parked.headers["Postern-Id"]).show()["state"] == "parked"


def test_callers_at_two_replicas_share_one_run(api, pair):
    gate = Gate()
    api.script(held(gate, answer(201, "once")))
    callers = [postern.begin("POST", "/api/hook", headers={"Idempotency-Key": "k"}) for postern in pair]
    api.wait_for(2)
    gate.open()
    assert [caller.reply().text for caller in callers] == ["once", "once"]
    assert len(api.requests) == 2


def test_a_keyless_run_is_sent_by_no_other_replica_and_is_cancelled_when_its_own_dies(api, pair):
    front, other = pair
    with front.begin("POST", "/api/keyless"):
        eventually(lambda: len(list_runs(other)) == 2)
        assert other.post("/api/later").status == 200
        front.kill()
    eventually(lambda: [run["path"] for run in list_runs(other, "state=cancelled")] == ["/keyless"])
    assert "/keyless" not in [request.path for request in api.requests]


def test_a_keyless_run_is_not_repeated_while_its_cancel_cannot_reach_the_store(api, replica, relay, shared_store):
    gate = Gate()
    api.always(held(gate, answer(503)))
    postern = replica(store=relay.reroute(shared_store), api={"async": "wait", "maxConnections": 1})
    with postern.begin("PUT", "/api/keyless"):
        api.wait_for(1)
        relay.cut()
    postern.log.wait_for("store_failed")
    keyed = postern.post("/api/x", headers={"Idempotency-Key": "k"})
    assert (keyed.fault, keyed.json()["outcomeUnknown"]) == ("store_unavailable", True)
    assert "X-Should-Retry" not in keyed.headers
    gate.open()
    time.sleep(0.3)  # its repeats would be over by then
    relay.mend()
    eventually(lambda: postern.get("/_runs?state=cancelled").json().get("runs"))
    assert len(api.requests) == 1


@pytest.mark.parametrize("method, commits", [("PUT", 2), ("POST", 3)])
def test_a_call_costs_few_commits(api, replica, cluster, shared_store, method, commits):
    """Transactions are numbered over the whole server, so those of others can only add to a count."""
    postern = replica(api={"async": "wait"})
    assert {postern.request(method, "/api/x").status for _ in range(30)} == {200}
    spans = cluster.sql("SELECT runs.xmin::text::bigint - requests.xmin::text::bigint + 1"
                        " FROM postern.runs JOIN postern.requests ON run = number", shared_store)
    assert min(map(int, spans)) == commits


def test_an_answer_waits_until_the_store_has_it(api, replica, relay, shared_store):
    gate = Gate()
    api.always(held(gate, answer(201, "made")))
    postern = replica(store=relay.reroute(shared_store), api={"async": "wait"})
    caller = postern.begin("POST", "/api/x", headers={"Idempotency-Key": "k"})
    api.wait_for(1)
    relay.cut()
    gate.open()
    postern.log.wait_for("store_failed")
    assert not caller.answered()
    relay.mend()
    assert caller.reply().text == "made"


@pytest.mark.parametrize("trouble, fault", [("cut", "store_unavailable"), ("stall", "call_timeout")])
def test_a_store_in_trouble_keeps_no_caller_past_its_time(api, replica, relay, shared_store, trouble, fault):
    api.always(stall())
    postern = replica(store=relay.reroute(shared_store), api={"async": "wait"}, shutdown={"graceMs": 0})
    limited = postern.begin("PUT", "/api/keyless", headers={"Postern-Timeout-Ms": 1000})
    preferring = postern.begin("PUT", "/api/kept", headers={"Prefer": "respond-async, wait=1"})
    api.wait_for(2)
    getattr(relay, trouble)()
    reply = limited.reply()
    assert (reply.fault, reply.json()["outcomeUnknown"], preferring.reply().status) == (fault, True, 202)
    relay.mend()
    eventually(lambda: postern.get(f"/_runs/{reply.headers['Postern-Id']}").json().get("state") == "cancelled")
