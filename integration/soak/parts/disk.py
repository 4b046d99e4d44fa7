"""Cuts the power at each write and sync in turn, fails each in turn, and fills the disk"""

import collections
import contextlib
import errno
import shutil
import signal

from harness import MockApi, Postern, eventually
from harness.runs import Run
from soak.disk import POWER_CUT, Disk
from soak.orders import GONE, KINDS, Orders, check_file

MINUTES = 40
QUICK_SECONDS = 12

# Each is an error, and how many operations in a row meet it.
MISHAPS = {"power cut": (POWER_CUT, 1), "one I/O error": (errno.EIO, 1), "a spell of no room": (errno.ENOSPC, 6)}

# Postern keeps its log of writes in proportion to this, so that even a short scene has checkpoints.
LARGEST_FILE = 3 << 20


class Scene(contextlib.ExitStack):
    def __init__(self, trial):
        super().__init__()
        folder = trial.folder / "scene"
        shutil.rmtree(folder, ignore_errors=True)
        self.dice = trial.random
        self.disk = Disk(folder)
        self.store = self.disk.volume / "lib/postern"
        self.postern = self.enter_context(Postern(folder, quiet=True))
        self.orders = Orders(self.enter_context(MockApi("http1", None)), self.postern)

    def start(self):
        """False if the disk kept it from starting."""
        return self.postern.configure(store=self.store, **self.orders.settings).try_launch(
            wrapper=["prlimit", f"--fsize={LARGEST_FILE}", *self.disk.wrapper])

    def work(self):
        for kind in KINDS:
            self.orders.submit(kind)
            self.orders.call_directly()
        self.orders.wait_for_ends()

    def cut_power_and_check(self):
        if self.postern.running:
            self.postern.kill()
        self.disk.mend()
        self.disk.lose_power(self.dice, luck=self.dice.choice([0, 0, 0.5, 0.95]))
        assert self.start() and not self.postern.log.events("store_failed"), self.postern.log.text
        self.orders.check(excuses=["outcome_unknown"])
        self.postern.stop()
        check_file(self.store)


def count_operations(trial):
    """Also returns the number of the last that syncs a folder."""
    with Scene(trial) as scene:
        assert scene.start()
        scene.work()
        count, last_folder_sync = scene.disk.controls.operations, scene.disk.controls.last_folder_sync
        scene.cut_power_and_check()
    assert count > 40, "the store's writes do not pass through the shim"
    return count, last_folder_sync


def meet_power_cut(scene):
    if scene.start():
        with contextlib.suppress(*GONE):
            scene.work()
    else:
        scene.postern.wait_for_exit(-signal.SIGKILL)


def meet_errors(scene):
    while not scene.start():
        scene.postern.wait_for_exit(1)
        assert scene.postern.log.events("start_failed"), scene.postern.log.text
    eventually(lambda: scene.postern.get("/_runs").status == 200)
    scene.work()
    eventually(lambda: scene.orders.submit("unsafe").status == 202)
    if scene.dice.random() < 0.5:
        scene.orders.check()


def meet(trial, mishap, operation):
    """False if the scene ended before that operation: how writes are batched differs from one time to the next."""
    error, count = MISHAPS[mishap]
    with Scene(trial) as scene:
        scene.disk.fail(error, operation, count)
        (meet_power_cut if error == POWER_CUT else meet_errors)(scene)
        reached = scene.disk.controls.operations > operation
        scene.cut_power_and_check()
    return reached


def delete_finished(scene):
    scene.orders.check()
    for number in list(scene.orders.accepted):
        _, run = scene.orders.accepted.pop(number)
        eventually(lambda: Run(scene.postern, run["id"]).delete().status == 204)


def fill(trial, room_returns_by_deleting):
    with Scene(trial) as scene:
        assert scene.start()
        scene.work()
        scene.disk.controls.capacity = scene.disk.used + trial.random.randrange(1_000_000, 1_500_000)
        eventually(lambda: scene.orders.submit("large").fault == "store_unavailable")
        scene.work()
        if room_returns_by_deleting:
            delete_finished(scene)
        else:
            scene.disk.controls.capacity *= 10
        eventually(lambda: scene.orders.submit("large").status == 202)
        scene.orders.check()
        scene.cut_power_and_check()


def run(trial):
    for round_ in range(2 if trial.quick else 20):
        fill(trial, room_returns_by_deleting=round_ % 2)
    trial.say("a full disk refused only new runs, and only until there was room")

    operations, last_folder_sync = count_operations(trial)
    meet(trial, "one I/O error", last_folder_sync)  # which SQLite ignores, so even the quick form must meet it
    cases = [(mishap, operation) for mishap in MISHAPS for operation in range(operations)]
    trial.random.shuffle(cases)
    met = collections.Counter()
    for mishap, operation in cases:
        try:
            met[mishap] += meet(trial, mishap, operation)
        except AssertionError as error:
            raise AssertionError(f"after {mishap} at operation {operation}") from error
        if trial.over and all(met[each] for each in MISHAPS):
            break
    assert all(met[each] for each in MISHAPS), f"a mishap was never met: {met}"
    for mishap, count in met.items():
        trial.say(f"{mishap} at {count} of {operations} operations")
