"""Callers that wait for their run: `Prefer: respond-async, wait=N` and `"async": "wait"`."""

import gzip
import os
import signal
import time

import pytest

from harness import Gate, answer, cut, eventually, hang_up_after_request, held, stall, stream
from harness.runs import ASYNC, Run, list_runs, submit

pytestmark = pytest.mark.transports("http1")

WAIT = {"async": "wait"}
KEY = {"Idempotency-Key": "order-7"}
A_WHILE = {"Prefer": "respond-async, wait=20"}
LATER = answer(429, "slow down", {"Retry-After": 3600})


def only_run(postern):
    [shown] = eventually(lambda: list_runs(postern))
    return Run(postern, shown["id"])


def seen(reply):
    """All that a caller can tell of a reply, but for what names this one call."""
    own = ("postern-id", "date", "retry-after")
    headers = sorted((name.lower(), value) for name, value in reply.headers if name.lower() not in own)
    return reply.status, headers, reply.body


LARGE = os.urandom(700_000)
LINKS = {"Location": "/things/1", "Link": '</things?page=2>; rel="next", <https://example.com/x>; rel="help"'}
TREAT = {"treat": [{"at": "/ok", "is": False, "as": 400}]}
SCENES = {
    "created": ("POST", {}, [answer(201, b"\x00made\xff", [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])]),
    "links": ("GET", {}, [answer(302, "", LINKS)]),
    "refused": ("POST", {}, [answer(402, json={"error": "card_declined"})]),
    "repeated": ("GET", {}, [answer(503), answer(200, "at last")]),
    "empty": ("DELETE", {}, [answer(204)]),
    "head": ("HEAD", {}, [answer(200, "12345")]),
    "unchanged": ("GET", {}, [answer(304, headers={"ETag": '"a"'})]),
    "in parts": ("GET", {}, [answer(200, LARGE[:20_000])]),
    "large": ("GET", {}, [answer(200, LARGE)]),
    "gzipped": ("GET", {}, [answer(200, gzip.compress(b"text"), {"Content-Encoding": "gzip"})]),
    "treated": ("POST", TREAT, [answer(200, json={"ok": False})]),
    "unexpected": ("GET", {"expect": [200]}, [answer(404, "no such thing")]),
    "unexpected and long": ("GET", {"expect": [200]}, [answer(404, "x" * 9000)]),
    "lost": ("POST", {}, [hang_up_after_request()]),
    "lost, then refused": ("PUT", {"expect": [200]}, [hang_up_after_request(), answer(403, "no")]),
    "lost after an answer": ("POST", {}, [answer(429, "busy"), hang_up_after_request()]),
    "cut": ("POST", {}, [cut(length=100)]),
}


def test_the_caller_gets_what_a_direct_call_gives_and_the_same_key_gives_it_again(api, postern, store):
    connections = {}
    for number, (_, settings, _) in enumerate(SCENES.values()):
        connections[f"d{number}"] = api.connection(**settings)
        connections[f"w{number}"] = api.connection(**settings, **WAIT)
    postern.start(store=store, connections=connections)
    for number, (name, (method, _, steps)) in enumerate(SCENES.items()):
        api.script(*steps, *steps)
        direct, waited, again = (postern.request(method, f"/{way}{number}/things", headers=KEY) for way in "dww")
        expected = repr(seen(direct)).replace(f"/d{number}/", f"/w{number}/").replace(f'"d{number}"', f'"w{number}"')
        assert repr(seen(waited)) == repr(seen(again)) == expected, name
        assert waited.headers["Postern-Id"] == again.headers["Postern-Id"]
        shown = Run(postern, waited.headers["Postern-Id"]).show()
        assert (shown["state"], shown["attempts"]) == ("failed" if direct.fault else "done", len(steps)), name
    assert len(api.requests) == 2 * sum(len(steps) for _, _, steps in SCENES.values())


@pytest.mark.parametrize("way", [{}, WAIT | {"redeliverMs": []}], ids=["direct", "waited"])
@pytest.mark.parametrize("first, in_doubt", [(500, True), (429, False)])
def test_a_later_fault_does_not_hide_that_the_api_may_have_acted(api, postern, tmp_path, way, first, in_doubt):
    gate = Gate()
    api.script(held(gate, answer(first, headers={"Connection": "close"})), answer(first), answer(403), answer(first))
    settings = {"idempotent": True, "circuit": False, "expect": [200], **way}
    postern.start(store=str(tmp_path / "store"), connections={
        "api": api.connection(**settings), "once": api.connection(**settings, retry={"times": 0})})
    unreached = postern.begin("POST", "/api/charges")
    api.wait_for(1)
    api.stop_listening(resets=False)
    gate.open()
    fault = unreached.reply().json()
    assert (fault["code"], fault.get("outcomeUnknown", False)) == ("connect_failed", in_doubt)

    api.listen()
    fault = postern.post("/api/charges").json()
    assert (fault["upstreamStatus"], fault.get("outcomeUnknown", False)) == (403, in_doubt)
    fault = postern.post("/once/charges").json()
    assert fault["upstreamStatus"] == first and "outcomeUnknown" not in fault


def test_links_lead_back_in_the_form_that_each_caller_used(api, postern, tmp_path):
    api.script(answer(201, "", LINKS))
    postern.start(store=str(tmp_path / "store"), api={**WAIT, "listen": "127.0.0.1:0"})
    own = postern.address_of("api")
    assert postern.post("http://api/things", headers=KEY).headers["Location"] == "http://api/things/1"
    assert postern.post("/things", headers=KEY, to=own).headers["Location"] == f"http://{own}/things/1"


def test_a_walk_gives_its_rows_or_its_fault(api, postern, store):
    first = answer(json=[1, 2], headers={"Link": '</rows?page=2>; rel="next"'})
    api.script(first, answer(json=[3]), first, answer(404, "gone"))
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}, **WAIT}
    postern.start(store=store, functions={"rows": walk})
    whole = postern.get("/_fn/rows")
    assert (whole.status, whole.headers["Content-Type"], whole.rows()) == (200, "application/x-ndjson", [1, 2, 3])
    failed = postern.get("/_fn/rows")
    assert (failed.fault, failed.json()["upstreamBody"]) == ("unexpected_status", "gone")


def test_a_preferred_wait_gives_the_answer_or_the_fault_or_202(api, postern, store):
    gate = Gate()
    api.script(answer(201, "made"), answer(404, "no"), held(gate, answer(200, "late")))
    postern.start(store=store)
    made = postern.post("/api/a", headers={"Prefer": "respond-async, wait=20, return=minimal"})
    assert (made.status, made.text, made.attempts) == (201, "made", 1)
    assert api.requests[0].headers["Prefer"] == "return=minimal"
    failed = postern.post("/api/b", headers=A_WHILE)
    assert (failed.fault, failed.json()["upstreamStatus"]) == ("unexpected_status", 404)
    assert Run(postern, failed.headers["Postern-Id"]).show()["state"] == "failed"

    began = time.monotonic()
    slow = postern.post("/api/c", headers={"Prefer": "respond-async, wait=1"})
    assert time.monotonic() - began >= 0.99
    assert (slow.status, slow.json()["state"]) == (202, "running")
    gate.open()
    assert Run(postern, slow.json()["id"]).outcome() == ("done", 200)


def test_a_caller_may_still_prefer_a_202_and_a_wait_alone_is_the_apis(api, postern, tmp_path):
    api.always(answer(404))
    postern.start(store=str(tmp_path / "store"), api=WAIT)
    assert submit(postern).outcome() == ("failed", "unexpected_status")
    assert postern.post("/api/a", headers={"Prefer": "wait=5"}).status == 404
    assert api.requests[1].headers["Prefer"] == "wait=5"


def test_an_event_whose_body_is_cut_is_sent_again_if_a_caller_waits_for_it(api, postern, store):
    api.script(cut(length=100), answer(200, "whole"), cut(length=100))
    postern.start(store=store, api={"profile": "event"})
    waited = postern.post("/api/hook", headers=A_WHILE)
    assert (waited.text, waited.attempts) == ("whole", 2)
    assert submit(postern, target="/api/hook", key="late").outcome() == ("done", 200)
    late = postern.post("/api/hook", headers={**A_WHILE, "Idempotency-Key": "late"})
    assert (late.fault, late.json()["outcomeUnknown"]) == ("run_conflict", True)


def test_callers_with_one_key_share_one_ask_and_any_of_them_may_hang_up(api, postern, store):
    gate = Gate()
    api.script(held(gate, answer(201, "charged")))
    postern.start(store=store, api=WAIT)
    first = postern.begin("POST", "/api/charges", headers=KEY)
    api.wait_for(1)
    others = [postern.begin("POST", "/api/charges", headers=KEY) for _ in range(3)]
    first.close()
    others.pop().close()
    assert only_run(postern).show()["state"] == "running"
    gate.open()
    assert [caller.reply().text for caller in others] == ["charged"] * 2
    assert len(api.requests) == 1


def test_a_run_with_no_key_of_its_callers_is_cancelled_when_that_hangs_up(api, postern, store):
    api.script(stall())
    postern.start(store=store, api=WAIT)
    caller = postern.begin("POST", "/api/charges")
    api.wait_for(1)
    caller.close()
    run = only_run(postern)
    run.wait_for("cancelled", outcomeUnknown=True)
    record = postern.log.wait_for("audit", outcome="abandoned", id=run.id)
    assert [ask["fault"] for ask in record["asks"]] == ["outcome_unknown"]
    api.wait_until(lambda: api.requests[0].abandoned)


def test_a_short_park_is_waited_out_and_a_long_one_is_not(api, postern, store):
    api.script(answer(429, headers={"Retry-After-Ms": 30}), answer(200, "in time"), LATER, LATER)
    postern.start(store=store, api={**WAIT, "pauseOn": [429]})
    assert postern.post("/api/a").text == "in time"

    for headers, state in [(KEY, "parked"), (KEY, "parked"), ({}, "cancelled")]:
        reply = postern.post("/api/b", headers=headers)
        run = Run(postern, reply.headers["Postern-Id"])
        assert (reply.fault, reply.attempts, run.show()["state"]) == ("wait_too_long", 1, state)
        assert run.id in reply.json()["detail"] and 3500 < int(reply.headers["Retry-After"]) <= 3601
        assert reply.json().get("outcomeUnknown", False) == (state == "parked")
    postern.log.wait_for("audit", outcome="wait_too_long", id=run.id)
    assert len(api.requests) == 4


def test_a_caller_does_not_wait_out_a_long_pause_of_the_whole_connection(api, postern, tmp_path):
    api.script(LATER)
    postern.start(store=str(tmp_path / "store"), api={**WAIT, "pauseOn": [429], "pauseScope": "connection"})
    submit(postern).wait_for("parked")
    reply = postern.post("/api/b")
    assert (reply.fault, reply.attempts) == ("wait_too_long", 0)


def test_a_caller_does_not_wait_for_ever_behind_an_order_key(api, postern, tmp_path):
    postern.start(store=str(tmp_path / "store"), api={**WAIT, "retry": {"maxMs": 200}})
    order = {"Postern-Order": "k"}
    assert postern.post("/api/a", headers={**ASYNC, **order, "Postern-Not-Before": 3600}).status == 202
    for headers, state in [(KEY, "queued"), ({}, "cancelled")]:
        reply = postern.post("/api/b", headers={**order, **headers})
        assert (reply.fault, Run(postern, reply.headers["Postern-Id"]).show()["state"]) == ("wait_too_long", state)
    assert not api.requests


def test_a_spent_pace_is_named_and_not_waited_out(api, postern, tmp_path):
    postern.start(store=str(tmp_path / "store"), api={**WAIT, "pace": {"limit": 1, "ms": 100_000}})
    assert postern.post("/api/a").status == 200
    run = submit(postern)
    eventually(lambda: run.show()["waitingFor"] == "pace" and run.show()["state"] == "queued")
    reply = postern.post("/api/b")
    assert reply.fault == "wait_too_long" and "(pace)" in reply.json()["detail"]


def test_a_callers_own_time_limit_ends_its_wait(api, postern, tmp_path):
    gate = Gate()
    api.always(held(gate, answer(200, "late")))
    postern.start(store=str(tmp_path / "store"), api=WAIT)
    for headers, state in [({}, "cancelled"), (KEY, "running")]:
        count = len(api.requests)
        caller = postern.begin("POST", "/api/a", headers={"Postern-Timeout-Ms": 500, **headers})
        api.wait_for(count + 1)
        reply = caller.reply()
        assert (reply.fault, reply.json()["outcomeUnknown"]) == ("call_timeout", True)
        assert reply.headers.get("X-Should-Retry") == (None if headers else "false")
        assert Run(postern, reply.headers["Postern-Id"]).show()["state"] == state
    gate.open()
    assert postern.post("/api/a", headers=KEY).text == "late"


def test_a_caller_hears_that_an_operator_has_cancelled_its_run(api, postern, store):
    api.script(stall())
    postern.start(store=store, api=WAIT)
    caller = postern.begin("POST", "/api/charges", headers=KEY)
    api.wait_for(1)
    only_run(postern).delete()
    reply = caller.reply()
    assert (reply.fault, reply.json()["outcomeUnknown"], reply.attempts) == ("run_conflict", True, 1)


def test_those_who_wait_count_as_calls(api, postern, tmp_path):
    api.always(stall())
    postern.start(store=str(tmp_path / "store"), api=WAIT, limits={"calls": 1})
    with postern.begin("POST", "/api/a"):
        api.wait_for(1)
        assert postern.post("/api/b").fault == "overloaded"
        assert postern.post("/api/c", headers=A_WHILE).status == 202
    postern.kill()


def test_a_call_that_comes_while_postern_is_stopping_is_served(api, postern, store):
    gate = Gate()
    api.script(held(gate), answer(200, "served"))
    postern.start(store=store, connections={"api": api.connection(**WAIT), "other": api.connection()},
                  shutdown={"graceMs": 20000})
    first = postern.begin("POST", "/api/a")
    api.wait_for(1)
    postern.signal(signal.SIGTERM)
    postern.log.wait_for("stopping")
    assert postern.post("/other/c", headers=ASYNC).json()["waitingFor"] == "restart"
    assert postern.post("/api/b").text == "served"
    gate.open()
    assert first.reply().status == 200
    postern.wait_for_exit()
    assert [request.path for request in api.requests] == ["/a", "/b"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_only_a_run_with_its_callers_key_outlives_postern(api, postern, store, end):
    api.always(stall())
    postern.start(store=store, api=WAIT, shutdown={"graceMs": 100})
    callers = [postern.begin("PUT", path, headers=headers) for path, headers in
               [("/api/keyless", {}), ("/api/keyed", KEY), ("/api/a-while", A_WHILE)]]
    api.wait_for(3)
    getattr(postern, end)()
    if end == "stop":
        replies = [caller.reply() for caller in callers]
        assert [(reply.status, reply.fault) for reply in replies] == [(503, "overloaded")] * 2 + [(202, None)]
    api.always(answer(200, "made"))
    postern.restart()
    assert postern.request("PUT", "/api/keyed", headers=KEY).text == "made"
    ends = {run["path"]: Run(postern, run["id"]).end()["state"] for run in list_runs(postern)}
    assert ends == {"/keyless": "cancelled", "/keyed": "done", "/a-while": "done"}
    assert sorted(request.path for request in api.requests[3:]) == ["/a-while", "/keyed"]


def test_an_answer_is_given_only_whole_and_is_there_after_a_kill(api, postern, tmp_path):
    gate = Gate()
    api.script(stream("data: 1\n\n", gate, "data: 2\n\n", headers={"Content-Type": "text/event-stream"}))
    postern.start(store=str(tmp_path / "store"), api=WAIT)
    caller = postern.begin("POST", "/api/chat", headers=KEY)
    api.wait_for(1)
    assert only_run(postern).show()["state"] == "running" and not caller.answered()
    gate.open()
    assert caller.reply().text == "data: 1\n\ndata: 2\n\n"
    postern.kill()
    assert postern.restart().post("/api/chat", headers=KEY).text == "data: 1\n\ndata: 2\n\n"
    assert len(api.requests) == 1
