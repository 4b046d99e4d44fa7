"""What Signature Version 4 adds to a call, and what a large signed upload does to other calls."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median

from bench import report
from bench.api import LARGE_BYTES, SMALL_BODY, Api, fetch
from bench.contest import Contender, compete, speeds
from bench.load import Load, send
from bench.postern import Postern
from bench.process import require
from bench.stage import Protocol, Stage, case

AUTH = {"type": "aws", "region": "eu-west-1", "service": "s3", "accessKeyId": "AKIDBENCH", "secretAccessKey": "s" * 40}
# As /posted, for asks with a signature. nginx does not check it; the tests do.
SIGNED = """location = /signed {
    if ($http_authorization !~ "^AWS4-HMAC-SHA256 ") { return 401; }
    mirror /nowhere; error_page 404 405 =200 /taken;
}
location = /taken { return 200 "BODY"; }""".replace("BODY", SMALL_BODY)


def start(stage: Stage, protocol: Protocol) -> tuple[Api, Postern]:
    api = Api(stage, SIGNED)
    connections = {"bearer": api.connection(protocol), "aws": api.connection(protocol) | {"auth": AUTH},
                   "other": Api(stage).connection()}  # an API of its own, which no upload holds up
    return api, Postern(stage, {"connections": connections, "limits": {"bodyBytes": 2 * LARGE_BYTES}})


@case("aws", "a signed POST of 0.5 KB, against one with a bearer token", [Protocol.HTTP2, Protocol.HTTP1])
def small_calls(stage: Stage) -> None:
    api, postern = start(stage, stage.protocol)
    load = Load("/bearer/posted", method="POST", body=SMALL_BODY)
    results = compete(stage, api, {"aws": Contender(postern.process, postern.port, replace(load, target="/aws/signed")),
                                   "bearer": Contender(postern.process, postern.port, load)})
    report.at_least("Calls per CPU-second, signed against bearer",
                    report.ratio(speeds(results["aws"]), speeds(results["bearer"])), 0.75)


@case("aws-upload", "the slowest small call beside an upload of 100 MB, signed and with a bearer token")
def large_upload(stage: Stage) -> None:
    _, postern = start(stage, Protocol.HTTP1)
    body = stage.path("upload")
    with body.open("wb") as file:
        file.truncate(LARGE_BYTES)

    def slowest_ms_beside(target: str) -> float:
        slowest = 0.0
        with ThreadPoolExecutor(1) as pool:
            upload = pool.submit(send, stage, postern.port, Load(target, 1, "POST", body), 1)
            while not upload.done():
                started = time.monotonic()
                require(fetch(postern.port, "/other/small")[0] == 200, "a small call failed")
                slowest = max(slowest, time.monotonic() - started)
            upload.result()
        return 1000 * slowest

    turns = stage.interleave({"aws": partial(slowest_ms_beside, "/aws/signed"),
                              "bearer": partial(slowest_ms_beside, "/bearer/posted")})
    report.table(["the upload", "slowest small call, ms"], ([name, report.spread(ms)] for name, ms in turns.items()))
    report.at_most("The slowest small call, signed against bearer", median(turns["aws"]) / median(turns["bearer"]), 2)
