"""A TCP relay on loopback, to put faults between one Postern and its database or API."""

import contextlib
import queue
import re
import socket
import threading
import time

from .origin import loopback_socket
from .waiting import Observable


READY_FOR_QUERY = re.compile(rb"Z\0\0\0\x05[ITE]")


class Relay(Observable):
    """Use it in a `with`. It passes on everything until it is told otherwise."""

    def __init__(self, to_port: int) -> None:
        super().__init__()
        self._to_port = to_port
        self._listener = loopback_socket()
        self._listener.listen()
        self.port = self._listener.getsockname()[1]
        self.sockets = []
        self.commits_lost = 0
        self.delay = 0.0  # seconds in each direction, however many bytes are on their way
        self.round_trips = 0  # how often PostgreSQL has said that it is ready for more
        self._flowing = threading.Event()
        self._flowing.set()
        self._refusing = False
        self._marker = None
        threading.Thread(target=self._accept, daemon=True).start()

    def reroute(self, url: str) -> str:
        return url.replace(f":{self._to_port}", f":{self.port}")

    def stall(self):
        """Connections stay open and new ones are taken, but no byte moves."""
        self._flowing.clear()

    def reset(self):
        """Closes every connection."""
        _close(*self.sockets)

    def cut(self):
        """Closes every connection, and new ones at once."""
        self._refusing = True
        self.reset()

    def mend(self):
        self._refusing = False
        self._flowing.set()

    def lose_commit(self, after):
        """Once PostgreSQL is sent, or sends, these bytes, its next commit happens and is not reported."""
        self._marker = after

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _close(self._listener, *self.sockets)
        self._flowing.set()
        for each in self._listener, *self.sockets:
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.socket()
                self.sockets += [near, far]
                if self._refusing or far.connect_ex(("127.0.0.1", self._to_port)):
                    _close(near)
                    continue
                marked = threading.Event()
                for ends in (near, far), (far, near):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(*ends, marked), daemon=True).start()
                self.changed()

    @staticmethod
    def _take_in(source, pieces):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                pieces.put((time.monotonic(), data))
        pieces.put(None)

    def _pump(self, source, sink, marked):
        pieces = queue.Queue(256)
        threading.Thread(target=self._take_in, args=(source, pieces), daemon=True).start()
        with contextlib.suppress(OSError):
            for came_at, data in iter(pieces.get, None):
                self._flowing.wait()
                time.sleep(max(0, came_at + self.delay - time.monotonic()))
                self.round_trips += len(READY_FOR_QUERY.findall(data))
                if self._marker and self._marker in data:
                    self._marker = None
                    marked.set()
                if marked.is_set() and b"C\0\0\0\x0bCOMMIT\0" in data:
                    self.commits_lost += 1
                    break
                sink.sendall(data)
        self._flowing.wait()
        _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
