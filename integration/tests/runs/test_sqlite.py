"""The embedded store's folder: who may read it, what stops the start, and writes that fail."""

import contextlib
import os
import resource
import sqlite3
import subprocess

import pytest

from harness import BINARY, PATIENCE, Gate, answer, held, run_postern
from harness.folder import contents, opened
from harness.runs import ASYNC, list_runs, submit

pytestmark = pytest.mark.transports("http1")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a store" / "ü"


@pytest.fixture
def used(api, postern, folder):
    """The file of a store that holds a run, and is closed."""
    submit(postern.start(store=folder), body=os.urandom(200_000)).end()
    postern.stop()
    return folder / "postern.db"


def refusal(postern, folder):
    """Why Postern will not start. It must leave the folder as it is."""
    before = contents(folder)
    result = run_postern("serve", "--config", postern.configure(store=folder).config_path)
    assert result.returncode == 1 and "a store" in result.stderr, result.stderr
    assert contents(folder) == before
    return result.stderr


def test_the_folder_is_made_and_is_private(api, postern, folder):
    submit(postern.start(store=folder, wrapper=["sh", "-c", 'umask 0 && exec "$@"', "sh"])).end()
    modes = {path.name: path.stat().st_mode & 0o777 for path in [folder, *folder.iterdir()]}
    assert modes == {"ü": 0o700, "postern.db": 0o600, "postern.db-wal": 0o600, "reserve": 0o600,
                     "witness": 0o600}


def test_no_credential_that_postern_adds_is_stored(api, postern, folder):
    api.script(answer(200, headers={"Link": '<?key=hush-query&page=2>; rel="next"'}), answer(500))
    connection = api.connection("/hush-path", auth={"type": "bearer", "token": "hush-token"},
                                headers={"X-Key": "hush-header"}, query={"key": "hush-query"})
    postern.start(store=folder, clientToken="hush-client", connections={"api": connection})
    allowed = {"Postern-Token": "hush-client"}
    for _ in range(2):
        run = submit(postern, body="plain-body", headers=allowed)
        postern.get(run.path, headers={**allowed, "Prefer": "wait=10"})
    stored = b"".join(contents(folder).values())
    assert b"plain-body" in stored and b"page=2" in stored and b"hush" not in stored


def test_a_second_process_is_refused(api, postern, make_postern, folder):
    submit(postern.start(store=folder)).end()
    assert "in use by another process" in refusal(make_postern(), folder)
    assert submit(postern).outcome() == ("done", 200)


def test_a_store_from_a_newer_postern_is_refused(postern, folder, used):
    with opened(folder) as database:
        database.execute("PRAGMA user_version = 999")
    assert "newer Postern" in refusal(postern, folder)


def test_another_programs_database_is_refused(api, postern, folder):
    folder.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(folder / "postern.db")) as database:
        database.execute("CREATE TABLE theirs (x)")
    assert "not a Postern store" in refusal(postern, folder)


def test_a_file_in_place_of_the_folder_is_refused(api, postern, folder):
    folder.parent.mkdir()
    folder.write_text("mine")
    result = run_postern("serve", "--config", postern.configure(store=folder).config_path)
    assert (result.returncode, folder.read_text()) == (1, "mine") and "Not a directory" in result.stderr


def test_a_folder_that_cannot_be_written_is_refused(api, postern, folder):
    folder.mkdir(parents=True, mode=0o500)
    # Root may write anywhere, until it gives up the capability to.
    wrapper = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    result = subprocess.run([*wrapper, BINARY, "serve", "--config", postern.configure(store=folder).config_path],
                            text=True, capture_output=True, timeout=PATIENCE, check=False)
    assert result.returncode == 1 and "cannot be written: Permission denied" in result.stderr


@contextlib.contextmanager
def failing_writes(postern):
    before = resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE, before)


def test_a_run_that_cannot_be_saved_is_refused_and_never_sent(api, postern, folder):
    earlier = submit(postern.start(store=folder))
    earlier.end()
    with failing_writes(postern):
        assert postern.post("/api/refused", headers=ASYNC).fault == "store_unavailable"
        assert postern.get("/api/direct").status == 200
        assert earlier.response().text == "ok"
        assert postern.admin("/status").json()["runs"]["store"] != "ok"
    postern.log.wait_for("store_recovered")
    assert submit(postern, target="/api/later").outcome() == ("done", 200)
    assert len(list_runs(postern)) == 2
    assert [request.path for request in api.requests] == ["/orders", "/direct", "/later"]


def test_an_outcome_that_cannot_be_saved_is_held_and_meanwhile_no_run_starts(api, postern, folder):
    gate = Gate()
    api.script(held(gate, answer(201, "made")))
    postern.start(store=folder, runs={"slots": 1})
    first, second = submit(postern), submit(postern, "PUT")
    api.wait_for(1)
    with failing_writes(postern):
        gate.open()
        postern.log.wait_for("store_failed")
        assert (first.show()["state"], second.show()["state"], len(api.requests)) == ("running", "queued", 1)
    assert (first.outcome(), first.response().text, second.outcome()) == (("done", 201), "made", ("done", 200))
    assert len(api.requests) == 2


def test_an_unsafe_ask_that_cannot_be_recorded_is_not_sent(api, issuer, postern, folder):
    gate = Gate()
    issuer.script(held(gate, answer(json={"access_token": "t", "token_type": "Bearer"})))
    run = submit(postern.start(store=folder, api={"auth": issuer.auth()}))
    issuer.wait_for(1)
    with failing_writes(postern):
        gate.open()
        postern.log.wait_for("store_failed")
        assert (run.show()["attempts"], api.requests) == (0, [])
    assert (run.outcome(), run.show()["attempts"], len(api.requests)) == (("done", 200), 1, 1)
