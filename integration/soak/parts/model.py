"""Random APIs, callers, tenants, reloads and kills, held against the four promises."""

from soak.model.world import World

MINUTES = 20
QUICK_SECONDS = 15


def run(trial):
    store = trial.folder / "store"
    with World(trial) as world:
        world.start(store=store, tenants=True)
        world.restart_at_random(world.meddle)
        world.settle()
        world.search_folder(store)
        world.judge()
