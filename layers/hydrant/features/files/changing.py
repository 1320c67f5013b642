"""The tools that change files: `write_file`, `edit_file` and `copy_files`."""

import asyncio
import hashlib
import posixpath
import stat

from hydrant.agent.context import Call
from hydrant.agent.tools import Effect, Intent
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import MARK, redact
from hydrant.domain.text import counted
from hydrant.features.files import edits
from hydrant.features.files.reading import is_text
from hydrant.features.files.walking import Walk
from hydrant.ports.mounts import MAX_KEPT_BYTES, Difference, Version
from hydrant.sandbox import places
from hydrant.sandbox.mounts import history
from hydrant.sandbox.places import Place

MAX_COPIED_BYTES = 100 * 2**20
MAX_COPIED_FILES = 200
_UNDECODED = "\ufffd"


async def write_file(call: Call, path: str, content: str) -> str:
    """Create or replace a file, making its folders."""
    if path.endswith("/"):
        raise ToolError(f"{path[:200]} names a folder. Give a file's name too.")
    place = await places.resolve(call, path, changing=True)
    await _refuse_copied_back(place, content)
    await _store(call, place, data := content.encode())
    return f"Wrote {counted(len(data), 'byte')} to {place.shown}."


async def edit_file(call: Call, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
    """Replace text that matches exactly, and only once unless replace_all."""
    place = await places.resolve(call, path, changing=True)
    data = await place.whole(MAX_KEPT_BYTES)
    if call.state:
        before, after, report = call.state.split(" ", 2)
        if _digest(data) == after:
            return report
        if _digest(data) != before:
            raise ToolError("This edit was interrupted, and the file has changed. Read it before you go on.")
    if not is_text(data):
        raise ToolError(f"{place.shown} is a binary file, so it was not changed.")
    edited, lines = await asyncio.to_thread(
        edits.replaced, data, old_text.encode(), new_text.encode(), replace_all, MAX_KEPT_BYTES
    )
    report = f"Made {counted(len(lines), 'replacement')} in {place.shown}, at line {edits.listed(lines)}."
    # After a crash, this tells whether the edit was made.
    await call.save(f"{_digest(data)} {_digest(edited)} {report}")
    await _store(call, place, edited, data)
    return report


async def copy_files(call: Call, source: str, destination: str) -> str:
    """Copy a file or folder between /workspace and a mount, such as an S3 prefix that commands cannot reach.
    destination is the copy's full path. Files that are there are replaced.
    """
    origin = await places.resolve(call, source)
    walk, entries = Walk(call, origin), []
    async for entry in walk.files():
        entries.append(entry)
        if len(entries) > MAX_COPIED_FILES or sum(each.size for each in entries) > MAX_COPIED_BYTES:
            raise ToolError(
                f"A copy has at most {MAX_COPIED_FILES} files and {MAX_COPIED_BYTES:,} bytes. Copy a part."
            )
    goals = [
        posixpath.join(destination, walk.relative(each)) if each.path != origin.path else destination
        for each in entries
    ]
    # All are checked before the first is written.
    targets = [await places.resolve(call, goal, changing=True) for goal in goals]
    for entry, target in zip(entries, targets, strict=True):
        data = await Place(origin.files, origin.mount, entry.path, entry).whole(MAX_COPIED_BYTES)
        await _store(call, target, data)
    return f"Copied {counted(len(entries), 'file')} to {places.absolute(destination)}.{walk.remarks}"


def assess(path: str, **_: object) -> Intent:
    return Intent(Effect.WORKSPACE, paths=(places.absolute(path),))


def assess_copy(source: str, destination: str) -> Intent:
    return Intent(Effect.WORKSPACE, paths=(places.absolute(source), places.absolute(destination)))


async def _refuse_copied_back(place: Place, content: str) -> None:
    """read_file shows marks for what it cannot show, and writing those back would destroy the real thing."""
    if not place.entry or not (MARK in content or _UNDECODED in content):
        return
    old = await place.whole(MAX_KEPT_BYTES)
    shown = await asyncio.to_thread(lambda: redact(old.decode(errors="replace")))
    for mark, real in ((MARK, "a secret"), (_UNDECODED, "text that is not UTF-8")):
        if mark in content and shown.count(mark) > old.count(mark.encode()):
            raise ToolError(
                f"{mark} stands for {real} in {place.shown}, which this would destroy. "
                "Nothing was changed. Use edit_file on the other parts."
            )


async def _store(call: Call, place: Place, data: bytes, old: bytes | None = None) -> None:
    entry = place.entry and place.file()
    if place.mount:
        if old is None and entry and entry.size <= MAX_KEPT_BYTES:
            old = await place.whole(MAX_KEPT_BYTES)
        before = Version(old, stat.S_IFREG | entry.mode) if entry else None
        await history.record(call, place.mount, [Difference(place.path, before, Version(data, stat.S_IFREG))])
    await place.files.put(place.path, data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
