"""A walk as a run: every row is in the dataset once, in order, whatever happens on the way."""

import pathlib
import random

import pytest

from harness import Gate, answer, held, stall
from harness.clock import Clock
from harness.runs import submit
from soak.disk import Disk

from .walks import CURSOR, begin, page, targets, walk

pytestmark = pytest.mark.transports("http1")

THROTTLED = answer(429, headers={"Retry-After-Ms": 10})


def test_the_dataset_can_be_read_during_the_walk_and_in_parts(api, postern, store):
    gate = Gate()
    api.script(page([1, 2, 3], "a"), page([], "b"), held(gate, page([4, 5])))
    postern.start(store=store, functions=walk())
    run = begin(postern)
    api.wait_for(3)
    early = run.items("?partial=true")
    assert (early.rows(), early.headers["Postern-Run-State"]) == ([1, 2, 3], "running")
    gate.open()
    assert {"state": "done", "function": "all", "pages": 3, "items": 5}.items() <= run.end().items()
    assert run.items().headers["Postern-Run-State"] == "done"
    for after in range(7):
        for limit in 1, 2, 9:
            assert run.items(f"?after={after}&limit={limit}").rows() == [1, 2, 3, 4, 5][after:after + limit]


def test_a_failed_walk_keeps_its_rows_and_is_replayed_from_its_cursor(api, postern, store):
    api.script(page([1], "a"), page([9], errors=["throttled"]), page([2]))
    postern.start(store=store, functions=walk({**CURSOR, "errors": "/errors"}))
    run = begin(postern)
    assert run.outcome() == ("failed", "paging_failed")
    part = run.items("?partial=true")
    assert (part.rows(), part.headers["Postern-Run-State"]) == ([1], "failed")
    assert run.response().json()["errors"] == ["throttled"]
    assert run.replay().status == 202
    assert run.outcome() == ("done", 200)
    assert run.items().rows() == [1, 2]
    assert targets(api) == ["/items", "/items?after=a", "/items?after=a"]
    assert api.requests[1].key == api.requests[2].key
    postern.stop()
    assert [record["outcome"] for record in postern.log.events("audit")] == ["paging_failed"]


def test_a_circle_is_found_across_a_crash(api, postern, store):
    api.script(page([1], "A"), page([2], "B"), stall(), page([3], "A"))
    postern.start(store=store, functions=walk())
    run = begin(postern)
    api.wait_for(3)
    postern.kill()
    postern.restart()
    assert run.outcome() == ("failed", "paging_failed")
    assert run.items("?partial=true").rows() == [1, 2]


def test_an_unsafe_page_that_was_cut_is_not_asked_again(api, postern, store):
    api.script(page([1], "a"), stall())
    postern.start(store=store, functions=walk(method="POST"))
    run = begin(postern)
    api.wait_for(2)
    postern.kill()
    postern.restart()
    assert run.outcome() == ("failed", "outcome_unknown")
    assert (run.items("?partial=true").rows(), len(api.requests)) == ([1], 2)


def test_the_slot_is_given_back_between_pages(api, postern, store):
    gate = Gate()
    api.script(held(gate, page([1], "a")), answer(), page([2]))
    postern.start(store=store, functions=walk(), runs={"slots": 1})
    run = begin(postern)
    api.wait_for(1)
    submit(postern, "POST", "/api/other")
    gate.open()
    assert run.outcome() == ("done", 200)
    assert targets(api) == ["/items", "/other", "/items?after=a"]


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_no_configured_secret_is_saved_with_the_next_url(api, postern, store):
    def settings(secret):
        return {"store": store, "functions": walk({"type": "link"}),
                "api": {"baseUrl": f"{api.url}/bot-{secret}", "query": {"key": secret}}}

    link = f"<{api.url}/bot-old-secret/items?key=old-secret&marker=2>; rel=next"
    api.script(answer(json=[1], headers={"Link": link}), stall(), answer(json=[2]))
    postern.start(**settings("old-secret"))
    run = begin(postern)
    api.wait_for(2)
    postern.kill()
    saved = b"".join(file.read_bytes() for file in pathlib.Path(store).iterdir())
    assert b"marker=2" in saved and b"old-secret" not in saved
    postern.start(**settings("new-secret"))
    assert run.outcome() == ("done", 200)
    assert api.requests[2].target == "/bot-new-secret/items?marker=2&key=new-secret"


@pytest.mark.parametrize("seed, paginate", enumerate([
    CURSOR,
    {"type": "offset", "items": "/data", "param": "after"},
    {"type": "link", "items": "/data"},
]), ids=["cursor", "offset", "link"])
def test_a_walk_killed_and_throttled_at_random_has_each_row_once(api, postern, store, seed, paginate):
    rows = [{"id": number} for number in range(400)]
    api_dice, dice = random.Random(seed), random.Random(-seed - 1)

    def serve(request):
        if api_dice.random() < 0.25:
            return THROTTLED
        # A page that is asked for again has another size, so a row that was saved without its cursor would show.
        start = int(request.query.get("after", 0))
        end = start + api_dice.randint(1, 8)
        if end >= len(rows):
            return page(rows[start:])
        return page(rows[start:end], end, {"Link": f"<?after={end}>; rel=next"})

    api.handle(serve)
    postern.start(store=store, functions=walk(paginate, pauseOn=[429]), runs={"leaseMs": 1000})
    run = begin(postern)
    for count in sorted(dice.sample(range(1, 50), 6)):
        api.wait_for(count)
        postern.kill()
        postern.restart()
    assert {"state": "done", "items": len(rows)}.items() <= run.end().items()
    assert run.items().rows() == rows


def test_a_walk_whose_function_no_longer_pages_does_not_look_complete(api, postern, store):
    gate = Gate()
    api.script(held(gate, page([1], "a")), page([2]))
    run = begin(postern.start(store=store, functions=walk()))
    api.wait_for(1)
    postern.reload(store=store, functions={"all": {"connection": "api", "method": "GET", "path": "/items"}})
    gate.open()
    assert run.outcome() == ("failed", "paging_failed")
    postern.reload(store=store, functions=walk())
    run.replay()
    assert (run.outcome(), run.items().rows()) == (("done", 200), [1, 2])
    assert targets(api) == ["/items", "/items?after=a"]


@pytest.mark.parametrize("padding, truncated", [(0, None), (600_000, "true")])
def test_the_response_of_a_finished_walk_is_its_last_page(api, postern, store, padding, truncated):
    last = b'{"sync": "token", "data": [ 2 ]}' + b" " * padding
    api.script(page([1], "a"), answer(200, last, {"X-Total": 2}))
    run = begin(postern.start(store=store, functions=walk()))
    run.end()
    reply = run.response("?partial=true")
    assert (reply.status, reply.headers["X-Total"], reply.body) == (200, "2", last[:512 * 1024])
    assert (reply.headers.get("Postern-Truncated"), run.items().rows()) == (truncated, [1, 2])


@pytest.mark.parametrize("within_a_millisecond", [False, True])
def test_rows_that_were_read_outlast_a_power_cut(api, postern, tmp_path, within_a_millisecond):
    clock = Clock(postern)
    if within_a_millisecond:
        clock.crawl()
    disk = Disk(tmp_path / "disk", clock.environment)
    api.script(page([1], "a"), page([2], "b"), stall(), page([3]))
    postern.configure(store=disk.volume / "store", functions=walk())
    assert postern.try_launch(wrapper=disk.wrapper)
    run = begin(postern)
    api.wait_for(3)
    assert run.items("?partial=true").rows() == [1, 2]
    postern.kill()
    disk.lose_power(random.Random(1), luck=0)
    clock.set(0)
    assert postern.try_launch(wrapper=disk.wrapper)
    assert run.items().rows() == [1, 2, 3]
    assert targets(api) == ["/items", "/items?after=a", "/items?after=b", "/items?after=b"]
