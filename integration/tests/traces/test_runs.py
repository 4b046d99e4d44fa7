"""A run stays in the trace that handed it over."""

import pytest

from harness import answer, stall
from harness.runs import submit

from .spans import CLIENT, CONSUMER, TRACE, TRACED, UNSAMPLED, flushed, outline, spans_in

pytestmark = pytest.mark.transports("http1")
STINT = ("run /api/*", ["PUT"])


@pytest.mark.parametrize("headers", [TRACED, {}], ids=["callers", "own"])
def test_a_run_keeps_its_trace_across_a_restart(api, postern, store, collector, traces, headers):
    api.script(stall(), answer(429, headers={"Retry-After": "1"}))
    postern.start(store=store, traces=traces, api={"pauseOn": [429]}, shutdown={"graceMs": 0})
    run = submit(postern, "PUT", headers=headers)
    api.wait_for(1)
    postern.restart()
    assert run.outcome() == ("done", 200)
    spans = flushed(postern, collector)
    assert outline(spans, spans[0].parent) == [("PUT /api/*", [STINT] * 3)]
    assert spans[0].trace == (TRACE if headers else run.id.replace("-", ""))
    assert ["pause" in span.waits for span in spans if span.kind == CONSUMER] == [False, True, False]
    assert ([span.traceparent for span in spans if span.kind == CLIENT]
            == [request.headers["traceparent"] for request in api.requests])


@pytest.mark.full
def test_a_replica_that_takes_a_run_over_joins_its_trace(api, make_postern, shared_store, collector, traces):
    api.script(stall())
    settings = {"store": shared_store, "traces": traces, "runs": {"leaseMs": 2000}}
    first = make_postern().start(**settings)
    run = submit(first, "PUT")
    api.wait_for(1)
    [request] = spans_in(collector.wait_for(1))
    first.kill()
    run.postern = make_postern().start(**settings)
    assert run.outcome() == ("done", 200)
    assert outline(flushed(run.postern, collector), None) == [("PUT /api/*", [STINT])]
    assert api.requests[-1].headers["traceparent"].split("-")[1] == request.trace


def test_a_waited_run_and_its_notice_are_under_the_request(api, postern, store, collector, traces):
    postern.start(store=store, traces=traces, api={"async": "wait", "onEnd": "tell"},
                  functions={"tell": {"connection": "api", "method": "POST", "path": "/ended"}})
    assert postern.put("/api/x", headers=TRACED).status == 200
    api.wait_for(2)
    spans = flushed(postern, collector)
    assert outline(spans) == [("PUT /api/*", [STINT, ("run /api/ended", ["POST"])])]
    assert spans[0]["http.response.status_code"] == 200 and spans[0].end >= spans[2].end


def test_a_run_that_is_cut_by_a_crash_fails_in_its_trace(api, postern, tmp_path, collector, traces):
    api.script(stall())
    run = submit(postern.start(store=tmp_path / "store", traces=traces), headers=TRACED)
    api.wait_for(1)
    collector.wait_for(1)
    postern.kill()
    assert postern.restart().log.wait_for("audit", id=run.id)["traceId"] == TRACE
    spans = flushed(postern, collector)
    assert outline(spans) == [("POST /api/*", ["run /api/*"])] and spans[1]["error.type"] == "outcome_unknown"


def test_a_delay_is_an_event_of_the_request(api, postern, store, collector, traces):
    postern.start(store=store, traces=traces)
    submit(postern, headers={"Postern-Not-Before": 3600})
    [request] = flushed(postern, collector)
    assert request.waits == ["not_before"] and request.events[0][1]["postern.wait.ms"] > 3_000_000


def test_a_run_that_is_not_sampled_passes_its_traceparent_on_and_is_audited_under_it(
        api, postern, tmp_path, collector, traces):
    api.always(answer(400))
    run = submit(postern.start(store=tmp_path / "store", traces=traces), headers=UNSAMPLED)
    assert postern.log.wait_for("audit", id=run.id)["traceId"] == TRACE
    assert api.requests[0].headers["traceparent"] == UNSAMPLED["traceparent"]
    assert not flushed(postern, collector)
