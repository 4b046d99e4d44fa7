"""The Postern processes under test, their configuration, and what an operator or bad luck does to them."""

import random
import signal
import threading
import time

from harness import Caller, Postern
from harness.sealing import NEW

# The policies invite every repeat that a setting can ask for.
EAGER = {"retry": {"status": [500, 501, 503]}, "pauseOn": [429, 503], "redeliverMs": [20, 100]}
# An API that says THROTTLED has done nothing, and one that says BUSY may have.
TREATING = {"treat": [{"at": "/errors/0/code", "is": "THROTTLED", "as": 429, "acted": False},
                      {"at": "/errors/0/code", "is": "BUSY", "as": 429}]}
CONNECTIONS = {
    "crm": {**EAGER, **TREATING, "fallback": ["erp", "pay"]},
    "bank": {**EAGER, **TREATING, "idempotent": True, "idempotentMs": 1000, "pace": "auto", "fallback": ["pay"]},
    "pay": {**EAGER, "pauseScope": "connection", "pace": {"limit": 100, "ms": 200}},
    "erp": {"maxConnections": 4, "redeliverMs": []},
    "hooks": {"profile": "event", "redeliverMs": [20, 100, 500], "fallback": ["spare"]},
    "spare": {"profile": "event", "redeliverMs": [20, 100, 500], "fallback": ["hooks"]},
}
# Connections with tenants, which customers.py adds.
BEARER = {"type": "bearer", "token": {"tenant": "secret"}}
REFRESHING = {"type": "oauth2", "grant": "refresh_token", "clientAuth": "none", "clientId": "books",
              "tokenUrl": {"tenant": "tokenUrl"}, "refreshToken": {"tenant": "secret"}}
PATTERNS = {
    "shop": {**EAGER, **TREATING, "auth": BEARER, "pace": {"limit": 20, "ms": 200}, "maxConnections": 4},
    "books": {**EAGER, "auth": REFRESHING},
    "feed": {**CONNECTIONS["hooks"], "auth": BEARER},
}
POLICIES = {**CONNECTIONS, **PATTERNS}
CIRCUIT = {"failures": 4, "openMs": 100}
ORDER_KEYS = ["a", "b", "c"]
WITH_OAUTH = ("crm", "erp")
PAGING = {
    "link": {"type": "link", "items": "/data"},
    "cursor": {"type": "cursor", "items": "/data", "next": "/next", "param": "page"},
}
NOTICES = {"onEnd": "tell", "onEndStates": ["done", "failed", "cancelled"]}


def _walks(connections):
    return {f"{name}-{method}-{kind}": {"connection": name, "method": method, "path": "/rows", "paginate": paginate}
            for name in connections for method in ("GET", "POST") for kind, paginate in PAGING.items()}


class Fleet:
    """`size` replicas with one configuration. `settings` are further top-level ones."""

    def __init__(self, folder, history, accounts, apis, size, settings, env, cleanup):
        self.replicas = [cleanup.enter_context(Postern(folder / f"postern-{number}")) for number in range(size)]
        self.timeout_ms = 500
        self._history = history
        self._accounts = accounts
        self._apis = apis
        self._settings = settings
        self._places = {"crm": "h2", "pay": "h2", "bank": "h2", "erp": "http1", "hooks": "http1", "spare": "h2"}
        self._frozen_at = 0
        self._serving = {}  # an address is taken out before its port is free for another program to take
        self._change = threading.Condition()
        for number, replica in enumerate(self.replicas):
            replica.start(env={"REPLICA": str(number), **(env or {})}, **self._configuration())
            replica.logs.clear()
            self._admit(replica)

    def connect(self):
        with self._change:
            assert self._change.wait_for(lambda: self._serving, 120), "no replica is serving"
            return Caller(random.choice(list(self._serving.values())))

    def kill(self, replica):
        self._end(replica, replica.kill, "kills")

    def stop(self, replica):
        self._end(replica, replica.stop, "stops")

    def start(self, replica):
        self._admit(replica.restart())
        replica.logs.clear()

    def freeze(self, replica):
        self._withdraw(replica)
        self._history.frozen_until = float("inf")
        self._frozen_at = time.monotonic()
        replica.signal(signal.SIGSTOP)
        self._history.tally["freezes"] += 1

    def thaw(self, replica):
        replica.signal(signal.SIGCONT)
        self._history.frozen_until = time.monotonic()
        self._history.outages.append((self._frozen_at, time.monotonic()))
        self._admit(replica)

    def move_a_connection(self, dice):
        """From the next reload on it leads to another API, where it has other credentials."""
        self._places[dice.choice(list(CONNECTIONS))] = dice.choice(list(self._apis.origins))

    def reload(self):
        for replica in self.replicas:
            if replica in self._serving:
                outcome = replica.reload(**self._configuration())
                assert outcome["event"] == "reloaded", outcome
            else:
                replica.configure(**self._configuration())
        self._history.tally["reloads"] += 1

    def search_logs(self):
        for replica in self.replicas:
            self._accounts.look("the log", replica.log.text.encode())

    def search_pages(self):
        for replica in self.replicas:
            for page in ("/metrics", "/status"):
                self._accounts.look("the admin listener", replica.admin(page).body)

    def _end(self, replica, end, what):
        self._withdraw(replica)
        end()
        self._accounts.look("the log", replica.log.text.encode())
        self._history.tally[what] += 1

    def _admit(self, replica):
        with self._change:
            self._serving[replica] = replica.address
            self._change.notify_all()

    def _withdraw(self, replica):
        with self._change:
            self._serving.pop(replica, None)

    def _connection(self, name):
        account = f"{name}@{self._places[name]}"
        return self._apis.origins[self._places[name]].connection(
            f"/{name}", auth=self._auth(name, account), query={"api_key": self._accounts.api_key(account)},
            circuit=CIRCUIT, **CONNECTIONS[name])

    def _auth(self, name, account):
        if name not in WITH_OAUTH:
            return {"type": "bearer", "token": self._accounts.secret_file(account)}
        return {"type": "oauth2", "tokenUrl": f"{self._apis.issuer.url}/token/{account}", "clientId": name,
                "clientSecret": self._accounts.secret_file(f"issuer-{account}")}

    def _pattern(self, name):
        return {"baseUrl": {"tenant": "url"}, "tenants": {"networks": ["127.0.0.1"]}, "allowPlaintext": True,
                "tls": {"ca": self._apis.origins["h2"].authority.path}, "circuit": CIRCUIT, **PATTERNS[name]}

    def _configuration(self):
        connections = {name: self._connection(name) for name in CONNECTIONS}
        if self._apis.customers:
            connections |= {name: self._pattern(name) for name in PATTERNS}
        walks = _walks(connections)
        connections["app"] = self._apis.app.connection(profile="event", redeliverMs=[20, 100, 500], circuit=False)
        return {
            "defaults": {"timeoutMs": self.timeout_ms, "retry": {"maxMs": 200}, **NOTICES},
            "environments": {"default": {"window": {"limit": 200, "ms": 250}}},
            "shutdown": {"graceMs": 300},
            "log": {"calls": True},
            "functions": {**walks, "tell": {"connection": "app", "method": "POST", "path": "/ended"}},
            **({"storeKey": NEW} if self._apis.customers else {}),
            **self._settings,
            "connections": {**connections, **self._settings.get("connections", {})},
        }
