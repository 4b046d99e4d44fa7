"""`postern health`, `status` and `audit`, and how every command finds Postern."""

import json
import re
import signal

import pytest

from harness import OMIT, answer, eventually, mute_origin, refusing_origin, run_postern, stall
from harness.terminal import Terminal

pytestmark = pytest.mark.transports("http1")

SOCKETS = {"listen": "unix:calls.sock", "admin": "unix:admin.sock"}
COMMANDS = ["health", "status", "audit", "runs", *(f"runs {each}" for each in (
    "list", "show", "wait", "items", "replay", "cancel", "delete"))]


def cells(line):
    return re.split(r"  +", line)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_a_wrong_flag_a_hint(command):
    helped = run_postern(*command.split(), "--help")
    assert helped.returncode == 0 and f"  postern {command}" in helped.stdout.partition("Examples:")[2]
    wrong = run_postern(*command.split(), "--nonsense")
    assert wrong.returncode == 2 and "--nonsense" in wrong.stderr and "--help" in wrong.stderr


@pytest.mark.parametrize("command", ["health --admin", "status --admin", "audit --listen", "runs list --listen"])
def test_a_command_that_cannot_reach_postern_names_the_address(command, tmp_path):
    with refusing_origin() as origin:
        for address in origin.address, f"unix:{tmp_path}/none":
            result = run_postern(*command.split(), address)
            assert (result.returncode, result.stdout) == (1, "")
            assert f"cannot reach Postern at {address}" in result.stderr


@pytest.mark.parametrize("address", ["unix:", "localhost:port", "https://localhost:1", "localhost:1/path"])
def test_a_malformed_address_is_a_usage_error(address):
    result = run_postern("status", "--admin", address)
    assert result.returncode == 2 and "HOST:PORT or unix:PATH" in result.stderr


def test_health_follows_readiness(api, postern):
    api.script(stall())
    postern.start(shutdown={"graceMs": 20000})
    assert run_postern("health", "--admin", postern.admin_address).returncode == 0
    call = postern.begin("GET", "/api/x")
    api.wait_for(1)
    postern.signal(signal.SIGTERM)
    postern.log.wait_for("stopping")
    result = run_postern("health", "--admin", postern.admin_address)
    assert result.returncode == 1 and "not ready" in result.stderr
    call.close()
    postern.wait_for_exit()


def test_health_gives_up_on_silence(api):
    api.always(stall())
    with mute_origin() as mute:
        assert [run_postern("health", "--admin", each.address).returncode for each in (mute, api)] == [1, 1]


def test_something_else_on_the_port_is_not_taken_for_postern(api, postern):
    api.always(answer(200, '["fine"]'))
    for command, address in (("health --admin", api.address), ("status --admin", api.address),
                             ("status --admin", postern.address), ("runs --listen", postern.admin_address)):
        result = run_postern(*command.split(), address)
        assert result.returncode == 1 and f"{address} answered" in result.stderr


def test_proxy_variables_are_ignored(api, postern):
    env = {"http_proxy": api.url, "ALL_PROXY": api.url, "no_proxy": "", "NO_PROXY": ""}
    assert run_postern("health", "--admin", f"http://{postern.admin_address}/", env=env).returncode == 0
    assert api.requests == []


def test_the_configuration_gives_sockets_and_token_without_the_apis_secrets(api, postern, store):
    (postern.folder / "token").write_text("sesame\n")
    postern.start(api={"auth": {"type": "bearer", "token": {"env": "API_TOKEN"}}}, env={"API_TOKEN": "t"},
                  clientToken={"file": "token"}, store=store, **SOCKETS)
    for command in "health", "status", "runs", "audit":
        assert run_postern(command, "--config", postern.config_path).returncode == 0
        assert run_postern(command, env={"POSTERN_CONFIG": str(postern.config_path)}).returncode == 0


def test_a_wildcard_address_means_loopback(api, postern, tmp_path):
    config = tmp_path / "wildcard.json"
    config.write_text(json.dumps({"admin": postern.admin_address.replace("127.0.0.1", "0.0.0.0")}))
    assert f"at {postern.admin_address} is ready" in run_postern("status", "--config", config).stdout


@pytest.mark.parametrize("admin", [None, "127.0.0.1:0"])
def test_a_configuration_without_a_fixed_address_says_so(api, postern, admin):
    result = run_postern("status", "--config", postern.configure(admin=admin, listen=OMIT).config_path)
    assert result.returncode == 2 and 'no fixed "admin" address' in result.stderr


def test_the_token_may_come_from_the_environment(api, postern, store):
    postern.start(clientToken="sesame", store=store)
    refused = run_postern("runs", "--listen", postern.address)
    assert refused.returncode == 1 and "POSTERN_TOKEN" in refused.stderr
    assert run_postern("runs", "--listen", postern.address, env={"POSTERN_TOKEN": "sesame"}).stdout == "No runs.\n"


def test_status_as_a_table_and_as_json(api, postern, store):
    postern.start(store=store, connections={"good": api.connection(), "bad": api.connection(circuit={"failures": 1})})
    api.script(answer(200), answer(501))
    postern.get("/good/x")
    postern.get("/bad/x")
    command = ["status", "--admin", postern.admin_address]

    piped = run_postern(*command).stdout
    heading, bad, good = map(cells, piped.split("\n\n")[2].splitlines())
    assert heading == ["CONNECTION", "HEALTH", "FOR", "CALLS/2MIN", "FAILED", "REFUSED", "P50", "P99", "LAST FAILURE"]
    assert good[:6] == ["good", "healthy", "-", "1", "0", "0"]
    assert bad[:2] == ["bad", "down"] and bad[8].startswith("501, ")
    assert "Window default: 2 of 3000 calls in 1 min\nRuns: 0 queued" in piped and "\x1b" not in piped

    with Terminal(*command) as terminal:
        assert terminal.finish() == 0 and "\x1b[31mdown" in terminal.raw
    assert json.loads(run_postern(*command, "--json").stdout)["connections"][0]["health"] == "down"


def test_audit_lists_and_filters(api, postern, store):
    postern.start(store=store, defaults={"retry": {"times": 1}}, connections=dict.fromkeys("ab", api.connection()))
    api.script(answer(502), answer(503), answer(501))
    first = postern.get("/a/one").headers["Postern-Id"]
    postern.post("/b/two", "body")

    def audit(*flags):
        return run_postern("audit", "--listen", postern.address, *flags)

    def paths(*flags):
        return [json.loads(line)["path"] for line in audit("--json", *flags).stdout.splitlines()]

    eventually(lambda: paths() == ["/two", "/one"])
    assert paths("--limit", "1") == paths("--connection", "b", "--since", "1h") == ["/two"]
    assert audit("--since", "2200-01-01T00:00:00+01:00").stdout == "No records.\n"
    assert cells(audit().stdout.splitlines()[2])[1:] == ["a", "GET /one", "503", first, "502 503"]
    assert "since" in audit("--since", "yesterday").stderr
    assert audit("--limit", "0").returncode == 2


def test_audit_without_a_store_says_that_it_needs_one(api, postern):
    result = run_postern("audit", "--listen", postern.address)
    assert result.returncode == 1 and "store" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_what_comes_back_cannot_command_the_terminal(api, flags):
    text = "\x1b]0;title\x07\x9b2J\u202e\n"
    api.always(answer(body=json.dumps({"outcome": text, "path": text, "connections": [{"name": text}],
                                       "headline": {"severity": text, "text": text},
                                       "problems": [{"title": text, "cause": text, "details": [text], "command": text}],
                                       "runs": [{"id": text}], "state": text, "asks": [{"fault": text, "body": text}]},
                                      ensure_ascii=False).encode()))
    for command in "status --admin", "audit --listen", "runs list --listen", "runs show 1 --listen":
        with Terminal(*command.split(), api.address, *flags) as terminal:
            assert terminal.finish() == 0
        assert r"\u001b]0;title\u0007\u009b2J\u202e\n" in terminal.text
        assert terminal.text.replace("\n", "").isprintable()
