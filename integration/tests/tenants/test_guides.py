"""The two guides to tenants, followed from their own text, with a mock in place of each example host."""

import json
import os
import re
import subprocess

import pytest

from harness import PATIENCE, Gate, answer, eventually, held
from harness.manual import code_blocks
from harness.postern import ROOT
from harness.runs import Run, list_runs, submit

from .shops import STORE_KEY

pytestmark = pytest.mark.transports("https1")


class Reader:
    """Starts Postern with a page's configuration, and types its commands into one shell."""

    def __init__(self, page, postern, api, issuer=None):
        self.page, self.postern, self.variables = page, postern, {}
        self._hosts = {"id.example.com": (issuer or api).address}
        self._api = api
        settings = json.loads(self._on_loopback(code_blocks(page)[0][1]))
        for connection in settings["connections"].values():
            if connection["baseUrl"] == {"tenant": "url"}:
                connection["tenants"]["networks"] = [api.host]
        env = {"STORE_KEY": STORE_KEY, "CRM_SECRET": "crm-secret", "SSL_CERT_FILE": str(api.authority.path)}
        postern.start(env=env, **settings)
        self._typed = set()

    def _on_loopback(self, text):
        text = re.sub(r"\*[\w.]+example\.com", self._api.host, text)
        return re.sub(r"[\w.]+\.example\.com", lambda host: self._hosts.get(host[0], self._api.address), text)

    def type(self, section, number=0, **variables):
        """Returns what that block of the section printed."""
        _, block = code_blocks(self.page, section)[number]
        self._typed.add(block)
        script = self._on_loopback(block).replace("localhost:7070", self.postern.address)
        printed = subprocess.check_output(["bash", "-aec", f"{script}printf '\\0'; env -0"], text=True,
                                          env={"PATH": os.environ["PATH"], **self.variables, **variables},
                                          timeout=PATIENCE)
        output, *environment, _ = printed.split("\0")
        self.variables = dict(variable.split("=", 1) for variable in environment)
        return output

    def has_typed_everything(self):
        return self._typed == {code for language, code in code_blocks(self.page) if language == "sh"}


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
    for step in 0, 1:
        reader.type("Rotate the secret", step)
        assert send_event(reader.postern, f"evt-{3 + step}").outcome() == ("done", 200)
    return api.requests[1:]


def test_webhooks_to_your_customers(api, postern):
    reader = Reader("docs/webhooks.md", postern, api)
    delivered = register_and_rotate(reader, api)
    assert [(request.target, request.headers["webhook-id"], len(request.headers["webhook-signature"].split()))
            for request in delivered] == [("/webhooks", f"evt-{n}", 2 if n == 3 else 1) for n in (1, 2, 3, 4)]

    api.script(answer(410, "we have moved"))
    assert send_event(postern, "evt-5").outcome() == ("failed", "unexpected_status")
    suspended = eventually(lambda: json.loads(reader.type("When a URL is gone"))["tenants"])
    assert [tenant["id"] for tenant in suspended] == ["acme"]
    waiting = send_event(postern, "evt-6")
    waiting.wait_for("queued", waitingFor="tenant")
    reader.type("When a URL is gone", 1)
    assert waiting.outcome() == ("done", 200)

    failed, = json.loads(reader.type("See and replay failures"))["runs"]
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
    reader.type("Call for a customer")
    assert [(request.target, request.headers["Authorization"]) for request in api.requests] == [
        ("/api/orders", "Bearer shop-token"), ("/v2/contacts/1", "Bearer token-1")]
    assert reader.type("Read all of a customer's rows") == "1\n2\n3\n"

    issuer.revoke()
    issuer.script(answer(400, json={"error": "invalid_grant"}))
    assert postern.get("/crm@acme/contacts/1").fault
    suspended = eventually(lambda: json.loads(reader.type("Reconnect a customer"))["tenants"])
    assert [tenant["id"] for tenant in suspended] == ["acme"]
    assert postern.get("/crm@acme/contacts/1").fault == "tenant_suspended"
    walk = Run(postern, json.loads(reader.type("Read all of a customer's rows", 1))["id"])
    walk.wait_for("queued", waitingFor="tenant")
    reader.type("Reconnect a customer", 1, REFRESH_TOKEN="second-consent")
    assert walk.outcome() == ("done", 200)
    assert reader.type("Read all of a customer's rows", 2, RUN_ID=walk.id) == "1\n2\n3\n"
    assert [request.form["refresh_token"] for request in issuer.requests] == [
        "first-consent", "rotated", "second-consent"]

    reader.type("Disconnect a customer")
    assert [postern.get(f"/{name}@acme/").fault for name in ("shop", "crm")] == ["unknown_tenant"] * 2
    assert list_runs(postern) == [] and reader.has_typed_everything()
