"""The routes under /_runs and /_audit."""

import time
import uuid

import pytest

from harness import Gate, answer, eventually, hang_up_after_request, held, stall
from harness.runs import ASYNC, Run, list_runs, submit

pytestmark = pytest.mark.transports("http1")


def ids(runs):
    return [run.id if isinstance(run, Run) else run["id"] for run in runs]


def submit_many(postern, target, count):
    """Hands over runs many at a time, and returns their ids."""
    callers = [postern.connect() for _ in range(20)]
    accepted = []
    for _ in range(count // len(callers)):
        for caller in callers:
            caller.send("POST", target, headers=ASYNC)
        accepted += [caller.reply().json()["id"] for caller in callers]
    return accepted


def answer_as_the_path_says(api):
    api.handle(lambda request: answer(int(request.path[1:]), headers={"Retry-After": 3600}))


def test_wait_ends_with_the_run_or_when_its_time_is_up(api, postern, store):
    gate = Gate()
    api.script(held(gate))
    run = submit(postern.start(store=store))
    waiters = [postern.begin("GET", run.path, headers={"Prefer": "wait=3600"}) for _ in range(4)]
    started = time.monotonic()
    assert postern.get(run.path, headers={"Prefer": "wait=1"}).json()["state"] == "running"
    assert time.monotonic() - started >= 1
    waiters.pop().close()
    gate.open()
    assert [waiter.reply().json()["state"] for waiter in waiters] == ["done"] * 3


def test_an_unknown_run_is_a_404_on_every_route(api, postern, store):
    postern.start(store=store)
    for run in Run(postern, uuid.uuid4()), Run(postern, "%00';--"):
        for reply in postern.get(run.path), run.response(), run.items(), run.replay(), run.delete():
            assert (reply.status, reply.fault) == (404, "unknown_run")


def test_a_wrong_request_says_what_is_allowed(api, postern, store):
    run = submit(postern.start(store=store))
    run.end()
    for method, target, hint in [
        ("PUT", run.path, "GET /_runs/ID/asks, "), ("GET", f"{run.path}/nothing", "/response"),
        ("GET", "/_runs?state=finished", "cancelled"), ("GET", "/_runs?limit=0", "1 or more"),
        ("GET", "/_runs?after=x", "whole number"), ("GET", "/_runs?connection=%FF", "name"),
        ("GET", f"{run.path}/items?after=-1", "0 or more"), ("POST", "/_runs/replay?unsafe=yes", "true or false"),
        ("DELETE", "/_runs", "done, failed or cancelled"), ("DELETE", "/_runs?state=queued", "finished"),
        ("DELETE", "/_runs?state=done&conection=other", "state, connection"),
        ("DELETE", "/_runs?state=done&state=failed", "repeated"),
        ("POST", "/_runs//replay", "no such route"),
        ("POST", "/_audit", "GET"), ("GET", "/_audit?since=yesterday", "time"),
    ]:
        reply = postern.request(method, target)
        assert reply.fault == "bad_request" and hint in reply.json()["detail"], (target, reply)
    assert run.show()["state"] == "done"


def test_there_is_no_response_before_the_api_has_answered(api, postern, store):
    api.script(hang_up_after_request())
    run = submit(postern.start(store=store))
    run.end()
    assert (run.response().status, run.response().fault) == (409, "run_conflict")


def test_an_answer_is_kept_though_the_repeat_after_it_got_none(api, postern, store):
    api.script(answer(503, "first"), answer(502, "second"), hang_up_after_request())
    run = submit(postern.start(store=store, api={"retry": {"times": 2}, "redeliverMs": []}), "PUT")
    assert (run.outcome(), run.show()["status"]) == (("failed", "upstream_closed"), 502)
    assert (run.response().status, run.response().body) == (502, b"second")


def test_a_later_answer_replaces_a_large_earlier_one(api, postern, store):
    api.script(answer(429, b"a" * 900_000, {"Retry-After": 0}), answer(200, b"b" * 700_000))
    run = submit(postern.start(store=store, api={"pauseOn": [429]}))
    run.end()
    assert run.response().body == b"b" * 700_000
    assert 700_000 < postern.admin("/status").json()["runs"]["bytes"] < 710_000
    run.delete()
    assert postern.admin("/status").json()["runs"]["bytes"] == 0


def test_runs_are_listed_oldest_first_with_any_filter(api, postern, store):
    answer_as_the_path_says(api)
    postern.start(store=store, connections={name: api.connection(pauseOn=[429]) for name in "ab"})
    states = {200: "done", 400: "failed", 429: "parked"}
    made = [(submit(postern, target=f"/{name}/{status}"), name, state)
            for _ in range(2) for status, state in states.items() for name in "ab"]
    for run, _, state in made:
        run.wait_for(state)
    for name in "", "a", "c":
        for state in "", "done", "parked", "queued":
            wanted = [run for run, its_name, its_state in made if name in ("", its_name) and state in ("", its_state)]
            assert ids(list_runs(postern, f"limit=2&state={state}&connection={name}")) == ids(wanted)
    assert postern.get("/_runs?limit=12").json() == {"runs": [run.show() for run, _, _ in made], "next": None}


def test_replay_queues_a_failed_run_afresh_with_its_key(api, postern, store):
    api.script(answer(500))
    run = submit(postern.start(store=store), body="one")
    run.end()
    reply = run.replay()
    assert (reply.status, reply.json()["state"], reply.json()["fault"]) == (202, "queued", None)
    assert (run.outcome(), run.show()["attempts"]) == (("done", 200), 1)
    assert [(request.key, request.body) for request in api.requests] == [(run.show()["idempotencyKey"], b"one")] * 2
    assert (run.replay().status, run.replay().fault) == (409, "run_conflict")


def test_replaying_all_skips_runs_that_the_api_may_have_acted_on(api, postern, store):
    api.script(answer(400), answer(500), answer(500), hang_up_after_request(), answer(400))
    postern.start(store=store, connections={name: api.connection(retry={"times": 0}) for name in "ab"},
                  defaults={"redeliverMs": []})
    for method, name in ("POST", "a"), ("PUT", "a"), ("POST", "a"), ("POST", "a"), ("POST", "b"):
        assert submit(postern, method, f"/{name}/x").end()["state"] == "failed"
    postern.restart()
    assert postern.post("/_runs/replay?connection=a").json() == {"replayed": 2, "skipped": 2}
    assert postern.post("/_runs/replay").json() == {"replayed": 1, "skipped": 2}
    assert postern.post("/_runs/replay?unsafe=true").json() == {"replayed": 2, "skipped": 0}
    eventually(lambda: len(list_runs(postern, "state=done")) == 5)
    assert len(api.requests) == 10


@pytest.mark.parametrize("status", [201, 303])
def test_replaying_all_skips_an_unsafe_run_whose_success_was_not_expected(api, postern, store, status):
    api.script(answer(status))
    run = submit(postern.start(store=store, api={"expect": [200]}))
    assert run.outcome() == ("failed", "unexpected_status")
    assert postern.post("/_runs/replay").json() == {"replayed": 0, "skipped": 1}


def test_replaying_and_deleting_reach_any_number_of_runs_once(api, postern, store):
    api.always(answer(400))
    submit_many(postern.start(store=store), "/api/x", 300)
    for replayed in False, True:
        eventually(lambda: postern.admin("/status").json()["runs"]["states"]["failed"] == 300)
        if not replayed:
            assert postern.post("/_runs/replay").json() == {"replayed": 300, "skipped": 0}
    assert postern.delete("/_runs?state=failed").json() == {"deleted": 300}
    assert (list_runs(postern), len(api.requests)) == ([], 600)


def test_deleting_many_keeps_to_the_state_and_connection(api, postern, store):
    answer_as_the_path_says(api)
    postern.start(store=store, connections={name: api.connection() for name in "ab"})
    runs = [submit(postern, target=target) for target in ("/a/200", "/a/400", "/b/200")]
    assert [run.end()["state"] for run in runs] == ["done", "failed", "done"]
    assert postern.delete("/_runs?state=done&connection=a").json() == {"deleted": 1}
    assert ids(list_runs(postern)) == ids(runs[1:])


def test_delete_cancels_an_unfinished_run_and_then_deletes_it(api, postern, store):
    api.script(answer(429, headers={"Retry-After": 3600}), stall())
    postern.start(store=store, runs={"slots": 1}, api={"pauseOn": [429]})
    parked, running, queued = submit(postern), submit(postern), submit(postern, key="k")
    ask = api.wait_for(2)
    waiter = postern.begin("GET", running.path, headers={"Prefer": "wait=3600"})
    for run in parked, queued, running:
        reply = run.delete()
        assert (reply.status, reply.json()["state"], reply.json()["wakeAt"]) == (200, "cancelled", None)
    assert waiter.reply().json()["state"] == "cancelled"
    api.wait_until(lambda: ask.abandoned)
    assert queued.replay().fault == "run_conflict"

    assert (queued.delete().status, queued.delete().status) == (204, 404)
    assert submit(postern, key="k").outcome() == ("done", 200)
    assert len(api.requests) == 3


@pytest.mark.parametrize("method", ["PUT", "POST"])
def test_the_ask_that_a_cancel_cuts_counts_as_an_attempt(api, postern, store, method):
    api.script(stall())
    run = submit(postern.start(store=store), method)
    api.wait_for(1)
    assert run.delete().json()["attempts"] == 1


def test_only_keeps_a_cancel_from_deleting_and_a_delete_from_cancelling(api, postern, store):
    api.script(stall())
    run = submit(postern.start(store=store))
    asked = ["both", "finished", "unfinished", "unfinished", "finished"]
    assert [postern.delete(f"{run.path}?only={only}").status for only in asked] == [400, 409, 200, 409, 204]


def test_audit_records_are_stored_and_filtered_newest_first(api, postern, store):
    api.always(answer(500))
    postern.start(store=store, connections={name: api.connection() for name in "ab"})
    for target in "/a/1?secret=x", "/b/2":
        postern.post(target)
        time.sleep(0.002)  # records are timed in milliseconds
    submit(postern, target="/a/3").end()

    def paths(query):
        return [record["path"] for record in postern.get(f"/_audit?{query}").rows()]

    reply = postern.restart().get("/_audit")
    records = reply.rows()
    assert reply.headers["Content-Type"] == "application/x-ndjson" and "secret" not in reply.text
    assert [(record["path"], record["outcome"]) for record in records] == [
        ("/3", "unexpected_status"), ("/2", 500), ("/1", 500)]
    assert (paths("connection=a"), paths("limit=1"), paths("connection=c")) == (["/3", "/1"], ["/3"], [])
    since = records[1]["at"]
    assert paths(f"since={since}") == paths(f"since={since.replace('Z', '+00:00')}") == ["/3", "/2"]
    assert (paths(f"since={since.replace('Z', '-01:00')}"), len(paths("since=1"))) == ([], 3)


def test_a_long_audit_is_streamed_whole(api, postern, store):
    api.always(answer(400))
    accepted = submit_many(postern.start(store=store), "/api/x", 300)
    postern.log.wait_for("audit", count=300)
    assert sorted(ids(postern.get("/_audit?limit=1000").rows())) == sorted(accepted)
    assert len(postern.get("/_audit").rows()) == 100
