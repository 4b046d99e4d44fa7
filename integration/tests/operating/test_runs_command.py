"""`postern runs`."""

import json
import re

import pytest

from harness import Gate, answer, cut, hang_up_after_request, held, run_postern, stall
from harness.runs import said_at_once, submit
from harness.terminal import Terminal

pytestmark = pytest.mark.transports("http1")

NO_SUCH_RUN = "01900000-0000-7000-8000-000000000000"
NEXT_PAGE = {"Link": '<?page=2>; rel="next"'}


@pytest.fixture
def runs(api, postern, store):
    """Starts Postern, and gives a function that runs `postern runs ...` against it."""
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}}
    postern.start(store=store, functions={"rows": walk})
    return lambda *arguments: run_postern("runs", *arguments, "--listen", postern.address)


def ended_run(api, postern, step):
    api.script(step)
    run = submit(postern)
    run.end()
    return run


def test_list_and_show(api, postern, runs):
    done, failed = (ended_run(api, postern, answer(status)) for status in (201, 422))
    rows = [line.split() for line in runs("list").stdout.splitlines()]
    assert rows[0] == ["ID", "CONNECTION", "FUNCTION", "STATE", "ASKS", "LAST", "CREATED", "WAITING", "FOR"]
    assert {row[0]: row[1:6] for row in rows[1:]} == {
        done.id: ["api", "-", "done", "1", "201"], failed.id: ["api", "-", "failed", "1", "unexpected_status"]}
    assert json.loads(runs("list", "--state", "failed", "--json").stdout) == failed.show()
    assert json.loads(runs("show", done.id, "--json").stdout) == done.show()
    assert "\nstate           done\n" in runs("show", done.id).stdout

    some = runs("list", "--limit", "1", "--json")
    assert len(some.stdout.splitlines()) == 1 and "--all" in some.stderr


def test_show_does_not_warn_against_replaying_a_get(api, postern, runs):
    api.script(hang_up_after_request(), answer(404))
    run = submit(postern, "GET")
    run.wait_for("failed")
    assert run.show()["outcomeUnknown"] and "may have acted" not in runs("show", run.id).stdout


def test_show_tells_each_ask_and_why_the_run_waits_and_what_an_api_said_stays_text(api, postern, runs):
    api.script(hang_up_after_request(), *[said_at_once(503, "down\x1b[2J\r\nAsk 9 200")] * 3)
    run = submit(postern, "PUT")
    run.wait_for("parked")
    with Terminal("runs", "show", run.id, "--listen", postern.address) as terminal:
        assert terminal.finish() == 0 and "\x1b" not in terminal.text
    fields, asks, outlook = terminal.text.replace("\r\n", "\n").split("\n\n")
    assert "\nwaitingFor      redelivery\n" in fields
    assert re.sub(r" +\S+ \S+Z +\S+ m?s ", "", asks).splitlines() == [
        "Ask 1 upstream_closed", "Ask 2 503", r"     | down\u001b[2J", "     | Ask 9 200",
        "Ask 3 503 (the same body)", "Ask 4 503 (the same body)"]
    assert "redeliverMs" in outlook and "may have acted" in outlook
    lines = runs("asks", run.id, "--json").stdout.splitlines()
    assert [json.loads(line) for line in lines][:4] == postern.get(f"{run.path}/asks").json()["asks"][:4]


def test_a_run_is_found_by_key_shown_as_it_came_and_sent_again_once_done(api, postern, runs):
    headers = {"Postern-Order": "cart 7", "Authorization": "Bearer mine"}
    run = submit(postern, "POST", "/api/orders?a=1", "two\n\x1blines", headers, key="a&b")
    submit(postern).end(), run.end()
    for flags in [("--key", "a&b"), ("--order", "cart 7")]:
        assert json.loads(runs("list", "--json", *flags).stdout)["id"] == run.id
    assert runs("request", run.id).stdout.startswith("POST /orders?a=1\nAuthorization: ***\n")
    assert runs("request", run.id, "--body").stdout == "two\n\x1blines"
    with Terminal("runs", "request", run.id, "--body", "--listen", postern.address) as terminal:
        assert terminal.finish() == 0 and r"\u001blines" in terminal.text
    assert runs("replay", run.id, "--done").returncode == 0
    assert api.wait_for(3).key == "a&b"


def test_cancel_takes_all_of_a_connection(api, postern, runs):
    api.always(stall())
    submit(postern), submit(postern)
    assert runs("cancel", "--all", "--connection", "api", "--tenant", "acme").stdout == "Cancelled 0.\n"
    assert runs("cancel", "--all", "--connection", "api").stdout == "Cancelled 2.\n"


def test_list_follows_every_page(api):
    api.script(answer(json={"runs": [{"id": "a"}], "next": "a&b"}), answer(json={"runs": [{"id": "b"}], "next": None}))
    assert run_postern("runs", "list", "--all", "--json", "--listen", api.address).stdout == '{"id":"a"}\n{"id":"b"}\n'
    assert api.requests[1].target.endswith("&after=a%26b")


@pytest.mark.parametrize("arguments", [
    "show", "show replay", "cancel ../x", "delete ?state=failed", "replay", "replay 1 --all", "replay 1 --unsafe",
    "replay --connection api", "list --state lost", "list --limit -1", "wait 1 --timeout soon", "items 1 --after x",
    "cancel", "cancel --all", "cancel 1 --connection api", "cancel --all --connection api --tenant=", "list --key=",
    "replay --all --done", "frobnicate"])
def test_bad_usage_sends_nothing(api, arguments):
    result = run_postern("runs", *arguments.split(), "--listen", api.address)
    assert result.returncode == 2 and "--help" in result.stderr
    assert api.requests == []


def test_an_unknown_run_is_named_as_such(api, runs):
    for command in "show", "asks", "request", "wait", "items", "replay", "cancel", "delete":
        result = runs(command, NO_SUCH_RUN)
        assert result.returncode == 1 and "unknown_run" in result.stderr


def test_replay_skips_what_the_api_may_have_acted_on(api, postern, runs):
    refused, other, unsafe = (ended_run(api, postern, step)
                              for step in (answer(422), answer(422), hang_up_after_request()))
    assert runs("replay", refused.id).stdout == f"Run {refused.id} is queued again.\n"
    assert runs("wait", refused.id).returncode == 0
    assert "run_conflict" in runs("replay", refused.id).stderr

    assert runs("replay", "--all", "--connection", "api").stdout.startswith("Replayed 1, skipped 1.\n")
    assert (other.end()["state"], runs("wait", unsafe.id).returncode) == ("done", 1)
    assert json.loads(runs("replay", "--all", "--unsafe", "--json").stdout) == {"replayed": 1, "skipped": 0}
    assert unsafe.end()["state"] == "done"


def test_cancel_never_deletes_and_delete_never_cancels(api, postern, runs):
    api.script(stall())
    run = submit(postern)
    api.wait_for(1)
    assert runs("delete", run.id).returncode == 1 and run.show()["state"] == "running"
    assert runs("cancel", run.id).returncode == 0
    assert runs("cancel", run.id).returncode == 1 and run.show()["state"] == "cancelled"
    assert runs("delete", run.id).returncode == 0 and postern.get(run.path).fault == "unknown_run"


def test_waiting_on_a_walk_shows_progress_and_part_of_it_is_no_success(api, postern, runs):
    gate = Gate()
    api.script(answer(200, '[{"id":9007199254740993},1.50]', NEXT_PAGE), held(gate, answer(200, '["last"]')))
    run = submit(postern, "GET", "/_fn/rows")
    with Terminal("runs", "wait", run.id, "--listen", postern.address) as terminal:
        terminal.wait_for("page 1, 2 items")
        part = runs("items", run.id)
        assert (part.returncode, part.stdout) == (1, '{"id":9007199254740993}\n1.50\n')
        assert "may not be all" in part.stderr

        impatient = runs("wait", run.id, "--timeout", "1s")
        assert impatient.returncode == 1 and "after 1 s" in impatient.stderr and "\x1b" not in impatient.stderr
        gate.open()
        assert terminal.finish() == 0 and "items           3" in terminal.text
    rest = runs("items", run.id, "--after", "2")
    assert (rest.returncode, rest.stdout) == (0, '"last"\n')


def test_a_cut_download_gives_only_whole_rows_and_fails(api):
    api.script(cut(b"1\n2\n3"))
    result = run_postern("runs", "items", NO_SUCH_RUN, "--listen", api.address)
    assert result.returncode == 1 and "was cut" in result.stderr
    assert result.stdout == "1\n2\n"
