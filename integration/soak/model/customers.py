"""Customers who come, change their values, are suspended and go, and the issuer of their refresh tokens."""

import itertools
import random
import time

from harness import answer
from harness.runs import ASYNC

from .fleet import ORDER_KEYS, PATTERNS
from .history import DAY, Call, Change, Values

# Ids that a careless comparison would confuse. The first is never deleted, so none of its runs may be missing.
IDS = ["acme", "Acme", "acme.1", "acme1"]
# It holds every order key for the whole trial, so a run that waited for another tenant's would be stuck.
BLOCKER = "blocker"

# A request that was given up on could take effect after later ones, so these outwait any freeze.
PATIENT_SECONDS = 300


class Customer:
    """One id on one connection. Each time that it is added it begins another life."""

    def __init__(self, customers, connection, tenant):
        self.connection = connection
        self.tenant = tenant
        self.keys = itertools.count()  # every tenant, and every life of one, uses the same idempotency keys
        self._customers = customers
        self._history = customers.history
        self._changes = self._history.changes[connection, tenant]
        self._changes.append(Change(None, began=0, answered=0))
        self._dice = random.Random(f"{customers.seed} {connection} {tenant}")
        self._lives = itertools.count(1)
        self._path = f"/_tenants/{connection}/{tenant}"

    def live(self, line, stop):
        while not stop.wait(self._dice.choice([0, 0.05, 0.5, 2, 8]) * self._dice.random()):
            if not self._values:
                self.add(line)
                continue
            if self._is_suspended(line):
                stop.wait(self._dice.uniform(0, 0.5))
            deeds = {self._replace: 2, self._move: 2, self._reconnect: 2, self.resume: 1,
                     self._delete: 0 if self.tenant == IDS[0] else 2}
            deed, = self._dice.choices(list(deeds), deeds.values())
            deed(line)

    def add(self, line):
        self.keys = itertools.count()
        self._put(line, f"{self.connection}-{self.tenant}-{next(self._lives)}")
        self._history.tally["tenants added"] += 1

    def resume(self, line):
        if self._values:
            self._change(line, "PATCH", self._values, {})

    def block(self, line, order):
        """Hands over a run that holds an order key, and is never due."""
        call = Call(next(self._customers.numbers), self.connection, tenant=self.tenant, stored=True, order=order,
                    delay=DAY, handed_at=time.monotonic())
        self._history.calls[call.number] = call
        headers = {**ASYNC, "Postern-Order": order, "Postern-Not-Before": DAY}
        reply = self._try(line, "GET", f"/{self.connection}@{self.tenant}/things?call={call.number}", headers=headers)
        if reply and reply.status == 202:
            call.run_ids.append(reply.json()["id"])
            call.accepted_at = time.monotonic()

    @property
    def _values(self):
        return self._changes[-1].values

    def _put(self, line, life):
        site, url = self._customers.new_url(self.connection, life, self._dice)
        values = Values(life, site, self._customers.new_secret(self.connection, life))
        issuer = {"tokenUrl": self._customers.token_url(life)} if _refreshes(self.connection) else {}
        self._change(line, "PUT", values, {"url": url, "secret": values.secret, **issuer})

    def _replace(self, line):
        self._put(line, self._values.life)

    def _move(self, line):
        site, url = self._customers.new_url(self.connection, self._values.life, self._dice)
        self._change(line, "PATCH", self._values._replace(site=site), {"url": url})

    def _reconnect(self, line):
        secret = self._customers.new_secret(self.connection, self._values.life)
        self._change(line, "PATCH", self._values._replace(secret=secret), {"secret": secret})

    def _delete(self, line):
        self.block(line, self._dice.choice(ORDER_KEYS))
        self._change(line, "DELETE", None, None)
        self._history.tally["tenants deleted"] += 1
        if self._dice.random() < 0.7:
            self.add(line)

    def _is_suspended(self, line):
        began = time.monotonic()
        reply = self._try(line, "GET", self._path)
        if not reply or reply.json().get("state") != "suspended":
            return False
        self._changes.append(Change(self._values, began, answered=time.monotonic(), suspended=True))
        self._history.tally["suspensions"] += 1
        return True

    def _change(self, line, method, values, body):
        """Asks until it is sure, so that the changes of one tenant have one order."""
        change = Change(values, began=time.monotonic())
        self._changes.append(change)
        for earlier in itertools.count():
            reply = self._try(line, method, self._path, json=body)
            if reply and reply.fault not in ("store_unavailable", "overloaded"):
                break
            assert time.monotonic() < change.began + PATIENT_SECONDS, f"{method} {self._path} is never answered"
            time.sleep(0.1)
        deleted_before = earlier and method == "DELETE" and reply.fault == "unknown_tenant"
        assert reply.status < 300 or deleted_before, f"{method} {self._path}: {reply}"
        change.answered, change.via = time.monotonic(), None if deleted_before else line.caller.host
        self._history.tally["tenant changes"] += 1

    @staticmethod
    def _try(line, *request, **options):
        line.drop()  # for another replica
        with line.may_break():
            line.caller.socket.settimeout(PATIENT_SECONDS)
            line.caller.send(*request, **options)
            return line.reply()
        return None


def _refreshes(connection):
    return PATTERNS[connection]["auth"]["type"] == "oauth2"


class Customers:
    """Every customer, and what their APIs and their issuer know of them."""

    def __init__(self, history, accounts, apis, seed):
        self.history = history
        self.seed = seed
        self.numbers = itertools.count(-2, -1)  # of the calls that customers make themselves
        self.changing = [Customer(self, connection, tenant) for connection in PATTERNS for tenant in IDS]
        self._accounts = accounts
        self._apis = apis
        self._dice = random.Random(f"{seed} customers")
        self._sites = itertools.count(1)
        self._secrets = {}  # each token, and the value of its tenant's that it came from
        self._spent = set()

    def arrive(self, line):
        for customer in self.changing:
            customer.add(line)
        for connection in PATTERNS:
            blocker = Customer(self, connection, BLOCKER)
            blocker.add(line)
            for order in ORDER_KEYS:
                blocker.block(line, order)

    def new_url(self, connection, life, dice):
        """Returns it without and with its query. HTTP/2 in the clear would need a setting of its own."""
        origin = self._apis.origins[dice.choice(["http1", "https1", "h2"])]
        site = f"{origin.url}/{connection}/{life}/{next(self._sites)}"
        return site, f"{site}?api_key={self._accounts.api_key(life)}"

    def new_secret(self, connection, life):
        return self._mint(f"issuer-{life}" if _refreshes(connection) else life, float("inf"))

    def token_url(self, life):
        return f"{self._apis.issuer.url}/refresh/{life}"

    def values_of(self, origin, request):
        """Those that an ask was made with."""
        _, connection, life, number, *_ = *request.path.split("/"), "", ""
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return Values(life, f"{origin}/{connection}/{life}/{number}", self._secrets.get(token))

    def issuer_step(self, request, calm):
        """A spent token is refused half the time, as if the issuer had a short grace period."""
        life = request.path.removeprefix("/refresh/")
        self._accounts.look_at_head(f"issuer-{life}", request)
        known = self._accounts.look(f"issuer-{life}", request.body)
        token = request.form["refresh_token"]
        secret = self._secrets.get(token)
        if not known or not calm and self._dice.random() < (0.5 if token in self._spent else 0.05):
            self.history.rebuffs[secret].append(time.monotonic())
            return answer(400, json={"error": "invalid_grant"})
        if not calm and self._dice.random() < 0.05:
            return answer(503)
        self._spent.add(token)
        self.history.tally["refreshes"] += 1
        seconds = 3600 if calm else self._dice.choice([1, 2, 5])
        return answer(json={"access_token": self._mint(life, seconds, secret), "expires_in": seconds,
                            "refresh_token": self._mint(f"issuer-{life}", float("inf"), secret)})

    def _mint(self, home, seconds, secret=None):
        token = self._accounts.mint(home, seconds)
        self._secrets[token] = secret or token
        return token
