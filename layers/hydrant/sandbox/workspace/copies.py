"""Keeps a sandbox's folder and the saved workspace in step.

The runner does one thing at a time, and says what it needs for that. Whoever asks it next supplies that,
so work that a dead worker began is finished by another.
"""

import asyncio
import secrets
import time

from hydrant.agent.context import Call, Services
from hydrant.domain.errors import ToolError
from hydrant.domain.sessions import root_of
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle
from hydrant.sandbox.lifecycle import Sandbox
from hydrant.sandbox.workspace.commits import Author
from hydrant.sandbox.workspace.reports import Report, ask, senseless
from hydrant.sandbox.workspace.saving import Saving
from hydrant.sandbox.workspace.store import BLOB_NAME, Store, Unavailable
from hydrant.sandbox.workspace.tree import UNSAVED

_GIVEN_BYTES = 700_000  # in base64, under the limit on a request
_LONGEST_OUTPUT = 40 * 10**6
_SECONDS = 30  # after which no further step is begun


async def catch_up(services: Services, sandbox: Sandbox) -> bool:
    """Before a job: give the sandbox what it lacks. False while that goes on. Raises `Unreachable`."""
    store = await Store.of(services.backend, sandbox.root)
    number = store.head.number
    if sandbox.stocked == _version(store, number):
        return True
    if chain := store.head.chain:
        if not (report := await _pursue(services, sandbox, store, "restore", number=number, chain=chain)):
            return False
        if report.state == "failed":
            raise ToolError(
                f"Nothing was run: the workspace could not be restored ({report.note}). Try again."
            )
        number = report.number
    # What a kept folder holds already is no work of the coming job, and /undo must not take it for that.
    is_found = services.backend.sandboxes.keeps_workspace and not sandbox.stocked
    if is_found and await _save(services, sandbox, sandbox.id, None) is None:
        return False
    await lifecycle.amend(services, sandbox, stocked=_version(store, number))
    return True


async def save(call: Call, sandbox: Sandbox) -> str | None:
    """After a job: keep what it changed. None while that goes on, and then what to tell the model, if
    anything. Raises `Unreachable`.
    """
    return await _save(call.services, sandbox, call.id, call.request.root.turn)


async def flush(services: Services, sandbox: Sandbox) -> bool:
    """Save what jobs left running wrote, under the last one's turn. False until then. Raises `Unreachable`.

    Every file is looked at, as a write through a mapping leaves no other sign.
    """
    asker = f"last before {sandbox.needed_until}"
    report = await _pursue(services, sandbox, None, "scan", asker=asker, whole=True)
    return report is not None and report.state == "done"


async def gather(services: Services, session: str) -> str:
    """Bring into the saved workspace all that the session's sandbox has, and say what could not be."""
    sandbox, asker = await lifecycle.find(services, root_of(session)), secrets.token_hex(8)
    deadline = time.monotonic() + _SECONDS
    try:
        while sandbox and sandbox.address:
            if (note := await _save(services, sandbox, asker, None)) is not None:
                return note
            if time.monotonic() > deadline:
                raise Unavailable("The workspace is still being saved. Try again shortly.")
            await asyncio.sleep(0.2)
    except Unreachable:
        pass  # what was saved is all that there is
    return ""


async def drop(services: Services, root: str) -> None:
    """End the session's sandbox and remove its copy."""
    if sandbox := await lifecycle.find(services, root):
        await lifecycle.discard(services, sandbox)
    await services.backend.sandboxes.erase(root)


async def _save(services: Services, sandbox: Sandbox, asker: str, turn: str | None) -> str | None:
    report = await _pursue(services, sandbox, None, "scan", turn, asker=asker, whole=False)
    if report and report.state == "failed":
        return f"[The changes to the workspace are not saved yet ({report.note}). The next call tries again.]"
    return report.note if report else None


async def _pursue(
    services: Services,
    sandbox: Sandbox,
    store: Store | None,
    op: str,
    turn: str | None = None,
    **arguments: object,
) -> Report | None:
    """Until it is done or has failed. None if the runner goes on by itself, or time is up."""
    deadline, report = time.monotonic() + _SECONDS, Report("again")
    arguments |= {"unsaved": UNSAVED, "keep": services.backend.sandboxes.keeps_workspace}
    arguments["most"] = max(Author.of(services, sandbox.root).quota, _LONGEST_OUTPUT)
    while time.monotonic() < deadline:
        if report.state == "again":
            report = await ask(services, sandbox, op, **arguments)
            if report.state in ("done", "failed"):
                if store and sandbox.stocked and report.state == "done" and op == "scan":
                    await lifecycle.amend(services, sandbox, stocked=_version(store, report.number))
                return report
        if report.state == "working":
            return None
        if report.state == "failed":
            return report
        store = store or await Store.of(services.backend, sandbox.root)
        if report.state == "wants":
            report = await _give(services, sandbox, store, report)
        elif report.state == "changes":
            # After its first job, a runner cannot put a change beyond the reach of /undo.
            blamed = turn or report.turn or ("unknown" if sandbox.stocked else "")
            report = await Saving(services, sandbox, store, report, blamed).advance()
        else:
            report = Report("again")
    return None


async def _give(services: Services, sandbox: Sandbox, store: Store, wants: Report) -> Report:
    """Only what lies in this workspace's own folder."""
    if not wants.names or not wants.length or not all(map(BLOB_NAME.fullmatch, wants.names)):
        raise senseless()
    blobs, keys = services.backend.blobs, [store.key(name) for name in wants.names]
    if await blobs.link(keys[0]):
        links = {name: await blobs.link(key) for name, key in zip(wants.names, keys, strict=True)}
        return await ask(services, sandbox, "links", links=links)
    data = await blobs.part(keys[0], wants.start, min(wants.length, _GIVEN_BYTES))
    return await ask(services, sandbox, "give", name=wants.names[0], start=wants.start, data=data or b"")


def _version(store: Store, number: int) -> str:
    return f"{store.id} {number}"
