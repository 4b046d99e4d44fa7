"""Runs, as a service sees them."""

from .messages import to_bytes
from .steps import delayed, raw
from .waiting import PATIENCE, eventually

ASYNC = {"Prefer": "respond-async"}


def said_at_once(status, body, headers=None):
    """An HTTP/1.1 answer in one write, so that no quick repeat can come between its head and its body."""
    fields = {**(headers or {}), "Content-Length": len(to_bytes(body)), "Connection": "close"}
    head = f"HTTP/1.1 {status} X\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return delayed(0, raw(f"{head}\r\n".encode() + to_bytes(body)))


class Run:
    """One run of a Postern, which may be restarted meanwhile."""

    def __init__(self, postern, run_id):
        self.postern = postern
        self.id = run_id
        self.path = f"/_runs/{run_id}"

    def show(self):
        reply = self.postern.get(self.path)
        assert reply.status == 200, reply
        return reply.json()

    def wait_for(self, state, **fields):
        """Waits until the run is in a state that it will stay in, with these fields. Returns its JSON."""
        wanted = {"state": state, **fields}.items()
        return eventually(lambda: wanted <= (shown := self.show()).items() and shown)

    def end(self):
        """Waits for its end, whichever that is. Returns its JSON."""
        shown = self.postern.get(self.path, headers={"Prefer": f"wait={PATIENCE - 1}"}).json()
        assert shown["state"] in ("done", "failed", "cancelled"), shown
        return shown

    def outcome(self):
        """Waits for its end. Returns its state, and its fault or else its status."""
        shown = self.end()
        return shown["state"], shown["fault"] or shown["status"]

    def response(self, query=""):
        return self.postern.get(f"{self.path}/response{query}")

    def items(self, query=""):
        return self.postern.get(f"{self.path}/items{query}")

    def replay(self):
        return self.postern.post(f"{self.path}/replay")

    def delete(self):
        return self.postern.delete(self.path)


def submit(postern, method="POST", target="/api/orders", body=None, headers=None, key=None):
    """Hands a call over as a run, which must be accepted."""
    keyed = {"Idempotency-Key": key} if key else {}
    reply = postern.request(method, target, body, {**ASYNC, **keyed, **(headers or {})})
    assert reply.status == 202, reply
    return Run(postern, reply.json()["id"])


def ordered(postern, name, order="k", method="POST", headers=None):
    """Hands over a call of /api/NAME with an order key."""
    return submit(postern, method, f"/api/{name}", headers={"Postern-Order": order, **(headers or {})})


def sent(api):
    """The paths that the API was asked for, without their first slash."""
    return [request.path[1:] for request in api.requests]


def list_runs(postern, query=""):
    """The JSON of every run that the filter names, page after page."""
    runs, after = [], ""
    while after is not None:
        page = postern.get(f"/_runs?after={after}&{query}").json()
        runs += page["runs"]
        after = page["next"]
    return runs
