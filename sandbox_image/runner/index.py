"""What the folder held when it last agreed with the saved workspace, and how it differs from that now."""

from __future__ import annotations

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from .disk import GONE, Item, describe, mount_points, real, stamp_of, wire
from .watch import Watch

NOTES = Path(".hydrant-sync")
_LOG = NOTES / "index"
_CLOSED = NOTES / "closed"
_LONGEST_LOG = 200


class Index:
    def __init__(self, unsaved: list[str], keep: bool, most: int) -> None:
        """With `keep`, the folder outlasts this runner, and so must the index. No file exceeds `most`."""
        self.items: dict[str, Item] = {}
        self.number, self.last = 0, ""  # of the head, and the end of its chain
        self._skipped = {*unsaved, *mount_points()}
        self._keep, self._most = keep, most
        self._watch = Watch()
        self._differing: dict[str, Item] = {}
        self._lines = _LONGEST_LOG
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError), _LOG.open() as log:
            for line in log:
                self.number, self.last, items = json.loads(line)
                self._take({path: Item(*item) for path, item in items.items()})
        # The last runner was killed, so a saved file that differs now may be half-written. Those are `torn`.
        self.is_suspect = bool(self.items) and not _CLOSED.exists()
        self.torn: set[str] = set()
        with contextlib.suppress(OSError):
            _CLOSED.unlink()

    def close(self) -> None:
        """No job is running, so whatever differs from now on is for the next runner to save."""
        if self._keep and self.items and not (self.is_suspect or self.torn):
            with contextlib.suppress(OSError):
                _CLOSED.touch()

    def is_behind(self, number: int) -> bool:
        return self.number < number or self.is_suspect or bool(self.torn)

    def is_skipped(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{each}/") for each in self._skipped)

    def changes(self) -> dict[str, Item]:
        touched = self._watch.touched()
        found = None if touched is None else self._look_at(touched | set(self._differing))
        if found is None:
            found = dict.fromkeys(self.items) | dict(self._walk())
        differing = {}
        for path, now in found.items():
            old, stamp = self.items.get(path), stamp_of(now) if now else None
            if old and old.stamp == stamp:
                continue
            item = self._differing.get(path)
            if not item or item.stamp != stamp:
                item = describe(path, now, self._most) if now else GONE
            if item.same(old):
                self.items[path] = item
            elif old or item != GONE:
                differing[path] = item
        # What cannot be seen is not known to be gone.
        hidden = tuple(f"{path}/" for path, item in differing.items() if item.kind == "unreadable")
        hidden += tuple(f"{path}/" for path in self._skipped)
        self._differing = {
            path: item
            for path, item in differing.items()
            if item != GONE or not f"{path}/".startswith(hidden)
        }
        if self.is_suspect:
            self.torn, self.is_suspect = self._differing.keys() & self.items.keys(), False
        return {path: item for path, item in self._differing.items() if path not in self.torn}

    def doubt(self) -> None:
        self._watch.complete = False

    def record(self, items: dict[str, Item]) -> None:
        self._take(items)
        if not self._keep:
            return
        # Without it, the next runner takes every file for a new one, and nothing is lost.
        with contextlib.suppress(OSError):
            if self._lines < _LONGEST_LOG and _LOG.exists():
                with _LOG.open("a") as log:
                    log.write(json.dumps([self.number, self.last, items]) + "\n")
                self._lines += 1
            else:
                (notes() / "index.new").write_text(json.dumps([self.number, self.last, self.items]) + "\n")
                (NOTES / "index.new").replace(_LOG)
                self._lines = 1

    def _take(self, items: dict[str, Item]) -> None:
        for path, item in items.items():
            if item == GONE:
                self.items.pop(path, None)
            else:
                self.items[path] = item

    def _look_at(self, paths: set[str]) -> dict[str, os.stat_result | None] | None:
        """None if a file has other names, which changed with it."""
        found: dict[str, os.stat_result | None] = {}
        for path in paths - self._skipped:
            try:
                now = found[path] = os.lstat(real(path))
            except OSError:
                found[path] = None
            else:
                if stat.S_ISREG(now.st_mode) and now.st_nlink > 1:
                    return None
        # A path that differed before may lie behind what has become a link since.
        return None if any(self._differing.get(path) == GONE and found[path] for path in found) else found

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        self._watch.restart()
        folders = [""]
        while folders:
            self._watch.add(folder := folders.pop())
            inside = f"{folder}/" if folder else ""
            try:
                entries = list(os.scandir(real(folder or ".")))
            except OSError:
                if not folder:
                    raise
                continue
            for entry in entries:
                if (path := inside + wire(entry.name)) in self._skipped:
                    continue
                try:
                    now = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                yield path, now
                if stat.S_ISDIR(now.st_mode):
                    folders.append(path)


def notes() -> Path:
    """The runner's own folder, which git is told to ignore."""
    if NOTES.is_symlink() or not NOTES.is_dir():
        NOTES.unlink(missing_ok=True)
        NOTES.mkdir()
        (NOTES / ".gitignore").write_text("*\n")
    return NOTES
