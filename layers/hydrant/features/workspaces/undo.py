"""`/undo`."""

from msgspec.structs import replace

from hydrant.agent.commands import Invocation, Response
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.text import counted
from hydrant.sandbox import background, mounts, workspace
from hydrant.sandbox.workspace import history
from hydrant.sandbox.workspace.commits import UNDO_TURNS
from hydrant.sandbox.workspace.store import Store, mark

_NAMED = 10


async def undo(invocation: Invocation) -> str | Response:
    services, session, text = invocation.services, invocation.session, invocation.request.text.strip() or "1"
    if text not in map(str, range(1, UNDO_TURNS + 1)):
        raise HydrantError(f"Send /undo, or /undo with a number of turns from 1 to {UNDO_TURNS}.")
    invocation.require_idle()
    await workspace.current(services, session)
    if not (turns := await _chosen(invocation, int(text))):
        return f"There is nothing to undo. The last {UNDO_TURNS} turns that changed files can be."
    stopped = await background.stop_all(services, session, turns)  # or they would write it all again
    undone = await history.undo(services, session, turns)
    last = "last turn" if len(turns) == 1 else f"last {len(turns)} turns"
    lines = [
        f"Undid the {last} that changed files.",
        stopped,
        _listed("Put back", undone.restored),
        _listed("Removed", undone.removed),
        _listed("Left alone, as something else has changed them since", undone.left),
        *[await mounts.undo(services, session, invocation.request, turn) for turn in turns],
    ]
    note = f"The user sent /undo: the changes to files of your {last} that made any were taken back."
    note = f"{note} {stopped}".strip()
    return Response("\n".join(filter(None, lines)), (ev.Noted(note),))


async def _chosen(invocation: Invocation, most: int) -> tuple[str, ...]:
    """Newest first. The choice is stored, or a command that runs again after a crash would undo more."""
    services, session, request = invocation.services, invocation.session, mark(invocation.request.id)
    while (own := await Store.read(services.backend, session)).head.undoing[:1] != (request,):
        changed = await history.changed_turns(services, session) + await mounts.changed_turns(
            services, session
        )
        if not (turns := list(dict.fromkeys(turn for _, turn in sorted(changed, reverse=True)))[:most]):
            return ()
        await own.replace(replace(own.head, undoing=(request, *turns)))
    return own.head.undoing[1:]


def _listed(verb: str, paths: list[str]) -> str:
    """What is hidden, such as a git folder, comes last."""
    first = sorted(paths, key=lambda path: "/." in f"/{path}")[:_NAMED]
    names = ", ".join(path[-80:] if path.isprintable() else ascii(path[-80:]) for path in first)
    rest = f" and {counted(len(paths) - _NAMED, 'other')}" if len(paths) > _NAMED else ""
    return f"{verb}: {names}{rest}" if paths else ""
