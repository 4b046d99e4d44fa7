"""With `storeKey` the store gives nothing away, and what does not open is neither sent nor lost."""

import base64
import hmac
import os
import re

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from harness import answer, run_postern, stall
from harness.folder import opened
from harness.metrics import Metrics
from harness.postern import ROOT
from harness.runs import list_runs, submit
from harness.sealing import FUNCTIONS, LARGE, MARK, NEW, OLD, OTHER, Planted, holds, holds_sealed, key_id, refusal

pytestmark = pytest.mark.transports("http1")


@pytest.mark.parametrize("key", [None, OLD], ids=["plain", "sealed"])
def test_what_was_planted_is_found_only_without_a_key(api, postern, store, store_contents, key):
    planted = Planted(api, postern.start(store=store, functions=FUNCTIONS, **({"storeKey": key} if key else {})))
    assert holds(store_contents(), b"planted") == (not key)
    assert holds_sealed(store_contents(), OLD) == bool(key)
    assert not holds(store_contents(), base64.b64decode(OLD)) and not holds(store_contents(), OLD.encode())
    planted.check(postern.restart())


def test_a_sealed_value_has_the_form_that_later_releases_must_open(api, postern, tmp_path):
    run = submit(postern.start(store=tmp_path / "data", storeKey=OLD), body="the body")
    postern.stop()
    with opened(tmp_path / "data") as database:
        [[value]] = database.execute("SELECT body FROM requests")
    subkey = hmac.digest(base64.b64decode(OLD), value[:26], "sha256")
    assert value[:14] == MARK + bytes.fromhex(key_id(OLD))
    spot = bytes(16) + b"body\0" + run.id.encode()
    assert AESGCM(subkey).decrypt(value[18:30], value[46:] + value[30:46], spot) == b"the body"


def test_every_column_of_bytes_is_known_to_rekey_or_is_known_to_need_no_seal():
    no_seal = {"key_digest", "order_digest", "fingerprint", "access_token", "chains.token"}
    schema = (ROOT / "proxy/store/format/schema.c").read_text()
    listed = re.split(r'\n    \{"', (ROOT / "proxy/store/seal/columns.c").read_text().split("};")[0])[1:]
    listed = {entry.split('"')[0]: entry for entry in listed}
    columns = [(table.split()[0], column) for table in schema.split("CREATE TABLE ")[1:]
               for column in re.findall(r"(\w+) \{bytes\}", table)]
    assert ("requests", "body") in columns
    assert [(table, column) for table, column in columns
            if not {column, f"{table}.{column}"} & no_seal and f'"{column}"' not in listed.get(table, "")] == []


def test_a_plain_value_that_looks_sealed_survives(api, postern, store):
    api.handle(lambda request: answer(body=request.body))
    postern.start(store=store)
    bodies = [MARK, MARK + bytes(6), MARK + bytes(6) + MARK, MARK + bytes.fromhex(key_id(OLD)) + bytes(100_000)]
    runs = [submit(postern, body=body) for body in bodies]
    assert [run.outcome() for run in runs] == [("done", 200)] * 4
    postern.stop()
    postern.start(store=store, storeKey=OLD)
    assert [run.response().body for run in runs] == bodies


def park_three(api, postern, store, body):
    """Runs 1 to 3, which are sent at the next start."""
    postern.start(store=store, storeKey=OLD, api={"pace": {"limit": 1, "ms": 3_600_000}})
    postern.get("/api/takes-the-pace")
    runs = [submit(postern, body=f"{number}{body}", headers={"X-Note": "n"}) for number in range(3)]
    postern.stop()
    return runs


@pytest.mark.parametrize("body, statement", [
    ("", "UPDATE requests SET body = (SELECT body FROM requests WHERE run = 2) WHERE run = 1"),
    ("", "UPDATE requests SET body = headers WHERE run = 1"),
    ("", "UPDATE requests SET body = NULL WHERE run = 1"),
    ("", "UPDATE runs SET target = substr(target, 1, length(target) - 1) WHERE number = 1"),
    (LARGE, "UPDATE parts SET content = (SELECT content FROM parts WHERE run = 1 AND start = 0) WHERE run = 1"),
    (LARGE, "DELETE FROM parts WHERE run = 1 AND start = 0"),
], ids=["another row", "another column", "emptied", "cut", "another part", "a part is gone"])
def test_a_value_that_was_moved_or_changed_fails_its_run_alone(api, postern, store, store_sql, body, statement):
    runs = park_three(api, postern, store, body)
    store_sql(statement)
    postern.start(store=store, storeKey=OLD)
    assert [run.outcome() for run in runs] == [("failed", "store_unavailable"), ("done", 200), ("done", 200)]
    assert sorted(request.body[:1] for request in api.requests[1:]) == [b"1", b"2"]
    assert "does not open" in postern.log.wait_for("audit", id=runs[0].id)["detail"]
    assert len(list_runs(postern)) == 3 and runs[0].delete().status == 204


def test_an_answer_or_audit_record_that_was_moved_is_not_shown(api, postern, store, store_sql):
    api.handle(lambda request: answer(400, request.body))
    postern.start(store=store, storeKey=OLD, connections={"a": api.connection(), "b": api.connection()})
    runs = [submit(postern, target=f"/{name}/x", body=name) for name in "ab"]
    for run in runs:
        run.end()
    postern.stop()
    store_sql("UPDATE runs SET answer_body = (SELECT answer_body FROM runs WHERE number = 2)")
    store_sql("UPDATE audit SET record = (SELECT record FROM audit WHERE connection = 'b')")
    postern.restart()
    assert runs[0].response().fault == "store_unavailable" and runs[1].response().text == "b"
    assert [record["connection"] for record in postern.get("/_audit").rows()] == ["b"]
    postern.stop()
    assert postern.log.events("seal_broken") and not postern.log.events("store_failed")


@pytest.mark.parametrize("keys, has", [({}, "is not set"),
                                       ({"storeKey": [NEW, OTHER]}, f"has {key_id(NEW)}, {key_id(OTHER)}")],
                         ids=["none", "wrong"])
def test_a_missing_key_stops_the_start_and_changes_nothing(postern, api, store, store_contents, keys, has):
    def contents():
        return re.sub(rb"\\(un)?restrict .*", b"", store_contents())  # pg_dump draws these

    run = submit(postern.start(store=store, storeKey=OLD))
    run.end()
    postern.stop()
    before = contents()
    message = refusal(postern, store=store, **keys)
    assert f"runs sealed with the key {key_id(OLD)}" in message and has in message and "store rekey" in message
    assert contents() == before
    postern.start(store=store, storeKey=[NEW, OLD])
    assert run.outcome() == ("done", 200)


def test_a_key_may_be_dropped_once_nothing_is_left_under_it(postern, api, store, store_sql):
    run = submit(postern.start(store=store, storeKey=OLD))
    run.end()
    run.delete()
    postern.stop()
    postern.start(store=store, storeKey=NEW).stop()
    assert store_sql("SELECT DISTINCT key_id FROM sealers") == [str(int(key_id(NEW), 16))]


def test_a_reload_keeps_the_keys_until_a_restart(postern, api, store, store_contents):
    postern.start(store=store, storeKey=OLD)
    postern.reload(store=store, storeKey=NEW)
    assert "storeKey" in postern.log.wait_for("restart_needed")["message"]
    submit(postern).end()
    assert holds_sealed(store_contents(), OLD) and not holds_sealed(store_contents(), NEW)


@pytest.mark.parametrize("key, error", [
    (os.urandom(32).hex(), "storeKey: is in hexadecimal"),
    (base64.b64encode(os.urandom(16)).decode(), "storeKey: holds 16 bytes, and must hold 32"),
    ([OLD, base64.b64encode(os.urandom(33)).decode()], "holds 33 bytes"),
    ("correct-horse-battery-staple", "is not base64"),
    (f"{OLD},{NEW}", "several go in a list"),
    (base64.b64encode(b"ab" * 16).decode(), "is not random"),
    ([], "must be 32 random bytes in base64"),
    (7, "must be 32 random bytes in base64"),
], ids=["hex", "short", "long", "words", "two", "pattern", "empty", "number"])
def test_a_bad_key_is_explained_and_not_repeated(api, postern, key, error):
    result = run_postern("check", "--config", postern.configure(store="data", storeKey=key).config_path)
    assert result.returncode == 2 and error in result.stderr
    assert not re.search(r"[\w+/-]{22}", result.stderr.replace(str(postern.config_path), ""))


def test_a_key_is_the_same_from_a_file_a_variable_or_without_padding(api, postern):
    (postern.folder / "key").write_bytes(b"\xef\xbb\xbf" + OLD.encode() + b"\r\n")
    run = submit(postern.start(store="data", storeKey={"file": "key"}))
    run.end()
    for key in [NEW, {"env": "KEY"}], OLD.rstrip("="):
        postern.stop()
        postern.start(store="data", storeKey=key, env={"KEY": f"{OLD}\n"})
        assert run.outcome() == ("done", 200)


@pytest.mark.full
def test_a_replica_leaves_what_it_has_no_key_for_to_one_that_has(api, make_postern, shared_store, relay):
    api.script(stall())
    lacking = make_postern().start(store=shared_store, storeKey=OLD)
    with lacking.frozen():
        having = make_postern().start(store=relay.reroute(shared_store), storeKey=[NEW, OLD], shutdown={"graceMs": 1})
        run = submit(having, "PUT", body="precious")
        api.wait_for(1)
        having.stop()
    assert key_id(NEW) in lacking.log.wait_for("store_key_missing")["message"]
    reply = lacking.get(run.path)
    assert reply.fault == "store_unavailable" and key_id(NEW) in reply.json()["detail"]
    assert submit(lacking, body="its own").outcome() == ("done", 200)
    relay.delay = 0.02  # so it would lose every race for the run
    having.restart()
    assert run.outcome() == ("done", 200) and run.show()["attempts"] == 2
    assert [request.body for request in api.requests] == [b"precious", b"its own", b"precious"]


@pytest.mark.full
def test_a_sealed_store_is_copied_without_its_key(api, postern, cluster, shared_store, tmp_path):
    planted = Planted(api, postern.start(store=tmp_path / "data", storeKey=OLD, functions=FUNCTIONS))
    postern.stop()
    assert run_postern("store", "copy", tmp_path / "data", shared_store).returncode == 0
    assert not holds(cluster.dump(shared_store), b"planted")
    assert key_id(OLD) in refusal(postern, store=shared_store, storeKey=NEW)
    planted.check(postern.start(store=shared_store, storeKey=OLD))


@pytest.mark.full
def test_audit_records_that_the_store_does_not_take_are_counted_and_logged(api, postern, cluster, shared_store):
    api.always(answer(500))
    postern.start(store=shared_store, api={"circuit": False})
    with cluster.frozen(), postern.connect() as caller:
        for _ in range(200):  # more than may wait for the store
            caller.request("POST", "/api/" + "x" * 50_000)
        assert Metrics(postern).value("audit_dropped_total") > 0
    kept = len(postern.get("/_audit?limit=1000").rows())
    dropped = Metrics(postern).value("audit_dropped_total")
    postern.stop()
    assert sum(line["count"] for line in postern.log.events("audit_dropped")) == dropped >= 200 - kept
