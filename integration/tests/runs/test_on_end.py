"""onEnd: each end of a run queues one notice."""

import base64
import json
import os

import pytest

from harness import answer, eventually, run_postern, stall
from harness.damage import repair
from harness.runs import ASYNC, list_runs, submit

pytestmark = pytest.mark.transports("http1")

STORE_KEY = base64.b64encode(os.urandom(32)).decode()
ALL_STATES = ["done", "failed", "cancelled"]
PARK = answer(429, headers={"Retry-After": 3600})


@pytest.fixture
def app(make_api):
    return make_api("http1")


@pytest.fixture
def settings(api, app):
    """For a Postern whose connection `api` has this policy, and whose function `tell` calls the app."""
    def make(store, functions=None, **policy):
        tell = {"connection": "app", "method": "POST", "path": "/ended"}
        return {"store": store, "functions": {"tell": tell, **(functions or {})},
                "connections": {"api": api.connection(**{"onEnd": "tell", **policy}), "app": app.connection()}}
    return make


def told(app):
    return [json.loads(request.body) for request in app.requests]


def count_notices(postern):
    """A notice is queued in the transaction that ends its run, so none can come later."""
    return len(list_runs(postern, "connection=app"))


def test_the_notice_is_the_run_as_it_is_shown(api, app, postern, store, settings):
    api.script(answer(201), answer(400))
    postern.start(**settings(store))
    for count, key in enumerate(["short", "long" * 8000], 1):
        run = submit(postern, key=key, headers={"Postern-Order": "k"})
        notice = app.wait_for(count)
        assert (notice.method, notice.target) == ("POST", "/ended")
        assert notice.headers["Content-Type"] == "application/json"
        assert notice.body == postern.get(run.path).body
    assert [shown["state"] for shown in told(app)] == ["done", "failed"]
    assert count_notices(postern) == 2


def test_ends_by_a_cancel_a_crash_and_expiry_have_notices(api, app, postern, store, settings):
    api.script(stall(), stall(), PARK)
    configuration = settings(store, onEndStates=ALL_STATES, pauseOn=[429])
    cancelled = submit(postern.start(**configuration))
    api.wait_for(1)
    shown = cancelled.delete().json()
    cancelled.delete()
    eventually(lambda: list_runs(postern, "connection=app&state=done"))
    cut = submit(postern)
    api.wait_for(2)
    postern.kill()
    postern.restart()
    app.wait_for(2, timeout=30)
    expired = submit(postern)
    expired.wait_for("parked")
    postern.reload(**configuration, runs={"maxAgeMs": 1000})
    app.wait_for(3)
    assert told(app) == [shown, cut.show(), expired.show()]
    assert [each["fault"] for each in told(app)] == [None, "outcome_unknown", "run_expired"]
    assert count_notices(postern) == 3


def test_only_the_listed_states_of_runs_under_that_policy_have_notices(api, app, postern, tmp_path, settings):
    quiet = {"connection": "api", "method": "POST", "path": "/quiet", "onEnd": None}
    picky = {"connection": "api", "method": "POST", "path": "/picky", "onEndStates": ["failed"]}
    postern.start(**settings(tmp_path / "store", {"quiet": quiet, "picky": picky}))
    assert postern.post("/api/direct").status == 200
    submit(postern, headers={"Postern-Not-Before": 60}).delete()
    for target in "/_fn/quiet", "/api/quiet", "/_fn/picky", "/api/picky":
        submit(postern, target=target).end()
    assert count_notices(postern) == 0
    api.script(answer(400))
    failed = submit(postern, target="/api/picky")
    assert json.loads(app.wait_for(1).body)["id"] == failed.id


def test_a_notice_causes_none_and_each_end_has_a_key_of_its_own(api, app, postern, store, settings):
    api.script(answer(400))
    app.script(answer(400))
    run = submit(postern.start(**settings(store), defaults={"onEnd": "tell"}))
    eventually(lambda: list_runs(postern, "connection=app&state=failed"))
    assert postern.post("/_runs/replay?connection=app").json()["replayed"] == 1
    app.wait_for(2)
    run.replay()
    eventually(lambda: len(list_runs(postern, "connection=app&state=done")) == 2)
    first, again, second = app.requests
    assert first.key == again.key != second.key
    assert [(shown["id"], shown["state"]) for shown in told(app)] == [(run.id, "failed")] * 2 + [(run.id, "done")]
    assert count_notices(postern) == 2


def test_a_full_store_still_ends_a_run_and_sends_its_notice(api, app, postern, store, settings):
    api.script(answer(200, b"x" * 1_200_000))
    run = submit(postern.start(**settings(store, onEndStates=ALL_STATES), runs={"maxBytes": 1 << 20}),
                 headers={"Postern-Not-Before": 60})
    submit(postern)
    app.wait_for(1)
    assert postern.post("/api/more", headers=ASYNC).fault == "store_unavailable"
    assert run.delete().status == 200
    assert json.loads(app.wait_for(2).body)["id"] == run.id


def test_a_run_that_was_accepted_before_the_setting_has_its_notice(api, app, postern, tmp_path, settings):
    store = tmp_path / "store"
    run = submit(postern.start(**settings(store, onEnd=None)), headers={"Postern-Not-Before": 60})
    postern.reload(**settings(store, onEndStates=["cancelled"]))
    assert told(app) == [] and run.delete().json() == json.loads(app.wait_for(1).body)


def test_a_notice_waits_for_a_function_that_the_configuration_lacks(api, app, postern, store, settings):
    configuration = settings(store, onEndStates=ALL_STATES)
    run = submit(postern.start(**configuration), headers={"Postern-Not-Before": 60})
    postern.stop()
    postern.start(store=store, connections={"other": api.connection()})
    shown = run.delete().json()
    assert [notice["state"] for notice in list_runs(postern, "connection=app")] == ["queued"]
    postern.reload(**configuration)
    notice = app.wait_for(1)
    assert (notice.target, json.loads(notice.body)) == ("/ended", shown)


def test_runs_that_a_repair_fails_have_their_notices_at_the_next_start(app, postern, tmp_path, settings):
    store = tmp_path / "store"
    postern.start(**settings(store), storeKey=STORE_KEY)
    runs = [submit(postern, headers={"Postern-Not-Before": 60}) for _ in range(260)]
    postern.stop()
    submit(postern.restart(), headers={"Postern-Not-Before": 60})
    postern.kill()
    (store / "postern.db-wal").unlink()
    repair(store)
    postern.restart()
    app.wait_for(len(runs))
    assert {(shown["id"], shown["fault"]) for shown in told(app)} >= {(run.id, "outcome_unknown") for run in runs}
    postern.stop()
    postern.restart()
    submit(postern).end()
    assert count_notices(postern) == len(list_runs(postern, "connection=api"))


def test_cancelling_many_tells_of_each_and_starts_none(api, app, postern, store, settings):
    api.script(stall())
    postern.start(**settings(store, onEndStates=ALL_STATES))
    runs = [submit(postern, headers={"Postern-Order": "k"}) for _ in range(260)]
    api.wait_for(1)
    assert runs[-1].show()["waitingFor"] == "order"
    assert postern.post("/_runs/cancel?connection=api").json() == {"cancelled": len(runs)}
    assert count_notices(postern) == len(runs)
    assert submit(postern, headers={"Postern-Order": "k"}).outcome() == ("done", 200)
    assert len(api.requests) == 2


def test_tenants_have_their_own_order_keys_and_a_deletion_tells_of_each_run(api, app, postern, store, settings):
    api.script(PARK)
    configuration = settings(store, onEndStates=ALL_STATES, pauseOn=[429], tenants={},
                             headers={"X-Account": {"tenant": "account"}})
    postern.start(**configuration, storeKey=STORE_KEY)

    def add(tenant):
        assert postern.put(f"/_tenants/api/{tenant}", json.dumps({"account": tenant})).status == 201

    def hand_over(tenant):
        return submit(postern, headers={"Postern-Order": "k", "Postern-Tenant": tenant})

    add("acme")
    add("bolt")
    parked, blocked = hand_over("acme"), hand_over("acme")
    parked.wait_for("parked")
    other = hand_over("bolt")
    assert other.outcome() == ("done", 200)
    assert postern.delete("/_tenants/api/acme").status == 204
    app.wait_for(3)
    assert {(shown["id"], shown["tenant"], shown["state"]) for shown in told(app)} == {
        (other.id, "bolt", "done"), (parked.id, "acme", "cancelled"), (blocked.id, "acme", "cancelled")}
    add("acme")
    assert hand_over("acme").outcome() == ("done", 200)
    assert len(api.requests) == 3


def test_a_notice_and_an_order_key_are_sealed(api, app, postern, tmp_path, settings):
    store = tmp_path / "store"
    postern.start(**settings(store), storeKey=STORE_KEY)
    submit(postern, key="the-callers-key", headers={"Postern-Order": "the-order-key"})
    assert b"the-callers-key" in app.wait_for(1).body
    postern.stop()
    stored = b"".join(file.read_bytes() for file in store.iterdir())
    assert b"tell" in stored and not any(text in stored for text in (b"the-callers-key", b"the-order-key", b"/ended"))


@pytest.mark.parametrize("change, complaint", [
    ({"defaults": {"onEnd": "tel"}}, 'defaults.onEnd: must be a name under "functions"; did you mean "tell"?'),
    ({"defaults": {"onEnd": "by-id"}}, 'defaults.onEnd: cannot be "by-id": its path has a {parameter}'),
    ({"defaults": {"onEnd": "of-tenants"}}, 'cannot be "of-tenants": its connection has "tenants"'),
    ({"defaults": {"onEnd": ["tell"]}}, "must be a function's name, or null"),
    ({"defaults": {"onEndStates": ["parked"]}}, 'onEndStates[0]: must be "done", "failed" or "cancelled"'),
    ({"defaults": {"onEnd": "tell"}, "store": None}, "defaults.onEnd: needs a store"),
])
def test_a_wrong_setting_is_refused_with_the_cause(tmp_path, change, complaint):
    functions = {name: {"connection": connection, "method": "POST", "path": path} for name, connection, path in [
        ("tell", "app", "/ended"), ("by-id", "app", "/ended/{id}"), ("of-tenants", "shop", "/ended")]}
    connections = {"app": {"baseUrl": "http://127.0.0.1:1"}, "shop": {"baseUrl": {"tenant": "url"}, "tenants": {}}}
    document = {"store": "store", "storeKey": STORE_KEY,
                "connections": connections, "functions": functions, **change}
    file = tmp_path / "postern.json"
    file.write_text(json.dumps({key: value for key, value in document.items() if value}))
    result = run_postern("check", "--config", file)
    assert result.returncode != 0 and complaint in result.stderr, result.stderr
