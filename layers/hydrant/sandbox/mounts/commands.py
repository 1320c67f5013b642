"""Mounts as commands see them, and the watch that is kept on them around each job."""

import posixpath
import secrets
import stat
from collections.abc import Callable
from contextlib import suppress

import msgspec

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Request
from hydrant.domain.records import encode
from hydrant.domain.sessions import derived_id, folder_of
from hydrant.ports.mounts import Bind, Mounts, Node
from hydrant.sandbox.mounts import git_settings, history
from hydrant.sandbox.mounts.keys import SKILLS, TRUSTED, Mount, mounted
from hydrant.sandbox.mounts.names import GENERATED, PACKAGES, SETTINGS, matcher

MAX_COVERS = 1000


async def binds(services: Services, session: str, request: Request) -> tuple[Bind, ...]:
    """Looked for anew before each job, as a file to hide may have come since the last."""
    places = services.backend.mounts
    return tuple([await _bind(places, mount) for mount in _reached(services, session, request)])


async def before_job(call: Call) -> None:
    places = call.services.backend.mounts
    for mount in _watched(call):
        await places.differences(mount.source, _untracked(mount))  # these are somebody else's
        present = [mark for node in await _settings(places, mount) for mark in _marks(node)]
        await call.services.backend.blobs.put(_key(call, mount), encode(present))


async def after_job(call: Call) -> str:
    """Returns what the model must be told, as lines that each start with a line break. Safe to repeat."""
    places, blobs, note = call.services.backend.mounts, call.services.backend.blobs, ""
    for mount in _watched(call):
        if (present := await blobs.get(_key(call, mount))) is None:
            continue
        try:
            # What did not exist could not be made read-only.
            known = msgspec.json.decode(present, type=set[str])
            nodes = await _settings(places, mount)
            for path in (node.path for node in nodes if known.isdisjoint(_marks(node))):
                name = f"{posixpath.basename(path)}.disarmed-{secrets.token_hex(2)}"
                await places.rename(mount.source, path, name)
                note += (
                    f"\n[{mount.target}/{path} was renamed to {name}, as the host could run what it says.]"
                )
            differences = await places.differences(mount.source, _untracked(mount))
            await history.record(call, mount, differences, watched=True)
        except ToolError as error:
            note += f"\n[/undo does not cover what this changed in {mount.target}: {error}]"
        await blobs.delete(_key(call, mount))
    return note


def _reached(services: Services, session: str, request: Request) -> list[Mount]:
    return mounted(services, session, request) if services.backend.mounts.reach_commands else []


def _watched(call: Call) -> list[Mount]:
    return [mount for mount in _reached(call.services, call.session, call.request) if mount.writable]


def _key(call: Call, mount: Mount) -> str:
    return f"{folder_of(call.session)}/settings-{derived_id(call.id, mount.source)}"


def _untracked(mount: Mount) -> Callable[[str], bool]:
    return matcher(*mount.blocked, *GENERATED, "*.disarmed-*")


async def _settings(places: Mounts, mount: Mount) -> list[Node]:
    wanted = matcher(*SETTINGS if mount.guarded else ())
    # A .env beside the configuration can say where keys are sent.
    own = matcher(*(".env", *TRUSTED) if mount.holds_config else ())
    if not (mount.guarded or mount.holds_config):
        return []
    skip = matcher(*mount.blocked, *SETTINGS, *PACKAGES)
    nodes = await places.find(mount.source, lambda name: wanted(name) or own(name), skip)
    return [node for node in nodes if wanted(posixpath.basename(node.path)) or own(node.path)]


def _marks(node: Node) -> list[str]:
    """What it is known by. A command can replace a link, and move a folder that holds a cover."""
    if stat.S_ISLNK(node.mode):
        return [f"{node.inode} {node.changed}"]
    # Only the user can replace what is covered at the top, as an editor's save does.
    return [str(node.inode)] + [f"/{node.path}"] * ("/" not in node.path)


async def _bind(places: Mounts, mount: Mount) -> Bind:
    guarded = (*mount.guarded, *TRUSTED * mount.holds_config) if mount.writable else ()
    if mount.writable and mount.holds_config:
        await _make_skills(places, mount)
    wanted = matcher(*mount.blocked, *guarded, *git_settings.NAMES)
    nodes = await places.find(mount.source, wanted, matcher(*mount.blocked))
    stand_ins: list[tuple[str, str]] = []
    hidden: list[Node] = []
    kept: list[Node] = []
    for node in nodes:
        # A cover would land on a link's target. That is out of a sandbox's sight, or judged by its own name.
        if stat.S_ISLNK(node.mode):
            continue
        if mount.is_git_settings(node.path) and stat.S_ISREG(node.mode):
            data = await places.open(mount.source).get(node.path, most=git_settings.MAX_BYTES) or b""
            if (clean := git_settings.cleaned(data)) != data or len(data) == git_settings.MAX_BYTES:
                hidden.append(node)
                stand_ins.append((node.path, await places.cover(clean)))
        elif mount.is_git_settings(node.path) and stat.S_ISDIR(node.mode):
            continue  # a submodule of that name
        elif mount.hides(node.path) or not (stat.S_ISDIR(node.mode) or stat.S_ISREG(node.mode)):
            hidden.append(node)
        elif mount.guards(node.path) and not mount.guards(posixpath.dirname(node.path)):
            kept.append(node)
    if len(hidden) + len(kept) > MAX_COVERS:
        raise ToolError(
            f"{mount.target} has over {MAX_COVERS:,} paths to hide or guard, so nothing was run. "
            "The user must mount a part of it."
        )
    # A folder that holds a cover can be renamed, and the cover moves with it.
    return Bind(
        mount.source,
        mount.target,
        mount.writable,
        tuple(node.path for node in hidden if not stat.S_ISDIR(node.mode)),
        tuple(node.path for node in hidden if stat.S_ISDIR(node.mode)),
        tuple(node.path for node in kept),
        derived_id(*(str(node.inode) for node in hidden + kept)),
        await places.cover(b""),
        tuple(stand_ins),
    )


async def _make_skills(places: Mounts, mount: Mount) -> None:
    """Skills are trusted text, and only a folder that exists can be made read-only."""
    tree = places.open(mount.source)
    if not await tree.list(SKILLS, 0):
        with suppress(ToolError):  # then a command cannot make it either
            await tree.put(f"{SKILLS}/.keep", b"")
            await tree.put(f"{SKILLS}/.keep", None)
