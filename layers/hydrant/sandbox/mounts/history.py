"""What turns changed in mounts, and the way back. A file that anybody changed since is left alone."""

import hashlib
import os
import stat
import time
from collections.abc import AsyncIterator, Mapping, Sequence

import msgspec

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Request
from hydrant.domain.records import FORMAT
from hydrant.domain.sessions import derived_id, root_of
from hydrant.domain.text import counted, well_formed
from hydrant.ports.mounts import MAX_KEPT_BYTES, Difference, Tree, Version
from hydrant.sandbox.mounts.keys import Mount, mounted

KEPT_TURNS = 10
_NAMED = 10
_ASIDE = "If you saved one yourself while a command ran, your version is kept for a week under {}."
_ABSENT, _UNKNOWN = "", "?"


class _Change(msgspec.Struct, frozen=True):
    path: bytes  # a name need not be UTF-8
    before: Version | None
    after: str


class _Step(msgspec.Struct, frozen=True):
    """What one call changed in one mount."""

    turn: str
    source: str
    target: str
    changes: list[_Change]
    watched: bool = False  # they came while a command ran, so some may be the user's
    v: int = FORMAT


async def record(call: Call, mount: Mount, differences: Sequence[Difference], watched: bool = False) -> None:
    if not differences:
        return
    blobs, root, turn = call.services.backend.blobs, root_of(call.session), call.request.root.turn
    changes = [_Change(os.fsencode(each.path), each.before, _digest(each.after)) for each in differences]
    step = msgspec.msgpack.encode(_Step(turn, mount.source, mount.target, changes, watched))
    await blobs.put(f"{_folder(root)}/{time.time_ns()}-{derived_id(turn)}", step)
    for keys in list((await _turns(call.services, root)).values())[:-KEPT_TURNS]:
        for key in keys:
            await blobs.delete(key)


async def changed_turns(services: Services, root: str) -> list[tuple[float, str]]:
    """When each turn that can be undone last changed a mount, and its id, oldest first."""
    lasts = sorted(keys[-1] for keys in (await _turns(services, root)).values())
    return [(_time(key), step.turn) async for key, step in _steps(services, lasts)]


async def changed_in(services: Services, root: str, turn: str) -> dict[str, str]:
    """A digest by path, which is empty for what was removed."""
    return {
        f"{step.target}/{_shown(change)}": change.after
        async for _, step in _steps(services, await _keys(services, root, turn))
        for change in step.changes
    }


async def undo(services: Services, root: str, request: Request, turn: str) -> str:
    """Returns a report, which is empty if the turn changed no mount. Safe to repeat."""
    writable = {mount.source for mount in mounted(services, root, request) if mount.writable}
    restored: set[str] = set()
    left: dict[str, str] = {}
    aside, places = "", services.backend.mounts
    async for key, step in _steps(services, (await _keys(services, root, turn))[::-1]):
        if step.source not in writable:
            left[step.target] = "it is not mounted read-write for you now"
            continue
        tree = places.open(step.source)
        # What was made goes first, as it may stand where a folder was.
        for change in sorted(step.changes, key=lambda change: change.before is not None):
            shown = f"{step.target}/{_shown(change)}"
            try:
                if shown in left:
                    continue
                path, now = os.fsdecode(change.path), await _as_left(tree, change)
                # Nothing tells the user's save during a command from the command's own.
                if step.watched and now and now.data and _digest(now) == change.after:
                    inner = f"{int(_time(key) * 1000)}{step.target}/{path}"
                    aside = await places.set_aside(derived_id(turn)[:8], inner, now.data)
                await (tree.restore(path, change.before) if change.before else tree.put(path, None))
                restored.add(shown)
            except ToolError as error:
                left[shown] = str(error).rstrip(".")
        await services.backend.blobs.delete(key)
    lines = [f"Put back {counted(len(done), 'mounted file')}."] if (done := restored - left.keys()) else []
    lines += [f"Left {path} as it is: {why}." for path, why in list(left.items())[:_NAMED]]
    lines += [f"Left {len(left) - _NAMED:,} more."] if len(left) > _NAMED else []
    lines += [_ASIDE.format(aside)] if aside else []
    return "\n".join(lines)


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    async for key, step in _steps(services, sorted(await services.backend.blobs.under(_folder(session)))):
        yield {
            "at": _time(key),
            "turn": step.turn,
            "mount": step.target,
            "paths": [*map(_shown, step.changes)],
        }


async def forget(services: Services, session: str, turns: frozenset[str] | None = None) -> None:
    wanted = tuple(map(derived_id, turns)) if turns is not None else ""
    for key in await services.backend.blobs.under(_folder(session)):
        if key.endswith(wanted):
            await services.backend.blobs.delete(key)


async def _as_left(tree: Tree, change: _Change) -> Version | None:
    """What is there now. Raises `ToolError` if the change cannot be taken back."""
    if _UNKNOWN in (change.after, _digest(change.before)):
        raise ToolError("it was too large to keep")
    now = await _version(tree, os.fsdecode(change.path))
    if _digest(now) not in (change.after, _digest(change.before)):
        raise ToolError("it was changed since")
    return now


async def _version(tree: Tree, path: str) -> Version | None:
    for entry in await tree.list(path, 0):
        if entry.kind == "link":
            return Version(os.fsencode(entry.target), stat.S_IFLNK)
        fits = entry.kind == "file" and entry.size <= MAX_KEPT_BYTES
        return Version(await tree.get(path, most=MAX_KEPT_BYTES) if fits else None, stat.S_IFREG)
    return None


def _digest(version: Version | None) -> str:
    if version is None or version.data is None:
        return _UNKNOWN if version else _ABSENT
    return "link " * stat.S_ISLNK(version.mode) + hashlib.sha256(version.data).hexdigest()


def _folder(root: str) -> str:
    return f"mount-changes/{derived_id(root)}"


def _time(key: str) -> float:
    return int(key.rpartition("/")[2].partition("-")[0]) / 1e9


def _shown(change: _Change) -> str:
    return well_formed(os.fsdecode(change.path))


async def _turns(services: Services, root: str) -> dict[str, list[str]]:
    """The keys of the steps, by the digest of their turn, all oldest first."""
    turns: dict[str, list[str]] = {}
    for key in sorted(await services.backend.blobs.under(_folder(root))):
        if turn := key.rpartition("/")[2].partition("-")[2]:
            turns.setdefault(turn, []).append(key)
    return turns


async def _keys(services: Services, root: str, turn: str) -> list[str]:
    return (await _turns(services, root)).get(derived_id(turn), [])


async def _steps(services: Services, keys: Sequence[str]) -> AsyncIterator[tuple[str, _Step]]:
    for key in keys:
        try:
            step = msgspec.msgpack.decode(await services.backend.blobs.get(key) or b"", type=_Step)
        except msgspec.DecodeError:  # gone or damaged; the digests keep the other steps from doing harm
            continue
        yield key, step
