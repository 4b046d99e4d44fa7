"""What `postern check` says of a connection with tenants."""

import json

from harness import run_postern

from .shops import STORE_KEY, value

URL = {"baseUrl": value("url"), "tenants": {}}
OAUTH = {"type": "oauth2", "tokenUrl": "https://issuer.test", "clientId": "us", "clientSecret": "ours"}
REFRESH = {**OAUTH, "grant": "refresh_token", "refreshToken": value("token")}
FIXED = {"baseUrl": "https://api.test", "tenants": {}}

# Each is good with `hosts`, and otherwise refused at this setting.
NEED_HOSTS = {
    "auth.token": {**URL, "auth": {"type": "bearer", "token": "ours"}},
    "auth.password": {**URL, "auth": {"type": "basic", "username": value("user"), "password": "ours"}},
    "auth.username": {**URL, "auth": {"type": "basic", "username": "ours", "password": ""}},
    "auth.clientSecret": {**URL, "auth": {**OAUTH, "scope": value("scope")}},
    "headers.X-Api-Key": {**URL, "headers": {"X-Api-Key": "ours"}},
    "headers.Cookie": {**URL, "headers": {"Cookie": "session=ours"}},
    "headers.X-Session": {**URL, "headers": {"X-Session": {"env": "HOME"}}},
    "query.sig": {**URL, "query": {"sig": {"env": "HOME"}}},
    "query.token": {**URL, "query": {"token": {"env": "HOME"}}},
    "auth.params.key": {**FIXED, "auth": {**OAUTH, "tokenUrl": value("url"), "clientSecret": value("secret"),
                                          "params": {"key": "ours"}}},
}
GOOD = [
    {**URL, "auth": REFRESH}, {**URL, "auth": {**OAUTH, "clientSecret": value("secret")}},
    {**URL, "auth": {"type": "basic", "username": "api", "password": value("key")}},
    {**URL, "headers": {"X-Api-Key": value("key"), "tenant": "a header of that name"}},
    {**URL, "headers": {"X-Signature-Version": "1", "X-Region": {"env": "HOME"}}},
    {**FIXED, "auth": {"type": "bearer", "token": "ours"}, "sign": {"secret": [value("new"), value("old")]}},
]
BAD = [
    ("baseUrl", {"baseUrl": value("url")}), ("baseUrl", {**URL, "baseUrl": value("a b")}),
    ("proxy", {**URL, "proxy": value("proxy")}), ("tls.ca", {**URL, "tls": {"ca": value("ca")}}),
    ("timeoutMs", {**URL, "timeoutMs": value("ms")}), ("tenants.hosts[0]", {**URL, "tenants": {"hosts": ["*"]}}),
    ("auth.header", {**URL, "auth": {"type": "bearer", "token": value("token"), "header": value("name")}}),
    ("auth.grant", {**FIXED, "auth": {**OAUTH, "grant": value("grant")}}),
    ("auth.refreshToken", {**FIXED, "auth": {**REFRESH, "refreshToken": "shared"}}),
    ("auth.clientSecret", {**FIXED, "auth": {**REFRESH, "tokenUrl": value("url")}}),
    ("baseUrl", {**FIXED, "baseUrl": "http://api.test", "auth": {"type": "bearer", "token": value("token")}}),
    *NEED_HOSTS.items(),
]


def refused(tmp_path, connections, **top):
    """The settings that errors are about."""
    (tmp_path / "postern.json").write_text(json.dumps({"connections": connections, **top}))
    errors = run_postern("check", "--config", "postern.json", cwd=tmp_path).stderr
    return {line.split(": ")[1] for line in errors.splitlines()}


def test_what_a_tenant_may_fill_and_when_hosts_are_needed(tmp_path):
    listed = [{**connection, "tenants": {"hosts": ["*.api.test"]}} for connection in NEED_HOSTS.values()]
    connections = {f"good{number}": connection for number, connection in enumerate(GOOD + listed)}
    connections |= {f"bad{number}": connection for number, (_, connection) in enumerate(BAD)}
    call = {"connection": "good0", "method": "GET", "path": "/"}
    functions = {"keyed": {**call, "headers": {"X-Key": "ours"}}, "filled": {**call, "query": {"a": value("a")}}}
    assert refused(tmp_path, connections, functions=functions, store="data", storeKey=STORE_KEY) == {
        "functions.keyed.headers.X-Key", "functions.filled.query.a",
        *(f"connections.bad{number}.{setting}" for number, (setting, _) in enumerate(BAD))}


def test_tenants_need_a_store_and_its_key(tmp_path):
    for top in {"store": "data"}, {"storeKey": STORE_KEY}:
        assert "connections.shop.tenants" in refused(tmp_path, {"shop": URL}, **top)
