"""Where the keys for AWS come from. STS and the container's agent are mocks."""

import base64

import pytest

from harness import Clock, Gate, answer, held, run_postern
from harness.runs import submit

from .signatures import KEYS, SESSION, aws, from_agent, from_sts, signed_by, temporary_keys, xml_error

pytestmark = pytest.mark.transports("http1")

ROLE = "arn:aws:iam::111122223333:role/app"
STORE_KEY = base64.b64encode(bytes(range(32))).decode()


@pytest.fixture
def identity(postern):
    file = postern.folder / "identity"
    file.write_text("first.identity+jwt\n")
    return file


@pytest.fixture(params=["sts", "agent"])
def source(request, issuer, identity):
    """The settings of a source of temporary keys, and the step by which it gives them."""
    if request.param == "sts":
        return aws(roleArn=ROLE, webIdentityToken={"file": identity}, stsUrl=issuer.url), from_sts
    return aws(credentialsUrl=f"{issuer.url}/v1/credentials", credentialsToken={"file": identity}), from_agent


def keys_used(api):
    numbers = [int(request.headers["X-Amz-Security-Token"].removesuffix(SESSION)) for request in api.requests]
    for request, number in zip(api.requests, numbers):
        assert signed_by(request, f"secret-{number}") == f"ASIA{number}"
    return numbers


def test_one_request_serves_all_calls_until_the_keys_near_their_end(api, issuer, postern, source, identity):
    auth, grant = source
    gate, clock = Gate(), Clock(postern)
    issuer.script(held(gate, grant(1)), grant(2, seconds=7200))
    postern.start(api={"auth": auth}, env=clock.environment)
    callers = [postern.begin("GET", "/api/") for _ in range(3)]
    issuer.wait_for(1)
    gate.open()
    assert [caller.reply().status for caller in callers] == [200] * 3
    identity.write_text("second.identity+jwt\n")
    clock.advance(3599)
    postern.get("/api/")
    assert keys_used(api) == [1, 1, 1, 2]
    for request, token in zip(issuer.requests, ["first.identity+jwt", "second.identity+jwt"], strict=True):
        if grant is from_sts:
            assert request.form == {"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "RoleArn": ROLE,
                                    "RoleSessionName": "postern", "WebIdentityToken": token}
        else:
            assert (request.method, request.target) == ("GET", "/v1/credentials")
            assert request.headers["Authorization"] == token


def test_keys_that_aws_calls_expired_are_replaced_for_calls_and_runs(api, issuer, postern, source, tmp_path):
    auth, grant = source
    issuer.script(*map(grant, range(1, 5)))
    api.script(xml_error(400, "ExpiredToken"), answer(),
               answer(403, headers={"x-amzn-ErrorType": "ExpiredTokenException"}), answer(),
               answer(400, json={"__type": "com.amazon.coral.service#ExpiredTokenException"}), answer(),
               xml_error(403, "AccessDenied"))
    postern.start(api={"auth": auth}, store=str(tmp_path / "store"))
    assert [postern.post("/api/").status for _ in range(2)] == [200, 200]
    submit(postern).wait_for("done")
    assert postern.post("/api/").status == 403
    assert keys_used(api) == [1, 2, 2, 3, 3, 4, 4]


def test_a_throttled_source_is_asked_again_and_a_refusal_is_named(api, issuer, postern, source):
    auth, grant = source
    issuer.script(xml_error(400, "InvalidIdentityToken", "<Message>first.identity+jwt</Message>"),
                  xml_error(403, "AccessDenied"), xml_error(400, "Throttling"), grant(1))
    postern.start(api={"auth": auth})
    assert postern.get("/api/").fault == "token_failed"
    assert "AccessDenied" in postern.get("/api/").json()["detail"]
    assert postern.get("/api/").status == 200
    assert len(issuer.requests) == 4 and "identity+jwt" not in postern.log.text


def test_a_reply_without_usable_keys_names_the_field_and_nothing_else(api, issuer, postern):
    postern.start(api={"auth": aws(credentialsUrl=issuer.url), "circuit": False})
    for field, value in ("AccessKeyId", None), ("SecretAccessKey", 7), ("Token", "a\r\nb: c"), ("Expiration", "soon"):
        issuer.script(answer(json=temporary_keys(1, "Token") | {field: value}))
        reply = postern.get("/api/")
        assert (reply.fault, reply.json()["detail"]) == ("token_failed", f"The issuer's reply has no usable {field}.")
    assert api.requests == [] and "Authorization" not in issuer.requests[0].headers


def test_the_agent_is_asked_directly_whatever_the_proxy(api, issuer, postern):
    issuer.script(from_agent(1))
    postern.start(api={"auth": aws(credentialsUrl=issuer.url), "proxy": api.url})
    assert postern.get("/api/").status == 200
    assert (len(issuer.requests), len(api.requests)) == (1, 1)


def test_fixed_keys_in_files_are_read_again_when_they_expire(api, postern):
    files = {name: postern.folder / name for name in ("accessKeyId", "secretAccessKey", "sessionToken")}

    def write(number):
        for file, value in zip(files.values(), temporary_keys(number, "Token").values()):
            file.write_text(value + "\r\n")

    write(1)
    gate = Gate()
    api.script(held(gate, xml_error(400, "ExpiredToken")))
    postern.start(api={"auth": aws(**{name: {"file": file} for name, file in files.items()})})
    caller = postern.begin("POST", "/api/")
    api.wait_for(1)
    write(2)
    gate.open()
    assert (caller.reply().status, keys_used(api)) == (200, [1, 2])


def test_each_tenant_has_its_own_role_and_region(api, issuer, postern, identity, tmp_path):
    issuer.script(from_sts(1), from_sts(2))
    auth = aws(roleArn={"tenant": "role"}, webIdentityToken={"file": identity}, stsUrl=issuer.url)
    postern.start(api={"tenants": {}, "auth": auth | {"region": {"tenant": "region"}}}, store=str(tmp_path / "store"),
                  storeKey=STORE_KEY)
    for name, region in ("a", "us-east-1"), ("b", "eu-north-1"):
        assert postern.put(f"/_tenants/api/{name}", json={"role": ROLE + name, "region": region}).status < 300
        assert postern.get(f"/api@{name}/").status == 200
        assert f"/{region}/s3/" in api.requests[-1].headers["Authorization"]
    api.script(xml_error(503, "SlowDown"))
    submit(postern, target="/api@a/").wait_for("done")
    assert keys_used(api) == [1, 2, 1, 1]
    assert [request.form["RoleArn"] for request in issuer.requests] == [ROLE + "a", ROLE + "b"]


ASSUMING = {"roleArn": ROLE, "webIdentityToken": "jwt"}


@pytest.mark.parametrize("connection, complaint", [
    ({"auth": aws(**KEYS, **ASSUMING)}, "with one of"),
    ({"auth": aws(sessionToken="t")}, "with one of"),
    ({"auth": aws(accessKeyId="A")}, 'is required when "accessKeyId"'),
    ({"auth": aws(**KEYS, stsUrl="https://localhost")}, 'applies only when "roleArn"'),
    ({"auth": aws(**ASSUMING) | {"region": "s3"}}, "stsUrl"),
    ({"auth": aws() | {"region": "eu/west"}}, "small letters"),
    ({"auth": aws(credentialsUrl="http://agent.invalid/")}, "unencrypted"),
    ({"auth": aws(**ASSUMING, stsUrl="http://sts.invalid/")}, "unencrypted"),
    ({"auth": aws(**ASSUMING, stsUrl={"tenant": "sts"}), "tenants": {}}, "cannot be a tenant's"),
    ({"auth": aws(), "tenants": {}, "baseUrl": {"tenant": "url"}}, "not the tenant's own"),
    ({"auth": aws(**ASSUMING)}, None),
])
def test_settings_are_checked(postern, connection, complaint):
    postern.configure(connections={"s3": {"baseUrl": "https://localhost", **connection}}, store="store",
                      storeKey=STORE_KEY)
    result = run_postern("check", "--config", postern.config_path)
    assert complaint in result.stderr if complaint else result.returncode == 0, result.stderr
