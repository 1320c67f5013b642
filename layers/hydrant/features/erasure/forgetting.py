"""Plans an erasure, and sees it through. Workers do the erasing, since only they can reach everything."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding
from hydrant.domain import events as ev
from hydrant.domain.inbox import Request
from hydrant.domain.sessions import delegation_of
from hydrant.ports.backend import Backend
from hydrant.ports.table import Row
from hydrant.sessions import chain, directory, keys, orders, payloads
from hydrant.sessions.orders import Order, Receipt

_POLL_SECONDS = 0.5


@dataclass
class Plan:
    people: frozenset[str] = frozenset()
    whole: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)  # sessions in which other people's turns stay


async def plan_for(backend: Backend, people: frozenset[str]) -> Plan:
    """A session goes whole, with its workspace, only if nobody else has written or could read there."""
    plan, order = Plan(people), Order("person", "", people)
    async for session, head in directory.heads(backend.table):
        asked = remarked = others = False
        async for trace in _traces(backend, session, head):
            if isinstance(trace, Request):
                asked |= order.covers(trace)
                others |= trace.shared or not order.covers(trace)
            else:
                remarked |= trace.by in people
        # A sub-agent's session goes with the turn that started it.
        if not delegation_of(session) if asked else remarked:
            (plan.shared if others else plan.whole).append(session)
    return plan


async def _traces(backend: Backend, session: str, head: Row) -> AsyncIterator[Request | ev.ApprovalSettled]:
    """The inbox comes first, so that what a worker takes in meanwhile is found in the journal."""
    for item_id in head.get("inbox", ()):
        row = await backend.table.get(keys.item(session, item_id)) or {}
        if (item := await payloads.load_item(backend.blobs, row)) is None:
            head = await backend.table.get(keys.head(session)) or {}
        elif isinstance(item, Request):
            yield item
    async for entry in chain.stream(backend.table, backend.blobs, session, 0, head.get("seq", 0)):
        match entry.event:
            case ev.Received(item=Request() as request):
                yield request
            case ev.Reply(turn=turn, sender=sender) if sender:
                yield Request(turn, "", sender)
            case ev.ApprovalSettled(reason=reason) as settled if reason:
                yield settled


async def forget(
    services: Services,
    holdings: Iterable[Holding],
    plan: Plan,
    by: str,
    erase_here: Callable[[str], Awaitable[None]] | None,
) -> Receipt:
    """`erase_here` is for a back end on which no worker may be running."""
    backend = services.backend
    names = [await orders.place(backend, session, Order("session", by)) for session in plan.whole]
    names += [await orders.place(backend, each, Order("person", by, plan.people)) for each in plan.shared]
    # Also for the orders that these give rise to, and for any that an earlier run left.
    while waiting := {
        each for each, order in await orders.waiting(backend.table) if order.scope != "retention"
    }:
        if erase_here:
            for session in waiting:
                await erase_here(session)
        else:
            await asyncio.sleep(_POLL_SECONDS)
    receipts = [await orders.receipt(backend.table, name) or Receipt() for name in names]
    failed = tuple(dict.fromkeys(what for receipt in receipts for what in receipt.failed))
    # Last, since a second run needs the links between the person's identities.
    for holding in holdings if plan.people and not failed else ():
        if holding.forget_person:
            await holding.forget_person(services, plan.people)
    await backend.table.write(orders.residue())
    return Receipt(sum(receipt.entries for receipt in receipts), failed)
