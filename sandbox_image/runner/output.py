"""What a command prints."""

from __future__ import annotations

import contextlib
import os
import re
import select
import threading
from collections.abc import Collection

from .threads import in_background

KEPT_BYTES = 12_000  # of the start of a command's output, and as much of its end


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


class Output:
    """The start and the end of what comes through a pipe."""

    def __init__(self, pipe: int, mask: Mask | None) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._mask = mask
        self._lock = threading.Lock()
        self._open = True
        self._head = self._tail = b""
        self._size = 0
        in_background(self._follow)

    def text(self) -> str:
        """Includes all that was written so far, without waiting for children that still hold the pipe."""
        self._read(1 << 20)
        with self._lock:
            self._keep(b"", last=True)
            missing = self._size - len(self._head) - len(self._tail)
            gap = f"\n[{missing:,} bytes left out]\n" if missing else ""
            return (self._head + gap.encode() + self._tail).decode(errors="replace")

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
        if self._mask:
            data = self._mask.feed(data, last)
        self._size += len(data)
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT_BYTES:]
