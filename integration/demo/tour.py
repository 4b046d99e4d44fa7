"""Starts the demo API and Postern in front of it, and says what to try. This is `./dev run`."""

import argparse
import base64
import contextlib
import json
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from demo.api import THROTTLE_SECONDS, DemoApi

TOUR = """
Postern is listening on {listen}, in front of a demo API. In another terminal, try:

  curl -i {listen}/crm/contacts/1
      The API wants an OAuth token and often fails. Postern fetches the token and asks
      again; Postern-Attempts says how often.

  curl -i {listen}/billing/charges -d amount=100
      This API is down. A POST that it may have acted on is never sent twice. After five
      failures the circuit opens, and calls are refused at once with circuit_open.

  curl -i {listen}/hooks/orders -d '{{"order": 42}}'
  curl {listen}/_runs
      The event is on disk before the 202. The API throttles it, so its run is parked,
      and {throttle} seconds later it is done.

  curl {listen}/_fn/allContacts
      A walk: Postern follows the API's pages and streams the rows, one to a line.

  curl {listen}/shop@acme/orders
  curl -X PUT {listen}/_tenants/shop/zeta -d '{{"url": "{api}/shops/zeta", "token": "zeta-token"}}'
  curl {listen}/shop@zeta/orders
      Tenants: each customer has its own URL and token. The demo has added acme, and you
      add zeta while Postern runs.

The status page shows all that. To give it a start, the demo keeps calling the connection
search, and has handed mail one run that its API refuses.

Status page:    http://{admin}/
Configuration:  {configuration}
Ctrl-C stops both.
"""

ELSEWHERE = "To start the demo on other ports: ./dev run --listen 127.0.0.1:8070 --admin 127.0.0.1:8071"


def configuration(api: str, client_secret: str) -> dict[str, object]:
    auth = {"type": "oauth2", "tokenUrl": f"{api}/token", "clientId": "demo", "clientSecret": client_secret}
    paginate = {"type": "cursor", "items": "/data", "next": "/next", "param": "after"}
    # A tenant's URL reaches only the public internet, unless `networks` opens more.
    shop = {"baseUrl": {"tenant": "url"}, "tenants": {"networks": ["127.0.0.1"]}, "allowPlaintext": True,
            "auth": {"type": "bearer", "token": {"tenant": "token"}}}
    return {
        "store": "store",
        "storeKey": base64.b64encode(secrets.token_bytes(32)).decode(),
        "connections": {
            "crm": {"baseUrl": f"{api}/crm", "auth": auth},
            "billing": {"baseUrl": f"{api}/billing"},
            "hooks": {"baseUrl": f"{api}/hooks", "profile": "event", "async": True, "pauseOn": [429]},
            "shop": shop,
            "search": {"baseUrl": f"{api}/search"},
            "mail": {"baseUrl": f"{api}/mail", "async": True},
        },
        "functions": {"allContacts": {"connection": "crm", "method": "GET", "path": "/contacts", "paginate": paginate}},
    }


def became_ready(postern: subprocess.Popen[bytes], binary: str, admin: str) -> bool:
    while postern.poll() is None:
        time.sleep(0.1)
        if subprocess.run([binary, "health", "--admin", admin], capture_output=True).returncode == 0:
            return postern.poll() is None
    return False


def add_tenant(listen: str, api: str, name: str) -> None:
    with contextlib.closing(HTTPConnection(listen)) as postern:
        values = {"url": f"{api}/shops/{name}", "token": f"{name}-token"}
        postern.request("PUT", f"/_tenants/shop/{name}", json.dumps(values))
        reply = postern.getresponse()
        if reply.status != 201:
            print(f"The tenant {name} was not added: {reply.read().decode()}", file=sys.stderr)


def make_traffic(listen: str, stopping: threading.Event) -> None:
    """Gives the status page something to show, on connections that the tour's commands leave alone."""
    with contextlib.closing(HTTPConnection(listen)) as postern, contextlib.suppress(OSError, HTTPException):
        postern.request("POST", "/mail/messages", json.dumps({"to": "nobody"}))
        while postern.getresponse().read() and not stopping.wait(0.3):
            postern.request("GET", "/search/contacts")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--listen", default="127.0.0.1:7070")
    parser.add_argument("--admin", default="127.0.0.1:7071")
    options = parser.parse_args()

    client_secret = secrets.token_urlsafe()
    api = DemoApi("127.0.0.1", 0, client_secret)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    api_url = f"http://127.0.0.1:{api.server_port}"

    with tempfile.TemporaryDirectory(prefix="postern-demo-") as folder:
        path = Path(folder, "postern.json")
        path.write_text(json.dumps(configuration(api_url, client_secret), indent=2))
        addresses = ["--listen", options.listen, "--admin", options.admin]
        # In a process group of its own, Postern gets Ctrl-C once, from here, and stops in good order.
        postern = subprocess.Popen([options.binary, "serve", "--config", path, *addresses], process_group=0)
        stopping = threading.Event()

        def stop(*_: object) -> None:
            stopping.set()  # Postern serves on for as long as calls keep coming
            postern.terminate()

        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, stop)
        if became_ready(postern, options.binary, options.admin):
            add_tenant(options.listen, api_url, "acme")
            threading.Thread(target=make_traffic, args=[options.listen, stopping], daemon=True).start()
            print(TOUR.format(**vars(options), api=api_url, configuration=path, throttle=THROTTLE_SECONDS), flush=True)
        elif postern.returncode == 1:
            print(ELSEWHERE, file=sys.stderr)
        return postern.wait()


if __name__ == "__main__":
    sys.exit(main())
