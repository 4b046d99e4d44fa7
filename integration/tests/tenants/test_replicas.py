"""Tenants on a shared store: changes reach every replica, and those in use outlast an outage."""

import json
import random

import pytest

from harness import Clock, answer, eventually

from .shops import add, plain_http, sent, settings

pytestmark = [plain_http, pytest.mark.full]


def token_at(postern, api):
    reply = postern.get("/shop@acme/x")
    return reply.fault or api.requests[-1].headers["Authorization"]


def test_changes_reach_the_other_replicas(api, make_postern, shared_store):
    here, there = (make_postern().start(**settings(shared_store)) for _ in range(2))
    assert token_at(there, api) == "unknown_tenant"
    for token in "first", "second":
        add(here, api, "acme", token=token)
        eventually(lambda: token_at(there, api) == f"Bearer {token}")
    assert here.delete("/_tenants/shop/acme").status == 204
    assert there.post("/shop@acme/x", "body", {"Prefer": "respond-async"}).fault == "unknown_tenant"
    eventually(lambda: token_at(there, api) == "unknown_tenant")


def test_a_change_is_found_without_a_notice_and_behind_many_others(api, postern, cluster, shared_store):
    postern.start(**settings(shared_store))
    add(postern, api, "acme")
    assert token_at(postern, api) == "Bearer acme-token"
    cluster.sql("SET search_path = postern; BEGIN;"
                " INSERT INTO former_tenants SELECT 'shop@t' || n, n, n, 1 FROM generate_series(2, 999) AS n;"
                " UPDATE tenants SET suspension = 'By hand.', revision = 1000;"
                " UPDATE tenant_revisions SET latest = 1000; COMMIT", shared_store)
    eventually(lambda: token_at(postern, api) == "tenant_suspended", timeout=5)


def test_a_call_ends_as_its_tenant_did_when_a_run_of_the_next_brings_the_news(api, postern, cluster, shared_store,
                                                                              relay):
    api.handle(lambda request: answer(503 if request.method == "GET" else 200))
    shop = {"retry": {"times": 10, "baseMs": 400, "maxMs": 400}, "circuit": False}
    postern.start(**settings(relay.reroute(shared_store), shop))
    add(postern, api, "acme")
    with postern.begin("GET", "/shop@acme/x") as caller:
        api.wait_for(1)
        # Another tenant has the id now, and no new revision tells of it.
        cluster.sql("UPDATE postern.tenants SET number = number + 1", shared_store)
        relay.delay = 0.25  # so that a repeat falls due while the new one is being read
        assert postern.post("/shop@acme/x", "body", {"Prefer": "respond-async"}).status == 202
        assert caller.reply().fault == "unknown_tenant"
    relay.delay = 0


def test_one_refresh_and_one_suspension_serve_every_replica(api, make_postern, shared_store, accounts):
    here, there = (make_postern().start(**settings(shared_store, accounts.shop)) for _ in range(2))
    accounts.add(here, "acme")
    assert token_at(here, api) == token_at(there, api) == "Bearer for-acme-token"
    accounts.live.clear()
    assert here.patch("/_tenants/shop/acme", json={}).status == 200
    assert token_at(here, api) == "tenant_suspended"
    eventually(lambda: there.get("/_tenants/shop/acme").json()["state"] == "suspended")
    eventually(lambda: token_at(there, api) == "tenant_suspended")


def test_tenants_in_use_go_on_for_five_minutes_without_the_store(api, postern, shared_store, relay):
    clock = Clock(postern)
    postern.start(env=clock.environment, **settings(relay.reroute(shared_store)))
    for id in "acme", "unused":
        add(postern, api, id)
    assert token_at(postern, api) == "Bearer acme-token"
    relay.cut()
    assert postern.get("/shop@unused/x").fault == "store_unavailable"
    assert postern.put("/_tenants/shop/acme", json={"url": api.url, "token": "t"}).fault == "store_unavailable"
    clock.advance(280)
    assert token_at(postern, api) == "Bearer acme-token"
    clock.advance(30)
    assert token_at(postern, api) == "store_unavailable"
    relay.mend()
    eventually(lambda: token_at(postern, api) == "Bearer acme-token")


def test_unknown_tenants_keep_none_in_use_waiting(api, postern, cluster, shared_store):
    postern.start(**settings(shared_store))
    add(postern, api, "acme")
    postern.get("/shop@acme/x")
    with cluster.frozen():
        flood = [postern.begin("GET", f"/shop@t{number % 150}/x") for number in range(200)]
        for caller in flood[100:]:
            caller.close()
        assert postern.get("/shop@acme/x").status == 200
    assert {caller.reply().fault for caller in flood[:100]} == {"unknown_tenant"}
    assert len(sent(api)) == 2


def test_no_credential_crosses_while_replicas_change_and_delete_tenants(api, make_postern, shared_store):
    """Each version of a tenant has a path and a token that name it."""
    pair = [make_postern().start(**settings(shared_store)) for _ in range(2)]
    chance = random.Random(17)
    for wave in range(12):
        callers = []
        for number in range(25):
            id, postern = chance.choice("abc"), chance.choice(pair)
            values = {"url": f"{api.url}/{id}{wave}-{number}", "token": f"{id}{wave}-{number}"}
            callers.append(postern.begin(*chance.choice([
                ("GET", f"/shop@{id}/{id}"), ("GET", f"/shop@{id}/{id}"), ("DELETE", f"/_tenants/shop/{id}"),
                ("POST", f"/shop@{id}/{id}", "body", {"Prefer": "respond-async"}),
                *((method, f"/_tenants/shop/{id}", json.dumps(values)) for method in ("PUT", "PUT", "PATCH"))])))
        assert {caller.reply().fault for caller in callers} <= {None, "unknown_tenant"}
        for caller in callers:
            caller.close()
    assert len(api.requests) > 20
    for target, authorization in sent(api):
        token = authorization.removeprefix("Bearer ")
        assert target == f"/{token}/{token[0]}"
