"""A trigger that an owner made goes with its chat, its maker or its agent."""

from collections.abc import AsyncIterator, Callable, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding
from hydrant.domain.sessions import depth_of
from hydrant.sessions import triggers
from hydrant.sessions.triggers import Hook, Triggers


async def _made(services: Services, wanted: Callable[[Hook], bool]) -> list[Hook]:
    return list(filter(wanted, await Triggers(services.backend.table, services.config).made()))


async def _export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for hook in await _made(services, lambda hook: hook.place.session == session):
        yield {"name": hook.name, "by": hook.sender, **msgspec.to_builtins(hook.trigger)}


async def _forget(services: Services, wanted: Callable[[Hook], bool]) -> None:
    for hook in await _made(services, wanted):
        await triggers.remove(services.backend, hook)


async def _forget_session(services: Services, session: str) -> None:
    if not depth_of(session):
        await _forget(services, lambda hook: hook.place.session == session)


async def _forget_person(services: Services, identities: frozenset[str]) -> None:
    await _forget(services, lambda hook: hook.sender in identities)


async def _forget_agent(services: Services, agent: str) -> None:
    await _forget(services, lambda hook: hook.trigger.agent == agent)


HOLDING = Holding(
    "triggers",
    "triggers",
    _export,
    _forget_session,
    _forget_person,
    outlasts_retention=True,
    forget_agent=_forget_agent,
)
