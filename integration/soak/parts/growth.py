"""Counts instructions at one size and at ten times that, to show that cost grows no faster than the work

The long form goes on to a hundred times, or to large bodies. Instructions, unlike seconds, are the same on a busy
machine.
"""

import contextlib
import re

from bench.callgrind import NO_REPEAT_PREFIX
from harness import Gate, MockApi, Postern, answer, eventually, held
from harness.builds import built
from harness.runs import submit

MINUTES = 5
QUICK_SECONDS = 20
BUILD = "release"

# Ten times the work may cost this many times as much, which leaves room for a logarithm.
MOST_GROWTH = 16
# A run that is alone in its lane shares the look at that lane with no other.
MOST_FOR_MANY_BACKLOGS = 1.15
# A reading itself costs a few thousand instructions.
MOST_AT_REST = 100_000


class Meter:
    """Runs Postern under callgrind, which writes out its count whenever /healthz is asked for."""

    def __init__(self, postern):
        self._postern = postern
        self._dumps = 0
        self.wrapper = ["env", NO_REPEAT_PREFIX, "valgrind", "--quiet", "--tool=callgrind",
                        "--dump-before=serve_health*", f"--callgrind-out-file={postern.folder}/count"]

    def read(self):
        """The instructions since the last reading."""
        self._postern.admin("/healthz")
        self._dumps += 1
        return int(re.search(r"^summary: (\d+)", (self._postern.folder / f"count.{self._dumps}").read_text(), re.M)[1])

    def wait_for_rest(self):
        """So that neither earlier work nor one round of upkeep can fall into two readings."""
        eventually(lambda: max(self.read(), self.read()) < MOST_AT_REST)


def call(postern, *arguments, **options):
    reply = postern.request(*arguments, timeout=120, **options)
    assert reply.status == 200, reply
    return reply


def fields(size):
    return [(f"X-Field-{number:05}", "a") for number in range(size)]


def hop_by_hop_fields(size):
    return [*fields(size), ("Connection", ",".join(name for name, _ in fields(size)))]


def request_headers(api, postern, size):
    call(postern, "GET", "/api/", headers=fields(size))


def request_hop_by_hop_headers(api, postern, size):
    call(postern, "GET", "/api/", headers=hop_by_hop_fields(size))


def answer_headers(api, postern, size):
    api.script(answer(headers=fields(size)))
    call(postern, "GET", "/api/")


def answer_hop_by_hop_headers(api, postern, size):
    api.script(answer(headers=hop_by_hop_fields(size)))
    call(postern, "GET", "/api/")


def links(api, postern, size):
    api.script(answer(headers={"Link": '</a?key=1>; rel="item", ' * size}))
    call(postern, "GET", "/api/")


def query_parameters(api, postern, size):
    call(postern, "GET", "/_fn/get?" + "".join(f"n%61me{number}=1&" for number in range(size)) + "id=7")


def path_segments_and_escapes(api, postern, size):
    call(postern, "GET", "/api" + "/a" * size + "/%" + "25" * size + "41")


def body_bytes(api, postern, size):
    api.script(answer(200, bytes(size)))
    call(postern, "PUT", "/api/", bytes(size))


def body_chunks(api, postern, size):
    call(postern, "PUT", "/api/", [b"chunk"] * size)


def stored_bytes(api, postern, size):
    api.script(answer(200, bytes(size)))
    run = submit(postern, body=bytes(size))
    assert run.outcome() == ("done", 200) and len(run.response().body) == size


def rows_in_a_page(api, postern, size):
    api.script(answer(json=[{"id": number} for number in range(size)]))
    assert len(call(postern, "GET", "/_fn/walk").rows()) == size


def pages(api, postern, size):
    api.script(*(answer(json=[page], headers={"Link": f"<?p={page}>; rel=next"}) for page in range(size)),
               answer(json=[]))
    assert len(call(postern, "GET", "/_fn/walk").rows()) == size


def waiting_callers(api, postern, size):
    gate = Gate()
    api.script(*[held(gate)] * size)
    with contextlib.ExitStack() as stack:
        callers = [stack.enter_context(postern.begin("GET", "/api/", timeout=120)) for _ in range(size)]
        gate.open()
        assert {caller.reply().status for caller in callers} == {200}


def queued_runs(api, postern, size):
    gate = Gate()
    api.script(*[held(gate)] * size)
    runs = [submit(postern) for _ in range(size)]
    gate.open()
    assert {run.outcome() for run in runs} == {("done", 200)}


# Each with its smallest size. The first group needs room for heads, which every request then pays for.
HEADS = {request_headers: 40, request_hop_by_hop_headers: 40, answer_headers: 40, answer_hop_by_hop_headers: 40,
         links: 30, query_parameters: 60, path_segments_and_escapes: 500}
OTHERS = {body_chunks: 500, rows_in_a_page: 3000, pages: 10, waiting_callers: 10, queued_runs: 5}
# A byte's cost takes one step at about 4 MiB: a body goes to a file, and a run fills the store's log and pays for the
# checkpoint that smaller ones share. So each side of that step is compared with itself.
SMALL_BODIES = {body_bytes: 200_000, stored_bytes: 100_000}
LARGE_BODIES = {body_bytes: 5_000_000, stored_bytes: 5_000_000}

SETTINGS = {
    "store": "store",
    "environments": {"default": {"window": False}},
    "api": {"query": {"key": "secret"}, "maxConnections": 8},
    "functions": {"get": {"connection": "api", "method": "GET", "path": "/{id}"},
                  "walk": {"connection": "api", "method": "GET", "path": "/", "paginate": {"type": "link"}}},
}


def least_cost(meter, scene, *arguments):
    """The lesser of two tries, since the store's upkeep goes by the clock and may fall into one."""
    costs = []
    for _ in range(2):
        meter.wait_for_rest()
        scene(*arguments)
        costs.append(meter.read())
    return min(costs)


def find_too_steep(trial, name, scenes, multiples, **limits):
    with MockApi("http1", None, keep_bodies=False) as api, Postern(trial.folder / name, api, quiet=True) as postern:
        meter = Meter(postern)
        postern.binary = built("release")
        postern.start(wrapper=meter.wrapper, limits=limits, **SETTINGS)
        for scene, smallest in scenes.items():
            scene(api, postern, smallest)  # only warms up
            costs = [least_cost(meter, scene, api, postern, smallest * times) for times in multiples]
            growth = [larger / smaller for smaller, larger in zip(costs, costs[1:])]
            trial.say(f"{scene.__name__}: {costs[0]:,} instructions, then " + ", ".join(f"x{g:.1f}" for g in growth))
            if max(growth) > MOST_GROWTH:
                yield scene.__name__


def cost_of_a_run(trial, runs, backlogs):
    """In a process that starts with `runs` waiting on `backlogs` connections. Its start is counted in."""
    with MockApi("http1", None) as api, Postern(trial.folder / f"backlogs-{backlogs}", quiet=True) as postern:
        settings = {"store": "store", "runs": {"slots": 32},
                    "connections": {f"c{number}": api.connection() for number in range(runs)}}
        postern.binary = built("release")
        postern.start(environments={"default": {"window": {"limit": 1, "ms": 3_600_000}}}, **settings)
        assert postern.get("/c0/").status == 200  # fills the window
        for number in range(runs):
            submit(postern, target=f"/c{number % backlogs}/")
        postern.stop()
        meter = Meter(postern)
        postern.start(wrapper=meter.wrapper, environments={"default": {"window": False}}, **settings)
        api.wait_for(1 + runs, timeout=600)
        eventually(lambda: not postern.get("/_runs?state=running&limit=1").json()["runs"])
        return meter.read() // runs


def check_scheduling(trial):
    runs = 300 if trial.quick else 3000
    costs = {backlogs: cost_of_a_run(trial, runs, backlogs) for backlogs in (3, runs // 10, runs)}
    trial.say("a run, by the connections with a backlog: " + "; ".join(f"{n}: {cost:,}" for n, cost in costs.items()))
    assert max(costs.values()) <= MOST_FOR_MANY_BACKLOGS * costs[3], costs


def run(trial):
    check_scheduling(trial)
    multiples = [1, 10] if trial.quick else [1, 10, 100]
    too_steep = [*find_too_steep(trial, "heads", HEADS, multiples, headBytes=1 << 20),
                 *find_too_steep(trial, "others", OTHERS, multiples),
                 *find_too_steep(trial, "small-bodies", SMALL_BODIES, [1, 10])]
    if not trial.quick:
        too_steep += find_too_steep(trial, "large-bodies", LARGE_BODIES, [1, 10])
    assert not too_steep, too_steep
