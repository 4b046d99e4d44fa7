"""Debian's PgBouncer, on loopback in front of a cluster."""

import contextlib
import shutil
import socket
import subprocess

from .postgres import PASSWORD, USER, as_unprivileged_user, reserve_port
from .waiting import PATIENCE, eventually


@contextlib.contextmanager
def pgbouncer(cluster, store, **settings):
    """Yields the URL that reaches the store through it."""
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        users, configuration = (cluster.folder / f"pgbouncer-{port}.{kind}" for kind in ("users", "ini"))
        users.write_text(f'"{USER}" "{PASSWORD}"\n')
        settings = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "plain",
                    "auth_file": users, **settings}
        configuration.write_text(f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\n"
                                 + "".join(f"{name} = {value}\n" for name, value in settings.items()))
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        with subprocess.Popen([program, configuration], **as_unprivileged_user()) as process:
            try:
                eventually(lambda: _is_listening(port))
                yield store.replace(f":{cluster.port}", f":{port}")
            finally:
                process.terminate()
                process.wait(PATIENCE)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
