"""What a command prints."""

from __future__ import annotations

import contextlib
import os
import re
import select
import threading
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from .threads import in_background

KEPT_BYTES = 12_000  # of the start of a command's output, and as much of its end
FOLDER = ".outputs"
FILE_BYTES = 32_000_000
# Of the older files, when a new one is begun.
_OLD_FILES = 19
_OLD_BYTES = 64_000_000


class Mask:
    """Takes values out of a stream of bytes, before a cut can leave half of one."""

    def __init__(self, values: Collection[str]) -> None:
        longest_first = sorted((value.encode() for value in values), key=len, reverse=True)
        self._pattern = re.compile(b"(?=(%s))" % b"|".join(map(re.escape, longest_first)))
        self._doubt = len(longest_first[0]) - 1
        self._held = b""
        self._covered = 0  # how much of what is held belongs to a value that was already replaced

    def feed(self, data: bytes, last: bool) -> bytes:
        data = self._held + data
        sure = len(data) if last else max(len(data) - self._doubt, 0)
        pieces, at = [], self._covered
        for found in self._pattern.finditer(data):
            if found.start() >= sure:
                break
            if found.start() >= at:
                pieces += [data[at : found.start()], b"[secret]"]
            at = max(at, found.end(1))
        self._held, self._covered = data[sure:], max(at - sure, 0)
        return b"".join(pieces) + data[at:sure]


class Kept:
    """The start and the end of a stream. Once they no longer meet, all of it goes to a file as well."""

    def __init__(self, spills: bool) -> None:
        self._head = self._tail = b""
        self._size = self._written = 0
        self._spills = spills
        self._name = ""
        self._file: BinaryIO | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        if self._spills and self._size > 2 * KEPT_BYTES:
            try:
                self._spill(data)
            except OSError:  # as on a full disk
                self._spills = False
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT_BYTES:]

    def shown(self) -> dict[str, object]:
        missing = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{missing:,} bytes left out]\n" if missing else ""
        text = (self._head + gap.encode() + self._tail).decode(errors="replace")
        spilled = {"file": self._name, "kept": self._written, "whole": self._written == self._size}
        return {"output": text, **(spilled if self._written else {})}

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _spill(self, data: bytes) -> None:
        if not self._file:
            self._name = f"{FOLDER}/{os.urandom(4).hex()}.txt"
            _make_room()
            self._file = Path(self._name).open("xb", buffering=0)  # noqa: SIM115
            data = self._head + self._tail + data
        data = data[: FILE_BYTES - self._written]
        written = self._file.write(data)
        self._written += written
        self._spills = written == len(data) and self._written < FILE_BYTES


def _make_room() -> None:
    folder = Path(FOLDER)
    folder.mkdir(exist_ok=True)
    if folder.is_symlink():
        raise NotADirectoryError
    with contextlib.suppress(FileExistsError), (folder / ".gitignore").open("x") as ignored:
        ignored.write("*\n")
    with contextlib.suppress(FileNotFoundError):  # another command is making room too
        files = [(path.lstat(), path) for path in folder.glob("[0-9a-f]" * 8 + ".txt")]
        total = 0
        for count, (status, path) in enumerate(sorted(files, key=lambda each: -each[0].st_mtime_ns)):
            total += status.st_size
            if count >= _OLD_FILES or total > _OLD_BYTES:
                path.unlink()


class Output:
    """What comes through a pipe."""

    def __init__(self, pipe: int, mask: Mask | None) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._mask = mask
        self._lock = threading.Lock()
        self._open = True
        self._kept = Kept(spills=True)
        in_background(self._follow)

    def so_far(self) -> dict[str, object]:
        with self._lock:
            return self._kept.shown()

    def take(self, more: bool = False) -> dict[str, object]:
        """All that was written since the last time, without waiting for children that still hold the pipe."""
        self._read(1 << 20)
        with self._lock:
            self._keep(b"", last=True)
            kept, self._kept = self._kept, Kept(spills=more)
        kept.close()
        return kept.shown()

    def _follow(self) -> None:
        # Goes on after the command has ended, or its background children would die of SIGPIPE.
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        while self._open:
            poll.poll()
            self._read(1 << 16)
        os.close(self._pipe)

    def _read(self, most: int) -> None:
        with self._lock, contextlib.suppress(BlockingIOError):
            data = os.read(self._pipe, most) if self._open else b""
            self._open = bool(data)
            self._keep(data, last=False)

    def _keep(self, data: bytes, last: bool) -> None:
        self._kept.add(self._mask.feed(data, last) if self._mask else data)
