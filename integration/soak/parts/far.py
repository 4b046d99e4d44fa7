"""The same as `replicas`, with PostgreSQL 20 ms away."""

from soak.parts import replicas

MINUTES = replicas.MINUTES
QUICK_SECONDS = replicas.QUICK_SECONDS


def run(trial):
    replicas.run(trial, round_trip_seconds=0.02)
