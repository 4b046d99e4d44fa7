"""The README's examples, against the demo that `./dev run` starts."""

import re
import subprocess
import sys

import pytest

from harness import BINARY, PATIENCE, Caller, refusing_origin
from harness.log import SANITIZER_REPORT
from harness.manual import code_blocks
from harness.postern import ROOT


class Tour:
    def __init__(self, cleanup):
        # Bound but not listening, these sockets keep the ports from other tests and still let Postern have them.
        self.listen, admin = (cleanup.enter_context(refusing_origin()).address for _ in range(2))
        self.process = subprocess.Popen([sys.executable, "-m", "demo.tour", BINARY, "--listen", self.listen,
                                         "--admin", admin], cwd=ROOT / "integration", text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        cleanup.callback(self.stop)
        self.text = ""
        while "Ctrl-C" not in self.text and (line := self.process.stdout.readline()):
            self.text += line

    def shell(self, command):
        return subprocess.run(command.replace("localhost:7070", self.listen), shell=True, check=True,
                              capture_output=True, text=True, timeout=PATIENCE).stdout

    def stop(self):
        self.process.terminate()
        log = self.process.communicate(timeout=PATIENCE)[1]
        assert self.process.returncode == 0 and not SANITIZER_REPORT.search(log), log


@pytest.fixture
def tour(cleanup):
    return Tour(cleanup)


def test_each_command_prints_the_lines_shown(tour):
    [session] = [code for language, code in code_blocks("README.md") if language == "console"]
    for step in session.removeprefix("$ ").split("\n$ "):
        command, *shown = step.replace("\n...\n", "\n").splitlines()
        printed = tour.shell(command).splitlines()
        assert [line for line in printed if line in shown] == shown, printed


def test_the_tours_lines_show_what_it_says(tour):
    contact, charge, event, runs, walk, acme, add_zeta, zeta = re.findall(r"^  (curl .*)", tour.text, re.MULTILINE)
    assert "Postern-Attempts: 2" in tour.shell(contact)
    assert ["circuit_open" in tour.shell(charge) for _ in range(6)] == [False] * 5 + [True]
    location = re.search(r"Location: (\S+)", tour.shell(event))[1]
    assert len(tour.shell(walk).splitlines()) == 7
    with Caller(tour.listen) as caller:
        assert caller.request("GET", location, headers={"Prefer": "wait=15"}).json()["attempts"] == 2
    assert '"done"' in tour.shell(runs)
    assert '"shop": "acme"' in tour.shell(acme) and "unknown_tenant" in tour.shell(zeta)
    assert '"active"' in tour.shell(add_zeta) and '"shop": "zeta"' in tour.shell(zeta)


def test_the_demo_says_how_to_leave_a_port_in_use(tour):
    second = subprocess.run(tour.process.args, cwd=ROOT / "integration", capture_output=True, text=True,
                            timeout=PATIENCE)
    assert (second.returncode, second.stdout) == (1, "")
    assert tour.listen in second.stderr and "./dev run --listen" in second.stderr
