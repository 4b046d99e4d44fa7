"""Real clients, pointed at Postern by the lines in docs/clients.md."""

import json
import re
import subprocess
import sys

import pytest
import requests

from harness import PATIENCE, Gate, answer, hang_up_after_request, reset_stream, stream
from harness.manual import code_blocks, recipes
from harness.postern import ROOT

pytestmark = [pytest.mark.full, pytest.mark.transports("h2")]

INTERPRETERS = {"sh": ["sh", "-c"], "python": [sys.executable, "-c"], "js": ["node", "--input-type=module", "--eval"]}
PLAIN = ["curl", "Python requests", "Node fetch"]
CLIENTS = [*PLAIN, "Stripe", "Anthropic", "OpenAI", "OpenAI, streaming", "Octokit"]
EVENTS = {"Content-Type": "text/event-stream"}
EXAMPLE = ROOT / "docker/examples/sdks.json"


def example(client):
    """Its language and code."""
    if client in PLAIN:
        return code_blocks("docs/clients.md", "Plain clients")[PLAIN.index(client)]
    [(language, code)] = code_blocks("docs/clients.md", client.removesuffix(", streaming"))
    if client.endswith(", streaming"):
        code = code.replace("messages });", "messages, stream: true });").split("console.log")[0]
        code += "for await (const chunk of completion) console.log(chunk.choices[0].delta.content);"
    return language, code


@pytest.fixture
def run_example(postern, cleanup):
    """Starts a client's example."""
    def run(client, folder=ROOT / "integration/node", hosts=()):
        language, code = example(client)
        for written, real in {"localhost:7070": postern.address, **dict(hosts)}.items():
            code = code.replace(written, real)
        command = [*INTERPRETERS[language], code]
        process = cleanup.enter_context(subprocess.Popen(command, text=True, cwd=folder,
                                                         stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        cleanup.callback(process.kill)
        return process
    return run


@pytest.fixture
def start(api, postern, run_example):
    """The same, with the example configuration's APIs replaced by the mock, and their names as tokens."""
    connections = json.loads(EXAMPLE.read_text())["connections"] | {"crm": {"auth": {"type": "bearer"}}}
    for name, connection in connections.items():
        connection.update(api.connection("/v1" if name == "openai" else ""))
        connection["auth"]["token"] = name
    connections["stripe"]["listen"] = "127.0.0.1:0"
    connections["openai"]["retry"]["baseMs"] = 1  # or its repeats last half a minute
    postern.start(connections=connections)
    return run_example


def printed_by(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output


def complaint_of(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode != 0, output
    return output + errors


def delta(text):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n"


@pytest.mark.parametrize("client", PLAIN)
def test_plain_client_gets_the_answer_after_a_repeat(api, start, client):
    api.script(answer(503), answer(json={"name": "Ada"}))
    assert "Ada" in printed_by(start(client))
    last = api.wait_for(2)
    assert (last.target, last.headers["Authorization"]) == ("/contacts/1", "Bearer crm")


def test_stripe_post_is_repeated_under_one_key_and_a_file_goes_to_its_own_api(api, start):
    in_use = answer(409, json={"error": {"type": "idempotency_error", "code": "idempotency_key_in_use"}})
    api.script(hang_up_after_request(), in_use, answer(json={"id": "cus_1"}), answer(json={"id": "file_1"}))
    assert printed_by(start("Stripe")) == "cus_1 file_1\n"
    *asks, upload = api.requests
    assert {(ask.target, ask.body, ask.headers["Authorization"], ask.key) for ask in asks} == {
        ("/v1/customers", b"name=Ada", "Bearer stripe", asks[0].key)}
    assert (upload.target, upload.headers["Authorization"]) == ("/v1/files", "Bearer stripe-files")
    assert b"%PDF" in upload.body


def test_stripe_reaches_its_connections_own_listener(api, postern, start):
    options = re.search(r"`(\{ protocol: .*?\})`", (ROOT / "docs/clients.md").read_text())[1]
    options = options.replace("7072", postern.address_of("stripe").split(":")[1])
    api.script(answer(json={"id": "cus_1"}))
    code = f'import Stripe from "stripe"; await new Stripe("any", {options}).customers.create();'
    subprocess.run([*INTERPRETERS["js"], code], cwd=ROOT / "integration/node", check=True, timeout=PATIENCE)
    assert api.wait_for(1).headers["Authorization"] == "Bearer stripe"


def test_anthropic_gets_its_message_after_an_overload(api, start):
    api.script(answer(529, json={"type": "error", "error": {"type": "overloaded_error"}}),
               answer(json={"content": [{"type": "text", "text": "Hi"}]}))
    assert printed_by(start("Anthropic")) == "Hi\n"
    last = api.wait_for(2)
    assert (last.target, last.headers.get_all("x-api-key")) == ("/v1/messages", ["anthropic"])


@pytest.mark.parametrize("recipe", ["Anthropic", "OpenAI"])
def test_the_example_has_the_recipes_settings(recipe):
    text = recipes()[recipe].read_text()
    assert json.loads(text)["connections"].items() <= json.loads(EXAMPLE.read_text())["connections"].items()


def test_openai_gets_its_completion_after_throttling_and_a_500(api, start):
    api.script(answer(429, headers={"Retry-After-Ms": 20}), answer(500),
               answer(json={"choices": [{"message": {"content": "Hi"}}]}))
    assert printed_by(start("OpenAI")) == "Hi\n"
    last = api.wait_for(3)
    assert (last.target, last.headers["Authorization"]) == ("/v1/chat/completions", "Bearer openai")


def test_openai_sees_each_event_before_the_next_is_sent(api, start):
    gate = Gate()
    api.script(stream(delta("Hel"), gate, delta("lo"), "data: [DONE]\n\n", headers=EVENTS))
    client = start("OpenAI, streaming")
    assert client.stdout.readline() == "Hel\n"
    gate.open()
    assert printed_by(client) == "lo\n"


def test_openai_takes_a_cut_stream_for_an_error(api, start):
    gate = Gate()
    api.script(stream(delta("Hel"), gate, headers=EVENTS, then=reset_stream()))
    client = start("OpenAI, streaming")
    assert client.stdout.readline() == "Hel\n"
    gate.open()
    assert "terminated" in complaint_of(client)


def test_octokit_pages_through_postern(api, start):
    link = {"Link": f'<{api.url}/repositories/1/issues?page=2>; rel="next"'}
    api.script(answer(json=[{"number": 1}, {"number": 2}], headers=link), answer(502), answer(json=[{"number": 3}]))
    assert printed_by(start("Octokit")) == "1 2 3\n"
    last = api.wait_for(3)
    assert (last.target, last.headers["Authorization"]) == ("/repositories/1/issues?page=2", "Bearer github")


@pytest.mark.parametrize("client", CLIENTS)
def test_fault_is_an_error_and_the_client_does_not_try_again(api, postern, start, client):
    api.always(hang_up_after_request())
    assert "502" in complaint_of(start(client))
    assert len(api.requests) == (6 if client.startswith("OpenAI") else 4)  # by each one's retry.times
    assert postern.log.wait_for("audit")["outcome"] == "upstream_closed"


def test_digest_needs_the_proxy_form(httpbin, postern, run_example, tmp_path):
    postern.start(connections={"files": httpbin.connection()})
    host = httpbin.url.removeprefix("http://")
    example = run_example("Cookies, WebDAV and Digest", tmp_path, {"files.example.com": host})
    assert json.loads(printed_by(example))["authenticated"]
    by_path = ["curl", "--silent", "--fail", "--digest", "--user", "ann:secret", "--cookie-jar", tmp_path / "other",
               f"{postern.url}/files/digest-auth/auth/ann/secret"]
    assert subprocess.run(by_path, timeout=PATIENCE, check=False).returncode == 22


@pytest.mark.parametrize("form, moved, cookie", [("proxy", 204, "a=1"), ("path", 400, "")])
def test_webdav_and_a_cookies_path_need_the_proxy_form(make_nginx, postern, form, moved, cookie):
    nginx = make_nginx("http1", 'dav_methods PUT MOVE; location /shop/ { add_header Set-Cookie "a=1; Path=/shop"; '
                                'return 200 "$http_cookie"; }')
    host = nginx.url.replace("127.0.0.1", "localhost")
    postern.start(connections={"files": {"baseUrl": host}})
    base = host if form == "proxy" else f"{postern.url}/files"
    with requests.Session() as client:
        client.trust_env = False
        client.proxies = {"http": postern.url} if form == "proxy" else {}
        assert "Postern-Id" in client.put(f"{base}/old", "text").headers
        assert client.request("MOVE", f"{base}/old", headers={"Destination": f"{base}/new"}).status_code == moved
        assert [client.get(f"{base}/shop/").text for _ in range(2)] == ["", cookie]
