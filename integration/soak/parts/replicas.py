"""The model check on three replicas that are killed and frozen while PostgreSQL restarts."""

import itertools
import signal
import time

from harness import OMIT, Cluster, MockApi, Relay, answer, eventually, stall
from harness.runs import ASYNC
from soak.model.world import World

MINUTES = 5
QUICK_SECONDS = 5
CALLS_A_SECOND = 80
TAKEOVER_SECONDS = 30


class Rounds:
    """Each round strikes the replica that is sending a known run, and lasts until another has taken that over."""

    def __init__(self, world, cluster, witness):
        self._world = world
        self._fleet = world.fleet
        self._dice = world.trial.random
        self._cluster = cluster
        self._witness = witness
        self.takeovers = []

    def play(self, freeze, stormy):
        victim = self._occupy_a_replica()
        asked = len(self._witness.requests)
        self._witness.always(answer())
        self._world.strike(self._fleet.freeze if freeze else self._fleet.kill, victim)
        if stormy:
            self._storm([replica for replica in self._fleet.replicas if replica is not victim])
        since = time.monotonic()
        while len(self._witness.requests) == asked:
            assert time.monotonic() - since < 2 * TAKEOVER_SECONDS, "a run was not taken over"
            self._meddle()
        self.takeovers.append(max(self._witness.requests[asked].at - since, 0))
        self._meddle()
        (self._fleet.thaw if freeze else self._fleet.start)(victim)
        self._meddle()

    def _occupy_a_replica(self):
        self._witness.always(stall())
        key = f"witness-{len(self.takeovers)}"
        headers = {**ASYNC, "Idempotency-Key": key}
        eventually(lambda: self._fleet.replicas[0].put("/witness/", headers=headers).status == 202)
        asks = self._witness.wait_until(lambda: [ask for ask in self._witness.requests if ask.key == key])
        return self._fleet.replicas[int(asks[-1].headers["X-Replica"])]

    def _storm(self, survivors):
        for _ in range(self._dice.randint(2, 4)):
            self._meddle()
            if self._dice.random() < 0.5:
                replica = self._dice.choice(survivors)
                self._world.strike(self._dice.choice([self._fleet.kill, self._fleet.stop]), replica)
                self._fleet.start(replica)
            else:
                self._restart_the_database()
        self._restart_the_database()

    def _restart_the_database(self):
        began = time.monotonic()
        with self._cluster.away(self._dice.choice([signal.SIGINT, signal.SIGQUIT])):
            time.sleep(self._dice.uniform(0, 2))
        self._world.history.outages.append((began, time.monotonic()))
        self._world.history.tally["database restarts"] += 1

    def _meddle(self):
        time.sleep(self._dice.uniform(0.2, 1))
        self._world.meddle()
        self._world.report_each_minute()


def run(trial, round_trip_seconds=0):
    with Cluster() as cluster, cluster.new_store() as store, Relay(cluster.port) as relay, World(trial) as world:
        relay.delay = round_trip_seconds / 2
        witness = world.enter_context(MockApi("http1", world.authority))
        held = witness.connection(timeoutMs=600_000, headers={"X-Replica": {"env": "REPLICA"}})
        # The harness shortens the lease, which only the quick form may keep.
        runs = {} if trial.quick else {"leaseMs": OMIT}
        world.start(replicas=3, store=relay.reroute(store) if round_trip_seconds else store, runs=runs,
                    connections={"witness": held}, tenants=True)
        rounds = Rounds(world, cluster, witness)
        with world.callers(CALLS_A_SECOND):
            for freeze, stormy in itertools.cycle([(True, True), (False, False), (True, False), (False, True)]):
                rounds.play(freeze, stormy)
                if trial.over:
                    break
        world.settle()
        world.accounts.look("the store", cluster.dump(store))
        trial.say(f"seconds until a takeover: {', '.join(f'{seconds:.1f}' for seconds in rounds.takeovers)}")
        world.judge()
        assert max(rounds.takeovers) < TAKEOVER_SECONDS, "a takeover was late"
