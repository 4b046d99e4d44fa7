"""The manual's guides, followed from their own text, with a mock in place of each example host."""

import base64
import json
import os
import re
import shlex
import subprocess

import pytest

from harness import BINARY, PATIENCE, Gate, answer, eventually, hang_up_after_request, held
from harness.manual import code_blocks
from harness.postern import ROOT
from harness.runs import Run, list_runs, submit

pytestmark = pytest.mark.transports("https1")

STORE_KEY = base64.b64encode(bytes(range(32))).decode()


def commands(page, section=None):
    return [line for language, code in code_blocks(page, section) if language == "sh" for line in code.splitlines()]


class Reader:
    """Starts Postern with a page's configuration, and types its commands into one shell."""

    def __init__(self, page, postern, api, issuer=None):
        self.page, self.postern, self.variables = page, postern, {}
        self._hosts = {"id.example.com": (issuer or api).address}
        self._api = api
        text = self._on_loopback(code_blocks(page)[0][1])
        settings = json.loads(text)
        for connection in settings["connections"].values():
            if connection["baseUrl"] == {"tenant": "url"}:
                connection["tenants"]["networks"] = [api.host]
        env = {name: name.lower() for name in re.findall(r'"env": "(\w+)"', text)}
        postern.start(env=env | {"STORE_KEY": STORE_KEY, "SSL_CERT_FILE": str(api.authority.path)}, **settings)
        self._typed = set()

    def _on_loopback(self, text):
        text = re.sub(r"\*[\w.]+example\.com", self._api.host, text)
        return re.sub(r"[\w.]+\.(example|stripe)\.com", lambda host: self._hosts.get(host[0], self._api.address), text)

    def type(self, section, *numbers, **variables):
        """Types those lines of the section's commands, or else all of them. Returns what they printed."""
        lines = [line for number, line in enumerate(commands(self.page, section)) if not numbers or number in numbers]
        self._typed.update(lines)
        script = "\n".join([f'postern() {{ {shlex.quote(str(BINARY))} "$@" --listen localhost:7070; }}', *lines])
        script = self._on_loopback(script).replace("localhost:7070", self.postern.address)
        printed = subprocess.check_output(["bash", "-aec", f"{script}\nprintf '\\0'; env -0"], text=True,
                                          env={"PATH": os.environ["PATH"], **self.variables, **variables},
                                          timeout=PATIENCE)
        output, *environment, _ = printed.split("\0")
        self.variables = dict(variable.split("=", 1) for variable in environment)
        return output

    def has_typed_everything(self):
        return self._typed == set(commands(self.page))


def test_call_an_api(api, make_issuer, postern):
    reader = Reader("docs/calling.md", postern, api, issuer=make_issuer("https1"))
    api.script(answer(503), answer(429), answer(json={"name": "Ada"}))
    printed = reader.type("Make a call")
    assert "Postern-Attempts: 3" in printed and "Ada" in printed
    assert {(request.target, request.headers["Authorization"]) for request in api.requests} == {
        ("/v2/contacts/1", "Bearer token-1")}

    api.script(answer(429), answer(500))
    printed = reader.type("Write something")
    assert printed.startswith("HTTP/1.1 500") and "Postern-Attempts: 2" in printed

    api.script(held(Gate()))
    assert "Postern-Fault: call_timeout" in reader.type("Handle a failure")
    assert reader.has_typed_everything()


def test_take_payments_safely(api, postern):
    reader = Reader("docs/payments.md", postern, api)
    api.script(hang_up_after_request(), answer(json={"id": "pi_1"}))
    assert json.loads(reader.type("Charge")) == {"id": "pi_1"}
    postern.kill()
    postern.restart()
    assert json.loads(reader.type("Charge")) == {"id": "pi_1"}
    assert postern.post("/stripe/v1/payment_intents", "amount=9", {"Idempotency-Key": "order-1042"}).fault == \
        "key_reused"
    assert [(request.key, request.headers["Authorization"]) for request in api.requests] == [
        ("order-1042", "Bearer stripe_key")] * 2

    section = "Pay through an API without keys"
    api.script(hang_up_after_request(), answer(json={"id": "tr_1"}))
    assert [json.loads(reader.type(section, 0))["outcomeUnknown"] for _ in range(2)] == [True, True]
    assert len(api.requests) == 3
    failed, = [run["id"] for run in list_runs(postern) if run["state"] == "failed"]
    assert failed in reader.type(section, 1)
    assert "The API may have acted" in reader.type(section, 2, RUN_ID=failed)
    reader.type(section, 3)
    assert json.loads(reader.type(section, 0)) == {"id": "tr_1"} and len(api.requests) == 4
    assert reader.has_typed_everything()


def test_a_transfer_that_met_a_5xx_is_replayed_only_with_done(api, postern):
    reader = Reader("docs/payments.md", postern, api)
    section = "Pay through an API without keys"
    api.script(answer(500, "oops"), answer(200, "paid"))
    assert [reader.type(section, 0) for _ in range(2)] == ["oops"] * 2
    run, = list_runs(postern)
    with pytest.raises(subprocess.CalledProcessError):
        reader.type(section, 3, RUN_ID=run["id"])
    reader.type(section, 3, RUN_ID=f"{run['id']} --done")
    assert reader.type(section, 0) == "paid" and len(api.requests) == 2


def test_sync_a_list(api, postern):
    token = "a+b&c=="  # Spoilt unless the guide encodes it.
    pages = {(): {"data": [1, 2], "next": "2"}, (("after", "2"),): {"data": [3], "syncToken": token},
             (("since", token),): {"data": [4], "syncToken": "s2"}}
    api.handle(lambda request: answer(json=pages[tuple(request.query.items())]))
    reader = Reader("docs/syncing.md", postern, api)
    assert reader.type("Read it") == "1\n2\n3\n"

    section = "Read a long list in the background"
    first = Run(postern, json.loads(reader.type(section, 0))["id"])
    assert reader.type(section, 1, RUN_ID=first.id) == "1\n2\n3\n"

    second = Run(postern, json.loads(reader.type("Read only the changes", KEPT=first.end()["kept"]))["id"])
    assert (second.items().rows(), second.end()["kept"]) == ([4], "s2")
    assert reader.has_typed_everything()


def send_event(postern, key):
    return submit(postern, "POST", "/hooks@acme", "{}", key=key)


def register_and_rotate(reader, api):
    """Delivers two events under the first secret, one under both, and one under the second."""
    gate = Gate()
    api.script(answer(503), held(gate))
    assert json.loads(reader.type("Register a URL"))["state"] == "active"
    reader.type("Send events")
    api.wait_for(2)
    assert [run["waitingFor"] for run in list_runs(reader.postern)] == [None, "order"]
    gate.open()
    api.wait_for(3)
    for key, lines in ("evt-3", [0, 1]), ("evt-4", [2]):
        reader.type("Rotate the secret", *lines)
        assert send_event(reader.postern, key).outcome() == ("done", 200)
    return api.requests[1:]


def test_webhooks_to_your_customers(api, postern):
    reader = Reader("docs/webhooks.md", postern, api)
    delivered = register_and_rotate(reader, api)
    assert [(request.target, request.headers["webhook-id"], len(request.headers["webhook-signature"].split()))
            for request in delivered] == [("/webhooks", f"evt-{n}", 2 if n == 3 else 1) for n in (1, 2, 3, 4)]

    api.script(answer(410, "we have moved"))
    assert send_event(postern, "evt-5").outcome() == ("failed", "unexpected_status")
    suspended = eventually(lambda: json.loads(reader.type("When a URL is gone", 0))["tenants"])
    assert [tenant["id"] for tenant in suspended] == ["acme"]
    waiting = send_event(postern, "evt-6")
    waiting.wait_for("queued", waitingFor="tenant")
    reader.type("When a URL is gone", 1)
    assert waiting.outcome() == ("done", 200)

    failed, = json.loads(reader.type("See and replay failures", 0))["runs"]
    assert "we have moved" in reader.type("See and replay failures", 1, RUN_ID=failed["id"])
    assert json.loads(reader.type("See and replay failures", 2))["replayed"] == 1
    assert Run(postern, failed["id"]).outcome() == ("done", 200)
    assert [(request.target, request.headers["webhook-id"]) for request in api.requests[-2:]] == [
        ("/v2/webhooks", "evt-6"), ("/v2/webhooks", "evt-5")]

    reader.type("Delete a customer")
    assert postern.post("/hooks@acme", "{}").fault == "unknown_tenant" and list_runs(postern) == []
    assert reader.has_typed_everything()


def read_with_the_guides_code(secret, requests):
    """The id of each event, or None for one that is refused."""
    (_, code), = code_blocks("docs/webhooks.md", "Verify them")
    driver = """
        const idOf = (delivery) => { try { return readEvent(...delivery).id; } catch { return null; } };
        console.log(JSON.stringify(JSON.parse(process.argv[1]).map(idOf)));"""
    deliveries = json.dumps([(dict(list(request.headers)), request.body.decode()) for request in requests])
    return json.loads(subprocess.check_output(["node", "--input-type=module", "-e", code + driver, deliveries],
                                              cwd=ROOT / "integration/node", timeout=PATIENCE,
                                              env={**os.environ, "WEBHOOK_SECRET": secret}))


@pytest.mark.full
def test_a_customer_verifies_webhooks_through_a_rotation(api, postern):
    reader = Reader("docs/webhooks.md", postern, api)
    delivered = register_and_rotate(reader, api)
    assert read_with_the_guides_code(reader.variables["SECRET"], delivered) == ["evt-1", "evt-2", "evt-3", None]
    assert read_with_the_guides_code(reader.variables["NEW_SECRET"], delivered) == [None, None, "evt-3", "evt-4"]


def test_your_customers_accounts(api, make_issuer, postern):
    issuer = make_issuer("https1")
    pages = {None: {"data": [1, 2], "next": "2"}, "2": {"data": [3], "next": None}}
    api.handle(lambda request: issuer.guard(answer(json=pages[request.query.get("after")]))
               if request.path.startswith("/v2/") else answer())
    issuer.fields["refresh_token"] = "rotated"
    reader = Reader("docs/accounts.md", postern, api, issuer=issuer)

    reader.type("Connect a customer", TOKEN="shop-token", REFRESH_TOKEN="first-consent")
    reader.type("Call for a customer", 0, 1)
    assert [(request.target, request.headers["Authorization"]) for request in api.requests] == [
        ("/api/orders", "Bearer shop-token"), ("/v2/contacts/1", "Bearer token-1")]
    assert reader.type("Call for a customer", 2) == "1\n2\n3\n"

    issuer.revoke()
    issuer.script(answer(400, json={"error": "invalid_grant"}))
    assert postern.get("/crm@acme/contacts/1").fault
    suspended = eventually(lambda: json.loads(reader.type("Reconnect a customer", 0))["tenants"])
    assert [tenant["id"] for tenant in suspended] == ["acme"]
    assert postern.get("/crm@acme/contacts/1").fault == "tenant_suspended"
    walk = submit(postern, "GET", "/_fn/allContacts@acme")
    walk.wait_for("queued", waitingFor="tenant")
    reader.type("Reconnect a customer", 1, REFRESH_TOKEN="second-consent")
    assert walk.outcome() == ("done", 200)
    assert walk.items().rows() == [1, 2, 3]
    assert [request.form["refresh_token"] for request in issuer.requests] == [
        "first-consent", "rotated", "second-consent"]

    reader.type("Disconnect a customer")
    assert [postern.get(f"/{name}@acme/").fault for name in ("shop", "crm")] == ["unknown_tenant"] * 2
    assert list_runs(postern) == [] and reader.has_typed_everything()
