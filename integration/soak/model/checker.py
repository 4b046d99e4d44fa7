"""Holds a history against the four promises, and the rules of order, notices, tenants and fallbacks.

It knows what was on the wire, and nothing of how Postern works.
"""

import bisect
import collections
import itertools
import math
import typing

from .history import DAY, Answer, Fault, Rows
from .tenancy import Tenancy

# Seconds by which two clocks of one machine may differ, as they are rounded.
CLOCK_MARGIN = 0.01


class Violation(typing.NamedTuple):
    promise: str
    complaint: str
    evidence: object

    def __str__(self):
        return f"{self.promise}: {self.complaint}\n    {str(self.evidence)[:2000]}"


def _pages(call):
    """A run that is handed over again after its tenant was deleted and added is a new one."""
    pages = collections.defaultdict(list)
    for ask in call.asks:
        pages[ask.page, ask.values and ask.values.life].append(ask)
    return pages.values()


def _succeeded(ask):
    return ask.answer is not None and 200 <= ask.answer[0] < 300 and not ask.refused_inside


def _lost(call, may_be_erased, may_have_moved):
    """An accepted run is never lost."""
    if call.refused and call.asks:
        yield "a run that was refused was sent"
    if not call.run_ids or may_be_erased and call.ending is None:
        return
    if len(set(call.run_ids)) > 1:
        yield "one key gave two runs"
    if call.ending is None:
        yield "an accepted run is gone"
    elif call.ending == "done":
        # A 2xx delivers an event, whatever becomes of its body.
        acknowledged = call.event and call.rows is None and any(200 <= ask.status < 300 for ask in call.asks)
        if not acknowledged and not any(map(_succeeded, call.asks)):
            yield "a run is done, but no API answered it"
        refusals = {ask.number for ask in call.asks if ask.refused_inside}
        if any(isinstance(seen, Answer) and seen.ask in refusals for seen in call.seen):
            yield "a run is done, but its answer is a refusal"
        kept = any(seen.complete if isinstance(seen, Rows) else isinstance(seen, Answer) for seen in call.seen)
        if not kept and not (acknowledged and Fault("run_conflict", warns=False) in call.seen):
            yield "a run is done, but its result is gone"
    elif call.ending == "cancelled":
        if not call.cancelled:
            yield "a run was cancelled unasked"
    elif call.ending == "parked" and call.delay == DAY:
        return
    elif call.ending != "failed":
        yield f"a run is stuck as {call.ending}"
    elif call.safe and not may_have_moved:
        yield "a run that is safe to repeat could not be replayed"


def _repeated(call):
    """A call that is not safe to repeat is never sent again once the API may have acted on it."""
    for asks in _pages(call):
        if len({ask.key for ask in asks}) > 1:
            yield "the idempotency key changed between asks"
        if not call.safe and not call.keyed and not all(ask.declined for ask in asks[:-1]):
            yield "an unsafe call was sent again after the API may have acted"
        if not call.safe and call.keyed and sum(not ask.declined and not ask.known for ask in asks) > 1:
            yield "an effect happened twice, since the API had forgotten its key"
    if call.keyed and any(isinstance(seen, Answer) and seen.status == 409 for seen in call.seen):
        yield "a key that was in use looked like the API's refusal"
    if not call.safe and not call.keyed and not call.stored and call.rows is None:
        doubtful = not all(ask.declined for ask in call.asks)
        if doubtful and any(isinstance(seen, Fault) and not seen.warns for seen in call.seen):
            yield "a fault hides that the API may have acted"


def _wandered(call):
    """A write that one API may have acted on never reaches another, which has never seen its key."""
    doubted = list(itertools.dropwhile(lambda ask: ask.declined, call.asks))
    if call.method != "GET" and len({ask.connection for ask in doubted}) > 1:
        yield "a write that one API may have acted on reached another"
    askers = {ask.number: ask.connection for ask in call.asks}
    for seen in call.seen if call.fallback else []:
        if isinstance(seen, Answer) and seen.ask in askers and seen.connection != askers[seen.ask]:
            yield "an answer names another connection than the one that gave it"


def _cut(call):
    """A cut answer or a partial walk never looks complete, and rows come exactly once, in order."""
    if any(ask.body not in (None, call.body) for ask in call.asks):
        yield "a request that looked whole had another body than the caller's"
    sent = {ask.number: ask.answer for ask in call.asks}
    for seen in call.seen:
        if isinstance(seen, Answer) and sent.get(seen.ask) != (seen.status, seen.body):
            yield "an answer that looked whole is none that the API finished for this call"
        elif isinstance(seen, Rows) and seen.rows != call.rows[:len(seen.rows)]:
            yield "rows are doubled, missing or out of order"
        elif isinstance(seen, Rows) and seen.complete and len(seen.rows) < len(call.rows):
            yield "a partial walk looked complete"


def _leaked(history):
    """A credential goes to its own API and nowhere else."""
    for credential, place in sorted(history.sightings):
        if history.homes.get(credential) != place:
            yield Violation("leaked", f"a credential of {history.homes.get(credential)} reached {place}", credential)
    for stray in history.strays:
        yield Violation("leaked", "a request went where no call was bound", stray)


def _ends(history, call):
    return {*history.ends.get(call.run_ids[0], ()), *history.notices.get(call.run_ids[0], {}).values()}


def _first_ended(history, call):
    """The earliest that its first end can have been: by what its API saw, and by the time that Postern gave."""
    ends = _ends(history, call)
    bounds = [-math.inf]
    if {end.state for end in ends} == {"done"}:
        for asks in _pages(call):
            bounds.append(min((ask.at for ask in asks if 200 <= ask.status < 300), default=-math.inf))
    if history.wall_ahead is not None:
        bounds.append(min((end.at for end in ends), default=math.inf) - history.wall_ahead - CLOCK_MARGIN)
    return max(bounds)


def _early(history):
    """No run starts before its time, or before each run of its key that was accepted before it has ended."""
    lines = collections.defaultdict(list)
    for call in history.calls.values():
        if call.delay and call.asks and call.asks[0].at < call.handed_at + call.delay - CLOCK_MARGIN:
            yield Violation("early", "a run started before its time", call)
        if call.order:
            lines[call.connection, call.tenant, call.order].append(call)
    for line in lines.values():
        accepted = sorted((call for call in line if call.run_ids), key=lambda call: call.accepted_at)
        all_ended = list(itertools.accumulate((_first_ended(history, call) for call in accepted), max))
        for call in line:
            earlier = bisect.bisect_left(accepted, call.handed_at, key=lambda other: other.accepted_at)
            if earlier and call.asks and call.asks[0].at < all_ended[earlier - 1]:
                yield Violation("early", "a run started before an earlier one of its key had ended", call)


def _untold(history, tenancy):
    """Each end has exactly one notice, which may arrive several times under its one idempotency key."""
    for call in history.calls.values():
        if not call.run_ids:
            continue
        seen = history.ends.get(call.run_ids[0], set())
        told = list(history.notices.get(call.run_ids[0], {}).values())
        erased = call.ending is None and tenancy.may_be_erased(call)
        if not seen <= set(told) or erased and not told:
            yield Violation("untold", "an end has no notice", (seen, told, call))
        if len(set(told)) < len(told):
            yield Violation("untold", "an end has two notices", (told, call))
        # Only a failed run is replayed, so any other end is the last, which the operator saw.
        if not erased and any(end.state != "failed" and end not in seen for end in told):
            yield Violation("untold", "a notice tells of an end that did not last", (seen, told, call))


def check(history, runs_are_kept=True):
    """Returns every violation. Without `runs_are_kept`, runs were deleted on purpose, so none counts as lost."""
    tenancy = Tenancy(history)
    rules = {"repeated": _repeated, "wandered": _wandered, "cut": _cut, "crossed": tenancy.crossed,
             "stale": tenancy.stale}
    if runs_are_kept:
        rules["lost"] = lambda call: _lost(call, tenancy.may_be_erased(call), tenancy.may_have_moved(call))
    suspensions = [Violation("crossed", "a tenant was suspended, though nothing had rebuffed it", change)
                   for change in tenancy.groundless_suspensions()]
    steering = [*_early(history), *_untold(history, tenancy)] if runs_are_kept else []
    return [Violation(promise, complaint, call)
            for call in history.calls.values()
            for promise, rule in rules.items()
            for complaint in rule(call)] + list(_leaked(history)) + steering + suspensions
