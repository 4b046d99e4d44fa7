"""Traces with OpenTelemetry's own SDK on both sides of Postern, and with the Collector's receiver."""

import contextlib
import json
import os
import pty
import subprocess
import termios
import threading

import pytest

from harness import answer, eventually
from harness.metrics import Metrics
from harness.origin import loopback_socket
from harness.postern import ROOT
from harness.runs import Run, submit

from aws.s3 import is_listening

from .spans import TRACED

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]
APP = ROOT / "integration/node/peers/traced.cjs"
RECEIVER = ROOT / "build/conda/otel-tui/bin/otel-tui"


def node(role, *arguments):
    return subprocess.Popen(["node", APP, role, *arguments], env={"PATH": os.environ["PATH"]},
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def tree(collector):
    """Each span as its service and kind, with those under it."""
    spans = [{**span, "service": attribute["value"]["stringValue"]}
             for request in collector.requests for resource in json.loads(request.body)["resourceSpans"]
             for attribute in resource["resource"]["attributes"] if attribute["key"] == "service.name"
             for scope in resource["scopeSpans"] for span in scope["spans"]]
    assert len({span["traceId"] for span in spans}) == 1
    kinds = {1: "internal", 2: "server", 3: "client", 5: "consumer"}

    def under(parent):
        children = sorted((span for span in spans if span.get("parentSpanId") == parent),
                          key=lambda span: int(span["startTimeUnixNano"]))
        return [(f"{span['service']} {kinds[span['kind']]}", *under(span["spanId"])) for span in children]
    return under(None), len(spans)


@contextlib.contextmanager
def traced_api(collector, *statuses):
    """Yields its connection, and a function that waits for its next request."""
    with node("api", collector.url, *map(str, statuses)) as process:
        yield {"baseUrl": f"http://127.0.0.1:{process.stdout.readline().strip()}"}, process.stdout.readline
    assert process.returncode == 0


def call_from_app(collector, url, *headers):
    with node("app", collector.url, url, *headers) as process:
        return json.loads(process.stdout.read())


ASK = ("postern client", ("api server",))


def test_the_apps_span_the_call_each_ask_and_the_apis_spans_form_one_tree(postern, collector, traces):
    with traced_api(collector, 503, 200) as (connection, _):
        postern.start(connections={"api": connection}, traces=traces)
        assert call_from_app(collector, f"{postern.url}/api/orders") == {"status": 200}
        postern.stop()
    assert tree(collector) == ([("app internal", ("app client", ("postern server", ASK, ASK)))], 7)


def test_they_do_for_a_run_across_a_restart(postern, store, collector, traces):
    with traced_api(collector, 0, 200) as (connection, next_request):
        postern.start(connections={"api": connection}, traces=traces, store=store, shutdown={"graceMs": 0})
        run = Run(postern, call_from_app(collector, f"{postern.url}/api/orders", "respond-async")["id"])
        assert next_request()
        postern.restart()
        assert run.outcome() == ("done", 200)
        postern.stop()
    stint = ("postern consumer", ASK)
    assert tree(collector) == ([("app internal", ("app client", ("postern server", stint, stint)))], 9)


@pytest.fixture
def receiver(tmp_path):
    """The Collector's OTLP receiver inside otel-tui, on loopback. Yields its URL, and what it has drawn."""
    assert RECEIVER.exists(), "./dev test --all installs it"
    drawn = bytearray()

    def watch():
        with contextlib.suppress(OSError):  # EIO once it has exited
            while piece := os.read(controller, 65536):
                drawn.extend(piece)
        os.close(controller)

    with loopback_socket() as http, loopback_socket() as grpc:
        port = http.getsockname()[1]
        controller, device = pty.openpty()
        termios.tcsetwinsize(device, (50, 200))
        with subprocess.Popen(["setsid", "--ctty", RECEIVER, "--host", "127.0.0.1", "--http", str(port),
                               "--grpc", str(grpc.getsockname()[1]), "--disable-internal-metrics"],
                              env={"TERM": "xterm", "HOME": str(tmp_path), "PATH": os.environ["PATH"]},
                              stdin=device, stdout=device, stderr=device) as process:
            os.close(device)
            threading.Thread(target=watch, daemon=True).start()
            try:
                eventually(lambda: is_listening(port), timeout=60)
                yield f"http://127.0.0.1:{port}", drawn
            finally:
                process.kill()


def test_the_collectors_receiver_accepts_every_kind_of_span(api, issuer, postern, tmp_path, receiver):
    url, drawn = receiver
    api.script(answer(503))
    postern.start(api={"auth": issuer.auth()}, store=tmp_path / "store", traces={"url": url, "serviceName": "sidecar7"})
    assert postern.get('/api/a"b', headers=TRACED).status == 200
    assert submit(postern).outcome() == ("done", 200)
    eventually(lambda: Metrics(postern).value("spans_exported_total") == 4 + 3)
    eventually(lambda: b"sidecar7" in drawn)
