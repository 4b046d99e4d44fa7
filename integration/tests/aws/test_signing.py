"""Each ask to AWS is signed afresh, and AWS's errors are taken for what they mean."""

import base64
import gzip

import pytest

from harness import Gate, WallClock, answer, stream
from harness.runs import ASYNC, list_runs, submit

from .signatures import KEYS, SESSION, aws, signed_by, xml_error

plain = pytest.mark.transports("http1")


def callers_signature(number):
    return {"Authorization": f"AWS4-HMAC-SHA256 Credential=THROWAWAY{number}", "X-Amz-Date": f"2020010{number}T000000Z",
            "X-Amz-Security-Token": f"THROWAWAY{number}", "amz-sdk-invocation-id": f"call-{number}",
            "amz-sdk-request": f"attempt={number}; max=3"}


def test_bodies_of_every_size_are_signed_in_place_of_the_callers_signature(api, postern):
    postern.start(api={"auth": aws()})
    for size in 0, 65_536, 65_537, 5_000_000:
        api.script(answer(500))
        headers = {**callers_signature(1), "X-Amz-Content-Sha256": "0" * 64, "Expect": "100-continue"}
        assert postern.put("/api/key", (bytes(range(251)) * 20_000)[:size], headers).attempts == 2
        for request in api.requests[-2:]:
            assert (signed_by(request), len(request.body)) == (KEYS["accessKeyId"], size)
            assert "THROWAWAY" not in str(list(request.headers)) and "Expect" not in request.headers


@plain
def test_a_webhook_signature_is_covered_too(api, postern):
    postern.start(api={"auth": aws("lambda"), "sign": {"secret": "whsec_" + base64.b64encode(bytes(32)).decode()}})
    for size in 10, 100_000:
        postern.post("/api/hook", "x" * size)
        assert signed_by(api.requests[-1]) and "webhook-signature" in api.requests[-1].headers["Authorization"]


@plain
def test_targets_are_sent_in_one_spelling_and_not_presigned(api, postern):
    postern.start(api={"auth": aws()})
    for written, sent in {
        "/a+b//c%2fd/./%7e(%c3%a9)?prefix=a+b/c": "/a%2Bb//c/d/./~%28%C3%A9%29?prefix=a%20b%2Fc",
        "/k?X-Amz-Algorithm=A&X-Amz-Credential=C&X-Amz-Signature=S&X-Amz-Expires=9&versionId=7": "/k?versionId=7",
        "/k?AWSAccessKeyId=A&Signature=S&Expires=9": "/k",
        "/k?Expires=9": "/k?Expires=9",
    }.items():
        postern.get("/api" + written)
        assert api.requests[-1].target == sent and signed_by(api.requests[-1])
    assert postern.get("/api/a/../b").fault == "bad_request"


@plain
def test_a_payload_may_be_unsigned_but_not_signed_in_chunks(api, postern, tmp_path):
    postern.start(api={"auth": aws()}, store=str(tmp_path / "store"))
    for word in "UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER":
        postern.put("/api/key", "body", {"x-amz-content-sha256": word})
        assert api.requests[-1].headers.get_all("X-Amz-Content-Sha256") == [word] and signed_by(api.requests[-1])
    for manner in {}, ASYNC:
        reply = postern.put("/api/k", "body", {"x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD", **manner})
        assert reply.fault == "bad_request" and "UNSIGNED-PAYLOAD" in reply.json()["detail"]
    assert (len(api.requests), list_runs(postern)) == (2, [])


@plain
def test_the_key_is_derived_again_on_a_new_day(api, postern):
    clock = WallClock(postern)
    postern.start(api={"auth": aws()}, env=clock.environment)
    postern.get("/api/")
    clock.advance(86_400)
    postern.get("/api/")
    assert len({request.headers["X-Amz-Date"][:8] for request in api.requests if signed_by(request)}) == 2


@plain
def test_pages_and_redirects_are_each_signed(api, postern):
    api.script(answer(json={"Items": [1], "Next": "a"}), answer(json={"Items": [2]}),
               answer(307, headers={"Location": "/moved?X-Amz-Signature=old&a=1"}), answer(json={"Items": [3]}))
    paginate = {"type": "cursor", "items": "/Items", "next": "/Next"}
    postern.start(api={"auth": aws("dynamodb")}, functions={
        "scan": {"connection": "api", "method": "POST", "path": "/", "body": {},
                 "paginate": {**paginate, "bodyParam": "/Start"}},
        "list": {"connection": "api", "method": "GET", "path": "/list", "paginate": {**paginate, "param": "start"}}})
    assert postern.post("/_fn/scan").rows() + postern.get("/_fn/list").rows() == [1, 2, 3]
    assert [request.target for request in api.requests if signed_by(request)] == ["/", "/", "/list", "/moved?a=1"]
    assert api.requests[1].json() == {"Start": "a"}


@plain
def test_a_key_names_one_request_whatever_the_caller_signed_it_with(api, postern, store, store_contents):
    postern.start(api={"auth": aws()}, store=store)
    first, again = (submit(postern, "PUT", f"/api/k?X-Amz-Signature=THROWAWAY{number}", "body",
                           callers_signature(number), key="one") for number in (1, 2))
    assert first.path == again.path
    first.wait_for("done")
    assert [signed_by(request) for request in api.requests] == [KEYS["accessKeyId"]]
    assert b"THROWAWAY" not in store_contents()


@plain
def test_throttling_is_repeated_even_for_a_post(api, postern):
    postern.start(api={"auth": aws("sqs"), "circuit": False},
                  functions={"send": {"connection": "api", "method": "POST", "path": "/"}})
    for error in (xml_error(503, "SlowDown"), xml_error(400, "Throttling"),
                  answer(400, json={"__type": "com.amazonaws.dynamodb#ProvisionedThroughputExceededException"}),
                  answer(403, json={"__type": "com.amazonaws.sqs#RequestThrottled"}),
                  answer(400, headers={"x-amzn-ErrorType": "ThrottlingException:http://internal.amazon.com/coral/"})):
        for target in "/api/other", "/_fn/send":
            api.script(error)
            reply = postern.post(target, "{}")
            assert (reply.status, reply.attempts) == (200, 2)
    for status, code in (503, "ServiceUnavailable"), (400, "InvalidArgument"), (200, "SlowDown"), (404, "SlowDown"):
        api.script(xml_error(status, code))
        reply = postern.post("/api/other", "{}")
        assert (reply.status, reply.attempts, reply.headers.get("Postern-Treated-As")) == (status, 1, None)


@plain
def test_a_users_rule_comes_before_the_built_in_ones(api, postern):
    api.script(answer(400, json={"__type": "LimitExceededException"}))
    rule = {"status": 400, "at": "/__type", "is": "LimitExceededException", "as": 409}
    postern.start(api={"auth": aws(), "treat": [rule]})
    reply = postern.post("/api/")
    assert (reply.attempts, reply.headers["Postern-Treated-As"]) == (1, "409")


@plain
@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_an_echoed_session_token_goes_nowhere(api, postern, store, store_contents, coding):
    in_hex = SESSION.encode().hex(" ")
    error = (f"<Error><Code>SignatureDoesNotMatch</Code><CanonicalRequest>x-amz-security-token:{SESSION}\n"
             f"</CanonicalRequest><CanonicalRequestBytes>3a {in_hex} 0a</CanonicalRequestBytes></Error>").encode()
    api.always(answer(403, gzip.compress(error) if coding == "gzip" else error, {"Content-Encoding": coding}))
    postern.start(api={"auth": aws(**KEYS, sessionToken=SESSION)}, store=store, log={"calls": True},
                  functions={"strict": {"connection": "api", "method": "GET", "path": "/strict", "expect": [200]}})
    run = submit(postern)
    run.wait_for("failed")
    replies = [postern.get("/api/").text, postern.get("/_fn/strict").text, run.response().text]
    assert all("SignatureDoesNotMatch" in text for text in replies)
    assert api.requests[0].headers["X-Amz-Security-Token"] == SESSION
    seen = "".join([*replies, str(run.show()), postern.log.text, store_contents().decode("latin-1")])
    for secret in SESSION[:12], SESSION[-12:], in_hex[:30], KEYS["secretAccessKey"]:
        assert secret not in seen


@plain
def test_an_error_that_comes_in_pieces_is_masked_whole(api, postern):
    pieces = "<Error><Token-0>", 0.05, SESSION[:3], 0.05, SESSION[3:], "</Token-0></Error>"
    api.script(stream(*pieces, status=404), stream(*pieces[:3], Gate(), status=404))
    postern.start(api={"auth": aws(**KEYS, sessionToken=SESSION)})
    reply = postern.get("/api/")
    assert (reply.status, reply.text) == (404, f"<Error><Token-0>{'*' * len(SESSION)}</Token-0></Error>")
    assert postern.get("/api/", headers={"Postern-Timeout-Ms": "300"}).fault == "call_timeout"


@plain
def test_the_client_token_may_be_an_sdks_session_token(api, postern):
    token = "a-client-token-of-some-length"
    postern.start(api={"auth": aws()}, clientToken=token)
    assert postern.get("/api/", headers=callers_signature(1)).fault == "forbidden"
    assert postern.get("/api/", headers={**callers_signature(1), "X-Amz-Security-Token": token}).status == 200
    assert token not in str(list(api.requests[0].headers))


@plain
def test_a_fallback_signs_for_its_own_region(api, make_api, postern):
    api.always(xml_error(503, "SlowDown"))
    spare = make_api("http1")
    auth = aws(accessKeyId="AKIDSPARE", secretAccessKey="spare") | {"region": "us-east-2"}
    postern.start(connections={"s3": api.connection(auth=aws(**KEYS, sessionToken=SESSION), fallback=["spare"]),
                               "spare": spare.connection(auth=auth)})
    assert postern.put("/s3/key", "x" * 100_000, callers_signature(1)).status == 200
    [request] = spare.requests
    assert signed_by(request, "spare") == "AKIDSPARE" and "/us-east-2/" in request.headers["Authorization"]
    assert "X-Amz-Security-Token" not in request.headers
