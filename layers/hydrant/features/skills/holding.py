"""A version of a stored skill goes with its author, or with its agent."""

from collections.abc import AsyncIterator, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.redaction import redact
from hydrant.domain.sessions import agent_of
from hydrant.features.skills import stored
from hydrant.ports.backend import Backend
from hydrant.sessions.lineup import stored_lineup


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for version in (await stored.read(services.backend.table, agent_of(session))).versions:
        if version.origin.session == session:
            yield await _record(services, agent_of(session), version)


async def export_agent(services: Services, agent: str) -> AsyncIterator[Mapping[str, object]]:
    for version in (await stored.read(services.backend.table, agent)).versions:
        yield await _record(services, agent, version)


async def instructions(backend: Backend, agent: str) -> list[str]:
    """For the audit."""
    newest = (await stored.read(backend.table, agent)).newest
    named = ", ".join(f"{name} ({_provenance(each)})" for name, each in sorted(newest.items()))
    return [f"The stored skills of {agent} are instructions too: {named}."] if newest else []


def _provenance(version: stored.Version) -> str:
    how = f"added from {version.origin.source}" if version.origin.source else "learned"
    return f"version {version.number}, {how}" + " after outside content was read" * version.origin.untrusted


async def forget_person(services: Services, identities: frozenset[str]) -> None:
    for agent in (await stored_lineup(services.backend.table).read()).over(services.config).agent_names:
        if await stored.remove(services.backend, agent, lambda each: each.origin.person in identities):
            await services.backend.blobs.delete(stored.vectors_key(agent))


async def forget_agent(services: Services, agent: str) -> None:
    await stored.remove_all(services.backend, agent)


async def _record(services: Services, agent: str, version: stored.Version) -> Mapping[str, object]:
    record = msgspec.to_builtins(version)
    try:
        files = await stored.files_of(services.backend.blobs, agent, version)
    except BackendError:
        raise
    except HydrantError as error:  # one lost blob must not hold up an export, or an agent's deletion
        return {**record, "fault": str(error)}
    return {**record, "files": {path: _exported(data) for path, data in files.items()}}


def _exported(data: bytes) -> object:
    try:
        return redact(data.decode())
    except UnicodeDecodeError:
        return {"base64": msgspec.to_builtins(data)}
