"""What a tenant's URL may reach. Every address here is loopback, and every name is from the test's own file."""

import subprocess

import psutil
import pytest

from harness import answer, eventually
from harness.runs import submit

from .shops import add, plain_http, settings, value

# Stands in for the resolver, and asks nobody. $HOSTS has lines of an address and a name. Names that begin with
# "slow" never resolve.
RESOLVER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints, struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    while (strncmp(name, "slow", 4) == 0)
        pause();
    struct addrinfo numeric = *hints, **end = found;
    numeric.ai_flags |= AI_NUMERICHOST;
    char address[64], listed[64];
    FILE *hosts = fopen(getenv("HOSTS"), "r");
    while (fscanf(hosts, "%63s %63s", address, listed) == 2)
        if (strcmp(listed, name) == 0 && real(address, port, &numeric, end) == 0)
            end = &(*end)->ai_next;
    fclose(hosts);
    return end != found ? 0 : real(name, port, &numeric, found);
}
"""

# The part of loopback that these tests open. Mocks are on 127.0.0.1 unless they are put here.
OPEN = "127.0.0.2"
NARROW = {"tenants": {"networks": [OPEN]}}


class Hosts:
    def __init__(self, library, path):
        self.path = path
        self.env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0", "HOSTS": str(path)}
        self.set()

    def set(self, *addresses):
        """Those of hooks.test."""
        self.path.write_text("".join(f"{address} hooks.test\n" for address in addresses))


@pytest.fixture(scope="module")
def resolver(tmp_path_factory):
    library = tmp_path_factory.mktemp("resolver") / "resolver.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=RESOLVER, text=True, check=True)
    return library


@pytest.fixture
def hosts(resolver, tmp_path):
    return Hosts(resolver, tmp_path / "hosts")


def named(port):
    return f"http://hooks.test:{port}"


def port_of(address):
    return address.rpartition(":")[2]


@plain_http
def test_an_address_is_refused_at_put_however_it_is_written(api, postern, folder):
    postern.start(**settings(folder, NARROW))
    for host in "127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "127.0.0.1.", "[::1]", "[::ffff:127.0.0.1]":
        reply = postern.put("/_tenants/shop/acme", json={"url": f"http://{host}:{api.port}", "token": "t"})
        assert (reply.fault, '"url" names a loopback address' in reply.json()["detail"]) == ("bad_request", True), host
    assert postern.get("/_tenants/shop").json()["tenants"] == []


@plain_http
def test_a_name_that_changes_its_address_after_put_is_not_dialled(api, postern, folder, hosts):
    hosts.set(OPEN)
    postern.start(env=hosts.env, **settings(folder, NARROW))
    add(postern, api, "acme", url=named(api.port))
    hosts.set("127.0.0.1")
    reply = postern.post("/shop@acme/")
    assert (reply.status, reply.fault, reply.attempts) == (502, "forbidden_address", 1)
    assert "outcomeUnknown" not in reply.json() and "127.0.0.1" not in reply.text
    shown = submit(postern, target="/shop@acme/").end()
    assert (shown["state"], shown["fault"], shown["attempts"]) == ("failed", "forbidden_address", 1)
    assert not api.connections


@pytest.mark.transports("http1", "h2c")
def test_no_pooled_connection_gets_round_the_guard(api, postern, folder, hosts):
    hosts.set("127.0.0.1")
    http = {"http": "2" if api.http2 else "1.1"}
    wide = settings(folder, http)["connections"]["shop"]
    postern.start(env=hosts.env, **settings(folder, NARROW | http,
                                            connections={"plain": {"baseUrl": named(api.port), **http}, "wide": wide}))
    add(postern, api, "acme", url=named(api.port))
    assert postern.put("/_tenants/wide/acme", json={"url": named(api.port), "token": "t"}).status == 201
    assert [postern.get(path).fault for path in ("/plain/", "/wide@acme/", "/shop@acme/")] == [
        None, None, "forbidden_address"]
    postern.reload(**settings(folder, connections={"wide": wide | NARROW}))
    assert postern.get("/wide@acme/").fault == "forbidden_address"
    assert len(api.requests) == 2


@plain_http
def test_only_the_open_addresses_of_a_name_are_dialled(api, make_api, postern, folder, hosts):
    beside = make_api(host=OPEN, port=api.port)
    hosts.set("127.0.0.1", OPEN)
    postern.start(env=hosts.env, **settings(folder, NARROW))
    add(postern, api, "acme", url=named(api.port))
    assert postern.get("/shop@acme/").status == 200
    assert (len(beside.requests), api.connections) == (1, [])


@plain_http
def test_no_network_opens_posterns_own_listeners(api, postern, folder, hosts):
    hosts.set("127.0.0.1", "::ffff:127.0.0.1")
    postern.start(env=hosts.env, admin="0.0.0.0:0", **settings(folder))
    for address in postern.address, postern.admin_address, f"{OPEN}:{port_of(postern.admin_address)}":
        reply = postern.put("/_tenants/shop/acme", json={"url": f"http://{address}", "token": "t"})
        assert "own listeners" in reply.json()["detail"]
        add(postern, api, "acme", url=named(port_of(address)))
        reply = postern.get("/shop@acme/status")
        assert (reply.fault, "own listeners" in reply.json()["detail"]) == ("forbidden_address", True)


@pytest.mark.transports("http1", "h2")
def test_a_proxy_is_given_the_address_that_was_checked(transport, make_api, authority, postern, folder, hosts, proxy):
    api = make_api(transport, identity=authority.issue("hooks", ["hooks.test"]))
    closed = make_api(host="127.0.0.4", port=api.port)
    refusing = make_api(host="127.0.0.3", port=api.port, listening=False)
    hosts.set(closed.host, refusing.host, api.host)
    shop = {"proxy": proxy.url, "tls": {"ca": authority.path}, "tenants": {"networks": ["127.0.0.0/30"]}}
    postern.start(env=hosts.env, **settings(folder, shop))
    add(postern, api, "acme", url=api.url.replace("127.0.0.1", "hooks.test"))
    assert postern.get("/shop@acme/").attempts == 1
    assert api.requests[0].authority == f"hooks.test:{api.port}"
    hosts.path.write_text(f"{closed.host} other.test")
    add(postern, api, "other", url=f"http://other.test:{closed.port}")
    assert postern.get("/shop@other/").fault == "forbidden_address"
    assert proxy.request_lines() == [f"CONNECT 127.0.0.{last}:{api.port} HTTP/1.1" for last in (3, 1)]


@plain_http
def test_a_tenants_token_url_is_guarded_and_the_operators_url_is_not(api, make_issuer, postern, folder, hosts):
    hosts.set("127.0.0.1")
    closed, opened = make_issuer(), make_issuer(host=OPEN)
    auth = opened.auth(tokenUrl=value("url"), clientSecret=value("token"))
    postern.start(env=hosts.env, **settings(folder, NARROW | {"baseUrl": api.url, "auth": auth}))
    assert postern.put("/_tenants/shop/acme", json={"url": closed.url, "token": "t"}).fault == "bad_request"
    add(postern, api, "acme", url=named(closed.port))
    reply = postern.get("/shop@acme/")
    assert (reply.fault, reply.attempts, closed.connections) == ("forbidden_address", 1, [])
    add(postern, api, "acme", url=opened.url)
    assert postern.get("/shop@acme/").status == 200


@plain_http
@pytest.mark.parametrize("leads_on", ["Location", "Link"])
def test_a_page_cannot_lead_to_a_closed_address(api, make_api, postern, folder, leads_on):
    opened = make_api(host=OPEN)
    opened.script(answer(302, "", {"Location": api.url}) if leads_on == "Location" else
                  answer(200, headers={"Link": f'<{api.url}>; rel="next"'}, json=[1]))
    function = {"connection": "shop", "method": "GET", "path": "/", "paginate": {"type": "link"}}
    postern.start(**settings(folder, NARROW, functions={"all": function}))
    add(postern, opened, "acme")
    assert submit(postern, "GET", "/_fn/all", headers={"Postern-Tenant": "acme"}).end()["state"] == "failed"
    assert (len(opened.requests), api.connections) == (1, [])


def together(postern, requests):
    """The replies to many requests, each a method, a target and JSON or None. A hundred are sent at once."""
    callers = [postern.connect() for _ in range(min(len(requests), 100))]
    for start in range(0, len(requests), len(callers)):
        sent = [caller.send(method, target, json=body)
                for caller, (method, target, body) in zip(callers, requests[start:])]
        yield from [caller.reply() for caller in sent]
    for caller in callers:
        caller.close()


def put_each(postern, urls):
    """Adds the tenants t0, t1 and so on."""
    requests = [("PUT", f"/_tenants/shop/t{number}", {"url": url, "token": "t"}) for number, url in enumerate(urls)]
    assert {reply.status for reply in together(postern, requests)} == {201}


@plain_http
def test_slow_names_take_a_bounded_number_of_threads_and_hold_up_no_other(api, postern, folder, hosts):
    hosts.set("127.0.0.1")
    shop = {"connectTimeoutMs": 1, "retry": {"times": 0}}
    patient = {"connection": "shop", "method": "GET", "path": "/patient", "connectTimeoutMs": 30_000}
    postern.start(env=hosts.env, **settings(folder, shop, functions={"patient": patient}))
    threads = psutil.Process(postern.process.pid).num_threads
    put_each(postern, [f"http://slow{number}.test" for number in range(1400)])
    add(postern, api, "acme", url=named(api.port))
    before = threads()

    def call(numbers):
        replies = together(postern, [("GET", f"/shop@t{number}/", None) for number in numbers])
        assert {reply.fault for reply in replies} == {"connect_timeout"}

    call(range(1000))
    eventually(lambda: threads() >= before + 1000)
    assert postern.get("/shop@acme/patient").status == 200
    call(range(1000, 1400))
    assert threads() <= before + 1280


@plain_http
def test_idle_connections_make_way_for_new_origins(api, postern, folder, hosts):
    hosts.path.write_text("".join(f"127.0.0.1 t{number}.test\n" for number in range(100)))
    postern.start(env=hosts.env, wrapper=["prlimit", "--nofile=256"], **settings(folder))
    put_each(postern, [f"http://t{number}.test:{api.port}" for number in range(100)])
    assert {postern.get(f"/shop@t{number}/").attempts for number in range(100)} == {1}
    assert len(api.connections) == 100
    eventually(lambda: sum(each.raddr[1:] == (api.port,) for each in psutil.Process(postern.process.pid).connections())
               <= 256 // 4)
