"""The last release, built from this clone's history under build/ when it is first asked for."""

import fcntl
import functools
import subprocess

from .folder import opened
from .postern import ROOT, Postern
from .postgres import Cluster
from .waiting import PATIENCE, eventually

COMMIT = "b1c759e"

# Its speed does not matter, and a later compiler's warnings must not stop it.
SCRIPT = """
set -eo pipefail
rm -rf "$2/work" && mkdir "$2/work"
git archive "$1" | tar -x -C "$2/work"
cmake -S "$2/work" -B "$2/work/build" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-w
cmake --build "$2/work/build" --parallel "$(nproc)" --target postern
mv "$2/work/build/postern" "$2/postern" && rm -rf "$2/work"
"""


def _run(*command):
    return subprocess.run(command, cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)


@functools.cache
def released_binary() -> str:
    folder = ROOT / "build" / f"released-{COMMIT}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "postern").exists():
            assert _run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}").returncode == 0, (
                f"The release is built from commit {COMMIT}, which this copy of the repository lacks."
                " Use a full clone, or run `git fetch --unshallow`.")
            result = _run("bash", "-c", SCRIPT, "bash", COMMIT, folder)
            assert result.returncode == 0, result.stdout
    return str(folder / "postern")


def wait_until_open(postern: Postern, timeout: float = PATIENCE) -> Postern:
    """A start does not wait for a migration that takes more than a second."""
    eventually(lambda: postern.admin("/status").json()["runs"]["store"] == "ok", timeout)
    return postern


def multiply(store: str, cluster: Cluster | None, count: int) -> None:
    """Makes `count` runs of the only one in a stopped store of format 1, each with an id and a key of its own."""
    copied = ("connection, function_name, state, created_at, began_at, ended_at, due_at, lane, fence, safe, attempts,"
              " status, bytes, body_length, answer_series, answer_length, answer_bytes, request_digest, method, target,"
              " headers, body, answer_headers, answer_body")
    key = "CAST('key-' || n AS BYTEA)" if cluster else "CAST('key-' || n AS BLOB)"
    script = f"""
        WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
        INSERT INTO runs (id, key_digest, idempotency_key, {copied})
        SELECT substr(id, 1, 28) || (10000000 + n), {key}, {key}, {copied}
        FROM runs CROSS JOIN numbers WHERE number = 1;
        UPDATE ledger SET queued = queued * {count}, parked = parked * {count}, done = done * {count},
                          failed = failed * {count}, run_bytes = run_bytes * {count};"""
    if cluster:
        subprocess.run(cluster.psql(store), input="SET search_path = postern;" + script, text=True, check=True)
        return
    with opened(store) as database:
        database.executescript("PRAGMA cache_size = -200000;" + script)
