"""A call goes on to a second API when the first can take it no further, but never a write that may have acted."""

import json
import os
import re
import subprocess

import pytest

from harness import (Aborted, Caller, Gate, answer, eventually, hang_up_after_request, held, reset, run_postern, stall,
                     stream)
from harness.damage import repair
from harness.manual import ROOT, code_blocks
from harness.runs import submit
from harness.waiting import PATIENCE

pytestmark = pytest.mark.transports("http1")

ONCE = {"times": 0}
BRITTLE = {"failures": 1, "openMs": 60_000}


@pytest.fixture
def spare(make_api):
    spare = make_api("http1")
    spare.always(answer(200, "spare"))
    return spare


@pytest.fixture
def pair(api, spare):
    """The connections `api` and `spare`, each with credentials of its own."""
    def connections(second=(), **first):
        def own(name):
            return {"auth": {"type": "bearer", "token": f"{name}-token"}, "query": {"tag": name}, "retry": ONCE}
        return {"api": api.connection(**own("api") | {"fallback": ["spare"]} | first),
                "spare": spare.connection("/v2", **own("spare") | dict(second))}
    return connections


def answerer(reply):
    return reply.headers.get("Postern-Connection")


def asked(run):
    asks = run.postern.get(f"{run.path}/asks").json()["asks"]
    return [(ask["connection"], ask.get("status", ask.get("fault"))) for ask in asks]


def test_a_declined_post_goes_on_under_the_next_connections_settings(api, spare, postern, pair):
    postern.start(connections=pair({"headers": {"X-Region": "west"}}, retry={"times": 1}), log={"calls": True})
    api.script(answer(429), answer(429), answer(201))
    spare.script(answer(201, "made", headers={"Location": "/v2/orders/7?tag=spare"}))
    secrets = {"X-Api-Key": "mine", "Cookie": "a=mine", "Authorization": "Bearer mine"}
    reply = postern.post("/api/orders?keyword=x&api_key=mine&tag=mine", "body", {"X-Note": "hi", **secrets})
    assert (reply.status, reply.body, reply.attempts, answerer(reply)) == (201, b"made", 3, "spare")
    assert reply.headers["Location"].endswith("/spare/orders/7")
    sent, = spare.requests
    assert (sent.target, sent.body, sent.key) == ("/v2/orders?keyword=x&tag=spare", b"body", api.requests[0].key)
    assert [sent.headers[name] for name in ("Authorization", "X-Region", "X-Note")] == \
        ["Bearer spare-token", "west", "hi"]
    assert "mine" not in str(list(sent.headers))
    postern.log.wait_for("call", connection="api", fallback="spare")
    assert 'postern_repeats_total{connection="api",reason="fallback"} 1' in postern.admin("/metrics").body.decode()
    assert answerer(postern.post("/api/orders")) == "api"
    assert answerer(postern.get("/spare/orders")) is None


@pytest.mark.parametrize("failure", [answer(503), hang_up_after_request()], ids=["503", "lost"])
def test_after_an_api_may_have_acted_only_a_get_or_consent_lets_a_call_go_on(api, spare, postern, pair, failure):
    policies = {"keyed": {"idempotent": True}, "consents": {"fallbackAfterSend": True},
                "both": {"idempotent": True, "fallbackAfterSend": True}}
    functions = {name: {"connection": "api", "method": "POST", "path": f"/{name}", **policy}
                 for name, policy in policies.items()}
    postern.start(connections=pair(circuit=False), functions=functions)
    api.always(failure)
    for call in "POST plain", "PUT put", "DELETE delete", "POST keyed", "POST consents", "POST both", "GET get":
        method, path = call.split()
        postern.request(method, f"/api/{path}")
    assert [request.path for request in spare.requests] == ["/v2/both", "/v2/get"]


@pytest.mark.parametrize("prefer", [{}, {"Prefer": "respond-async, wait=10"}], ids=["direct", "run"])
def test_a_wait_that_no_repeat_would_outlast_is_left_for_a_fallback(api, spare, postern, pair, tmp_path, prefer):
    postern.start(store=str(tmp_path / "store"), connections=pair(retry={"times": 1, "maxMs": 50}, idempotent=True))
    for status, target, answering in (429, "a", "spare"), (503, "a", "api"), (429, "a?pageToken=x", "api"):
        api.script(answer(status, headers={"Retry-After": 3600}))
        reply = postern.post(f"/api/{target}", headers=prefer)
        assert (reply.status, reply.attempts, answerer(reply)) == (200, 2, answering)


def test_a_later_refusal_does_not_lift_the_doubt(api, spare, postern, pair):
    postern.start(connections=pair(idempotent=True, retry={"times": 1}))
    api.script(hang_up_after_request(), answer(429))
    assert (postern.post("/api/orders").status, spare.requests) == (429, [])


def test_an_open_circuit_is_passed_over_and_the_last_real_answer_is_kept(api, spare, postern, pair):
    postern.start(connections=pair({"circuit": BRITTLE}, circuit={**BRITTLE, "failures": 2}))
    api.always(answer(503))
    spare.script(answer(502))
    assert [(reply.status, answerer(reply)) for reply in (postern.get("/api/a"), postern.get("/api/b"))] == \
        [(502, "spare"), (503, "api")]
    refused = postern.get("/api/c")
    assert (refused.fault, refused.json()["connection"]) == ("circuit_open", "api")


def test_a_full_queue_falls_back_but_a_full_window_does_not(api, postern, pair):
    postern.start(connections=pair(pace={"limit": 1, "ms": 60_000}),
                  environments={"default": {"window": {"limit": 2, "ms": 60_000}}})
    api.always(answer(200))
    assert [answerer(postern.post("/api/a")) for _ in range(2)] == ["api", "spare"]
    assert postern.post("/api/a").fault == "window_full"


def test_when_all_fail_the_fault_and_the_audit_tell_of_each(api, spare, postern, pair):
    postern.start(connections=pair())
    api.script(answer(429))
    spare.script(hang_up_after_request())
    problem = postern.post("/api/orders").json()
    assert (problem["code"], problem["connection"], problem["outcomeUnknown"]) == ("upstream_closed", "spare", True)
    assert problem["detail"].endswith('The call had left "api" after a 429.')
    record = postern.log.wait_for("audit", connection="api", fallback="spare")
    assert [ask["connection"] for ask in record["asks"]] == ["api", "spare"]


def test_total_time_bounds_the_whole(api, spare, postern, pair):
    postern.start(connections=pair({"circuit": BRITTLE}, totalMs=700))
    api.always(answer(429))
    spare.script(stall())
    assert postern.get("/api/a").fault == "call_timeout"
    assert answerer(postern.get("/api/a")) == "spare"


def test_a_functions_credentials_stay_behind(api, spare, postern, pair):
    function = {"connection": "api", "method": "POST", "path": "/send", "body": {"n": 1},
                "headers": {"X-Token": {"env": "MINE"}, "X-Kind": "mail"}, "query": {"key": {"env": "MINE"}, "v": "2"}}
    postern.start(connections=pair(), functions={"send": function}, env={"MINE": "mine"})
    api.script(answer(429))
    assert answerer(postern.post("/_fn/send")) == "spare"
    sent, = spare.requests
    assert (sent.target, json.loads(sent.body)) == ("/v2/send?tag=spare&v=2", {"n": 1})
    assert sent.headers["X-Kind"] == "mail" and "mine" not in str(list(sent.headers))


@pytest.mark.parametrize("name, target", [
    ("x-amz-server-side-encryption-customer-key", "/api/a"), ("X-Partition-Key", "/api/a"), ("Lock-Token", "/api/a"),
    ("X-Goog-Encryption-Key", "/_fn/encrypted"), ("key", "/_fn/written"), ("sig", "/_fn/signed")])
def test_what_may_be_a_secret_or_data_keeps_a_call_at_home_unless_it_is_replaced(api, spare, postern, pair, name,
                                                                                 target):
    parts = {"encrypted": {"headers": {"X-Goog-Encryption-Key": {"env": "MINE"}}},
             "written": {"query": {"key": "mine"}}, "signed": {"query": {"sig": {"env": "MINE"}}}}
    functions = {function: {"connection": "api", "method": "PUT", "path": f"/{function}", **part}
                 for function, part in parts.items()}
    headers = {name: "mine"} if target == "/api/a" else {}
    postern.start(connections=pair(), functions=functions, env={"MINE": "mine"})
    api.always(answer(429))
    assert (postern.put(target, "body", headers).status, spare.requests) == (429, [])
    postern.reload(connections=pair({"headers" if "-" in name else "query": {name: "theirs"}}), functions=functions)
    assert answerer(postern.put(target, "body", headers)) == "spare"
    sent = spare.requests[0].target + str(list(spare.requests[0].headers))
    assert "theirs" in sent and "mine" not in sent


def test_idempotency_keys_and_metadata_go_along_under_any_name(api, spare, postern, pair):
    postern.start(connections=pair(idempotencyHeader="X-Request-Key"))
    api.always(answer(429))
    keys = {"X-Request-Key": "one", "X-Idempotency-Key": "two", "x-amz-meta-author": "Ann"}
    assert answerer(postern.post("/api/a", "body", {**keys, "Private-Token": "mine"})) == "spare"
    sent, = spare.requests
    assert (sent.key, {name: sent.headers.get(name) for name in keys}) == ("one", keys)
    assert "Private-Token" not in sent.headers


@pytest.mark.parametrize("target", ["/_fn/pay", "/api/pay"], ids=["by name", "lent"])
def test_what_a_function_says_of_its_endpoint_holds_at_a_fallback(api, spare, postern, pair, target):
    function = {"connection": "api", "method": "POST", "path": "/pay", "idempotent": False, "expect": [200],
                "treat": [{"at": "/ok", "is": False, "as": 422}]}
    postern.start(connections=pair({"idempotent": True, "retry": {"times": 1}}), functions={"pay": function})
    api.always(answer(429))
    spare.script(answer(json={"ok": False}), answer(500))
    assert [postern.post(target).fault for _ in range(2)] == ["unexpected_status"] * 2
    assert len(spare.requests) == 2


def test_what_never_falls_back(api, spare, make_api, postern, pair):
    third = make_api("http1")
    connections = pair({"fallback": ["third"]}, retry={**ONCE, "never": [502]}, circuit=False)
    walk = {"connection": "api", "method": "GET", "path": "/rows", "paginate": {"type": "link"}}
    postern.start(connections={**connections, "third": third.connection()}, functions={"walk": walk})
    api.script(answer(404), answer(502), answer(503), answer(503), answer(503))
    for target in "/api/missing", "/api/never", "/api/list?pageToken=x", "/_fn/walk":
        postern.get(target)
    assert spare.requests == []
    spare.script(answer(503))
    assert (answerer(postern.get("/api/chain")), third.requests) == ("spare", [])


@pytest.mark.parametrize("names, complaint", [
    (["spear"], 'did you mean "spare"'), (["api"], "to itself"), (["spare", "spare"], "a second time"),
    (["shop"], '"tenants"'), ("spare", "a list")])
def test_a_wrong_list_is_a_configuration_error(tmp_path, names, complaint):
    plain = {"baseUrl": "http://127.0.0.1:1"}
    connections = {"api": {**plain, "fallback": names}, "spare": plain, "shop": {**plain, "tenants": {}}}
    (tmp_path / "postern.json").write_text(json.dumps({"connections": connections}))
    errors = run_postern("check", "--config", tmp_path / "postern.json").stderr
    assert re.search(f"api.fallback.*{complaint}", errors), errors


def test_a_list_in_defaults_is_for_all_the_others(api, spare, postern):
    postern.start(defaults={"fallback": ["api", "spare"], "retry": ONCE},
                  connections={"api": api.connection(), "spare": spare.connection()})
    api.always(answer(503))
    assert (answerer(postern.get("/api/a")), len(api.requests)) == ("spare", 1)


@pytest.mark.parametrize("prefer", [{}, {"Prefer": "respond-async, wait=10"}], ids=["direct", "run"])
def test_links_lead_to_the_fallback_in_the_callers_form(api, spare, postern, pair, tmp_path, prefer):
    postern.start(store=str(tmp_path / "store"), connections=pair(listen="127.0.0.1:0"))
    api.always(answer(429))
    spare.always(answer(201, headers={"Location": "/v2/orders/7?tag=spare"}))
    assert postern.post("http://api/orders", headers=prefer).headers["Location"] == "http://spare/orders/7"
    with Caller(postern.address_of("api")) as own:
        assert own.request("POST", "/orders", headers=prefer).headers["Location"] == f"{spare.url}/v2/orders/7"


@pytest.mark.transports("http1", "h2")
def test_an_unfinished_refusal_is_left_behind_but_a_relayed_answer_is_final(api, spare, postern, pair):
    postern.start(connections=pair())
    gate = Gate()
    api.script(stream("busy", Gate(), status=503), stream("half", gate, then=reset()))
    assert postern.get("/api/a").body == b"spare"
    caller = postern.begin("GET", "/api/b")
    assert answerer(caller.head()) == "api"
    gate.open()
    with pytest.raises(Aborted):
        list(caller.pieces())
    assert len(spare.requests) == 1


# ---- Runs ----

def test_a_run_with_consent_goes_on_after_a_lost_answer_in_every_round(api, spare, postern, pair, store):
    postern.start(store=store, connections=pair(idempotent=True, fallbackAfterSend=True, redeliverMs=[10]))
    api.always(hang_up_after_request())
    spare.script(answer(429))
    run = submit(postern)
    assert run.outcome() == ("done", 200)
    assert [status for _, status in asked(run)] == ["upstream_closed", 429, "upstream_closed", 200]


def test_an_open_circuit_holds_back_only_the_run_that_is_bound_to_it(api, spare, postern, pair, store):
    postern.start(store=store, connections=pair(circuit=BRITTLE, idempotent=True, redeliverMs=[1]))
    api.always(answer(503))
    bound = submit(postern)
    bound.wait_for("queued", waitingFor="circuit", boundTo="api")
    spare.always(answer(201, headers={"Location": "/v2/orders/7"}))
    runs = [submit(postern) for _ in range(5)]
    assert [run.outcome() for run in runs] == [("done", 201)] * 5
    assert (len(api.requests), len(spare.requests), asked(runs[0])) == (1, 5, [("spare", 201)])
    response = runs[0].response()
    assert answerer(response) == "spare" and response.headers["Location"].endswith("/spare/orders/7")
    waited = postern.post("/api/orders", headers={"Prefer": "respond-async, wait=10"})
    assert answerer(waited) == "spare" and waited.headers["Location"].endswith("/spare/orders/7")


def test_a_lent_list_gets_its_runs_past_an_open_circuit(api, spare, postern, pair, tmp_path):
    functions = {name: {"connection": "api", "method": "POST", "path": f"/{name}", "fallback": ["spare"]}
                 for name in ("chat", "embed")}
    postern.start(store=str(tmp_path / "store"), connections=pair(circuit=BRITTLE, fallback=[]), functions=functions)
    api.script(answer(503))
    assert postern.get("/api/down").status == 503
    other = submit(postern)
    assert [submit(postern, target=f"/api/{name}").outcome() for name in functions] == [("done", 200)] * 2
    other.wait_for("queued", waitingFor="circuit", attempts=0)
    assert len(spare.requests) == 2


def test_a_repaired_run_that_may_have_fallen_back_waits_for_an_operator(api, spare, postern, pair, tmp_path):
    folder = tmp_path / "store"
    postern.start(store=folder, connections=pair({"idempotent": True}, idempotent=True))
    gate = Gate()
    api.script(held(gate, answer(429)))
    api.always(answer(200))
    spare.script(stall())
    run = submit(postern)
    api.wait_for(1)
    log = folder / "postern.db-wal"
    before_binding = log.stat().st_size
    gate.open()
    spare.wait_for(1)
    postern.kill()
    os.truncate(log, before_binding)
    assert "The log has lost some changes" in repair(folder)
    postern.restart()
    assert (run.outcome(), len(api.requests)) == (("failed", "outcome_unknown"), 1)
    assert postern.post("/_runs/replay").json()["replayed"] == 0
    run.replay()
    assert (run.outcome(), len(api.requests)) == (("done", 200), 2)


def test_each_round_goes_through_the_list_by_the_runs_own_schedule(api, spare, postern, pair, store):
    postern.start(store=store, connections=pair({"redeliverMs": []}, redeliverMs=[10]))
    api.always(answer(429))
    spare.always(answer(429))
    run = submit(postern)
    assert run.outcome() == ("failed", "unexpected_status")
    assert asked(run) == [("api", 429), ("spare", 429)] * 2
    assert "boundTo" not in run.show()


def test_a_paused_run_is_not_failed_by_its_fallback(api, spare, postern, pair, tmp_path):
    postern.start(store=str(tmp_path / "store"), connections=pair(pauseOn=[429], redeliverMs=[]))
    api.script(answer(429, headers={"Retry-After": 60}))
    spare.always(answer(429))
    run = submit(postern)
    run.wait_for("parked", waitingFor="pause")
    assert asked(run) == [("api", 429), ("spare", 429)]


def test_a_run_stays_with_its_fallback_through_a_crash_a_round_and_a_replay(api, spare, postern, pair, store):
    connections = pair({"idempotent": True}, idempotent=True, redeliverMs=[10])
    postern.start(store=store, connections=connections)
    api.script(answer(429))
    api.always(answer(200))
    spare.script(stall(), answer(503), answer(503))
    run = submit(postern)
    spare.wait_for(1)
    postern.kill()
    postern.start(store=store, connections=connections)
    run.wait_for("failed", boundTo="spare")
    run.replay()
    assert run.outcome() == ("done", 200)
    assert asked(run) == [("api", 429), ("spare", "outcome_unknown"), ("spare", 503), ("spare", 503), ("spare", 200)]
    assert len(api.requests) == 1


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_does_not_bind_a_run_that_was_only_throttled(api, postern, pair, tmp_path, idempotent, end):
    settings = {"store": str(tmp_path / "store"), "shutdown": {"graceMs": 0}}
    postern.start(connections=pair(retry={"times": 1}, idempotent=idempotent), **settings)
    api.always(answer(429, headers={"Retry-After": 20}))
    run = submit(postern)
    eventually(lambda: asked(run) == [("api", 429)])
    getattr(postern, end)()
    postern.start(connections=pair(idempotent=idempotent, redeliverMs=[]), **settings)
    assert run.outcome() == ("done", 200)
    story = run_postern("runs", "show", run.id, "--listen", postern.address)
    assert re.search("429 from api.*200 from spare", story.stdout, re.DOTALL), story


def test_a_run_waits_for_the_connection_that_it_is_bound_to(api, spare, postern, pair, store):
    postern.start(store=store, connections=pair())
    api.script(answer(429))
    spare.script(answer(503))
    run = submit(postern)
    run.wait_for("failed", boundTo="spare")
    unlisted = pair(fallback=[])
    postern.reload(store=store, connections={"api": unlisted["api"]})
    run.replay()
    run.wait_for("queued", waitingFor="connection")
    postern.reload(store=store, connections=unlisted)
    assert (run.outcome(), len(api.requests), len(spare.requests)) == (("done", 200), 1, 2)


def test_a_run_that_was_sent_before_it_had_a_fallback_stays_home(api, spare, postern, pair, store):
    postern.start(store=store, connections=pair(fallback=[], redeliverMs=[]))
    api.script(hang_up_after_request(), answer(429))
    run = submit(postern)
    run.wait_for("failed")
    postern.reload(store=store, connections=pair(redeliverMs=[]))
    run.replay()
    run.wait_for("failed", status=429, boundTo="api")
    assert spare.requests == []


@pytest.mark.full
def test_the_recipe_with_openais_sdk(api, spare, postern):
    [(_, text)] = code_blocks("docs/fallback.md", "An LLM API with a second key and region")
    [(_, program)] = code_blocks("docs/clients.md", "OpenAI")
    program = program.replace("const completion =", "const { data: completion, response } =")
    program = program.replace("messages });", "messages }).withResponse();")
    program += 'console.log(response.headers.get("postern-connection"));'
    settings = json.loads(text)
    for connection, mock in zip(settings["connections"].values(), (api, spare)):
        connection.update(mock.connection("/v1"))
    postern.start(env={"US_KEY": "sk-us", "EU_KEY": "sk-eu"}, **settings)
    api.script(answer(429, json={"error": {"type": "insufficient_quota"}}), answer(503))
    api.always(answer(503))
    spare.script(answer(json={"choices": [{"message": {"content": "Hi"}}]}))
    assert "localhost:7070" in program
    app = subprocess.run(["node", "--input-type=module", "-e", program.replace("localhost:7070", postern.address)],
                         cwd=ROOT / "integration/node", capture_output=True, text=True, timeout=PATIENCE)
    assert app.stdout == "Hi\neu\n", app.stderr
    assert [(request.target, request.headers["Authorization"]) for request in api.requests + spare.requests] == \
        [("/v1/chat/completions", f"Bearer sk-{region}") for region in ("us", "us", "eu")]
    assert (postern.get("/openai/files").status, len(spare.requests)) == (503, 1)
