"""The JSON Schema and the reference page say what `postern check` does."""

import copy
import json
import pathlib
import re

import jsonschema
import pytest

from harness import run_postern

DOCS = pathlib.Path(__file__).resolve().parents[3] / "docs"

# What takes other settings, files or the environment to judge, and so is beyond a schema.
BEYOND_THE_SCHEMA = re.compile(
    r"needs a store|is required when|applies only when \"(?!type)|clientId: is required|must be a name under"
    r"|must say (where|how)|the file |cannot be null|sign: needs|sign\.secret: it |can never match"
    r"|cannot be a tenant's value")


@pytest.fixture(scope="module")
def schema():
    return json.loads(run_postern("schema").stdout)


@pytest.fixture
def everything(authority):
    """A good configuration that has every setting."""
    identity = authority.issue("client")
    oauth2 = {"type": "oauth2", "tokenUrl": "https://id.test/token", "clientId": "app"}
    return {
        "$schema": "postern.schema.json", "listen": ["127.0.0.1:1", "unix:p.sock"], "admin": "[::1]:2",
        "clientToken": "t", "storeKey": ["q83vEjRWeJCrze8SNFZ4kAECAwQFBgcICQoLDA0ODxA="], "store": "data",
        "log": {"calls": True}, "shutdown": {"quietMs": 1, "graceMs": 1},
        "traces": {"url": "https://otel.example.com", "sample": 0.5, "serviceName": "billing"},
        "environments": {"live": {"window": {"limit": 1, "ms": 1}}},
        "limits": {"headBytes": 4096, "bodyBytes": 1, "storedBytes": 1, "spoolBytes": 1, "memoryBytes": 1 << 20,
                   "calls": 1},
        "runs": {"slots": 1, "maxAgeMs": 1, "keepMs": 1, "maxBytes": 1, "leaseMs": 1000},
        "defaults": {"timeoutMs": 1, "totalMs": 1, "onEnd": "g", "onEndStates": ["cancelled"], "fallback": ["a"],
                     "fallbackAfterSend": True},
        "connections": {
            "a": {
                "baseUrl": "https://api.test", "environment": "live", "listen": "localhost:0", "headers": {"A": "b"},
                "query": {"a": "b"}, "auth": {"type": "bearer", "token": "t", "header": "X-Key", "prefix": "key="},
                "sign": {"secret": "whsec_" + "A" * 32},
                "tls": {"ca": authority.path, "cert": identity.cert, "key": identity.key, "serverName": "api.test"},
                "circuit": {"failures": 1, "openMs": 1}, "pace": {"limit": 1, "ms": 1}, "pauseScope": "connection",
                "http": "2", "maxConnections": 1, "proxy": "http://proxy.test:3128", "allowPlaintext": True,
                "profile": "event", "idempotent": True, "idempotencyHeader": "Key", "connectTimeoutMs": 1,
                "timeoutMs": 1, "expect": ["2xx", 404], "pauseOn": [429], "async": True, "redeliverMs": [1],
                "idempotentMs": 1, "treat": [{"status": [200], "at": "/a", "is": ["b"], "waitAt": "/c", "as": 429},
                                             {"status": "4xx", "header": "A", "is": 1, "as": 500, "acted": False}],
                "retry": {"times": 1, "status": [409], "never": ["dns_failed"], "baseMs": 1,
                          "maxMs": 1, "deadlineMs": 1},
            },
            "b": {"baseUrl": "https://api.test", "auth": {"type": "basic", "username": "u", "password": "p"},
                  "pace": "auto"},
            "c": {"baseUrl": "https://api.test", "auth": {
                **oauth2, "clientAuth": "body", "clientSecret": "s", "scope": "s", "params": {"a": "b"},
                "grant": "jwt_bearer", "privateKey": {"file": identity.key}, "keyId": "k", "claims": {}}},
            "d": {"baseUrl": "https://api.test", "auth": {
                **oauth2, "clientAuth": "none", "grant": "refresh_token", "refreshToken": "r"}},
            "e": {"baseUrl": "https://api.test", "auth": {
                **oauth2, "clientAuth": "assertion", "clientAssertion": "a", "format": "json"}},
            "login": {"baseUrl": "https://api.test", "auth": {
                "type": "login", "url": "https://id.test", "method": "PUT", "headers": {}, "body": {}, "tokenAt": "/t",
                "expiresAt": "/e", "privateKey": {"file": identity.key}, "assertionMs": 1000}},
            **{name: {"baseUrl": "https://api.test",
                      "auth": {"type": "aws", "region": "eu-west-1", "service": "s3", **keys}}
               for name, keys in {
                   "fixed": {"accessKeyId": "a", "secretAccessKey": "s", "sessionToken": "t"},
                   "role": {"roleArn": "r", "webIdentityToken": "t", "stsUrl": "https://sts.test"},
                   "agent": {"credentialsUrl": "https://agent.test", "credentialsToken": "t"},
            }.items()},
            "t": {"baseUrl": {"tenant": "url"}, "tenants": {"hosts": ["*.example.com"], "networks": ["::1/128"]}},
        },
        "functions": {
            "f": {"connection": "a", "method": "POST", "path": "/{id}", "query": {}, "headers": {}, "body": {},
                  "paginate": {"type": "url", "items": "/i", "next": "/n", "more": "/m", "errors": "",
                               "omitsEmpty": True, "keep": "/sync", "maxPages": 1}},
            **{name: {"connection": "a", "method": "GET", "path": "/", "paginate": paginate} for name, paginate in {
                "g": {"type": "cursor", "header": "Next", "bodyParam": "/after"},
                "h": {"type": "cursor", "lastItem": "/id", "param": "after"},
                "i": {"type": "page", "param": "page", "start": 0},
            }.items()},
        },
    }


def paths(value, above=()):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*above, key)
        if isinstance(member, (dict, list)):
            yield from paths(member, (*above, key))


def changed(value, path, change):
    """A copy of `value`, after `change(container, key)` at `path`."""
    container = result = copy.deepcopy(value)
    for key in path[:-1]:
        container = container[key]
    change(container, path[-1])
    return result


def check(tmp_path, configuration):
    (tmp_path / "postern.json").write_text(json.dumps(configuration))
    return run_postern("check", "--config", "postern.json", cwd=tmp_path)


def test_the_reference_page_is_the_tables():
    assert (DOCS / "settings.md").read_text() == run_postern("schema", "--markdown").stdout, \
        "write it again: postern schema --markdown > docs/settings.md"


def test_the_schema_is_one(schema):
    jsonschema.Draft7Validator.check_schema(schema)


def test_both_accept_every_setting(schema, everything, tmp_path):
    sections = [schema, *schema["definitions"].values()]
    assert {key for section in sections for key in section["properties"]} - {"env"} <= {
        path[-1] for path in paths(everything)}
    jsonschema.validate(everything, schema)
    assert check(tmp_path, everything).stderr == ""


def test_the_manuals_example_is_good(schema, tmp_path):
    example = json.loads(re.search(r"```json\n(.*?)```", (DOCS / "configuration.md").read_text(), re.S)[1])
    jsonschema.validate(example, schema)
    (tmp_path / "crm-secret").write_text("secret")
    assert check(tmp_path, example).stderr == ""


def replace_with(value):
    return lambda container, key: container.__setitem__(key, value)


CHANGES = {
    "left out": lambda container, key: container.pop(key),
    "null": replace_with(None),
    "false": replace_with(False),
    "zero": replace_with(0),
    "huge": replace_with(10**16),
    "empty": replace_with(""),
    "word": replace_with("word"),
    "list": replace_with([400]),
    "object": replace_with({"odd": 1}),
}


def assert_agreement(validator, configuration, errors):
    if validator.is_valid(configuration):
        assert all(BEYOND_THE_SCHEMA.search(error) for error in errors), f"the schema accepts {configuration}"
    else:
        assert errors, f"only the schema refuses {configuration}"


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_they_agree_on_a_change_to_each_top_level_setting(schema, everything, tmp_path, change):
    validator = jsonschema.Draft7Validator(schema)
    top = {**everything, "connections": {}, "functions": {}}
    for path in paths(top):
        configuration = changed(top, path, change)
        assert_agreement(validator, configuration, check(tmp_path, configuration).stderr.splitlines())


@pytest.mark.parametrize("key", ["connections", "functions"])
def test_they_agree_on_a_change_to_each_setting_within(schema, everything, tmp_path, key):
    """Each change gets a name of its own, so that one check judges them all."""
    validator = jsonschema.Draft7Validator(schema)
    variants = {f"v{number}": variant for number, variant in enumerate(
        changed(good, path, change)
        for good in everything[key].values() for path in paths(good) for change in CHANGES.values())}
    errors = check(tmp_path, {**everything, key: everything[key] | variants}).stderr.splitlines()
    for name, variant in variants.items():
        own = [error for error in errors if error.startswith(f"postern.json: {key}.{name}.")]
        assert_agreement(validator, {"connections": {}, key: {name: variant}}, own)
