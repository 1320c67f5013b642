"""How often `find_tools` shows a right entry, among the built-in ones and 700 others."""

from collections.abc import Iterable

from benchmarks.catalogue import contents
from hydrant.agent.catalogue import SHOWN, Catalogue, Skill
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.skills.folders import OnDisk
from hydrant.wiring.runtime import BUILT_IN


def large_catalogue() -> Catalogue:
    registry = Registry().load(BUILT_IN)
    stored = [each for tools in contents.servers().values() for each in tools]
    entries: list[Tool | Skill] = [Tool(_never_called, Effect.OUTSIDE, given=each.spec) for each in stored]
    entries += [Skill(name, text, OnDisk(name)) for name, text in contents.skills().items()]
    return Catalogue(registry.tools, [lambda: entries, *registry.sources])


def missed(catalogue: Catalogue, queries: Iterable[tuple[str, set[str]]], among: int = SHOWN) -> list[str]:
    return [
        query
        for query, right in queries
        if right.isdisjoint(each.name for each in catalogue.search(query)[:among])
    ]


async def _never_called() -> str:
    return ""
