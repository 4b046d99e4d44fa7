"""Stripe's own SDK on `"async": "wait"`, against an API that keeps idempotency keys as Stripe describes."""

import subprocess
from pathlib import Path

import pytest

from harness import Gate, answer, eventually, held
from harness.manual import ROOT
from harness.runs import list_runs
from harness.waiting import PATIENCE

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]


class Payments:
    """Charges at the first ask with a key, and answers that slowly. Meanwhile the key is in use."""

    def __init__(self, api):
        self.charges = []
        self.settled = Gate()
        self.is_settled = False
        api.handle(self.take)

    def take(self, request):
        if request.key == "declined":
            return answer(402, json={"error": {"type": "card_error", "code": "card_declined"}})
        if request.key in self.charges and not self.is_settled:
            return answer(409, json={"error": {"type": "idempotency_error", "code": "idempotency_key_in_use"}})
        if request.key not in self.charges:
            self.charges.append(request.key)
        return held(self.settled, answer(json={"id": f"pi_{self.charges.index(request.key) + 1}"}))

    def settle(self):
        self.is_settled = True
        self.settled.open()


@pytest.fixture
def charge(postern, cleanup):
    """Starts the app."""
    def start(order):
        port = postern.address_of("api").split(":")[1]
        app = cleanup.enter_context(subprocess.Popen(["node", "peers/charge.mjs", port, order], text=True,
                                                     cwd=ROOT / "integration/node", stdout=subprocess.PIPE))
        cleanup.callback(app.kill)
        return app
    return start


def start_stripe(postern, store, address="127.0.0.1:0", **settings):
    auth = {"type": "bearer", "token": "sk_test"}
    postern.start(store=store, api={"async": "wait", "listen": address, "auth": auth, **settings})


def printed_by(app):
    return app.communicate(timeout=PATIENCE)[0].strip()


def has_caller(postern):
    """Whether a connection to the SDK's listener is established, as the kernel sees it."""
    port = int(postern.address_of("api").split(":")[1])
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return any(fields[1] == f"0100007F:{port:04X}" and fields[3] == "01" for fields in sockets)


def test_the_app_is_killed_and_then_postern_and_there_is_one_charge(api, postern, store, charge):
    payments = Payments(api)
    settings = {"idempotent": True, "redeliverMs": [50] * 200}
    start_stripe(postern, store, **settings)
    first = charge("order-7")
    api.wait_for(1)
    first.kill()
    first.wait()
    eventually(lambda: not has_caller(postern))

    second = charge("order-7")
    eventually(lambda: has_caller(postern))
    assert len(api.requests) == 1
    address = postern.address_of("api")
    postern.kill()
    start_stripe(postern, store, address, **settings)
    api.wait_for(2)
    payments.settle()

    assert printed_by(second) == "pi_1"
    assert payments.charges == ["order-7"]
    assert [(run["state"], run["status"]) for run in list_runs(postern)] == [("done", 200)]
    assert printed_by(charge("declined")) == "StripeCardError card_declined"


def test_without_idempotent_a_cut_charge_is_not_sent_again_and_the_sdk_is_told(api, postern, tmp_path, charge):
    payments = Payments(api)
    start_stripe(postern, str(tmp_path / "store"))
    app = charge("order-7")
    api.wait_for(1)
    address = postern.address_of("api")
    postern.kill()
    start_stripe(postern, str(tmp_path / "store"), address)
    assert printed_by(app) == "StripeAPIError outcome_unknown"
    assert (payments.charges, len(api.requests)) == (["order-7"], 1)
