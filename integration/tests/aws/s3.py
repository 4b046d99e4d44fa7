"""A real S3 server: SeaweedFS, from conda-forge. It listens on loopback alone and reports to nobody."""

import contextlib
import json
import pathlib
import socket
import subprocess

from harness import Origin, eventually
from harness.origin import loopback_socket
from harness.postern import ROOT

from .signatures import KEYS

PROGRAM = ROOT / "build/conda/seaweedfs/bin/weed"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_s3(folder):
    """Yields its Origin. With an identity it checks every signature."""
    assert PROGRAM.exists(), "./dev test --all installs it"
    credentials = [{"accessKey": KEYS["accessKeyId"], "secretKey": KEYS["secretAccessKey"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": [
        {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}]}))
    with contextlib.ExitStack() as stack:
        # They stay bound, so that nobody else is given them. SO_REUSEADDR lets the server bind them too.
        ports = {name: stack.enter_context(loopback_socket()).getsockname()[1] for name in PORTS}
        for name, port in ports.items():  # it has no option to put these elsewhere
            leftover = pathlib.Path(f"/tmp/seaweedfs-{name.replace('.port.', '-')}-{port}.sock")
            stack.callback(leftover.unlink, missing_ok=True)
        process = stack.enter_context(subprocess.Popen(
            [PROGRAM, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
             "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
             "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
             "-filer.localSocket=filer.sock", *(f"-{name}={port}" for name, port in ports.items())],
            cwd=folder, env={"HOME": str(folder)}, stdout=stack.enter_context((folder / "log").open("w")),
            stderr=subprocess.STDOUT))
        stack.callback(process.kill)
        eventually(lambda: is_listening(ports["s3.port"]), timeout=60)
        yield Origin(ports["s3.port"])
