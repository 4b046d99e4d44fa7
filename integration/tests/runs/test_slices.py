"""Large bodies go into the store in slices. Nobody sees one before it is whole, and none leaves anything behind."""

import random

import pytest

from harness import answer, eventually
from harness.folder import opened, size
from harness.postgres import is_shared
from harness.runs import ASYNC, list_runs, submit

from paging.walks import begin, page, walk

pytestmark = pytest.mark.transports("http1")

BODY = random.Random(1).randbytes((5 << 20) + 12345)
LATER = {"Postern-Not-Before": "600"}


@pytest.fixture
def count_rows(request, postern, store):
    """Stops Postern if it has the folder."""
    def count(*tables):
        statement = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
        if is_shared(store):
            [row] = request.getfixturevalue("cluster").sql(f"SET search_path = postern; {statement}", store)
            return tuple(map(int, row.split("|")))
        postern.stop()
        with opened(postern.folder / store) as database:
            return database.execute(statement).fetchone()
    return count


def test_a_large_request_and_answer_are_whole_and_a_repeat_leaves_nothing(api, postern, store, count_rows):
    api.always(answer(200, BODY[::-1]))
    postern.start(store=store)
    run = submit(postern, body=BODY, key="k")
    assert run.outcome() == ("done", 200)
    assert (api.requests[0].body == BODY, run.response().body == BODY[::-1]) == (True, True)
    assert submit(postern, body=BODY, key="k").id == run.id
    assert postern.post("/api/orders", BODY[:-1] + b"?", {**ASYNC, "Idempotency-Key": "k"}).fault == "key_reused"
    assert run.delete().status < 300
    assert count_rows("parts", "uploads") == (0, 0)


def test_small_runs_pass_a_large_one_that_a_kill_then_leaves_no_trace_of(api, postern, store, count_rows):
    postern.start(store=store, runs={"leaseMs": 1000})
    postern.begin("POST", "/api/large", BODY * 10, {**ASYNC, **LATER}, timeout=60)
    small = []

    def has_taken_a_number():
        """The large run takes its number with its first slice, and so leaves a gap."""
        small.append(submit(postern, headers=LATER))
        return postern.get(f"/_runs?after={len(small)}").json()["runs"]

    eventually(has_taken_a_number)
    postern.kill()
    postern.restart()
    assert len(list_runs(postern)) == len(small)
    eventually(lambda: count_rows("parts", "uploads") == (0, 0))


@pytest.mark.parametrize("mishap", ["cancel", "kill"])
def test_an_answer_that_is_cut_between_two_slices_is_not_shown_and_leaves_nothing(api, postern, store, count_rows,
                                                                                  mishap):
    api.always(answer(200, BODY * 10))
    run = submit(postern.start(store=store, runs={"leaseMs": 1000}))
    eventually(lambda: count_rows("parts")[0] if is_shared(store) else size(postern.folder / store) > 11 << 20)
    if mishap == "cancel":
        run.delete()
    else:
        postern.kill()
        postern.restart()
    if run.end()["state"] == "done":  # the last slice came first
        assert (run.response().body == BODY * 10) is True
        run.delete()
    assert run.response().fault in ("run_conflict", "unknown_run") and len(api.requests) == 1
    eventually(lambda: count_rows("parts", "uploads") == (0, 0))


def test_large_pages_keep_their_rows_in_order(api, postern, store):
    dice = random.Random(2)
    rows = [[number, "x" * dice.choice([10, 5000, 300_000])] for number in range(90)]
    api.script(page(rows[:30], "b"), page(rows[30:31], "c"), page(rows[31:]))
    run = begin(postern.start(store=store, functions=walk()))
    assert (run.outcome(), run.items().rows() == rows) == (("done", 200), True)
