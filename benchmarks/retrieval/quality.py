"""Recall@10 beside plain BM25."""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from benchmarks.report import Row
from benchmarks.retrieval.corpus import Corpus
from benchmarks.retrieval.setting import filled, local_index
from hydrant.config.embeddings import EmbeddingConfig
from hydrant.retrieval import scopes
from hydrant.retrieval.passages import Passage

_TOP = 10
ALL = "all questions"


class PlainBm25:
    """Lower-cased words, k1 = 1.5 and b = 0.75. It is shown each turn's speaker too."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._counts = {each.id: Counter(_words(f"{each.speaker} {each.text}")) for each in passages}
        self._usual = mean(counts.total() for counts in self._counts.values())
        self._holding: dict[str, list[str]] = defaultdict(list)
        for name, counts in self._counts.items():
            for word in counts:
                self._holding[word].append(name)

    def search(self, text: str) -> list[str]:
        scores: dict[str, float] = defaultdict(float)
        for word in _words(text):
            holding = self._holding[word]
            rarity = math.log(1 + (len(self._counts) - len(holding) + 0.5) / (len(holding) + 0.5))
            for name in holding:
                times, length = self._counts[name][word], self._counts[name].total()
                scores[name] += rarity * times * 2.5 / (times + 1.5 * (0.25 + 0.75 * length / self._usual))
        return sorted(scores, key=lambda name: (-scores[name], name))[:_TOP]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


async def recall(
    home: Path, corpora: Sequence[Corpus], model: EmbeddingConfig | None, held_out: bool = True
) -> dict[str, list[tuple[float, float]]]:
    """By kind, the share of each question's answers that Hydrant found, and that BM25 did."""
    shares: dict[str, list[tuple[float, float]]] = defaultdict(list)
    async with local_index(home, model) as index:
        for number, corpus in enumerate(corpora):
            scope, plain = scopes.of_agent("main").on(str(number)), PlainBm25(corpus.passages)
            await filled(index, scope, corpus.passages)
            for question in (each for each in corpus.questions if each.held_out == held_out):
                ours = [hit.passage.id for hit in await index.search([scope], question.text, _TOP)]
                shares[question.kind].append(
                    (question.share(ours), question.share(plain.search(question.text)))
                )
    return {**shares, ALL: [pair for pairs in shares.values() for pair in pairs]}


def rows(home: Path, title: str, corpora: Sequence[Corpus], model: EmbeddingConfig | None) -> Iterator[Row]:
    for each in dict.fromkeys((None, model)):
        way = f"with {each.model}" if each else "by words"
        for kind, pairs in asyncio.run(recall(home, corpora, each)).items():
            values = [100 * mean(column) for column in zip(*pairs, strict=True)]
            yield Row(f"Recall@10 {way}, {title}: {kind} ({len(pairs)})", "%", values, beside="BM25")
