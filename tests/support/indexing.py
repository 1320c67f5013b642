"""An index on any table and blobs, and an embedding model that knows a few meanings."""

import zlib
from types import SimpleNamespace

from hydrant.agent.context import Services
from hydrant.ports.embeddings import Embedded
from hydrant.retrieval import heads, segments
from hydrant.retrieval.index import Index
from hydrant.retrieval.passages import Passage
from tests.support.agent import config

DAY = 86_400
MAY_2024 = 1_714_521_600
_MEANINGS = {"automobile": "car", "physician": "doctor", "feline": "cat"}


def vector_of(text, size=64, salt=""):
    vector = [0.0] * size
    for word in text.lower().split():
        vector[zlib.crc32((salt + _MEANINGS.get(word, word)).encode()) % size] += 1
    return vector


class Meanings:
    def __init__(self):
        self.calls = []
        self.fault = lambda texts: None

    async def __call__(self, model):
        async def embed(texts):
            self.calls.append(list(texts))
            self.fault(texts)
            return Embedded([vector_of(text, salt=model.model) for text in texts], len(texts))

        return SimpleNamespace(embed=embed)


def index_on(side, embedder=None, person="", **settings):
    backend = SimpleNamespace(table=side.table, blobs=side.blobs, is_served=lambda: False)
    return Index(Services(config(**settings), backend, None, None, None, embedder=embedder), person)


def note(name, text, day=0, **more):
    return Passage(name, text, MAY_2024 + day * DAY, **more)


def filler(count, start=0, **more):
    return [
        note(f"f{n}", f"Routine entry number {n} about topic{n % 50} and the weekly plan", **more)
        for n in range(start, start + count)
    ]


def as_new_process():
    segments.kept.clear()
    heads.in_memory.cache_clear()


async def found(index, scopes, text, limit=10, **how):
    return [hit.passage.id for hit in await index.search(scopes, text, limit, **how)]
