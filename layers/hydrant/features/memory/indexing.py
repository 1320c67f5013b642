"""Indexes finished turns, once nobody waits for them.

A session's head holds the seq up to which this is done. No lease is held, so each write goes together with
a condition on that head: that no erasure has come since the entries were read.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import Sequence
from typing import cast

from hydrant.agent.context import Services
from hydrant.agent.hooks import ShiftEnd
from hydrant.domain import events as ev
from hydrant.domain.sessions import depth_of
from hydrant.features.memory.exchanges import Exchanges
from hydrant.memories import INDEXED
from hydrant.ports.table import (
    AllOf,
    AnyOf,
    Below,
    ConditionFailed,
    Equals,
    Key,
    Missing,
    Present,
    Row,
    Shorter,
    Table,
    Update,
    Write,
)
from hydrant.retrieval.index import Index
from hydrant.sessions import chain, directory, keys

_BURST = 200  # entries
_BATCH = 2000  # entries. After a turn one batch is caught up, and the sweep does the rest.


class _Overtaken(Exception):
    """By an erasure, or by another worker that has indexed more."""


class _Guarded:
    """The table, with one more write in its first transaction that succeeds."""

    def __init__(self, table: Table, guard: Update) -> None:
        self._table = table
        self._guard = guard
        self._failed = False
        self.has_written = False
        self.query, self.update = table.query, table.update

    async def get(self, key: Key) -> Row | None:
        if self._failed:
            raise _Overtaken
        return await self._table.get(key)

    async def write(self, *writes: Write) -> None:
        """The index takes a failure for a conflict, so it clears its drafts away before it reads again."""
        try:
            await self._table.write(*writes, *([] if self.has_written else [self._guard]))
        except ConditionFailed as failure:
            self._failed |= failure.index == len(writes)
            raise
        self.has_written = True


async def follow_up(end: ShiftEnd) -> None:
    head, state, start = end.head, end.state, end.head.get(INDEXED, 0)
    if state.unfinished and not any(isinstance(entry.event, ev.TurnEnded) for entry in end.written):
        return
    last = end.written[-1].seq if end.written else head.get("seq", 0)
    # A reset takes the mark off, so the state tells only what it was since then.
    is_known = start >= max(state.conversation, state.resumed_at)
    marked = state.untrusted or not is_known
    at_hand = end.written if start >= head.get("seq", 0) else ()
    # A warm worker goes on with the same state. If it already has, its own follow-up takes this turn along.
    if state.end <= last or last - start > _BURST:
        await _index(end.services, end.session, head, last, at_hand, marked, once=True)


async def sweep(services: Services) -> None:
    async for session, head in directory.heads(services.backend.table):
        await _index(services, session, head, head.get("seq", 0))
        await asyncio.sleep(0)  # the embedded table never waits


async def _index(
    services: Services,
    session: str,
    head: Row,
    last: int,
    at_hand: Sequence[ev.Entry] = (),
    marked: bool = True,
    *,
    once: bool = False,
) -> None:
    start, backend = head.get(INDEXED, 0), services.backend
    if depth_of(session) or start >= last or head.get("erasures") or not services.config.memory.conversations:
        return
    exchanges = Exchanges(session, start, marked)
    with contextlib.suppress(_Overtaken):
        for entry in at_hand:
            exchanges.add(entry)
        async for entry in chain.stream(
            backend.table, backend.blobs, session, last if at_hand else start, last
        ):
            exchanges.add(entry)
            if (entry.seq - start) % _BATCH == 0:
                await _store(services, session, head, exchanges)
                if once and exchanges.done > start:
                    return
        await _store(services, session, head, exchanges)


async def _store(services: Services, session: str, head: Row, exchanges: Exchanges) -> None:
    table, done = services.backend.table, exchanges.done
    same = Equals("erased", head["erased"]) if "erased" in head else Missing("erased")
    unerased = AllOf((Present("seq"), Shorter("erasures", 1), same))
    behind = AllOf((unerased, AnyOf((Missing(INDEXED), Below(INDEXED, done + 1)))))
    advance = Update(keys.head(session), set={INDEXED: done}, when=behind, durable=False)
    advanced = False
    while exchanges.ready:
        scope, passages = exchanges.ready.popitem()
        guard = Update(keys.head(session), add={INDEXED: 0}, when=unerased) if exchanges.ready else advance
        guarded = _Guarded(table, guard)
        backend = dataclasses.replace(services.backend, table=cast("Table", guarded))
        # A power cut that undoes this also undoes the advance, so the turns are indexed again.
        await Index(dataclasses.replace(services, backend=backend)).put(scope, passages, durable=False)
        advanced = guarded.has_written
    if not advanced:
        with contextlib.suppress(ConditionFailed):
            await table.update(advance)
