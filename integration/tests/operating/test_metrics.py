"""/metrics counts what really happened."""

import collections
import re

import pytest

from harness import Gate, answer, delayed, eventually, hang_up_after_request, held, refusing_origin, stall
from harness.metrics import Metrics
from harness.postern import ROOT
from harness.runs import submit


def test_counters_equal_what_the_api_saw(api, issuer, postern):
    postern.start(api={"auth": issuer.auth(), "retry": {"times": 2}})
    scene = [[200], [302], [404], [503, 200], [429, 408, 201], [500, 502, 503], [401, 200], [401, 401], [429] * 3]
    for statuses in scene:
        api.script(*map(answer, statuses))
        assert postern.get("/api/x").status == statuses[-1]
    api.script(hang_up_after_request())
    assert postern.post("/api/x", "once").fault == "upstream_closed"

    def classes(statuses):
        return collections.Counter(str(s) if s in (401, 429) else f"{s // 100}xx" for s in statuses)

    metrics = Metrics(postern)
    assert metrics.by("calls_total", "outcome") == {**classes(each[-1] for each in scene), "fault": 1}
    assert metrics.by("asks_total", "outcome") == {**classes(sum(scene, [])), "fault": 1}
    assert metrics.by("faults_total", "code") == {"upstream_closed": 1}
    assert metrics.by("repeats_total", "reason") == {"server_error": 3, "throttled": 3, "status": 1, "unauthorized": 2}
    assert metrics.by("token_fetches_total", "result") == {"ok": len(issuer.requests)}
    assert metrics.value("ask_duration_seconds_count") == len(api.requests)
    assert metrics.value("call_duration_seconds_count") == metrics.value("window_used") == len(scene) + 1


def test_the_pool_is_counted(api, postern):
    for _ in range(3):
        postern.get("/api/x")
    metrics = Metrics(postern)
    assert metrics.by("pool_connections", "protocol") == {"http2" if api.http2 else "http1": 1}
    assert metrics.value("pool_dials_total") == len(api.connections) == 1


@pytest.mark.transports("http1")
def test_latency_falls_in_its_bucket(api, postern):
    api.script(delayed(0.12, answer()))
    postern.get("/api/slow")
    metrics = Metrics(postern)
    for name in "call_duration_seconds", "ask_duration_seconds":
        assert [metrics.value(f"{name}_bucket", le=bound) for bound in ("0.1", "30", "+Inf")] == [0, 1, 1]
        assert 0.11 <= metrics.value(f"{name}_sum") < 30


@pytest.mark.transports("http1")
def test_asks_under_way_queued_and_abandoned(api, postern):
    gate = Gate()
    api.script(stall(), held(gate))
    postern.start(api={"maxConnections": 1})
    first = postern.begin("GET", "/api/1")
    api.wait_for(1)
    second = postern.begin("GET", "/api/2")
    eventually(lambda: Metrics(postern).value("asks_queued") == 1)
    assert Metrics(postern).value("asks_under_way") == 1
    first.close()
    gate.open()
    assert second.reply().status == 200
    assert Metrics(postern).by("calls_total", "outcome") == {"abandoned": 1, "2xx": 1}
    assert Metrics(postern).by("asks_total", "outcome") == {"abandoned": 1, "2xx": 1}


def test_a_walk_that_fails_on_a_good_status_shows(api, postern):
    api.script(answer(200, "<html>"))
    postern.start(functions={"all": {"connection": "api", "method": "GET", "path": "/x", "paginate": {"type": "link"}}})
    assert postern.get("/_fn/all").fault == "paging_failed"
    assert Metrics(postern).by("faults_total", "code") == {"paging_failed": 1}
    [shown] = postern.admin("/status").json()["connections"]
    assert (shown["health"], shown["lastFailure"]["outcome"]) == ("failing", "paging_failed")


def test_an_expired_runs_age_is_no_latency(api, postern, store):
    api.script(answer(429, headers={"Retry-After": 3600}))
    run = submit(postern.start(store=store, api={"pauseOn": [429]}))
    run.wait_for("parked")
    postern.reload(store=store, runs={"maxAgeMs": 1})
    assert run.outcome() == ("failed", "run_expired")
    metrics = Metrics(postern)
    assert (metrics.value("call_duration_seconds_count"), metrics.value("call_duration_seconds_sum")) == (1, 0)


def test_an_open_circuit_shows(postern):
    with refusing_origin() as origin:
        postern.start(connections={"gone": origin.connection(circuit={"failures": 1}, retry={"times": 0})})
        assert Metrics(postern).by("circuit_state", "state") == {"closed": 1}
        assert [postern.get("/gone/x").fault for _ in range(2)] == ["connect_failed", "circuit_open"]
    metrics = Metrics(postern)
    assert metrics.by("circuit_state", "state") == {"open": 1}
    assert metrics.by("faults_total", "code") == {"connect_failed": 1, "circuit_open": 1}


@pytest.mark.transports("http1")
def test_runs_by_state_and_the_age_of_the_oldest(api, postern, store):
    postern.start(api={"pauseOn": [429]}, store=store)
    for status, state in (200, "done"), (400, "failed"), (429, "parked"):
        api.script(answer(status, headers={"Retry-After": "600"}))
        submit(postern).wait_for(state)
    eventually(lambda: Metrics(postern).by("runs", "state") == {"done": 1, "failed": 1, "parked": 1})
    eventually(lambda: Metrics(postern).value("runs_oldest_age_seconds") > 0.05)
    assert Metrics(postern).value("store_accepting") == 1


@pytest.mark.transports("http1")
def test_neither_callers_nor_apis_can_add_series(api, postern):
    def series_after(numbers):
        for number in numbers:
            api.script(answer(440 + number))
            postern.request(f"METHOD{number}", f"/api/{number}")
            postern.get(f"/nobody-{number}/x")
        return [(name, labels) for name, labels, _ in Metrics(postern).samples]

    assert series_after(range(10)) == series_after(range(10, 30))
    assert Metrics(postern).by("refusals_total", "code") == {"unknown_connection": 30}


@pytest.mark.transports("http1")
def test_counts_outlive_a_reload_and_a_bad_one_shows(api, postern):
    postern.get("/api/x")
    assert postern.reload(api={"timeoutMs": "soon"})["event"] == "reload_failed"
    assert Metrics(postern).value("config_stale") == 1
    assert postern.reload(api={"timeoutMs": 9000})["event"] == "reloaded"
    metrics = Metrics(postern)
    assert metrics.value("config_stale") == 0
    assert metrics.by("calls_total", "outcome") == {"2xx": 1}


@pytest.mark.transports("http1")
def test_the_manual_and_the_alert_rules_name_real_metrics(api, postern, store):
    names = Metrics(postern.start(api={}, store=store)).names
    manual = (ROOT / "docs/operating.md").read_text()
    rules = (ROOT / "docker/prometheus/alerts.yml").read_text()
    assert set(re.findall(r"`(postern_\w+)`", manual)) == names
    assert set(re.findall(r"postern_\w+", rules)) <= names
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"`(Postern[A-Z]\w+)`", manual))
