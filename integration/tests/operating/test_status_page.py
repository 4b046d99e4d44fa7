"""The status page, in Chromium. Whatever `page.shows` is checked at a desktop's width and at a phone's."""

import datetime
import json
import re
import shlex

import pytest

from harness import Clock, answer, eventually, run_postern, stall
from harness.browser import Browser
from harness.runs import ASYNC, submit
from tests.tenants import shops

pytestmark = [pytest.mark.full, pytest.mark.transports("http1")]

TIME = r"\d\d:\d\d:\d\d"
SINCE = rf"since {TIME}, (just now|.+ ago)"
GREEN = "h1[data-tone=ok]"
NEEDS_A_PERSON = "h1:is([data-tone=warning], [data-tone=critical])"
HOUR = {"ms": 3_600_000}
NO_REPEATS = {"retry": {"times": 0}}


@pytest.fixture(scope="module")
def browser():
    with Browser() as running:
        yield running


@pytest.fixture
def page(browser, postern):
    """The page must have done nothing wrong by the end of the test, but for asking a Postern that was not there."""
    yield browser
    browser.run("await page.close()")
    assert [problem for problem in browser.problems if "net::ERR_" not in problem] == []


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "store")


def row(section, name):
    return f'#{section} [data-name="{name}"]'


def problem(kind):
    return f".problem[data-kind={kind}]"


def legend(**values):
    return {f"#hour [data-series={series}] b": str(value) for series, value in values.items()}


def call(postern, target, times):
    with postern.connect() as caller:
        return [caller.request("GET", target) for _ in range(times)]


def test_the_headline_is_green_until_something_is_wrong(api, issuer, postern, folder, page):
    issuer.always(answer(400, json={"error": "invalid_client"}))
    postern.start(store=folder, connections={
        "calm": api.connection(), "locked": api.connection(auth=issuer.auth(), circuit={"failures": 1})})
    submit(postern, target="/calm/x").end()
    page.visit(postern)
    page.shows({GREEN: "Nothing needs attention", ".problem": [], "#connections .badge": ["Healthy", "Idle"]})
    page.picture("calm")

    postern.get("/locked/x")
    eventually(lambda: page.texts(NEEDS_A_PERSON) == ["locked is down"])  # by the page's own polling
    page.shows({"#connections .name": ["locked", "calm"], ".problem .cause": "token_failed: .*invalid_client.*"})
    assert page.run("return page.title()") == "locked is down · Postern"


def test_waiting_runs_say_whose_why_and_until_when(api, postern, folder, page):
    api.handle(lambda request: answer(429, headers={"Retry-After": 1800}) if request.path == "/busy" else answer())
    kept = {"throttled": api.connection(pauseOn=[429]), "limited": api.connection(environment="small")}
    settings = {"store": folder, "environments": {"small": {"window": {"limit": 4, **HOUR}}}}
    postern.start(**settings, connections={**kept, "gone": api.connection(pauseOn=[429])})
    call(postern, "/limited/x", 4)
    for _ in range(35):
        submit(postern, target="/throttled/busy")
        submit(postern, target="/limited/x")
        submit(postern, target="/gone/busy")
    api.wait_for(4 + 70)
    postern.reload(**settings, connections=kept)

    page.visit(postern)
    throttled, limited, gone = (row("backlogs", name) for name in ("throttled", "limited", "gone"))
    page.shows({
        NEEDS_A_PERSON: "35 runs of .*", "#backlogs .waiting b": ["35"] * 3,
        f"{throttled} .text": ".*asked for a pause.*", f"{throttled} .next time": r"in (2\d|3\d) min",
        f"{limited} .text": ".*window.*", f"{limited} .next time": r"in (5\d min|1 h)",
        f"{gone} .text": ".*missing from the configuration.*", f"{gone} .tag": "removed",
        f"{gone} .next .none": "none planned",
        f"{row('connections', 'throttled')} .badge": "Throttled", f"{problem('backlog')} .since": [SINCE] * 3})
    page.picture("waiting")


def test_a_backlog_says_whether_it_drains(api, postern, folder, page):
    api.always(answer(429, headers={"Retry-After": 3600}))
    clock = Clock(postern)
    postern.start(env=clock.environment, store=folder, api={"pauseOn": [429]})
    runs = [submit(postern) for _ in range(10)]
    for run in runs:
        run.wait_for("parked")
    page.visit(postern)
    page.shows({"#backlogs .waiting b": "10"})
    for _ in range(2):  # until the runs' arrival is out of sight
        clock.advance(31)
        eventually(lambda: postern.admin("/status").json()["runs"]["countedAgoMs"] < 30_000)
    page.shows({"#backlogs .badge": "Stalled"})

    for run in runs[:5]:
        run.delete()
    page.shows({"#backlogs .waiting b": "5", "#backlogs .badge": "Draining",
                "#backlogs .trend small": [r"\d+ fewer a minute", "empty in .* at this rate"]})


def test_runs_are_said_to_be_out_of_date_while_the_store_is_away(api, postern, cluster, shared_store, page):
    api.always(answer(422))
    submit(postern.start(store=shared_store)).end()
    page.visit(postern)
    page.shows({"#failed .count": "1 run", ".stale": []})
    with cluster.away():
        page.shows({f"{problem('store')} .title": "The store is away", "#failed .count": "1 run",
                    "#failed .stale": "The store is away. These were counted .*"})
        page.picture("store-away")


def test_a_list_that_lags_behind_the_totals_does_not_claim_to_be_empty(api, postern, folder, page):
    """That lasts only a moment, so the test holds such a status still."""
    status = postern.start(store=folder).admin("/status?history").json()
    status["runs"].update(countedAgoMs=40_000, states={**status["runs"]["states"], "parked": 3, "failed": 1})
    page.visit(postern)
    page.shows({".nothing": ["No run is waiting.", "The store holds no failed run."]})
    page.pretend(status)
    page.shows({".nothing": ["Not yet counted by connection."] * 2, ".stale": ["These were counted 40 s ago."] * 2})


def test_an_api_that_hangs_until_callers_give_up_is_silent(api, postern, page):
    api.always(stall())
    callers = [postern.begin("POST", "/api/x") for _ in range(8)]
    api.wait_for(8)
    for caller in callers:
        caller.close()
    page.visit(postern)
    page.shows({NEEDS_A_PERSON: "api is silent", "#connections .badge": "Silent", ".holds": "8 callers gave up",
                f"{problem('silent')} .since": SINCE, **legend(abandoned=8, answered=0)})
    page.picture("silent")


def test_failed_runs_have_a_connection_a_cause_and_a_command_also_after_a_restart(api, postern, folder, page):
    api.script(*[answer(422)] * 12, *[answer(403)] * 5)
    postern.start(store=folder, connections={"calm": api.connection(), "billing": api.connection()})
    for _ in range(17):
        submit(postern, target="/billing/x").end()
    for _ in range(2):
        page.visit(postern)
        page.shows({NEEDS_A_PERSON: ".*billing.*", f"{problem('failed_runs')} .title": "17 runs of billing have failed",
                    "#failed .name": "billing", "#failed .count": "17 runs",
                    ".causes li": ["12 with .*422.*", "5 with .*403.*"]})
        page.picture("failed-runs")
        page.click("#failed .command button")
        eventually(lambda: page.evaluate("navigator.clipboard.readText()") == page.texts("#failed .command code")[0])
        postern.restart()

    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    listed = run_postern(*arguments, "--json", "--listen", postern.address).stdout.splitlines()
    assert program == "postern" and [json.loads(line)["state"] for line in listed] == ["failed"] * 17


def test_a_command_is_copied_where_the_browser_offers_no_clipboard(api, postern, page):
    """As over plain HTTP to anywhere but localhost."""
    page.visit(postern)
    postern.reload(api={"timeoutMs": "30s"})
    page.shows({".command code": "postern check --config .+"})
    page.evaluate("{ window.kept = navigator.clipboard; delete Navigator.prototype.clipboard; }")
    page.click(".command button")
    eventually(lambda: page.evaluate("kept.readText()") == page.texts(".command code")[0])


def test_a_failed_reload_shows_its_errors_as_text_and_another_asks_for_a_restart(postern, api, folder, page):
    page.visit(postern)
    postern.reload(api={"timeoutMs": "30s", "<img>": 1})
    page.shows({NEEDS_A_PERSON: "The last reload failed", f"{problem('reload')} .since": SINCE,
                ".details": "(?=.*timeoutMs)(?=.*<img>).*", "main img": []})
    page.picture("reload")

    postern.reload(store=folder)
    page.shows({NEEDS_A_PERSON: ".*restart", ".problem .cause": ".*store.*", ".details": []})


def test_an_outage_has_a_start_and_time_left_reads_as_time_left(api, postern, page):
    api.always(answer(500))
    clock = Clock(postern)
    postern.start(env=clock.environment, api={**NO_REPEATS, "circuit": {"openMs": 600_000}})
    began = datetime.datetime.now(datetime.UTC)
    call(postern, "/api/x", 5)
    clock.advance(180)
    postern.get("/api/x")

    page.visit(postern)
    page.shows({NEEDS_A_PERSON: "api is down", ".problem .cause": ".*500.*",
                ".problem .since": rf"since {TIME}, [3-5] min ago", ".problem .next": "next try in [4-7] min",
                ".holds": "Circuit open, next probe in [4-7] min"})
    since = datetime.datetime.fromisoformat(page.evaluate('document.querySelector(".since time").dateTime'))
    assert abs(since - began) < datetime.timedelta(minutes=1)
    assert page.texts(".problem .since time")[0] == f"{since:%H:%M:%S}"
    page.picture("outage")


def test_95_successes_since_the_circuit_closed_are_recovery(api, postern, page):
    api.script(*[answer(500)] * 5)
    clock = Clock(postern)
    postern.start(env=clock.environment, api=NO_REPEATS)
    call(postern, "/api/x", 5)
    clock.advance(31)
    assert {reply.status for reply in call(postern, "/api/x", 95)} == {200}
    page.visit(postern)
    page.shows({"h1[data-tone=notice]": "api is recovering", "#connections .badge": "Recovering"})
    page.picture("recovering")


@pytest.mark.parametrize("refusal, limit, headers", [
    ("window_full", {"environments": {"default": {"window": {"limit": 1, **HOUR}}}}, {}),
    ("store_unavailable", {"runs": {"maxBytes": 1}}, ASYNC)], ids=["window", "store"])
def test_a_refusal_neither_blames_the_api_nor_hides_its_failure(api, postern, folder, page, refusal, limit, headers):
    api.script(answer(503))
    postern.start(store=folder, **limit)
    assert postern.get("/api/x").status == 200
    for _ in range(20):
        assert postern.post("/api/x", headers=headers).fault == refusal
    page.visit(postern)
    page.shows({NEEDS_A_PERSON: ".*(refusing|store is full).*", "#connections .badge": "Healthy",
                "#connections .failure code": "503", "#connections .refusal code": refusal,
                "#connections .refused b": "20", "#connections .failures .none": "0", **legend(refused=20, failures=0)})
    page.picture(refusal)


def test_a_429_that_a_repeat_made_good_is_seen(api, postern, page):
    api.script(answer(429, headers={"Retry-After": 0}))
    assert postern.get("/api/x").status == 200
    page.visit(postern)
    page.shows({"h1[data-tone=notice]": "api (is|was) throttled", "#connections .failure code": "429",
                ".holds": "1 ask throttled", **legend(throttled=1, answered=1, failures=0)})


def test_long_names_are_whole_and_the_full_window_comes_first(api, postern, page):
    names = [f"customer_billing_and_invoicing_production_europe_west_{number:02}" for number in range(13)]
    postern.start(environments={name: {"window": {"limit": 2, **HOUR}} for name in names},
                  connections={name: api.connection(environment=name) for name in names})
    call(postern, f"/{names[-1]}/x", 3)
    call(postern, f"/{names[5]}/x", 1)
    page.visit(postern)
    page.shows({"#windows .name": [names[-1], names[5], ".*", ".*"], "#windows .full": r"Full room in (5\d min|1 h)",
                "#windows li:first-child .use": "2 of 2 an hour", "#windows .more span:first-child": "4 of 14 windows",
                "#connections .name": [names[-1], names[5], *names[:5], *names[6:11]]})
    page.picture("long-names")
    page.click("#windows .more button")
    page.shows({"#windows .name": [".*"] * 14})


def test_nothing_looks_live_once_postern_has_stopped(api, postern, page):
    api.always(answer(500))
    postern.start(api={**NO_REPEATS, "circuit": {"openMs": 600_000}})
    call(postern, "/api/x", 6)
    page.visit(postern)
    live = re.compile(r"\bago\b|just now|\bin \d|due now|Live")
    assert live.search(page.texts("body")[0])

    address = postern.admin_address
    postern.stop()
    page.shows({NEEDS_A_PERSON: f"Postern does not answer at {address}", "#updated": f"Last answer at {TIME} UTC",
                ".problem .since": f"since {TIME}", ".problem .next": f"next try was set for {TIME}"})
    assert not live.search(page.texts("body")[0])
    page.picture("stopped")

    postern.start(admin=address)
    page.shows({GREEN: ".*", "#updated": f"Live, {TIME} UTC"})


def test_the_hour_has_a_time_axis_and_percentiles_and_is_read_by_keyboard(api, postern, page):
    api.script(*[answer(500)] * 2)
    clock = Clock(postern)
    postern.start(env=clock.environment, api=NO_REPEATS)
    postern.get("/api/x")
    clock.advance(30 * 60)
    call(postern, "/api/x", 10)
    page.visit(postern)
    page.shows({"#hour .outcomes text.time": [r"\d\d:(00|15|30|45)"] * 4, **legend(answered=9, failures=2),
                "#hour .latencies .legend li": [rf"p{rank} <?[\d.]+ m?s" for rank in (50, 95, 99)]})
    early, late = page.evaluate("""[...document.querySelectorAll("#hour .plot rect.failures")]
        .map((bar) => parseFloat(bar.getAttribute("x")))""")
    assert 29 <= round((late - early) * 60 / 100) <= 32

    page.run('await page.focus("#hour .outcomes .plot")')
    page.press("Home")
    page.shows({"#hour .outcomes figcaption small": f"{TIME}–{TIME}", **legend(answered=0, failures=0)})
    spoken = page.run("""const heard = [];
        for (let step = 0; step < 40; step++) {
            await page.keyboard.press("ArrowRight");
            heard.push(await page.evaluate(() => document.activeElement.ariaValueText));
        }
        return heard""")
    assert any("Answered 0, API failed 1" in words for words in spoken)


def test_the_tenants_that_are_worst_off_come_first(api, postern, folder, page):
    api.handle(lambda request: answer({"/gone": 410, "/broken": 500}.get(request.path, 200)))
    postern.start(**shops.settings(folder, {"profile": "event", **NO_REPEATS}))
    for tenant in "broken", "fine", "gone":
        shops.add(postern, api, tenant)
    call(postern, "/shop@broken", 5)
    call(postern, "/shop@fine", 1)
    submit(postern, target="/shop@gone").end()
    page.visit(postern)
    page.shows({"#tenants .name": ["shop@gone", "shop@broken"], "#tenants .badge": ["Suspended", "Down"],
                "#tenants .cause": [".*410.*", ".*500.*"], f"{problem('tenants')} .title": "2 tenants of shop .*",
                ".holds": "2 tenants in trouble"})
    page.picture("tenants")


def test_a_thousand_connections_make_a_small_page_that_can_be_filtered(api, postern, page):
    api.script(answer(501))
    postern.start(connections={f"api-{number:03}": api.connection() for number in range(1000)})
    postern.get("/api-999/x")
    page.visit(postern)
    page.shows({"#connections li:first-child .name": "api-999", "#connections .more > span": "12 of 1,000 connections"})
    page.click("#connections .more button")
    assert page.evaluate('document.querySelectorAll("#connections .name").length') == 200

    page.run('await page.fill("#filter", "API-87 idle")')
    page.shows({"#connections .name": [f"api-87{digit}" for digit in range(10)]})
    for width in 320, 721, 1080:
        page.resize(width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_selection_focus_and_open_details_outlive_a_change_of_order(api, postern, page):
    postern.start(connections={name: api.connection(**NO_REPEATS) for name in ("first", "second", "third")})
    page.visit(postern)
    page.run(f"""await page.focus('{row("connections", "third")} button')""")
    page.press("Enter")
    page.evaluate(f"""getSelection().selectAllChildren(document.querySelector('{row("connections", "third")} dd'))""")

    api.always(answer(500))
    call(postern, "/third/x", 5)
    page.shows({"#connections .name": ["third", "first", "second"], ".opened [data-series=failures] b": "5"})
    assert page.evaluate("[String(getSelection()), document.activeElement.ariaLabel]") == [api.url, "Details of third"]
    page.picture("opened")

    call(postern, "/second/x", 5)
    page.click(".problem:has-text('second is down') .when button")
    page.shows({"li:has(.opened) .name": "second"})
    assert page.evaluate("document.activeElement.ariaLabel") == "Details of second"


def test_markup_stays_text_in_every_field(api, postern, folder, page):
    """Postern lets none into most of them, so the test adds it to the status on its way to the page."""
    markup = "<i>x</i>"
    words = {"text", "title", "cause", "advice", "command", "details", "name", "origin", "environment", "outcome",
             "detail", "connection", "id", "version"}

    def spoil(value, key=None):
        if isinstance(value, dict):
            return {name: spoil(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [spoil(each, key) for each in value]
        return f"{value}{markup}" if key in words else value

    api.always(answer(410))
    postern.start(**shops.settings(folder, {"profile": "event"}))
    shops.add(postern, api, "gone")
    submit(postern, target="/shop@gone").end()
    submit(postern, target="/shop@gone")
    postern.reload(api={"timeoutMs": "30s"})
    page.visit(postern)
    page.shows({"#failed .name": "shop", "#backlogs .name": "shop", "#tenants .name": "shop@gone"})

    page.pretend(spoil(postern.admin("/status?history").json()))
    spoilt = f".*{markup}"
    page.shows({**dict.fromkeys(["h1", ".details", "#failed code:has(span)", "#backlogs .text", "#tenants .cause",
                                 "#connections .name", "#windows .name"], spoilt), "i": []})
