"""What an API that honours keys may say, and how long a key makes a call safe."""

import subprocess

import pytest

from harness import PATIENCE, Clock, Gate, answer, hang_up_after_request, held, is_shared, stall
from harness.folder import opened
from harness.postern import ROOT
from harness.runs import submit

pytestmark = pytest.mark.transports("http1")

HOUR = 3600
KEYED = {"idempotent": True}
IN_USE = answer(409, json={"error": {"type": "idempotency_error", "code": "idempotency_key_in_use"}})
CHARGE = """
import Stripe from "stripe";
const stripe = new Stripe("held", { protocol: "http", host: "127.0.0.1", port: process.argv[1], maxNetworkRetries: 0 });
const charging = stripe.charges.create({ amount: 500, currency: "eur" });
console.log(await charging.then((charge) => charge.id, (error) => `${error.statusCode} ${error.code}`));
"""


@pytest.mark.parametrize("header", ["X-Should-Retry", "Stripe-Should-Retry"])
def test_a_safe_call_is_repeated_when_the_api_advises_it(api, postern, header):
    postern.start(connections={"api": api.connection(), "keyed": api.connection(**KEYED, retry={"never": [423]}),
                               "event": api.connection(profile="event")})
    for method, name, status, asks in [
        ("GET", "api", 409, 2), ("GET", "api", 501, 2), ("POST", "keyed", 402, 2), ("POST", "api", 409, 1),
        ("POST", "api", 500, 1), ("POST", "keyed", 423, 1), ("POST", "event", 409, 1),
        *(("GET", "api", status, 1) for status in (200, 400, 401, 404, 422)),
    ]:
        api.script(answer(status, headers={header: "true"}))
        assert postern.request(method, f"/{name}/").attempts == asks, (method, name, status)


@pytest.mark.parametrize("doubt", [hang_up_after_request(), answer(504)], ids=["lost", "504"])
def test_a_409_after_doubt_is_waited_out(api, postern, doubt):
    api.script(doubt, answer(429), IN_USE, answer(201))
    reply = postern.start(api=KEYED).post("/api/")
    assert (reply.status, reply.attempts, len({request.key for request in api.requests})) == (201, 4, 1)


@pytest.mark.parametrize("method, settings, before", [
    ("POST", KEYED, []), ("POST", KEYED, [answer(429)]), ("PUT", {}, [answer(503)]),
    ("POST", {"profile": "event"}, [answer(503)]), ("POST", {**KEYED, "retry": {"never": [409]}}, [answer(503)]),
    ("POST", {**KEYED, "treat": [{"status": 529, "as": 429, "acted": False}]}, [answer(529)]),
])
def test_any_other_409_is_the_answer(api, postern, method, settings, before):
    api.script(*before, IN_USE)
    reply = postern.start(api=settings).request(method, "/api/")
    assert (reply.status, reply.fault, reply.attempts) == (409, None, len(before) + 1)


@pytest.mark.parametrize("settings", [{}, {"expect": ["2xx", 409]}])
def test_a_key_that_stays_in_use_is_an_unknown_outcome(api, postern, settings):
    api.script(hang_up_after_request())
    api.always(IN_USE)
    reply = postern.start(api={**KEYED, **settings}).post("/api/")
    assert (reply.status, reply.fault, reply.attempts) == (502, "upstream_closed", 4)
    assert (reply.json()["outcomeUnknown"], reply.json()["upstreamStatus"]) == (True, 409)


@pytest.mark.parametrize("script", [
    [hang_up_after_request(), IN_USE], [answer(504), IN_USE], [hang_up_after_request(), answer(503)],
    [hang_up_after_request(), answer(429, headers={"Retry-After": 100})],
], ids=["lost-409", "504-409", "lost-503", "lost-429"])
def test_a_later_refusal_does_not_hide_that_the_api_may_have_acted(api, postern, script):
    api.script(*script)
    postern.start(api={**KEYED, "pauseOn": [429], "pace": {"limit": 2, "ms": 600_000}})
    reply = postern.post("/api/")
    assert (reply.fault, reply.json()["outcomeUnknown"], len(api.requests)) == ("wait_too_long", True, 2)


@pytest.mark.full
@pytest.mark.parametrize("conflicts, printed", [(2, "ch_1\n"), (3, "502 upstream_closed\n")])
def test_stripes_sdk_is_never_told_that_a_charge_in_progress_was_refused(api, postern, conflicts, printed):
    api.script(hang_up_after_request(), *[IN_USE] * conflicts, answer(json={"id": "ch_1"}))
    postern.start(api={**KEYED, "listen": "127.0.0.1:0"})
    port = postern.address_of("api").split(":")[1]
    result = subprocess.run(["node", "--input-type=module", "--eval", CHARGE, port], cwd=ROOT / "integration/node",
                            capture_output=True, text=True, timeout=PATIENCE)
    assert (result.stdout, len({request.key for request in api.requests})) == (printed, 1), result.stderr


def test_a_run_knows_after_a_crash_a_round_and_a_replay_why_its_key_is_in_use(api, postern, store):
    api.script(stall(), IN_USE, IN_USE, IN_USE)
    run = submit(postern.start(store=store, api={**KEYED, "retry": {"times": 0}, "redeliverMs": [1]}))
    api.wait_for(1)
    postern.kill()
    postern.restart()
    assert (run.outcome(), len(api.requests)) == (("failed", "upstream_closed"), 3)
    assert postern.post("/_runs/replay").json()["replayed"] == 1
    assert run.outcome() == ("done", 200)


def test_a_direct_call_is_not_repeated_once_its_key_may_be_forgotten(api, postern):
    postern.start(api={**KEYED, "idempotentMs": 100})
    for method, first, outcome in [("POST", 503, (503, 1)), ("POST", 429, (200, 2)), ("PUT", 503, (200, 2))]:
        api.script(answer(first, headers={"Retry-After-Ms": 150}))
        reply = postern.request(method, "/api/")
        assert (reply.status, reply.attempts) == outcome


def test_a_lost_answer_is_not_hidden_by_a_429_that_outlasts_the_key(api, postern):
    api.script(hang_up_after_request(), answer(429, headers={"Retry-After-Ms": 1100}))
    reply = postern.start(api={**KEYED, "idempotentMs": 1000}).post("/api/")
    assert (reply.fault, reply.json()["outcomeUnknown"]) == ("upstream_closed", True)


class Aging:
    """A Postern whose store's time can be moved on while it is down."""

    def __init__(self, postern, store, request):
        self.postern, self.store, self.clock = postern, store, Clock(postern)
        self.cluster = request.getfixturevalue("cluster") if is_shared(store) else None

    def start(self, **api):
        policy = {**KEYED, "retry": {"times": 0}, "redeliverMs": [], "circuit": False, **api}
        return self.postern.start(store=self.store, env=self.clock.environment, api=policy)

    def restart_at(self, hours, meanwhile=None):
        self.postern.kill()
        if meanwhile and self.cluster:
            self.cluster.sql(meanwhile.replace("runs", "postern.runs").replace("BLOB", "bytea"), self.store)
        elif meanwhile:
            with opened(self.store) as database:
                database.execute(meanwhile)
        self.clock.set(int(hours * HOUR))
        if self.cluster:
            self.cluster.set_clock(self.store, int(hours * HOUR))
        self.postern.restart()


@pytest.fixture
def aging(postern, store, request):
    return Aging(postern, store, request)


@pytest.mark.parametrize("hours, method, settings, outcome", [
    (22, "POST", {}, ("done", 200)), (24, "POST", {}, ("failed", "outcome_unknown")), (24, "PUT", {}, ("done", 200)),
    (24, "POST", {"idempotentMs": None}, ("done", 200)), (24, "POST", {"profile": "event"}, ("done", 200)),
])
def test_a_run_that_was_cut_is_sent_again_only_while_its_key_is_known(api, aging, hours, method, settings, outcome):
    api.script(stall())
    run = submit(aging.start(**settings), method)
    api.wait_for(1)
    aging.restart_at(hours)
    assert (run.outcome(), len(api.requests)) == (outcome, 2 if outcome[0] == "done" else 1)


def test_a_replay_does_not_make_a_key_younger(api, postern, aging):
    api.script(answer(500), answer(402), answer(402), answer(402))
    exposed = submit(aging.start())
    exposed.end()
    refused = submit(postern)
    refused.end()
    aging.restart_at(20)
    assert postern.post("/_runs/replay").json() == {"replayed": 2, "skipped": 0}
    assert [run.outcome() for run in (exposed, refused)] == [("failed", "unexpected_status")] * 2
    aging.restart_at(24)
    assert postern.post("/_runs/replay").json() == {"replayed": 1, "skipped": 1}
    assert (refused.outcome(), len(api.requests)) == (("done", 200), 5)
    exposed.replay()
    assert exposed.outcome() == ("done", 200)


def test_a_replayed_run_whose_turn_comes_too_late_is_not_sent(api, postern, aging):
    api.script(answer(500), answer(429, headers={"Retry-After": 23 * HOUR}))
    run = submit(aging.start(pauseOn=[429]))
    run.end()
    run.replay()
    run.wait_for("parked")
    aging.restart_at(24)
    assert (run.outcome(), len(api.requests)) == (("failed", "outcome_unknown"), 2)
    assert "idempotentMs" in run.show()["detail"]


def test_a_keys_time_counts_from_the_first_claim_and_not_from_the_202(api, postern, tmp_path):
    gate, clock = Gate(), Clock(postern)
    api.script(held(gate), answer(503))
    postern.start(store=str(tmp_path / "store"), runs={"slots": 1}, api={**KEYED, "idempotentMs": 60_000},
                  env=clock.environment)
    submit(postern)
    api.wait_for(1)
    run = submit(postern)
    clock.advance(100)
    gate.open()
    assert (run.outcome(), run.show()["attempts"]) == (("done", 200), 2)


def test_a_run_is_not_repeated_in_place_past_its_keys_time(api, postern, store):
    api.script(answer(503, headers={"Retry-After-Ms": 300}))
    run = submit(postern.start(store=store, api={**KEYED, "idempotentMs": 250}))
    assert (run.outcome()[0], len(api.requests)) == ("failed", 1)
    assert postern.post("/_runs/replay").json() == {"replayed": 0, "skipped": 1}


@pytest.mark.parametrize("hours, replayed", [(22, 1), (24, 0)])
def test_a_run_that_was_claimed_by_the_first_release_counts_from_its_202(api, postern, aging, hours, replayed):
    api.script(answer(500))
    run = submit(aging.start())
    run.end()
    aging.restart_at(hours, "UPDATE runs SET first_claimed_at = NULL,"
                            " progress = CAST('1 1 0 0 0\n1700000000000 3 500 \n' AS BLOB)")
    assert postern.post("/_runs/replay").json() == {"replayed": replayed, "skipped": 1 - replayed}
    assert (run.end()["attempts"], len(api.requests)) == (1, 1 + replayed)
