"""The folder's entries, as the saved workspace names them."""
# Names are bytes here, which pathlib does not take.
# ruff: noqa: PTH109, PTH115, PTH123

from __future__ import annotations

import hashlib
import os
import re
import stat
import time
from typing import BinaryIO, NamedTuple

CHUNK = 1 << 20
_TICK = 50_000_000  # a second write this soon after the first may leave the same times
# JSON cannot carry a byte that is not UTF-8, so each travels as one of the last 128 characters.
_TO_WIRE = {0xDC00 + byte: chr(0x10FF00 + byte) for byte in range(128, 256)}
_TO_DISK = {ord(letter): chr(code) for code, letter in _TO_WIRE.items()}
_TO_WIRE |= {code: "".join(chr(0x10FF00 + byte) for byte in chr(code).encode()) for code in _TO_DISK}


class Item(NamedTuple):
    kind: str
    mode: int = 0
    size: int = 0
    content: str = ""  # a file's digest, or a link's target
    mtime: int = 0
    stamp: str = ""  # while the entry has this one, it is unchanged

    def same(self, other: Item | None) -> bool:
        return other is not None and self[:4] == other[:4]


GONE = Item("gone")


def wire(raw: bytes) -> str:
    text = raw.decode(errors="surrogateescape")
    return text if text.isascii() else text.translate(_TO_WIRE)


def real(path: str) -> bytes:
    return (path if path.isascii() else path.translate(_TO_DISK)).encode(errors="surrogateescape")


def stamp_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_mode} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def settled_stamp(found: os.stat_result) -> str:
    return stamp_of(found) if abs(time.time_ns() - found.st_mtime_ns) > _TICK else ""


def open_file(path: str) -> BinaryIO:
    """Neither follows a link nor waits on a pipe, should one have taken the file's place."""
    return os.fdopen(os.open(real(path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def describe(path: str, found: os.stat_result, most: int) -> Item:
    """A file of more than `most` bytes cannot be saved, so it is not read."""
    mode, stamp = found.st_mode & 0o777, settled_stamp(found)
    try:
        if stat.S_ISDIR(found.st_mode):
            readable = os.access(real(path), os.R_OK | os.X_OK)
            return Item("folder", mode, stamp=stamp) if readable else Item("unreadable")
        if stat.S_ISLNK(found.st_mode):
            return Item("link", 0o777, content=wire(os.readlink(real(path))), stamp=stamp)
        if not stat.S_ISREG(found.st_mode):
            return GONE
        if found.st_size > most:
            return Item("file", mode, found.st_size, "0" * 64)
        digest, size = hashlib.sha256(), 0
        with open_file(path) as file:
            while chunk := file.read(min(CHUNK, found.st_size - size)):
                digest.update(chunk)
                size += len(chunk)
        return Item("file", mode, size, digest.hexdigest(), min(max(found.st_mtime_ns, 0), 2**62), stamp)
    except FileNotFoundError:
        return GONE
    except OSError:
        return Item("unreadable")


def mount_points() -> set[str]:
    """Those inside the folder. What they hold is not the workspace's."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            points = [line.split()[4] for line in file]
    except OSError:
        return set()
    here = os.getcwdb() + b"/"
    plain = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point) for point in points)
    return {wire(point[len(here) :]) for point in plain if point.startswith(here)}
