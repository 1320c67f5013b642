"""The parts of `python -m benchmarks` that concern retrieval."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from benchmarks.agents import Agent, Hydrant
from benchmarks.report import Row
from benchmarks.retrieval import corpus, locomo, quality, speed
from hydrant.config.embeddings import EmbeddingConfig


def measure_quality(
    ours: Hydrant, peer: Agent | None, embeddings: str | None = None, conversations: Path | None = None
) -> Iterator[Row]:
    model = None
    if embeddings:
        model = EmbeddingConfig(provider="openai-compatible", model="all-MiniLM-L6-v2", base_url=embeddings)
    sets = {"held-out half": [corpus.frozen()]} | (
        {"LoCoMo": locomo.read(conversations)} if conversations else {}
    )
    for title, corpora in sets.items():
        yield from quality.rows(ours.home / title, title, corpora, model)


def measure_speed(ours: Hydrant, peer: Agent | None) -> list[Row]:
    async def collect() -> list[Row]:
        return [row async for row in speed.rows(ours.home)]

    return asyncio.run(collect())
