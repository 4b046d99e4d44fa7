"""The demo API: it wants a token, fails now and then, throttles events, pages its list and hosts shops.

    python3 -m demo.api HOST PORT     # with DEMO_CLIENT_SECRET in the environment
"""

import base64
import itertools
import json
import os
import random
import secrets
import sys
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote_plus, urlsplit

NAMES = ["Ada", "Barbara", "Claude", "Dennis", "Edsger", "Frances", "Grace"]
CONTACTS = [{"id": number, "name": name} for number, name in enumerate(NAMES, start=1)]
PAGE_SIZE = 3
THROTTLE_SECONDS = 3


@dataclass
class Answer:
    status: int
    body: object
    headers: dict[str, str] = field(default_factory=dict)


class DemoApi(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, client_secret: str) -> None:
        super().__init__((host, port), Handler)
        self.client = "Basic " + base64.b64encode(f"demo:{quote_plus(client_secret)}".encode()).decode()
        self.token = secrets.token_urlsafe()
        self.failures = itertools.cycle([True, False, True, True, False, False])
        self.throttled_keys: set[str] = set()

    def issue_token(self, authorization: str) -> Answer:
        if authorization != self.client:
            return Answer(401, {"error": "invalid_client"})
        return Answer(200, {"access_token": self.token, "token_type": "Bearer", "expires_in": 3600})

    def read_contacts(self, authorization: str, wanted: str, after: str) -> Answer:
        if authorization != f"Bearer {self.token}":
            return Answer(401, {"error": "a token is needed"})
        if next(self.failures):
            return Answer(503, {"error": "try again"})
        if wanted:
            found = [contact for contact in CONTACTS if str(contact["id"]) == wanted]
            return Answer(200, found[0]) if found else Answer(404, {"error": "no such contact"})
        if not after.isdecimal():
            return Answer(400, {"error": "after must be a number"})
        end = int(after) + PAGE_SIZE
        return Answer(200, {"data": CONTACTS[int(after):end], "next": str(end) if end < len(CONTACTS) else None})

    def receive_event(self, key: str) -> Answer:
        """Throttles each event once, knowing it again by its idempotency key."""
        if key in self.throttled_keys:
            return Answer(200, {"received": key})
        self.throttled_keys.add(key)
        return Answer(429, {"error": "slow down"}, {"Retry-After": str(THROTTLE_SECONDS)})


def read_orders(authorization: str, shop: str) -> Answer:
    if authorization != f"Bearer {shop}-token":
        return Answer(401, {"error": f"that is not the token of {shop}"})
    return Answer(200, {"shop": shop, "orders": []})


def search() -> Answer:
    """Mostly quick, and now and then slow."""
    time.sleep(min(random.lognormvariate(-3.5, 0.9), 1))
    return Answer(200, {"hits": []})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: DemoApi

    def route(self) -> Answer:
        target = urlsplit(self.path)
        authorization = self.headers.get("Authorization", "")
        match self.command, target.path.split("/")[1:]:
            case "POST", ["token"]:
                return self.server.issue_token(authorization)
            case "GET", ["crm", "contacts", *wanted]:
                after = parse_qs(target.query).get("after", ["0"])[0]
                return self.server.read_contacts(authorization, "/".join(wanted), after)
            case "POST", ["hooks", _]:
                return self.server.receive_event(self.headers.get("Idempotency-Key", ""))
            case "GET", ["shops", shop, "orders"]:
                return read_orders(authorization, shop)
            case "GET", ["search", _]:
                return search()
            case "POST", ["mail", _]:
                return Answer(422, {"error": "no such recipient"})
            case _, ["billing", *_]:
                return Answer(500, {"error": "billing is down"})
        return Answer(404, {"error": "no such route"})

    def respond(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", "0")))
        answer = self.route()
        body = json.dumps(answer.body).encode() + b"\n"
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if not self.path.startswith("/search/"):  # the tour's steady traffic would drown the reader's own calls
            print(f"demo API: {self.requestline} -> {code}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    DemoApi(sys.argv[1], int(sys.argv[2]), os.environ["DEMO_CLIENT_SECRET"]).serve_forever()
