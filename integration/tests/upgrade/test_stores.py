"""A store that the release wrote opens whole and goes on. A migration that does not end leaves it as it was."""

import base64
import os
import pathlib
import resource
import subprocess
from datetime import datetime

import pytest

from harness import answer, eventually, run_postern, stall
from harness.folder import opened
from harness.postgres import USER, is_shared, postgres_program
from harness.released import multiply, wait_until_open
from harness.runs import ASYNC, Run, list_runs, submit

# The release is built with git, from the project's history.
pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]

KEY = base64.b64encode(os.urandom(32)).decode()
# How a sealed value begins.
LOOKS_SEALED = b"\xf5\x00PSTN\x1a\x01" + bytes(range(1, 60))
BODIES = [b"", b"\x00small\xff", LOOKS_SEALED, LOOKS_SEALED + os.urandom(3000), os.urandom(700_000)]


@pytest.fixture
def server(request, store):
    """The store's cluster, if it has one."""
    return request.getfixturevalue("cluster") if is_shared(store) else None


def states(postern):
    return {state: count for state, count in postern.admin("/status").json()["runs"]["states"].items() if count}


def assert_shows_the_same(now, before):
    assert [{name: run[name] for name in old if name != "wakeAt"} for run, old in zip(now, before, strict=True)] == [
        {name: value for name, value in old.items() if name != "wakeAt"} for old in before]


@pytest.mark.parametrize("sealing", [{}, {"storeKey": KEY}], ids=["plain", "sealed"])
def test_runs_in_every_state_go_on(api, issuer, released, postern, store, sealing):
    walk = {"connection": "api", "method": "GET", "path": "/list",
            "paginate": {"type": "cursor", "items": "/data", "next": "/next", "param": "after"}}
    connections = {"api": api.connection(), "limited": api.connection(pauseOn=[429]),
                   "oauth": api.connection(auth=issuer.auth(grant="refresh_token", refreshToken="first"))}
    settings = {"store": store, "functions": {"walk": walk}, "connections": connections}
    issuer.script(issuer.grant(refresh_token="second"))
    released.start(**settings, runs={"slots": 4, "leaseMs": 3000}).get("/oauth/x")

    def ended(step, **request):
        api.script(step)
        (run := submit(released, **request)).end()
        return run.id

    def under_way(*steps, **request):
        count = len(api.requests) + len(steps)
        api.script(*steps)
        run = submit(released, **request)
        api.wait_for(count)
        return run.id

    done = [ended(answer(201, body, {"X-Of": "api"}), body=body, key=f"key-{len(body)}") for body in BODIES]
    failed = ended(answer(400, "no"), body=BODIES[-1], headers={"X-Mine": "kept"})
    parked = under_way(answer(429, headers={"Retry-After": 900}), target="/limited/x")
    wake_at = Run(released, parked).wait_for("parked")["wakeAt"]
    cancelled = under_way(stall())
    Run(released, cancelled).delete()
    walking = under_way(answer(json={"data": [1, 2], "next": "c2"}), stall(), method="GET", target="/_fn/walk")
    unsafe = under_way(stall())
    safe = under_way(stall(), method="PUT", target="/api/safe", body=BODIES[-1])
    # One connection takes three of four slots at most.
    queued = [submit(released, target=f"/api/{number}", body=body).id for number, body in enumerate(BODIES)]
    before, audit = list_runs(released), released.get("/_audit").rows()
    assert states(released).keys() >= {"queued", "running", "parked", "done", "failed", "cancelled"} and audit
    released.kill()

    sent = len(api.requests)
    api.handle(lambda request: answer(json={"data": [3]} if request.path == "/list" else {}))
    wait_until_open(postern.start(**settings, **sealing)).log.wait_for("store_migrated")
    assert Run(postern, unsafe).outcome() == ("failed", "outcome_unknown")
    assert {Run(postern, run).outcome() for run in (safe, walking, *queued)} == {("done", 200)}
    assert Run(postern, walking).items().rows() == [1, 2, 3]
    eventually(lambda: states(postern) == {"parked": 1, "done": 12, "failed": 2, "cancelled": 1})
    assert sorted((request.target, request.body) for request in api.requests[sent:]) == sorted([
        ("/safe", BODIES[-1]), ("/list?after=c2", b""),
        *((f"/{number}", body) for number, body in enumerate(BODIES))])

    assert_shows_the_same(list_runs(postern)[:8], before[:8])
    moved = datetime.fromisoformat(Run(postern, parked).show()["wakeAt"]) - datetime.fromisoformat(wake_at)
    assert abs(moved.total_seconds()) < 2
    assert postern.get("/_audit").rows()[-len(audit):] == audit
    for run, body in zip(done, BODIES):
        response = Run(postern, run).response()
        assert (response.status, response.headers["X-Of"], response.body) == (201, "api", body)
        assert submit(postern, body=body, key=f"key-{len(body)}").id == run
    assert postern.post("/api/orders", "other", {**ASYNC, "Idempotency-Key": "key-0"}).fault == "key_reused"
    Run(postern, failed).replay()
    assert Run(postern, failed).outcome() == ("done", 200)
    assert [ask["status"] for ask in postern.get(f"/_runs/{failed}/asks").json()["asks"]] == [400, 200]
    for run in before:
        assert [found["id"] for found in list_runs(postern, f"idempotencyKey={run['idempotencyKey']}")] == [run["id"]]
    assert (api.requests[-1].body, api.requests[-1].headers["X-Mine"]) == (BODIES[-1], "kept")

    issuer.revoke()
    api.always(issuer.guard())
    assert postern.get("/oauth/x").status == 200
    assert [request.form["refresh_token"] for request in issuer.requests][:2] == ["first", "second"]
    postern.stop()
    assert not released.try_launch() and "newer Postern" in released.log.text
    released.wait_for_exit(1)


def test_the_numbers_of_deleted_runs_are_not_used_again(api, released, postern, store):
    released.start(store=store)
    runs = [submit(released) for _ in range(3)]
    after = released.get("/_runs?limit=2").json()["next"]
    for run in runs:
        run.end()
        run.delete()
    released.stop()
    new = submit(wait_until_open(postern.start(store=store)))
    assert [run["id"] for run in postern.get(f"/_runs?after={after}").json()["runs"]] == [new.id]


def schema_of(store):
    if is_shared(store):
        dump = subprocess.run([postgres_program("pg_dump"), "--schema-only", store], text=True, check=True,
                              capture_output=True).stdout
        return [line for line in dump.splitlines() if not line.startswith("\\")]
    with opened(store) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = database.execute("SELECT name, tbl_name, coalesce(sql, '') FROM sqlite_schema ORDER BY name")
        return [(name, table, "".join(text.split()).replace('"', "")) for name, table, text in rows]


def test_a_migrated_store_has_the_schema_of_a_new_one(api, released, postern, store, server, tmp_path, cleanup):
    submit(released.start(store=store)).end()
    released.kill()  # so that its lease is left, and the triggers are made
    new = cleanup.enter_context(server.new_store()) if server else str(tmp_path / "new")
    for each in store, new:
        wait_until_open(postern.start(store=each)).stop()
    assert schema_of(store) == schema_of(new)


@pytest.fixture
def count():
    return 5000


@pytest.fixture
def filled(api, released, store, server, count):
    """A stopped store of the release's. Call the result to see that the release still has all of it."""
    first = submit(released.start(store=store), body="x" * 1000, key="first")
    first.end()
    released.stop()
    multiply(store, server, count)

    def assert_as_it_was():
        assert states(released.restart()) == {"done": count}
        assert submit(released, body="x" * 1000, key="first").id == first.id
        assert submit(released).outcome() == ("done", 200)
        released.stop()
    return assert_as_it_was


def assert_migrates(postern, count):
    wait_until_open(postern)
    assert submit(postern, body="x" * 1000, key="key-4321").id.endswith("10004321")
    assert states(postern) == {"done": count}


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_migration_that_fills_the_disk_says_so_and_is_tried_again(postern, store, filled, count):
    small_disk = ["prlimit", f"--fsize={2 << 20}:unlimited"]
    postern.start(store=store, wrapper=small_disk)
    assert "could not be migrated" in postern.log.wait_for("store_failed")["message"]
    assert postern.get("/api/x").status == 200
    postern.stop()
    filled()
    postern.restart().log.wait_for("store_failed")
    resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert_migrates(postern, count + 1)


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
@pytest.mark.parametrize("count", [20_000])
def test_a_migration_of_a_folder_that_is_killed_leaves_it_as_it_was(postern, store, filled, count):
    command = [postern.binary, "serve", "--config", postern.configure(store=store).config_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        log = pathlib.Path(store, "postern.db-wal")
        eventually(lambda: log.exists() and log.stat().st_size > 1 << 20)
        process.kill()
        assert b"store_migrated" not in process.stderr.read()
    filled()
    assert_migrates(postern.start(store=store), count + 1)


def at_the_last_step(cluster, store, action):
    cluster.sql(f"""
        CREATE FUNCTION public.hook() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
            ASSERT current_setting('statement_timeout') = '0'; {action}; RETURN NEW;
        END$$;
        CREATE TRIGGER hook BEFORE UPDATE ON postern.version FOR EACH ROW EXECUTE FUNCTION public.hook()""", store)


def is_in_last_step(cluster):
    return cluster.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == ["1"]


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_others_wait_for_a_migration_that_changes_nothing_if_it_is_ended(
        make_postern, postern, cluster, store, filled, count, end):
    cluster.sql("CREATE TABLE public.go (); GRANT ALL ON public.go TO PUBLIC", store)
    at_the_last_step(cluster, store, "WHILE NOT EXISTS (SELECT FROM public.go) LOOP PERFORM pg_sleep(0.05); END LOOP")
    postern.start(store=store)
    eventually(lambda: is_in_last_step(cluster))
    other = make_postern().start(store=store)
    assert "another replica is migrating it" in other.log.wait_for("store_opening")["message"]
    for each in postern, other:
        assert each.get("/api/x").status == 200 and each.post("/api/x", headers=ASYNC).fault == "store_unavailable"
    other.stop()
    getattr(postern, end)()
    cluster.sql("INSERT INTO public.go DEFAULT VALUES", store)
    filled()
    assert_migrates(other.restart(), count + 1)


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_migration_that_the_server_fails_or_forbids_says_why(postern, cluster, store, filled, count):
    cluster.sql("ALTER TABLE postern.audit OWNER TO admin", store)
    result = run_postern("serve", "--config", postern.configure(store=store).config_path)
    assert result.returncode == 1 and "the role must own the tables" in result.stderr
    cluster.sql(f"ALTER TABLE postern.audit OWNER TO {USER}", store)

    at_the_last_step(cluster, store, "RAISE disk_full USING MESSAGE = 'No space left on device'")
    postern.start(store=store)
    eventually(lambda: "could not be migrated: No space left" in postern.log.text)
    postern.stop()
    filled()
    postern.restart()
    cluster.sql("DROP FUNCTION public.hook CASCADE", store)
    assert_migrates(postern, count + 1)
