"""Changes a scope. New segments are written first, and one conditional write of its row makes them count."""

import asyncio
import contextlib
import logging
import random
import secrets
from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

from hydrant.domain.errors import BackendError
from hydrant.ports.blobs import Blobs
from hydrant.ports.table import ConditionFailed, Table
from hydrant.retrieval import heads, layout
from hydrant.retrieval.heads import Contents, Head
from hydrant.retrieval.layout import Summary
from hydrant.retrieval.passages import Entry
from hydrant.retrieval.scopes import Scope
from hydrant.retrieval.segments import Segment, Unreadable

log = logging.getLogger(__name__)

# DynamoDB bills each write by the row's whole size. Past this, a segment is the cheaper place.
FRESH_BYTES = 12_000
# Bounds the work of a removal, which builds a segment again.
SEGMENT_BYTES = 2_000_000
_SMALL = 200_000
_GROWTH = 4
_TRIES = 40

Touches = Callable[[Segment], Awaitable[bool]]
# Gets the fresh entries and those of the touched segments, by id. It may run more than once.
Edit = Callable[[dict[str, Entry]], None]


class Store:
    def __init__(self, table: Table, blobs: Blobs, model: str) -> None:
        self._table = table
        self._blobs = blobs
        self._model = model

    async def change(self, scope: Scope, touches: Touches, edit: Edit, *, durable: bool = True) -> Head:
        lost: set[str] = set()
        for attempt in range(_TRIES):
            head = await heads.read(self._table, scope)
            try:
                return await self._change(head, touches, edit, lost, durable)
            except ConditionFailed:
                await asyncio.sleep(random.uniform(0, 0.01 * attempt))
            except Unreadable as error:
                # If the row still lists it next time, no writer has replaced it.
                lost.add(error.name)
        raise BackendError("The index kept changing while it was written.")

    async def empty(self, scope: Scope) -> None:
        for _ in range(_TRIES):
            head = await heads.read(self._table, scope)
            if not head.token and not await self._blobs.under(heads.folder_of(scope)):
                return
            try:
                head = await heads.write(self._table, head, Contents(scope))
            except ConditionFailed:
                continue
            await self.erase_remains(head)
            return
        raise BackendError("The index kept changing while it was erased.")

    async def erase_remains(self, head: Head) -> None:
        """What was replaced, what crashed writers left, and the name of a scope that holds nothing."""
        if await self._tidy(head, drafts=True):
            # Their writer may be dead. Once the row has moved on, they cannot count.
            with contextlib.suppress(ConditionFailed):
                await heads.write(self._table, head, head.contents)
            await self._tidy(head := await heads.read(self._table, head.contents.scope), drafts=True)
        if head.token and not head.count:
            with contextlib.suppress(ConditionFailed):  # it is in use again
                await heads.retire(self._table, head)

    async def _tidy(self, head: Head, *, drafts: bool = False) -> bool:
        """A segment is named after the revision that would list it. True if some wait for a later one."""

        def is_dead(key: str) -> bool:
            revision = key.rpartition("/")[2].partition("-")[0]
            return int(revision) <= head.revision if revision.isdigit() else drafts

        keys = await self._blobs.under(heads.folder_of(head.contents.scope))
        unlisted = set(keys) - {summary.name for summary in head.contents.segments}
        await asyncio.gather(*map(self._blobs.delete, filter(is_dead, unlisted)))
        return not all(map(is_dead, unlisted))

    async def _change(self, head: Head, touches: Touches, edit: Edit, lost: set[str], durable: bool) -> Head:
        old = head.contents
        segments = [Segment(self._blobs, each) for each in old.segments if each.name not in lost]
        if damaged := len(old.segments) - len(segments):
            log.error("%d damaged segments are dropped from the index.", damaged)
        verdicts = await asyncio.gather(*map(touches, segments))
        touched = [each for each, is_touched in zip(segments, verdicts, strict=True) if is_touched]
        before = {entry.passage.id: entry for entry in (*await _entries(touched), *old.fresh)}
        edit(pool := dict(before))
        if pool == before and not damaged:
            return head
        staying = [each for each in segments if each not in touched]
        entries = list(pool.values())
        written: list[Summary] = []
        if sum(layout.weight_of(entry) + len(entry.vector) for entry in entries) > FRESH_BYTES:
            if not head.count:
                head = await heads.announce(self._table, head)
            joining = _joining(staying, entries)
            staying = [each for each in staying if each not in joining]
            written, entries = await self._write(head, [*await _entries(joining), *entries]), []
        contents = Contents(old.scope, (*(each.summary for each in staying), *written), tuple(entries))
        # Segments are deleted next, so no power cut may bring back a row that lists them.
        replaces = contents.segments != old.segments
        try:
            new = await heads.write(self._table, head, contents, durable=durable or replaces)
        except ConditionFailed:
            await asyncio.gather(*(self._blobs.delete(summary.name) for summary in written))
            raise
        if replaces:
            await self._tidy(new)
        return new

    async def _write(self, head: Head, entries: Sequence[Entry]) -> list[Summary]:
        entries = heads.in_order(entries)
        # With no model configured, the vectors that are there are kept for the day when it is again.
        model = self._model or next((entry.model for entry in entries if entry.model), "")
        written = []
        for start, end in pairwise((*layout.cuts(list(map(share_of, entries)), SEGMENT_BYTES), len(entries))):
            name = f"{heads.folder_of(head.contents.scope)}/{head.revision + 1}-{secrets.token_hex(8)}"
            summary, data = await asyncio.to_thread(layout.build, name, entries[start:end], model)
            await self._blobs.put(name, data)
            written.append(summary)
        return written


def share_of(entry: Entry) -> int:
    """Of a segment's room, which is limited in passages as well as in bytes."""
    return max(layout.weight_of(entry), SEGMENT_BYTES // layout.MAX_PASSAGES + 1)


def _joining(segments: Sequence[Segment], entries: Sequence[Entry]) -> list[Segment]:
    """The smaller segments to build into the new one, which keeps their number logarithmic."""
    weight, count = sum(map(layout.weight_of, entries)), len(entries)
    joining = []
    for segment in sorted(segments, key=lambda each: each.summary.weight):
        summary = segment.summary
        is_full = weight + summary.weight > SEGMENT_BYTES or count + summary.count > layout.MAX_PASSAGES
        if is_full or summary.weight > max(_SMALL, _GROWTH * weight):
            break
        joining.append(segment)
        weight, count = weight + summary.weight, count + summary.count
    return joining


async def _entries(segments: Sequence[Segment]) -> list[Entry]:
    return [
        entry for found in await asyncio.gather(*(each.entries() for each in segments)) for entry in found
    ]
