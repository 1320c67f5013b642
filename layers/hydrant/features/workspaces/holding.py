"""Exports, erases and tidies what is saved of workspaces."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding, Turns
from hydrant.domain.errors import ToolError
from hydrant.domain.sessions import depth_of
from hydrant.features.workspaces.sharing import attach
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle
from hydrant.sandbox.workspace import copies, upkeep
from hydrant.sandbox.workspace.commits import Author
from hydrant.sandbox.workspace.saved import SavedFiles
from hydrant.sandbox.workspace.store import NAMED, Store, mark


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    """The list of its files. `hydrant files get` gives their bytes."""
    if not depth_of(session):
        files = SavedFiles(await Store.of(services.backend, session), Author.of(services, session))
        for entry in await files.list(depth=None):
            yield msgspec.structs.asdict(entry)


async def forget_turns(services: Services, session: str, turns: Turns) -> None:
    if not depth_of(session):
        await _purge(services, session, {mark(session, turn) for turn in turns.ids})


async def forget_session(services: Services, session: str) -> None:
    """A named workspace is its owner's, and keeps all but this session's uploads and history."""
    if not depth_of(session):
        await copies.drop(services, session)
        await attach(services, session, "")
        own = await Store.read(services.backend, session)
        for name in own.head.visited:
            await upkeep.purge(await Store.read(services.backend, NAMED + name), (), by=mark(session))
        await upkeep.erase(own)


async def sweep(services: Services) -> None:
    await upkeep.sweep(services.backend)


async def _purge(services: Services, session: str, uploads: Collection[str]) -> None:
    own = await Store.read(services.backend, session)
    for name in (session, *(NAMED + each for each in own.head.visited)):
        store = await Store.read(services.backend, name)
        if not store.head.had_uploads:
            continue
        users = (session,) if name == session and not own.head.attached else store.head.sessions
        for user in users:  # so that a copy that is not saved yet is known for one
            with suppress(ToolError):
                await copies.gather(services, user)
        await upkeep.purge(await store.again(), uploads)
        # Whatever was purged: a copy may be behind, and still hold an upload that has left the workspace.
        for user in users:
            await _refresh(services, user)


async def _refresh(services: Services, root: str) -> None:
    sandbox = await lifecycle.find(services, root)
    with suppress(ToolError, Unreachable):
        if sandbox and sandbox.address and await copies.catch_up(services, sandbox):
            return
    await copies.drop(services, root)


HOLDING = Holding("workspace", "saved files and uploads", export, forget_session, forget_turns=forget_turns)
