"""Standard Webhooks headers."""

import base64
import hmac
import json
import subprocess
import time

import pytest

from harness import PATIENCE, answer, run_postern
from harness.postern import ROOT

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()
SIGNED = {"sign": {"secret": SECRET}}


def assert_signed(request):
    start = f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}.".encode()
    digest = hmac.digest(KEY, start + request.body, "sha256")
    assert request.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()


def test_bodies_of_every_size_are_signed_under_the_idempotency_key(api, postern):
    postern.start(api=SIGNED)
    for size in 0, 1, 65_536, 65_537, 5_000_000:
        body = (bytes(range(251)) * (size // 251 + 1))[:size]
        assert postern.post("/api/hook", body, {"Webhook-Signature": "v1,forged", "Webhook-Id": "forged"}).status == 200
        request = api.requests[-1]
        assert (request.body, request.headers["webhook-id"]) == (body, request.key)
        assert_signed(request)


@pytest.mark.transports("http1")
def test_a_repeat_keeps_the_id_and_is_signed_afresh(api, postern):
    api.script(answer(429, headers={"Retry-After": "1"}))
    postern.start(api=SIGNED)
    before = int(time.time())
    postern.post("/api/hook", "{}", {"Idempotency-Key": "event-7"})
    first, second = (int(request.headers["webhook-timestamp"]) for request in api.requests)
    assert before <= first < second <= time.time()
    for request in api.requests:
        assert request.headers["webhook-id"] == "event-7"
        assert_signed(request)


@pytest.mark.transports("http1")
def test_signing_without_a_key_for_its_id_is_refused(api, postern):
    postern.configure(api={**SIGNED, "idempotencyHeader": None})
    result = run_postern("check", "--config", postern.config_path)
    assert result.returncode == 2 and "idempotencyHeader" in result.stderr


@pytest.mark.transports("http1")
def test_callers_may_hang_up_while_their_bodies_are_signed(api, postern):
    postern.start(api=SIGNED)
    for _ in range(5):
        postern.begin("POST", "/api/hook", b"x" * 8_000_000).close()
    assert postern.post("/api/last", b"y" * 1_000_000).status == 200
    assert_signed(next(request for request in api.requests if request.path == "/last"))


def reference_verdicts(messages):
    return json.loads(subprocess.check_output(["node", ROOT / "integration/node/peers/verify-webhooks.mjs"], text=True,
                                              input=json.dumps(messages), timeout=PATIENCE))


@pytest.mark.full
@pytest.mark.transports("http1")
def test_the_reference_library_accepts_deliveries_before_during_and_after_a_rotation(api, postern):
    new = "whsec_" + base64.b64encode(b"the key that takes over").decode()
    for step, secret in enumerate([SECRET, [new, SECRET], [new]]):
        (postern.reload if step else postern.start)(api={"sign": {"secret": secret}})
        for text in "small", "x" * 100_000:
            postern.post("/api/hook", json.dumps({"text": text}))
    for secret, accepted in (SECRET, [True] * 4 + [False] * 2), (new, [False] * 2 + [True] * 4):
        assert reference_verdicts([{"secret": secret, "headers": dict(list(request.headers)),
                                    "body": request.body.decode()} for request in api.requests]) == accepted


@pytest.mark.full
def test_the_reference_library_accepts_the_signatures(api, postern):
    postern.start(api=SIGNED)
    for text in "", "żółć", "x" * 2_000_000:
        postern.post("/api/hook", json.dumps({"text": text}, ensure_ascii=False))
    messages = [{"secret": SECRET, "headers": dict(list(request.headers)), "body": request.body.decode()}
                for request in api.requests]
    tampered = {**messages[0], "body": "{}"}
    assert reference_verdicts([*messages, tampered]) == [True, True, True, False]
