"""Spans on their way to a collector that may be slow, down or refusing."""

import pytest

from harness import Clock, answer, eventually, hang_up_after_request, refusing_origin, run_postern, stall
from harness.metrics import Metrics

from .spans import flushed, spans_in

pytestmark = pytest.mark.transports("http1")


def counted(postern):
    metrics = Metrics(postern)
    return metrics.value("spans_exported_total"), metrics.value("spans_dropped_total")


def make_one_span(postern):
    assert postern.get("/api/x", headers={"Postern-Order": "k"}).fault == "bad_request"


@pytest.mark.parametrize("written, asked", [("", "/v1/traces"), ("/?a=1", "/v1/traces?a=1"), ("/otlp/t", "/otlp/t")])
def test_a_url_without_a_path_gets_the_usual_one(api, postern, collector, written, asked):
    make_one_span(postern.start(traces={"url": collector.url + written}))
    assert collector.wait_for(1).target == asked


def test_spans_go_in_batches_over_tls_with_the_headers(api, make_api, postern, authority):
    collector = make_api("h2")
    postern.start(env={"KEY": "collectors-key"}, traces={
        "url": collector.url, "tls": {"ca": authority.path}, "headers": {"X-Key": {"env": "KEY"}}})
    with postern.frozen():
        callers = [postern.begin("GET", "/api/x", headers={"Postern-Order": "k"}) for _ in range(20)]
    assert {caller.reply().status for caller in callers} == {400}
    assert len(flushed(postern, collector)) == 20 > len(collector.requests)
    assert {request.headers["X-Key"] for request in collector.requests} == {"collectors-key"}


@pytest.mark.parametrize("failure", [429, 502, 503, 504, "closed"])
def test_an_export_is_repeated_where_otlp_allows_it(api, postern, collector, traces, failure):
    collector.script(hang_up_after_request() if failure == "closed" else answer(failure))
    make_one_span(postern.start(traces=traces))
    assert collector.wait_for(2).body == collector.requests[0].body
    eventually(lambda: counted(postern) == (1, 0))


def test_a_wait_that_the_collector_names_is_kept(api, postern, collector, traces):
    collector.script(answer(429, headers={"Retry-After": "1"}))
    make_one_span(postern.start(traces=traces))
    collector.wait_for(2)
    assert collector.gaps()[0] >= 0.95


@pytest.mark.parametrize("status, hint", [(400, "400."), (401, "traces.headers"), (404, "/v1/traces"), (500, "500.")])
def test_any_other_refusal_is_a_counted_loss_and_is_logged_once(api, postern, collector, traces, status, hint):
    collector.always(answer(status, "the key was hunter2"))
    postern.start(traces=traces)
    for count in 1, 2, 3:
        make_one_span(postern)
        eventually(lambda: counted(postern) == (0, count))
    postern.stop()
    first, rest = postern.log.events("spans_dropped")
    assert (first["count"], rest["count"], len(collector.requests)) == (1, 2, 3)
    assert hint in first["message"] and "hunter2" not in postern.log.text


@pytest.mark.parametrize("rejected, lost", [("1", 1), (1, 1), ("99", 1), (-5, 0), ("0", 0), (None, 0)])
def test_spans_that_a_partial_success_rejects_are_counted(api, postern, collector, traces, rejected, lost):
    collector.script(answer(json={"partialSuccess": {"rejectedSpans": rejected, "errorMessage": "too old"}}))
    make_one_span(postern.start(traces=traces))
    eventually(lambda: counted(postern) == (1 - lost, lost))
    assert len(flushed(postern, collector)) == 1


def test_a_silent_collector_costs_spans_and_neither_calls_nor_the_stop(api, postern, collector, traces):
    collector.always(stall())
    postern.start(traces=traces, limits={"memoryBytes": 1 << 20})
    assert {postern.get("/api/x").status for _ in range(150)} == {200}
    assert counted(postern)[1] > 0 and Metrics(postern).value("memory_used_bytes") < 1 << 17
    postern.stop()
    assert sum(line["count"] for line in postern.log.events("spans_dropped")) == 300


def test_spans_for_a_collector_that_is_down_are_given_up_after_a_minute(api, postern):
    clock = Clock(postern)
    with refusing_origin() as down:
        make_one_span(postern.start(traces={"url": down.url}, env=clock.environment))
        eventually(lambda: clock.advance(20) or counted(postern) == (0, 1))
    assert "connect_failed" in postern.log.wait_for("spans_dropped")["message"]


def test_an_export_that_gets_no_answer_is_sent_again(api, postern, collector, traces):
    clock = Clock(postern)
    collector.script(stall())
    make_one_span(postern.start(traces=traces, env=clock.environment))
    collector.wait_for(1)
    clock.advance(11)
    assert collector.wait_for(2).body == collector.requests[0].body


def test_a_reload_turns_traces_on_moves_them_and_turns_them_off(api, make_api, postern, collector, traces):
    other = make_api()
    make_one_span(postern.start())
    postern.reload(traces={**traces, "headers": {"X-Key": "first"}})
    make_one_span(postern)
    collector.wait_for(1)
    postern.reload(traces={"url": other.url, "serviceName": "second"})
    make_one_span(postern)
    postern.reload(log={})
    make_one_span(postern)
    assert len(flushed(postern, collector)) == 1
    [export] = other.requests
    assert [span.service for span in spans_in(export)] == ["second"] and "X-Key" not in export.headers


def test_an_export_that_goes_through_a_connection_is_not_traced_itself(api, postern, collector):
    connections = {"otel": collector.connection()}
    postern.start(connections=connections)
    postern.reload(connections=connections, traces={"url": f"{postern.url}/otel/v1/traces"})
    for count in 1, 2:
        postern.get("/otel/x", headers={"Postern-Order": "k"})
        eventually(lambda: counted(postern)[0] >= count)
    assert [span["url.path"] for request in collector.requests for span in spans_in(request)] == ["/otel/x"] * 2


@pytest.mark.parametrize("settings, error", [
    ({}, "url"),
    ({"url": "collector:4318"}, "must be a URL"),
    ({"url": "https://collector", "sample": 1.5}, "a number from 0 to 1"),
    ({"url": "https://collector", "sample": "0.5"}, "takes no quotes"),
    ({"url": "https://collector", "headers": {"Content-Encoding": "gzip"}}, "cannot be set"),
    ({"url": "http://collector", "headers": {"X-Key": {"env": "KEY"}}}, "unencrypted"),
    ({"url": "http://collector", "headers": {"Authorization": "Bearer hunter2"}}, "unencrypted"),
    ({"url": "http://collector", "headers": {"X-Key": {"env": "KEY"}}, "allowPlaintext": True}, None),
    ({"url": "http://collector", "headers": {"X-Scope-OrgID": "shop"}}, None),
])
def test_the_setting_is_checked(api, postern, settings, error):
    result = run_postern("check", "--config", postern.configure(traces=settings).config_path, env={"KEY": "hunter2"})
    assert (error in result.stderr and result.returncode == 2) if error else result.returncode == 0, result.stderr
    assert "hunter2" not in result.stderr
