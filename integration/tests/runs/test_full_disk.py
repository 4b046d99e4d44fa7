"""However a folder's disk fills, deleting runs is a way out."""

import collections
import os
import time

import pytest

from harness import Gate, answer, eventually, held
from harness.runs import ASYNC, list_runs, submit
from soak.disk import Disk

pytestmark = pytest.mark.transports("http1")


def is_stuck(postern):
    """Whether saves are tried again and again, and none goes through."""
    done = len(list_runs(postern, "state=done"))
    time.sleep(0.6)
    return len(list_runs(postern, "state=done")) == done and postern.log.events("store_failed")


def test_answers_do_not_use_up_the_room_that_deleting_needs(api, postern, tmp_path):
    disk, gate, body = Disk(tmp_path / "disk"), Gate(), os.urandom(100_000)
    disk.controls.capacity = 8 << 20
    api.always(held(gate, answer(200, body)))
    assert postern.configure(store=disk.volume / "store", runs={"slots": 4}).try_launch(wrapper=disk.wrapper)
    accepted = 0
    while postern.post(f"/api/{accepted}", body, ASYNC).status == 202:
        accepted += 1
    gate.open()
    eventually(lambda: is_stuck(postern))

    def delete_what_is_done():
        assert postern.request("DELETE", "/_runs?state=done").status == 200
        return not list_runs(postern)

    eventually(delete_what_is_done)
    assert collections.Counter(each.path for each in api.requests) == {f"/{number}": 1 for number in range(accepted)}
    eventually(lambda: postern.post("/api/last", body, ASYNC).status == 202)


def test_a_write_that_fits_only_in_the_log_is_not_taken(api, postern, tmp_path):
    disk = Disk(tmp_path / "disk")
    assert postern.configure(store=disk.volume / "store", runs={"maxBytes": 8 << 20}).try_launch(wrapper=disk.wrapper)
    run = submit(postern)
    run.end()
    disk.controls.capacity = disk.used + 2_200_000
    assert postern.post("/api/large", os.urandom(2_000_000), ASYNC).fault == "store_unavailable"
    assert run.delete().status == 204
