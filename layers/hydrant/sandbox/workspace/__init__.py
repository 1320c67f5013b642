"""A session's files. What is saved is the truth, and a sandbox's folder is a copy of it."""

from contextlib import suppress

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import ToolError
from hydrant.domain.sessions import root_of
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox.workspace.commits import Author
from hydrant.sandbox.workspace.copies import catch_up, flush, gather, save
from hydrant.sandbox.workspace.history import changed_in_turn
from hydrant.sandbox.workspace.saved import SavedFiles
from hydrant.sandbox.workspace.store import Store, mark

__all__ = [
    "add_upload",
    "catch_up",
    "changed_in_turn",
    "current",
    "flush",
    "open_files",
    "open_files_of",
    "recover",
    "save",
]


async def open_files(call: Call) -> SavedFiles:
    """Needs no sandbox, and agrees with one that runs."""
    return await open_files_of(call.services, call.session, call.request.root.turn)


async def open_files_of(services: Services, session: str, turn: str = "") -> SavedFiles:
    """What is put outside a turn cannot be undone."""
    return SavedFiles(await current(services, session), Author.of(services, session, turn))


async def add_upload(services: Services, session: str, message: str, name: str, data: bytes) -> str:
    """Return its path. The bytes are marked, so that erasing the message can remove them."""
    files = await open_files_of(services, session)
    return await files.add_upload(f"uploads/{name}", data, mark(session, message))


async def current(services: Services, session: str) -> Store:
    """The session's workspace, with whatever its sandbox had not saved yet."""
    await gather(services, session)
    store = await Store.of(services.backend, session)
    return await store.again() if not store.head.number and await recover(services, session) else store


async def recover(services: Services, session: str) -> bool:
    """Save what lies in a folder that outlasted its sandbox. False if there is no such folder.

    Only a runner reads it. If none can start now, the first that does will.
    """
    if not await services.backend.sandboxes.holds_files(root := root_of(session)):
        return False
    from hydrant.sandbox import starting  # which builds on this package

    with suppress(ToolError, Unreachable):
        if sandbox := await starting.obtain(services, root):
            await catch_up(services, sandbox)
    await gather(services, session)
    return True
