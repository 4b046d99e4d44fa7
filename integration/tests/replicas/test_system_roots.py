"""`sslrootcert=system` means what libpq 16 says, whichever libpq is installed."""

import pytest

from harness import eventually, run_postern
from harness.certificates import Authority
from harness.postgres import USER, Cluster
from harness.runs import submit

from .fleet import on_postgresql

pytestmark = on_postgresql


@pytest.fixture(scope="module")
def server(authority):
    """Its certificate is for `localhost` alone. It takes plain connections too, so a refusal is the client's."""
    with Cluster(certificate=authority.issue("database", hosts=["localhost"])) as running:
        yield running


@pytest.fixture
def url(server, cleanup):
    with server.new_store() as store, cleanup:
        yield store.replace("127.0.0.1", "localhost")


@pytest.fixture
def trusting(authority):
    return {"SSL_CERT_FILE": authority.path}


def assert_connected_by_tls(postern, server):
    assert submit(postern).outcome() == ("done", 200)
    assert server.sql(f"SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = '{USER}'"
                      " AND state IS NOT NULL") == ["t"]


def assert_not_connected(postern, cause):
    eventually(lambda: cause in postern.get("/_runs").json().get("detail", ""))
    assert postern.post("/api/x", headers={"Prefer": "respond-async"}).fault == "store_unavailable"


each_spelling = pytest.mark.parametrize("query, variables", [
    ("?sslrootcert=system", {}),
    ("?sslmode=verify-full&sslrootcert=system", {}),
    ("", {"PGSSLROOTCERT": "system"}),
    ("?service=shop", {}),
])


@pytest.fixture
def services(tmp_path):
    (tmp_path / "services").write_text("[shop]\nsslrootcert=system\n")
    return {"PGSERVICEFILE": str(tmp_path / "services")}


@each_spelling
def test_a_server_that_the_system_trusts_is_used(api, postern, server, url, trusting, services, query, variables):
    assert_connected_by_tls(postern.start(store=url + query, env=trusting | services | variables), server)


@each_spelling
def test_a_certificate_for_another_name_is_refused(api, postern, url, trusting, services, query, variables):
    postern.start(store=url.replace("localhost", "127.0.0.1") + query, env=trusting | services | variables)
    assert_not_connected(postern, 'does not match host name "127.0.0.1"')


@each_spelling
def test_a_certificate_from_another_authority_is_refused(api, postern, url, services, query, variables):
    assert_not_connected(postern.start(store=url + query, env=services | variables), "certificate verify failed")


def test_a_server_without_tls_is_refused(api, postern, shared_store, trusting):
    postern.start(store=shared_store + "?sslrootcert=system", env=trusting)
    assert_not_connected(postern, "server does not support SSL")


def test_a_file_in_the_url_wins_over_the_environment(api, postern, url, trusting, tmp_path):
    postern.start(store=f"{url}?sslmode=verify-full&sslrootcert={Authority(tmp_path / 'other', 'Other').path}",
                  env=trusting | {"PGSSLROOTCERT": "system"})
    assert_not_connected(postern, "certificate verify failed")


@pytest.mark.parametrize("mode", ["disable", "allow", "prefer", "require", "verify-ca"])
@pytest.mark.parametrize("in_url", [True, False])
def test_a_weaker_mode_stops_the_start(api, postern, url, trusting, mode, in_url):
    query, variables = (f"&sslmode={mode}", {}) if in_url else ("", {"PGSSLMODE": mode})
    postern.configure(store=f"{url}?sslrootcert=system{query}")
    result = run_postern("serve", "--config", postern.config_path, env=trusting | variables)
    assert result.returncode == 1
    assert all(words in result.stderr for words in (mode, "sslrootcert=system", "verify-full")), result.stderr
