"""What a run costs the disk of an embedded store."""

from dataclasses import replace
from pathlib import Path

from bench import report
from bench.api import Api
from bench.cases.runs import Runner, runs_of
from bench.load import send
from bench.stage import Stage, case
from harness.folder import size

RUNS = {256: 20_000, 3072: 20_000, 200_000: 500}


def bytes_written(runner: Runner) -> int:
    """The bytes of the system's pages that it has made dirty, and so that the disk is given."""
    fields = Path(f"/proc/{runner.process.child.pid}/io").read_text().split()
    return int(fields[fields.index("write_bytes:") + 1])


@case("folder", "bytes written and kept for each unsafe run that is accepted and delivered")
def folder(stage: Stage) -> None:
    api = Api(stage)
    rows = []
    for body_bytes, wanted in RUNS.items():
        store = stage.path("store")
        runner = Runner(stage, api, store)
        count = send(stage, runner.port, replace(runs_of("/unsafe/small"), body="p" * body_bytes), wanted)
        runner.wait_for("done", count)
        written, microseconds = bytes_written(runner), 1e6 * runner.process.cpu_seconds()
        runner.process.stop()
        kept = size(store) - (store / "reserve").stat().st_size
        rows.append([f"{body_bytes:,}", *(report.number(total / count) for total in (written, kept, microseconds))])
    report.table(["Body, in bytes", "bytes written", "bytes kept", "CPU µs"], rows)
