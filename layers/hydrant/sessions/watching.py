"""Tells the plug-ins' observers what a worker journals, once it is stored, while the work goes on."""

import asyncio
from collections import deque
from collections.abc import Iterator

import msgspec

from hydrant.agent.catalogue import Catalogue
from hydrant.agent.context import Services
from hydrant.agent.happenings import AfterToolCall, AgentEnd, Happening, MessageSent, SessionEnd, SessionStart
from hydrant.agent.state import State
from hydrant.domain import events as ev
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import CallResult, Results
from hydrant.domain.records import encode
from hydrant.domain.sessions import depth_of


class Watch:
    def __init__(self, services: Services, catalogue: Catalogue, session: str) -> None:
        self._hooks = services.hooks
        self._catalogue = catalogue
        self._about = services, session
        self._is_chat = not depth_of(session)
        self._unstored: deque[tuple[int, Happening]] = deque()
        self._telling: set[asyncio.Task[None]] = set()

    def see(self, entry: ev.Entry, before: State) -> None:
        found = self._happenings(entry.event, before)
        self._unstored += ((entry.seq, each) for each in found if each.hook in self._hooks)

    def stored(self, seq: int) -> None:
        while self._unstored and self._unstored[0][0] <= seq:
            self._telling.add(task := asyncio.create_task(self._hooks.tell(self._unstored.popleft()[1])))
            task.add_done_callback(self._telling.discard)

    async def done(self) -> None:
        """Lambda freezes whatever still runs when its worker returns."""
        await asyncio.gather(*self._telling)

    def _happenings(self, event: ev.Event, state: State) -> Iterator[Happening]:
        match event:
            case ev.TurnStarted(turn=name) if (turn := state.queue.get(name)) and not turn.since:
                if not turn.request.stage and not (self._is_chat and _has_begun(state)):
                    yield SessionStart(*self._about, "new")
            case ev.Halted(reset=True) if _has_begun(state):
                yield SessionEnd(*self._about, "reset")
            case ev.Resumed():
                if _has_begun(state):
                    yield SessionEnd(*self._about, "switched")
                yield SessionStart(*self._about, "resumed")
            case ev.ToolFinished(result=result):
                yield from self._finished(result, state)
            case ev.Received(item=Results(results=results)):
                for result in results:
                    yield from self._finished(result, state)
            case ev.Reply():
                yield from self._replied(event, state)
            case ev.PartSent(last=True) if (sent := state.outbox.get(event.reply)) and not sent.reply.live:
                if self._is_chat and (sent.reply.text or sent.reply.files):
                    yield MessageSent(*self._about, sent.to, sent.reply.text, sent.reply.files)

    def _replied(self, reply: ev.Reply, state: State) -> Iterator[Happening]:
        for turn in (each for each in state.unfinished if each.request.id == reply.turn):
            if reply.ending and (turn is state.current or turn.since) and not turn.request.stage:
                yield AgentEnd(*self._about, turn.request, reply.ending, reply.text)
                if not self._is_chat:
                    yield SessionEnd(*self._about, "done")
        if self._is_chat and not reply.to and not reply.live and (reply.text or reply.files):
            yield MessageSent(*self._about, None, reply.text, reply.files)

    def _finished(self, result: CallResult, state: State) -> Iterator[Happening]:
        for turn in state.unfinished:
            for call in (each for each in turn.open_calls if each.key == result.call and each.started):
                try:
                    tool, arguments = self._catalogue.resolve(call.call)
                    name, written = tool.name, call.amended or encode(arguments).decode()
                except ToolError:  # the tool has gone since it was started
                    name, written = call.call.name, "{}"
                given = msgspec.json.decode(written)
                yield AfterToolCall(*self._about, turn.request, name, given, result.content, result.is_error)


def _has_begun(state: State) -> bool:
    turns = (turn for turn in state.turns if not turn.request.stage)
    return bool(state.summary) or any(turn.received > state.reset_at for turn in turns)
