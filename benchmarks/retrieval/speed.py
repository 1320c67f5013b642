"""A search among 100,000 notes: its time locally, and its requests on AWS."""

import asyncio
import os
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import msgspec

from benchmarks.report import Row
from hydrant.agent.context import Services
from hydrant.backends.aws.clients import Clients
from hydrant.config.embeddings import EmbeddingConfig
from hydrant.config.reader import Loaded
from hydrant.config.schema import Config
from hydrant.ports.embeddings import Embedded
from hydrant.retrieval import heads, scopes, segments
from hydrant.retrieval.embedding import Embedding
from hydrant.retrieval.index import Index
from hydrant.retrieval.passages import Entry, Passage
from hydrant.wiring.aws import Resources
from hydrant.wiring.local import Local
from tests.support.moto_server import MotoServer

NOTES = 100_000
_DIMENSIONS = 384
_RUNS = 15
_COMMON = ["the", "to", "and", "my", "is", "for", "meeting", "with", "project", "call", "week", "plan"]
_QUERIES = {
    "rare words": "{0} {1} {2}",
    "common words": "what is the plan for my project meeting and the call with {0}",
    "a date": "project meeting in March 2024 about {0}",
}
_SCOPE = scopes.of_agent("main")


class _Noise:
    """Stands in for the embedding model, whose time is not Hydrant's."""

    async def embed(self, texts: Sequence[str]) -> Embedded:
        return Embedded([[random.gauss() for _ in range(_DIMENSIONS)] for _ in texts], len(texts))

    async def close(self) -> None:
        return None


class _Rounds:
    """Holds each request until the caller has nothing else to do, so that requests form rounds."""

    def __init__(self) -> None:
        self.rounds = self.requests = self.bytes = 0
        self._waiting: list[Callable[[], Awaitable[Any]]] = []
        self._round: asyncio.Task[list[Any]] | None = None

    def over(self, port: object, *methods: str) -> Any:
        return SimpleNamespace(**{name: partial(self._call, getattr(port, name)) for name in methods})

    async def _call(self, method: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        self._round = self._round or asyncio.create_task(self._run())
        self._waiting.append(partial(method, *arguments))
        number = len(self._waiting) - 1
        return (await self._round)[number]

    async def _run(self) -> list[Any]:
        for _ in range(50):
            await asyncio.sleep(0)
        calls, self._waiting, self._round = self._waiting, [], None
        answers = await asyncio.gather(*(call() for call in calls))
        self.rounds += 1
        self.requests += len(calls)
        self.bytes += sum(len(msgspec.msgpack.encode(answer)) for answer in answers if answer)
        return answers


async def rows(home: Path) -> AsyncIterator[Row]:
    async def noise(_: EmbeddingConfig) -> _Noise:
        return _Noise()

    local = Local(home, Loaded(Config(), {}))
    lexical = local.runtime.services
    model = EmbeddingConfig(provider="openai", model="noise", price=0)
    hybrid = replace(lexical, config=Config(embeddings=model), embedder=noise)
    ways = {"by words": lexical, "hybrid": hybrid}
    vocabulary = await _fill(hybrid)

    def query(kind: str) -> str:
        return _QUERIES[kind].format(*random.sample(vocabulary[100:5000], 3))

    for way, services in ways.items():
        for kind in _QUERIES:
            times = [await _timed(services, query(kind)) for _ in range(_RUNS)]
            yield Row(f"Recall among {NOTES:,} notes, {way}: {kind}", "ms", [median(times)], most=50)
        times = [await _timed(services, query("common words"), cold=True) for _ in range(5)]
        yield Row(f"Recall among {NOTES:,} notes, {way}: nothing cached", "ms", [median(times)])

    moto = MotoServer()
    os.environ["AWS_ENDPOINT_URL"] = moto.url
    aws = Resources(Clients(), moto.create_resources())
    head = await heads.read(lexical.backend.table, _SCOPE)
    for key in await lexical.backend.blobs.under("index"):
        await aws.blobs.put(key, await lexical.backend.blobs.get(key) or b"")
    await heads.write(aws.table, heads.Head(head.contents), head.contents)
    for way, services in ways.items():
        segments.kept.clear()
        for state in ("cold", "warm, another query"):
            counted = _Rounds()
            table, blobs = counted.over(aws.table, "get", "update"), counted.over(aws.blobs, "part")
            backend = replace(services.backend, table=table, blobs=blobs)
            await Index(replace(services, backend=backend)).search([_SCOPE], query("common words"))
            title = f"AWS recall among {NOTES:,} notes, {way}, {state}"
            yield Row(f"{title}: round trips in sequence ({counted.requests} calls)", "", [counted.rounds])
            yield Row(f"{title}: read", "kB", [counted.bytes / 1000])
    await local.close()


async def _timed(services: Services, text: str, *, cold: bool = False) -> float:
    if cold:
        segments.kept.clear()
    start = time.perf_counter()
    assert await Index(services).search([_SCOPE], text)
    return 1000 * (time.perf_counter() - start)


async def _fill(services: Services) -> list[str]:
    """Notes of 18 words whose frequencies follow Zipf's law, each with a random vector."""
    random.seed(1)
    vocabulary = _COMMON + ["".join(random.choices("bdfgklmnprtaeiou", k=7)) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    embedding = Embedding(services)

    async def untouched(_: segments.Segment) -> bool:
        return False

    def add(pool: dict[str, Entry]) -> None:
        for n in range(NOTES):
            text = " ".join(random.choices(vocabulary, cum_weights=weights, k=18))
            note = Passage(f"note-{n}", text, 1_650_000_000 + 900 * n)
            pool[note.id] = Entry(note, embedding.model, random.randbytes(_DIMENSIONS))

    await embedding.store.change(_SCOPE, untouched, add)
    return vocabulary
