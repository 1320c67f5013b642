"""Reads the turns of an earlier conversation from where they lie in the journal."""

from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.domain.events import Spans
from hydrant.ports.backend import Backend
from hydrant.sessions import chain


async def turns_in(backend: Backend, session: str, spans: Spans) -> list[Turn]:
    """They are folded apart from the session's state, so no reply, alarm or call of theirs comes again."""
    past = State()
    for first, last in spans:
        async for entry in chain.stream(backend.table, backend.blobs, session, first - 1, last):
            past.apply(entry)
        if cut_short := past.current:
            cut_short.ending = "stopped"
    return past.turns
