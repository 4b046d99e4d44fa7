"""The Debian package and `cmake --install`, both built from a clone and used outside the checkout."""

import collections
import json
import os
import re
import subprocess

import pytest

from containers import ROOT, call, output_of, volume
from defaults import longest_stop
from harness import answer
from harness.log import Log


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", ROOT / "build/ship/package", "--prefix", folder)
    return folder


@pytest.fixture
def unit(installed):
    """Each setting of the installed unit, with all the values that it is given."""
    settings = collections.defaultdict(list)
    text = (installed.root / "usr/lib/systemd/system/postern.service").read_text()
    for name, value in re.findall(r"^(\w+)=(.*)", text, re.MULTILINE):
        settings[name].append(value)
    return settings


def test_installed_binary_delivers_a_call(prefix, make_api, cleanup):
    api = make_api()
    api.script(answer(503), answer(200, "delivered"))
    postern = subprocess.Popen(["bin/postern", "serve", "--connect", f"api={api.url}"], cwd=prefix,
                               stderr=subprocess.PIPE)
    cleanup.callback(postern.wait)
    cleanup.callback(postern.terminate)
    Log(postern.stderr).wait_for("ready")
    assert call("GET", "/api/thing").text == "delivered"


def test_package_delivers_a_run_as_its_unit_would_start_it(installed, unit, make_api, tmp_path):
    api = make_api()
    [user], [folder], [command] = unit["User"], unit["StateDirectory"], unit["ExecStart"]
    store = f"/var/lib/{folder}"
    installed.environment = dict(value.split("=") for value in unit["Environment"])
    (installed.root / installed.environment["POSTERN_CONFIG"][1:]).write_text(
        json.dumps({"store": store, "connections": {"api": api.connection()}}))
    installed.options = [f"--user={user}"]
    installed.mounts = {store: volume(tmp_path / "state", owner=int(installed.run("id", "-u").stdout))}

    installed.start(*command.split())
    assert installed.postern.uids().real != 0
    assert call("POST", "/api/orders", "42", {"Prefer": "respond-async"}).status == 202
    assert api.wait_for(1).body == b"42"


def test_only_a_bad_configuration_stops_the_service_for_good(installed, unit):
    """By default systemd restarts after 100 ms, and gives up after five starts in 10 s."""
    assert (unit["Restart"], unit["StartLimitIntervalSec"]) == (["always"], ["0"])
    assert [int(seconds) >= 1 for seconds in unit["RestartSec"]] == [True]
    (installed.root / "etc/postern/bad.json").write_text("{")
    status = installed.run("postern", "serve", "--config", "/etc/postern/bad.json").returncode
    assert unit["RestartPreventExitStatus"] == [str(status)]


def test_the_service_is_given_time_to_stop(unit):
    assert int(unit["TimeoutStopSec"][0]) > longest_stop()


def test_version_is_the_packages(installed):
    version = installed.run("dpkg-query", "--show", "--showformat=${Version}", "postern").stdout
    assert installed.run("/usr/bin/postern", "--version").stdout.split()[:2] == ["postern", version]


def test_systemd_finds_no_fault_in_the_unit(installed):
    result = subprocess.run(["systemd-analyze", "verify", f"--root={installed.root}", "--man=no",
                             "--recursive-errors=no", "postern.service"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_manual_is_installed_with_the_examples_that_it_links_to(prefix):
    manual = prefix / "share/doc/postern/docs"
    links = [link for page in manual.glob("*.md") for link in re.findall(r"\]\((\.\./docker[^)]*)", page.read_text())]
    assert links and [link for link in links if not (manual / link).exists()] == []


def commands_below(binary, *words):
    """Yields each command that does something, as in "runs list", with its options."""
    usage = output_of(binary, *words, "--help")
    members = re.findall(r"^  (?!postern|curl)([a-z]+) ", usage, re.MULTILINE) if "COMMAND" in usage else []
    for member in members:
        yield from commands_below(binary, *words, member)
    if not members:
        yield " ".join(words), re.findall(r"^  (--[a-z-]+)", usage, re.MULTILINE)


def test_man_page_has_an_entry_for_every_command_with_its_options(prefix):
    result = subprocess.run(["man", "--warnings", "--nh", "--nj", "--local-file",
                             prefix / "share/man/man1/postern.1.gz"],
                            capture_output=True, text=True, env={**os.environ, "LC_ALL": "C", "MANWIDTH": "120"})
    assert (result.returncode, result.stderr) == (0, "")
    commands = dict(commands_below(prefix / "bin/postern"))
    assert "--key" in commands["runs list"]
    shared = {"--help", "--json", *commands["serve"]}
    assert shared <= set(re.findall(r"--[a-z]+", result.stdout))
    for command, options in commands.items():
        entries = re.findall(rf"^ {{7}}{command}\b.*(?:\n {{8}}.*)*", result.stdout, re.MULTILINE)
        assert entries, command
        assert set(options) - shared <= set(re.findall(r"--[a-z-]+", " ".join(entries))), command


@pytest.mark.parametrize("arguments", [["sevre"], ["serve", "--confg", "postern.json"]])
def test_wrong_usage_exits_with_2_and_a_hint(installed, arguments):
    result = installed.run("postern", *arguments)
    assert result.returncode == 2
    assert "--help" in result.stderr
