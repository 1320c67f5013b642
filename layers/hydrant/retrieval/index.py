"""The index: the one way to store, find and erase passages."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.records import encode
from hydrant.domain.redaction import redact
from hydrant.domain.text import well_formed
from hydrant.retrieval import heads, lanes, layout, query, ranking, store
from hydrant.retrieval.embedding import Embedding
from hydrant.retrieval.heads import Head
from hydrant.retrieval.lexical import Filter
from hydrant.retrieval.passages import Entry, Hit, Passage
from hydrant.retrieval.scopes import Scope
from hydrant.retrieval.segments import Segment, Unreadable

log = logging.getLogger(__name__)

MAX_HITS = 100
_TRIES = 20

T = TypeVar("T")
Opened = list[tuple[Scope, Segment]]


class Index:
    """Cheap to make. What it spends on an embedding model also counts against `person`'s budget."""

    def __init__(self, services: Services, person: str = "") -> None:
        self._table = services.backend.table
        self._blobs = services.backend.blobs
        self._zone = services.config.zone
        self._embedding = Embedding(services, person)
        self._store = self._embedding.store

    async def put(
        self,
        scope: Scope,
        passages: Iterable[Passage],
        *,
        removing: Collection[str] = (),
        durable: bool = True,
    ) -> None:
        """Each takes the place of any with its id. Up to 2 MB, with `removing`, are stored all or nothing.

        Unless it is `durable`, a power cut may undo it, along with every later write.
        """
        entries = list({each.id: Entry(each) for each in map(_clean, passages)}.values())
        starts = layout.cuts(list(map(store.share_of, entries)), store.SEGMENT_BYTES)
        gone = set(removing) - {entry.passage.id for entry in entries}
        for start, end in pairwise((*starts, len(entries))):
            head = await self._put(scope, entries[start:end], gone if end == len(entries) else set(), durable)
        if gone:
            await self._store.erase_remains(head)
        await self._embedding.follow(head)

    async def remove(self, scope: Scope, ids: Collection[str] = (), *, tags: Collection[str] = ()) -> int:
        """Erases those with one of the ids or tags, and returns how many there were."""
        ids, tags, gone = set(ids), set(tags), set()
        digests = set(map(layout.id_digest, ids))

        async def touches(segment: Segment) -> bool:
            return bool(await _positions(segment, digests, tags))

        def edit(pool: dict[str, Entry]) -> None:
            for name, entry in list(pool.items()):
                if name in ids or tags.intersection(entry.passage.tags):
                    gone.add(name)
                    del pool[name]

        await self._store.erase_remains(await self._store.change(scope, touches, edit))
        return len(gone)

    async def drop(self, scope: Scope) -> None:
        """Erases all of one scope. Its other shelves are scopes of their own."""
        await self._store.empty(scope)

    async def scopes(self, agent: str | None = None) -> list[Scope]:
        """For export and erasure: it reads a row for each of the agent's scopes, or of every agent's."""
        return [head.contents.scope async for head in heads.every(self._table, agent)]

    async def get(
        self, scope: Scope, ids: Collection[str] = (), *, tags: Collection[str] = ()
    ) -> list[Passage]:
        """Those with one of the ids or tags, oldest first."""
        digests = set(map(layout.id_digest, ids))

        async def pick(segment: Segment) -> list[Entry]:
            return await segment.entries(await _positions(segment, digests, tags))

        async def read(opened: Opened) -> list[list[Entry]]:
            return await asyncio.gather(*(pick(segment) for _, segment in opened))

        found = await self._reading(await self.look([scope]), read)
        return sorted((e.passage for each in found for e in each), key=lambda p: (p.at, p.order, p.id))

    async def newest(
        self, seen: Sequence[Head], tags: Collection[str], limit: int
    ) -> list[tuple[Scope, Passage]]:
        """Of those with one of the tags, the newest first. It is for passages that are in no thread."""

        async def pick(scope: Scope, segment: Segment) -> list[tuple[Scope, Passage]]:
            last = (await _positions(segment, set(), tags))[-limit:]
            return [(scope, entry.passage) for entry in await segment.entries(last)]

        async def read(opened: Opened) -> list[list[tuple[Scope, Passage]]]:
            return await asyncio.gather(*(pick(*each) for each in opened))

        found = (pair for each in await self._reading(seen, read) for pair in each)
        return sorted(found, key=lambda pair: (-pair[1].at, pair[1].id))[:limit]

    async def passages(self, scope: Scope) -> AsyncIterator[Passage]:
        """All of them, in no order, holding one segment at a time."""
        read: set[str] = set()
        seen: set[str] = set()

        async def another(opened: Opened) -> list[Entry]:
            for _, segment in opened:
                if segment.summary.name not in read:
                    entries = await segment.entries()
                    read.add(segment.summary.name)
                    return entries
            return []

        while entries := await self._reading(await self.look([scope]), another):
            for passage in (entry.passage for entry in entries if entry.passage.id not in seen):
                seen.add(passage.id)
                yield passage

    async def look(self, scopes: Iterable[Scope]) -> list[Head]:
        """The rows of the scopes that hold anything, in one round trip that can go alongside another."""
        found = await asyncio.gather(*(heads.read(self._table, scope) for scope in dict.fromkeys(scopes)))
        return [head for head in found if head.count]

    async def search(
        self,
        scopes: Iterable[Scope],
        text: str,
        limit: int = 10,
        *,
        kinds: Sequence[str] = (),
        tags: Sequence[str] = (),
    ) -> list[Hit]:
        return await self.search_in(await self.look(scopes), text, limit, kinds=kinds, tags=tags)

    async def search_in(
        self,
        seen: Sequence[Head],
        text: str,
        limit: int = 10,
        *,
        kinds: Sequence[str] = (),
        tags: Sequence[str] = (),
    ) -> list[Hit]:
        """The best first. `seen` is what `look` gave. A hit is of one of `kinds` and has one of `tags`."""
        if not 1 <= limit <= MAX_HITS:
            raise HydrantError(f"A search gives 1 to {MAX_HITS} results, not {limit}.")
        if not seen or not (text := well_formed(redact(text)[: query.MAX_QUERY]).strip()):
            return []
        asked = query.parse(text, datetime.fromtimestamp(time.time(), self._zone))
        probing = asyncio.ensure_future(self._embedding.probe(seen, text))

        async def rank(opened: Opened) -> list[Hit]:
            only, model = Filter(kinds, tags), self._embedding.model
            return await ranking.rank(opened, asked, only, limit, model, probing) if opened else []

        try:
            return await self._reading(seen, rank)
        finally:
            probing.cancel()

    async def embed(self, scope: Scope) -> int:
        """Makes some of the vectors that the scope lacks, and returns how many it then still lacks.

        This happens in the background anyway. Raises `HydrantError` if the model or a budget refuses.
        """
        if not (model := self._embedding.model):
            return 0
        return (await self._embedding.catch_up(await heads.read(self._table, scope))).unembedded(model)

    async def _put(self, scope: Scope, entries: Sequence[Entry], gone: set[str], durable: bool) -> Head:
        digests = set(map(layout.id_digest, (*gone, *(entry.passage.id for entry in entries))))

        async def touches(segment: Segment) -> bool:
            return not digests.isdisjoint(await segment.digests())

        def edit(pool: dict[str, Entry]) -> None:
            # Text that is only put again, or moved, keeps its vector.
            known = {entry.passage.text: entry for entry in pool.values() if entry.model}
            for name in gone:
                pool.pop(name, None)
            for entry in entries:
                pool[entry.passage.id] = replace(known.get(entry.passage.text, entry), passage=entry.passage)

        return await self._store.change(scope, touches, edit, durable=durable)

    async def _reading(self, seen: Sequence[Head], read: Callable[[Opened], Awaitable[T]]) -> T:
        """Starts again if a writer replaces a segment meanwhile, and goes on without a damaged one."""
        lost: set[str] = set()
        for _ in range(_TRIES):
            opened = [
                (head.contents.scope, segment)
                for head in seen
                for segment in head.segments(self._blobs, self._embedding.model)
                if segment.summary.name not in lost
            ]
            try:
                return await read(opened)
            except Unreadable as error:
                lost.add(error.name)
                seen = await self.look(head.contents.scope for head in seen)
                if any(each.name == error.name for head in seen for each in head.contents.segments):
                    log.error("The index segment %s is damaged, and is left out.", error.name)
        raise BackendError("The index kept changing while it was read.")


async def _positions(segment: Segment, digests: set[bytes], tags: Collection[str]) -> list[int]:
    count = segment.summary.count
    tagged = lanes.union((await segment.planes(map(layout.tag_label, tags))).values(), count)
    named = (at for at, digest in enumerate(await segment.digests() if digests else ()) if digest in digests)
    return sorted({*lanes.positions(tagged, count), *named})


def _clean(passage: Passage) -> Passage:
    passage.check()
    meta = {name: redact(value) for name, value in passage.meta.items()}
    passage = replace(passage, text=redact(passage.text), place=redact(passage.place), meta=meta)
    # By way of JSON, which mends half a surrogate pair.
    return msgspec.json.decode(encode(passage), type=Passage)
