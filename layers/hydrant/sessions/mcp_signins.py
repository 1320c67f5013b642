"""Who waits for each sign-in to an MCP server, so that the browser's return finds its chat."""

import time
from collections.abc import Callable

import msgspec

from hydrant.domain.inbox import Message
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.ports.table import Delete, Key, Put, Row, Table
from hydrant.sessions.lineup import stored_lineup
from hydrant.sessions.mcp_entry import LOOPBACK_PORT

MINUTES = 30  # as long as the SDK honours its link
_PARTITION = "mcp-signins"


class Waiting(Record, frozen=True):
    session: str
    server: str
    asked: Message  # without its content


async def base_url(table: Table) -> str:
    """Where a browser comes back to. OAuth takes plain HTTP only on the browser's own machine."""
    public = (await stored_lineup(table).read()).url
    is_usable = public.startswith(("https://", "http://127.0.0.1:", "http://localhost:"))
    return public if is_usable else f"http://127.0.0.1:{LOOPBACK_PORT}"


async def note(table: Table, state: str, waiting: Waiting) -> None:
    fields: Row = {"data": encode(waiting), "expires": int(time.time()) + MINUTES * 60}
    await table.write(Put(_key(state), {**stamp(agent_of(waiting.session)), **fields}))


async def find(table: Table, state: str) -> Waiting | None:
    row = await table.get(_key(state))
    return msgspec.json.decode(row["data"], type=Waiting) if row and row["expires"] > time.time() else None


async def close(table: Table, state: str) -> None:
    await table.write(Delete(_key(state)))


async def forget(table: Table, goes: Callable[[Waiting], bool]) -> None:
    for row in await table.query(_PARTITION):
        if goes(msgspec.json.decode(row["data"], type=Waiting)):
            await table.write(Delete(Key(_PARTITION, row["sk"])))


def _key(state: str) -> Key:
    return Key(_PARTITION, derived_id(state))
