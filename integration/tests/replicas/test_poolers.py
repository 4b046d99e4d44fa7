"""PgBouncer works in session mode and is refused in the others. Nothing of Postern's stays on a session."""

import subprocess

import pytest

from harness import eventually, run_postern
from harness.pgbouncer import pgbouncer
from harness.postgres import postgres_program
from harness.runs import submit

from .fleet import ONLY_NOTICES, on_postgresql, seen_from

pytestmark = on_postgresql

TRACES = """SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
            UNION ALL SELECT pg_listening_channels() UNION ALL SELECT name FROM pg_prepared_statements
            UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"""


def as_the_app(url, statement):
    return subprocess.run([postgres_program("psql"), "-XAtc", statement, url], capture_output=True, text=True,
                          check=True).stdout.split()


@pytest.mark.parametrize("settings", [
    {"pool_mode": "transaction"},
    {"pool_mode": "transaction", "default_pool_size": 1},
    {"pool_mode": "transaction", "server_round_robin": 1, "default_pool_size": 2, "min_pool_size": 2},
    {"pool_mode": "statement"},
], ids=["idle", "one", "round-robin", "statement"])
def test_a_pool_that_shares_sessions_is_refused_before_anything_is_changed(api, postern, cluster, shared_store,
                                                                           settings):
    with pgbouncer(cluster, shared_store, **settings) as url:
        if "min_pool_size" in settings:
            napping = [subprocess.Popen([postgres_program("psql"), "-Xc", "SELECT pg_sleep(0.3)", url]) for _ in "ab"]
            assert [each.wait() for each in napping] == [0, 0]
        result = run_postern("serve", "--config", postern.configure(store=url).config_path)
        assert result.returncode == 1 and "pooler in transaction or statement mode" in result.stderr, result.stderr
        assert as_the_app(url, TRACES) == as_the_app(url, TRACES) == []
    assert cluster.sql("SELECT 1 FROM pg_namespace WHERE nspname = 'postern'", shared_store) == []


def test_a_copy_refuses_such_a_pool_and_needs_only_one_session(api, postern, cluster, shared_store, tmp_path):
    folder = tmp_path / "store"
    submit(postern.start(store=str(folder))).end()
    postern.stop()
    with pgbouncer(cluster, shared_store, pool_mode="transaction") as url:
        result = run_postern("store", "copy", folder, url)
        assert result.returncode == 1 and "pooler in transaction" in result.stderr, result.stderr
    with pgbouncer(cluster, shared_store, pool_mode="session", default_pool_size=1, server_reset_query="") as url:
        result = run_postern("store", "copy", folder, url)
        assert result.returncode == 0, result.stderr
        assert as_the_app(url, TRACES) == []
    assert cluster.sql("SELECT count(*) FROM postern.runs", shared_store) == ["1"]


def test_replicas_work_together_through_a_pool_of_sessions(api, cluster, shared_store, replica, cleanup):
    url = cleanup.enter_context(pgbouncer(cluster, shared_store, pool_mode="session"))
    sender = replica(store=url, runs=ONLY_NOTICES)
    other = replica(store=url, runs=ONLY_NOTICES)
    run = submit(sender, headers={"Postern-Not-Before": "1"})
    assert (seen_from(other, run).outcome(), len(api.requests)) == (("done", 200), 1)
    sender.stop()
    other.stop()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_nothing_stays_on_a_session_that_the_pool_does_not_reset(api, cluster, shared_store, replica, end):
    idle = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'postern' AND state = 'idle'" \
           " AND state_change < now() - interval '0.2 s' AND pid IN (SELECT pid FROM pg_locks)"
    with pgbouncer(cluster, shared_store, pool_mode="session", server_reset_query="") as url:
        postern = replica(store=url, runs=ONLY_NOTICES, environments={"default": {"window": False}})
        assert submit(postern).outcome() == ("done", 200)
        eventually(lambda: cluster.sql(idle) == ["3"])
        assert as_the_app(url, TRACES) == ["advisory"] * 3
        getattr(postern, end)()
        eventually(lambda: as_the_app(url, TRACES) == [])


def test_a_pool_with_no_session_for_the_lease_is_named_in_the_log(api, cluster, shared_store, replica):
    with pgbouncer(cluster, shared_store, pool_mode="session", default_pool_size=1, query_wait_timeout=0.1) as url:
        postern = replica(store=url)
        assert "query_wait_timeout" in postern.log.wait_for("lease_failed")["message"]
        postern.stop()
