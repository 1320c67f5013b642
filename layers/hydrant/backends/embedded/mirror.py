"""A copy of a folder's files as they last were, from which to tell what a command changed."""

import os
import sqlite3
import stat
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from hydrant.backends.embedded.folders import Folder, read_at
from hydrant.domain.errors import ToolError
from hydrant.ports.mounts import MAX_KEPT_BYTES, Difference, Version

MAX_MIRROR_BYTES = 2**30
MAX_DIFFERENCE_BYTES = 200 * 2**20  # in memory at once

# The data has a table of its own, so that comparing stamps reads little.
_TABLES = (
    "CREATE TABLE stamps (path BLOB PRIMARY KEY, stamp TEXT, mode INTEGER, kept INTEGER)",
    "CREATE TABLE contents (path BLOB PRIMARY KEY, data BLOB)",
)


def catch_up(path: Path, folder: Folder, skip: Callable[[str], bool]) -> list[Difference]:
    """Only files whose size, times or inode changed are read."""
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            differences = _Pass(database).over(folder, skip)
            database.execute("COMMIT")
            return differences
    except (OSError, sqlite3.Error) as error:
        raise ToolError(f"The copy that /undo needs cannot be kept in {path}: {error}.") from None


class _Pass:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self._first = not self._sql("SELECT 1 FROM sqlite_master").fetchone()
        for table in _TABLES if self._first else ():
            self._sql(table)
        self._room = MAX_MIRROR_BYTES - self._sql("SELECT total(kept) FROM stamps").fetchone()[0]
        self._memory = MAX_DIFFERENCE_BYTES
        self._differences: list[Difference] = []

    def over(self, folder: Folder, skip: Callable[[str], bool]) -> list[Difference]:
        unseen = dict(self._sql("SELECT path, stamp FROM stamps"))
        for path, holder, found in folder.walk(skip):
            if skip(found.name) or not (found.is_symlink() or found.is_file(follow_symlinks=False)):
                continue
            known = unseen.pop(key := os.fsencode(path), None)
            try:
                status = found.stat(follow_symlinks=False)
                stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
                if stamp != known:
                    self._set(key, stamp, Version(self._read(holder, found.name, status), status.st_mode))
            except OSError:  # it cannot be read, or went meanwhile
                continue
        for key in unseen:
            self._set(key, "", None)
        return self._differences

    def _read(self, holder: int, name: str, status: os.stat_result) -> bytes | None:
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(name, dir_fd=holder))
        fits = status.st_size <= min(MAX_KEPT_BYTES, self._room)
        return read_at(holder, name, most=MAX_KEPT_BYTES) if fits else None

    def _set(self, key: bytes, stamp: str, after: Version | None) -> None:
        row = self._sql("SELECT data, mode FROM stamps JOIN contents USING (path) WHERE path = ?", (key,))
        before = next((Version(*found) for found in row.fetchall()), None)
        if after:
            self._sql("REPLACE INTO stamps VALUES (?, ?, ?, ?)", (key, stamp, after.mode, _size(after)))
            self._sql("REPLACE INTO contents VALUES (?, ?)", (key, after.data))
        else:
            self._sql("DELETE FROM stamps WHERE path = ?", (key,))
            self._sql("DELETE FROM contents WHERE path = ?", (key,))
        self._room -= _size(after) - _size(before)
        if self._first or (before == after and after and after.data is not None):
            return
        self._memory -= _size(before) + _size(after)
        if self._memory < 0:
            before, after = (each and Version(None, each.mode) for each in (before, after))
        self._differences.append(Difference(os.fsdecode(key), before, after))


def _size(version: Version | None) -> int:
    return len(version.data or b"") if version else 0
