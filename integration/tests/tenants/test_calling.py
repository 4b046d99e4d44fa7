"""Direct calls for tenants: how they are named, where they go, and what each tenant has of its own."""

import base64
import json

import pytest

from harness import Aborted, Clock, Gate, answer, held, run_postern, stall

from .shops import add, plain_http, sent, settings, value

pytestmark = plain_http
ACME = {"Postern-Tenant": "acme"}
FUNCTIONS = {"order": {"connection": "shop", "method": "GET", "path": "/orders/{id}"},
             "all": {"connection": "shop", "method": "GET", "path": "/orders", "paginate": {"type": "link"}}}


def test_every_form_names_a_tenant_and_its_links_keep_it(api, postern, folder):
    postern.start(**settings(folder, {"listen": "127.0.0.1:0"}, functions=FUNCTIONS))
    add(postern, api, "acme")
    api.always(answer(201, headers={"Location": f"{api.url}/acme/next?a=1", "Link": "<8>; rel=next"}))
    own = postern.address_of("shop")
    for target, headers, to, base in [
        ("/shop@acme/orders/7", {}, None, postern.url), ("/shop/orders/7", ACME, None, postern.url),
        ("/shop@acme/orders/7", ACME, None, postern.url), ("/_fn/order@acme?id=7", {}, None, postern.url),
        ("/_fn/order?id=7", ACME, None, postern.url), ("http://shop/orders/7", ACME, None, "http://shop"),
        ("http://shop/shop@acme/orders/7", {}, None, "http://shop"), ("/orders/7", ACME, own, f"http://{own}"),
        ("/shop@acme/orders/7", {}, own, f"http://{own}"),
    ]:
        reply = postern.get(target, headers={**headers, "Host": to or postern.address}, to=to)
        assert reply.headers["Location"] == f"{base}/shop@acme/next?a=1", target
        assert reply.headers["Link"] == f"<{base}/shop@acme/orders/8>; rel=next"
    assert set(sent(api)) == {("/acme/orders/7", "Bearer acme-token")}
    assert not any("Postern-Tenant" in request.headers for request in api.requests)


def test_a_call_needs_exactly_one_tenant_that_exists(api, postern, folder):
    postern.start(**settings(folder, connections={"plain": api.connection()}, functions=FUNCTIONS, log={"calls": True}))
    add(postern, api, "acme")
    for target, headers in [("/shop/x", {}), ("/_fn/order?id=1", {}), ("/plain/x", ACME), ("/plain@acme/x", {}),
                            ("/shop@/x", {}), ("/shop@a%2Fb/x", {}), ("/shop/x", {"Postern-Tenant": ""}),
                            ("/shop/x", {"Postern-Tenant": "a/b"}), ("/shop@other/x", ACME),
                            ("/shop/x", [("Postern-Tenant", "acme"), ("Postern-Tenant", "other")])]:
        assert postern.get(target, headers=headers).fault == "bad_request", (target, headers)
    unknown = postern.get("/shop@Acme/x")
    assert (unknown.status, unknown.fault, unknown.json()["tenant"]) == (421, "unknown_tenant", "Acme")
    postern.log.wait_for("call", connection="shop", tenant="Acme", outcome="unknown_tenant")
    assert not api.requests
    add(postern, api, "Acme")
    assert postern.get("/shop@Acme/x").status == 200
    assert "acme" not in postern.admin("/metrics").text.lower()


def test_a_call_with_no_path_goes_to_exactly_the_url(api, postern, folder):
    postern.start(**settings(folder))
    add(postern, api, "acme", url=f"{api.url}/hook/?key=a%2fb&flag")
    api.always(answer(302, headers={"Location": "/hook/moved?key=a%2Fb&page=2"}))
    replies = [postern.get(f"/shop@acme{rest}") for rest in ("", "/", "?key=mine&x=1", "/more?x=1")]
    assert [request.target for request in api.requests] == [
        "/hook/?key=a%2fb&flag", "/hook/?key=a%2fb&flag", "/hook/?key=a%2fb&flag&x=1", "/hook/more?key=a%2fb&flag&x=1"]
    assert replies[0].headers["Location"].endswith("/shop@acme/moved?page=2")


def test_values_stay_where_they_are_put(api, postern, folder):
    (postern.folder / "version").write_text("2027\n")
    postern.start(**settings(folder, {
        "baseUrl": api.url, "query": {"shop": value("name"), "v": {"file": "version"}},
        "headers": {"X-Shop": value("name"), "X-Region": {"env": "REGION"}},
        "auth": {"type": "basic", "username": value("name"), "password": ""}}), env={"REGION": "eu"})
    assert postern.put("/_tenants/shop/acme", json={"name": "a&b=/../c?#"}).status == 201
    postern.get("/shop@acme/x?shop=other", headers={"X-Shop": "other", "Cookie": "kept"})
    request, = api.requests
    assert request.target == "/x?shop=a%26b%3D%2F..%2Fc%3F%23&v=2027"
    assert [request.headers[name] for name in ("X-Shop", "X-Region", "Cookie")] == ["a&b=/../c?#", "eu", "kept"]
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"a&b=/../c?#:").decode()


def test_a_value_may_be_a_claim(api, issuer, postern, folder, authority):
    auth = {"type": "oauth2", "tokenUrl": issuer.token_url, "grant": "jwt_bearer", "clientAuth": "none",
            "privateKey": {"file": authority.issue("client", ["client"]).key},
            "claims": {"iss": "us", "sub": value("user")}}
    postern.start(**settings(folder, {"baseUrl": api.url, "auth": auth}))
    assert postern.put("/_tenants/shop/acme", json={"user": 'a"b'}).status == 201
    assert postern.get("/shop@acme/x").status == 200
    claims = json.loads(base64.urlsafe_b64decode(issuer.requests[0].form["assertion"].split(".")[1] + "=="))
    assert (claims["iss"], claims["sub"]) == ("us", 'a"b')


@pytest.mark.parametrize("hosts", [{}, {"hosts": ["127.0.0.1"]}], ids=["anywhere", "listed"])
def test_the_callers_own_credentials_go_only_to_listed_hosts(api, postern, folder, hosts):
    postern.start(**settings(folder, {"tenants": hosts,
                                      "auth": {"type": "bearer", "header": "X-Key", "token": value("token")}}))
    add(postern, api, "acme")
    own = {"Authorization": "Bearer ours", "cookie": "a=b", "Baggage": "user=1"}
    postern.get("/shop@acme/x", headers={**own, "X-Other": "1"})
    headers = api.requests[0].headers
    assert [name in headers for name in own] == [bool(hosts)] * 3 and "X-Other" in headers


def test_each_ask_uses_the_values_of_its_moment(api, make_api, postern, folder):
    postern.start(**settings(folder))
    add(postern, api, "acme")
    gate, moved = Gate(), make_api("http1")
    api.script(held(gate, answer(503)))
    moved.script(answer(201, headers={"Location": "/acme/y"}))
    call = postern.begin("GET", "/shop@acme/x")
    api.wait_for(1)
    add(postern, moved, "acme", token="new")
    gate.open()
    assert call.reply().headers["Location"].endswith("/shop@acme/y")
    assert (sent(api), sent(moved)) == ([("/acme/x", "Bearer acme-token")], [("/acme/x", "Bearer new")])


def test_a_walk_follows_a_new_key_but_not_a_new_url(api, postern, folder):
    postern.start(**settings(folder, {"query": {"key": value("token")}}, functions=FUNCTIONS))
    add(postern, api, "acme", url=f"{api.url}/v1?shop=1")

    def walk_across(change):
        gate, asked = Gate(), len(api.requests)
        api.script(held(gate, answer(json=[1], headers={"Link": "<orders?page=2&key=acme-token>; rel=next"})),
                   answer(json=[2]))
        walk = postern.begin("GET", "/_fn/all@acme")
        api.wait_for(asked + 1)
        assert postern.patch("/_tenants/shop/acme", json=change).status == 200
        gate.open()
        return walk.reply()

    assert walk_across({"token": "new"}).rows() == [1, 2]
    assert sent(api)[1] == ("/v1/orders?shop=1&page=2&key=new", "Bearer new")
    with pytest.raises(Aborted):
        walk_across({"url": f"{api.url}/v2"})
    assert len(api.requests) == 3
    postern.log.wait_for("audit", tenant="acme", outcome="paging_failed")


def test_a_reload_that_needs_a_value_fails_only_those_that_lack_it(api, postern, folder):
    region = settings(folder, {"headers": {"X-Region": value("region")}})
    postern.start(**region)
    add(postern, api, "has", region="eu")
    postern.reload(**settings(folder))
    add(postern, api, "lacks")
    assert postern.get("/shop@has/x").status == postern.get("/shop@lacks/x").status == 200
    postern.reload(**region)
    assert postern.get("/shop@has/x").status == 200 and api.requests[-1].headers["X-Region"] == "eu"
    failing = postern.get("/shop@lacks/x")
    assert failing.fault == "tenant_suspended" and '"region"' in failing.json()["detail"]
    assert '"region"' in postern.get("/_tenants/shop/lacks").json()["detail"]
    postern.log.wait_for("tenant_failing", connection="shop", tenant="lacks")
    postern.reload(**settings(folder))
    assert postern.get("/shop@lacks/x").status == 200


def test_a_reload_during_an_upload_does_not_fail_the_call(api, postern, folder):
    postern.start(**settings(folder))
    add(postern, api, "acme")
    caller = postern.connect()
    caller.send_raw(b"PUT /shop@acme/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\na")
    postern.get("/nowhere/")
    postern.reload(**settings(folder, {"headers": {"X-New": "1"}}))
    caller.send_raw(b"b")
    assert caller.reply().status == 200
    assert (api.requests[0].body, api.requests[0].headers["X-New"]) == (b"ab", "1")


def test_each_has_its_own_token_and_a_change_drops_it(api, postern, store, accounts):
    postern.start(**settings(store, accounts.shop))
    for id in "a", "b":
        accounts.add(postern, id)
    for id in "a", "b", "a":
        postern.get(f"/shop@{id}/x")
    postern.reload(**settings(store, {**accounts.shop, "timeoutMs": 9000}))
    postern.get("/shop@a/x")
    assert postern.patch("/_tenants/shop/a", json={}).status == 200
    postern.get("/shop@a/x")
    assert [token.removeprefix("Bearer for-") for _, token in sent(api)] == [
        "a-token", "b-token", "a-token", "a-token", "a-token+"]
    postern.restart()
    assert postern.patch("/_tenants/shop/a", json={}).status == postern.get("/shop@a/x").status == 200
    assert accounts.presented() == ["a-token", "b-token", "a-token+", "a-token++"]


def test_a_revoked_grant_suspends_its_tenant_until_it_is_changed(api, postern, store, accounts):
    postern.start(**settings(store, accounts.shop))
    add(postern, api, "revoked")
    accounts.add(postern, "sound")
    for _ in range(2):
        reply = postern.get("/shop@revoked/x")
        assert (reply.status, reply.fault) == (424, "tenant_suspended") and "invalid_grant" in reply.json()["detail"]
    assert postern.get("/shop@sound/x").status == 200
    postern.log.wait_for("tenant_suspended", connection="shop", tenant="revoked")
    postern.restart()
    suspended, = postern.get("/_tenants/shop?state=suspended").json()["tenants"]
    assert suspended["id"] == "revoked" and "invalid_grant" in suspended["detail"]
    assert postern.get("/shop@revoked/x").fault == "tenant_suspended"
    accounts.live.add("granted")
    assert postern.patch("/_tenants/shop/revoked", json={"token": "granted"}).json()["state"] == "active"
    assert postern.get("/shop@revoked/x").status == 200
    assert accounts.presented() == ["revoked-token", "sound-token", "granted"]


def test_a_refusal_of_old_values_suspends_nobody(api, issuer, postern, folder, accounts):
    postern.start(**settings(folder, accounts.shop))
    add(postern, api, "acme", token="old")
    gate = Gate()
    issuer.script(held(gate, answer(400, json={"error": "invalid_grant"})))
    call = postern.begin("GET", "/shop@acme/x")
    issuer.wait_for(1)
    accounts.add(postern, "acme")
    gate.open()
    assert call.reply().status == 200
    assert postern.get("/_tenants/shop/acme").json()["state"] == "active"


def test_an_idle_tenant_forgets_its_token_but_no_circuit_pause_or_pace(api, issuer, postern, folder):
    clock = Clock(postern)
    hour = 3_600_000
    postern.start(env=clock.environment, **settings(folder, {
        "auth": issuer.auth(clientSecret=value("token")), "circuit": {"failures": 1, "openMs": hour},
        "pace": {"limit": 2, "ms": hour}, "pauseOn": [429], "pauseScope": "connection", "retry": {"times": 0}}))
    api.script(answer(500), answer(429, headers={"Retry-After": "3000"}))
    for id in "broken", "paused", "spent", "idle":
        add(postern, api, id)
    for id in "broken", "paused", "spent", "spent", "idle":
        postern.get(f"/shop@{id}/x")
    postern.log.wait_for("circuit_opened", connection="shop", tenant="broken")
    for _ in range(2):
        clock.advance(660)
    assert [postern.get(f"/shop@{id}/x").fault for id in ("broken", "paused", "spent", "idle")] == [
        "circuit_open", "wait_too_long", "wait_too_long", None]
    assert len(api.requests) == 6
    assert api.requests[-1].headers["Authorization"] != api.requests[4].headers["Authorization"]


def test_an_idle_tenant_keeps_the_wait_that_its_issuer_named(api, issuer, postern, folder):
    clock = Clock(postern)
    postern.start(env=clock.environment, **settings(folder, {
        "tenants": {"hosts": ["127.0.0.1"]}, "auth": issuer.auth(clientId=value("token"))}))
    issuer.script(*[answer(429, headers={"Retry-After": "3000"})] * 2)
    for id in "same", "changed":
        add(postern, api, id)
        assert postern.get(f"/shop@{id}/x").fault == "token_failed"
    for _ in range(2):
        clock.advance(660)
    add(postern, api, "changed", token="another-client")
    assert postern.get("/shop@same/x").fault == "token_failed" and len(issuer.requests) == 2
    postern.get("/shop@changed/x")
    assert len(issuer.requests) == 3


def test_a_new_tenant_has_its_own_quarter_of_the_window(api, postern, folder):
    postern.start(**settings(folder, environments={"default": {"window": {"limit": 4, "ms": 3_600_000}}}))
    for _ in range(2):
        add(postern, api, "acme")
        assert [postern.get("/shop@acme/x").fault for _ in range(2)] == [None, "window_full"]
        assert postern.delete("/_tenants/shop/acme").status == 204


def test_tenants_that_are_crowded_out_of_memory_keep_their_circuits_and_their_calls(api, postern, folder):
    crowd = [f"t{number}" for number in range(1100)]
    postern.start(**settings(folder, {"circuit": {"failures": 1}}, limits={"memoryBytes": 16 << 20}))
    lines = "".join(json.dumps({"id": id, "url": api.url, "token": id}) + "\n" for id in ["broken", "busy", *crowd])
    assert run_postern("tenants", "put", "shop", "--listen", postern.address, input=lines).returncode == 0
    gate = Gate()
    api.script(answer(500), held(gate, answer(503)))
    assert postern.post("/shop@broken/x").status == 500
    busy = postern.begin("GET", "/shop@busy/x")
    api.wait_for(2)
    with postern.connect() as caller:
        assert {caller.request("GET", f"/shop@{id}/{id}").status for id in crowd} == {200}
    assert sent(api)[2:] == [(f"/{id}", f"Bearer {id}") for id in crowd]
    assert postern.patch("/_tenants/shop/busy", json={"token": "new"}).status == 200
    gate.open()
    assert busy.reply().status == 200 and sent(api)[-1] == ("/x", "Bearer new")
    assert postern.get("/shop@broken/x").fault == "circuit_open"


def test_a_silent_tenant_takes_only_its_share_of_calls(api, make_api, postern, folder):
    postern.start(**settings(folder, {"maxConnections": 2}, limits={"calls": 8}))
    silent = make_api("http1")
    silent.always(stall())
    add(postern, silent, "silent")
    add(postern, api, "sound")
    for _ in range(8):
        postern.begin("GET", "/shop@silent/x")
    postern.log.wait_for("audit", tenant="silent", outcome="overloaded")
    assert postern.get("/shop@sound/x").status == 200
    silent.wait_for(2)
    assert len(silent.requests) == 2
    shop, = postern.admin("/status").json()["connections"]
    assert shop["underWay"] == 2 and shop["queued"] > 0
