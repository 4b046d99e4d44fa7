"""AWS's SDK for Node, with made-up keys: through Postern to a real S3 server, and as a second signer."""

import calendar
import hashlib
import json
import os
import random
import subprocess
import time
from urllib.parse import quote

import pytest

from harness import WallClock, answer
from harness.manual import code_blocks, recipes
from harness.postern import ROOT
from harness.runs import Run

from .s3 import run_s3
from .signatures import KEYS, SESSION, aws, from_agent, from_sts, signed_by

pytestmark = pytest.mark.full


def node(*arguments, given=""):
    """With no variable and no file from which an SDK could take credentials, and no search for more."""
    environment = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true",
                   "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    result = subprocess.run(["node", *arguments], input=given, cwd=ROOT / "integration/node", env=environment,
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with run_s3(tmp_path_factory.mktemp("s3")) as origin:
        yield origin


def test_the_sdk_works_with_a_real_server_through_postern(s3, postern):
    postern.start(connections={"s3": s3.connection(auth=aws()),
                               "wrong": s3.connection(auth=aws(**KEYS | {"secretAccessKey": "another"}))})
    seen = json.loads(node("peers/s3-scene.mjs", f"{postern.url}/s3", f"{postern.url}/wrong", s3.url))
    assert seen["refusals"] == ["SignatureDoesNotMatch", "InvalidAccessKeyId"]
    assert {"STREAMING-UNSIGNED-PAYLOAD-TRAILER", "UNSIGNED-PAYLOAD"} <= set(seen["payloads"])
    assert seen["parts"] == 3


def test_an_upload_as_a_run_is_sent_after_its_first_signature_has_lapsed(s3, postern, tmp_path):
    """It is handed over an hour ago, by Postern's clock and the SDK's."""
    clock = WallClock(postern)
    clock.set(-3600)
    postern.start(connections={"s3": s3.connection(auth=aws())}, store=str(tmp_path / "store"), env=clock.environment)
    assert postern.put("/s3/later").status == 403
    run = Run(postern, node("peers/s3-run.mjs", f"{postern.url}/s3").strip())
    assert run.show()["attempts"] == 0
    postern.stop()
    postern.start(connections={"s3": s3.connection(auth=aws(), redeliverMs=[])}, store=str(tmp_path / "store"))
    run.wait_for("done")
    assert postern.get("/s3/later/report").body == b"report\n" * 100_000


def random_request(chance):
    def word(letters="abAB01-_.~ +=&%?#:;@!*'()$,é日😀"):
        return "".join(chance.choices(letters, k=chance.randint(1, 5))) + chance.choice("xyz")

    segments = [chance.choice(["", ".", word(), word(), word()]) for _ in range(chance.randint(1, 4))]
    names = [word() for _ in range(3)]
    return {
        "service": chance.choice(["s3", "execute-api"]),
        "method": chance.choice(["GET", "PUT", "POST", "DELETE"]),
        "path": quote("/" + "/".join(segments)),
        "query": [(chance.choice(names) + chance.choice(["", "-"]), chance.choice(["", word(), "a/b"]))
                  for _ in range(chance.randint(0, 5))],
        "headers": [(chance.choice(["X-Amz-Meta-A", "x-amz-meta-a-b", "Range", "Pragma", "User-Agent", "Sec-Ch", "Zz"]),
                     "v" + word("ab  \t,\"=")) for _ in range(chance.randint(0, 5))],
        "body": word() * chance.choice([0, 1, 100]),
    }


def test_signatures_equal_those_of_the_sdks_signer(api, postern):
    chance = random.Random(4)
    requests = [random_request(chance) for _ in range(200)]
    keys = {"s3": KEYS, "execute-api": KEYS | {"sessionToken": SESSION}}
    postern.start(connections={name: api.connection(auth=aws(name, **keys[name]), idempotencyHeader=None)
                               for name in keys})
    for request in requests:
        query = "&".join(f"{quote(name, safe='')}={quote(value, safe='/:@!')}" for name, value in request["query"])
        target = f"/{request['service']}{request['path']}?{query}"
        assert postern.request(request["method"], target, request["body"], request["headers"]).status == 200
        stamp = time.strptime(api.requests[-1].headers["X-Amz-Date"], "%Y%m%dT%H%M%SZ")
        request.update(host=api.address, at=calendar.timegm(stamp), credentials=keys[request["service"]])
    expected = json.loads(node("peers/aws-sign.mjs", given=json.dumps(requests)))
    assert [request.headers["Authorization"] for request in api.requests] == expected


def start_recipe(postern, name, base_url, environment, **auth):
    settings = json.loads(recipes()[name].read_text())
    for connection in settings["connections"].values():
        connection["baseUrl"] = base_url
        connection["auth"].update(auth)
    postern.start(**settings, env=environment)


def examples(postern, heading):
    return [code.replace("localhost:7070", postern.address) for _, code in code_blocks("docs/aws.md", heading)]


def test_the_recipe_for_s3(s3, postern):
    environment = {"AWS_ACCESS_KEY_ID": KEYS["accessKeyId"], "AWS_SECRET_ACCESS_KEY": KEYS["secretAccessKey"]}
    start_recipe(postern, "S3", s3.url, environment)
    script, command = examples(postern, "S3")
    assert postern.put("/s3/reports").status == 200
    assert node("--input-type=module", "--eval", script) == "Hello\n"
    (postern.folder / "may.csv").write_text("a,b\n")
    accepted = subprocess.run(["sh", "-c", command], cwd=postern.folder, check=True, capture_output=True)
    Run(postern, json.loads(accepted.stdout)["id"]).wait_for("done")
    assert postern.get("/s3/reports/2026/may.csv").text == "a,b\n"


@pytest.mark.transports("http1")
def test_the_recipe_for_sqs(api, issuer, postern):
    (postern.folder / "identity").write_text("jwt")
    issuer.script(from_sts(1))
    api.script(answer(400, json={"__type": "com.amazonaws.sqs#RequestThrottled"}),
               answer(json={"MessageId": "m-1", "MD5OfMessageBody": hashlib.md5(b"Order 7").hexdigest()}))
    start_recipe(postern, "SQS", api.url, {"AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/app"},
                 stsUrl=issuer.url, webIdentityToken={"file": "identity"})
    [script] = examples(postern, "SQS")
    assert node("--input-type=module", "--eval", script) == "m-1\n"
    assert [(request.target, request.headers["X-Amz-Target"], signed_by(request, "secret-1"))
            for request in api.requests] == [("/", "AmazonSQS.SendMessage", "ASIA1")] * 2


@pytest.mark.transports("http1")
def test_the_recipe_for_a_containers_keys(api, issuer, postern):
    (postern.folder / "identity").write_text("jwt")
    issuer.script(from_agent(1))
    start_recipe(postern, "EKS Pod Identity", api.url, {"AWS_CONTAINER_CREDENTIALS_FULL_URI": issuer.url},
                 credentialsToken={"file": "identity"})
    assert postern.get("/s3/reports").status == 200
    assert signed_by(api.requests[0], "secret-1") == "ASIA1"
