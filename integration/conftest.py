"""The fixtures of the integration tests. README.md shows how to use them."""

import contextlib
import functools
import itertools
import pathlib
import resource

import pytest

from harness import Authority, Cluster, Issuer, MockApi, Postern, Relay, is_shared, run_httpbin, run_nginx
from harness.folder import opened
from harness.proxy import start_proxy

DEFAULT_TRANSPORTS = ("http1", "h2")


def pytest_configure():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def pytest_generate_tests(metafunc):
    if "transport" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("transports")
        metafunc.parametrize("transport", marker.args if marker else DEFAULT_TRANSPORTS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs PostgreSQL and lacks the mark would fail only on a system without it."""
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker(pytest.mark.full)


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """The certificate authority behind every mock's TLS."""
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def make_api(authority, cleanup):
    """Makes mock APIs: `make_api("h2", max_streams=5)`. See MockApi for the options."""
    def make(transport="http1", **options):
        return cleanup.enter_context(MockApi(transport, authority, **options))
    return make


@pytest.fixture
def api(make_api, transport):
    """A mock API. The test runs once for each transport."""
    return make_api(transport)


@pytest.fixture
def make_issuer(authority, cleanup):
    def make(transport="http1", **options):
        return cleanup.enter_context(Issuer(transport, authority, **options))
    return make


@pytest.fixture
def issuer(make_issuer):
    """A mock OAuth issuer on plain HTTP/1.1."""
    return make_issuer()


@pytest.fixture
def make_postern(request, tmp_path, cleanup):
    """Makes Postern processes, not yet started. Each must exit cleanly when the test ends."""
    default_api = request.getfixturevalue("api") if "api" in request.fixturenames else None
    numbers = itertools.count(1)

    def make():
        return cleanup.enter_context(Postern(tmp_path / f"postern-{next(numbers)}", default_api))
    return make


@pytest.fixture
def postern(make_postern):
    """One Postern. Its first call starts it with the defaults, unless the test already has."""
    return make_postern()


@pytest.fixture(scope="session")
def cluster():
    """A PostgreSQL server. Each worker has its own, so a test may stop or freeze it."""
    with Cluster() as running:
        yield running


@pytest.fixture
def shared_store(cluster, cleanup):
    """The URL of a new, empty PostgreSQL store. It is dropped after the test's Posterns have stopped."""
    with cluster.new_store() as url, cleanup:
        yield url


@pytest.fixture
def relay(cluster, shared_store, cleanup):
    """The way from one replica to the database: `store=relay.reroute(shared_store)`."""
    return cleanup.enter_context(Relay(cluster.port))


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def store(request, tmp_path):
    """A value for the `store` setting that names a new, empty store. The test runs on both kinds."""
    if request.param == "postgresql":
        return request.getfixturevalue("shared_store")
    folder = tmp_path / "store"
    folder.mkdir(mode=0o700)
    return str(folder)


@pytest.fixture
def store_contents(request, store):
    """A function that gives all the bytes in the `store`."""
    if is_shared(store):
        return functools.partial(request.getfixturevalue("cluster").dump, store)
    return lambda: b"".join(path.read_bytes() for path in pathlib.Path(store).iterdir())


@pytest.fixture
def store_sql(request, store):
    """A function that runs a statement in the `store`, and gives its rows as lines with `|` between columns. A folder's
    Postern must be stopped."""
    if is_shared(store):
        cluster = request.getfixturevalue("cluster")
        return lambda statement: cluster.sql(f"SET search_path = postern; {statement}", store)

    def run(statement):
        with opened(store) as database:
            return ["|".join(map(str, row)) for row in database.execute(statement)]
    return run


@pytest.fixture
def make_nginx(authority, tmp_path, cleanup):
    """Starts nginx: `make_nginx("h2", "location / { return 204; }")`."""
    numbers = itertools.count(1)

    def make(transport, directives):
        folder = tmp_path / f"nginx-{next(numbers)}"
        return cleanup.enter_context(run_nginx(folder, transport, authority, directives))
    return make


@pytest.fixture(scope="session")
def httpbin():
    with run_httpbin() as origin:
        yield origin


@pytest.fixture
def proxy(tmp_path, cleanup):
    """An outbound proxy: its `url`, and the `request_lines()` that it has had."""
    return start_proxy(tmp_path, cleanup)
