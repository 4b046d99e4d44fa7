"""Order keys and notices among replicas."""

import concurrent.futures
import contextlib
import itertools
import json
import random
import subprocess
import time

from harness import Gate, eventually, held, stall
from harness.runs import list_runs, ordered, sent, submit

from .fleet import ONLY_NOTICES, SHORT_LEASE, on_postgresql, seen_from

pytestmark = on_postgresql


@contextlib.contextmanager
def transaction(cluster, store, statement):
    """Holds the locks that the statement takes. It must print one line."""
    with subprocess.Popen(cluster.psql(store), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
        psql.stdin.write(f"BEGIN; {statement};\n")
        psql.stdin.flush()
        assert psql.stdout.readline()
        yield


def count_waiting(cluster, store):
    return int(cluster.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                           " AND (wait_event_type = 'Lock')", store)[0])


def test_a_run_that_is_accepted_while_its_predecessor_ends_is_not_stranded(api, replica, cluster, shared_store):
    gate = Gate()
    api.script(held(gate))
    sender = replica(runs=ONLY_NOTICES)
    first = ordered(sender, "first")
    api.wait_for(1)
    acceptor = replica(runs=ONLY_NOTICES)
    # Each commit now waits for a lock of ours, after all of its statements, so neither sees the other's work.
    cluster.sql("CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS"
                " 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';"
                "CREATE CONSTRAINT TRIGGER pause AFTER INSERT OR UPDATE ON postern.runs INITIALLY DEFERRED"
                " FOR EACH ROW EXECUTE FUNCTION public.pause()", shared_store)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with transaction(cluster, shared_store, "SELECT pg_advisory_xact_lock(7)"):
            gate.open()
            eventually(lambda: count_waiting(cluster, shared_store) == 1)
            second = pool.submit(ordered, acceptor, "second")
            eventually(lambda: count_waiting(cluster, shared_store) == 2)
        assert (first.outcome(), second.result().outcome()) == (("done", 200), ("done", 200))


def test_a_run_that_is_locked_when_its_turn_comes_starts_later(api, replica, cluster, shared_store):
    gate = Gate()
    api.script(held(gate))
    postern = replica(runs=SHORT_LEASE)
    first, second, third = (ordered(postern, name) for name in "abc")
    with transaction(cluster, shared_store, f"SELECT id FROM postern.runs WHERE id = '{second.id}' FOR UPDATE"):
        gate.open()
        assert first.outcome() == ("done", 200)
        submit(postern, target="/api/other").end()
    third.end()
    assert sent(api) == ["a", "other", "b", "c"]


def test_the_next_run_waits_until_the_replica_that_was_sending_a_cancelled_one_has_let_go(api, replica):
    api.script(stall())
    sender = replica(runs=ONLY_NOTICES)
    first = ordered(sender, "a")
    ask = api.wait_for(1)
    other = replica(runs=ONLY_NOTICES)
    second = ordered(other, "b")
    with sender.frozen():
        for run in seen_from(other, first), second:
            assert [run.delete().status, run.delete().status] == [200, 204]
        third = ordered(other, "c")
        submit(other, target="/api/other").end()
        assert third.show()["state"] == "queued"
    assert third.outcome() == ("done", 200)
    assert ask.abandoned and sent(api) == ["a", "other", "c"]


def test_a_line_and_its_notices_are_taken_over_from_a_dead_replica(api, make_api, replica):
    api.script(stall(), stall())
    app = make_api("http1")
    connections = {"api": api.connection(onEnd="tell"), "app": app.connection()}
    settings = {"connections": connections, "functions": {"tell": {"connection": "app", "method": "POST", "path": "/"}}}
    dying = replica(runs=SHORT_LEASE, **settings)
    cut, after_cut = ordered(dying, "cut", "j"), ordered(dying, "after-cut", "j")
    cancelled, after_cancelled = ordered(dying, "cancelled"), ordered(dying, "after-cancelled")
    api.wait_for(2)
    stranger = replica(runs=SHORT_LEASE, connections={"other": api.connection()})
    dying.kill()
    seen_from(stranger, cancelled).delete()
    assert seen_from(stranger, cut).outcome() == ("failed", "outcome_unknown")
    replica(runs=SHORT_LEASE, **settings)
    app.wait_for(3)
    assert {json.loads(notice.body)["id"] for notice in app.requests} == {cut.id, after_cut.id, after_cancelled.id}
    assert len(list_runs(stranger, "connection=app")) == 3


def test_keys_keep_their_order_over_three_busy_replicas_with_no_deadlock(api, replica, cluster):
    fleet = [replica(runs=ONLY_NOTICES) for _ in range(3)]
    keys, each = 12, 25
    logged = len(cluster.log())

    def hand_over(key):
        """Near the time that the one before ends, and with a blocked run cancelled now and then."""
        dice = random.Random(key)
        for number in range(each):
            ordered(dice.choice(fleet), f"{key}/{number}", str(key))
            if dice.random() < 0.2:
                ordered(dice.choice(fleet), "never", str(key), headers={"Postern-Not-Before": 60}).delete()
            time.sleep(dice.uniform(0, 0.01))

    with concurrent.futures.ThreadPoolExecutor(keys) as pool:
        list(pool.map(hand_over, range(keys)))
    api.wait_for(keys * each)
    asked = sorted((path.split("/") for path in sent(api)), key=lambda ask: ask[0])
    for _, asks in itertools.groupby(asked, lambda ask: ask[0]):
        assert [int(number) for _, number in asks] == list(range(each))
    assert "deadlock" not in cluster.log()[logged:]
