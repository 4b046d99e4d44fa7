"""The log is whole lines of text, and its reader cannot hold up a call."""

import json
import subprocess

import pytest

from harness import BINARY, PATIENCE, Caller, answer, eventually, run_postern
from harness.log import Log
from harness.terminal import Terminal

pytestmark = pytest.mark.transports("http1")

# Long, so that a few hundred lines fill the pipe and the queue behind it.
LONG_TARGET = "/api/" + "x" * 3500
FLOOD = 750


class Unread:
    """A Postern whose log is read only until it is ready."""

    def __init__(self, postern, cleanup):
        postern.configure(log={"calls": True})
        self.process = cleanup.enter_context(
            subprocess.Popen([BINARY, "serve", "--config", postern.config_path], stderr=subprocess.PIPE))
        cleanup.callback(self.process.kill)
        self.callers = {}
        while (line := json.loads(self.process.stderr.readline()))["event"] != "ready":
            if line["event"] == "listening":
                self.callers[line["role"]] = cleanup.enter_context(Caller(line["address"]))

    def call(self, count):
        for _ in range(count):
            assert self.callers["listen"].request("GET", LONG_TARGET).status == 200

    def dropped(self):
        lines = self.callers["admin"].request("GET", "/metrics").text.splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("postern_log_dropped_lines_total"))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0


def test_a_stalled_reader_costs_lines_and_is_told_how_many(api, postern, cleanup):
    unread = Unread(postern, cleanup)
    unread.call(FLOOD)
    api.script(answer(501))
    unread.callers["listen"].request("GET", "/api/failure")
    assert unread.dropped() > 0

    log = Log(unread.process.stderr)
    log.wait_for("log_dropped")
    assert log.wait_for("audit")["path"] == "/failure"
    reported = sum(line["count"] for line in log.events("log_dropped"))
    assert reported == unread.dropped() == FLOOD + 1 - len(log.events("call"))
    unread.stop()


def test_a_stalled_reader_does_not_delay_the_exit_or_get_half_a_line(api, postern, cleanup):
    unread = Unread(postern, cleanup)
    unread.call(50)
    unread.stop()
    lines = unread.process.stderr.readlines()
    assert 0 < len(lines) < 50
    assert all(line.endswith(b"\n") and json.loads(line)["event"] == "call" for line in lines)


def test_a_reader_that_goes_away_harms_no_call(api, postern, cleanup):
    unread = Unread(postern, cleanup)
    unread.process.stderr.close()
    unread.call(20)
    unread.stop()


def test_postern_serves_and_stops_with_no_standard_descriptors(api, postern, cleanup):
    config = postern.configure(listen="unix:calls.sock", admin="unix:admin.sock", log={"calls": True}).config_path
    process = cleanup.enter_context(
        subprocess.Popen(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", BINARY, "serve", "--config", config]))
    cleanup.callback(process.kill)
    eventually(lambda: run_postern("health", "--config", config).returncode == 0)
    with Caller(f"unix:{postern.folder}/calls.sock") as caller:
        assert caller.request("GET", "/api/x").text == "ok"
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_calls_are_logged_only_when_asked_for(api, postern):
    postern.get("/api/quiet")
    postern.reload(log={"calls": True})
    api.script(answer(503), answer(201))
    reply = postern.put("/api/loud?secret=1", "body")
    line = postern.log.wait_for("call")
    assert line.pop("at").endswith("Z") and line.pop("durationMs") >= 0
    assert line == {"level": "info", "event": "call", "connection": "api", "method": "PUT", "path": "/loud",
                    "outcome": 201, "attempts": 2, "id": reply.headers["Postern-Id"],
                    "traceId": reply.headers["Postern-Id"].replace("-", "")}


def test_a_callers_text_cannot_forge_a_field(api, postern):
    key = 'k","event":"ready\\'
    api.script(answer(501))
    postern.get("/api/x", headers={"Idempotency-Key": key})
    assert postern.log.wait_for("audit")["idempotencyKey"] == key


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_readable_and_harmless_text(api, postern, no_colour):
    postern.configure()
    api.script(answer(501))
    with Terminal("serve", "--config", postern.config_path, env={"NO_COLOR": no_colour}) as terminal:
        address = terminal.wait_for(r"\d\d:\d\d:\d\d INFO  listening role=listen address=(\S+)\n")[1]
        terminal.wait_for("ready")
        with Caller(address) as caller:
            key = "two words\t\u009b2J\u202e".encode()
            caller.send_raw(b"GET /api/x HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: " + key + b"\r\n\r\n").reply()
        terminal.wait_for(r"WARN  audit connection=api method=GET path=/x outcome=501 .*\n")
        terminal.process.terminate()
        assert terminal.finish() == 0
    assert r'idempotencyKey="two words\t\u009b2J\u202e"' in terminal.text
    assert ("\x1b[" in terminal.raw) != bool(no_colour)
