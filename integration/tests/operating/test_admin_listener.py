"""The admin listener tells how things stand, shows nothing private, and changes nothing."""

import signal

import psutil
import pytest

from harness import Gate, answer, eventually, hang_up_after_request, held, refusing_origin
from harness.runs import submit

pytestmark = pytest.mark.transports("http1")


def connections(postern, target="/status"):
    return {each["name"]: each for each in postern.admin(target).json()["connections"]}


def test_probes_do_not_depend_on_any_api(api, postern):
    api.always(answer(503))
    postern.start(api={"circuit": {"failures": 1}})
    postern.get("/api/x")
    assert postern.get("/api/x").fault == "circuit_open"
    assert [postern.admin(target).status for target in ("/healthz", "/readyz", "/readyz?verbose")] == [200] * 3


def test_a_stopping_postern_is_alive_but_not_ready(api, postern):
    gate = Gate()
    api.script(held(gate))
    postern.start(shutdown={"graceMs": 20000})
    call = postern.begin("GET", "/api/x")
    api.wait_for(1)
    postern.signal(signal.SIGTERM)
    postern.log.wait_for("stopping")
    assert (postern.admin("/healthz").status, postern.admin("/readyz").status) == (200, 503)
    assert postern.admin("/status").json()["ready"] is False
    gate.open()
    assert call.reply().status == 200
    postern.wait_for_exit()


def test_status_says_which_api_fails_and_why(api, postern):
    api.handle(lambda request: answer(int(request.target[1:]), headers={"Retry-After": "600"}))
    with refusing_origin() as gone:
        postern.start(defaults={"retry": {"times": 0}}, connections={
            **dict.fromkeys(["good", "broken", "locked", "unused"], api.connection()),
            "gone": gone.connection(circuit={"failures": 1}),
            "throttled": api.connection(pauseOn=[429], pauseScope="connection", circuit=False),
        })
        for target in "/good/200", "/good/404", "/broken/503", "/locked/401", "/gone/x", "/gone/x", "/throttled/429":
            postern.get(target)

    shown = connections(postern)
    assert {name: (each["health"], (each["lastFailure"] or {}).get("outcome")) for name, each in shown.items()} == {
        "good": ("healthy", None), "unused": ("idle", None), "broken": ("failing", 503), "locked": ("failing", 401),
        "gone": ("down", "connect_failed"), "throttled": ("paused", 429),
    }
    assert "refused" in shown["gone"]["lastFailure"]["detail"].lower()
    assert shown["gone"]["circuit"]["state"] == "open"
    assert shown["gone"]["total"] == {"calls": 2, "failures": 1, "refused": 1, "asks": 1, "repeats": 0}
    assert shown["throttled"]["circuit"] is None


def test_an_unexpected_status_is_named(api, postern):
    postern.start(api={"expect": [200]})
    for status in 401, 404, 501:
        api.script(answer(status))
        postern.get("/api/x")
        failure = connections(postern)["api"]["lastFailure"]
        assert (failure["outcome"], failure["detail"]) == ("unexpected_status", f"The API answered {status}")


def test_a_full_window_is_a_cause_too(api, postern):
    postern.start(environments={"default": {"window": {"limit": 1, "ms": 600000}}})
    assert [postern.get("/api/x").fault for _ in range(2)] == [None, "window_full"]
    window = postern.admin("/status").json()["environments"][0]["window"]
    assert (window["used"], window["limit"]) == (1, 1) and window["fullForMs"] > 0
    assert connections(postern)["api"]["lastRefusal"]["outcome"] == "window_full"


def test_history_holds_each_call_once(api, postern):
    api.script(answer(200), answer(501), answer(200))
    for _ in range(3):
        postern.get("/api/x")
    minutes = connections(postern, "/status?history")["api"]["history"]
    assert [sum(column) for column in zip(*minutes)][1:3] == [3, 1]


def test_nothing_private_is_shown(api, issuer, postern, store):
    issuer.script(answer(400, json={"error": "invalid_client", "error_description": "private-description"}))
    api.script(answer(501, "private-answer", {"X-Note": "private-header"}), hang_up_after_request())
    token = {"Postern-Token": "private-client-token", "Idempotency-Key": "private-key"}
    postern.start(store=store, clientToken="private-client-token", connections={
        "fixed": api.connection("/private-base", auth={"type": "bearer", "token": "private-token"},
                                query={"key": "private-query"}),
        "granted": api.connection(auth=issuer.auth(clientSecret="private-secret", tokenUrl=f"{issuer.url}/private")),
    })
    for name in "fixed", "fixed", "granted", "private-name":
        assert postern.post(f"/{name}/private-path?private=1", "private-body", token).status >= 421
    submit(postern, target="/fixed/private-path", body="private-body", headers=token)

    assert "invalid_client" in connections(postern)["granted"]["lastFailure"]["detail"]
    for target in "/", "/status", "/status?history", "/metrics":
        assert "private" not in postern.admin(target).text


def test_it_only_reads_and_reaches_no_api(api, postern, store):
    postern.start(store=store)
    admin = postern.admin_address
    for method in "POST", "PUT", "DELETE":
        reply = postern.request(method, "/status", to=admin)
        assert (reply.status, reply.headers["Allow"]) == (405, "GET, HEAD")
    assert postern.post("/status", "a body", to=admin).status >= 400
    for target in "/api/x", "/_runs", "/_audit", "/../page.js", "/page.js/":
        assert postern.admin(target).status == 404
    assert postern.head("/metrics", to=admin).status == 200
    assert api.requests == []


@pytest.mark.parametrize("query", ["a&" * 500, "a&" * 5000, "a" * 30_000 + "&a" * 100], ids=["500", "5000", "long"])
def test_a_query_with_too_many_parameters_is_not_left_waiting(api, postern, query):
    process = psutil.Process(postern.start().process.pid)
    descriptors = process.num_fds()
    assert postern.begin("GET", f"/status?{query}", to=postern.admin_address).rest() == b""
    eventually(lambda: process.num_fds() <= descriptors)
    assert postern.admin("/status?" + "a&" * 100).status == 200


def test_the_page_allows_nothing_from_outside(api, postern):
    page = postern.admin("/")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    sources = {word for rule in page.headers["Content-Security-Policy"].split(";") for word in rule.split()[1:]}
    assert sources == {"'none'", "'self'"}
