"""A scriptable API on loopback that records what it sees."""

import asyncio
import collections
import socket
import ssl

from .http1 import Http1Session
from .http2 import Http2Session
from .origin import Origin, loopback_socket
from .steps import answer
from .waiting import PATIENCE, Observable, on_mock_loop
from .wire import Wire


def _make_session(wire, http2):
    return Http2Session(wire) if http2 else Http1Session(wire)


def _note_server_name(tls, name, _context):
    tls.wire.server_name = name


class MockApi(Origin, Observable):
    """Each request takes the next step of the script; past its end, the standing one (200 "ok").

    identity      the server's certificate, in place of the authority's own for loopback
    client_ca     the path of a CA: clients must then show a certificate from it
    max_streams   HTTP/2 streams at once on a connection; further ones are refused, and only counted
    keep_bodies   False records only a body's size and sha256
    listening     False refuses connections until listen()
    host          the loopback address to listen on
    """

    def __init__(self, transport, authority, *, identity=None, client_ca=None, max_streams=256,
                 keep_bodies=True, listening=True, host="127.0.0.1", port=0):
        self._socket = loopback_socket(port, host)
        Origin.__init__(self, self._socket.getsockname()[1], transport, authority, host)
        Observable.__init__(self)
        self.requests = []
        self.connections = []
        self.refused_streams = 0
        self.errors = []
        self.max_streams = max_streams
        self.keep_bodies = keep_bodies
        self.tls_context = self._tls(identity or authority.server, client_ca) if self.tls else None
        self._script = collections.deque()
        self._standing = answer(200, "ok")
        self._server = None
        if listening:
            self.listen()

    def script(self, *steps):
        """Adds steps for the next requests, one each."""
        self._script.extend(steps)

    def always(self, step):
        """Sets the step for every request past the script."""
        self._standing = step

    def handle(self, handler):
        """Past the script, `handler(request)` picks the step for each whole request.

        It runs on the mocks' event loop, so it needs no lock and must not block.
        """
        async def step(exchange):
            await exchange.read_body()
            await handler(exchange.request)(exchange)
        self.always(step)

    def wait_for(self, count=1, timeout=PATIENCE):
        """Waits until `count` requests have arrived whole, and returns the last of them."""
        def arrived():
            whole = len(self.requests) >= count and [r for r in self.requests if r.whole]
            return whole and len(whole) >= count and whole[count - 1]
        return self.wait_until(arrived, f"request {count} at the mock", timeout)

    def gaps(self):
        """The seconds between one request and the next."""
        return [later.at - earlier.at for earlier, later in zip(self.requests, self.requests[1:])]

    def listen(self):
        # Left to itself the kernel takes in many megabytes, and a slow reader would look like a silent one.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)

        async def start():
            return await asyncio.get_running_loop().create_server(
                lambda: Wire(self, _make_session), sock=self._socket, backlog=4096)
        self._server = on_mock_loop(start())

    def stop_listening(self, resets=True):
        """Refuses new connections until listen(), and resets those that are open unless `resets` is false."""
        self._close(resets)
        self._socket = loopback_socket(self.port, self.host)

    def close_connections(self):
        """Closes every connection in good order, as a server does with idle ones."""
        async def close():
            for wire in self.connections:
                wire.close()
        on_mock_loop(close())
        self.wait_until(lambda: all(wire.closed for wire in self.connections))
        on_mock_loop(asyncio.sleep(0))  # asyncio closes a socket just after it reports the loss

    def take_step(self, request):
        step = self._script.popleft() if self._script else self._standing
        self.requests.append(request)
        self.changed()
        return step

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._close()
        if self.errors:
            raise self.errors[0]

    def _close(self, resets=True):
        async def close():
            if self._server:
                self._server.close()
            for wire in self.connections if resets else []:
                wire.reset()
        on_mock_loop(close())
        self._server = None
        self._socket.close()

    def _tls(self, identity, client_ca):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*identity)
        context.set_alpn_protocols(["h2", "http/1.1"] if self.http2 else ["http/1.1"])
        context.sni_callback = _note_server_name
        if client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(client_ca)
        return context
