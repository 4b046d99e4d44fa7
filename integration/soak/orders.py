"""A small, mixed load of runs, and what must be true of it whatever befell Postern meanwhile."""

import collections
import itertools

from harness import Aborted, answer, eventually
from harness.folder import opened
from harness.runs import ASYNC, Run, list_runs

PAGES = 3
GONE = (Aborted, ConnectionError)

# What a run of each kind asks of Postern.
KINDS = {
    "unsafe": ("POST", "/api/unsafe/{}", 10),
    "safe": ("PUT", "/api/safe/{}", 10),
    "parked": ("PUT", "/api/parked/{}", 10),
    "large": ("POST", "/api/large/{}", 40_000),
    "walk": ("GET", "/_fn/walk?number={}", 0),
}


def _rows(number, page):
    return [{"of": number, "page": page, "row": row} for row in range(2)]


def _dataset(number):
    return [row for page in range(PAGES) for row in _rows(number, page)]


def _body(kind, number):
    return f"{number} ".encode() * (KINDS[kind][2] // 2)


class Orders:
    """Plays the API, and hands runs over. Start Postern with `settings`."""

    def __init__(self, api, postern):
        self.accepted = {}  # each run's number, to its kind and its JSON
        self._refused = set()
        self._arrivals = collections.defaultdict(list)
        self._numbers = itertools.count()
        self._postern = postern
        api.handle(self._answer)
        self.settings = {
            "environments": {"default": {"window": False}},
            "connections": {"api": api.connection(pauseOn=[429], circuit=False)},
            "functions": {"walk": {"connection": "api", "method": "GET", "path": "/walk/{number}",
                                   "paginate": {"type": "page", "param": "page", "start": 0}}},
        }

    def _answer(self, request):
        _, kind, number = request.path.split("/")
        if kind == "direct":
            return answer(200, request.body)
        self._arrivals[int(number)].append(request)
        if kind == "walk":
            page = int(request.query["page"])
            return answer(json=_rows(int(number), page) if page < PAGES else [])
        if kind == "parked" and len(self._arrivals[int(number)]) == 1:
            return answer(429, headers={"Retry-After-Ms": 5})
        return answer(200, request.body[::-1])

    def submit(self, kind):
        """Returns the reply, which is a 202 or a fault."""
        number = next(self._numbers)
        method, target, _ = KINDS[kind]
        reply = self._postern.request(method, target.format(number), _body(kind, number), ASYNC)
        if reply.status == 202:
            self.accepted[number] = kind, reply.json()
        else:
            assert reply.fault in ("store_unavailable", "overloaded"), reply
            if not reply.json().get("outcomeUnknown"):
                self._refused.add(number)
        return reply

    def call_directly(self):
        reply = self._postern.post("/api/direct/0", "hello")
        assert (reply.status, reply.text) == (200, "hello"), reply

    def wait_for_ends(self):
        eventually(lambda: all(run["state"] in ("done", "failed") for run in list_runs(self._postern, "limit=1000")))

    def check(self, excuses=()):
        """`excuses` are the faults that a run may have ended in."""
        self.wait_for_ends()
        assert not self._refused & set(self._arrivals), "a run that was refused was sent"
        self.check_arrivals()
        for number, (kind, accepted) in self.accepted.items():
            run = Run(self._postern, accepted["id"])
            assert self._postern.get(run.path).status == 200, f"the accepted run {number} is lost"
            state, outcome = run.outcome()
            if state == "done":
                self._check_done(run, kind, number, accepted["idempotencyKey"])
            else:
                assert outcome in excuses and (outcome != "outcome_unknown" or KINDS[kind][0] == "POST"), run.show()

    def check_arrivals(self):
        for number, requests in self._arrivals.items():
            assert len(requests) == 1 or requests[0].method != "POST", f"the unsafe run {number} was sent twice"
            kind = requests[0].path.split("/")[1]
            assert all(request.body == _body(kind, number) for request in requests), f"run {number} was changed"

    def check_after_losses(self):
        """Whatever a run still gives is right. Returns the ids of those that are not as they would have been."""
        self.wait_for_ends()
        self.check_arrivals()
        harmed = set()
        for number, (kind, accepted) in self.accepted.items():
            run = Run(self._postern, accepted["id"])
            reply = run.items() if kind == "walk" else run.response()
            if reply.status != 200 or run.show()["state"] != "done":
                harmed.add(run.id)
                assert reply.status != 200 or kind != "walk", f"the walk {number} looks whole"
            elif kind == "walk":
                assert reply.rows() == _dataset(number)
            else:
                assert reply.body == _body(kind, number)[::-1]
        return harmed

    def _check_done(self, run, kind, number, key):
        if kind == "walk":
            assert run.items().rows() == _dataset(number)
            return
        body = _body(kind, number)
        assert {(request.key, request.body) for request in self._arrivals[number]} == {(key, body)}
        assert run.response().body == body[::-1]


def check_file(store):
    """Once Postern has stopped."""
    with opened(store) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
