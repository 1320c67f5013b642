"""The sandboxes of servers with a secret. Each root session has its own, as a server keeps what it is sent.

A session that no model ever works in stands for each, and a row records it for as long as it may hold files.
"""

from hydrant.agent.context import Services
from hydrant.domain.records import stamp
from hydrant.domain.sessions import agent_of, chat_session, derived_id, root_of
from hydrant.ports.table import Delete, Key, Put, Table
from hydrant.sandbox import lifecycle
from hydrant.sessions import orders


def session_for(caller: str, server: str, life: str) -> str:
    return chat_session(agent_of(caller), "mcp", server, life[:12], _digest(caller))


async def note(table: Table, session: str) -> None:
    await table.write(Put(_key(session), stamp(agent_of(session))))


async def of_server(table: Table, agent: str, server: str) -> list[str]:
    rows = await table.query(_partition(agent), chat_session(agent, "mcp", server, ""))
    return [row["sk"] for row in rows]


async def of_caller(table: Table, caller: str) -> list[str]:
    rows = await table.query(_partition(agent_of(caller)))
    return [row["sk"] for row in rows if row["sk"].endswith(_digest(caller))]


async def stop(services: Services, session: str) -> None:
    if sandbox := await lifecycle.find(services, session):
        await lifecycle.discard(services, sandbox)


async def erase(services: Services, session: str) -> None:
    await stop(services, session)
    await orders.place(services.backend, session, orders.Order("session", "removal"))
    await services.backend.table.write(Delete(_key(session)))


def _digest(caller: str) -> str:
    return derived_id(root_of(caller))


def _partition(agent: str) -> str:
    return f"mcp-apart#{agent}"


def _key(session: str) -> Key:
    return Key(_partition(agent_of(session)), session)
