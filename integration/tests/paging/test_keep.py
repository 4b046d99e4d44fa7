"""A run shows the last value that its pages had at `keep`."""

import pytest

from harness import answer, stall
from harness.folder import opened
from harness.runs import list_runs

from .walks import CURSOR, NUMBERED, URL, begin, page, targets, walk

pytestmark = pytest.mark.transports("http1")

KEEPING = {**CURSOR, "keep": "/sync"}


def test_the_last_value_outlives_pages_without_one_and_a_crash(api, postern, store):
    api.script(page([1], "a", sync="old"), page([2], "b", sync="é \n#"), page([3], "c"), stall(), page([], sync=None))
    run = begin(postern.start(store=store, functions=walk(KEEPING)))
    api.wait_for(4)
    postern.kill()
    postern.restart()
    assert {"state": "done", "items": 3, "kept": "é \n#"}.items() <= run.end().items()
    assert [listed["kept"] for listed in list_runs(postern)] == ["é \n#"]


def test_it_is_null_until_there_is_one_and_a_failed_page_gives_none(api, postern, store):
    api.script(page([1], "a"), page([], sync="early", error="no"))
    run = begin(postern.start(store=store, functions=walk(KEEPING)))
    assert {"state": "failed", "kept": None}.items() <= run.end().items()


def test_any_value_keeps_its_source_text(api, postern, store):
    api.script(answer(body='{"data": [1, 2], "sync": [9007199254740993, 1.10, {"a": [1, 2]}]}'))
    run = begin(postern.start(store=store, functions=walk(KEEPING)))
    run.end()
    assert '"kept":[9007199254740993,1.10,{"a":[1,2]}]' in postern.get(run.path).text


def test_a_link_loses_the_connections_query(api, postern, store):
    api.script(page([], **{"@odata.deltaLink": f"{api.url}/delta?key=secret&$deltatoken=a%2Fb"}))
    postern.start(store=store, api={"query": {"key": "secret"}}, functions=walk({**URL, "keep": "/@odata.deltaLink"}))
    assert begin(postern).end()["kept"] == f"{api.url}/delta?$deltatoken=a%2Fb"


def test_so_does_one_inside_what_is_kept(api, postern, store):
    api.script(page([], links={"a\\": ['"', "/delta?t=1&key=secret"], "b": "/delta?key=secret", "c": 7}))
    postern.start(store=store, api={"query": {"key": "secret"}}, functions=walk({**URL, "keep": "/links"}))
    assert begin(postern).end()["kept"] == {"a\\": ['"', "/delta?t=1"], "b": "/delta", "c": 7}


def test_it_may_have_64_kib_beside_a_long_cursor(api, postern, store):
    longest = "x" * (64 * 1024 - 2)
    api.script(page([1], "c" * 200_000, sync=longest), page([2], sync=longest + "x"))
    paginate = {"type": "cursor", "items": "/data", "next": "/next", "bodyParam": "/after", "keep": "/sync"}
    shown = begin(postern.start(store=store, functions=walk(paginate, method="POST"))).end()
    assert shown["kept"] == longest and 'more than 64 KiB at "keep"' in shown["detail"]
    assert api.requests[1].json() == {"after": "c" * 200_000}


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
@pytest.mark.parametrize("paginate, released, target", [
    (CURSOR, b'"/2"', "/items?after=%2F2"), (URL, b"~/2", "/2"), (NUMBERED, b"", "/items?page=2"),
], ids=["cursor", "url", "page"])
def test_a_walk_goes_on_from_a_position_as_version_0_1_0_stored_it(api, postern, store, paginate, released, target):
    api.script(page([1], "/2"), stall(), page([2], "/3", sync="s"), page([]))
    run = begin(postern.start(store=store, functions=walk({**paginate, "keep": "/sync"})))
    api.wait_for(2)
    postern.kill()
    with opened(store) as database:
        assert database.execute("UPDATE runs SET walk_cursor = ?", [released]).rowcount == 1
    postern.restart()
    assert {"state": "done", "kept": "s"}.items() <= run.end().items()
    assert (run.items().rows(), targets(api)[2]) == ([1, 2], target)
