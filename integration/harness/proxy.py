"""A real outbound proxy, tinyproxy."""

import socket
import subprocess

from .origin import loopback_socket
from .waiting import eventually

# tinyproxy allows few characters in a password. The URL encodes one that needs no encoding, to show that it is decoded.
PASSWORD, ENCODED_PASSWORD = "pass-word", "pass%2Dword"


class Proxy:
    def __init__(self, port, log):
        self.address = f"127.0.0.1:{port}"
        self.url = f"http://user:{ENCODED_PASSWORD}@{self.address}"
        self._log = log

    def request_lines(self):
        lines = self._log.read_text().splitlines()
        return [line.split("): ", 1)[1] for line in lines if "Request (file descriptor" in line]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_proxy(tmp_path, cleanup):
    # Both sockets have SO_REUSEADDR and ours never listens, so it keeps the port for tinyproxy.
    port = cleanup.enter_context(loopback_socket()).getsockname()[1]
    log, config = tmp_path / "tinyproxy.log", tmp_path / "tinyproxy.conf"
    config.write_text(f'Listen 127.0.0.1\nPort {port}\nLogFile "{log}"\nLogLevel Connect\nBasicAuth user {PASSWORD}\n')
    process = cleanup.enter_context(subprocess.Popen(["tinyproxy", "-d", "-c", config]))
    cleanup.callback(process.kill)
    eventually(lambda: accepts(port))
    return Proxy(port, log)
