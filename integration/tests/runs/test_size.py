"""The folder of an embedded store stays near `runs.maxBytes`, and shrinks when runs go."""

import concurrent.futures
import random

import pytest

from harness import eventually, run_postern
from harness.folder import contents, size
from harness.runs import ASYNC, submit

pytestmark = pytest.mark.transports("http1")

MOST_BYTES = 8 << 20
CALLERS = 16


def fill(postern, body_bytes):
    """Hands runs over until they are refused. Returns the ids of those that each caller had accepted."""
    headers = {**ASYNC, "Postern-Not-Before": "3600"}

    def hand_over(_):
        caller, ids = postern.connect(), []
        while (reply := caller.request("POST", "/api/x", b"x" * body_bytes, headers)).status == 202:
            ids.append(reply.json()["id"])
        assert "maxBytes" in reply.json()["detail"]
        return ids

    with concurrent.futures.ThreadPoolExecutor(CALLERS) as callers:
        return list(callers.map(hand_over, range(CALLERS)))


@pytest.mark.parametrize(("body_bytes", "least_share"), [
    pytest.param(1500, 0.6, marks=pytest.mark.full), (3072, 0.75), (100_000, 0.9)])
def test_a_full_folder_is_near_the_limit_and_shrinks_when_runs_go(api, postern, tmp_path, body_bytes, least_share):
    def cancel(ids):
        caller = postern.connect()
        assert all(caller.request("DELETE", f"/_runs/{each}").status == 200 for each in ids)

    folder = tmp_path / "store"
    postern.start(store=folder, runs={"maxBytes": MOST_BYTES}, environments={"default": {"window": False}})
    accepted = fill(postern, body_bytes)
    assert sum(map(len, accepted)) * (body_bytes + 512) > least_share * MOST_BYTES
    assert size(folder) <= 1.25 * MOST_BYTES

    with concurrent.futures.ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(cancel, accepted))
    assert postern.delete("/_runs?state=cancelled").status == 200
    eventually(lambda: size(folder) < MOST_BYTES / 4)


@pytest.mark.full
def test_growing_and_shrinking_at_once_leaves_every_page_with_its_checksum(api, postern, tmp_path):
    def hand_over(seed):
        caller, dice = postern.connect(), random.Random(seed)
        for _ in range(60):
            body = b"x" * dice.choice([10, 900, 3000, 20_000, 300_000])
            assert caller.request("POST", "/api/x", body, ASYNC).status in (202, 503)

    folder = tmp_path / "store"
    postern.start(store=folder, runs={"maxBytes": MOST_BYTES, "keepMs": 50})
    with concurrent.futures.ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(hand_over, range(CALLERS)))
    postern.kill()
    assert len(api.requests) > 100 and not postern.log.events("store_failed")
    assert "is sound" in run_postern("store", "repair", folder).stdout


def test_what_is_deleted_does_not_linger(api, postern, tmp_path):
    folder = tmp_path / "store"
    postern.start(store=folder)
    gone, kept = (submit(postern, body=f"{word}-" * 20_000) for word in ("gone", "kept"))
    assert gone.outcome() == kept.outcome() == ("done", 200) and gone.delete().status == 204
    eventually(lambda: b"gone-" not in b"".join(contents(folder).values()))
    assert b"kept-" in b"".join(contents(folder).values())


def test_refusing_runs_at_the_limit_is_logged_once(api, postern, tmp_path):
    postern.start(store=tmp_path / "store", runs={"maxBytes": 1000})
    assert {postern.post("/api/x", "x" * 2000, ASYNC).fault for _ in range(3)} == {"store_unavailable"}
    postern.stop()
    assert ["runs.maxBytes" in line["message"] for line in postern.log.events("store_full")] == [True]
