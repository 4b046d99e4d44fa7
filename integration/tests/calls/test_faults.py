"""The shape of a fault, and the audit record of a call that was not delivered."""

import datetime
import re
import time
from pathlib import Path

import pytest

from harness import Aborted, answer, hang_up_after_request, refusing_origin, stream

pytestmark = pytest.mark.transports("http1")


def audited_paths(postern):
    """Stops Postern, so that the log is complete."""
    postern.stop()
    return [record["path"].rpartition("/")[2] for record in postern.log.events("audit")]


def test_a_fault_is_a_problem_document_that_sdks_can_read(api, postern):
    api.always(hang_up_after_request())
    reply = postern.post("/api/charges")
    fault = reply.json()
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.headers["Proxy-Status"].startswith("postern; error=")
    assert reply.headers["Postern-Id"]
    assert reply.headers["X-Should-Retry"] == reply.headers["Stripe-Should-Retry"] == "false"
    assert fault["type"] == "urn:postern:fault:upstream_closed" and fault["title"] and fault["detail"]
    assert fault["error"]["message"]
    assert (fault["error"]["type"], fault["error"]["code"]) == ("api_error", "upstream_closed")
    expected = {"status": 502, "code": "upstream_closed", "connection": "api", "attempts": 1, "outcomeUnknown": True}
    assert expected.items() <= fault.items()
    assert not {"retryAt", "upstreamStatus", "upstreamBody"} & fault.keys()


def test_a_safe_calls_fault_does_not_forbid_a_retry(api, postern):
    api.always(hang_up_after_request())
    reply = postern.get("/api/")
    assert reply.json()["outcomeUnknown"] is True
    assert not {"x-should-retry", "stripe-should-retry"} & set(reply.headers.names())


def test_the_outcome_stays_unknown_when_later_asks_send_nothing(api, postern):
    api.script(stream(10.0, headers={"Content-Length": 1}))
    caller = postern.begin("PUT", "/api/")
    api.wait_for(1)
    api.stop_listening()
    fault = caller.reply().json()
    assert (fault["code"], fault["outcomeUnknown"]) == ("connect_failed", True)


def test_a_fault_to_a_head_has_no_body_and_keeps_the_connection(api, postern):
    caller = postern.connect()
    assert caller.request("HEAD", "/unknown/").fault == "unknown_connection"
    assert caller.request("GET", "/api/").text == "ok"


@pytest.mark.transports("http1", "h2")
def test_the_upstream_body_is_its_first_4_kib_as_valid_json_text(api, postern):
    postern.start(api={"expect": [200]})
    api.script(answer(400, "a" * 100_000), stream("b" * 3000, 0.01, "b" * 3000, status=400),
               answer(400, "a" * 4095 + "é"), answer(400, b'"\\\n\x00\xff after'))
    bodies = [postern.get("/api/").json()["upstreamBody"] for _ in range(4)]
    assert bodies[:2] == ["a" * 4096, "b" * 4096]
    assert bodies[2].startswith("a" * 4095)
    assert bodies[3].startswith('"\\\n') and bodies[3].endswith(" after")


def test_a_callers_text_stays_text_in_faults_and_in_the_log(api, postern):
    api.always(answer(500))
    assert postern.connect().send_raw(b'GET /"\\\xff/ HTTP/1.1\r\nHost: localhost\r\n\r\n').reply().json()["code"]
    postern.post('/api/"},%0a\\', headers={"Idempotency-Key": '"\\'})
    record = postern.log.wait_for("audit")
    assert record["path"].endswith('/"},%0a\\') and record["idempotencyKey"] == '"\\'


@pytest.mark.transports("http1", "h2")
def test_an_audit_record_tells_the_story_of_the_call(api, postern):
    api.script(answer(503), hang_up_after_request(), answer(429), answer(502))
    postern.start(connections={"crm": api.connection("/v2")})
    began = time.time()
    reply = postern.put("/crm/contacts/7?x=1", "body")
    record = postern.log.wait_for("audit")
    expected = {"id": reply.headers["Postern-Id"], "connection": "crm", "method": "PUT", "path": "/contacts/7",
                "idempotencyKey": api.requests[0].key, "outcome": 502}
    assert expected.items() <= record.items()
    assert [ask.get("status") or ask["fault"] for ask in record["asks"]] == [503, "upstream_closed", 429, 502]
    assert all(ask["durationMs"] >= 0 for ask in record["asks"])
    starts = [datetime.datetime.fromisoformat(ask["start"]).timestamp() for ask in record["asks"]]
    assert began - 1 <= starts[0] < starts[1] < starts[2] < starts[3] <= time.time() + 1


def test_only_calls_that_were_not_delivered_are_audited(api, issuer, postern):
    api.handle(lambda request: answer(int(request.path[-3:])))
    postern.start(connections={"call": api.connection(circuit=False), "event": api.connection(profile="event"),
                               "oauth": api.connection(auth=issuer.auth()), "strict": api.connection(expect=[200])})
    api.script(answer(503))
    for name, statuses in {"call": [200, 302, 401, 404, 429, 500, 501], "event": [204, 302, 404], "oauth": [401],
                           "strict": [404], "unknown": [500]}.items():
        for status in statuses:
            postern.get(f"/{name}/{name}{status}")
    assert audited_paths(postern) == ["call429", "call500", "call501", "event302", "event404", "oauth401", "strict404"]


def test_a_cut_stream_is_audited(api, postern):
    api.script(stream("begun", 0.05, then=hang_up_after_request()))
    with pytest.raises(Aborted):
        postern.get("/api/")
    assert postern.log.wait_for("audit")["outcome"] == "upstream_closed"


@pytest.mark.parametrize("fault", ["circuit_open", "window_full"])
def test_refusals_share_one_record_a_second(api, postern, fault):
    api.script(answer(500))
    postern.start(api={"circuit": fault == "circuit_open" and {"failures": 1}},
                  environments={"default": {"window": {"limit": 1, "ms": 60000}}})
    postern.post("/api/")
    began = time.monotonic()
    assert {postern.get("/api/").fault for _ in range(50)} == {fault}
    elapsed = time.monotonic() - began
    postern.stop()
    records = postern.log.events("audit", outcome=fault)
    assert sum(record["count"] for record in records) == 50
    assert len(records) <= elapsed + 2


def test_every_refused_event_has_its_own_record(api, postern):
    postern.start(api={"profile": "event"}, environments={"default": {"window": {"limit": 1, "ms": 60000}}})
    for number in range(5):
        postern.post(f"/api/{number}")
    assert audited_paths(postern) == ["1", "2", "3", "4"]


def test_logs_and_faults_hold_no_secret_body_query_or_base_path(api, postern, cleanup):
    settings = {"auth": {"type": "bearer", "token": "MARK"}, "headers": {"X-Key": "MARK"}, "query": {"key": "MARK"},
                "circuit": {"failures": 2}}
    api.script(answer(500, "MARK"), hang_up_after_request())
    postern.start(log={"calls": True}, clientToken="MARK" * 8, connections={
        "api": api.connection("/MARK", **settings),
        "down": cleanup.enter_context(refusing_origin()).connection("/MARK", **settings)})
    replies = [postern.post(f"/{name}/a?b=MARK", "MARK", {"Postern-Token": "MARK" * 8}) for name in ["api", "down"] * 3]
    postern.stop()
    assert len(postern.log.events("audit")) == 6
    assert "MARK" not in postern.log.text + "".join(reply.text for reply in replies if reply.fault)


def test_a_call_refused_before_it_began_is_audited_too(api, postern):
    postern.start(limits={"bodyBytes": 1000})
    reply = postern.post("/api/large", bytes(1001))
    record = postern.log.wait_for("audit")
    assert (record["id"], record["outcome"], record["asks"]) == (reply.headers["Postern-Id"], "too_large", [])
    assert reply.attempts == 0


def test_the_manual_explains_every_code():
    root = Path(__file__).parents[3]
    codes = re.findall(r'ROW\(\w+, "(\w+)"', (root / "policy/value/fault.h").read_text())
    explained = re.findall(r"\*\*`(\w+)`\*\*", (root / "docs/faults.md").read_text())
    assert codes and sorted(explained) == sorted(codes)
