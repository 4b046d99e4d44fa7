"""Flips a bit or zeroes a block in the database or its log, and repairs the store if Postern says so"""

import collections
import contextlib
import re
import shutil

from harness import MockApi, Postern, run_postern
from harness.folder import FRAME, LOG_HEADER, contents, flip, zero
from harness.runs import list_runs
from soak.orders import KINDS, Orders, check_file

MINUTES = 10
QUICK_SECONDS = 12

BLOCK = 4096
# Postern keeps its log in proportion to this, so that even a short scene has pages in both files.
LARGEST_FILE = 3 << 20


class Scene(contextlib.ExitStack):
    def __init__(self, trial):
        super().__init__()
        folder = trial.folder / "scene"
        shutil.rmtree(folder, ignore_errors=True)
        self.dice = trial.random
        self.store = folder / "store"
        self.postern = self.enter_context(Postern(folder, quiet=True))
        self.api = self.enter_context(MockApi("http1", None))
        self.orders = Orders(self.api, self.postern)
        self.harm = None

    def start(self):
        self.postern.start(store=self.store, runs={"slots": 2}, **self.orders.settings,
                           wrapper=["prlimit", f"--fsize={LARGEST_FILE}"])

    def work(self):
        for kind in self.dice.choices(list(KINDS), k=self.dice.randrange(5, 30)):
            self.orders.submit(kind)

    def damage(self):
        """A header, and a log's last frames, are met more often than their size would have it."""
        path = self.dice.choice([path for path in self.store.glob("postern.db*") if path.stat().st_size])
        size = path.stat().st_size
        start, end = self.dice.choice([(0, size)] * 6 + [(0, LOG_HEADER), (max(size - 3 * FRAME, 0), size)])
        offset = self.dice.randrange(start, end)
        if self.dice.random() < 0.5:
            flip(path, offset, bit := self.dice.randrange(8))
            self.harm = f"bit {bit} of byte {offset} of {path.name} was flipped"
        else:
            zero(path, offset - offset % BLOCK, BLOCK)
            self.harm = f"the block with byte {offset} of {path.name} was zeroed"

    @property
    def says_damaged(self):
        return any("postern store repair" in event["message"] for event in self.postern.log.events("store_failed"))

    def check_refusal(self):
        before, asks = contents(self.store), len(self.api.requests)
        assert self.orders.submit("unsafe").fault == "store_unavailable"
        self.orders.call_directly()
        self.postern.stop()
        assert contents(self.store) == before
        assert sum("/direct/" not in request.path for request in self.api.requests[asks:]) == 0

    def repair_and_check(self):
        """Returns how many runs were harmed."""
        before = contents(self.store)
        result = run_postern("store", "repair", self.store)
        assert result.returncode == 0, result.stderr
        if "is sound" not in result.stdout:
            assert contents(self.store / "damaged-1")["postern.db"] == before["postern.db"]
        self.start()
        assert not self.says_damaged
        self.orders.wait_for_ends()
        assert self.postern.post("/_runs/replay").status == 200
        harmed = self.orders.check_after_losses()

        runs = list_runs(self.postern)
        cut = {run["id"] for run in runs if run["fault"] == "outcome_unknown" and "damaged" not in run["detail"]}
        untold = harmed - cut - set(result.stdout.split())
        assert not untold or re.search("ids and all|with no trace|runs .*may be gone", result.stdout), result.stdout
        assert not untold & {run["id"] for run in runs}, (untold, result.stdout)
        counts = collections.Counter(self.postern.admin("/status").json()["runs"]["states"])
        assert +counts == collections.Counter(run["state"] for run in runs)
        return len(harmed - cut)


def play(scene):
    """Returns what came of it, and how many runs were harmed."""
    scene.start()
    scene.work()
    moment = scene.dice.choice(["stopped", "killed", "killed", "running"])
    if moment == "running":
        scene.damage()
        scene.work()
    (scene.postern.stop if moment == "stopped" else scene.postern.kill)()
    if moment != "running":
        scene.damage()

    scene.start()
    if scene.says_damaged:
        scene.check_refusal()
        outcome = "said so", scene.repair_and_check()
    else:
        scene.orders.check(excuses=["outcome_unknown"])
        outcome = "went on with everything", 0
    scene.postern.stop()
    check_file(scene.store)
    return outcome


def run(trial):
    outcomes, harmed, accepted = collections.Counter(), 0, 0
    while not (trial.over and outcomes["said so"]):
        with Scene(trial) as scene:
            try:
                outcome, count = play(scene)
            except AssertionError as error:
                raise AssertionError(f"after {scene.harm}") from error
        outcomes[outcome] += 1
        harmed += count
        accepted += len(scene.orders.accepted)
    for outcome, count in outcomes.items():
        trial.say(f"Postern {outcome} {count} times")
    trial.say(f"{harmed} of {accepted} runs lost something or were left in doubt, and no unsafe one was sent twice")
