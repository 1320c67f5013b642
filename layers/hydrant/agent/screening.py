"""Puts requests, calls and answers to the plug-ins' guards. It is loaded only where there are any.

Each result is journalled before anything is done with it, so a crash cannot apply a guard twice.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import structs

from hydrant.agent.context import Services
from hydrant.agent.happenings import BeforeAgentStart, BeforeToolCall, MessageReceived, MessageSending
from hydrant.agent.hooks import Moment
from hydrant.agent.journal import Journal
from hydrant.agent.named_hooks import Blocked
from hydrant.agent.outcomes import Ended
from hydrant.agent.prompt import inert
from hydrant.agent.state import State
from hydrant.agent.tools import Tool
from hydrant.domain import events as ev
from hydrant.domain.inbox import Message
from hydrant.domain.records import encode
from hydrant.domain.text import clip

_ADDED_CHARACTERS = 16_000
_GAVE_UP = "The worker kept failing, so this message was dropped. Try again."


async def taken_in(
    services: Services, session: str, events: Sequence[ev.Event], give_up: bool
) -> list[ev.Event]:
    """What is to be journalled for one inbox item. With `give_up`, a guard may be what kills the workers."""
    again = any(isinstance(event, ev.Retracted) for event in events)  # its text has been through them
    kept: list[ev.Event] = []
    for event in events:
        match event:
            case ev.Received(item=Message() as request) if MessageReceived.hook in services.hooks:
                kept += [event] if again else await _request(services, session, request, give_up)
            # A request for approval must show just what would run.
            case ev.Reply(approval="") if MessageSending.hook in services.hooks and (
                event.text or event.files
            ):
                kept.append(await cleared(services, session, event, give_up))
            case _:
                kept.append(event)
    return kept


async def _request(services: Services, session: str, request: Message, give_up: bool) -> list[ev.Event]:
    def change(seen: MessageReceived, text: str) -> MessageReceived:
        return replace(seen, request=structs.replace(seen.request, text=text))

    try:
        if give_up:
            raise Blocked(_GAVE_UP)
        seen = MessageReceived(services, session, request)
        return [ev.Received((await services.hooks.guard(seen, str, change, "Your message")).request)]
    except Blocked as error:
        return [
            ev.Received(structs.replace(request, text="", quoted="")),
            ev.Reply(str(error), request.reply_to, request.id, "rejected"),
            ev.TurnEnded(request.id, "rejected"),
        ]


async def cleared(services: Services, session: str, reply: ev.Reply, give_up: bool = False) -> ev.Reply:
    """What is no turn's answer, or a notice in its place."""
    try:
        if give_up:
            raise Blocked(_GAVE_UP)
        return await outgoing(services, session, reply, "A message")
    except Blocked as error:
        return structs.replace(reply, text=str(error), markdown=False, files=(), buttons=())


async def brief(moment: Moment) -> str:
    def change(seen: BeforeAgentStart, text: str) -> BeforeAgentStart:
        return replace(seen, added=(*seen.added, clip(text, _ADDED_CHARACTERS)))

    if moment.turn.since or moment.turn.request.stage:
        return ""
    seen = BeforeAgentStart(moment.services, moment.session, moment.turn.request)
    seen = await moment.services.hooks.guard(seen, str, change, "This request")
    return inert("\n".join(filter(None, seen.added)))


async def arguments(services: Services, session: str, request: Message, tool: Tool, given: object) -> str:
    """The call's new arguments as JSON, or "" if they stay. Only returning others changes them."""
    first = written = encode(given).decode()

    def change(seen: BeforeToolCall, wanted: dict[str, Any]) -> BeforeToolCall:
        nonlocal written
        written = encode(tool.parse(encode(wanted).decode())).decode()
        return replace(seen, arguments=msgspec.json.decode(written))

    seen = BeforeToolCall(services, session, request, tool.name, msgspec.json.decode(written))
    await services.hooks.guard(seen, dict, change, "This call")
    return "" if written == first else written


async def answer(services: Services, session: str, request: Message, ended: Ended) -> Ended:
    try:
        reply = await outgoing(services, session, ev.Reply(ended.text, request.reply_to), "The answer")
    except Blocked as error:
        return Ended("failed" if ended.ending == "finished" else ended.ending, str(error), whole=True)
    return replace(ended, text=reply.text)


async def outgoing(services: Services, session: str, reply: ev.Reply, what: str) -> ev.Reply:
    """Raises `Blocked`. Captions count as its text, so text that was changed takes their place."""

    def change(seen: MessageSending, text: str) -> MessageSending:
        if not text.strip() and not reply.files:
            raise ValueError("it left no text. To send nothing, return Block")
        return replace(seen, text=text)

    said = "\n".join(dict.fromkeys(filter(None, [reply.text, *(file.caption for file in reply.files)])))
    seen = MessageSending(services, session, reply.to, said, reply.files)
    if (text := (await services.hooks.guard(seen, str, change, what)).text) == said:
        return reply
    return structs.replace(reply, text=text, files=tuple(structs.replace(f, caption="") for f in reply.files))


class Uncleared:
    """A journal that marks the model's words as not cleared, which keeps them out of the session's feed."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @property
    def session(self) -> str:
        return self._journal.session

    @property
    def state(self) -> State:
        return self._journal.state

    def record(self, *events: ev.Event) -> None:
        self._journal.record(
            *(structs.replace(e, held=True) if isinstance(e, ev.ModelReplied) else e for e in events)
        )

    async def commit(self) -> None:
        await self._journal.commit()
