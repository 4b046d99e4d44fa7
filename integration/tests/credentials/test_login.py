"""`login`, and what `oauth2` shares with it: headers, JSON, key files and a platform's assertion."""

import base64
import email.utils
import json
import time

import pytest

from harness import OMIT, answer, run_postern
from harness.manual import recipes
from harness.runs import submit
from tenants.shops import STORE_KEY, settings, value

from .keys import pem, private_key, verified

pytestmark = pytest.mark.transports("http1")
KEY = pem(private_key("RS256"))
ACCOUNT = {"type": "oauth2", "grant": "jwt_bearer", "clientAuth": "none", "privateKey": {"file": "key.json"}}


def login(url="https://id.test/login", **others):
    auth = {"type": "login", "url": url, "tokenAt": "/access_token", **others}
    return {name: setting for name, setting in auth.items() if setting is not OMIT}


def key_file(url):
    return json.dumps({"type": "service_account", "private_key_id": "k1", "private_key": KEY,
                       "client_email": "robot@example.com", "token_uri": url}, indent=2)


def bearers(api):
    return [request.headers["Authorization"] for request in api.requests]


def test_secrets_stay_text_and_the_token_lives_through_a_reload_until_a_401(api, issuer, postern):
    password = ' a"b\\", "admin": true, é '
    (postern.folder / "password").write_text(f"\ufeff{password}\r\n")
    body = {"user": {"env": "WHO"}, "as": [{"password": {"file": "password"}}], "n": 2**53 + 1, "x": None, "y": {}}
    auth = login(issuer.token_url, method="PUT", headers={"accept": "text/json"}, body=body, header="X-Token")
    postern.start(api={"auth": auth}, env={"WHO": "ann"}, store="store")
    postern.get("/api/x")
    assert postern.reload(api={"auth": auth, "timeoutMs": 9000}, store="store")["event"] == "reloaded"
    api.script(answer(401))
    assert submit(postern).outcome() == ("done", 200)
    postern.reload(api={"auth": auth | {"body": {}}}, store="store")
    postern.get("/api/x")
    assert [request.headers["X-Token"] for request in api.requests] == ["token-1", "token-1", "token-2", "token-3"]
    request = issuer.requests[0]
    assert (request.method, request.headers.get_all("Accept")) == ("PUT", ["text/json"])
    assert request.json() == body | {"user": "ann", "as": [{"password": password}]}


@pytest.mark.parametrize("spell", [
    lambda end: 600, lambda end: "600", int, lambda end: end * 1000, email.utils.formatdate,
    lambda end: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end)),
], ids=["seconds", "quoted", "epoch", "epoch-ms", "http", "rfc3339"])
def test_a_token_is_renewed_when_the_reply_says(api, issuer, postern, clock, spell):
    issuer.fields = {"data": [{"end": spell(time.time() + 600)}]}
    postern.start(api={"auth": login(issuer.token_url, expiresAt="/data/0/end")}, env=clock.environment)
    for seconds in 0, 500, 100:
        clock.advance(seconds)
        postern.get("/api/x")
    assert bearers(api) == ["Bearer token-1", "Bearer token-1", "Bearer token-2"]


def test_a_bad_reply_names_the_pointer_and_nothing_is_shown_or_stored(api, issuer, postern, store, store_contents):
    auth = login(issuer.token_url, tokenAt="/t", expiresAt="/end", body={"pin": "zqxzqx"}, headers={"X-K": "zqxzqx"})
    postern.start(api={"auth": auth, "circuit": False, "redeliverMs": []}, store=store, log={"calls": True})
    for status, body, named in [
        (200, "", "/t"), (200, "<zqxzqx>", "/t"), (200, '{"error": "zqxzqx"}', "/t"), (200, '{"t": ["zqxzqx"]}', "/t"),
        (200, r'{"t": "zqxzqx\r\nA: b", "end": 60}', "/t"), (200, r'{"t": "zqxzqx\u0000", "end": 60}', "/t"),
        (200, '{"t": "zqxzqx"}', "/end"), (200, '{"t": "a", "end": "zqxzqx"}', "/end"),
        (200, '{"t": "zqxzqx", "end": -1}', "expired"), (403, '{"t": "zqxzqx", "end": 60}', "403"),
    ]:
        issuer.script(answer(status, body))
        reply = postern.get("/api/x")
        assert reply.fault == "token_failed" and named in reply.text and "zqxzqx" not in reply.text, body
    assert not api.requests
    issuer.script(answer(json={"t": "zqxzqx", "end": 60}))
    assert submit(postern).outcome() == ("done", 200)
    postern.stop()
    assert "zqxzqx" not in postern.log.text + store_contents().decode("latin-1")


SHARED = {"env": "HOME"}
OAUTH = {"type": "oauth2", "tokenUrl": value("t"), "clientId": "a"}


@pytest.mark.parametrize("auth, base, cause", [
    (login("http://id.test/"), "https://api.test", "auth.url: would carry"),
    (login(tokenAt=OMIT), "https://api.test", "auth.tokenAt: is required"),
    (login(claims={}), "https://api.test", "auth.claims: applies only"),
    (login(body=SHARED), "https://api.test", "auth.body: must be written out"),
    (login(method=value("m")), "https://api.test", "auth.method: cannot be a tenant's"),
    (login(privateKey=KEY, headers={"authorization": "a"}), "https://api.test", "cannot set Authorization"),
    (ACCOUNT | {"privateKey": key_file("http://id.test/")}, "https://api.test", "auth.privateKey: would carry"),
    (ACCOUNT | {"privateKey": key_file("https://id.test/")[:-9]}, "https://api.test", "not whole JSON"),
    (ACCOUNT | {"privateKey": "// ours\n" + key_file("https://id.test/")}, "https://api.test", "other text before"),
    (ACCOUNT | {"privateKey": json.dumps(key_file("https://id.test/"))}, "https://api.test", "as one JSON string"),
    (ACCOUNT | {"privateKey": '{"type": "authorized_user"}'}, "https://api.test", "is JSON of another sort"),
    (ACCOUNT | {"privateKey": base64.b64encode(key_file("").encode()).decode()}, "https://api.test", "is in base64"),
    (ACCOUNT | {"privateKey": json.dumps({"private_key": KEY})}, "https://api.test", 'has "client_email"'),
    ({"type": "oauth2", "privateKey": key_file("https://id.test/")}, "https://api.test", "auth.grant: is required"),
    (login(body={}, headers={"Content-Type": "application/x-www-form-urlencoded"}), "https://api.test", "sent as JSON"),
    (ACCOUNT | {"privateKey": KEY, "clientId": "a"}, "https://api.test", "auth.tokenUrl: is required"),
    (login(value("t"), privateKey=KEY), "https://api.test", "auth.privateKey: is not the tenant's own"),
    (login(value("t"), body=[{"pin": SHARED}]), "https://api.test", "auth.body: is not the tenant's own"),
    (login(value("t"), headers={"X-Key": "a"}), "https://api.test", "auth.headers: is not the tenant's own"),
    (login(body={"user": value("u"), "password": "a"}), value("b"), "auth.body: is not the tenant's own"),
    (login(body={"pin": "a"}), value("b"), "auth.type: is not the tenant's own"),
    (OAUTH | {"clientAuth": "assertion", "clientAssertion": "a"}, "https://api.test", "clientAssertion: is not the"),
    (OAUTH | {"clientAuth": "none", "headers": {"X-Key": "a"}}, "https://api.test", "X-Key: is not the"),
    (ACCOUNT | {"privateKey": value("k"), "params": {"key": "a"}}, "https://api.test", "params.key: is not the"),
    (login(value("t"), body={"version": "2", "password": value("p")}), value("b"), ""),
], ids=lambda case: case[:30] if isinstance(case, str) else "")
def test_what_cannot_work_or_would_leak_is_a_configuration_error(tmp_path, auth, base, cause):
    path = tmp_path / "postern.json"
    path.write_text(json.dumps({"store": "store", "storeKey": STORE_KEY,
                                "connections": {"a": {"baseUrl": base, "tenants": {}, "auth": auth}}}))
    checked = run_postern("check", "--config", path, env={"HOME": "/home"})
    assert bool(checked.returncode) == bool(cause) and cause in checked.stderr, checked.stderr


@pytest.mark.parametrize("auth, fill", [(login(value("v")), str), (ACCOUNT | {"privateKey": value("v")}, key_file)],
                         ids=["url", "key file"])
def test_where_a_tenant_gets_its_token_is_guarded(api, issuer, postern, auth, fill):
    shop = {"baseUrl": api.url, "auth": auth}
    postern.start(**settings("store", shop | {"tenants": {"networks": ["127.0.0.2"]}}))
    refused = postern.put("/_tenants/shop/acme", json={"v": fill(issuer.token_url)})
    assert refused.fault == "bad_request" and '"v" names' in refused.json()["detail"]
    postern.put("/_tenants/shop/acme", json={"v": fill(issuer.token_url.replace("127.0.0.1", "localhost"))})
    assert postern.get("/shop@acme/x").fault == "forbidden_address" and not issuer.requests
    postern.reload(**settings("store", shop))
    assert postern.get("/shop@acme/x").status == 200


def test_a_key_file_names_the_account_and_key_of_a_logins_jwt(api, issuer, postern):
    postern.start(api={"auth": login(issuer.token_url, privateKey=key_file("https://id.test/"))})
    assert postern.get("/api/x").status == 200
    header, claims = verified(bearers(issuer)[0].removeprefix("Bearer "), "RS256")
    assert (header.get("kid"), claims.get("iss")) == ("k1", "robot@example.com")


def test_oauth2_sends_json_with_its_own_headers(api, issuer, postern):
    postern.start(api={"auth": issuer.auth(format="json", clientAuth="body", clientSecret='a"\\', headers={"X-V": 2})})
    assert postern.get("/api/x").status == 200
    [request] = issuer.requests
    assert request.json() == {"grant_type": "client_credentials", "client_id": "client", "client_secret": 'a"\\'}
    assert (request.headers["Content-Type"], request.headers["X-V"]) == ("application/json", "2")


def recipe(name, api, issuer):
    """Its settings, with the mocks in place of the vendor's hosts, and its `auth`."""
    text = recipes()[name].read_text()
    text = text.replace("https://login.microsoftonline.com", issuer.url).replace("/var/run/secrets/azure/tokens/", "")
    top = json.loads(text)
    [connection] = top["connections"].values()
    if isinstance(connection["baseUrl"], str):
        connection["baseUrl"] = api.url
    if "tenants" in connection:
        connection.update(allowPlaintext=True, tenants={"hosts": ["127.0.0.1"], "networks": ["127.0.0.1"]})
    return top, connection["auth"]


@pytest.mark.parametrize("save", [
    str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n",
    lambda text: text.replace("/", "\\/").replace("+", "\\u002B").replace("-", "\\u002d"),
], ids=["as it came", "windows", "escaped"])
def test_recipe_for_a_google_key_file(api, issuer, postern, save):
    (postern.folder / "service-account.json").write_text(save(key_file(issuer.token_url)))
    top, auth = recipe("Google with a key file", api, issuer)
    auth["assertionMs"] = 3600000
    postern.start(**top)
    assert postern.get("/storage/b").status == 200 and bearers(api) == ["Bearer token-1"]
    header, claims = verified(issuer.requests[0].form["assertion"], "RS256")
    assert (header["kid"], claims["iss"], claims["aud"]) == ("k1", "robot@example.com", issuer.token_url)
    assert claims["exp"] - claims["iat"] == 3600 and "scope" in claims and "sub" not in claims


def test_recipe_for_azure_presents_the_file_of_the_moment(api, issuer, postern):
    file = postern.folder / "azure-identity-token"
    file.write_text("first")
    postern.start(env={"AZURE_CLIENT_ID": "app"}, **recipe("Azure workload identity", api, issuer)[0])
    postern.get("/vault/x")
    file.write_text("second\n")
    postern.reload()
    postern.get("/vault/x")
    file.write_text("third\n")
    api.script(answer(401))
    postern.get("/vault/x")
    assert bearers(api) == ["Bearer token-1"] * 3 + ["Bearer token-2"]
    assert [request.form for request in issuer.requests] == [{
        "grant_type": "client_credentials", "client_id": "app", "scope": "https://vault.azure.net/.default",
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer", "client_assertion": each,
    } for each in ("first", "third")]


def test_recipe_for_a_github_app_walks_for_each_installation(api, issuer, postern):
    (postern.folder / "github-app.pem").write_text(KEY)
    issuer.handle(lambda request: answer(201, json={"token": request.target.split("/")[3],
                                                    "expires_at": "2100-01-01T00:00:00Z"}))
    postern.start(env={"STORE_KEY": STORE_KEY, "GITHUB_CLIENT_ID": "Iv1"}, **recipe("GitHub App", api, issuer)[0])
    began = int(time.time())
    for id in "12":
        postern.put(f"/_tenants/github/{id}", json={"url": f"{issuer.url}/app/installations/{id}/access_tokens"})
        api.script(answer(json={"repositories": [1]}, headers={"Link": "<?page=2>; rel=next"}),
                   answer(json={"repositories": [2]}))
        assert postern.get(f"/_fn/repositories@{id}").rows() == [1, 2]
    assert bearers(api) == ["Bearer 1", "Bearer 1", "Bearer 2", "Bearer 2"] and len(issuer.requests) == 2
    for bearer in bearers(issuer):
        claims = verified(bearer.removeprefix("Bearer "), "RS256")[1]
        assert claims == {"iss": "Iv1", "iat": claims["iat"], "exp": claims["iat"] + 360}
        assert began <= claims["iat"] + 60 <= time.time()


def test_recipe_for_shopify_rotates_each_shops_refresh_token(api, issuer, postern):
    issuer.fields["refresh_token"] = "next"
    postern.start(env={"STORE_KEY": STORE_KEY, "SHOPIFY_CLIENT_ID": "app", "SHOPIFY_CLIENT_SECRET": "s"},
                  **recipe("Shopify for many shops", api, issuer)[0])
    postern.put("/_tenants/shop/acme", json={"url": api.url, "tokenUrl": issuer.token_url, "refreshToken": "first"})
    api.script(answer(401))
    assert postern.post("/shop@acme/graphql.json", "{}").status == 200
    assert [request.headers["X-Shopify-Access-Token"] for request in api.requests] == ["token-1", "token-2"]
    assert [request.form for request in issuer.requests] == [
        {"grant_type": "refresh_token", "refresh_token": each, "client_id": "app", "client_secret": "s"}
        for each in ("first", "next")]
