"""Postern-Order and Postern-Not-Before."""

import datetime
import time

import pytest

from harness import Clock, Gate, answer, eventually, held, stall
from harness.runs import ASYNC, list_runs, ordered, sent, submit

pytestmark = pytest.mark.transports("http1")

PARK = answer(429, headers={"Retry-After": 3600})


def let_others_pass(postern):
    """Whatever could start before this call has started after it."""
    assert submit(postern, target="/api/other").outcome() == ("done", 200)


def instant(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def test_a_key_waits_through_repeats_parks_and_redelivery_while_others_flow(api, postern, store):
    gate = Gate()
    api.script(held(gate, answer(503)), answer(), answer(), answer(), answer(),
               answer(429, headers={"Retry-After": 0.05}), answer(503), answer(503))
    policy = api.connection(pauseOn=[429], retry={"times": 1}, redeliverMs=[20, 20])
    postern.start(store=store, connections={"api": policy, "twin": api.connection()})
    runs = [ordered(postern, name, method="PUT") for name in "abc"]
    api.wait_for(1)
    ordered(postern, "other-key", "K").end()
    submit(postern, target="/twin/other-connection", headers={"Postern-Order": "k"}).end()
    let_others_pass(postern)
    let_others_pass(postern)
    assert [run.show()["state"] for run in runs] == ["running", "queued", "queued"]
    gate.open()
    assert [run.outcome() for run in runs] == [("done", 200)] * 3
    assert sent(api) == ["a", "other-key", "other-connection", "other", "other", "a", "a", "a", "a", "b", "c"]
    assert not any("Postern-Order" in request.headers for request in api.requests)


def test_a_key_waits_for_all_pages_of_a_walk(api, postern, store):
    gate = Gate()
    pages = [answer(json=[page], headers={"Link": f'</rows?page={page}>; rel="next"'}) for page in (1, 2)]
    api.script(held(gate, pages[0]), pages[1], answer(json=[3]))
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}}
    postern.start(store=store, functions={"rows": walk})
    submit(postern, "GET", "/_fn/rows", headers={"Postern-Order": "k"})
    after = ordered(postern, "after")
    gate.open()
    after.end()
    assert sent(api) == ["rows", "rows", "rows", "after"]


def test_every_kind_of_end_releases_the_next(api, postern, store):
    api.script(answer(400), stall(), stall(), stall(), PARK)
    postern.start(store=store, api={"pauseOn": [429]})
    refused, cancelled, cut, resent, last = (
        ordered(postern, name, method="PUT" if name == "resent" else "POST")
        for name in ("refused", "cancelled", "cut", "resent", "last"))
    api.wait_for(2)
    cancelled.delete()
    api.wait_for(3)
    postern.kill()
    postern.restart()
    api.wait_for(4, timeout=30)
    postern.stop()
    postern.restart()
    resent.wait_for("parked")
    postern.reload(store=store, api={"pauseOn": [429]}, runs={"maxAgeMs": 1000})
    # The last is older than maxAgeMs by now, but its age counts from its release.
    assert [run.outcome() for run in (refused, cancelled, cut, resent, last)] == [
        ("failed", "unexpected_status"), ("cancelled", None), ("failed", "outcome_unknown"), ("failed", "run_expired"),
        ("done", 200)]
    assert sent(api) == ["refused", "cancelled", "cut", "resent", "resent", "last"]


def test_cancelling_a_blocked_run_releases_nobody(api, postern, store):
    api.script(PARK)
    postern.start(store=store, api={"pauseOn": [429]})
    first, second, third, fourth = (ordered(postern, name) for name in "abcd")
    first.wait_for("parked")
    assert [second.delete().status, second.delete().status, fourth.delete().status] == [200, 204, 200]
    let_others_pass(postern)
    assert third.show()["state"] == "queued"
    assert postern.post("/api/e", headers={**ASYNC, "Postern-Order": "k"}).json()["waitingFor"] == "order"
    assert postern.post("/api/f", headers={**ASYNC, "Postern-Order": "j"}).json()["waitingFor"] != "order"
    api.wait_for(3)
    first.delete()
    assert (third.outcome(), sent(api)[:4]) == (("done", 200), ["a", "other", "f", "c"])


def test_replayed_runs_go_to_the_back_in_their_own_order(api, postern, store):
    gate = Gate()
    api.script(*[answer(400)] * 4, held(gate))
    postern.start(store=store)
    runs = [ordered(postern, name) for name in "abcdef"]
    api.wait_for(5)
    assert runs[2].replay().status == 202
    assert postern.post("/_runs/replay").json() == {"replayed": 3, "skipped": 0}
    last = ordered(postern, "g")
    gate.open()
    last.end()
    assert "".join(sent(api)) == "abcde" "f" "c" "abd" "g"


def test_a_run_that_is_replayed_into_an_empty_line_starts(api, postern, store):
    api.script(answer(400))
    run = ordered(postern.start(store=store), "a")
    run.end()
    run.replay()
    assert run.outcome() == ("done", 200)


def test_a_delayed_run_is_parked_until_its_time_and_holds_its_key(api, postern, store):
    postern.start(store=store, runs={"maxAgeMs": 1000})
    began = time.monotonic()
    late = ordered(postern, "late", headers={"Postern-Not-Before": "1.2"})
    behind = ordered(postern, "behind")
    later = ordered(postern, "later", headers={"Postern-Not-Before": "1.4"})
    for run, seconds in (late, 1.2), (later, 1.4):
        shown = run.show()
        assert shown["state"] == "parked"
        assert seconds - 0.2 < instant(shown["wakeAt"]) - instant(shown["createdAt"]) <= seconds + 0.01
    assert [run.outcome() for run in (late, behind, later)] == [("done", 200)] * 3
    assert sent(api) == ["late", "behind", "later"]
    assert api.requests[0].at - began >= 1.195 and api.requests[2].at - began >= 1.395


def test_a_delay_outlasts_a_restart_and_is_no_age(api, postern, tmp_path):
    clock = Clock(postern)
    postern.start(store=tmp_path / "store", env=clock.environment, runs={"maxAgeMs": 3_600_000})
    month = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=-5))) + datetime.timedelta(days=30)
    run = submit(postern, headers={"Postern-Not-Before": month.isoformat(timespec="milliseconds")})
    assert instant(run.show()["wakeAt"]) == pytest.approx(month.timestamp(), abs=0.002)
    postern.stop()
    clock.set(29 * 86400)
    postern.restart()
    let_others_pass(postern)
    assert run.show()["state"] == "parked"
    assert postern.admin("/status").json()["runs"]["oldestAgeMs"] == 0
    clock.advance(86400 + 60)
    assert run.outcome() == ("done", 200)


def test_a_time_in_the_past_means_now(api, postern, tmp_path):
    postern.start(store=tmp_path / "store", runs={"maxAgeMs": 60_000})
    for past in "0", "-3.5", "2001-02-03T04:05:06Z", "2016-12-31t23:59:60z", "1960-01-01 00:00:00.123456+05:30":
        reply = postern.post("/api/x", headers={**ASYNC, "Postern-Not-Before": past})
        assert (reply.json()["state"], reply.json()["wakeAt"]) == ("queued", None), past
    eventually(lambda: len(list_runs(postern, "state=done")) == 5)


def test_headers_that_cannot_be_obeyed_are_refused_with_the_cause(api, postern, tmp_path):
    postern.start(store=tmp_path / "store")
    unreadable = ["", "soon", "1e3", "5s", "2030-01-01", "2030-01-01T00:00:00", "27-01-01T00:00:00Z",
                  "2027-02-30T00:00:00Z", "Wed, 21 Oct 2015 07:28:00 GMT"]
    cases = [("Postern-Not-Before", text, "RFC 3339") for text in unreadable] + [
        ("Postern-Not-Before", str(367 * 86400), "a year"), ("Postern-Not-Before", "9" * 80, "a year"),
        ("Postern-Not-Before", "1900000000", "no epoch time"), ("Postern-Not-Before", "9999-01-01T00:00:00Z", "a year"),
        ("Postern-Order", "", "1 to 256 bytes"), ("Postern-Order", "k" * 257, "1 to 256 bytes"),
        ("Postern-Ordr", "k", "did you mean Postern-Order")]
    for name, value, cause in cases:
        reply = postern.post("/api/x", headers={**ASYNC, name: value})
        assert reply.fault == "bad_request" and cause in reply.json()["detail"], (value, reply)
    for name in "Postern-Order", "Postern-Not-Before":
        for target in "/api/x", "/_runs/replay":
            reply = postern.post(target, headers={name: "0"})
            assert reply.fault == "bad_request" and "respond-async" in reply.json()["detail"]
        head = f"POST /api/x HTTP/1.1\r\nHost: localhost\r\nPrefer: respond-async\r\n{name}: 1\r\n{name}: 2\r\n\r\n"
        with postern.connect() as caller:
            caller.send_raw(head.encode())
            assert "given once" in caller.reply().json()["detail"]
    assert (api.requests, list_runs(postern)) == ([], [])
    submit(postern, headers={"Postern-Order": "k" * 256, "Postern-Not-Before": 366 * 86400})


def test_an_idempotency_key_names_one_order_key_and_keeps_its_first_time(api, postern, store):
    postern.start(store=store)
    run = submit(postern, key="i", headers={"Postern-Order": "k", "Postern-Not-Before": 60})
    wake_at = run.show()["wakeAt"]
    assert submit(postern, key="i", headers={"Postern-Order": "k", "Postern-Not-Before": 90}).id == run.id
    for other in {"Postern-Order": "j"}, {}:
        reply = postern.post("/api/orders", headers={**ASYNC, "Idempotency-Key": "i", **other})
        assert reply.fault == "key_reused" and "Postern-Order" in reply.json()["detail"]
    assert [shown["wakeAt"] for shown in list_runs(postern)] == [wake_at]


def test_runs_are_found_by_their_order_key(api, postern, store):
    postern.start(store=store, connections={"api": api.connection(), "twin": api.connection()})
    first, _, _ = submit(postern, key="i", headers={"Postern-Order": "k"}), ordered(postern, "x", "j"), submit(postern)
    twin, last = submit(postern, target="/twin/", headers={"Postern-Order": "k"}), ordered(postern, "last")
    for query, runs in {"order=k&limit=1": [first, twin, last], "order=k&connection=api": [first, last],
                        "order=k&idempotencyKey=i": [first], "order=j&idempotencyKey=i": []}.items():
        assert [shown["id"] for shown in list_runs(postern, query)] == [run.id for run in runs], query
