"""Spans that are open while what they describe goes away. The sanitizers see to the memory."""

import base64

import pytest

from harness import Gate, answer, held, stall
from harness.runs import submit

from .spans import CLIENT, CONSUMER, TRACED, flushed, outline

pytestmark = pytest.mark.transports("http1")
STORE_KEY = base64.b64encode(bytes(range(32))).decode()


def test_a_call_that_outlasts_traces_passes_on_the_callers_traceparent(api, postern, traces):
    gate = Gate()
    api.script(held(gate, answer(503)))
    caller = postern.start(traces=traces).begin("GET", "/api/x", headers=TRACED)
    api.wait_for(1)
    postern.reload(log={})
    gate.open()
    assert caller.reply().status == 200
    assert api.requests[1].headers.get("traceparent") == TRACED["traceparent"]


def test_a_connection_and_its_function_are_removed_during_a_token_request(api, issuer, postern, collector, traces):
    gate = Gate()
    issuer.script(held(gate, issuer.grant()))
    postern.start(traces=traces, connections={"old": api.connection(auth=issuer.auth())},
                  functions={"get": {"connection": "old", "method": "GET", "path": "/things/{id}"}})
    caller = postern.begin("GET", "/_fn/get?id=7", headers=TRACED)
    issuer.wait_for(1)
    postern.reload(traces=traces)
    gate.open()
    assert caller.reply().status == 200
    assert outline(flushed(postern, collector)) == [("GET /old/things/{id}", ["POST", "GET"])]


def test_a_tenant_is_deleted_during_a_call_and_a_run(api, postern, tmp_path, collector, traces):
    gate = Gate()
    api.script(held(gate, answer(503)), stall())
    postern.start(traces=traces, store=tmp_path / "store", storeKey=STORE_KEY, connections={"shop": {
        "baseUrl": {"tenant": "url"}, "tenants": {"networks": ["127.0.0.0/8"]}, "allowPlaintext": True}})
    assert postern.put("/_tenants/shop/acme", json={"url": api.url}).status == 201
    caller = postern.begin("GET", "/shop@acme/x", headers=TRACED)
    api.wait_for(1)
    submit(postern, "PUT", "/shop@acme/x", headers=TRACED)
    api.wait_for(2)
    assert postern.request("DELETE", "/_tenants/shop/acme").status == 204
    gate.open()
    assert caller.reply().fault == "unknown_tenant"
    spans = flushed(postern, collector)
    assert outline(spans) == [("GET /shop/*", ["GET"]), ("PUT /shop/*", [("run /shop/*", ["PUT"])])]
    assert {span["postern.tenant"] for span in spans} == {"acme"}
    assert [span.kind for span in spans if "postern.abandoned" in span] == [CONSUMER, CLIENT]


def test_a_stop_waits_for_a_silent_collector_with_all_else_closed(api, issuer, postern, store, collector, traces):
    collector.always(stall())
    api.always(stall())
    issuer.always(stall())
    postern.start(traces=traces, store=store, shutdown={"graceMs": 0},
                  connections={"api": api.connection(), "locked": api.connection(auth=issuer.auth())})
    submit(postern, "PUT")
    callers = [postern.begin("GET", target) for target in ("/api/x", "/locked/x")]
    api.wait_for(2)
    issuer.wait_for(1)
    postern.stop()
    assert {caller.reply().fault for caller in callers} == {"overloaded"}
    assert sum(line["count"] for line in postern.log.events("spans_dropped")) == 7


@pytest.mark.full
def test_a_stop_that_a_silent_database_holds_up_still_exports(api, postern, cluster, shared_store, collector, traces):
    api.script(stall())
    submit(postern.start(traces=traces, store=shared_store, shutdown={"graceMs": 0}), "PUT", headers=TRACED)
    api.wait_for(1)
    with cluster.frozen():
        assert outline(flushed(postern, collector)) == [("PUT /api/*", [("run /api/*", ["PUT"])])]
    assert not postern.log.events("spans_dropped")
