"""The model check, under a wall clock that keeps jumping an hour either way."""

from harness import WallClock
from soak.model.world import World

MINUTES = 5
QUICK_SECONDS = 8


def run(trial):
    with World(trial) as world:
        clock = WallClock(trial)

        def jump():
            # Certificates are good for two days around now, so the clock stays near.
            clock.set(trial.random.choice([ahead for ahead in (-3600, 0, 3600) if ahead != clock.ahead]))
            world.history.tally["jumps"] += 1
            world.meddle()

        world.history.wall_ahead = None
        world.start(store=trial.folder / "store", env=clock.environment)
        world.restart_at_random(jump)
        world.settle()
        world.search_folder(trial.folder / "store")  # with no tenants it is not sealed, so it hides nothing
        world.judge()
