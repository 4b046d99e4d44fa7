"""A throwaway PostgreSQL cluster on loopback."""

import contextlib
import glob
import itertools
import os
import pathlib
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterator

from .certificates import Identity
from .waiting import PATIENCE, eventually

USER, PASSWORD = "app", "s3cret-of-the-store"

# Its processes may be killed, but its machine is not, so it need not wait for the disk.
QUICK = {"fsync": "off", "shared_buffers": "32MB", "deadlock_timeout": "100ms"}


def is_shared(store):
    return str(store).startswith(("postgresql://", "postgres://"))


def postgres_program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))
    return found[-1] if found else name


def as_unprivileged_user():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def reserve_port():
    """While it is held, the port goes to nobody who asks for any, and it refuses connections."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Cluster:
    """Use it in a `with`. USER has no rights but to the databases that are made for it. With a
    `certificate` it also takes TLS."""

    def __init__(self, settings: dict[str, str] | None = None, parent: str | None = None,
                 certificate: Identity | None = None) -> None:
        self._certificate = certificate
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="postern-cluster-", dir=parent))
        self._settings = QUICK if settings is None else settings
        self._identity = as_unprivileged_user()
        self._holder = reserve_port()
        self.port = self._holder.getsockname()[1]
        self._numbers = itertools.count(1)
        self._server = None

    def __enter__(self):
        if self._identity:
            os.chown(self.folder, self._identity["user"], self._identity["group"])
        subprocess.run([postgres_program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8",
                        "--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256", "data"],
                       cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._identity)
        if self._certificate:
            self._offer_tls(self._certificate)
        self.start()
        self.sql(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")
        return self

    def _offer_tls(self, certificate):
        """The server reads only a key that is its user's alone."""
        for source, name in (certificate.cert, "server.crt"), (certificate.key, "server.key"):
            copy = shutil.copy(source, self.folder / "data" / name)
            os.chmod(copy, 0o600)
            os.chown(copy, self._identity.get("user", -1), -1)
        self._settings = {**self._settings, "ssl": "on"}

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        self._holder.close()
        shutil.rmtree(self.folder)

    def start(self):
        """Does nothing if it is running."""
        if self._server:
            return
        settings = {"listen_addresses": "127.0.0.1", "port": self.port,
                    "unix_socket_directories": self.folder, **self._settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with open(self.folder / "log", "ab") as log:
            self._server = subprocess.Popen([postgres_program("postgres"), "-D", "data", *options],
                                            cwd=self.folder, stderr=log, **self._identity)
        eventually(self._is_ready, 3 * PATIENCE)

    def _is_ready(self):
        assert self._server.poll() is None, self.log()
        with contextlib.suppress(FileNotFoundError):
            return "ready" in (self.folder / "data/postmaster.pid").read_text().split()

    def stop(self, how=signal.SIGINT):
        """SIGINT is a clean shutdown, and SIGQUIT a crash."""
        if self._server:
            self._server.send_signal(how)
            self._server.wait(PATIENCE)
        self._server = None

    @contextlib.contextmanager
    def away(self, how=signal.SIGINT):
        self.stop(how)
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers."""
        pid = self._server.pid
        os.kill(pid, signal.SIGSTOP)
        children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        _signal_each(children, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal_each([*children, pid], signal.SIGCONT)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def psql(self, store: str | None = None) -> list[str]:
        """The command that opens the administrator's session, in the database of a store's URL."""
        database = urllib.parse.urlsplit(store).path[1:] if store else "postgres"
        return [postgres_program("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
                "--set=ON_ERROR_STOP=1", f"--host={self.folder}", f"--port={self.port}", "--username=admin",
                f"--dbname={database}"]

    def sql(self, statements: str, store: str | None = None) -> list[str]:
        """Returns the lines that they print, with `|` between columns."""
        result = subprocess.run(self.psql(store), input=statements, text=True, capture_output=True, check=False,
                                timeout=3 * PATIENCE)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def set_clock(self, store, seconds_ahead):
        """Moves the clock that this one database shows."""
        self.sql("CREATE OR REPLACE FUNCTION pg_catalog.true_clock() RETURNS timestamptz"
                 " LANGUAGE internal AS 'clock_timestamp';"
                 "ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO old_clock_%d;"
                 "CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz"
                 " RETURN true_clock() + interval '%d seconds'" % (next(self._numbers), seconds_ahead), store)

    def dump(self, store):
        """All that a store holds, as text, with its bytes readable."""
        return subprocess.run([postgres_program("pg_dump"), store], capture_output=True, check=True,
                              env={**os.environ, "PGOPTIONS": "-c bytea_output=escape"}).stdout

    @contextlib.contextmanager
    def new_store(self) -> Iterator[str]:
        """Yields the URL of a new, empty database."""
        name = f"store{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER {USER}")
        try:
            yield f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        finally:
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")


def _signal_each(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), number)
