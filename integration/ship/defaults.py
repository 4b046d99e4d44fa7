"""The defaults of Postern's settings, for which the manifests and the unit must leave room."""

import functools
import json

from containers import ROOT, output_of

SILENT_DATABASE_SECONDS = 4
LAST_EXPORT_SECONDS = 0.75


@functools.cache
def schema():
    return json.loads(output_of(ROOT / "build/ship/package/postern", "schema"))


def default(group, name):
    return schema()["definitions"][group]["properties"][name]["default"]


def longest_stop():
    """In seconds."""
    return default("shutdown", "graceMs") / 1000 + SILENT_DATABASE_SECONDS + LAST_EXPORT_SECONDS
