"""A server belongs to its agent. It goes with the person who added it, and a sign-in with its signer."""

from collections.abc import AsyncIterator, Mapping

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.secrets import mcp_secret
from hydrant.domain.sessions import agent_of, depth_of
from hydrant.features.mcp import STOCK, apart, book, lines
from hydrant.sessions import mcp_signins, stocks


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    async for record in export_agent(services, agent_of(session)):
        if record.get("session") == session:
            yield record


async def export_agent(services: Services, agent: str) -> AsyncIterator[Mapping[str, object]]:
    """Secrets are only named, and tokens left out."""
    for entry in await book.every(services.backend.table, agent):
        yield msgspec.to_builtins(entry)


async def forget_session(services: Services, session: str) -> None:
    await lines.forget(services.backend.table, session)
    if depth_of(session):
        return
    await mcp_signins.forget(services.backend.table, lambda each: each.session == session)
    for own in await apart.of_caller(services.backend.table, session):
        await apart.erase(services, own)
    for entry in await book.every(services.backend.table, agent_of(session)):
        if entry.session == session:
            await book.amend(services, entry, session="")


async def forget_person(services: Services, identities: frozenset[str]) -> None:
    table = services.backend.table
    await mcp_signins.forget(table, lambda each: each.asked.person in identities)
    for entry in await book.every(table):
        if entry.by in identities:
            await book.remove(services, entry)
        elif entry.signer in identities:
            await book.drop_tokens(table, entry)
            await book.amend(services, entry, signer="")


async def forget_agent(services: Services, agent: str) -> None:
    backend, own = services.backend, mcp_secret(agent, "")
    for entry in await book.every(backend.table, agent):
        await book.remove(services, entry)
    await stocks.replace(backend.table, agent, STOCK, ())
    for name in await backend.secrets.names():
        # Another agent's name may start with this one's and a dot.
        if name.startswith(own) and "." not in name.removeprefix(own):
            await backend.secrets.delete(name)
