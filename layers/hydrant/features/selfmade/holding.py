"""A version of a tool goes with the person who asked for it, or with its agent."""

from collections.abc import AsyncIterator, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.redaction import redact
from hydrant.domain.sessions import agent_of
from hydrant.features.selfmade.store import Store
from hydrant.sessions.lineup import stored_lineup


def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    return _records(Store(services, agent_of(session)), session)


def export_agent(services: Services, agent: str) -> AsyncIterator[Mapping[str, object]]:
    return _records(Store(services, agent), None)


async def forget_person(services: Services, identities: frozenset[str]) -> None:
    for agent in (await stored_lineup(services.backend.table).read()).over(services.config).agent_names:
        store = Store(services, agent)
        for history in await store.all():
            if any(each.origin.person in identities for each in history.versions):
                await store.remove(history.name, lambda each: each.origin.person in identities)


async def forget_agent(services: Services, agent: str) -> None:
    store = Store(services, agent)
    for history in await store.all():
        await store.remove(history.name, lambda _: True)


async def _records(store: Store, session: str | None) -> AsyncIterator[Mapping[str, object]]:
    for history in await store.all():
        for version in (each for each in history.versions if session in (None, each.origin.session)):
            body = await store.body(history.name, version.origin.id)
            parts = body.source.parts if body else {}
            yield {
                "name": history.name,
                **msgspec.to_builtins(version),
                "in_use": history.offered == version.origin.id,
                **{title.lower(): redact(text) for title, text in parts.items()},
            }
