"""/status and `postern status` say what is wrong, since when, why, what is waiting, and what to do."""

import base64
import json
import re
import shlex
import socket

import pytest

from harness import Gate, answer, eventually, held, run_postern, stall
from harness.clock import Clock
from harness.metrics import Metrics
from harness.runs import submit

pytestmark = pytest.mark.transports("http1")

ONCE = {"retry": {"times": 0}}
THROTTLE = answer(429, headers={"Retry-After": "600"})


def status(postern, query=""):
    return postern.admin(f"/status{query}").json()


def connection(postern, name="api"):
    return next(each for each in status(postern)["connections"] if each["name"] == name)


def problems(postern):
    return {each["key"]: each for each in status(postern)["problems"]}


def problem(postern, key, title=""):
    """Waits for it, since runs are counted in the background."""
    return eventually(lambda: (found := problems(postern).get(key)) and title in found["title"] and found)


def backlog(postern, **wanted):
    return eventually(lambda: next((each for each in status(postern)["runs"]["backlogs"]
                                    if wanted.items() <= each.items()), None))


def printed(postern):
    result = run_postern("status", "--admin", postern.admin_address)
    assert (result.returncode, result.stderr) == (0, "")
    return re.sub("  +", " ", result.stdout)


def follow(postern, command):
    """Runs a problem's command, and returns the rows of its table."""
    result = run_postern(*shlex.split(command)[1:], "--listen", postern.address)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[1:]


@pytest.fixture
def clock(postern):
    return Clock(postern)


@pytest.fixture
def folder(tmp_path):
    """A store whose time follows the clock."""
    return str(tmp_path / "store")


def test_it_is_green_when_nothing_needs_a_person(api, postern, store):
    api.script(answer(404))
    postern.start(store=store).get("/api/x")
    submit(postern).wait_for("done")
    submit(postern, headers={"Postern-Not-Before": "3600"})
    assert backlog(postern, delayed=1, running=0)["waiting"] == 0
    assert (status(postern)["headline"]["severity"], problems(postern)) == ("ok", {})
    assert "\nok: Nothing needs attention\n" in printed(postern)


def test_runs_parked_on_429s(api, postern, store):
    api.always(THROTTLE)
    postern.start(store=store, api={"pauseOn": [429]})
    for _ in range(35):
        submit(postern)
    for _ in "before a restart", "and after":
        waiting = backlog(postern, connection="api", reasons={"pause": 35})
        assert waiting["waitingFor"] == "pause" and 0 < waiting["nextTryInMs"] <= 660_000
        assert connection(postern)["health"] == "throttled" and connection(postern)["since"]
        assert status(postern)["headline"]["severity"] == "warning"
        assert len(follow(postern, problems(postern)["backlog:api"]["command"])) == 35
        assert re.search(r"warning: 35 runs of api are waiting.*\n since .*\n why The API asked for a pause.*\n"
                         r" next try in \d+ min\n", printed(postern))
        assert Metrics(postern).by("backlog_runs", "reason", connection="api") == {"pause": 35}
        postern.restart()


def test_runs_that_wait_for_the_window(api, postern, store):
    postern.start(store=store, environments={"default": {"window": {"limit": 5, "ms": 3_600_000}}})
    for _ in range(39):
        submit(postern)
    assert backlog(postern, reasons={"window": 35})["nextTryInMs"] > 60_000
    assert problems(postern)["backlog:api"]["severity"] == "warning"
    assert len(follow(postern, problems(postern)["backlog:api"]["command"])) == 35
    assert re.search(r"\napi 35 window in ", printed(postern))


def test_runs_of_a_connection_that_was_removed(api, postern, store):
    api.always(THROTTLE)
    postern.start(store=store, api={"pauseOn": [429]})
    submit(postern).wait_for("parked")
    postern.reload(store=store, connections={"other": api.connection()})
    waiting = backlog(postern, connection="api", waitingFor="connection")
    assert (waiting["removed"], waiting["nextTryInMs"]) == (True, None)
    assert "warning: 1 run of api is waiting" in (text := printed(postern)) and "missing from the configuration" in text
    follow(postern, re.search("postern runs cancel.*", text)[0])
    eventually(lambda: problems(postern) == {})


def test_whether_a_backlog_is_draining(api, postern, folder, clock):
    api.always(answer(429, headers={"Retry-After": "6000"}))
    postern.start(store=folder, api={"pauseOn": [429]}, env=clock.environment)
    runs = [submit(postern) for _ in range(4)]

    def trend_at(waiting):
        backlog(postern, waiting=waiting, running=0)
        clock.advance(40)
        eventually(lambda: status(postern)["runs"]["countedAgoMs"] < 30_000)
        return backlog(postern)

    trend_at(4)
    trend_at(4)
    assert trend_at(4)["trend"] == "stalled"
    submit(postern)
    assert backlog(postern, waiting=5)["trend"] == "growing"
    for run in runs[:3]:
        run.delete()
    draining = backlog(postern, waiting=2)
    assert draining["trend"] == "draining" and draining["emptyInMs"] > 0 > draining["perMinute"]
    assert problems(postern)["backlog:api"]["severity"] == "notice"


def test_an_api_that_hangs_is_silent_while_callers_still_wait(api, postern, clock):
    api.script(answer(), *[stall()] * 3)
    postern.start(api={"timeoutMs": 600_000}, env=clock.environment).get("/api/x")
    calls = [postern.begin("GET", "/api/x") for _ in range(3)]
    api.wait_for(4)
    clock.advance(40)
    assert connection(postern)["health"] == "silent" and connection(postern)["forMs"] >= 40_000
    assert "critical: api is silent" in printed(postern)
    for call in calls:
        call.close()
    eventually(lambda: connection(postern)["recent"]["abandoned"] == 3)
    assert problems(postern)["silent:api"]["forMs"] >= 40_000
    assert Metrics(postern).by("connection_health", "health") == {"silent": 1}
    postern.get("/api/x")
    assert problems(postern) == {}


def test_an_api_that_hangs_on_every_second_call(api, postern, clock):
    api.script(*[stall(), answer()] * 3)
    postern.start(env=clock.environment)
    for turn in range(1, 4):
        call = postern.begin("GET", "/api/x")
        api.wait_for(2 * turn - 1)
        call.close()
        eventually(lambda turn=turn: connection(postern)["recent"]["abandoned"] == turn)
        assert postern.get("/api/x").status == 200
    assert re.search(r"warning: Callers of api give up\n since .*\n why At least 3 ", printed(postern))
    clock.advance(135)
    assert problems(postern) == {}


def test_an_api_that_forbids_every_call(api, postern):
    api.script(*[answer(403)] * 19, answer(), *[answer(403)] * 20)
    for _ in range(39):
        postern.get("/api/x")
    assert problems(postern) == {}
    postern.get("/api/x")
    assert re.search(r"warning: api forbids every call\n since .*\n why 20 calls got a 403", printed(postern))
    assert postern.get("/api/x").status == 200
    assert problems(postern) == {}


def test_spans_that_keep_being_dropped(api, make_api, postern, clock):
    collector = make_api()
    collector.always(answer(401))
    postern.start(traces={"url": collector.url}, env=clock.environment)
    for turn, severity in enumerate(["notice", "notice", "notice", "warning"], 1):
        assert postern.get("/api/x").status == 200
        eventually(lambda turn=turn: Metrics(postern).value("spans_dropped_total") == 2 * turn)
        assert problems(postern)["spans:"]["severity"] == severity
        clock.advance(101)
    clock.advance(20)
    assert problems(postern) == {}


def test_callers_who_keep_naming_no_connection(api, postern, clock):
    postern.start(env=clock.environment).get("/favicon.ico")
    assert problems(postern) == {}
    for _ in range(9):
        assert postern.get("/private/x").fault == "unknown_connection"
    assert problems(postern)["unknown_connection:"]["severity"] == "warning"
    assert "private" not in postern.admin("/status").text
    clock.advance(121)
    assert problems(postern) == {}


def test_calls_that_a_pause_turns_away_are_no_second_problem(api, postern):
    api.always(THROTTLE)
    postern.start(api={"pauseOn": [429], "pauseScope": "connection"}).get("/api/x")
    assert postern.get("/api/x").fault == "wait_too_long"
    assert list(problems(postern)) == ["paused:api"]


def test_callers_who_give_up_on_an_issuer_that_hangs(api, issuer, postern):
    issuer.always(stall())
    call = postern.start(api={"auth": issuer.auth()}).begin("GET", "/api/x")
    issuer.wait_for(1)
    call.close()
    assert "issuer" in problem(postern, "silent:api")["advice"]


def test_callers_who_give_up_on_a_handshake_that_hangs(postern):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://127.0.0.1:{mute.getsockname()[1]}"
        call = postern.start(connections={"api": {"baseUrl": url}}).begin("GET", "/api/x")
        with mute.accept()[0]:
            call.close()
            assert "1 given up" in problem(postern, "silent:api")["cause"]


def test_failed_runs_by_connection_and_cause_outlast_a_restart(api, postern, store):
    api.handle(lambda request: answer(int(request.target[1:])))
    postern.start(store=store, connections=dict.fromkeys(["billing", "mail"], api.connection()))
    for target in ["/billing/422"] * 12 + ["/billing/400"] * 5 + ["/mail/403"]:
        submit(postern, target=target).wait_for("failed")
    postern.restart()
    assert re.search(r"warning: 17 runs of billing have failed\n since .*\n why 12 with 422, 5 with 400\.\n",
                     eventually(lambda: "of billing" in (text := printed(postern)) and text))
    billing, mail = status(postern)["runs"]["failed"]
    assert billing["causes"] == [{"outcome": 422, "count": 12}, {"outcome": 400, "count": 5}]
    assert (len(follow(postern, billing["command"])), len(follow(postern, mail["command"]))) == (17, 1)
    assert Metrics(postern).by("failed_runs", "connection") == {"billing": 17, "mail": 1}
    postern.delete("/_runs?state=failed")
    eventually(lambda: problems(postern) == {})


def copy_run(store_sql, times):
    copied = ("connection, function_name, state, created_at, lane, safe, bytes, method, idempotency_key, target,"
              " status, due_at, began_at, attempts, noted_wait")
    store_sql(f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times})"
              f" INSERT INTO runs (id, {copied}) SELECT 'copy-' || i, {copied} FROM runs, n")


def test_it_is_not_green_while_a_large_backlog_is_still_being_counted(api, postern, store, store_sql):
    api.always(THROTTLE)
    submit(postern.start(store=store, api={"pauseOn": [429]})).wait_for("parked")
    postern.stop()
    copy_run(store_sql, 10_000)
    postern.restart()
    severities = set()

    def is_counted():
        shown = status(postern)
        severities.add(shown["headline"]["severity"])
        return shown["runs"]["backlogs"]

    eventually(is_counted)
    assert "ok" not in severities and "backlog:" not in problems(postern)


def test_more_runs_than_one_step_counts(api, postern, store, store_sql):
    api.script(answer(400))
    submit(postern.start(store=store)).wait_for("failed")
    postern.stop()
    copy_run(store_sql, 4500)
    problem(postern.restart(), "failed_runs:api", "4501 runs")


def test_a_failed_reload_shows_its_errors_and_no_secret(api, postern):
    postern.start()
    postern.reload(api={"timeoutMs": "private", "auth": {"type": "bearer", "token": "private\x01"}, "\x1b[2J<b>": 1,
                        "baseUrl": "https://user:private@example.test/private"})
    failed = problems(postern)["reload:"]
    assert len(failed["details"]) == 4 and failed["since"] and "private" not in postern.admin("/status").text
    text = printed(postern)
    assert "connections.api.timeoutMs: " in text and text.replace("\n", "").isprintable()
    assert "connections.api.timeoutMs: " in run_postern(*shlex.split(failed["command"])[1:]).stderr
    postern.reload(api={})
    assert problems(postern) == {}


def test_a_printed_command_finds_the_same_postern(api, postern, folder, tmp_path):
    api.script(answer(400))
    run = submit(postern.start(store=folder))
    run.wait_for("failed")
    problem(postern, "failed_runs:api")
    file = tmp_path / "it's a $file; too.json"
    file.write_text(json.dumps({"listen": postern.address, "admin": postern.admin_address, "connections": {}}))
    command, = re.findall(r"\n  run +postern (runs .*)", run_postern("status", "--config", file).stdout)
    assert run.id in run_postern(*shlex.split(command)).stdout


def test_a_change_that_needs_a_restart_shows_until_it_is_undone(api, postern, folder):
    postern.start().reload(store=folder)
    postern.reload(api={"timeoutMs": "soon"})
    assert "warning: Changed settings need a restart" in (text := printed(postern)) and "in force: store." in text
    assert Metrics(postern).value("restart_needed") == 1
    postern.reload(api={})
    assert problems(postern) == {}


def test_an_outage_has_a_start_and_a_recovery(api, postern, clock):
    api.always(answer(503))
    postern.start(api=ONCE, env=clock.environment)
    for _ in range(5):
        postern.get("/api/x")
    for _ in range(3):
        clock.advance(60)
        assert postern.get("/api/x").status == 503
    down = problems(postern)["down:api"]
    assert down["forMs"] >= 180_000 and down["nextTryInMs"] <= 30_000
    assert re.search(r"critical: api is down\n since 20.*, 3[.\d]* min ago\n why The API answered 503\.\n next try ",
                     printed(postern))

    api.always(answer())
    clock.advance(31)
    assert problems(postern)["down:api"]["nextTryInMs"] is None
    for _ in range(95):
        assert postern.get("/api/x").status == 200
    assert [(each["key"], each["severity"]) for each in problems(postern).values()] == [("recovering:api", "notice")]
    assert "\napi recovering " in printed(postern)
    clock.advance(135)
    postern.get("/api/x")
    assert connection(postern)["health"] == "healthy"


@pytest.mark.parametrize("code", [401, 429, 501])
def test_the_audit_command_is_offered_only_where_it_lists_something(api, postern, folder, code):
    api.always(answer(code))
    postern.start(store=folder, api=ONCE).get("/api/x")
    command = problems(postern)["failing:api"]["command"]
    assert command is None if code == 401 else eventually(lambda: follow(postern, command))


def test_a_full_window_is_not_the_apis_failure(api, postern):
    api.script(answer(), answer(501))
    postern.start(connections=dict.fromkeys(["good", "bad"], api.connection()),
                  environments={"default": {"window": {"limit": 2, "ms": 600_000}}})
    faults = [postern.get(f"/{name}/x").fault for name in ["good", "bad"] * 4]
    assert faults == [None] * 2 + ["window_full"] * 6
    good, bad = connection(postern, "good"), connection(postern, "bad")
    assert (good["health"], good["lastFailure"], good["lastRefusal"]["outcome"]) == ("healthy", None, "window_full")
    assert (bad["lastFailure"]["outcome"], bad["recent"]["failures"], bad["recent"]["refused"]) == (501, 1, 3)
    assert "warning: Postern has been refusing calls to good" in (text := printed(postern))
    assert "\ngood healthy - 4 0 3 " in text and "allows 2 calls in 10 min." in text
    metrics = Metrics(postern)
    assert metrics.by("calls_failed_total", "connection") == {"bad": 1}
    assert metrics.by("calls_refused_total", "connection") == {"good": 3, "bad": 3}


def test_a_full_store_is_not_the_apis_failure(api, postern, store):
    gate = Gate()
    api.script(answer(), held(gate))
    postern.start(store=store).get("/api/x")
    submit(postern, body="x" * 5000)
    postern.reload(store=store, runs={"maxBytes": 4000})
    assert postern.post("/api/x", "more", {"Prefer": "respond-async"}).fault == "store_unavailable"
    first = status(postern)["problems"][0]
    assert (first["title"], first["severity"]) == ("The store is full", "critical") and first["since"]
    assert (connection(postern)["health"], connection(postern)["lastFailure"]) == ("healthy", None)
    assert "critical: The store is full" in printed(postern) and "refusing:api" not in problems(postern)
    gate.open()


def test_a_429_that_a_repeat_made_good(api, postern, clock):
    api.script(answer(429, headers={"Retry-After": "0"}))
    assert postern.start(env=clock.environment).get("/api/x").status == 200
    clock.advance(5)
    shown = connection(postern)
    assert (shown["health"], shown["lastFailure"]["outcome"], shown["recent"]["throttled"]) == ("healthy", 429, 1)
    assert "notice: api was throttled" in printed(postern)


def test_long_names_and_the_last_of_many_environments(api, postern):
    names = [f"a-very-long-prefix-that-all-of-these-share-{number:02}" for number in range(13)]
    postern.start(environments={name: {"window": {"limit": 1, "ms": 600_000}} for name in names},
                  connections={name: api.connection(environment=name) for name in names})
    assert [postern.get(f"/{names[-1]}/x").fault for _ in range(2)] == [None, "window_full"]
    assert names[-1] in status(postern)["headline"]["text"]
    text = printed(postern)
    assert all(f"\n{name} " in text for name in names) and f'The environment "{names[-1]}"' in text


def test_a_postern_that_has_stopped_shows_nothing_old(api, postern):
    address = postern.start().admin_address
    postern.stop()
    result = run_postern("status", "--admin", address)
    assert (result.returncode, result.stdout) == (1, "") and "cannot reach Postern" in result.stderr


def test_the_last_hour_has_percentiles(api, postern, clock):
    gate = Gate()
    api.script(*[answer()] * 18, answer(501), held(gate))
    postern.start(api={"timeoutMs": 600_000}, env=clock.environment)
    clock.advance(60 - status(postern, "?history")["stepAgeMs"] // 1000)
    for _ in range(19):
        postern.get("/api/x")
    slow = postern.begin("GET", "/api/x")
    api.wait_for(20)
    clock.advance(8)
    gate.open()
    slow.reply()
    clock.advance(1800)
    shown = status(postern, "?history")
    (age, *counts, p50, _, p99), = shown["history"]
    assert (age, counts) == (30, [20, 1, 0, 0, 0]) and p50 < 7000 <= p99
    assert shown["connections"][0]["history"] == shown["history"]
    clock.advance(1800)
    assert status(postern, "?history")["history"] == []


def test_only_some_connections_are_plotted_and_any_by_name(api, postern):
    postern.start(connections={f"c{number:02}": api.connection() for number in range(40)}).get("/c39/x")

    def plotted(query):
        return {each["name"] for each in status(postern, query)["connections"] if "history" in each}

    assert len(plotted("?history")) == 24 and "c39" in plotted("?history")
    assert plotted("?history=c38") - plotted("?history") == {"c38"}


def shop(store, **settings):
    pattern = {"baseUrl": {"tenant": "url"}, "allowPlaintext": True, "tenants": {"networks": ["127.0.0.0/8"]},
               "profile": "event", **ONCE, **settings}
    return {"store": store, "storeKey": base64.b64encode(bytes(range(32))).decode(), "connections": {"shop": pattern}}


def add_tenants(api, postern, **statuses):
    api.handle(lambda request: answer(int(request.target[1:4])))
    for name, code in statuses.items():
        assert postern.put(f"/_tenants/shop/{name}", json={"url": f"{api.url}/{code}"}).status == 201


def test_a_bad_tenant_is_shown_and_leaves_its_connection_healthy(api, postern, store):
    add_tenants(api, postern.start(**shop(store)), good=200, fine=200, bad=500, gone=410)
    for name in ["good", "fine", "gone"] + ["bad"] * 20:
        postern.post(f"/shop@{name}/", "event")
    tenants = problem(postern, "tenants:shop", "2 tenants")
    shown = connection(postern, "shop")
    assert (shown["health"], shown["tenants"]["suspended"], shown["tenants"]["troubled"]) == ("healthy", 1, 1)
    assert [(each["id"], each["health"]) for each in shown["tenants"]["worst"]] == [
        ("gone", "suspended"), ("bad", "down")]
    assert [row.split()[0] for row in follow(postern, tenants["command"])] == ["gone"]
    assert re.search(r"\nshop@bad down .* The API answered 500\.\n", printed(postern))
    assert Metrics(postern).value("tenants_suspended") == 1 and "gone" not in Metrics(postern).text
    problem(postern.restart(), "tenants:shop", "1 tenant ")


def test_trouble_with_tenants_dates_from_the_first(api, postern, folder, clock):
    add_tenants(api, postern.start(**shop(folder), env=clock.environment), early=410, late=410)
    postern.post("/shop@early/", "event")
    problem(postern, "tenants:shop", "1 tenant ")
    clock.advance(3600)
    postern.post("/shop@late/", "event")
    assert problem(postern, "tenants:shop", "2 tenants")["forMs"] >= 3_600_000


def test_tenants_that_are_down_and_no_longer_called_do_not_fail_their_connection(api, postern, folder, clock):
    add_tenants(api, postern.start(**shop(folder), env=clock.environment), a=500, b=500, c=500, good=200)
    for name in "abc" * 5:
        postern.post(f"/shop@{name}/", "event")
    assert problems(postern)["failing:shop"]["severity"] == "critical"
    clock.advance(300)
    assert postern.post("/shop@good/", "event").status == 200
    assert (connection(postern, "shop")["health"], list(problems(postern))) == ("healthy", ["tenants:shop"])


def test_one_failure_for_each_of_many_tenants_is_an_outage(api, postern, folder):
    add_tenants(api, postern.start(**shop(folder)), a=500, b=500, c=500, good=200)
    for name in "good", "a":
        postern.post(f"/shop@{name}/", "event")
    assert problems(postern) == {}
    for name in "bc":
        postern.post(f"/shop@{name}/", "event")
    assert status(postern)["headline"] == {"severity": "critical", "text": "shop is failing"}


def test_runs_that_only_a_person_can_free_do_not_hide_behind_others(api, postern, folder):
    add_tenants(api, postern.start(**shop(folder, pauseOn=[429])), gone=410, busy=429)
    submit(postern, target="/shop@gone/").end()
    api.always(THROTTLE)
    for name in "gone", "busy", "busy":
        submit(postern, target=f"/shop@{name}/")
    backlog(postern, reasons={"tenant": 1, "pause": 2})
    assert problems(postern)["backlog:shop"]["advice"].startswith("PUT or PATCH the tenant")


def test_a_tenant_whose_runs_are_only_parked_gets_a_command_that_lists_them(api, postern, folder):
    add_tenants(api, postern.start(**shop(folder)), dead=500)
    for _ in range(3):
        submit(postern, target="/shop@dead/")
    backlog(postern, reasons={"redelivery": 3})
    assert len(follow(postern, problems(postern)["tenants:shop"]["command"])) == 3


def test_runs_of_a_suspended_tenant_say_so_after_a_restart(api, postern, store):
    add_tenants(api, postern.start(**shop(store)), gone=410)
    submit(postern, target="/shop@gone/").end()
    submit(postern, target="/shop@gone/")
    backlog(postern.restart(), reasons={"tenant": 1})


def test_a_tenant_that_refuses_every_event_is_not_hidden(api, postern, folder):
    add_tenants(api, postern.start(**shop(folder)), good=200, moved=404)
    for name in ["good"] + ["moved"] * 3:
        submit(postern, target=f"/shop@{name}/").end()
    worst, = connection(postern, "shop")["tenants"]["worst"]
    assert (worst["id"], worst["health"], worst["cause"]) == ("moved", "failing", "The API answered 404.")


def test_a_tenant_that_a_reload_broke_is_suspended(api, postern, folder):
    needy = shop(folder, headers={"X-Region": {"tenant": "region"}})
    add_tenants(api, postern.start(**shop(folder)), a=200, z=200)
    postern.post("/shop@z/", "event")
    postern.reload(**needy)
    for number in range(210):
        postern.put(f"/_tenants/shop/t{number}", json={"url": api.url, "region": "eu"})
    worst, = connection(postern, "shop")["tenants"]["worst"]
    assert (worst["id"], worst["health"]) == ("z", "suspended") and '"region"' in worst["cause"]

    def listed(query):
        page = postern.get(f"/_tenants/shop?{query}").json()
        return [each["id"] for each in page["tenants"]], page["next"]

    assert listed("state=suspended") == (["a", "z"], None)
    assert listed("state=suspended&limit=1") == (["a"], "a")
    assert len(listed("state=active&limit=1000")[0]) == 210
    postern.reload(**shop(folder))
    assert problems(postern) == {} and listed("state=suspended") == ([], None)


@pytest.mark.full
def test_replicas_agree_and_a_store_that_is_away_makes_the_figures_stale(api, make_postern, shared_store, cluster):
    api.script(answer(400))
    settings = {"store": shared_store, "connections": {"api": api.connection()}}
    here = make_postern().start(**settings)
    submit(here).wait_for("failed")
    # Either replica could have taken the run, and the one that does also finds the API failing.
    there = make_postern().start(**settings)
    for replica in here, there:
        problem(replica, "failed_runs:api")
    with cluster.away():
        away = problem(there, "store:", "away")
        runs = status(there)["runs"]
        assert away["since"] and runs["stale"] and runs["failed"][0]["count"] == 1
        assert "figures of runs are stale" in printed(there)
        assert problem(there, "lease:")["severity"] == "notice"
        assert status(there)["headline"]["text"] == "The store is away; 1 more problem needs a person"
    eventually(lambda: not {"store:", "lease:"} & set(problems(there)))
