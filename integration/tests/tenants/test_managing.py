"""The routes under /_tenants."""

import json

from harness import Gate, answer, eventually, held

from .shops import add, plain_http, sent, settings, value

pytestmark = plain_http
ASYNC = {"Prefer": "respond-async"}
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def test_a_tenant_is_added_changed_and_kept_sealed(api, postern, store, store_contents):
    postern.start(**settings(store))
    added = add(postern, api, "acme")
    assert added.status == 201
    assert added.json() == postern.get("/_tenants/shop/acme").json() == {
        "id": "acme", "state": "active", "detail": None, "origin": api.url,
        "createdAt": added.json()["createdAt"], "updatedAt": added.json()["createdAt"]}
    postern.get("/shop@acme/a")
    replaced = add(postern, api, "acme", token="second-token")
    assert (replaced.status, replaced.json()["createdAt"]) == (200, added.json()["createdAt"])
    postern.get("/shop@acme/b")
    assert postern.patch("/_tenants/shop/acme", json={"token": "third-token"}).status == 200
    postern.get("/shop@acme/c")
    postern.kill()
    assert b"third-token" not in store_contents() and b"third-token".hex().encode() not in store_contents()
    postern.restart()
    postern.get("/shop@acme/d")
    assert sent(api) == [("/acme/a", "Bearer acme-token"), ("/acme/b", "Bearer second-token"),
                         ("/acme/c", "Bearer third-token"), ("/acme/d", "Bearer third-token")]
    assert "-token" not in postern.log.text


def test_tenants_are_listed_in_pages(api, postern, store):
    postern.start(**settings(store, connections={"other": {"baseUrl": api.url, "tenants": {}}}))
    assert postern.put("/_tenants/other/a1", json={}).status == 201
    for id in "c", "a", "b":
        add(postern, api, id)

    def page(query):
        listed = postern.get(f"/_tenants/shop?{query}").json()
        return [tenant["id"] for tenant in listed["tenants"]], listed["next"]

    assert page("limit=2") == (["a", "b"], "b")
    assert page("limit=2&after=b&state=active") == (["c"], None)
    assert page("limit=3") == (["a", "b", "c"], None)
    assert page("state=suspended") == ([], None)


def test_a_bad_value_is_refused_by_name_and_changes_nothing(api, postern, folder):
    postern.start(**settings(folder, {"headers": {"X-Shop": value("name")}, "sign": {"secret": value("secret")},
                                      "tenants": {"hosts": ["127.0.0.1", "*.shop.test"]}}))
    good = {"url": api.url, "token": "good", "name": "n", "secret": [SECRET]}
    before = postern.put("/_tenants/shop/acme", json=good).json()
    for name, bad, why in [
        ("name", "a\r\nX-Admin: hidden", "line break"), ("token", "hidden\nx", "line break"),
        ("token", "", "line of text"), ("token", "Bearer hidden", "its own"), ("token", 7, "must be a string"),
        ("token", ["hidden"], "must be a string"), ("token", {"env": "HOME"}, "must be a string"),
        ("secret", [{"file": "postern.json"}], "must be a string"), ("secret", [SECRET, "whsec_!"], "secret[1]"),
        ("secret", [], "list of 1"), ("url", "ftp://hidden", "https://"), ("url", f"{api.url}/a#hidden", "#"),
        ("url", "http://hidden@127.0.0.1/", "user name"), ("url", f"{api.url}/a hidden", "space"),
        ("url", "https://shop.test", "tenants.hosts"), ("url", "https://a.shop.test.other.test", "tenants.hosts"),
        ("url", "https://ashop.test", "tenants.hosts"), ("tokne", "hidden", 'did you mean "token"'),
    ]:
        for reply in (postern.put("/_tenants/shop/acme", json={**good, name: bad}),
                      postern.patch("/_tenants/shop/acme", json={name: bad})):
            detail = reply.json()["detail"]
            assert reply.fault == "bad_request" and f'value "{name}"' in detail and why in detail, detail
            assert "hidden" not in detail
    missing = postern.put("/_tenants/shop/acme", json={"url": api.url, "secret": SECRET}).json()["detail"]
    assert '"token" (auth.token): is missing' in missing and '"name" (headers.X-Shop): is missing' in missing
    for body in "", "[]", "{", '{"token": "a", "token": "b"}', '{"token": "a\\u0000"}':
        assert postern.patch("/_tenants/shop/acme", body).fault == "bad_request"
    assert postern.put("/_tenants/shop/acme", json={**good, "name": "n" * 40_000}).fault == "too_large"
    assert postern.get("/_tenants/shop/acme").json() == before
    assert postern.get("/shop@acme/x").status == 200 and sent(api) == [("/x", "Bearer good")]
    assert postern.put("/_tenants/shop/acme", b"\xef\xbb\xbf" + json.dumps(good).encode() + b"\r\n").status == 200


def test_a_url_must_be_secure_and_in_reach(api, postern, folder):
    postern.start(**settings(folder, {"allowPlaintext": False},
                             connections={"open": {"baseUrl": value("url"), "tenants": {}}}))
    assert "allowPlaintext" in postern.put("/_tenants/shop/a", json={"url": api.url, "token": "t"}).json()["detail"]
    refused = postern.put("/_tenants/open/a", json={"url": "https://127.0.0.1/"})
    assert refused.fault == "bad_request" and "loopback" in refused.json()["detail"]


def test_requests_that_name_no_tenant_of_a_pattern(api, postern, folder):
    postern.start(**settings(folder, {"listen": "127.0.0.1:0"},
                             connections={"plain": api.connection(), "other": {"baseUrl": api.url, "tenants": {}}}))
    for request, fault in {
        "GET /_tenants": "bad_request", "DELETE /_tenants/shop": "bad_request", "DELETE /_tenants/shop/": "bad_request",
        "POST /_tenants/shop/a": "bad_request", "GET /_tenants/shop/a/b": "bad_request",
        "GET /_tenants/shop/-a": "bad_request", f"GET /_tenants/shop/{'a' * 129}": "bad_request",
        "GET /_tenants/shop?state=gone": "bad_request", "GET /_tenants/shop?stat=active": "bad_request",
        "GET /_tenants/plain": "bad_request", "GET /_tenants/none": "unknown_connection",
        "GET /_tenants/shop/a": "unknown_tenant", "PATCH /_tenants/shop/a": "unknown_tenant",
        "DELETE /_tenants/shop/a": "unknown_tenant", "GET http://plain/_tenants/shop/a": "unknown_tenant",
    }.items():
        assert postern.request(*request.split()).fault == fault, request
    own = postern.address_of("shop")
    assert postern.get("/_tenants/shop", to=own).status == 200
    assert postern.put("/_tenants/other/a", json={}, to=own).fault == "unknown_connection"
    assert not api.requests


def test_changes_at_once_lose_nothing(api, postern, store):
    names = [f"v{number}" for number in range(8)]
    postern.start(**settings(store, {"headers": {f"X-{name}": value(name) for name in names}}))
    add(postern, api, "acme", **dict.fromkeys(names, "old"))
    patches = [postern.begin("PATCH", "/_tenants/shop/acme", json={name: "new"}) for name in names]
    body = {"url": api.url, "token": "t", **dict.fromkeys(names, "old")}
    puts = [postern.begin("PUT", f"/_tenants/shop/t{number % 10}", json=body) for number in range(30)]
    assert [patch.reply().status for patch in patches] == [200] * 8
    assert sorted(put.reply().status for put in puts) == [200] * 20 + [201] * 10
    postern.get("/shop@acme/x")
    assert [api.requests[0].headers[f"X-{name}"] for name in names] == ["new"] * 8


def left_of(store_sql):
    return {table: int(store_sql(f"SELECT count(*) FROM {table}")[-1])
            for table in ("tenants", "runs", "requests", "audit", "chains")}


def test_deleting_erases_all_of_one_tenant_and_nothing_of_another(api, postern, store, store_sql, accounts):
    postern.start(**settings(store, {**accounts.shop, "retry": {"times": 0}, "circuit": False}))
    api.always(answer(500))
    later = {**ASYNC, "Postern-Not-Before": "3600", "Idempotency-Key": "k"}
    runs = {}
    for id in "acme", "other":
        accounts.add(postern, id)
        assert postern.get(f"/shop@{id}/x").status == 500
        runs[id] = postern.post(f"/shop@{id}/x", "body", later).json()["id"]
    assert runs["acme"] != runs["other"]
    with postern.connect() as caller:
        for number in range(300):
            caller.send("POST", "/shop@acme/x", "body", {**later, "Idempotency-Key": str(number)})
        assert {caller.reply().status for _ in range(300)} == {202}
    waiting = postern.begin("GET", f"/_runs/{runs['acme']}", headers={"Prefer": "wait=60"})
    assert [record["tenant"] for record in postern.get("/_audit?tenant=acme&connection=shop").rows()] == ["acme"]

    assert postern.delete("/_tenants/shop/acme").status == 204
    assert waiting.reply().fault == "unknown_run"
    assert postern.get("/_audit?tenant=acme").rows() == []
    assert len(postern.get("/_audit?tenant=other").rows()) == 1
    assert postern.get(f"/_runs/{runs['other']}").status == 200
    postern.stop()
    assert left_of(store_sql) == {"tenants": 1, "runs": 1, "requests": 1, "audit": 1, "chains": 1}
    postern.restart()
    assert postern.get("/shop@acme/x").fault == postern.post("/shop@acme/x", "body", later).fault == "unknown_tenant"


def test_an_erasure_is_finished_after_a_crash(api, postern, store, store_sql):
    postern.start(**settings(store))
    later = {**ASYNC, "Postern-Not-Before": "3600"}
    runs = []
    for id in "acme", "again":
        add(postern, api, id)
        runs.append(postern.post(f"/shop@{id}/x", "body", later).json()["id"])
    postern.stop()
    # What a crash leaves between a deletion and the first step of its erasure.
    store_sql("INSERT INTO former_tenants SELECT name, number, revision, NULL FROM tenants")
    store_sql("DELETE FROM tenants")
    postern.restart()
    assert add(postern, api, "again").status == 201
    assert postern.get(f"/_runs/{runs[1]}").fault == "unknown_run"
    eventually(lambda: postern.get(f"/_runs/{runs[0]}").fault == "unknown_run")


def test_nothing_passes_to_a_new_tenant_of_the_same_id(api, postern, store, accounts):
    postern.start(**settings(store, {**accounts.shop, "circuit": {"failures": 1}}))
    accounts.add(postern, "acme")
    gate = Gate()
    api.script(held(gate, answer(503)))
    old = postern.begin("GET", "/shop@acme/old")
    api.wait_for(1)
    assert postern.delete("/_tenants/shop/acme").status == 204
    accounts.add(postern, "acme")
    gate.open()
    ended = old.reply()
    assert ended.fault == "unknown_tenant" and "deleted during the call" in ended.json()["detail"]
    assert postern.get("/shop@acme/new").status == 200
    assert [target for target, _ in sent(api)] == ["/acme/old", "/acme/new"]
    assert accounts.presented() == ["acme-token", "acme-token"]
    assert postern.get("/_audit?tenant=acme").rows() == []


def test_changes_hold_though_the_count_of_them_was_lost(api, postern, store, store_sql):
    postern.start(**settings(store))
    for _ in range(3):
        add(postern, api, "acme")
    postern.stop()
    store_sql("DELETE FROM tenant_revisions")
    postern.restart().get("/shop@acme/x")
    add(postern, api, "acme", token="new")
    postern.get("/shop@acme/x")
    assert sent(api)[-1] == ("/acme/x", "Bearer new")
