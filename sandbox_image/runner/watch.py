"""Has the kernel say which files were touched, so that a save need not look at the others."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct

from .disk import real, wire

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_OVERFLOW, _ONLYDIR, _DONT_FOLLOW, _ISDIR = 0x4000, 0x1000000, 0x2000000, 0x40000000
_WANTED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED | _CREATE | _DELETE | _ONLYDIR | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")
_MOST_FOLDERS = 8192  # watches are counted per user, and the user's other programs need some


class Watch:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        begin = getattr(self._libc, "inotify_init1", None)
        self._source = begin(os.O_NONBLOCK | os.O_CLOEXEC) if begin else -1
        self._folders: dict[int, str] = {}
        self.complete = False

    def restart(self) -> None:
        """Before a walk, which adds every folder."""
        self._folders, self.complete = {}, self._source >= 0

    def add(self, folder: str) -> None:
        if self.complete:
            number = self._libc.inotify_add_watch(self._source, real(folder or "."), _WANTED)
            self._folders[number] = f"{folder}/" if folder else ""
            self.complete = number >= 0 and len(self._folders) < _MOST_FOLDERS

    def touched(self) -> set[str] | None:
        """Since the last call. None if it takes a walk to tell, as after any change to a folder."""
        paths: set[str] = set()
        with contextlib.suppress(BlockingIOError):
            while self._source >= 0 and len(paths) < 100_000:
                data, at = os.read(self._source, 1 << 20), 0
                while at < len(data):
                    number, mask, _, length = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + length
                    if mask & _OVERFLOW or (mask & _ISDIR and number in self._folders):
                        self.complete = False
                    elif length and number in self._folders:
                        paths.add(self._folders[number] + wire(data[at - length : at].rstrip(b"\0")))
                if len(data) < 1 << 19:  # the queue is empty, though a busy writer may refill it for ever
                    break
        return paths if self.complete and len(paths) < 100_000 else None
