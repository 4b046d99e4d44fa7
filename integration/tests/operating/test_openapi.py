"""`postern schema --openapi`, held against what Postern really answers."""

import base64
import json
import re
import subprocess

import jsonschema
import pytest

from harness import answer, eventually, hang_up_after_request, run_postern, stall
from harness.manual import ROOT
from harness.runs import ASYNC

pytestmark = pytest.mark.transports("http1")


@pytest.fixture(scope="module")
def document():
    return json.loads(run_postern("schema", "--openapi").stdout)


def operations_of(document):
    return {operation["operationId"]: (method.upper(), path, operation)
            for path, item in document["paths"].items() for method, operation in item.items()}


def parameters_of(operation, place):
    return {parameter["name"] for parameter in operation["parameters"] if parameter["in"] == place}


class Client:
    """Sends only what the description allows, and checks each response against it."""

    def __init__(self, document, postern):
        self.postern = postern
        self.operations = operations_of(document)
        self.responses_seen = set()
        self.fields_seen = set()
        # A client must bear fields that come later, but today's description must have all of today's.
        self.schemas = {name: {"additionalProperties": False, **schema} if "properties" in schema else schema
                        for name, schema in document["components"]["schemas"].items()}

    def check(self, schema, value):
        jsonschema.Draft202012Validator({**schema, "components": {"schemas": self.schemas}}).validate(value)
        self.note_fields(schema, value)

    def note_fields(self, schema, value):
        for option in schema.get("anyOf", []):
            self.note_fields(option, value)
        for item in value if isinstance(value, list) and "items" in schema else []:
            self.note_fields(schema["items"], item)
        name = schema.get("$ref", "").split("/")[-1]
        for field, inner in self.schemas[name].get("properties", {}).items() if name and value else []:
            if field in value:
                self.fields_seen.add((name, field))
                self.note_fields(inner, value[field])

    def __call__(self, name, headers=None, values=None, **parameters):
        method, path, operation = self.operations[name]
        query = {key: value for key, value in parameters.items() if key not in parameters_of(operation, "path")}
        assert query.keys() <= parameters_of(operation, "query")
        assert (headers or {}).keys() <= parameters_of(operation, "header")
        if values:
            self.check(operation["requestBody"]["content"]["application/json"]["schema"], values)
        target = path.format(**parameters) + "?" * bool(query) + "&".join(f"{k}={v}" for k, v in query.items())
        reply = self.postern.request(method, target, values and json.dumps(values), headers,
                                     to=self.postern.admin_address if "servers" in operation else None)

        status = str(reply.status) if str(reply.status) in operation["responses"] else "default"
        self.responses_seen.add((name, status))
        content = operation["responses"][status].get("content", {})
        kind = reply.headers.get("Content-Type", "").split(";")[0]
        assert kind in content or ("*/*" in content and not reply.fault) or not (content or reply.body), reply
        if schema := content.get(kind, {}).get("schema"):
            for value in reply.rows() if kind == "application/x-ndjson" else [reply.json()]:
                self.check(schema, value)
        return reply


@pytest.fixture
def client(api, postern, document, tmp_path):
    api.handle(lambda request: {
        "/refused": answer(200, json={"ok": False}), "/lost": hang_up_after_request(), "/stall": stall(),
        "/throttled/lost": answer(429),
        "/later": answer(429, headers={"Retry-After": 3600})}.get(request.path, answer(json=[1])))
    connections = {
        "api": api.connection(pauseOn=[429], treat=[{"at": "/ok", "is": False, "as": 400}], expect=[200]),
        "first": api.connection("/throttled", fallback=["api"], retry={"times": 0}),
        "few": api.connection(environment="small"),
        "shop": api.connection(tenants={}, auth={"type": "bearer", "token": {"tenant": "token"}})}
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}}
    postern.start(store=str(tmp_path / "store"), storeKey=base64.b64encode(bytes(range(32))).decode(),
                  connections=connections, functions={"rows": walk}, shutdown={"graceMs": 0},
                  environments={"small": {"window": {"limit": 1}}})
    return Client(document, postern)


def hand_over(client, path):
    return client("callPost", {**ASYNC, "Postern-Order": path}, connection="api", path=path).json()["id"]


def use_calls(client):
    for method in "Get", "Post", "Put", "Patch", "Delete":
        for headers in None, ASYNC:
            client(f"call{method}", headers, connection="api", path="fine")
            client(f"function{method}", headers, function="rows")
    for path in "refused", "lost", "later":
        assert client("callPost", connection="api", path=path).fault
    assert client("callPost", connection="first", path="lost").json()["connection"] == "api"


def use_runs(client):
    done, failed, stalled = (hand_over(client, path) for path in ("fine", "refused", "stall"))
    walk = client("functionGet", ASYNC, function="rows").json()["id"]
    for run in done, failed, walk:
        client("getRun", {"Prefer": "wait=9"}, id=run)
        for name in "getRunAsks", "getRunRequest", "getRunRequestBody", "getRunResponse", "getRunItems":
            client(name, id=run)
    assert client("listRuns", limit=2).json()["next"]
    client("replayRun", id=done, done="true"), client("replayRuns", connection="api")
    client("removeRun", id=stalled), client("removeRun", id=walk)
    client("cancelRuns", connection="api"), client("deleteRuns", state="cancelled"), client("rekeyStore")


def use_tenants(client):
    for name in "putTenant", "putTenant", "patchTenant":
        client(name, values={"token": "t0ken"}, connection="shop", id="acme")
    client("getTenant", connection="shop", id="acme"), client("listTenants", connection="shop", state="active")
    assert client("callPost", {"Postern-Tenant": "acme"}, connection="shop", path="lost").fault
    assert [client("callGet", connection="few", path="fine").fault for _ in range(2)] == [None, "window_full"]
    eventually(lambda: any("count" in record for record in client("listAuditRecords").rows()))
    client("deleteTenant", connection="shop", id="acme")
    assert client("getTenant", connection="shop", id="acme").fault


def use_status(client):
    hand_over(client, "later"), hand_over(client, "refused")
    client("putTenant", values={"token": "t0ken"}, connection="shop", id="ailing")
    for _ in range(3):
        client("callPost", {"Postern-Tenant": "ailing"}, connection="shop", path="lost")
    eventually(lambda: (runs := client("getStatus").json()["runs"])["backlogs"] and runs["failed"])
    client("getStatus", history="api")


def test_every_operation_answers_as_described_and_every_field_is_real(client):
    use_calls(client), use_runs(client), use_tenants(client), use_status(client)
    for name in "getStatusPage", "getHealth", "getReadiness", "getMetrics":
        client(name)

    assert {name for name, _ in client.responses_seen} == client.operations.keys()
    described = {(name, status) for name, (_, _, operation) in client.operations.items()
                 for status in operation["responses"] if status != "default"}
    assert described - client.responses_seen == {("getReadiness", "503")}
    fields = {(name, field) for name, schema in client.schemas.items() for field in schema.get("properties", {})}
    assert fields - client.fields_seen == {("RunsStatus", "storeDetail")}


def test_all_that_postern_says_it_has_is_described(client, postern):
    def listed(reply, opening):
        return set(reply.json()["detail"].split(opening)[1].rstrip(".").split(", ")) - {"none"}

    routes = {f"{method} {path}" for method, path, _ in client.operations.values()}
    assert {route.replace("ID", "{id}") for route in listed(postern.put("/_runs"), "There are: ")} <= routes
    assert {f"GET {path}" for path in re.findall(r"/\w*", postern.admin("/none").text.splitlines()[0])} <= routes
    for method, path, operation in client.operations.values():
        if re.match("/_(runs|audit|tenants)", path):
            reply = postern.request(method, path.format(id="a", connection="shop") + "?misspelt=1")
            assert listed(reply, "takes: ") == parameters_of(operation, "query")
    own_headers = listed(postern.get("/api/x", headers={"Postern-Zzzzzzzz": 1}), "takes: ") - {"Postern-Token"}
    assert own_headers <= parameters_of(client.operations["callPost"][2], "header")


@pytest.mark.full
def test_a_validator_accepts_it(document):
    def verdict(document):
        return json.loads(subprocess.run(["node", "peers/validate-openapi.mjs"], input=json.dumps(document), text=True,
                                         cwd=ROOT / "integration/node", capture_output=True, check=True).stdout)
    assert verdict(document) == {"version": "3.1", "valid": True}
    assert not verdict({**document, "paths": {"no-slash": {}}})["valid"]
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
