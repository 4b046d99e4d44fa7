"""`postern store copy` moves a stopped embedded store to PostgreSQL, all or nothing."""

import datetime
import os
import time

import pytest

from harness import answer, run_postern, stall
from harness.folder import opened
from harness.postgres import PASSWORD
from harness.released import released_binary
from harness.runs import list_runs, submit

from .fleet import on_postgresql, seen_from, states

pytestmark = on_postgresql


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def stopped(api, postern, folder):
    """The folder of a store that holds a failed run and its audit record."""
    api.script(answer(400))
    submit(postern.start(store=folder)).end()
    postern.stop()
    return folder


def copy(source, target):
    result = run_postern("store", "copy", source, target)
    assert PASSWORD not in result.stdout + result.stderr
    return result


def refusal(source, target):
    result = copy(source, target)
    assert result.returncode == 1, result.stderr
    return result.stderr


def change(folder, statement):
    with opened(folder) as database:
        database.execute(statement)


def test_everything_goes_on_from_where_it_was(api, issuer, postern, folder, shared_store, replica):
    large = os.urandom(700_000)
    walk = {"connection": "api", "method": "GET", "path": "/list", "paginate": {"type": "page", "param": "p"}}
    settings = {"functions": {"walk": walk}, "connections": {
        "api": api.connection(pauseOn=[429]),
        "oauth": api.connection(auth=issuer.auth(grant="refresh_token", refreshToken="first"))}}
    issuer.script(issuer.grant(refresh_token="second"))
    api.script(answer(), answer(200, large), answer(400), answer(json=[1, 2]),
               answer(429, headers={"Retry-After": 900}), stall(), stall())
    postern.start(store=folder, **settings).get("/oauth/x")
    (done := submit(postern, key="known")).end()
    submit(postern).end()
    (parked := submit(postern, "GET", "/_fn/walk")).wait_for("parked")
    unsafe, safe = submit(postern), submit(postern, "PUT", body=large)
    api.wait_for(7)
    runs, audit = list_runs(postern), postern.get("/_audit").rows()
    postern.kill()

    result = copy(folder, shared_store)
    assert result.returncode == 0 and "5 of 5 runs\n" in result.stderr, result.stderr
    heir = replica(**settings)
    assert seen_from(heir, unsafe).outcome() == ("failed", "outcome_unknown")
    assert (seen_from(heir, safe).outcome(), api.requests[-1].body) == (("done", 200), large)
    assert list_runs(heir)[:3] == runs[:3] and heir.get("/_audit").rows()[-1:] == audit
    assert seen_from(heir, done).response().body == large
    assert seen_from(heir, parked).items("?partial=true").rows() == [1, 2]
    assert submit(heir, key="known").id == done.id
    assert submit(heir).end() == list_runs(heir)[-1]
    assert states(heir) == {"done": 3, "failed": 2, "parked": 1}
    heir.get("/oauth/x")
    assert issuer.requests[-1].form["refresh_token"] == "second"


def test_a_park_keeps_its_length_though_the_clocks_differ(api, postern, folder, shared_store, replica):
    api.script(answer(429, headers={"Retry-After": 600}))
    run = submit(postern.start(store=folder, api={"pauseOn": [429]}))
    run.wait_for("parked")
    postern.stop()
    change(folder, "UPDATE ledger SET skew = 3600000")
    change(folder, "UPDATE runs SET due_at = due_at + 3600000")
    assert copy(folder, shared_store).returncode == 0
    wake_at = datetime.datetime.fromisoformat(seen_from(replica(), run).show()["wakeAt"]).timestamp()
    assert 500 < wake_at - time.time() <= 601


def test_a_source_that_is_running_or_missing_is_refused(api, postern, folder, shared_store):
    assert "There is no store" in refusal(folder, shared_store) and not folder.exists()
    postern.start(store=folder)
    assert "in use by another process" in refusal(folder, shared_store)


def test_a_target_that_is_in_use_or_not_empty_is_refused(stopped, shared_store, replica):
    user = replica()
    assert "a Postern is using it" in refusal(stopped, shared_store)
    user.stop()
    assert copy(stopped, shared_store).returncode == 0
    (stopped / "MOVED").unlink()
    assert "not empty" in refusal(stopped, shared_store)
    assert len(list_runs(user.restart())) == 1


def test_a_failure_halfway_leaves_nothing(stopped, cluster, shared_store):
    change(stopped, "UPDATE audit SET connection = CAST(x'ff' AS TEXT)")
    before = (stopped / "postern.db").read_bytes()
    message = refusal(stopped, shared_store)
    assert "1 of 1 runs" in message and "invalid byte sequence" in message and "Nothing was copied" in message
    assert cluster.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'postern'", shared_store) == ["0"]
    assert (stopped / "postern.db").read_bytes() == before


def start_refusal(postern, folder):
    result = run_postern("serve", "--config", postern.configure(store=folder).config_path)
    assert result.returncode == 1, result.stderr
    return result.stderr


def test_the_source_is_marked_as_moved_until_its_user_takes_that_back(postern, stopped, cluster, shared_store):
    assert copy(stopped, shared_store).returncode == 0
    assert "delete the file MOVED" in start_refusal(postern, stopped)
    with cluster.new_store() as another:
        assert "was moved" in refusal(stopped, another)
    (stopped / "MOVED").unlink()
    assert states(postern.start(store=stopped)) == {"failed": 1}


def test_a_commit_whose_answer_is_lost_leaves_only_one_store_in_use(postern, stopped, relay, shared_store, replica):
    relay.lose_commit(after=b"setval")
    assert "running this again tells which" in refusal(stopped, relay.reroute(shared_store))
    assert "cut off at its very end" in start_refusal(postern, stopped)
    assert "that one is complete" in refusal(stopped, shared_store)
    assert states(replica()) == {"failed": 1}


def test_a_copy_that_was_cut_off_before_its_commit_is_made_again(postern, stopped, shared_store, replica):
    (stopped / "MOVING").touch()
    assert copy(stopped, shared_store).returncode == 0
    assert "was moved" in start_refusal(postern, stopped)
    assert states(replica()) == {"failed": 1}


def test_a_commit_that_fails_leaves_no_mark(postern, stopped, cluster, shared_store, replica):
    replica().stop()
    cluster.sql("CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;"
                "CREATE CONSTRAINT TRIGGER no AFTER INSERT ON postern.runs INITIALLY DEFERRED"
                " FOR EACH ROW EXECUTE FUNCTION no()", shared_store)
    assert "not today. Nothing was copied" in refusal(stopped, shared_store)
    assert states(postern.start(store=stopped)) == {"failed": 1}


def test_every_table_and_sequence_is_carried(stopped, cluster, shared_store):
    """A table that this store has no use for gets a row that is made up."""
    with opened(stopped) as database:
        names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        tables = {name for name, in names} - {"leases", "holdings", "pauses"}
        for table in tables:
            kinds = [kind for kind, in database.execute("SELECT type FROM pragma_table_info(?)", [table])]
            values = ", ".join({"TEXT": "'x'", "BLOB": "x'00'"}.get(kind, "7") for kind in kinds)
            database.execute(f"INSERT INTO {table} SELECT {values} WHERE NOT EXISTS (SELECT 1 FROM {table})")
        counts = {table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables}
        sequences = database.execute("UPDATE sqlite_sequence SET seq = 1000").rowcount
    result = copy(stopped, shared_store)
    assert result.returncode == 0, result.stderr
    for table, count in counts.items():
        assert cluster.sql(f"SELECT count(*) FROM postern.{table}", shared_store) == [str(count)], table
    assert cluster.sql("SELECT last_value FROM pg_sequences", shared_store) == ["1000"] * sequences


def test_a_folder_of_the_release_is_copied_and_then_refused_by_it(api, postern, folder, shared_store, replica):
    postern.binary = released_binary()
    (run := submit(postern.start(store=folder), body="sent", key="known")).end()
    postern.stop()
    assert "password authentication" in refusal(folder, shared_store.replace(PASSWORD, PASSWORD + "x"))
    postern.restart().stop()
    assert copy(folder, shared_store).returncode == 0
    assert submit(replica(), body="sent", key="known").id == run.id
    assert not postern.try_launch()
    postern.wait_for_exit(1)


def test_a_target_is_not_taken_from_the_release(stopped, make_postern, shared_store):
    user = make_postern()
    user.binary = released_binary()
    submit(user.start(store=shared_store)).end()
    assert "a Postern 0.1 is using it" in refusal(stopped, shared_store)
    assert submit(user).outcome() == ("done", 200)


def test_wrong_operands_are_explained(stopped, shared_store):
    assert "password authentication failed" in refusal(stopped, shared_store.replace(PASSWORD, PASSWORD + "x"))
    for operands in (shared_store, stopped), (stopped, stopped), (shared_store, shared_store):
        assert copy(*operands).returncode == 2
    assert run_postern("store").returncode == run_postern("store", "copy", stopped).returncode == 2
    assert "FROM TO" in run_postern("store", "--help").stdout
