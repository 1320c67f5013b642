"""Searches documents, and gives each passage its citation."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hydrant.agent.context import Services
from hydrant.features.knowledge import shelves
from hydrant.retrieval.heads import Head
from hydrant.retrieval.index import Index
from hydrant.retrieval.passages import Hit

CITE = "Cite what you use by the file and place in its brackets."


@dataclass(frozen=True)
class Cited:
    citation: str
    text: str
    uploader: str = ""

    def __str__(self) -> str:
        return f"[{self.citation}]\n{self.text}"


async def find(
    services: Services,
    seen: Sequence[Head],
    query: str,
    most: int,
    *,
    person: str = "",
    tags: Sequence[str] = (),
    wanted: Callable[[Sequence[Hit]], Sequence[Hit]] = list,
) -> list[Cited]:
    """The best first. Text that several files hold comes once."""
    hits = await Index(services, person).search_in(seen, query, 2 * most, tags=tags)
    hits = list(wanted(hits))
    keys = list({(hit.scope, hit.passage.meta["key"]) for hit in hits})
    rows = await asyncio.gather(*(shelves.find(services.backend.table, *key) for key in keys))
    documents = dict(zip(keys, rows, strict=True))
    found: dict[str, Cited] = {}
    for hit in hits:
        document, passage = documents[hit.scope, hit.passage.meta["key"]], hit.passage
        if document and passage.id in document.places:
            citation = document.name + document.places[passage.id]
            found.setdefault(passage.text, Cited(citation, passage.text, document.uploader))
    return list(found.values())[:most]
