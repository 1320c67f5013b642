"""Reads the turns of an earlier conversation from where they lie in the journal."""

from hydrant.agent.state import State
from hydrant.domain.events import Spans
from hydrant.ports.backend import Backend
from hydrant.sessions import chain


async def folded(backend: Backend, session: str, spans: Spans) -> State:
    """They are folded apart from the session's state, so no reply, alarm or call of theirs comes again."""
    past = State()
    for first, last in spans:
        async for entry in chain.stream(backend.table, backend.blobs, session, first - 1, last):
            past.apply(entry)
        if cut_short := past.current:
            cut_short.ending = "stopped"
    past.turns = [turn for turn in past.turns if not turn.request.stage]
    return past
