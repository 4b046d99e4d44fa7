"""Services that make random calls, and write down what they were told."""

import contextlib
import itertools
import json
import math
import random
import threading
import time

from harness import Aborted
from harness.messages import format_head
from harness.runs import ASYNC

from .fleet import CONNECTIONS, ORDER_KEYS, POLICIES
from .history import Answer, Call, Fault, Rows, digest

THREADS = 24
HAND_OVERS = 5
TENANTS_SHARE = 0.4


def note_reply(call, reply):
    if reply.fault:
        problem = reply.json()
        call.seen.append(Fault(reply.fault, bool(problem.get("outcomeUnknown") or problem.get("upstreamStatus"))))
    elif call.rows is not None and reply.status == 200:
        call.seen.append(Rows(reply.rows(), reply.headers.get("Postern-Run-State", "done") == "done"))
    else:
        call.seen.append(Answer(int(reply.headers.get("X-Ask", 0)), reply.status, digest(reply.body),
                                reply.headers.get("Postern-Connection")))


class Errand:
    """One call, from the choice of what to send to the last thing that its caller learns."""

    def __init__(self, number, seed, customers):
        self.dice = dice = random.Random(f"{seed} {number}")
        customer = dice.choice(customers) if customers and dice.random() < TENANTS_SHARE else None
        connection = customer.connection if customer else dice.choice(list(CONNECTIONS))
        self.headers = {"Postern-Tenant": customer.tenant} if customer and dice.random() < 0.5 else {}
        by_path = f"@{customer.tenant}" if customer and not self.headers else ""
        walk = dice.random() < 0.15
        method = dice.choice(["GET", "GET", "POST"] if walk else ["GET", "PUT", "POST", "POST", "PATCH"])
        self.body = b""
        if not walk and method != "GET":
            self.body = b"call %d;" % number * (20_000 if dice.random() < 0.02 else dice.randint(1, 30))
        self.target = f"/{connection}{by_path}/things?call={number}"
        if walk:
            self.target = f"/_fn/{connection}-{method}-{'link' if number % 2 else 'cursor'}{by_path}?call={number}"
        event = POLICIES[connection].get("profile") == "event"
        self.call = Call(number, connection, method, stored=dice.random() < 0.3, body=digest(self.body),
                         safe=method in ("GET", "PUT") or event, event=event,
                         keyed=POLICIES[connection].get("idempotent", False),
                         rows=[f"{number}.{row}" for row in range(dice.randint(0, 14))] if walk else None)
        self.call.fallback = () if walk or customer else tuple(POLICIES[connection].get("fallback", ()))
        self.call.tenant = customer and customer.tenant
        if self.call.stored:
            self.call.key = self.headers["Idempotency-Key"] = f"key-{next(customer.keys) if customer else number}"
        if self.call.stored and dice.random() < 0.4:
            self.call.order = self.headers["Postern-Order"] = dice.choice(ORDER_KEYS)
        if self.call.stored and dice.random() < 0.05:
            self.call.delay = self.headers["Postern-Not-Before"] = dice.choice([0.05, 0.3])

    def go(self, line):
        self.call.handed_at = time.monotonic()
        if self.call.stored:
            self._hand_over(line)
        else:
            manner, = self.dice.choices([self._wait, self._wait_as_http10, self._hang_up, self._break_off],
                                        [77, 15, 6, 2])
            with line.may_break():
                self.call.via = line.caller.host
                manner(line)
            self.call.ended_at = time.monotonic()

    def _wait(self, line):
        body = iter([self.body[:5], self.body[5:]]) if self.body and self.dice.random() < 0.2 else self.body
        line.caller.send(self.call.method, self.target, body, self.headers)
        self._read(line)

    def _wait_as_http10(self, line):
        """To such a caller, the end of the connection may be the end of the answer."""
        line.caller.send_raw(self._head("HTTP/1.0", {"Content-Length": len(self.body)}) + self.body)
        self._read(line)
        line.drop()

    def _hang_up(self, line):
        line.caller.send(self.call.method, self.target, self.body, self.headers)
        time.sleep(self.dice.choice([0, 0.002, 0.01, 0.05]))
        line.drop()

    def _break_off(self, line):
        line.caller.send_raw(self._head("HTTP/1.1", {"Transfer-Encoding": "chunked"}) + b"4\r\nhalf\r\n")
        line.drop()

    def _head(self, version, headers):
        fields = {"Host": "localhost", **self.headers, **headers}
        return format_head(f"{self.call.method} {self.target} {version}", fields.items())

    def _read(self, line):
        try:
            note_reply(self.call, line.reply())
        except Aborted as aborted:
            if self.call.rows is not None and aborted.body.startswith(b'"'):
                self.call.seen.append(Rows([json.loads(row) for row in aborted.body.split(b"\n")[:-1]], False))
            raise

    def _hand_over(self, line):
        """A service that cannot tell whether its run was accepted hands it over again, with the same key."""
        headers = {**ASYNC, **self.headers}
        for earlier in range(HAND_OVERS):
            self.call.tries, self.call.ended_at = earlier + 1, math.inf
            with line.may_break():
                line.caller.send(self.call.method, self.target, self.body, headers)
                if self.dice.random() < 0.03:
                    line.drop()
                    continue
                reply = line.reply()
                sure = not earlier and (reply.status == 202 or not reply.json().get("outcomeUnknown"))
                if sure:
                    self.call.ended_at = time.monotonic()
                if reply.status == 202:
                    self.call.accepted_at = self.call.accepted_at or time.monotonic()
                    self.call.run_ids.append(reply.json()["id"])
                    if self.dice.random() < 0.95:
                        return self._follow_up(line)
                elif sure:
                    self.call.refused, self.call.refusal = True, reply.fault
                    return

    def _follow_up(self, line):
        run = f"/_runs/{self.call.run_ids[0]}"
        luck = self.dice.random()
        if luck < 0.04:
            self.call.cancelled = True
            time.sleep(self.dice.choice([0, 0.005, 0.05]))
            line.request("DELETE", f"{run}?only=unfinished")
        elif luck < 0.1:
            line.caller.send("GET", run, headers={"Prefer": "wait=5"})
            time.sleep(self.dice.uniform(0, 0.05))
            line.drop()
        elif self.call.rows is not None:
            time.sleep(self.dice.uniform(0, 0.05))
            line.caller.send("GET", f"{run}/items?partial=true")
            self._read(line)


class Line:
    """A kept-alive connection to some replica, made anew when it is next needed."""

    def __init__(self, fleet, accounts):
        self._fleet = fleet
        self._accounts = accounts
        self._caller = None

    @property
    def caller(self):
        self._caller = self._caller or self._fleet.connect()
        return self._caller

    def reply(self):
        reply = self._caller.reply()
        self._accounts.look("a caller", str(reply.headers).encode() + reply.body)
        return reply

    def request(self, method, target):
        self.caller.send(method, target)
        return self.reply()

    def drop(self):
        if self._caller:
            self._caller.close()
        self._caller = None

    @contextlib.contextmanager
    def may_break(self):
        try:
            yield
        except (Aborted, TimeoutError):
            self.drop()


class Callers:
    """While this is entered, calls are made at up to `rate` a second, and `customers` change their tenants."""

    def __init__(self, history, fleet, accounts, seed, rate, customers):
        self._history = history
        self._seed = seed
        self._rate = rate
        self._customers = customers
        self._numbers = itertools.count()
        self._began = time.monotonic()
        self._stop = threading.Event()
        self._errors = []
        jobs = [self._call] * THREADS + [customer.live for customer in customers]
        self._threads = [threading.Thread(target=self._work, args=(job, Line(fleet, accounts)), daemon=True)
                         for job in jobs]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stop.set()
        if failure:
            return
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]

    def _call(self, line, stop):
        for number in self._numbers:
            if stop.wait(max(0, self._began + number / self._rate - time.monotonic())):
                break
            errand = Errand(number, self._seed, self._customers)
            self._history.calls[number] = errand.call
            errand.go(line)

    def _work(self, job, line):
        try:
            job(line, self._stop)
        except Exception as error:  # raised again on the main thread
            self._errors.append(error)
        line.drop()
