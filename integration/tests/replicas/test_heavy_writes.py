"""Large bodies do not hold up other runs."""

import pytest

from harness import Gate, answer, eventually, held
from harness.metrics import Metrics
from harness.runs import ASYNC, submit

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]

BODY = bytes(3 << 20)
COUNT = 8


def test_no_transaction_holds_many_bodies(api, postern, cluster, shared_store):
    gate = Gate()
    api.always(held(gate, answer(200, BODY)))
    postern.start(store=shared_store)
    with cluster.frozen():
        callers = [postern.begin("PUT", "/api/", BODY, ASYNC) for _ in range(COUNT)]
    assert [caller.reply().status for caller in callers] == [202] * COUNT
    api.wait_for(COUNT)
    with cluster.frozen():
        gate.open()
        eventually(lambda: Metrics(postern).by("calls_total", "outcome").get("2xx") == COUNT)
    eventually(lambda: len(postern.get("/_runs?state=done").json()["runs"]) == COUNT)
    written = cluster.sql("SELECT sum(length(content)) FROM postern.parts GROUP BY xmin::text", shared_store)
    assert sum(map(int, written)) == 2 * COUNT * len(BODY) and max(map(int, written)) <= len(BODY)


def test_answers_that_wait_for_the_store_keep_their_slots(api, postern, shared_store):
    """Or claims, which pass them, would pile them up without end."""
    gate = Gate()
    api.always(held(gate, answer(200, BODY)))
    postern.start(store=shared_store, api={"maxConnections": COUNT})
    runs = [submit(postern, "GET") for _ in range(3 * COUNT)]
    gate.open()

    def all_are_done():
        asked = len(api.requests)
        done = len(postern.get("/_runs?state=done").json()["runs"])
        assert asked - done <= COUNT
        return done == len(runs)

    eventually(all_are_done)
