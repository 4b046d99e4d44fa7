"""A store that the release wrote has no checksums. It gains them, and can be repaired without them."""

import os
import shutil

import pytest

from harness import answer, run_postern
from harness.damage import assert_none_is_sent_again, assert_says_damaged, repair
from harness.folder import find, flip, leaves, zero
from harness.released import wait_until_open
from harness.runs import Run, submit

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]


@pytest.mark.parametrize("harm", ["first block", "a leaf"])
def test_a_store_of_the_last_release_is_repaired(api, released, postern, tmp_path, harm):
    folder = tmp_path / "store"
    released.start(store=folder)
    bodies = [os.urandom(6000) for _ in range(50)]
    api.handle(lambda request: answer(200, request.body))
    ids = [submit(released, target=f"/api/{number}", body=body).end()["id"] for number, body in enumerate(bodies)]
    released.stop()
    zero(folder / "postern.db", leaves(folder, "runs")[0] if harm == "a leaf" else 0)
    postern.start(store=folder)
    assert_says_damaged(postern, folder)
    report = repair(folder)
    assert "is sound" in run_postern("store", "repair", folder).stdout
    assert_none_is_sent_again(api, postern)
    assert (ids[0] in report) == (harm == "a leaf")
    assert {Run(postern, each).show()["state"] for each in ids} == {"done"}
    assert Run(postern, ids[-1]).response().body == bodies[-1]


def test_a_store_of_the_last_release_gains_checksums(api, released, postern, tmp_path):
    folder = tmp_path / "store"
    run_id = submit(released.start(store=folder), body="a-marker").end()["id"]
    released.kill()
    wait_until_open(postern.start(store=folder))
    assert Run(postern, run_id).response().text == "ok"
    postern.stop()
    flip(folder / "postern.db", find(folder / "postern.db", b"a-marker"))
    assert_says_damaged(postern, folder)


def test_a_backup_of_the_last_release_is_not_judged_by_a_later_witness(api, released, postern, tmp_path):
    folder = tmp_path / "store"
    run_id = submit(released.start(store=folder)).end()["id"]
    released.kill()
    shutil.copytree(folder, tmp_path / "backup")
    submit(wait_until_open(postern.start(store=folder))).end()
    postern.kill()
    shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
    assert Run(wait_until_open(postern.restart()), run_id).response().text == "ok"
