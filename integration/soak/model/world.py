"""Puts APIs, callers and replicas together, and brings a trial to its verdict."""

import collections
import contextlib
import time

from harness import TRANSPORTS, Authority

from .accounts import Accounts
from .apis import Apis
from .callers import Callers, Line, note_reply
from .checker import check
from .customers import BLOCKER, Customers
from .fleet import Fleet
from .history import Answer, End, Fault, History, Rows

CALLS_A_SECOND = 150

# Seconds for which the number of unfinished runs may stand still before they count as stuck.
STUCK_AFTER = 45


class World(contextlib.ExitStack):
    def __init__(self, trial):
        super().__init__()
        self.trial = trial
        self.history = History()
        self.accounts = Accounts(self.history, trial.folder)
        self.authority = Authority(trial.folder / "authority")
        self.apis = Apis(self.history, self.accounts, self.authority, TRANSPORTS, trial.seed, self)
        self.fleet = None
        self._customers = []
        self._reported = 0

    def start(self, replicas=1, env=None, tenants=False, **settings):
        self.history.replicas = replicas
        if tenants:
            self.apis.customers = Customers(self.history, self.accounts, self.apis, self.trial.seed)
        self.fleet = Fleet(self.trial.folder, self.history, self.accounts, self.apis, replicas, settings, env, self)
        if tenants:
            self.apis.customers.arrive(self.line())
            self._customers = self.apis.customers.changing

    def callers(self, rate):
        return Callers(self.history, self.fleet, self.accounts, self.trial.seed, rate, self._customers)

    def line(self):
        line = Line(self.fleet, self.accounts)
        self.callback(line.drop)
        return line

    def operate(self, method, target):
        """An operator's request, whose reply nobody needs."""
        line = Line(self.fleet, self.accounts)
        with line.may_break():
            line.request(method, target)
        line.drop()

    def meddle(self):
        """Does one of the things that leave the processes running."""
        dice = self.trial.random
        match dice.choice(["reload", "move", "rotate", "rotate and reload", "revoke", "replay"]):
            case "reload":
                self.fleet.reload()
            case "move":
                self.fleet.move_a_connection(dice)
                self.fleet.reload()
            case "rotate":
                self.accounts.rotate(dice)
            case "rotate and reload":
                self.accounts.rotate(dice)
                self.fleet.reload()
            case "revoke":
                self.accounts.revoke_tokens()
            case "replay":
                self._note_failures()
                self.operate("POST", "/_runs/replay")

    def _note_failures(self):
        """A replay leaves no trace of a run's end, so an operator looks first."""
        line = Line(self.fleet, self.accounts)
        with line.may_break(), contextlib.suppress(KeyError):  # the store may be away, and the list a fault
            self._note_ends(self._list(line, "failed"))
        line.drop()

    def _note_ends(self, runs):
        for run in runs:
            self.history.owners[run["id"]].add((run["connection"], run["tenant"]))
            if run["endedAt"]:
                self.history.ends[run["id"]].add(End.of(run))

    def strike(self, blow, replica):
        """Kills, stops or freezes a replica, half the time with many answers under way."""
        self.apis.sluggish = self.trial.random.random() < 0.5
        time.sleep(self.trial.random.uniform(0.1, 0.3))
        blow(replica)
        self.apis.sluggish = False

    def restart_at_random(self, meddle):
        """Until the trial is over, calls are made while `meddle()` and the end of the one process take turns."""
        dice = self.trial.random
        postern, = self.fleet.replicas
        with self.callers(CALLS_A_SECOND):
            while not self.trial.over:
                for _ in range(dice.randint(0, 3)):
                    time.sleep(dice.uniform(0, 1))
                    meddle()
                time.sleep(dice.uniform(0, 0.6))
                self.strike(self.fleet.kill if dice.random() < 0.85 else self.fleet.stop, postern)
                self.fleet.start(postern)
                self.report_each_minute()

    def report_each_minute(self):
        if self.trial.elapsed // 60 > self._reported:
            self._reported = self.trial.elapsed // 60
            self.trial.say(self._counts())

    def settle(self):
        """Lets the APIs recover, replays what may be replayed, and records how each run ended."""
        self.apis.calm = True
        self.fleet.timeout_ms = 20_000
        self.fleet.reload()
        line = self.line()
        for _ in range(5):
            for customer in self._customers:
                customer.resume(line)
            self._drain(line)
            self._note_failures()
            if not line.request("POST", "/_runs/replay").json()["replayed"]:
                break
        else:
            self._drain(line)  # some fail each time, as a walk does whose tenant has moved
        runs = self._list(line, "")
        self._note_ends(runs)
        states = {run["id"]: run["state"] for run in runs}
        for call in self.history.calls.values():
            call.ending = states.get(call.run_ids[0]) if call.run_ids else None
            if call.ending == "done" or call.ending and call.rows is not None:
                result = "response" if call.rows is None else "items?partial=true"
                note_reply(call, line.request("GET", f"/_runs/{call.run_ids[0]}/{result}"))

    def search_folder(self, store):
        for file in store.iterdir():
            self.accounts.look("the store", file.read_bytes())

    def judge(self, **options):
        self.fleet.search_logs()
        self.fleet.search_pages()
        self.trial.say(self._counts())
        outcomes = self._outcomes()
        self.trial.say(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
        violations = check(self.history, **options)
        kinds = collections.defaultdict(list)
        for violation in violations:
            kinds[violation.complaint].append(violation)
        assert not violations, "\n".join(f"{len(same)} times {same[0]}" for same in kinds.values())
        # A Postern that did nothing would break no promise.
        assert outcomes["answers"] and outcomes["whole walks"] and outcomes["accepted runs"], "too little got through"
        assert outcomes["ordered runs"] and self.history.tally["notices"], "too little was steered"
        assert self.history.tally["writes that fell back"], "nothing fell back"
        assert not self._customers or outcomes["tenants' answers"] and self.history.tally["tenants deleted"], \
            "too little happened to tenants"

    def _counts(self):
        counts = {"calls": len(self.history.calls), **self.history.tally}
        return ", ".join(f"{count} {what}" for what, count in counts.items())

    def _outcomes(self):
        outcomes = collections.Counter()
        for call in self.history.calls.values():
            outcomes["accepted runs"] += bool(call.run_ids)
            outcomes["ordered runs"] += bool(call.order and call.asks)
            outcomes.update([f"{call.ending} runs"] if call.ending else [])
            for seen in call.seen:
                match seen:
                    case Answer():
                        outcomes["tenants' answers" if call.tenant else "answers"] += 1
                    case Rows(complete=complete):
                        outcomes["whole walks" if complete else "partial walks"] += 1
                    case Fault(code=code):
                        outcomes[code] += 1
        return outcomes

    def _drain(self, line):
        fewest, since = float("inf"), time.monotonic()
        while time.monotonic() < since + STUCK_AFTER:
            # A run may change its state between two listings, so it takes two empty rounds.
            unfinished = sum(run["tenant"] != BLOCKER
                             for state in ("parked", "queued", "running") * 2 for run in self._list(line, state))
            if not unfinished:
                return
            if unfinished < fewest:
                fewest, since = unfinished, time.monotonic()
            time.sleep(0.3)

    @staticmethod
    def _list(line, state):
        runs, after = [], ""
        while after is not None:
            page = line.request("GET", f"/_runs?limit=1000&after={after}" + (state and f"&state={state}")).json()
            runs += page["runs"]
            after = page["next"]
        return runs
