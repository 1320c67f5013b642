"""A folder of this machine as a tree of files.

Code in a sandbox can swap any part of a path for a link at any moment. So each part is opened from the one
before it, by descriptor, and none is followed.
"""

import asyncio
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from hydrant.domain.errors import ToolError
from hydrant.ports.files import Entry
from hydrant.ports.mounts import Version

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Passing through a folder needs no right to list it.
_PASSAGE = _FOLDER | getattr(os, "O_PATH", 0)
_DEEPEST = 100


class Folder:
    def __init__(self, root: str) -> None:
        """`root` is absolute, and has no link in it."""
        self._root = root

    async def get(self, path: str, start: int = 0, most: int | None = None) -> bytes | None:
        return await asyncio.to_thread(self._get, path, start, most)

    async def put(self, path: str, data: bytes | None) -> None:
        await asyncio.to_thread(self._put, path, data, 0)

    async def restore(self, path: str, version: Version) -> None:
        await asyncio.to_thread(self._put, path, version.data, version.mode)

    async def list(self, path: str = "", depth: int | None = 1) -> Sequence[Entry]:
        return await asyncio.to_thread(self._list, path, _DEEPEST if depth is None else depth)

    def rename(self, path: str, name: str) -> None:
        with _translated(path), self._parent(path) as (folder, old):
            os.rename(old, name, src_dir_fd=folder, dst_dir_fd=folder)

    def walk(self, skip: Callable[[str], bool]) -> Iterator[tuple[str, int, os.DirEntry[str]]]:
        """Each path, with its folder's descriptor. A folder that cannot be listed raises `ToolError`."""
        with _translated(self._root), self._parent("") as (folder, name):
            yield from _walk(folder, name, "", _DEEPEST, skip, strict=True)

    @contextmanager
    def _parent(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        above = [part for part in self._root.split("/") if part]
        *parts, name = above + (path.split("/") if path else [])
        if "\0" in path or {"", ".", ".."} & {*parts, name}:
            raise ToolError(f"{path!r} is not a path.")
        folder = os.open("/", _PASSAGE)
        try:
            for depth, part in enumerate(parts):
                if make and depth >= len(above):
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                outer, folder = folder, os.open(part, _PASSAGE, dir_fd=folder)
                os.close(outer)
            yield folder, name
        finally:
            os.close(folder)

    def _get(self, path: str, start: int, most: int | None) -> bytes | None:
        with _translated(path), suppress(FileNotFoundError), self._parent(path) as (folder, name):
            return read_at(folder, name, start, most)
        return None

    def _put(self, path: str, data: bytes | None, mode: int) -> None:
        with _translated(path):
            if data is None:
                with suppress(FileNotFoundError), self._parent(path) as (folder, name):
                    os.unlink(name, dir_fd=folder)
                return
            with self._parent(path, make=True) as (folder, name):
                _replace(folder, name, data, mode)

    def _list(self, path: str, depth: int) -> Sequence[Entry]:
        entries = []
        absent = suppress(FileNotFoundError, NotADirectoryError)
        with _translated(path), absent, self._parent(path) as (folder, name):
            entries.append(top := _entry(path, folder, name))
            if top and top.kind == "folder" and depth:
                for inner, holder, found in _walk(folder, name, path, depth, lambda _: False, strict=False):
                    with suppress(FileNotFoundError):
                        entries.append(_entry(inner, holder, found.name))
        return sorted(filter(None, entries), key=lambda entry: entry.path)


def read_at(folder: int, name: str, start: int = 0, most: int | None = None) -> bytes:
    # Without O_NONBLOCK, opening a pipe would wait for a writer.
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "Not a regular file")
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(start)
            return file.read(None if most is None else min(most, status.st_size))
    finally:
        os.close(descriptor)


def _replace(folder: int, name: str, data: bytes, mode: int) -> None:
    old = None
    with suppress(FileNotFoundError):
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if not mode and old and stat.S_ISREG(old.st_mode):
        mode = old.st_mode
    draft = f".hydrant-{secrets.token_hex(8)}"
    try:
        if stat.S_ISLNK(mode):
            os.symlink(data, draft, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(draft, flags, 0o600 if mode else 0o666, dir_fd=folder), "wb") as file:
                file.write(data)
                file.flush()
                if old and (old.st_uid, old.st_gid) != (os.geteuid(), os.getegid()):
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                if mode:
                    os.fchmod(file.fileno(), mode & 0o777)
                os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _walk(
    outer: int, name: str, path: str, depth: int, skip: Callable[[str], bool], *, strict: bool
) -> Iterator[tuple[str, int, os.DirEntry[str]]]:
    if not depth:
        if strict:
            raise ToolError(f"{path[:200]} is nested more than {_DEEPEST} folders deep.")
        return
    try:
        folder = os.open(name, _FOLDER, dir_fd=outer)
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        # Its owner could open it again, along with whatever is in it that nobody saw.
        if strict and os.stat(name, dir_fd=outer, follow_symlinks=False).st_uid == os.geteuid():
            raise ToolError(f"{path} cannot be listed. The user must mend its mode.") from None
        return
    try:
        with os.scandir(folder) as listing:
            for found in list(listing):
                inner = f"{path}/{found.name}" if path else found.name
                yield inner, folder, found
                if found.is_dir(follow_symlinks=False) and not skip(found.name):
                    yield from _walk(folder, found.name, inner, depth - 1, skip, strict=strict)
    finally:
        os.close(folder)


def _entry(path: str, folder: int, name: str) -> Entry | None:
    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return Entry(path, "link", 0, mode, os.readlink(name, dir_fd=folder))
    if stat.S_ISDIR(status.st_mode):
        return Entry(path, "folder", 0, mode)
    return Entry(path, "file", status.st_size, mode) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
