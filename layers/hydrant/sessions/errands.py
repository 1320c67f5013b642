"""Errands: agent tasks that nobody typed, such as a scheduled prompt, a heartbeat or a trigger's event.

Each source has one session under its chat's, so its runs share that chat's workspace, ask for approvals
there and go one at a time. Each run starts with an empty context. Webhooks import this module.
"""

import asyncio
from typing import TYPE_CHECKING, Literal

import msgspec

from hydrant.domain.inbox import Address, Alarm, Message, Origin, Rights, Run, Stop
from hydrant.domain.records import Record
from hydrant.domain.sessions import errand_session
from hydrant.domain.text import clip
from hydrant.domain.transcript import ToolCall
from hydrant.sessions import directory, keys

if TYPE_CHECKING:
    from hydrant.agent.context import Sender, Services

# The sender of what hydrant.yaml declares.
CONFIGURATION = "config"
MAX_DATA_CHARACTERS = 30_000


class Errand(Record, frozen=True):
    id: str  # unique in its chat; within a week, the same id starts one run
    source: str  # KIND:NAME, such as schedule:3fa9c1 or trigger:deploys
    prompt: str
    sender: str = CONFIGURATION  # on whose behalf it runs
    rights: Rights = Rights()  # as they were when it was set up, with the grants that were approved then
    to: Address | None = None  # None: people read the chat's feed
    shared: bool = False
    title: str = ""  # how notices name it, if not by its source
    data: str = ""  # outside content
    untrusted: bool = False  # the prompt was written by an agent that had read outside content
    swayed: bool = False
    model: str = ""  # a tier, or a name under `models`
    timezone: str = ""
    budget: str = ""  # in place of `budgets.turn`
    seconds: int = 0  # in place of `limits.turn_seconds`
    may_be_silent: bool = False
    recalls: bool = False  # it is shown what its source last said
    call: ToolCall | None = None  # made in place of asking a model
    notify: str = ""  # an alarm handler, which reads each run's `outcome`
    memo: str = ""  # for that handler
    set_by_owner: bool = False  # whatever its `rights`, it runs only while its sender is an owner


# revoked: its sender has lost their rights. undelivered: the chat would not take the answer.
Result = Literal["delivered", "silent", "failed", "stopped", "revoked", "undelivered"]


class Outcome(Record, frozen=True):
    id: str
    source: str
    result: Result
    reason: str = ""  # why it did not end well
    memo: str = ""
    cost: int = 0  # as budgets count it, sub-agents included: millionths of a dollar, or else tokens
    tokens: int = 0

    @property
    def spent(self) -> str:
        from hydrant.agent.spending import dollars

        return f"{self.tokens:,} tokens" if self.tokens and self.cost == self.tokens else dollars(self.cost)


def message_of(errand: Errand) -> Message:
    settings = {"model": errand.model, "timezone": errand.timezone}
    run = Run(
        errand.id,
        errand.source,
        errand.title or errand.source.replace(":", " ", 1),
        errand.budget,
        errand.seconds,
        errand.may_be_silent,
        errand.recalls,
        errand.notify,
        errand.memo,
        errand.set_by_owner,
    )
    return Message(
        errand.id,
        errand.prompt,
        errand.sender,
        None,
        errand.rights,
        errand.shared,
        untrusted=errand.untrusted,
        swayed=errand.swayed,
        origin=Origin(errand.id, errand.to and errand.to.lasting()),
        settings={name: value for name, value in settings.items() if value},
        quoted=clip(errand.data, MAX_DATA_CHARACTERS),
        call=errand.call,
        errand=run,
    )


async def start(inbox: "Sender", chat: str, errand: Errand) -> bool:
    """False if this id was started before. Raises `InboxFull` if too many of the source's runs wait."""
    return await inbox.send(errand_session(chat, errand.source), message_of(errand))


def outcome(alarm: Alarm) -> Outcome:
    """For an errand's `notify` handler. That runs in the chat's session, where the text that it returns is
    sent to the errand's address. After a silent run it runs in the source's session, and returns nothing.
    """
    return msgspec.json.decode(alarm.data, type=Outcome)


async def stop(inbox: "Sender", chat: str, source: str, once: str) -> None:
    """End the source's running and waiting runs. `once` is an id for this very request."""
    await inbox.send(errand_session(chat, source), Stop(f"stop-{once}"))


async def stop_all(services: "Services", chat: str, once: str) -> int:
    """Return how many of the chat's sources were at work."""
    table = services.backend.table
    listed = [session async for session in directory.sessions(table, errand_session(chat, ""))]
    own = [session for session in listed if session.count("/") == 1]
    heads = await asyncio.gather(*(table.get(keys.head(session)) for session in own))
    busy = [
        session
        for session, head in zip(own, heads, strict=True)
        if head and (head.get("inbox") or head.get("wake_at") or "lease" in head)
    ]
    await asyncio.gather(*(services.inbox.send(session, Stop(f"stop-{once}")) for session in busy))
    return len(busy)
