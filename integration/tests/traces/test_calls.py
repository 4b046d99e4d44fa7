"""The spans of direct calls, and the trace that the API is told of."""

import base64

import pytest

from harness import Aborted, Gate, answer, cut, eventually, hang_up_after_request, held, refusing_origin, stall
from harness.metrics import Metrics
from harness.runs import submit

from aws.signatures import aws, signed_by

from .spans import CALLERS_SPAN, CLIENT, INTERNAL, SERVER, TRACE, TRACED, UNSAMPLED, flushed, outline

plain = pytest.mark.transports("http1")
MALFORMED = ["", "nonsense", f"00-{TRACE.upper()}-{CALLERS_SPAN}-01", f"00-{'0' * 32}-{CALLERS_SPAN}-01",
             f"00-{TRACE}-{'0' * 16}-01", f"ff-{TRACE}-{CALLERS_SPAN}-01", f"00-{TRACE}-{CALLERS_SPAN}-01-more"]


def own_trace(reply):
    return reply.headers["Postern-Id"].replace("-", "")


def test_a_call_its_asks_and_its_token_requests_form_one_tree(api, issuer, postern, collector, traces):
    api.script(answer(503), answer(401), answer(201))
    postern.start(api={"auth": issuer.auth()}, traces={**traces, "serviceName": "billing"})
    reply = postern.get("/api/orders/7?page=2", headers={**TRACED, "tracestate": "a=1,b=2"})
    call, token, first, second, renewal, third = spans = flushed(postern, collector)

    assert outline(spans) == [("GET /api/*", ["POST", "GET", "GET", "POST", "GET"])]
    assert (call.kind, call.trace, call.service, call.failed) == (SERVER, TRACE, "billing", False)
    assert call == {"http.request.method": "GET", "http.route": "/api/*", "url.path": "/api/orders/7",
                    "url.scheme": "http", "http.response.status_code": 201, "postern.connection": "api",
                    "postern.id": reply.headers["Postern-Id"]}
    assert call.waits == ["token", "server_error", "unauthorized", "token"]
    assert third == {"http.request.method": "GET", "server.address": api.url.split("/")[2].rpartition(":")[0],
                     "server.port": api.port, "url.full": f"{api.url}/orders/7", "postern.connection": "api",
                     "http.request.resend_count": 2, "http.response.status_code": 201}
    assert (first["error.type"], second["error.type"], "http.request.resend_count" in first) == ("503", "401", False)
    assert token["postern.token_request"] and {span.kind for span in spans[1:]} == {CLIENT}
    assert all(call.start <= span.start and span.end <= call.end for span in spans)
    assert [each.headers["traceparent"] for each in api.requests] == [ask.traceparent for ask in (first, second, third)]
    assert [each.headers["traceparent"] for each in issuer.requests] == [token.traceparent, renewal.traceparent]
    assert {each.headers["tracestate"] for each in api.requests} == {"a=1,b=2"}


@plain
def test_without_traces_headers_pass_as_they_are_and_the_log_names_the_trace(api, postern, store):
    api.always(answer(500))
    postern.start(store=store, log={"calls": True}, api={"retry": {"times": 0}, "circuit": False})
    for sent in TRACED["traceparent"], "nonsense", None:
        reply = postern.get("/api/x", headers={"tracestate": "a=1", **({"traceparent": sent} if sent else {})})
        assert (api.requests[-1].headers.get("traceparent"), api.requests[-1].headers["tracestate"]) == (sent, "a=1")
        for event in "call", "audit":
            line = postern.log.wait_for(event, id=reply.headers["Postern-Id"])
            assert line["traceId"] == (TRACE if sent == TRACED["traceparent"] else own_trace(reply))
    refused = postern.get("/api/x", headers={**TRACED, "Postern-Order": "k"})
    assert postern.log.wait_for("audit", id=refused.headers["Postern-Id"])["traceId"] == TRACE
    logged = [line["traceId"] for line in postern.log.events("audit")]
    assert sorted(record["traceId"] for record in postern.restart().get("/_audit").rows()) == sorted(logged)


@plain
def test_lines_about_a_token_or_a_circuit_name_the_trace_that_caused_them(api, issuer, postern):
    issuer.always(answer(500))
    postern.start(api={"auth": issuer.auth(), "retry": {"times": 0}, "circuit": {"failures": 1}})
    postern.get("/api/x", headers=TRACED)
    assert {postern.log.wait_for(event)["traceId"] for event in ("token_request_failed", "circuit_opened")} == {TRACE}


@plain
def test_a_malformed_traceparent_starts_a_new_trace_without_its_tracestate(api, postern, collector, traces):
    postern.start(traces=traces)
    fields = [[("traceparent", value)] for value in MALFORMED] + [[], [*TRACED.items()] * 2]
    replies = [postern.get("/api/x", headers=[*each, ("tracestate", "a=1")]) for each in fields]
    spans = flushed(postern, collector)
    for reply, request in zip(replies, api.requests, strict=True):
        own = [span for span in spans if span.trace == own_trace(reply)]
        assert outline(own, None) == [("GET /api/*", ["GET"])]
        assert request.headers["traceparent"] == own[1].traceparent and "tracestate" not in request.headers


@plain
def test_a_later_version_is_understood_and_unknown_flags_are_cleared(api, postern, collector, traces):
    postern.start(traces=traces)
    postern.get("/api/x", headers={"TraceParent": f"cc-{TRACE}-{CALLERS_SPAN}-ff-more"})
    _, ask = flushed(postern, collector)
    assert api.requests[0].headers["traceparent"] == f"00-{TRACE}-{ask.id}-03"


@plain
@pytest.mark.parametrize("sample", [0, 1])
def test_the_callers_decision_wins_over_sample(api, postern, collector, traces, sample):
    postern.start(traces={**traces, "sample": sample})
    for name, headers in {"yes": TRACED, "no": UNSAMPLED, "none": {}, "bad": {"traceparent": "x"}}.items():
        postern.get(f"/api/{name}", headers=headers)
    paths = [span["url.path"] for span in flushed(postern, collector) if span.kind == SERVER]
    assert paths == ["/api/yes", "/api/none", "/api/bad"][:3 if sample else 1]
    told = [request.headers.get("traceparent") for request in api.requests]
    assert told[1] == UNSAMPLED["traceparent"] and (sample or told[2:] == [None, None])


@plain
def test_a_share_of_calls_is_drawn_by_their_ids(api, postern, collector, traces):
    postern.start(traces={**traces, "sample": {"env": "SAMPLE"}}, env={"SAMPLE": "0.25"})
    ids = [own_trace(postern.get("/api/x")) for _ in range(60)]
    assert {span.trace for span in flushed(postern, collector)} == {each for each in ids if each[-8] in "0123"}


def test_signatures_hold_and_the_traceparent_is_never_doubled(api, postern, collector, traces):
    postern.start(traces=traces, api={"auth": aws("lambda"), "headers": {"Traceparent": UNSAMPLED["traceparent"]},
                                      "sign": {"secret": "whsec_" + base64.b64encode(bytes(32)).decode()}})
    for size in 10, 100_000:
        api.script(answer(500))
        postern.put("/api/hook", "x" * size, TRACED)
    asks = [span for span in flushed(postern, collector) if span.kind == CLIENT]
    for ask, request in zip(asks, api.requests, strict=True):
        assert signed_by(request) and "traceparent" not in request.headers["Authorization"]
        assert request.headers["traceparent"] == ask.traceparent and request.headers["webhook-signature"]


@plain
def test_faults_cuts_and_refusals_are_shown_where_they_happened(api, postern, collector, traces):
    api.script(hang_up_after_request(), cut("x" * 100_000, length=200_000), answer(404), answer(json={"ok": False}))
    postern.start(traces=traces, api={"treat": [{"at": "/ok", "is": False, "as": 400}]})
    assert postern.post("/api/lost").fault == "upstream_closed"
    with pytest.raises(Aborted):
        postern.get("/api/cut")
    postern.request("PURGE", "/api/missing")
    postern.get("/api/treated")
    assert postern.get("/api/refused", headers={"Postern-Order": "k"}).fault == "bad_request"
    spans = flushed(postern, collector)
    assert [(span.name, span.get("http.response.status_code"), span.get("error.type")) for span in spans] == [
        ("POST /api/*", 502, "upstream_closed"), ("POST", None, "upstream_closed"),
        ("GET /api/*", 200, "upstream_closed"), ("GET", 200, "upstream_closed"),
        ("HTTP /api/*", 404, None), ("HTTP", 404, "404"),
        ("GET /api/*", 200, None), ("GET", 200, "400"),
        ("GET /api/*", 400, None)]
    assert spans[0].message == postern.log.wait_for("audit", path="/lost")["detail"]
    assert (spans[5]["http.request.method"], spans[5]["http.request.method_original"]) == ("_OTHER", "PURGE")
    assert (spans[7]["postern.treated_as"], spans[8]["postern.fault"]) == (400, "bad_request")


@plain
def test_a_caller_that_hangs_up_leaves_whole_spans(api, postern, collector, traces):
    api.script(stall())
    caller = postern.start(traces=traces).begin("GET", "/api/slow", headers=TRACED)
    api.wait_for(1)
    caller.close()
    spans = flushed(postern, collector)
    assert outline(spans) == [("GET /api/*", ["GET"])]
    assert all(span["postern.abandoned"] and not span.failed for span in spans)


@plain
def test_a_wait_in_the_queue_has_its_reason(api, postern, collector, traces):
    gate = Gate()
    api.script(held(gate))
    postern.start(traces=traces, api={"maxConnections": 1})
    first = postern.begin("GET", "/api/first")
    api.wait_for(1)
    second = postern.begin("GET", "/api/second", headers=TRACED)
    eventually(lambda: Metrics(postern).value("asks_queued"))
    gate.open()
    assert first.reply().status == second.reply().status == 200
    assert [span.waits for span in flushed(postern, collector) if span.kind == SERVER] == [[], ["max_connections"]]


@plain
def test_a_span_keeps_64_events(api, postern, collector, traces):
    api.always(answer(503))
    spares = {name: api.connection() for name in "abcde"}
    postern.start(traces=traces, defaults={"retry": {"times": 10, "baseMs": 1, "maxMs": 1}},
                  connections={"api": api.connection(fallback=list(spares)), **spares})
    postern.get("/api/x")
    call = flushed(postern, collector)[0]
    assert (len(call.events), call.dropped_events) == (64, 1)


@plain
def test_a_fallback_is_an_event_and_its_asks_name_it(api, postern, collector, traces):
    with refusing_origin() as down:
        postern.start(traces=traces, connections={"main": down.connection(fallback=["spare"], retry={"times": 0}),
                                                  "spare": api.connection()})
        assert postern.get("/main/x", headers=TRACED).status == 200
    call, first, second = flushed(postern, collector)
    assert call.events == [("fallback", {"postern.connection": "spare"})] and not call.failed
    assert (first["error.type"], first["server.port"]) == ("connect_failed", down.port)
    assert (second["postern.connection"], second.traceparent) == ("spare", api.requests[0].headers["traceparent"])


@plain
def test_a_walk_has_a_span_for_each_page_and_fails_with_one(api, postern, collector, traces):
    api.script(answer(json={"data": [1], "next": "a"}), answer(200, "not JSON"))
    postern.start(traces=traces, functions={"list": {
        "connection": "api", "method": "GET", "path": "/shops/{shop}/items",
        "paginate": {"type": "cursor", "items": "/data", "next": "/next", "param": "after"}}})
    with pytest.raises(Aborted):
        postern.get("/_fn/list?shop=7", headers=TRACED)
    spans = flushed(postern, collector)
    route = "/api/shops/{shop}/items"
    assert outline(spans) == [(f"GET {route}", [(f"page {route}", ["GET"])] * 2)]
    assert [span["postern.page"] for span in spans if span.kind == INTERNAL] == [1, 2]
    assert (spans[0]["postern.function"], spans[0]["error.type"]) == ("list", "paging_failed")


@plain
def test_planted_secrets_reach_no_span(api, issuer, postern, collector, traces, tmp_path):
    issuer.script(answer(500, json={"error": "server_error", "error_description": "bad PLANTED-client-secret"}))
    issuer.always(issuer.grant(access_token="PLANTED-access"))
    api.always(answer(500, "PLANTED-answer", {"Set-Cookie": "PLANTED-cookie"}))
    auth = issuer.auth(tokenUrl=f"{issuer.url}/PLANTED-path?k=PLANTED-query", clientSecret="PLANTED-client-secret")
    policy = {"retry": {"times": 1}, "redeliverMs": [], "expect": ["2xx"], "circuit": False}
    postern.start(
        traces={**traces, "headers": {"Authorization": "PLANTED-collector"}}, clientToken="PLANTED-client-token",
        store=tmp_path / "store", storeKey=base64.b64encode(bytes(range(32))).decode(),
        connections={"api": api.connection("/PLANTED-base", auth=auth, query={"key": "PLANTED-key"},
                                           headers={"X-Key": "PLANTED-header"}, **policy),
                     "shop": {"baseUrl": {"tenant": "url"}, "tenants": {"networks": ["127.0.0.0/8"]},
                              "allowPlaintext": True, **policy}})
    headers = {"Authorization": "Bearer PLANTED-client-token", "Cookie": "PLANTED-callers", **TRACED,
               "baggage": "k=PLANTED-baggage", "tracestate": "k=PLANTED-state"}
    url = f"{api.url}/PLANTED-hook?t=PLANTED-tenant"
    assert postern.put("/_tenants/shop/acme", json={"url": url}, headers=headers).status == 201
    for target in "/api/x?q=PLANTED-target", "/shop@acme?q=PLANTED-target":
        postern.put(target, "PLANTED-body", headers)
        run = submit(postern, "PUT", target, "PLANTED-body", headers, key="PLANTED-idempotency")
        postern.log.wait_for("audit", id=run.id)
    spans = flushed(postern, collector)
    assert {span.get("postern.tenant") for span in spans} == {None, "acme"}
    assert {span["url.full"] for span in spans if span.kind == CLIENT} == {
        f"{issuer.url}/REDACTED", f"{api.url}/REDACTED/x", f"{api.url}/REDACTED"}
    assert not any(b"PLANTED" in request.body for request in collector.requests)


@plain
def test_a_long_or_odd_path_stays_text_and_is_cut(api, postern, collector, traces):
    postern.start(traces=traces)
    for path in '/a"b', "/" + "x" * 20_000:
        assert postern.get("/api" + path).status == 200
    paths = [span["url.path"] for span in flushed(postern, collector) if span.kind == SERVER]
    assert paths == ['/api/a"b', "/api/" + "x" * 1023]
