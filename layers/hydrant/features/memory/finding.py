"""Searches memories and past turns, and adds what goes with each hit."""

import asyncio
from collections.abc import Sequence

from hydrant.memories import MEMORIES, TURNS
from hydrant.memories.store import Memories, Memory
from hydrant.retrieval.heads import Head
from hydrant.retrieval.passages import Hit

_MEMORIES = 10
_LINKED = 6
_TURNS = 6
_SHARE_OF_BEST = 0.3


async def search(memories: Memories, query: str) -> tuple[list[Memory], list[Memory]]:
    """They are ranked apart, so that much talk about a thing does not bury the note on it."""
    seen = await memories.look(MEMORIES, TURNS)
    kept, said = ([head for head in seen if head.contents.scope.shelf == s] for s in (MEMORIES, TURNS))
    return await asyncio.gather(_kept(memories, kept, query), _said(memories, said, query))


async def _kept(memories: Memories, seen: Sequence[Head], query: str) -> list[Memory]:
    found = _good(await memories.search(seen, query, _MEMORIES))
    return [*found, *await memories.neighbours(seen, found, _LINKED)]


async def _said(memories: Memories, seen: Sequence[Head], query: str) -> list[Memory]:
    """A question comes with the start of its answer, and an answer with its question."""
    found = _good(await memories.search(seen, query, _TURNS))
    exchanges = await asyncio.gather(*map(memories.exchange, found))
    return list({piece.passage.id: piece for pieces in exchanges for piece in pieces}.values())


def _good(hits: Sequence[Hit]) -> list[Memory]:
    return [Memory(hit.scope, hit.passage) for hit in hits if hit.score >= _SHARE_OF_BEST * hits[0].score]
