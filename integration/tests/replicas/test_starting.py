"""Replicas make the schema together, and only a store that is refused stops the start. None shows its password."""

import concurrent.futures
import os
import pathlib
import signal
import subprocess

import pytest

from harness import eventually, mute_origin, refusing_origin, run_postern
from harness.postgres import PASSWORD, USER
from harness.runs import submit

from .fleet import on_postgresql

pytestmark = on_postgresql


def refusal(postern, url):
    result = run_postern("serve", "--config", postern.configure(store=url).config_path)
    assert result.returncode == 1 and "The PostgreSQL store cannot be used: " in result.stderr, result.stderr
    assert not any(piece in result.stderr for piece in ("s3cret", "of-the-store"))
    return result.stderr


def test_replicas_that_start_together_make_one_schema(api, make_postern, shared_store):
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        started = list(pool.map(lambda postern: postern.start(store=shared_store), [make_postern() for _ in range(5)]))
    assert {submit(postern).outcome() for postern in started} == {("done", 200)}


@pytest.mark.parametrize("old, new, cause", [
    (PASSWORD, PASSWORD + "x", "password authentication failed"),
    (":" + PASSWORD, "", "no password supplied"),
    ("/store", "/missing", "does not exist"),
    (PASSWORD, "s3cret%zzof-the-store", "invalid percent-encoded token"),
    (PASSWORD, "s3cret@of-the-store", "write @ as %40"),
    (PASSWORD, "s3cret/of-the-store", "/ as %2F"),
    ("127.0.0.1", "[::1", "IPv6"),
    ("/store", "/x?colour=store", "invalid URI query parameter"),
    ("/store", "/x?sslmode=sometimes&application_name=", "invalid sslmode"),
    (USER + ":", "nobody:", "password authentication failed"),
])
def test_a_wrong_url_is_explained(api, postern, shared_store, old, new, cause):
    assert cause in refusal(postern, shared_store.replace(old, new))


def assert_away(postern, cause):
    """Direct calls work, runs are refused, and everything says why."""
    eventually(lambda: cause in postern.admin("/status").json()["runs"].get("storeDetail", ""))
    assert postern.get("/api/x").status == postern.admin("/readyz").status == 200
    reply = postern.post("/api/x", headers={"Prefer": "respond-async"})
    assert reply.fault == "store_unavailable" and cause in reply.json()["detail"]
    assert postern.get("/_runs").fault == "store_unavailable"
    eventually(lambda: any(cause in line["message"] for line in postern.log.events("store_failed")))
    assert PASSWORD not in postern.log.text


def assert_comes_back(postern):
    postern.log.wait_for("store_recovered")
    assert submit(postern).outcome() == ("done", 200)
    assert "storeDetail" not in postern.admin("/status").json()["runs"]


def test_a_server_that_is_down_does_not_stop_the_start(api, issuer, postern, cluster, shared_store):
    oauth = api.connection(auth=issuer.auth(grant="refresh_token", refreshToken="first"))
    with cluster.away():
        postern.start(store=shared_store, connections={"api": api.connection(pace={"limit": 50}), "oauth": oauth})
        assert_away(postern, "Connection refused")
        assert "Connection refused" in run_postern("status", "--admin", postern.admin_address).stdout
        assert postern.get("/oauth/x").fault and not issuer.requests
    assert_comes_back(postern)
    eventually(lambda: postern.get("/oauth/x").status == 200)
    postern.log.wait_for("sharing_resumed")


def test_a_silent_server_holds_neither_the_start_nor_the_stop(api, postern):
    with mute_origin() as origin:
        postern.start(store=f"postgresql://{USER}:{PASSWORD}@{origin.address}/x?connect_timeout=600")
        assert_away(postern, "has not answered")
        postern.stop()


def test_too_many_connections_and_a_standby_count_as_away(api, postern, cluster, shared_store):
    alter = f"ALTER DATABASE {shared_store.rpartition('/')[2]}"
    cluster.sql(f"{alter} CONNECTION LIMIT 0")
    assert_away(postern.start(store=shared_store), "too many connections")
    cluster.sql(f"{alter} SET default_transaction_read_only = on; {alter} CONNECTION LIMIT -1")
    assert_away(postern, "read-only")
    cluster.sql(f"{alter} RESET ALL")
    assert_comes_back(postern)


def test_a_server_that_takes_no_sessions_just_now_counts_as_away(api, postern, cluster, shared_store):
    """It gives the same code while it starts up. A smart shutdown lasts as long as a session does."""
    server = int((cluster.folder / "data/postmaster.pid").read_text().split()[0])
    with subprocess.Popen(cluster.psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        print("SELECT 1;", file=session.stdin, flush=True)
        session.stdout.readline()
        os.kill(server, signal.SIGTERM)
        eventually(lambda: "smart shutdown" in cluster.log())
        assert_away(postern.start(store=shared_store), "the database system is shutting down")
    cluster.stop()
    cluster.start()
    assert_comes_back(postern)


def test_a_refusal_that_is_found_later_counts_as_away(api, postern, cluster, shared_store):
    name = shared_store.rpartition("/")[2]
    cluster.sql(f"ALTER DATABASE {name} CONNECTION LIMIT 0")
    postern.start(store=shared_store)
    cluster.sql(f"REVOKE CONNECT ON DATABASE {name} FROM PUBLIC, {USER}; ALTER DATABASE {name} CONNECTION LIMIT -1")
    assert_away(postern, "permission denied")
    assert "permission denied" in run_postern("serve", "--config", postern.config_path).stderr
    cluster.sql(f"GRANT CONNECT ON DATABASE {name} TO {USER}")
    assert_comes_back(postern)


def test_a_later_postern_shuts_this_one_out_by_ending_its_sessions(api, postern, cluster, shared_store):
    assert submit(postern.start(store=shared_store)).outcome() == ("done", 200)
    cluster.sql("UPDATE postern.version SET version = version + 1; SELECT pg_terminate_backend(pid)"
                f" FROM pg_stat_activity WHERE usename = '{USER}' AND datname = current_database()", shared_store)
    eventually(lambda: "newer Postern" in postern.get("/_runs").json().get("detail", ""))
    assert postern.get("/api/x").status == 200


def test_the_next_host_of_the_url_is_tried_and_the_password_may_be_in_the_environment(api, postern, shared_store):
    with refusing_origin() as origin:
        url = shared_store.replace(f":{PASSWORD}@", f"@{origin.address},").replace("postgresql:", "postgres:")
        assert submit(postern.start(store=url, env={"PGPASSWORD": PASSWORD})).outcome() == ("done", 200)


def test_a_role_needs_to_create_the_schema_or_to_own_it(api, postern, cluster, shared_store):
    cluster.sql(f"ALTER DATABASE {shared_store.rpartition('/')[2]} OWNER TO admin")
    assert "permission denied for database" in refusal(postern, shared_store)
    cluster.sql("CREATE SCHEMA postern", shared_store)
    assert "permission denied for schema postern" in refusal(postern, shared_store)
    cluster.sql(f"ALTER SCHEMA postern OWNER TO {USER}", shared_store)
    assert submit(postern.start(store=shared_store)).outcome() == ("done", 200)


def test_the_tables_of_an_application_are_left_alone(api, postern, cluster, shared_store):
    cluster.sql("CREATE TABLE runs AS SELECT 'mine'; CREATE TABLE version AS SELECT 99 AS version", shared_store)
    assert submit(postern.start(store=shared_store)).outcome() == ("done", 200)
    assert cluster.sql("TABLE runs", shared_store) == ["mine"]


def test_a_store_from_a_newer_postern_is_refused(api, postern, cluster, shared_store):
    postern.start(store=shared_store).stop()
    cluster.sql("UPDATE postern.version SET version = 99", shared_store)
    assert "newer Postern" in refusal(postern, shared_store)
    assert cluster.sql("TABLE postern.version", shared_store) == ["99"]


def test_libpq_is_loaded_only_for_postgresql(api, postern, store):
    maps = pathlib.Path(f"/proc/{postern.start(store=store).process.pid}/maps").read_text()
    assert ("libpq.so" in maps) == store.startswith("postgresql://")


def test_what_the_server_remarks_on_a_statement_stays_out_of_the_log(api, cluster, shared_store, replica):
    name = shared_store.rpartition("/")[2]
    cluster.sql(f"ALTER DATABASE {name} SET log_statement = 'all'; ALTER DATABASE {name} SET client_min_messages = log")
    postern = replica()
    assert submit(postern).outcome() == ("done", 200)
    assert [line for line in postern.log.lines if not line.startswith("{")] == []
