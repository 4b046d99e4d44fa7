"""The model check's checker, on made-up histories: it must pass what is allowed, and name what is not."""

import pytest

from soak.model.checker import check
from soak.model.history import DAY, Answer, Ask, Call, Change, End, Fault, History, Rows, Values, digest

OK = (200, digest(b"whole"))
BUSY = (503, digest(b"busy"))
ROWS = ["a", "b", "c"]


def answered(number=1, **facts):
    return Ask(number, answer=OK, **facts)


def unsafe(*asks, **facts):
    return Call(1, safe=False, asks=list(asks), **facts)


def run(ending, *asks, **facts):
    return Call(1, stored=True, asks=list(asks), ending=ending, **{"run_ids": ["x"], **facts})


def walk(*seen):
    return Call(1, rows=ROWS, seen=list(seen))


def history_of(*calls):
    history = History()
    history.calls = dict(enumerate(calls))
    return history


def at(connection, **facts):
    return Ask(1, connection=connection, **facts)


def write(*asks, **facts):
    """A POST that is safe to repeat at one API, as an `idempotent` one is."""
    return Call(1, "east", "POST", fallback=("west",), asks=list(asks), **facts)


ALLOWED = {
    "a declined write falls back, and stays": write(at("east", declined=True), at("west"), at("west", answer=OK),
                                                    seen=[Answer(1, *OK, "west")]),
    "a GET falls back after a lost ask": Call(1, asks=[at("east"), at("west")]),
    "a safe call is repeated": Call(1, asks=[Ask(1), answered(2)], seen=[Answer(2, *OK)]),
    "an unsafe call is repeated once declined": unsafe(Ask(1, declined=True), answered(2)),
    "each page of an unsafe walk is sent": unsafe(answered(1, key="k0"), answered(2, page=1, key="k1"), rows=ROWS),
    "a keyed call is repeated while its key is known": unsafe(Ask(1), answered(2, known=True), keyed=True),
    "a fault warns": unsafe(Ask(1), seen=[Fault("upstream_closed", warns=True)]),
    "a fault follows a declined ask": unsafe(Ask(1, declined=True), seen=[Fault("circuit_open", warns=False)]),
    "a run is handed over twice": run("done", answered(), run_ids=["x", "x"], seen=[Answer(1, *OK)]),
    "an event's 200 is cut": run("done", Ask(1, status=200), event=True, seen=[Fault("run_conflict", warns=False)]),
    "an unsafe run is kept as failed": run("failed", Ask(1), safe=False),
    "a run is cancelled on request": run("cancelled", Ask(1), cancelled=True),
    "a run whose 202 never came is absent": run(None, run_ids=[]),
    "a walk is read as it grows": walk(Rows([], False), Rows(ROWS[:2], False), Rows(ROWS, True)),
}

FORBIDDEN = [
    ("wandered", "reached another", write(at("east"), at("west"))),
    ("wandered", "reached another", write(at("east"), at("east", declined=True), at("west", declined=True))),
    ("wandered", "reached another", write(at("east", declined=True), at("west"), at("east"))),
    ("wandered", "names another", write(at("west", answer=OK), seen=[Answer(1, *OK, "east")])),
    ("lost", "is gone", run(None, answered())),
    ("lost", "cancelled unasked", run("cancelled")),
    ("lost", "stuck as parked", run("parked")),
    ("lost", "could not be replayed", run("failed", Ask(1))),
    ("lost", "no API answered", run("done", Ask(1, answer=(503, OK[1])), seen=[Answer(1, 503, OK[1])])),
    ("lost", "result is gone", run("done", answered(), seen=[Fault("run_conflict", warns=False)])),
    ("lost", "result is gone", run("done", answered(), rows=ROWS, seen=[Rows(ROWS[:1], False)])),
    ("lost", "no API answered", run("done", Ask(1, status=200), Ask(2, answer=BUSY), seen=[Answer(2, *BUSY)])),
    ("lost", "no API answered", run("done", Ask(1, status=503, answer=BUSY), event=True, seen=[Answer(1, *BUSY)])),
    ("lost", "two runs", run("failed", safe=False, run_ids=["x", "y"])),
    ("lost", "refused was sent", run(None, answered(), run_ids=[], refused=True)),
    ("repeated", "sent again", unsafe(Ask(1), answered(2))),
    ("repeated", "sent again", unsafe(answered(1), Ask(2, declined=True))),
    ("repeated", "sent again", unsafe(answered(1), Ask(2, page=1), Ask(3, page=1), rows=ROWS)),
    ("lost", "is a refusal", run("done", answered(1), answered(2, refused_inside=True), seen=[Answer(2, *OK)])),
    ("repeated", "happened twice", unsafe(Ask(1), Ask(2, known=True), answered(3), keyed=True)),
    ("repeated", "was in use", unsafe(Ask(1), Ask(2, answer=(409, OK[1]), declined=True), keyed=True,
                                      seen=[Answer(2, 409, OK[1])])),
    ("repeated", "key changed", Call(1, asks=[Ask(1, key="k"), Ask(2, key="l")])),
    ("repeated", "fault hides", unsafe(Ask(1), seen=[Fault("upstream_closed", warns=False)])),
    ("cut", "none that the API finished", Call(1, asks=[Ask(1)], seen=[Answer(1, *OK)])),
    ("cut", "none that the API finished", Call(1, asks=[answered()], seen=[Answer(1, 200, digest(b"who"))])),
    ("cut", "none that the API finished", Call(1, asks=[answered()], seen=[Answer(2, *OK)])),
    ("cut", "another body", Call(1, body=digest(b"whole"), asks=[Ask(1, body=digest(b"who"))])),
    ("cut", "looked complete", walk(Rows(ROWS[:2], True))),
    ("cut", "doubled", walk(Rows(["a", "a"], False))),
    ("cut", "doubled", walk(Rows(["a", "c", "b"], True))),
    ("cut", "doubled", walk(Rows([*ROWS, "c"], True))),
]


@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_allowed_passes(name):
    assert check(history_of(ALLOWED[name])) == []


@pytest.mark.parametrize("promise, words, call", FORBIDDEN)
def test_what_is_forbidden_is_named(promise, words, call):
    violation, = check(history_of(*ALLOWED.values(), call))
    assert (violation.promise, violation.evidence) == (promise, call)
    assert words in violation.complaint


@pytest.mark.parametrize("place", ["pay", "the log", "a caller", "elsewhere"])
def test_a_credential_belongs_in_one_place(place):
    history = History()
    history.homes = {"crm-token": "crm", "pay-token": "pay"}
    history.sightings = {("crm-token", "crm"), ("pay-token", "pay")}
    assert check(history) == []
    history.sightings.add(("crm-token", place))
    assert [violation.complaint for violation in check(history)] == [f"a credential of crm reached {place}"]


def test_a_request_to_another_origin_is_a_leak_even_without_a_credential():
    history = History()
    history.strays.append("GET /moved")
    assert [violation.promise for violation in check(history)] == ["leaked"]


def line_of(first_end, second_asked_at, accepted_at=1, order="k", wall_ahead=0):
    """The first run is asked at 5 and has that end; the second is handed over at 2."""
    first = run(first_end.state, answered(at=5, status=200), seen=[Answer(1, *OK)], safe=False, order="k",
                accepted_at=accepted_at)
    history = history_of(first, Call(2, order=order, handed_at=2, asks=[Ask(2, at=second_asked_at)]))
    history.ends["x"], history.notices["x"], history.wall_ahead = {first_end}, {"n": first_end}, wall_ahead
    return history


@pytest.mark.parametrize("history, is_early", [
    (line_of(End("done", 6), 7), False),
    (line_of(End("done", 6), 3, order="other"), False),
    (line_of(End("done", 6), 3, accepted_at=2.5), False),
    (line_of(End("failed", 3), 4), False),  # and the ask at 5 is its replay's
    (line_of(End("done", 6), 5.5), True),
    (line_of(End("failed", 6), 5.5), True),
    (line_of(End("done", 3), 4), True),
    (line_of(End("done", 3600), 7, wall_ahead=None), False),
    (line_of(End("done", -3600), 4, wall_ahead=None), True),
    (history_of(Call(1, delay=2, handed_at=1, asks=[Ask(1, at=3)])), False),
    (history_of(Call(1, delay=2, handed_at=1, asks=[Ask(1, at=2.9)])), True),
])
def test_a_run_that_starts_early_is_named(history, is_early):
    assert [violation.promise for violation in check(history)] == ["early"] * is_early


@pytest.mark.parametrize("told, complaints", [
    ([End("failed", 1), End("failed", 2), End("failed", 3)], []),
    ([End("failed", 3)], ["an end has no notice"]),
    ([End("failed", 1), End("failed", 3), End("failed", 3)], ["an end has two notices"]),
    ([End("failed", 1), End("done", 2), End("failed", 3)], ["a notice tells of an end that did not last"]),
])
def test_each_end_must_have_one_notice(told, complaints):
    history = history_of(run("failed", safe=False))
    history.ends["x"], history.notices["x"] = {End("failed", 1), End("failed", 3)}, dict(enumerate(told))
    assert [violation.complaint for violation in check(history)] == complaints


FIRST, MOVED = Values("acme-1", "/a", "s1"), Values("acme-1", "/b", "s2")
REBORN, BETA = Values("acme-2", "/c", "s3"), Values("beta-1", "/d", "s4")
UNKNOWN, SUSPENDED = [Fault("unknown_tenant", warns=False)], [Fault("tenant_suspended", warns=False)]


def for_acme(at, *asks, **facts):
    """A call that begins at `at` and takes a second. Each ask is its values and its time."""
    return Call(1, "shop", **{"tenant": "acme", "handed_at": at, "ended_at": at + 1, "via": "B", **facts},
                asks=[Ask(number, values=values, at=time) for number, (values, time) in enumerate(asks)])


def acmes_run(at, *asks, **facts):
    return for_acme(at, *asks, **{"stored": True, "safe": False, "run_ids": ["x"], "accepted_at": at + 1, "via": None,
                                  **facts})


def among_tenants(*calls, replicas=1, outages=(), rebuffed="s2", owner="acme", told=True):
    """Through replica A, acme is added at 10, changed at 100, suspended at 200, deleted at 300 and added at 400."""
    history = history_of(*calls)
    for number, call in history.calls.items():
        call.number = number
    history.replicas, history.outages = replicas, outages
    history.changes["shop", "acme"] = [
        Change(None, 0, 0), Change(FIRST, 9, 10, "A"), Change(MOVED, 99, 100, "A"),
        Change(MOVED, 199, 200, suspended=True), Change(None, 299, 300, "A"), Change(REBORN, 399, 400, "A")]
    history.changes["shop", "beta"] = [Change(BETA, 9, 10, "A")]
    history.rebuffs[rebuffed].append(190)
    history.owners["x"].add(("shop", owner))
    history.notices["x"] = {"n": End("failed", history.wall_ahead + 500)} if told else {}
    return history


@pytest.mark.parametrize("began_with, complaints", [(FIRST, 0), (MOVED, 1)])
def test_a_safe_walk_may_stay_failed_only_if_its_tenant_has_moved(began_with, complaints):
    history = among_tenants(acmes_run(99, (began_with, 100), safe=True, rows=ROWS, ending="failed"))
    assert sum("could not be replayed" in violation.complaint for violation in check(history)) == complaints


def refused_for_its_key(at):
    return acmes_run(at, run_ids=[], key="k", refused=True, refusal="key_reused")


@pytest.mark.parametrize("history", [
    among_tenants(for_acme(20, (FIRST, 20)), for_acme(110, (MOVED, 110)), for_acme(410, (REBORN, 410))),
    among_tenants(for_acme(98, (FIRST, 102), (MOVED, 103))),
    among_tenants(for_acme(104, (FIRST, 104)), replicas=3),
    among_tenants(for_acme(124, (FIRST, 124)), replicas=3, outages=[(103, 120)]),
    among_tenants(for_acme(195, seen=SUSPENDED), for_acme(210, seen=SUSPENDED), for_acme(310, seen=UNKNOWN)),
    among_tenants(for_acme(404, seen=UNKNOWN), replicas=3),
    among_tenants(acmes_run(20, (FIRST, 20))),  # and it was erased
    among_tenants(acmes_run(190, (MOVED, 190), (REBORN, 410), tries=2, ended_at=410, run_ids=["x", "y"])),
    among_tenants(acmes_run(410, key="k", ending="failed"), refused_for_its_key(420)),
    among_tenants(acmes_run(410, order="k", delay=DAY, ending="parked"),
                  for_acme(420, (BETA, 420), tenant="beta", order="k")),
])
def test_what_tenants_may_meet_passes(history):
    assert check(history) == []


@pytest.mark.parametrize("promise, words, history", [
    ("crossed", "went to another tenant", among_tenants(for_acme(20, (BETA, 20)))),
    ("crossed", "never had together", among_tenants(for_acme(20, (FIRST._replace(secret="s4"), 20)))),
    ("crossed", "never had together", among_tenants(for_acme(99, (MOVED._replace(secret="s1"), 100)))),
    ("crossed", "of the same id", among_tenants(for_acme(20, (FIRST, 20), (REBORN, 410)))),
    ("crossed", "of the same id", among_tenants(acmes_run(20, (REBORN, 410)))),
    ("crossed", "outlived", among_tenants(acmes_run(20, ending="failed"))),
    ("crossed", "shown as another", among_tenants(acmes_run(20), owner="beta")),
    ("crossed", "one run", among_tenants(acmes_run(20), acmes_run(410, ending="failed"))),
    ("crossed", "not by this tenant", among_tenants(acmes_run(20, key="k"), refused_for_its_key(420))),
    ("crossed", "not by this tenant", among_tenants(for_acme(20, tenant="beta", key="k"), refused_for_its_key(20))),
    ("crossed", "nothing had rebuffed", among_tenants(rebuffed="s4")),
    ("stale", "were changed", among_tenants(for_acme(100.1, (FIRST, 100.1)))),
    ("stale", "were changed", among_tenants(for_acme(100.1, (FIRST, 100.1), via="A"), replicas=3)),
    ("stale", "were changed", among_tenants(for_acme(105.1, (FIRST, 105.1)), replicas=3,
                                            outages=[(50, 60), (106, 120)])),
    ("stale", "were changed", among_tenants(acmes_run(20, (FIRST, 103.1)))),
    ("stale", "were changed", among_tenants(for_acme(210, (MOVED, 210)))),
    ("stale", "were changed", among_tenants(for_acme(410, (MOVED, 410)))),
    ("stale", "was unknown", among_tenants(for_acme(406, seen=UNKNOWN), replicas=3)),
    ("stale", "refused as suspended", among_tenants(for_acme(410, seen=SUSPENDED))),
    ("lost", "is gone", among_tenants(acmes_run(410))),
    ("lost", "stuck as queued", among_tenants(acmes_run(410, order="k", ending="queued"))),
    ("untold", "no notice", among_tenants(acmes_run(20), told=False)),
    ("repeated", "sent again", among_tenants(for_acme(98, (FIRST, 98), (MOVED, 100), safe=False))),
])
def test_what_crosses_or_comes_late_is_named(promise, words, history):
    violations = check(history)
    assert violations and all(found.promise == promise and words in found.complaint for found in violations)
