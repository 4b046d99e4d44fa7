"""The runs of tenants: whose values they go with, when they wait, and how they share slots and windows."""

import base64
import collections
import hmac

import pytest

from harness import Clock, Gate, answer, eventually, held, stall
from harness.runs import list_runs, submit

from .shops import add, plain_http, sent, settings, value

pytestmark = plain_http

EVENT = {"profile": "event"}


def window(limit, ms=3_600_000):
    return {"default": {"window": {"limit": limit, "ms": ms}}}


def hand_over(postern, id, path="", **options):
    return submit(postern, target=f"/shop@{id}{path}", **options)


def tenants_of(requests):
    return collections.Counter(request.path.split("/")[1] for request in requests)


def test_a_key_is_one_tenants_own(api, postern, store):
    postern.start(**settings(store))
    for id in "acme", "beta":
        add(postern, api, id)
    runs = [hand_over(postern, id, key="k") for id in ("acme", "beta", "acme")]
    assert runs[0].id == runs[2].id != runs[1].id
    assert [run.end()["tenant"] for run in runs[:2]] == ["acme", "beta"]
    assert sorted(sent(api)) == [("/acme", "Bearer acme-token"), ("/beta", "Bearer beta-token")]


def test_each_ask_uses_the_values_of_its_moment_also_after_a_restart(api, postern, store):
    gate = Gate()
    api.script(held(gate, answer(503)), stall())
    postern.start(**settings(store, EVENT))
    add(postern, api, "acme")
    run = hand_over(postern, "acme", method="PUT")
    api.wait_for(1)
    add(postern, api, "acme", token="new")
    gate.open()
    api.wait_for(2)
    postern.configure(**settings(store, EVENT), shutdown={"graceMs": 0})
    postern.reload()
    postern.restart()
    assert run.outcome() == ("done", 200)
    assert [token for _, token in sent(api)] == ["Bearer acme-token", "Bearer new", "Bearer new"]


def test_a_410_fails_its_run_and_the_rest_wait_for_a_change(api, postern, store):
    api.script(answer(410))
    postern.start(**settings(store, EVENT))
    for id in "acme", "beta":
        add(postern, api, id)
    gone = hand_over(postern, "acme")
    assert gone.outcome() == ("failed", "unexpected_status")
    assert postern.get("/_tenants/shop/acme").json()["state"] == "suspended"
    waiting = hand_over(postern, "acme")
    postern.restart()
    assert hand_over(postern, "beta").outcome() == ("done", 200)
    waiting.wait_for("queued", waitingFor="tenant", attempts=0)
    assert postern.patch("/_tenants/shop/acme", json={"url": f"{api.url}/moved"}).status == 200
    assert waiting.outcome() == ("done", 200)
    assert gone.replay().status == 202 and gone.outcome() == ("done", 200)
    assert [request.path for request in api.requests] == ["/acme", "/beta", "/moved", "/moved"]


@pytest.mark.parametrize("shop", [{}, EVENT | {"expect": ["2xx", 410]}])
def test_a_410_suspends_only_where_it_is_an_unexpected_answer_to_an_event(api, postern, folder, shop):
    api.script(answer(410))
    postern.start(**settings(folder, shop))
    add(postern, api, "acme")
    assert hand_over(postern, "acme").end()["status"] == 410
    assert hand_over(postern, "acme").outcome() == ("done", 200)


def test_runs_that_are_left_of_a_deleted_tenant_are_never_sent(api, postern, store, store_sql):
    postern.start(**settings(store))
    for id in "acme", "beta":
        add(postern, api, id)
    left = hand_over(postern, "acme", headers={"Postern-Not-Before": "3600"})
    postern.stop()
    store_sql("DELETE FROM tenants WHERE id = 'acme'")
    store_sql("UPDATE runs SET due_at = 1, not_before = 1")
    postern.restart()
    assert hand_over(postern, "beta").outcome() == ("done", 200)
    eventually(lambda: left.show()["state"] == "queued")  # it was claimed, and has gone back
    assert tenants_of(api.requests) == {"beta": 1}


def test_runs_wait_while_their_connection_has_lost_or_gained_its_tenants(api, postern, folder):
    def configuration(shop, plain):
        return {**settings(folder), "connections": {"shop": shop, "plain": plain, "other": api.connection("/other")}}

    pattern, plain = settings(folder)["connections"]["shop"], api.connection("/plain")
    postern.start(**configuration(pattern, plain))
    add(postern, api, "acme")
    runs = [submit(postern, target=target, headers={"Postern-Not-Before": "1"}) for target in ("/shop@acme", "/plain")]
    postern.reload(**configuration(plain, pattern))
    assert submit(postern, target="/other", headers={"Postern-Not-Before": "1"}).outcome() == ("done", 200)
    assert [(shown["attempts"], shown["waitingFor"]) for shown in (run.show() for run in runs)] == [
        (0, "connection")] * 2
    postern.reload(**configuration(pattern, plain))
    assert [run.outcome() for run in runs] == [("done", 200)] * 2


def test_runs_are_listed_replayed_and_deleted_by_tenant(api, postern, store):
    api.always(answer(400))
    postern.start(**settings(store, connections={"mall": settings(store)["connections"]["shop"]}))
    for id in "acme", "beta":
        add(postern, api, id)
    assert postern.put("/_tenants/mall/acme", json={"url": api.url, "token": "t"}).status == 201
    runs = [submit(postern, "PUT", f"/{name}") for name in ("shop@acme", "shop@beta", "mall@acme", "shop@acme")]
    assert {run.end()["state"] for run in runs} == {"failed"}

    def listed(query):
        return [[run.id for run in runs].index(shown["id"]) for shown in list_runs(postern, f"limit=1&{query}")]

    for state in "", "&state=failed":
        assert listed(f"tenant=acme{state}") == [0, 2, 3]
        assert listed(f"tenant=acme&connection=shop{state}") == [0, 3]
    assert listed("tenant=acme&state=done") == listed("tenant=nobody") == []
    api.always(answer())
    assert postern.post("/_runs/replay?tenant=acme&connection=shop").json()["replayed"] == 2
    assert postern.post("/_runs/replay?tenant=beta").json()["replayed"] == 1
    assert [run.end()["state"] for run in runs] == ["done", "done", "failed", "done"]
    assert postern.delete("/_runs?state=done&tenant=acme").json() == {"deleted": 2}
    assert postern.delete("/_runs?state=failed&tenant=beta&connection=mall").json() == {"deleted": 0}
    assert listed("") == [1, 2]


def test_a_tenants_secret_rotates(api, postern, folder):
    keys = {name: name.encode() * 8 for name in ("old", "new")}
    postern.start(**settings(folder, EVENT | {"sign": {"secret": value("secret")}}))
    for names in ["old"], ["new", "old"], ["new"]:
        add(postern, api, "acme", secret=["whsec_" + base64.b64encode(keys[name]).decode() for name in names])
        hand_over(postern, "acme", body="{}").end()
        headers = api.requests[-1].headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{{}}".encode()
        assert headers["webhook-signature"].split(" ") == [
            "v1," + base64.b64encode(hmac.digest(keys[name], signed, "sha256")).decode() for name in names]


def test_a_large_backlog_keeps_no_other_tenant_waiting(api, postern, store):
    gate = Gate()
    api.script(held(gate))
    postern.start(**settings(store, runs={"slots": 1}))
    for id in "large", "small":
        add(postern, api, id)
    runs = [hand_over(postern, id) for id in ["large"] * 10 + ["small"] * 2]
    gate.open()
    assert {run.outcome() for run in runs} == {("done", 200)}
    assert tenants_of(api.requests[:5])["small"] == 2


def test_silent_tenants_crowd_out_neither_a_connection_nor_a_healthy_tenant(api, make_api, postern, folder):
    gate, silent, slow = Gate(), make_api(), make_api()
    silent.always(stall())
    slow.always(held(gate))
    postern.start(**settings(folder, runs={"slots": 16}, shutdown={"graceMs": 0},
                             connections={"plain": slow.connection()}))
    add(postern, api, "healthy")
    for number in range(40):
        add(postern, silent, f"t{number}")
        for _ in range(2):
            hand_over(postern, f"t{number}")
    eventually(lambda: len(tenants_of(silent.requests)) == 40)  # each gets one beyond the slots
    assert len(silent.requests) <= 40 + 12
    assert hand_over(postern, "healthy").outcome() == ("done", 200)
    runs = [submit(postern, target="/plain/") for _ in range(2)]
    slow.wait_for(2)  # at once, where one beyond the slots would be all that it got
    gate.open()
    assert {run.outcome() for run in runs} == {("done", 200)}


def test_every_lane_is_found_after_a_start(api, postern, store, store_sql):
    postern.start(**settings(store))
    add(postern, api, "last")
    run = hand_over(postern, "last", headers={"Postern-Not-Before": "3600"})
    postern.stop()
    columns = "connection, function_name, state, created_at, began_at, safe, bytes, method, idempotency_key, target"
    store_sql(f"INSERT INTO runs (id, tenant, lane, due_at, {columns}) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL"
              f" SELECT i + 1 FROM n WHERE i < 1100) SELECT 'r' || i, 'a' || i, 'shop@a' || i || '//', due_at,"
              f" {columns} FROM runs, n")
    store_sql("UPDATE runs SET due_at = 1 WHERE tenant = 'last'")
    postern.restart()
    assert run.outcome() == ("done", 200)


def test_a_tenant_takes_a_quarter_of_a_window(api, postern, store):
    postern.start(**settings(store, environments=window(12)))
    for id in "acme", "beta":
        add(postern, api, id)
    assert hand_over(postern, "acme").outcome() == ("done", 200)
    replies = [postern.get("/shop@acme/") for _ in range(3)]
    assert [reply.fault for reply in replies] == [None, None, "window_full"]
    assert "quarter" in replies[2].json()["detail"] and int(replies[2].headers["Retry-After"]) > 3500
    waiting = hand_over(postern, "acme")
    assert hand_over(postern, "beta").outcome() == ("done", 200)
    waiting.wait_for("queued", waitingFor="window")
    postern.reload(**settings(store, environments=window(16)))
    assert waiting.outcome() == ("done", 200)
    assert postern.get("/shop@acme/").fault == "window_full"


def test_tenants_take_turns_at_a_window_that_is_too_small_for_all(api, postern, store):
    postern.start(**settings(store, environments=window(5, 150)))
    ids = [f"t{number}" for number in range(10)]
    for id in ids:
        add(postern, api, id)
    runs = [hand_over(postern, id) for _ in range(2) for id in ids]
    assert {run.outcome() for run in runs} == {("done", 200)}
    assert api.requests[-1].at - api.requests[0].at >= 0.5  # four runs in each window


# On replicas


@pytest.fixture
def replicas(make_postern, shared_store):
    return lambda *shop, **others: [make_postern().start(**settings(shared_store, *shop, **others)) for _ in range(2)]


def test_a_change_at_another_replica_wakes_a_suspended_tenants_runs(api, replicas):
    api.script(answer(410))
    first, second = replicas(EVENT)
    add(first, api, "acme")
    assert hand_over(first, "acme").end()["state"] == "failed"
    eventually(lambda: second.get("/_tenants/shop/acme").json()["state"] == "suspended")
    waiting = hand_over(first, "acme")
    waiting.wait_for("queued", waitingFor="tenant")
    add(second, api, "acme")
    second.stop()
    assert waiting.outcome() == ("done", 200)


@pytest.mark.parametrize("limit", [40, 520])
def test_replicas_keep_to_a_tenants_quarter_together(api, replicas, limit):
    both = replicas(environments=window(limit))
    for id in "acme", "beta":
        add(both[0], api, id)
    callers = [replica.connect() for replica in both]
    faults = collections.Counter(caller.request("GET", "/shop@acme/").fault
                                 for _ in range(limit // 4) for caller in callers)
    assert faults == {None: limit // 4, "window_full": limit // 4}
    assert [replica.get("/shop@beta/").status for replica in both] == [200, 200]


def test_replicas_share_each_tenants_pace(api, replicas):
    both = replicas({"pace": {"limit": 1, "ms": 60_000}})
    ids = [f"t{number}" for number in range(20)]
    for id in ids:
        add(both[0], api, id)
    for turn, fault in enumerate([None, "wait_too_long"]):  # all at once, so that reports share transactions
        callers = [both[(number + turn) % 2].begin("GET", f"/shop@{id}/") for number, id in enumerate(ids)]
        assert {caller.reply().fault for caller in callers} == {fault}


def test_a_tenants_pause_holds_where_it_comes_into_use_later(api, make_postern, shared_store):
    api.script(answer(429, "", {"Retry-After": "600"}))
    configuration = settings(shared_store, {"pauseOn": [429], "pauseScope": "connection"})
    first = make_postern().start(**configuration)
    for id in "acme", "beta":
        add(first, api, id)
    assert first.get("/shop@acme/").fault == "wait_too_long"
    first.stop()
    second = make_postern().start(**configuration)
    assert [second.get(f"/shop@{id}/").fault for id in ("beta", "acme")] == [None, "wait_too_long"]
    assert tenants_of(api.requests) == {"acme": 1, "beta": 1}


@pytest.mark.full
def test_a_new_tenant_is_not_held_by_a_deleted_ones_pause(api, make_postern, shared_store):
    api.script(answer(429, "", {"Retry-After": "600"}))
    configuration = settings(shared_store, {"pauseOn": [429], "pauseScope": "connection"})
    first = make_postern().start(**configuration)
    add(first, api, "acme")
    assert first.get("/shop@acme/").fault == "wait_too_long"
    first.stop()
    second = make_postern().start(**configuration)  # which has heard of the pause when it is ready
    assert second.delete("/_tenants/shop/acme").status == 204
    add(second, api, "acme")
    assert second.get("/shop@acme/").status == 200


@pytest.mark.parametrize("url, fault", [("/acme?key=new", None), ("/other", "paging_failed")])
def test_a_walk_does_not_go_on_in_another_account(api, postern, folder, url, fault):
    walk = {"connection": "shop", "method": "GET", "path": "/orders", "paginate": {"type": "link"}}
    postern.start(**settings(folder, functions={"all": walk}))
    add(postern, api, "acme")
    gate = Gate()
    api.script(held(gate, answer(json=[1], headers={"Link": "<orders?page=2>; rel=next"})), answer(json=[2]))
    run = submit(postern, "GET", "/_fn/all@acme")
    api.wait_for(1)
    add(postern, api, "acme", url=api.url + url)
    gate.open()
    assert run.end()["fault"] == fault
    assert len(api.requests) == (1 if fault else 2)


@pytest.mark.parametrize("is_idle", [False, True], ids=["in use", "idle"])
def test_a_change_that_leaves_the_url_gone_fails_one_run_and_not_all(api, postern, folder, is_idle):
    api.handle(lambda request: answer(410 if request.target == "/acme" else 200))
    clock = Clock(postern)
    postern.start(env=clock.environment, **settings(folder, EVENT))
    add(postern, api, "acme")
    assert hand_over(postern, "acme").end()["state"] == "failed"
    runs = [hand_over(postern, "acme") for _ in range(12)]
    if is_idle:
        for _ in range(2):
            clock.advance(660)
    add(postern, api, "acme", token="rotated")
    eventually(lambda: postern.get("/_tenants/shop/acme").json()["state"] == "suspended")
    add(postern, api, "acme", url=f"{api.url}/new")
    assert collections.Counter(run.end()["state"] for run in runs) == {"failed": 1, "done": 11}


def test_a_redirected_event_says_so(api, postern, folder):
    api.script(answer(308, headers={"Location": "https://moved.test/"}))
    postern.start(**settings(folder, EVENT))
    add(postern, api, "acme")
    run = hand_over(postern, "acme")
    assert "The redirect was not followed." in run.end()["detail"]
    assert run.response().headers["Location"] == "https://moved.test/"


def test_a_caller_waits_for_a_tenants_run_whose_asks_hold_none_of_its_values(api, postern, store):
    api.handle(lambda request: answer(400, f"{request.target} {request.headers['Authorization']}", {"Location": "x"}))
    postern.start(**settings(store, {"async": "wait"}))
    add(postern, api, "acme", url=f"{api.url}/hooks/?code=opensesame")
    reply = postern.post("/shop@acme/orders")
    assert (reply.status, reply.headers["Location"]) == (400, f"{postern.url}/shop@acme/x")
    [ask] = postern.get(f"/_runs/{reply.headers['Postern-Id']}/asks").json()["asks"]
    assert ask["body"] == "***/orders?code=*** ***"
