"""The checker's rules for tenants: nothing crosses between them or between the lives of an id, and changes hold."""

import collections
import itertools

from .history import Fault

# Seconds within which a change holds on the replicas that did not make it.
SPREAD = 5
# Seconds that an ask may take from Postern's choice of its values to the API, on a busy machine.
ON_ITS_WAY = 3


class Tenancy:
    def __init__(self, history):
        self._history = history
        self._spread = SPREAD if history.replicas > 1 else 0
        self._by_key = collections.defaultdict(list)
        self._by_run = collections.defaultdict(set)
        for call in history.calls.values():
            self._by_key[call.connection, call.tenant, call.key].append(call)
            for run in call.run_ids:
                self._by_run[run].add(call.number)

    def may_be_erased(self, call):
        return any(not change.values and change.answered > call.handed_at for change in self._changes(call))

    def may_have_moved(self, call):
        """A walk fails for good once its tenant's URL is another than at its first page."""
        if call.rows is None or not call.tenant or not call.asks or not call.asks[0].values:
            return False
        first = call.asks[0].values
        sites = [change.values.site for change in self._changes(call)
                 if change.values and change.values.life == first.life]
        return first.site in sites and sites[-1] != first.site

    def crossed(self, call):
        """No credential, answer, key or run goes to another tenant, or to a new one of the same id."""
        if not call.tenant:
            return
        lives = {ask.values.life for ask in call.asks}
        if not lives <= {change.values.life for change in self._changes(call) if change.values}:
            yield "a call went to another tenant"
        elif len(lives) > call.tries or call.stored and not lives <= self._lives(call):
            yield "a call went to another tenant of the same id"
        elif not {ask.values for ask in call.asks} <= {change.values for change in self._changes(call)}:
            yield "an ask had a URL and a credential that its tenant never had together"
        if any(len(self._by_run[run]) > 1 for run in call.run_ids):
            yield "two calls were given one run"
        if any(self._history.owners.get(run, set()) - {(call.connection, call.tenant)} for run in call.run_ids):
            yield "a run was shown as another tenant's"
        if call.refusal == "key_reused" and not self._shares_its_key(call):
            yield "a key was in use, though not by this tenant"
        if call.ending and any(not change.values and change.began > call.accepted_at for change in self._changes(call)):
            yield "a run outlived its tenant"

    def stale(self, call):
        """A change holds on its replica when it is answered, and on the others within SPREAD."""
        if not call.tenant:
            return
        given = {change.values for change in self._changes(call)}
        for ask in call.asks:
            usable = {change.values for change in self._in_force(call, ask.at, asked=True) if not change.suspended}
            if ask.values in given - usable:
                yield "an ask had values that were changed, suspended or deleted"
        faults = {call.refusal, *(seen.code for seen in call.seen if isinstance(seen, Fault))}
        if "unknown_tenant" in faults and all(change.values for change in self._in_force(call, call.ended_at)):
            yield "a tenant that was there was unknown"
        if "tenant_suspended" in faults and not any(change.suspended or self._was_rebuffed(change, call.ended_at)
                                                    for change in self._in_force(call, call.ended_at)):
            yield "a call was refused as suspended, though nothing had rebuffed its tenant"

    def groundless_suspensions(self):
        for changes in self._history.changes.values():
            for before, change in itertools.pairwise(changes):
                if change.suspended and not self._was_rebuffed(before, change.answered):
                    yield change

    def _changes(self, call):
        return self._history.changes.get((call.connection, call.tenant), [])

    def _lives(self, call):
        """Those that a run may belong to. The store decides that, so no replica may lag."""
        return {change.values.life for change in self._since(call, lambda change: change.answered < call.handed_at)
                if change.values and change.began <= call.ended_at}

    def _shares_its_key(self, call):
        return any(other is not call and self._lives(other) & self._lives(call)
                   for other in self._by_key[call.connection, call.tenant, call.key])

    def _in_force(self, call, at, asked=False):
        """The changes that may have been the latest for this call, up to the time `at`."""
        def held(change):
            lag = 0 if change.via and change.via == call.via else self._spread
            return (self._after(change.answered, lag) < call.handed_at
                    or asked and self._after(change.answered, lag + ON_ITS_WAY) < at)
        return [change for change in self._since(call, held) if change.began <= at]

    def _since(self, call, held):
        """The last change that held, and all after it."""
        changes = self._changes(call)
        return changes[next((index for index in reversed(range(len(changes))) if held(changes[index])), 0):]

    def _after(self, start, seconds):
        """The time by which so many seconds have passed in a row with no replica frozen and the store there."""
        for began, ended in sorted(self._history.outages) if seconds else ():
            if began < start + seconds:
                start = max(start, ended)
        return start + seconds

    def _was_rebuffed(self, change, before):
        rebuffs = self._history.rebuffs.get(change.values.secret, []) if change.values else []
        return any(change.began <= self._after(at, ON_ITS_WAY) and at <= before for at in rebuffs)
