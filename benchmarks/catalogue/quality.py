"""How often `find_tools` shows a right entry, among the built-in ones and 700 others."""

import math
from collections.abc import Iterable
from pathlib import Path

from benchmarks.catalogue import contents
from hydrant.agent.catalogue import Catalogue, Skill
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.config.embeddings import EmbeddingConfig
from hydrant.config.reader import Loaded
from hydrant.config.schema import Config
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import DEFAULT_AGENT, named_session
from hydrant.features.skills.folders import OnDisk
from hydrant.sandbox import unattended
from hydrant.wiring.local import Local
from hydrant.wiring.runtime import BUILT_IN

_WARMING = 5  # searches, in which a slow machine makes all the vectors


def large_catalogue() -> Catalogue:
    registry = Registry().load(BUILT_IN)
    stored = [each for tools in contents.servers().values() for each in tools]
    entries: list[Tool | Skill] = [Tool(_never_called, Effect.OUTSIDE, given=each.spec) for each in stored]
    entries += [Skill(name, text, OnDisk(name)) for name, text in contents.skills().items()]
    return Catalogue(registry.tools, [lambda: entries, *registry.sources])


async def places(
    home: Path, model: EmbeddingConfig | None, queries: Iterable[tuple[str, set[str]]]
) -> list[float]:
    """For each query, how many entries come before the first right one."""
    local, catalogue = Local(home, Loaded(Config(embeddings=model), {})), large_catalogue()
    session, request = named_session(DEFAULT_AGENT, "finding"), Message("find", "", "terminal")
    call = await unattended.call_for(local.runtime.services, session, request, "", 0)
    try:
        for _ in range(_WARMING if model else 0):
            await catalogue.find(call, "any")
        results = [(await catalogue.find(call, query), right) for query, right in queries]
    finally:
        await local.close()
    return [
        next((at for at, each in enumerate(found) if each.name in right), math.inf)
        for found, right in results
    ]


async def _never_called() -> str:
    return ""
