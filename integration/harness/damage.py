"""What must hold of a damaged store, before and after its repair."""

import collections

from .folder import contents
from .postern import run_postern
from .released import wait_until_open
from .runs import ASYNC, list_runs, submit
from .waiting import eventually


def assert_says_damaged(postern, folder):
    """Starts it, and stops it again."""
    before = contents(folder)
    postern.restart()
    assert f"postern store repair {folder}" in postern.log.wait_for("store_failed")["message"]
    reply = postern.post("/api/refused", headers=ASYNC)
    assert reply.fault == "store_unavailable" and "damaged" in reply.json()["detail"]
    assert postern.get("/api/direct").status == 200
    assert postern.admin("/status").json()["problems"][0]["title"] == "The store is damaged"
    postern.stop()
    assert {name: data for name, data in contents(folder).items() if data or name in before} == before


def repair(folder):
    before = contents(folder)
    result = run_postern("store", "repair", folder)
    assert result.returncode == 0, result.stderr
    kept = contents(max(folder.glob("damaged-*")))
    assert result.stdout.startswith(kept.pop("report.txt").decode())
    assert {name: data for name, data in kept.items() if data} == {
        name: data for name, data in before.items() if data and name != "reserve"}
    return result.stdout


def assert_none_is_sent_again(api, postern):
    wait_until_open(postern.restart())
    assert postern.post("/_runs/replay").status == 200
    assert submit(postern, target="/api/last").outcome() == ("done", 200)
    runs = eventually(lambda: not list_runs(postern, "state=queued") and not list_runs(postern, "state=running")
                      and list_runs(postern))
    assert max(collections.Counter(each.path for each in api.requests if each.method == "POST").values()) == 1
    counts = collections.Counter(postern.admin("/status").json()["runs"]["states"])
    assert +counts == collections.Counter(run["state"] for run in runs)
