"""The Dockerfile's image, run as its own user with no capabilities."""

import hashlib
import json
import os
import pathlib
import re
import shutil
import socket

import pytest

from containers import IMAGE_USER, ROOT, call, volume
from harness import answer, eventually
from harness.postgres import Cluster


@pytest.fixture
def configure(image, tmp_path, authority):
    """Mounts a configuration with these settings, a TMPDIR and a store."""
    def mount(**settings):
        folder = volume(tmp_path / "etc", files={"postern.json": json.dumps({"connections": {}, **settings})})
        shutil.copy(authority.path, folder / "ca.pem")
        image.mounts = {"/etc/postern": folder, "/tmp": volume(tmp_path / "spool"),
                        "/var/lib/postern": volume(tmp_path / "volume")}
    return mount


def connections(api):
    # By name, so that the image's resolver is needed too.
    return {"api": {"baseUrl": api.url.replace("127.0.0.1", "localhost"), "tls": {"ca": "ca.pem"}}}


@pytest.mark.transports("https1", "h2")
def test_delivers_a_call_as_its_own_user(image, configure, api):
    api.script(answer(503), answer(200, "delivered"))
    configure(connections=connections(api))
    image.start()
    assert call("GET", "/api/thing").text == "delivered"
    assert set(image.postern.uids()) == {IMAGE_USER}


def test_repeats_an_upload_of_100_mb(image, configure, make_api):
    api = make_api("https1", keep_bodies=False)
    api.script(answer(503), answer(201))
    configure(connections=connections(api))
    image.start()
    body = os.urandom(100_000_000)
    assert call("PUT", "/api/upload", body).status == 201
    assert [request.sha256 for request in api.requests] == [hashlib.sha256(body).hexdigest()] * 2


def test_a_run_outlives_the_container(image, configure, make_api):
    api = make_api("h2")
    api.script(answer(429, headers={"Retry-After": 3}))
    configure(connections=connections(api), store="/var/lib/postern", defaults={"profile": "event", "pauseOn": [429]})
    image.start()
    run = call("POST", "/api/orders", "42", {"Prefer": "respond-async"}).json()
    api.wait_for(1)
    image.stop()
    image.start()
    assert call("GET", f"/_runs/{run['id']}", headers={"Prefer": "wait=15"}).json()["state"] == "done"
    assert [(request.body, request.key) for request in api.requests] == [(b"42", run["idempotencyKey"])] * 2


def test_health_check_follows_the_process(image, configure, make_api):
    configure(connections=connections(make_api("h2")))
    assert not image.is_healthy()
    image.start()
    assert image.is_healthy()


def add_to_roots(image, authority):
    bundle = image.root / "etc/ssl/certs/ca-certificates.crt"
    assert bundle.read_text().count("BEGIN CERTIFICATE") > 100
    bundle.write_text(bundle.read_text() + pathlib.Path(authority.path).read_text())


def test_trusts_the_systems_roots(image, configure, make_api, authority):
    api = make_api("h2")
    add_to_roots(image, authority)
    configure(connections={"new": {"baseUrl": api.url}, "old": {"baseUrl": make_api("https1").url, "http": "1.1"}})
    image.start()
    assert [call("GET", target).status for target in ("/new/", "/old/")] == [200, 200]


def test_can_load_libpq(image):
    [loader], [libpq] = image.root.glob("lib*/ld-linux*"), image.root.glob("**/libpq.so.5")
    result = image.run(f"/{loader.relative_to(image.root)}", "--list", f"/{libpq.relative_to(image.root)}")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("host, trusted, refusal", [
    ("localhost", True, None),
    ("127.0.0.1", True, "does not match host name"),
    ("localhost", False, "certificate verify failed"),
])
def test_verifies_postgresql_by_the_systems_roots(image, configure, make_api, authority, cleanup, host, trusted,
                                                  refusal):
    server = cleanup.enter_context(Cluster(certificate=authority.issue("database", hosts=["localhost"])))
    store = cleanup.enter_context(server.new_store())
    if trusted:
        add_to_roots(image, authority)
    configure(connections=connections(make_api("h2")), store=store.replace("127.0.0.1", host) + "?sslrootcert=system")
    image.start()
    if refusal:
        eventually(lambda: refusal in call("GET", "/_runs").json().get("detail", ""))
    else:
        eventually(lambda: call("GET", "/_runs").status == 200)
        assert server.sql("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
                          " WHERE application_name = 'postern'") == ["t"]
    image.stop()


def test_is_small_and_its_user_can_write_only_what_is_mounted(image):
    """buildah cannot make the root read-only, but to this user it already is."""
    paths = [path for path in image.root.rglob("*") if not path.is_symlink()]
    assert sum(path.stat().st_size for path in paths) < 40_000_000
    assert [path for path in paths if path.stat().st_uid == IMAGE_USER] == [image.root / "var/lib/postern"]
    assert [path for path in paths if path.stat().st_mode & 0o022] == [image.root / "tmp"]


def test_names_a_volume_that_it_cannot_write(image, configure, make_api, tmp_path):
    configure(connections=connections(make_api("h2")), store="/var/lib/postern")
    image.mounts["/var/lib/postern"] = volume(tmp_path / "roots", owner=0)
    result = image.run()
    assert result.returncode == 1
    assert re.search("/var/lib/postern.*ermission denied", result.stderr), result.stderr


def test_names_a_missing_secret(image, configure):
    auth = {"type": "bearer", "token": {"file": "/run/secrets/postern/token"}}
    configure(connections={"api": {"baseUrl": "https://localhost", "auth": auth}})
    result = image.run()
    assert result.returncode == 2
    assert "/run/secrets/postern/token" in result.stderr


def test_names_a_port_in_use(image):
    with socket.create_server(("127.0.0.1", 7070)):
        result = image.run("postern", "serve", "--connect", "api=http://localhost:1")
    assert result.returncode == 1
    assert re.search("127.0.0.1:7070.*in use", result.stderr), result.stderr


@pytest.mark.parametrize("example", sorted(ROOT.glob("docker/examples/*.json")), ids=lambda path: path.stem)
def test_example_configuration_loads(image, example):
    image.mounts = {"/etc/postern/postern.json": example}
    for name in re.findall(r'"env": "(\w+)"', example.read_text()):
        image.environment[name] = "whsec_" + "c2VjcmV0" * 4
    result = image.run("postern", "check", "--config", "/etc/postern/postern.json")
    assert result.returncode == 0, result.stderr
