"""A disk that fails, fills and loses power. The other half is integration/programs/disk_shim.c."""

import ctypes
import os
import shutil

from .shims import preloading, shared

SECTOR = 4096
ENDLESS = 1 << 62
POWER_CUT = 0


class Controls(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64)
                for name in ("operations", "fail_from", "fail_until", "error", "capacity", "last_folder_sync")]


def _entries(folder):
    return [(str(path.stat().st_ino), "folder" if path.is_dir() else "file", path.name) for path in folder.iterdir()]


def _bytes_at(path):
    return path.read_bytes() if path.exists() else b""


class Disk:
    """Start Postern with `wrapper`, and its store somewhere under `volume`."""

    def __init__(self, folder, env=None):
        self.volume = folder.resolve() / "volume"
        self._platter = folder / "platter"
        self.volume.mkdir(parents=True)
        self._platter.mkdir()
        self.controls = shared(Controls, folder / "controls")
        self.controls.capacity = ENDLESS
        self.wrapper = preloading("disk_shim", DISK_SHIM=folder.resolve(), **env or {})

    def fail(self, error, first, count=ENDLESS):
        """Makes `count` operations fail, from the one numbered `first`, with an errno or POWER_CUT."""
        self.controls.error, self.controls.fail_from, self.controls.fail_until = error, first, first + count

    def mend(self):
        self.controls.fail_until = 0

    def put(self, name, files):
        """Makes a folder on an empty volume, with these bytes by name, all synced."""
        self.volume.rmdir()
        self._restore(self.volume, {name: files})

    @property
    def used(self):
        return sum(path.stat().st_size for path in self.volume.rglob("*") if path.is_file())

    def lose_power(self, dice, luck):
        """Once Postern is dead: keeps what was synced, and each other sector with the probability `luck`."""
        tree = self._survivors(str(self.volume.stat().st_ino), dice, luck)
        shutil.rmtree(self.volume)
        shutil.rmtree(self._platter)
        self._platter.mkdir()
        self._restore(self.volume, tree)

    def _survivors(self, folder, dice, luck):
        entries = (line.split(" ", 2) for line in _bytes_at(self._platter / folder).decode().splitlines())
        return {name: (self._survivors if kind == "folder" else self._surviving_bytes)(inode, dice, luck)
                for inode, kind, name in entries}

    def _surviving_bytes(self, inode, dice, luck):
        synced, cached = _bytes_at(self._platter / inode), _bytes_at(self._platter / f"{inode}.cached")
        size = len(cached if dice.random() < luck else synced)
        sectors = []
        for start in range(0, size, SECTOR):
            old, new = synced[start:start + SECTOR], cached[start:start + SECTOR]
            sectors.append((new + old[len(new):] if dice.random() < luck else old).ljust(SECTOR, b"\0"))
        return b"".join(sectors)[:size]

    def _restore(self, path, content):
        if isinstance(content, bytes):
            path.write_bytes(content)
            os.link(path, self._platter / f"{path.stat().st_ino}.cached")
        else:
            path.mkdir(mode=0o700)
            for name, inner in content.items():
                self._restore(path / name, inner)
            content = "".join(" ".join(entry) + "\n" for entry in _entries(path)).encode()
        (self._platter / str(path.stat().st_ino)).write_bytes(content)
