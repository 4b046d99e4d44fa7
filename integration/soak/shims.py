"""The libraries in integration/programs/, which are preloaded into Postern to make the system fail."""

import ctypes
import mmap

from harness.builds import built


def preloading(name, **variables):
    """A wrapper for Postern.start(). Only Postern itself gets the library."""
    libraries = f'{built("shims", name)} {variables.pop("LD_PRELOAD", "")}'
    settings = {"LD_PRELOAD": libraries, "ASAN_OPTIONS": "verify_asan_link_order=0", **variables}
    return ["env", *(f"{key}={value}" for key, value in settings.items())]


def shared(structure, path):
    """A zeroed `structure` that lives in the file at `path`."""
    with open(path, "w+b") as file:
        file.truncate(ctypes.sizeof(structure))
        return structure.from_buffer(mmap.mmap(file.fileno(), 0))
