"""`postern store rekey` seals everything with the first key, whatever else goes on."""

import concurrent.futures
import itertools
import subprocess

import pytest

from harness import BINARY, answer, eventually, is_shared
from harness.metrics import Metrics
from harness.runs import submit
from harness.sealing import FUNCTIONS, NEW, OLD, Planted, holds, holds_sealed, key_id, refusal, rekey

pytestmark = pytest.mark.transports("http1")


def succeeds(result):
    assert result.returncode == 0 and f"sealed with the key {key_id(NEW)}" in result.stdout, result.stderr
    return result.stdout


def fails(result, status=1):
    assert result.returncode == status, result.stdout
    return result.stderr


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_plain_values_and_those_of_an_old_key_are_sealed_and_leave_no_trace(api, postern, store, store_contents,
                                                                            store_sql, running):
    plain = Planted(api, postern.start(store=store, functions=FUNCTIONS))
    gone = submit(postern, body="planted-and-deleted " * 5000)
    gone.end()
    gone.delete()
    postern.stop()
    postern.start(store=store, storeKey=OLD, functions=FUNCTIONS)
    plain.small.delete()  # its key is used again
    old = Planted(api, postern)
    postern.stop()

    (postern.start if running else postern.configure)(store=store, storeKey=[NEW, OLD])
    succeeds(rekey(postern))
    assert not holds(store_contents(), b"planted") and not holds_sealed(store_contents(), OLD)
    assert "sealed 0 values" in succeeds(rekey(postern))
    if running:
        postern.stop()
    assert store_sql("SELECT DISTINCT key_id FROM sealers") == [str(int(key_id(NEW), 16))]
    assert store_sql("SELECT sum(record_bytes) FROM ledger") == store_sql("SELECT sum(96 + length(record)) FROM audit")

    assert key_id(NEW) in refusal(postern, store=store, storeKey=OLD)
    postern.start(store=store, storeKey=NEW)
    plain.small = old.small
    plain.check(postern)
    old.check(postern)


def test_it_loses_no_write_that_is_made_meanwhile(api, postern, store):
    """Each run is written at its claim, its repeat and its end."""
    asked = set()

    def fail_once(request):
        first = request.body not in asked
        asked.add(request.body)
        return answer(503 if first else 200, request.body)

    postern.start(store=store, storeKey=OLD, api={"pace": {"limit": 1, "ms": 3_600_000}})
    postern.get("/api/takes-the-pace")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda number: submit(postern, "PUT", body=f"body {number}"), range(150)))
    postern.stop()
    api.handle(fail_once)
    postern.start(store=store, storeKey=[NEW, OLD], api={"circuit": False, "pace": {"limit": 20, "ms": 40}})
    succeeds(rekey(postern))
    eventually(lambda: Metrics(postern).value("runs", state="done") == 150)
    postern.stop()
    postern.start(store=store, storeKey=NEW)
    assert [run.response().text for run in runs] == [f"body {number}" for number in range(150)]


def test_a_value_that_does_not_open_is_reported_and_left(api, postern, store, store_sql):
    postern.start(store=store, storeKey=OLD)
    broken, sound = submit(postern, body="one"), submit(postern, body="two")
    assert broken.outcome() == sound.outcome()
    postern.stop()
    store_sql("UPDATE requests SET headers = body WHERE run = 1")
    error = fails(rekey(postern.configure(store=store, storeKey=[NEW, OLD])))
    assert "1 of the values did not open" in error and broken.id in error
    postern.start(store=store, storeKey=[NEW, OLD])
    broken.delete()
    succeeds(rekey(postern))
    assert postern.get(sound.path + "/request/body").text == "two"


def test_it_refuses_what_it_cannot_finish(api, postern, store):
    assert "sets no \"storeKey\"" in fails(rekey(postern.configure(store=store)), 2)
    postern.configure(store=store, storeKey=NEW)
    assert ("it is empty" if is_shared(store) else "There is no store") in fails(rekey(postern))
    submit(postern.start(store=store, storeKey=OLD)).end()
    postern.configure(store=store, storeKey=[NEW, OLD])
    assert f"still seals with the key {key_id(OLD)}" in fails(rekey(postern))
    postern.stop()
    assert f"sealed with the key {key_id(OLD)}" in fails(rekey(postern.configure(store=store, storeKey=NEW)))


def test_the_route_needs_the_main_listener_its_token_and_a_key(api, postern):
    postern.start(store="data", clientToken="sesame", api={"listen": "127.0.0.1:0"})
    token = {"Authorization": "Bearer sesame"}
    assert postern.post("/_runs/rekey").status == 403
    assert postern.post("/_runs/rekey", headers=token, to=postern.address_of("api")).fault == "bad_request"
    assert "without storeKey" in postern.post("/_runs/rekey", headers=token).json()["detail"]


@pytest.mark.full
def test_replicas_change_their_key_in_two_rollouts(api, make_postern, cluster, shared_store):
    api.handle(lambda request: answer(body=request.body))
    replicas = [make_postern().start(store=shared_store, storeKey=OLD) for _ in range(2)]
    numbers, paths = itertools.count(), []

    def roll_out(keys):
        for replica in replicas:
            replica.stop()
            replica.start(store=shared_store, storeKey=keys)
            for each in replicas:
                run = submit(each, body=str(next(numbers)))
                run.end()
                paths.append(run.path)
            for each in replicas:
                assert [each.get(f"{path}/response").text for path in paths] == [str(n) for n in range(len(paths))]
            yield replica

    list(roll_out([OLD, NEW]))
    rollout = roll_out([NEW, OLD])
    assert f"a running replica still seals with the key {key_id(OLD)}" in fails(rekey(next(rollout)))
    succeeds(rekey(next(rollout)))
    assert not holds_sealed(cluster.dump(shared_store), OLD)
    list(roll_out(NEW))
    assert len(api.requests) == len(paths)


@pytest.mark.full
def test_it_waits_for_a_locked_row_and_may_be_killed(api, postern, cluster, shared_store, cleanup):
    planted = Planted(api, postern.start(store=shared_store, storeKey=OLD, functions=FUNCTIONS))
    postern.stop()
    postern.start(store=shared_store, storeKey=[NEW, OLD])
    holder = cleanup.enter_context(subprocess.Popen(cluster.psql(shared_store), stdin=subprocess.PIPE,
                                                    stdout=subprocess.PIPE, text=True))
    print("BEGIN; SELECT run FROM postern.requests WHERE run = 1 FOR UPDATE;", file=holder.stdin, flush=True)
    assert holder.stdout.readline() == "1\n"
    with subprocess.Popen([BINARY, "store", "rekey", "--config", postern.config_path], stderr=subprocess.PIPE,
                          text=True) as command:
        progress = command.stderr.readline()
        command.kill()
    assert "now at requests" in progress
    planted.check(postern)
    holder.communicate("COMMIT;")
    succeeds(rekey(postern))
    assert not holds_sealed(cluster.dump(shared_store), OLD)
    planted.check(postern)
