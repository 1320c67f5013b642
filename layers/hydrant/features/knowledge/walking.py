"""Finds the files to index in a tree, and says why it passes over the others."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pathspec import GitIgnoreSpec

from hydrant.agent.content import Unusable
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import redact
from hydrant.domain.text import well_formed
from hydrant.ports.files import Entry, Files
from hydrant.sandbox.mounts.names import BLOCKED, GENERATED, matcher

MAX_BYTES = 20_000_000
_RULES = ".gitignore"
_RULES_BYTES = 100_000
_LOCK_FILES = ("~$*", ".~lock.*#", ".DS_Store", "._*")

Rules = Sequence[tuple[str, GitIgnoreSpec]]  # each with its folder, the outermost first


@dataclass(frozen=True)
class Source:
    key: str  # its full path
    name: str  # as it is cited
    read: Callable[[], Awaitable[bytes]]  # raises `Unusable`
    digest: str = ""  # SHA-256 in hex, if it is known without reading


@dataclass(frozen=True)
class Walk:
    tree: Files
    root: str  # the full path of the tree's top
    cited_from: str  # the folder that citations start in
    hidden: Callable[[str], bool]
    most: int
    inherits: bool = True  # the rules of the folders above the one that is named

    async def of(self, top: Entry) -> tuple[list[Source], list[tuple[str, str]]]:
        """The files, and the names of the others, each with a reason.

        What is named outright counts even if it is ignored or generated. Raises `ToolError` past `most`.
        """
        sources: dict[str, Source] = {}
        skipped = []
        rules = await _rules_above(self.tree, top.path) if self.inherits else ()
        ahead = [(top, () if _is_ignored(rules, top) else rules)]
        while ahead:
            entry, rules = ahead.pop()
            key = plain(posixpath.join(self.root, entry.path))
            name = key.removeprefix(f"{plain(self.cited_from).rstrip('/')}/")
            if why := (entry is not top and _disinterest(entry, rules)) or _objection(entry, self.hidden):
                skipped.append((name + "/" * (entry.kind == "folder"), why))
            elif entry.kind == "folder":
                inside = [each for each in await self.tree.list(entry.path) if each.path != entry.path]
                if not inside:
                    skipped.append((f"{name.rstrip('/')}/", "it is empty or cannot be listed"))
                elif any(posixpath.basename(each.path) == _RULES for each in inside):
                    rules = (*rules, *await _rules_in(self.tree, entry.path))
                ahead += ((each, rules) for each in reversed(inside))
            elif len(sources) < self.most:
                sources[key] = Source(key, name, partial(self._read, entry), entry.digest)
            else:
                raise ToolError(f"{plain(top.path)} has more than {self.most:,} files. Add it in parts.")
        return list(sources.values()), skipped

    async def _read(self, entry: Entry) -> bytes:
        try:
            data = await self.tree.get(entry.path, most=MAX_BYTES + 1)
        except ToolError as error:
            raise Unusable(f"it cannot be opened ({str(error).rpartition(': ')[2].rstrip('.')})") from None
        if data is None or len(data) > MAX_BYTES:
            raise Unusable("it changed while it was read")
        return data


def plain(path: str) -> str:
    """A path as it can be stored, and shown on one line."""
    return "".join(
        c if c.isprintable() or c in "\u00a0\u202f\u3000" else ascii(c)[1:-1] for c in redact(path)
    )


def _objection(entry: Entry, hidden: Callable[[str], bool]) -> str:
    if any(map(matcher(*BLOCKED, ".git"), entry.path.split("/"))) or hidden(entry.path):
        return "it may hold secrets"
    if entry.kind == "link":
        return "it is a link"
    return f"it is larger than {MAX_BYTES // 10**6} MB" if entry.size > MAX_BYTES else ""


def _disinterest(entry: Entry, rules: Rules) -> str:
    if matcher(*GENERATED, *_LOCK_FILES, ".outputs")(posixpath.basename(entry.path)):
        return "a program made it"
    return "a .gitignore names it" if _is_ignored(rules, entry) else ""


def _is_ignored(rules: Rules, entry: Entry) -> bool:
    for folder, spec in reversed(rules):
        path = entry.path[len(folder) :].lstrip("/") + "/" * (entry.kind == "folder")
        if (verdict := spec.check_file(well_formed(path)).include) is not None:
            return verdict
    return False


async def _rules_above(tree: Files, path: str) -> Rules:
    parts = path.split("/") if path else []
    return [each for n in range(len(parts)) for each in await _rules_in(tree, "/".join(parts[:n]))]


async def _rules_in(tree: Files, folder: str) -> Rules:
    data = None
    with suppress(ToolError):  # git too passes over one that is a link or a folder
        data = await tree.get(posixpath.join(folder, _RULES), most=_RULES_BYTES)
    lines = (data or b"").decode("utf-8-sig", "replace").splitlines()
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))] if lines else []


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True
