"""Reaching an API through a real proxy, tinyproxy."""

import pytest

from harness import TRANSPORTS, answer, refusing_origin, reset


@pytest.mark.transports(*TRANSPORTS)
def test_a_call_goes_through_the_proxy_and_each_credential_to_its_own_place(api, postern, proxy):
    api.script(answer(201, "made"))
    postern.start(api={"proxy": proxy.url, "auth": {"type": "bearer", "token": "t0ken"}},
                  env={"no_proxy": "*", "NO_PROXY": "*"})
    reply = postern.post("/api/a%2Fb?x=1", "body")
    assert (reply.status, reply.text) == (201, "made")
    request, = api.requests
    assert (request.target, request.body, request.authority) == ("/a%2Fb?x=1", b"body", api.address)
    assert request.headers["Authorization"] == "Bearer t0ken"
    assert "Proxy-Authorization" not in request.headers
    assert bool(request.stream) == api.http2
    line = f"POST {api.url}/a%2Fb?x=1" if api.transport == "http1" else f"CONNECT {api.address}"
    assert set(proxy.request_lines()) == {f"{line} HTTP/1.1"}


@pytest.mark.transports("https1", "h2")
def test_a_tunnel_is_pooled_and_never_shared_with_a_direct_connection(api, postern, proxy):
    postern.start(connections={"far": api.connection(proxy=proxy.url), "near": api.connection()})
    assert [postern.get(path).status for path in ("/far/", "/near/", "/far/")] == [200] * 3
    far, near, far_again = (request.connection for request in api.requests)
    assert far is far_again and far is not near


@pytest.mark.transports("https1", "h2")
def test_the_server_name_is_verified_through_a_tunnel(make_api, transport, authority, postern, proxy):
    api = make_api(transport, identity=authority.issue("inner", ["inner.test"]))
    postern.start(connections={"named": api.connection(proxy=proxy.url, tls={"serverName": "inner.test"}),
                               "unnamed": api.connection(proxy=proxy.url)})
    assert postern.get("/named/").status == 200
    assert postern.get("/unnamed/").fault == "tls_failed"
    assert set(proxy.request_lines()) == {f"CONNECT {api.address} HTTP/1.1"}


@pytest.mark.transports("https1", "h2")
@pytest.mark.parametrize("http", ["auto", "1.1"])
def test_a_refused_tunnel_sends_nothing_and_shows_no_password(api, postern, proxy, http):
    postern.start(api={"proxy": f"http://user:wrong-secret@{proxy.address}", "http": http})
    reply = postern.post("/api/", "body")
    assert (reply.fault, reply.attempts) == ("connect_failed", 4)
    assert proxy.address in reply.json()["detail"]
    assert "outcomeUnknown" not in reply.json()
    postern.log.wait_for("audit")
    assert "wrong-secret" not in reply.text + postern.log.text
    assert not api.connections


@pytest.mark.transports("http1")
def test_a_proxy_that_wants_a_password_is_not_taken_for_the_api(api, postern, proxy):
    postern.start(api={"proxy": f"http://{proxy.address}"})
    reply = postern.post("/api/", "body")
    assert reply.fault == "connect_failed"
    assert proxy.address in reply.json()["detail"] and "407" in reply.json()["detail"]
    assert "outcomeUnknown" not in reply.json()
    assert not api.connections


def test_a_proxy_that_is_down_is_named_and_not_bypassed(api, postern):
    with refusing_origin() as down:
        postern.start(api={"proxy": down.url})
        reply = postern.get("/api/")
    assert reply.fault == "connect_failed"
    assert down.address in reply.json()["detail"]
    assert not api.connections


@pytest.mark.transports("https1", "h2")
def test_a_post_lost_in_a_tunnel_is_not_resent(api, postern, proxy):
    api.script(answer(), reset())
    postern.start(api={"proxy": proxy.url})
    postern.get("/api/warm")
    assert postern.post("/api/charges", "amount=5").json()["outcomeUnknown"]
    assert len(api.requests) == 2


def test_a_token_request_goes_through_the_proxy_too(make_api, make_issuer, postern, proxy):
    api, issuer = make_api("h2"), make_issuer()
    postern.start(connections={"api": api.connection(proxy=proxy.url, auth=issuer.auth())})
    assert postern.get("/api/").status == 200
    assert proxy.request_lines()[0].startswith(f"POST {issuer.url}/")


@pytest.mark.transports(*TRANSPORTS)
def test_proxy_variables_are_never_read(api, postern, proxy):
    names = ("http_proxy", "https_proxy", "all_proxy", "HTTPS_PROXY", "ALL_PROXY")
    postern.start(env={**dict.fromkeys(names, proxy.url), "no_proxy": "", "NO_PROXY": ""})
    assert postern.get("/api/").status == 200
    assert not proxy.request_lines()
