"""Damage to an embedded store is never silent, and `postern store repair` saves what can be read."""

import base64
import contextlib
import os
import random
import shutil
import sqlite3
import subprocess

import pytest

from harness import BINARY, PATIENCE, answer, eventually, run_postern, stall
from harness.damage import assert_none_is_sent_again, assert_says_damaged, repair
from harness.folder import FRAME, FRAME_HEADER, LOG_HEADER, PAGE, contents, find, flip, leaves, opened, zero
from harness.released import wait_until_open
from harness.runs import ASYNC, submit
from soak.disk import POWER_CUT, Disk

pytestmark = pytest.mark.transports("http1")

LATER = {"Postern-Not-Before": "3600"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def sent(api, postern, folder):
    """Thirty POSTs that are done, in the log of a Postern that was killed."""
    postern.start(store=folder)
    runs = [submit(postern, target=f"/api/{number}", key=f"key-{number}") for number in range(30)]
    assert {run.outcome() for run in runs} == {("done", 200)}
    postern.kill()
    return runs


LOG_HARMS = {
    "header": lambda log, size: flip(log, 17),
    "first frame": lambda log, size: flip(log, LOG_HEADER + FRAME_HEADER + 200),
    "middle frame": lambda log, size: flip(log, size // 2),
    "frame's header": lambda log, size: flip(log, LOG_HEADER + size // FRAME // 2 * FRAME + 3),
    "last commit": lambda log, size: flip(log, LOG_HEADER + synced_frames(log) * FRAME - 10),
    "zeroed": lambda log, size: zero(log, 0, size),
    "cut": lambda log, size: os.truncate(log, size // 2),
    "emptied": lambda log, size: os.truncate(log, 0),
    "deleted": lambda log, size: log.unlink(),
}


def synced_frames(log):
    return int.from_bytes((log.parent / "witness").read_bytes()[32:36], "big")


@pytest.mark.parametrize("harm", LOG_HARMS)
def test_a_damaged_log_is_said_and_nothing_is_sent_again(api, postern, folder, sent, harm):
    log = folder / "postern.db-wal"
    LOG_HARMS[harm](log, log.stat().st_size)
    assert_says_damaged(postern, folder)
    assert ("The log has lost some changes" in repair(folder)) == (harm != "header")
    assert_none_is_sent_again(api, postern)
    if harm in ("header", "first frame"):
        assert {run.outcome() for run in sent} == {("done", 200)}


def test_a_torn_tail_that_was_never_synced_is_no_damage(api, postern, folder, sent):
    log = folder / "postern.db-wal"
    os.truncate(log, LOG_HEADER + synced_frames(log) * FRAME)
    with open(log, "ab") as file:
        file.write(os.urandom(FRAME + 100))
    assert_none_is_sent_again(api, postern)
    assert {run.outcome() for run in sent} == {("done", 200)}


@pytest.mark.parametrize("harm", [
    lambda path: os.truncate(path, 0), lambda path: os.truncate(path, path.stat().st_size // 2),
    lambda path: zero(path, 0), lambda path: flip(path, 20, 1), lambda path: flip(path, 16, 2),
    lambda path: flip(path, find(path, b"/17")),
], ids=["emptied", "cut", "first block", "reserved bytes", "page size", "a target"])
def test_a_damaged_database_is_said_and_nothing_is_sent_again(api, postern, folder, sent, harm):
    postern.restart().stop()
    harm(folder / "postern.db")
    assert_says_damaged(postern, folder)
    repair(folder)
    assert_none_is_sent_again(api, postern)


def test_a_log_without_its_database_is_said(postern, folder, sent):
    (folder / "postern.db").unlink()
    assert_says_damaged(postern, folder)
    repair(folder)
    postern.restart()
    assert {run.outcome() for run in sent} == {("done", 200)}


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)], ids=["deleted", "emptied"])
def test_a_database_that_is_gone_is_said_and_so_are_its_runs(api, postern, folder, harm):
    submit(postern.start(store=folder), headers=LATER)
    postern.stop()
    harm(folder / "postern.db")
    assert_says_damaged(postern, folder)
    assert "No run could be saved" in repair(folder)
    assert submit(postern.restart()).outcome() == ("done", 200)


def test_a_database_that_sqlite_has_written_anew_is_saved_whole(api, postern, folder):
    postern.start(store=folder)
    runs = [submit(postern, body="x" * 3000, headers=LATER) for _ in range(20)]
    shown = [run.show() for run in runs]
    postern.stop()
    with contextlib.closing(sqlite3.connect(folder / "postern.db")) as database:
        database.execute("VACUUM")
    assert_says_damaged(postern, folder)
    assert "gone" not in repair(folder)
    postern.restart()
    assert [run.show() for run in runs] == shown


def test_the_runs_of_a_backup_can_be_cancelled_before_they_are_sent_again(api, postern, folder, tmp_path):
    api.script(answer(429, headers={"Retry-After": "1"}))
    run = submit(postern.start(store=folder, api={"pauseOn": [429]}))
    run.wait_for("parked")
    postern.stop()
    shutil.copytree(folder, tmp_path / "backup")
    postern.restart()
    assert run.outcome() == ("done", 200)
    postern.stop()

    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    postern.start(store=folder, connections={"other": api.connection()})
    assert submit(postern, target="/other/x").outcome() == ("done", 200)
    assert run.delete().json()["state"] == "cancelled" and len(api.requests) == 3


@pytest.mark.parametrize("rotates", [True, False])
def test_a_damaged_store_spends_no_refresh_token_whose_successor_it_would_lose(api, issuer, postern, folder, rotates):
    api.always(issuer.guard())
    issuer.script(issuer.grant(refresh_token="second" if rotates else "first"), issuer.grant())
    auth = issuer.auth(grant="refresh_token", refreshToken="first")
    postern.start(store=folder, connections={"api": api.connection(auth=auth)})
    submit(postern, body="x" * 5000 + "a-marker").end()
    flip(folder / "postern.db-wal", find(folder / "postern.db-wal", b"a-marker"))
    eventually(lambda: postern.request("PUT", "/api/large", "y" * 1_000_000, {**ASYNC, **LATER}).status != 202)
    issuer.revoke()
    assert (postern.get("/api/x").fault, len(issuer.requests)) == (("token_failed", 1) if rotates else (None, 2))


def test_in_doubt_an_unsafe_run_fails_and_a_safe_one_is_queued(api, postern, folder):
    api.script(stall())
    postern.start(store=folder, runs={"slots": 1})
    submit(postern, "PUT", "/api/first")
    api.wait_for(1)
    unsafe, safe = submit(postern, "POST", "/api/unsafe"), submit(postern, "PUT", "/api/safe")
    log = folder / "postern.db-wal"
    end = LOG_HEADER + synced_frames(log) * FRAME
    submit(postern, "PUT", "/api/lost")
    postern.kill()
    os.truncate(log, end)
    report = repair(folder)
    assert report.index("outcome_unknown") < report.index(unsafe.id) < report.index("queued") < report.index(safe.id)

    postern.restart()
    assert (unsafe.outcome(), safe.outcome()) == (("failed", "outcome_unknown"), ("done", 200))
    assert postern.post("/_runs/replay").json() == {"replayed": 0, "skipped": 1}


def test_a_lost_run_keeps_its_id_and_key_and_holds_no_line_up(api, postern, folder):
    postern.start(store=folder)
    first = submit(postern, target="/api/first", key="first", headers={**LATER, "Postern-Order": "k"})
    others = [submit(postern, headers=LATER) for _ in range(20)]
    second = submit(postern, target="/api/second", headers={"Postern-Order": "k"})
    postern.stop()
    zero(folder / "postern.db", leaves(folder, "runs")[0], PAGE)
    assert first.id in repair(folder)

    postern.restart()
    assert (first.outcome(), second.outcome()) == (("failed", "outcome_unknown"), ("done", 200))
    assert others[-1].show()["state"] == "parked"
    again = postern.post("/api/first", headers={**ASYNC, "Idempotency-Key": "first"})
    assert first.id in again.text
    assert first.replay().status == 202 and first.outcome() == ("failed", "store_unavailable")
    assert [request.path for request in api.requests] == ["/second"]


def test_what_has_lost_a_part_never_looks_whole(api, postern, folder):
    def around(marker):
        return "x" * 200_000 + marker + "x" * 200_000

    pages = [answer(json=["a"]), answer(json=[around("of-a-row")]), answer(json=["c"]), answer(json=[])]
    api.script(*pages, answer(200, around("of-an-answer")), *pages)
    postern.start(store=folder, functions={"walk": {"connection": "api", "method": "GET", "path": "/list",
                                                    "paginate": {"type": "page", "param": "page"}}})
    (walk := submit(postern, "GET", "/_fn/walk")).end()
    (answered := submit(postern)).end()
    waiting = submit(postern, "PUT", "/api/waiting", around("of-a-body"), LATER)
    postern.stop()
    for marker in b"of-a-row", b"of-an-answer", b"of-a-body":
        flip(folder / "postern.db", find(folder / "postern.db", marker))
    report = repair(folder)
    assert all(run.id in report for run in (walk, answered, waiting))

    postern.restart()
    assert (answered.outcome(), answered.response().fault) == (("done", 200), "run_conflict")
    assert (walk.outcome(), walk.items().fault) == (("failed", "store_unavailable"), "run_conflict")
    assert waiting.outcome() == ("failed", "store_unavailable")
    assert postern.post("/_runs/replay").json()["replayed"] == 2
    assert walk.items().rows() == ["a", around("of-a-row"), "c"]
    assert waiting.outcome() == ("failed", "store_unavailable") and "PUT" not in {each.method for each in api.requests}


def test_every_table_is_saved_without_the_key_and_a_lost_token_is_reported(api, issuer, postern, folder):
    issuer.script(issuer.grant(refresh_token="second"))
    connections = {"api": api.connection(auth=issuer.auth(grant="refresh_token", refreshToken="first"))}
    postern.start(store=folder, storeKey=base64.b64encode(os.urandom(32)).decode(), connections=connections)
    (run := submit(postern, body=os.urandom(100_000))).end()
    postern.stop()

    def rows():
        with opened(folder) as database:
            names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
            return {name: sorted(database.execute(f"SELECT * FROM {name}")) for name, in names.fetchall()
                    if name != "ledger"}

    before = rows()
    zero(folder / "postern.db", leaves(folder, "runs_by_id")[0], PAGE)
    assert "refresh token" not in repair(folder) and rows() == before
    zero(folder / "postern.db", leaves(folder, "chains")[0], PAGE)
    assert "refresh token may be gone" in repair(folder) and rows() == {**before, "chains": []}
    postern.restart()
    assert run.response().text == "ok"


@pytest.mark.parametrize("megabytes", [39, pytest.param(70, marks=pytest.mark.full)])
def test_a_large_store_takes_no_runs_once_a_queue_is_damaged(api, postern, folder, megabytes):
    submit(postern.start(store=folder), headers=LATER)
    postern.stop()
    with opened(folder) as database:
        database.execute("INSERT INTO parts VALUES (0, 0, 0, 1, zeroblob(?))", [megabytes << 20])
    zero(folder / "postern.db", leaves(folder, "runs_waiting")[0], PAGE)
    postern.restart()
    assert {postern.post("/api/refused", headers=ASYNC).fault for _ in range(3)} == {"store_unavailable"}
    assert "damaged" in postern.log.wait_for("store_failed")["message"]


def test_damage_that_no_request_meets_is_found_and_remembered(api, postern, folder):
    postern.start(store=folder).stop()
    with opened(folder) as database:
        database.execute("INSERT INTO parts VALUES (0, 0, 0, 1, zeroblob(70 << 20))")
    flip(folder / "postern.db", 3 << 20)
    postern.restart().log.wait_for("store_failed")
    postern.stop()
    assert_says_damaged(postern, folder)

    flip(folder / "postern.db", 3 << 20)  # as a backup would
    assert "no longer there" in run_postern("store", "repair", folder).stdout
    assert submit(wait_until_open(postern.restart())).outcome() == ("done", 200)


def test_a_log_that_is_damaged_while_it_is_in_use_is_not_checkpointed(api, postern, folder):
    submit(postern.start(store=folder), body="x" * 5000 + "a-marker").end()
    flip(folder / "postern.db-wal", find(folder / "postern.db-wal", b"a-marker"))
    eventually(lambda: postern.request("PUT", "/api/large", "y" * 1_000_000, ASYNC).status != 202)
    assert "of postern.db-wal fails its checksum" in postern.log.wait_for("store_failed")["message"]
    postern.stop()
    assert b"-marker" not in (folder / "postern.db").read_bytes()
    assert_says_damaged(postern, folder)


def test_repair_leaves_alone_what_it_should(api, postern, folder, sent, tmp_path):
    before = contents(folder)
    assert "is sound" in run_postern("store", "repair", folder).stdout and contents(folder) == before
    postern.restart()
    result = run_postern("store", "repair", folder)
    assert result.returncode == 1 and "in use" in result.stderr
    postern.stop()
    with opened(folder) as database:
        database.execute("PRAGMA user_version = 999")
    assert "newer Postern" in run_postern("store", "repair", folder).stderr
    assert "no store" in run_postern("store", "repair", tmp_path / "none").stderr and not (tmp_path / "none").exists()
    assert not list(folder.glob("damaged*"))


@pytest.mark.full
def test_a_repair_that_loses_power_at_any_of_its_last_steps_can_be_run_again(api, postern, folder, sent, tmp_path):
    flip(folder / "postern.db-wal", LOG_HEADER + FRAME_HEADER + 200)
    original = {name: data for name, data in contents(folder).items() if name != "reserve"}

    def repair_until(operation):
        disk = Disk(tmp_path / f"disk-{operation}")
        disk.put("store", original)
        disk.fail(POWER_CUT, operation)
        subprocess.run([*disk.wrapper, BINARY, "store", "repair", disk.volume / "store"], capture_output=True,
                       timeout=PATIENCE, check=False)
        disk.mend()
        disk.lose_power(random.Random(operation), luck=0.5)
        return disk.volume / "store", disk.controls.operations

    _, count = repair_until(1 << 40)
    begun = 0
    for operation in [0, count // 2, *range(count - 12, count)]:
        store, _ = repair_until(operation)
        if (store / "postern.db.repaired").exists():
            begun += 1
            assert "repair was begun" in postern.start(store=store).log.wait_for("store_failed")["message"]
            postern.stop()
        assert "is repaired" in run_postern("store", "repair", store).stdout
        assert original.items() <= contents(store / "damaged-1").items()
        with opened(store) as database:
            assert database.execute("SELECT count(*) FROM runs").fetchone() == (30,)
    assert begun
