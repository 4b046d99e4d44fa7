"""The folder of an embedded store, for tests that look into it, change it or damage it while Postern is stopped."""

import contextlib
import pathlib
import sqlite3

import xxhash

PAGE = 1024
LOG_HEADER, FRAME_HEADER = 32, 24
FRAME = FRAME_HEADER + PAGE


def stamp_pages(path):
    """Gives each page the checksum that proxy/store/engine/sqlite/page.c would, if the file has room for them."""
    with open(path, "r+b") as file:
        if not file.read(21)[20]:
            return
        file.seek(0)
        number = 0
        while pages := bytearray(file.read(1024 * PAGE)):
            for start in range(0, len(pages), PAGE):
                end = start + PAGE
                checksum = xxhash.xxh3_64_intdigest(pages[start:end - 6]) + number
                pages[end - 6:end] = (checksum % 2 ** 48).to_bytes(6, "big")
                number += 1
            file.seek(-len(pages), 1)
            file.write(pages)


@contextlib.contextmanager
def opened(folder):
    """A sqlite3 connection to the store, which commits at the end. Postern then finds the store sound: without this it
    would take what SQLite alone has written for damage."""
    folder = pathlib.Path(folder)
    try:
        with contextlib.closing(sqlite3.connect(folder / "postern.db")) as database, database:
            yield database
    finally:
        stamp_pages(folder / "postern.db")
        (folder / "witness").unlink(missing_ok=True)


def contents(folder):
    """The bytes of each file in it."""
    return {path.name: path.read_bytes() for path in pathlib.Path(folder).iterdir() if path.is_file()}


def size(folder: pathlib.Path) -> int:
    return sum(path.stat().st_size for path in pathlib.Path(folder).iterdir())


def find(path, marker):
    return path.read_bytes().index(marker)


def flip(path, offset, bit=0):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def zero(path, offset, length=4096):
    with open(path, "r+b") as file:
        length = min(length, file.seek(0, 2) - offset)
        file.seek(offset)
        file.write(bytes(length))


def leaves(folder, name):
    """The offsets of the leaf pages of a table or an index, in its order."""
    with opened(folder) as database:
        return [(page - 1) * size_ for page, size_ in database.execute(
            "SELECT pageno, pgsize FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path", [name])]
