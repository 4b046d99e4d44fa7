"""A call becomes a run: the 202, what reaches the API, and the same run for the same key."""

import datetime
import os

import pytest

from harness import Gate, answer, held
from harness.runs import ASYNC, list_runs, submit

pytestmark = pytest.mark.transports("http1")


def test_a_run_is_answered_202_before_the_api_answers(api, postern, store):
    gate = Gate()
    api.script(held(gate))
    reply = postern.start(store=store).post("/api/orders", "one", ASYNC)
    run = reply.json()
    assert (reply.status, reply.attempts) == (202, 0)
    assert reply.headers["Location"] == f"/_runs/{run['id']}" == f"/_runs/{reply.headers['Postern-Id']}"
    age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.fromisoformat(run.pop("createdAt"))
    assert abs(age.total_seconds()) < 60
    assert run == {"id": run["id"], "connection": "api", "function": None, "state": "queued", "attempts": 0,
                   "treatedAs": None, "tenant": None, "method": "POST", "path": "/orders", "order": None,
                   "waitingFor": "slot", "outcomeUnknown": False, "endedAt": None,
                   "status": None, "fault": None, "idempotencyKey": api.wait_for(1).key, "wakeAt": None,
                   "pages": 0, "items": 0, "kept": None}
    assert postern.get(reply.headers["Location"]).json()["state"] == "running"
    gate.open()


@pytest.mark.transports("http1", "h2")
def test_the_request_and_the_answer_are_kept_faithfully(api, postern, store):
    cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Note", "")]
    api.script(answer(201, b"\x00made\xff", cookies))
    sent = [("Prefer", "respond-async, return=minimal"), ("X-Tag", "a: b"), ("X-Tag", "\xe9"), ("X-Empty", "")]
    reply = postern.start(store=store).post("/api/a%2Fb?z=1&z=%FF", b"\x00\n\xff", sent)
    request = api.wait_for(1)
    assert (request.method, request.target, request.body) == ("POST", "/a%2Fb?z=1&z=%FF", b"\x00\n\xff")
    assert request.headers.get_all("X-Tag") == ["a: b", "\xe9"]
    assert (request.headers["X-Empty"], request.headers["Prefer"]) == ("", "return=minimal")

    run = postern.get(reply.headers["Location"], headers={"Prefer": "wait=10"}).json()
    assert (run["state"], run["status"], run["attempts"]) == ("done", 201, 1)
    response = postern.get(reply.headers["Location"] + "/response")
    assert (response.status, response.body) == (201, b"\x00made\xff")
    assert (response.headers.get_all("Set-Cookie"), response.headers["X-Note"]) == (["a=1", "b=2"], "")


@pytest.mark.parametrize("size", [0, 2048, 2049, 128 * 1024, 3_000_001])
def test_bodies_of_any_size_go_whole_both_ways(api, postern, store, size):
    sent, answered = os.urandom(size), os.urandom(size)
    api.script(answer(200, answered))
    run = submit(postern.start(store=store), body=sent)
    assert run.outcome() == ("done", 200)
    assert (api.requests[0].body, api.requests[0].headers["Content-Length"]) == (sent, str(size))
    assert run.response().body == answered


def test_async_makes_every_call_a_run(api, postern, store):
    functions = {"order": {"connection": "api", "method": "GET", "path": "/orders/{id}"}}
    postern.start(store=store, api={"async": True}, functions=functions)
    assert postern.get("/api/orders").status == 202
    assert postern.get("/_fn/order?id=7").json()["function"] == "order"
    api.wait_for(2)
    assert {request.target for request in api.requests} == {"/orders", "/orders/7"}


def test_without_a_store_a_run_is_a_bad_request(api, postern):
    for reply in postern.post("/api/orders", headers=ASYNC), postern.get("/_runs"), postern.get("/_audit"):
        assert reply.fault == "bad_request" and "store" in reply.json()["detail"]
    assert not api.requests


def test_the_same_key_gives_the_same_run_even_after_a_restart(api, postern, store):
    postern.start(store=store)
    callers = [postern.begin("POST", "/api/orders", "one", {**ASYNC, "Idempotency-Key": "k"}) for _ in range(8)]
    ids = {caller.reply().json()["id"] for caller in callers}
    run = submit(postern, body="one", key="k")
    run.end()
    again = postern.restart().post("/api/orders", "one", {**ASYNC, "Idempotency-Key": "k"})
    assert ids == {run.id} == {again.json()["id"]} == {again.headers["Postern-Id"]}
    assert (again.status, again.json()["state"]) == (202, "done")
    assert [request.key for request in api.requests] == ["k"]


def test_the_same_key_with_another_request_is_refused(api, postern, store):
    large = os.urandom(1_000_000)
    submit(postern.start(store=store), body=large + b"a", key="k").end()
    for method, target, body in [("PUT", "/api/orders", large + b"a"), ("POST", "/api/orders?x", large + b"a"),
                                 ("POST", "/api/orders", large + b"b")]:
        reply = postern.request(method, target, body, {**ASYNC, "Idempotency-Key": "k"})
        assert (reply.status, reply.fault) == (422, "key_reused")
    assert len(list_runs(postern)) == len(api.requests) == 1


def test_a_key_belongs_to_one_connection(api, postern, store):
    postern.start(store=store, connections={"a": api.connection(), "b": api.connection()})
    assert submit(postern, target="/a/x", key="k").id != submit(postern, target="/b/x", key="k").id


def test_a_body_past_stored_bytes_is_refused(api, postern, store):
    postern.start(store=store, limits={"storedBytes": 5000})
    assert postern.post("/api/orders", b"x" * 5001, ASYNC).status == 413
    assert submit(postern, body=b"x" * 5000).outcome() == ("done", 200)
    assert len(list_runs(postern)) == len(api.requests) == 1


def test_an_answer_past_stored_bytes_is_kept_cut_and_says_so(api, postern, store):
    api.script(answer(200, b"x" * 90_000), answer(200, b"x" * 5000))
    postern.start(store=store, limits={"storedBytes": 5000})
    for mark in "true", None:
        run = submit(postern)
        run.end()
        kept = run.response("?partial=true")
        assert (kept.body, kept.headers.get("Postern-Truncated")) == (b"x" * 5000, mark)


def test_links_in_a_stored_answer_lead_through_postern(api, postern, store):
    api.script(answer(201, headers={"Location": f"{api.url}/v2/orders/7?key=secret&x=1"}))
    connection = api.connection("/v2", query={"key": "secret"}, listen="127.0.0.1:0")
    postern.start(store=store, connections={"api": connection})
    run = submit(postern)
    run.end()
    assert run.response().headers["Location"] == f"{postern.url}/api/orders/7?x=1"
    own = postern.address_of("api")
    assert postern.get(f"{run.path}/response", to=own).headers["Location"] == f"http://{own}/orders/7?x=1"
    assert postern.get(f"http://api{run.path}/response").headers["Location"] == "http://api/orders/7?x=1"
