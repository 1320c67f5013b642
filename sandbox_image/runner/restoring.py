"""Brings the folder up to date with the saved workspace. What was not saved, and is not in the way, stays."""
# Names are bytes here, which pathlib does not take.
# ruff: noqa: PTH101, PTH102, PTH105, PTH106, PTH108, PTH211

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import shutil
import stat
from typing import Any

from .disk import GONE, Item, real, settled_stamp
from .fetching import Fetcher
from .index import Index, notes

_OF_ONE_PATH = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EACCES, errno.EBUSY)


class Restore:
    def __init__(self, index: Index, fetcher: Fetcher) -> None:
        self._index = index
        self._fetcher = fetcher
        self._done: dict[str, Item] = {}
        self._modes: dict[str, int] = {}  # of the folders that are open for writing meanwhile

    def to(self, number: int, chain: list[str]) -> None:
        if (index := self._index).is_suspect:
            index.changes()
        nodes = self._nodes(chain)
        wanted = {path: _item(node) for path, node in nodes.items()}
        wanted = {
            path: item
            for path, item in sorted(wanted.items())
            if (path in index.torn or not item.same(index.items.get(path, GONE)))
            and not index.is_skipped(path)
        }
        try:
            for path in reversed(wanted):
                if wanted[path] == GONE:
                    self._remove(path)
            for path, item in wanted.items():
                if item.kind == "folder":
                    self._open(path)
                    self._modes[path], self._done[path] = item.mode, item
            files = [path for path, item in wanted.items() if item.kind in ("file", "link")]
            places = sorted(
                (nodes[path].get("archive", ""), nodes[path].get("at", 0), path) for path in files
            )
            self._fetcher.coming = {archive: at + wanted[path].size for archive, at, path in places}
            for archive, at, path in places:
                try:
                    self._write(path, wanted[path], archive, at)
                except OSError as error:
                    if error.errno not in _OF_ONE_PATH:
                        raise
            index.number, index.last, index.torn = number, chain[-1], set()
        finally:
            for path in sorted(self._modes, reverse=True):
                with contextlib.suppress(OSError):
                    os.chmod(real(path), self._modes[path])
            index.record(self._done)

    def _nodes(self, chain: list[str]) -> dict[str, Any]:
        """What the manifests say that the folder has not seen. None stands for a removal."""
        known = chain.index(self._index.last) + 1 if self._index.last in chain and not self._index.torn else 0
        nodes: dict[str, Any] = {} if known else dict.fromkeys(self._index.items)
        self._fetcher.coming = {name: int(name.rpartition("-")[2]) for name in chain[known:]}
        for name, size in self._fetcher.coming.items():
            nodes |= json.loads(b"".join(self._fetcher.read(name, 0, size)))["nodes"]
        return nodes

    def _open(self, folder: str) -> None:
        """Make it and those above it real folders that can be written to, so that no link is followed."""
        names = folder.split("/") if folder and folder not in self._modes else []
        for path in ("/".join(names[: n + 1]) for n in range(len(names))):
            if path not in self._modes:
                if not _is_folder(path):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(real(path))
                    os.mkdir(real(path))
                self._modes[path] = stat.S_IMODE(os.lstat(real(path)).st_mode)
                os.chmod(real(path), self._modes[path] | 0o700)

    def _remove(self, path: str) -> None:
        names = path.split("/")
        above = ["/".join(names[:n]) for n in range(1, len(names))]
        if all(each in self._modes or _is_folder(each) for each in above):
            self._open(path.rpartition("/")[0])
            if _is_folder(path):
                with contextlib.suppress(OSError):  # it holds something that is not saved yet
                    os.rmdir(real(path))
                    self._modes.pop(path, None)
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(real(path))
        self._done[path] = GONE

    def _write(self, path: str, item: Item, archive: str, at: int) -> None:
        draft = notes() / "draft"
        draft.unlink(missing_ok=True)
        if item.kind == "link":
            os.symlink(real(item.content), draft)
        else:
            digest = hashlib.sha256()
            with draft.open("xb") as file:
                for chunk in self._fetcher.read(archive, at, at + item.size):
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() != item.content:
                return  # one damaged file must not hold up the others
            draft.chmod(item.mode)
            os.utime(draft, ns=(item.mtime, item.mtime))
        self._open(path.rpartition("/")[0])
        if _is_folder(path):
            shutil.rmtree(real(path))
            self._modes = {
                each: mode for each, mode in self._modes.items() if not f"{each}/".startswith(f"{path}/")
            }
        os.replace(draft, real(path))
        self._done[path] = item._replace(stamp=settled_stamp(os.lstat(real(path))))


def _item(node: dict[str, Any] | None) -> Item:
    if node is None:
        return GONE
    content = node.get("digest") or node.get("target", "")
    return Item(node["kind"], node.get("mode", 0), node.get("size", 0), content, node.get("mtime", 0))


def _is_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(real(path)).st_mode)
    except OSError:
        return False
