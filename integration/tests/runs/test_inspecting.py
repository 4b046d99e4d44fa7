"""A run's asks, its request, why it waits, finding it by its keys, and steering many."""

import base64
import gzip
import json
import os
import random
import urllib.parse

import pytest

from harness import answer, hang_up_after_request, stall, stream
from harness.metrics import Metrics
from harness.runs import list_runs, said_at_once, submit

pytestmark = pytest.mark.transports("http1")

LATER = answer(429, "slow down", {"Retry-After": 3600})
NO_LIMITS = {"circuit": False, "retry": {"times": 10, "baseMs": 1, "maxMs": 1}}


def asks(run):
    return run.postern.get(f"{run.path}/asks").json()["asks"]


def story(run):
    return [(ask.get("status") or ask["fault"], ask.get("body")) for ask in asks(run)]


def found(postern, **filters):
    return [run["id"] for run in list_runs(postern, urllib.parse.urlencode(filters))]


def stored_bytes(postern):
    return Metrics(postern).value("store_used_bytes")


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "store")


def test_asks_are_told_over_rounds_and_replays(api, postern, store):
    api.script(said_at_once(503, "busy"), hang_up_after_request(), answer(200, json={"ok": False}),
               answer(200, "fine"), answer(201))
    postern.start(store=store, api={"retry": {"times": 1}, "redeliverMs": [1],
                                    "treat": [{"at": "/ok", "is": False, "as": 400}]})
    run = submit(postern, "PUT")
    assert run.outcome() == ("failed", "unexpected_status")
    assert run.show()["outcomeUnknown"] and run.show()["endedAt"] >= run.show()["createdAt"]
    told = [{name: ask[name] for name in ask.keys() - {"number", "body"}} for ask in asks(run)]
    assert told == postern.log.wait_for("audit", id=run.id)["asks"] and told[2]["treatedAs"] == 400

    run.replay()
    assert run.outcome() == ("done", 200) and not run.show()["outcomeUnknown"]
    assert run.replay().fault == "run_conflict"
    again = postern.post(f"{run.path}/replay?done=true")
    assert (again.status, again.json()["endedAt"], again.json()["outcomeUnknown"]) == (202, None, False)
    assert run.outcome() == ("done", 201)
    assert story(run) == [(503, "busy"), ("upstream_closed", None), (200, '{"ok": false}'), (200, None), (201, None)]
    assert [ask["number"] for ask in asks(run)] == [1, 2, 3, 4, 5]
    assert len({request.key for request in api.requests}) == 1


def test_the_last_fifty_asks_are_kept_and_count_against_the_store(api, postern, store):
    api.script(*[said_at_once(503, f"try {number}") for number in range(1, 71)], answer(200))
    postern.start(store=store, api={**NO_LIMITS, "redeliverMs": [0] * 7})
    run = submit(postern, "PUT")
    assert run.outcome() == ("done", 200)
    assert story(run) == [(503, f"try {number}") for number in range(22, 71)] + [(200, None)]
    assert 50 * 1024 < stored_bytes(postern) < 52 * 1024
    run.delete()
    assert stored_bytes(postern) == 0


def test_a_walk_has_the_asks_of_all_its_pages_and_is_not_replayed_once_done(api, postern, store):
    api.script(answer(json=[1], headers={"Link": '</rows?page=2>; rel="next"'}),
               said_at_once(503, "busy"), answer(json=[2]))
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}}
    postern.start(store=store, functions={"rows": walk})
    run = submit(postern, "GET", "/_fn/rows")
    assert run.outcome() == ("done", 200)
    assert story(run) == [(200, None), (503, "busy"), (200, None)]
    assert postern.post(f"{run.path}/replay?done=true").fault == "run_conflict"


def test_an_ask_is_told_once_it_has_ended_or_was_cut(api, postern, store):
    api.script(said_at_once(429, "busy"), stall(), stall(), answer(200))
    postern.start(store=store)
    unsafe = submit(postern)
    api.wait_for(2)
    safe = submit(postern, "PUT")
    api.wait_for(3)
    assert (story(unsafe), story(safe)) == ([(429, "busy")], [])
    assert (unsafe.show()["outcomeUnknown"], unsafe.show()["waitingFor"]) == (False, None)
    postern.kill()
    postern.restart()
    assert (unsafe.outcome(), safe.outcome()) == (("failed", "outcome_unknown"), ("done", 200))
    assert story(unsafe) == [(429, "busy"), ("outcome_unknown", None)] and unsafe.show()["outcomeUnknown"]
    assert story(safe) == [("outcome_unknown", None), (200, None)]


def test_a_failed_answer_is_text_whatever_its_bytes(api, postern, folder):
    noise = random.Random(1).randbytes(900).replace(b"\x1f", b"")
    api.script(said_at_once(503, "x" + "é" * 2000), said_at_once(503, noise),
               said_at_once(503, gzip.compress(b"z" * 10**6), {"Content-Encoding": "gzip"}),
               said_at_once(503, b"\x1b\x03", {"Content-Encoding": "br"}),
               stream("late", 0.05, " body", status=404))
    run = submit(postern.start(store=folder, api=NO_LIMITS), "PUT")
    run.end()
    long, binary, zipped, unreadable, late = [body for _, body in story(run)]
    assert (long, zipped, unreadable, late) == ("x" + "é" * 511, "z" * 1024, None, "late body")
    assert [c for c in binary if c.isascii()] == [chr(byte) for byte in noise if 0 < byte < 128]


def test_an_answer_that_echoes_a_credential_is_kept_without_it(api, postern, folder):
    secrets = {"TOKEN": "tok/en+0123456789=", "KEY": "header-key-abcdef", "QUERY": "q&uery key", "PASSWORD": "hunter22"}
    hook = "T0123456789abcdefHOOK"

    def echo(request):
        said = json.dumps([request.target, request.headers["Authorization"], request.headers.get("X-Api-Key")])
        forms = [said, said.replace("/", "\\/").replace("=", "\\u003d"), urllib.parse.quote(said), secrets["PASSWORD"]]
        return answer(400, " ".join(forms) if "echo" in request.path else "." * 1015 + secrets["TOKEN"])
    api.handle(echo)
    postern.start(store=folder, env=secrets, connections={
        "api": api.connection(f"/{hook}", auth={"type": "bearer", "token": {"env": "TOKEN"}},
                              headers={"X-Api-Key": {"env": "KEY"}}, query={"key": {"env": "QUERY"}}),
        "basic": api.connection(auth={"type": "basic", "username": "user", "password": {"env": "PASSWORD"}})})
    runs = [submit(postern, target=target) for target in ("/api/echo", "/basic/echo", "/api/at-the-cut")]
    [bearer], [basic], [at_cut] = [[body for _, body in story(run)] for run in runs if run.end()]
    assert bearer.startswith('["/***/echo?key=***", "***", "***"]')
    assert not any(part in bearer for part in ["0123456789", "abcdef", "HOOK"])
    assert "hunter22" not in basic and base64.b64encode(b"user:hunter22").decode()[:12] not in basic
    assert at_cut == "." * 1015 + "***"


def test_the_request_is_shown_as_it_was_handed_over_but_for_credentials(api, postern, store):
    sent = {"Content-Type": "text/html", "X-Tag": "a", "Authorization": "Bearer mine", "x-tag": "b",
            "Cookie": "s=1", "X-Api-Key": "k"}
    postern.start(store=store, api={"headers": {"X-Ours": "added"}})
    run = submit(postern, "POST", "/api/orders?api%5Fkey=k&page=2&&sig=s", b"\x00<b>\xff", sent, key="order-1")
    shown = postern.get(f"{run.path}/request").json()
    assert shown == {"method": "POST", "target": "/orders?api%5Fkey=***&page=2&&sig=***", "bodyBytes": 5, "headers": {
        "Content-Type": "text/html", "X-Tag": "a, b", "Authorization": "***", "Cookie": "***", "X-Api-Key": "***",
        "Idempotency-Key": "order-1"}}
    assert (run.show()["method"], run.show()["path"]) == ("POST", "/orders")
    body = postern.get(f"{run.path}/request/body")
    assert (body.body, body.headers["Content-Security-Policy"]) == (b"\x00<b>\xff", "sandbox")
    for content in [os.urandom(700_000), b""]:
        assert postern.get(f"{submit(postern, body=content or None).path}/request/body").body == content


def test_runs_are_found_by_either_key(api, postern, store):
    postern.start(store=store, connections={"api": api.connection(), "other": api.connection(listen="127.0.0.1:0")})
    order = {"Postern-Order": "cart 7"}
    first, twin = submit(postern, key="a&b", headers=order), submit(postern, target="/other/x", key="a&b")
    keyless, last = submit(postern, headers=order), submit(postern, key="c", headers=order)
    made_key = keyless.end()["idempotencyKey"]
    assert made_key in [request.key for request in api.requests]
    assert found(postern, idempotencyKey="a&b") == [first.id, twin.id]
    assert found(postern, idempotencyKey="a&b", connection="other") == [twin.id]
    assert found(postern, idempotencyKey="a&b", order="cart 7") == [first.id]
    assert found(postern, idempotencyKey=made_key) == [keyless.id]
    assert found(postern, order="cart 7", limit=1) == [first.id, keyless.id, last.id]
    assert found(postern, order="cart 7", state="failed") == []
    assert found(postern, idempotencyKey=first.id) == found(postern, idempotencyKey=b"\x00\xff" * 18) == []

    own = postern.address_of("other")
    assert [run["id"] for run in postern.get("/_runs?idempotencyKey=a%26b", to=own).json()["runs"]] == [twin.id]
    for path in ["/asks", "/request", "/request/body"]:
        assert postern.get(first.path + path, to=own).fault == "unknown_run"
        assert postern.get(twin.path + path, to=own).status == 200
    assert postern.post(f"{first.path}/replay?done=true", to=own).fault == "unknown_run"
    assert postern.post("/_runs/cancel?connection=api", to=own).fault == "unknown_connection"


def test_all_unfinished_runs_of_a_connection_are_cancelled(api, postern, store):
    api.handle(lambda request: {"/done": answer(200), "/parked": LATER}.get(request.path, stall()))
    postern.start(store=store, connections={"api": api.connection(pauseOn=[429]), "other": api.connection()})
    done, parked, other = (submit(postern, target=target) for target in ("/api/done", "/api/parked", "/other/x"))
    done.end(), parked.wait_for("parked")
    with postern.connect() as caller:
        for _ in range(300):
            caller.request("POST", "/api/line", headers={"Prefer": "respond-async", "Postern-Order": "one"})
    api.wait_for(4)
    for query in ["", "?connection=api&tenant="]:
        assert postern.post(f"/_runs/cancel{query}").fault == "bad_request"
    assert postern.post("/_runs/cancel?connection=api&tenant=nobody").json() == {"cancelled": 0}
    assert postern.post("/_runs/cancel?connection=api").json() == {"cancelled": 301}
    assert len(found(postern, state="cancelled")) == 301
    assert (done.show()["state"], other.show()["state"], len(api.requests)) == ("done", "running", 4)
    assert postern.post("/_runs/cancel?connection=other").json() == {"cancelled": 1}


def test_a_run_says_what_it_waits_for(api, issuer, postern, folder):
    api.handle(lambda request: {"/ok": answer(200), "/later": LATER, "/down": answer(503)}.get(request.path, stall()))
    issuer.always(stall())
    connections = {name: api.connection(**settings) for name, settings in {
        "api": {}, "pause": {"pauseOn": [429], "pauseScope": "connection"},
        "repeat": {"retry": {"baseMs": 30000}}, "window": {"environment": "small"},
        "circuit": {"retry": {"times": 0}, "circuit": {"failures": 1, "openMs": 60000}, "redeliverMs": [60000]},
        "pace": {"pace": {"limit": 1, "ms": 20000}}, "max": {"maxConnections": 1}, "token": {"auth": issuer.auth()},
    }.items()}
    function = {"connection": "api", "path": "/ok", "method": "POST"}
    settings = {"store": folder, "environments": {"small": {"window": {"limit": 1}}}, "shutdown": {"graceMs": 0}}
    postern.start(connections=connections, functions={"f": function}, **settings)

    def check(target, state, reason, headers=None):
        run = submit(postern, "PUT", target, headers=headers)
        run.wait_for(state, waitingFor=reason)
        return run
    check("/pause/later", "parked", "pause"), check("/pause/ok", "queued", "pause")
    check("/repeat/down", "running", "repeat")
    check("/window/ok", "done", None), check("/window/ok", "queued", "window")
    check("/circuit/down", "parked", "redelivery"), check("/circuit/ok", "queued", "circuit")
    check("/pace/ok", "done", None), check("/pace/ok", "running", "pace")
    check("/max/stall", "running", None), check("/max/ok", "queued", "max_connections")
    check("/token/ok", "running", "token")
    delayed = check("/_fn/f", "parked", "not_before", {"Postern-Not-Before": 3600, "Postern-Order": "k"})
    check("/api/ok", "queued", "order", {"Postern-Order": "k"})
    removed = check("/window/ok", "queued", "window")

    del connections["window"]
    postern.reload(connections=connections, functions={}, runs={"slots": 1}, **settings)
    assert (delayed.show()["waitingFor"], removed.show()["waitingFor"]) == ("function", "connection")
    check("/repeat/ok", "queued", "slot")


def test_an_empty_filter_is_refused_and_does_not_stand_for_all_runs(api, postern, tmp_path):
    postern.start(store=str(tmp_path / "store"))
    run = submit(postern)
    run.end()
    for method, target in [("GET", "?idempotencyKey="), ("GET", "?order"), ("POST", "/replay?connection="),
                           ("DELETE", "?state=done&connection="), ("DELETE", "?state=done&tenant=")]:
        assert postern.request(method, f"/_runs{target}").fault == "bad_request", target
    assert run.show()["state"] == "done"
