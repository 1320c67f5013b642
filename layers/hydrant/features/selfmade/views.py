"""Stored tools as text."""

import difflib
from dataclasses import dataclass
from datetime import datetime

from hydrant.agent.context import Services
from hydrant.agent.registry import Registry
from hydrant.features.selfmade.making import taken
from hydrant.features.selfmade.store import History, Store


@dataclass(frozen=True)
class Views:
    services: Services
    agent: str
    registry: Registry

    async def listed(self) -> str:
        fixed = taken(self.registry)
        lines = [f"{self._title(each, fixed)}: {each.version().summary}" for each in await self._store.all()]
        return "\n".join(lines) or "This agent has made no tools."

    async def shown(self, name: str, number: int | None) -> str:
        history = await self._store.history(name)
        version = history.version(number)
        body, zone = await self._store.body_of(name, version), self.services.config.zone
        versions = (
            f"{each.number}: {datetime.fromtimestamp(each.at, zone):%Y-%m-%d %H:%M}, for {each.origin.person}"
            for each in history.versions
        )
        head = "\n".join([self._title(history, taken(self.registry)), *versions])
        parts = (f"{title} of version {version.number}:\n{text}" for title, text in body.source.parts.items())
        return "\n\n".join([head, *parts])

    async def diff(self, name: str, older: int | None, newer: int | None) -> str:
        """By default, from the version before to the one in use."""
        history = await self._store.history(name)
        pair = history.previous(newer) if older is None else history.version(older), history.version(newer)
        old, new = [(await self._store.body_of(name, each)).source.parts for each in pair]
        lines = [
            line
            for title in {**old, **new}
            for line in difflib.unified_diff(
                old.get(title, "").splitlines(),
                new.get(title, "").splitlines(),
                f"{title} of version {pair[0].number}",
                f"{title} of version {pair[1].number}",
                lineterm="",
            )
        ]
        return "\n".join(lines) or f"Versions {pair[0].number} and {pair[1].number} of {name} are the same."

    @property
    def _store(self) -> Store:
        return Store(self.services, self.agent)

    def _title(self, history: History, fixed: set[str]) -> str:
        notes = {
            f"version {history.number}": True,
            "disabled": history.disabled,
            "hidden by a built-in tool or a plug-in's": history.name in fixed,
            "not in this agent's list": not self.services.config.agent(self.agent).tools.allows(history.name),
        }
        return f"{history.name} ({', '.join(note for note, holds in notes.items() if holds)})"
