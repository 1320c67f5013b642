"""The session that an older server keeps for one of Hydrant's, between two calls over HTTP."""

import time

import msgspec

from hydrant.domain.records import encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.features.mcp.book import Entry
from hydrant.ports.mcp import Line
from hydrant.ports.table import Delete, Key, Put, Row, Table

_SECONDS = 3600


async def take(table: Table, session: str, entry: Entry) -> Line | None:
    """Only a call that ends cleanly puts it back. Request ids repeat, so a late answer could fit the next."""
    if not (row := await table.get(key := _key(session, entry))):
        return None
    await table.write(Delete(key))
    return msgspec.json.decode(row["data"], type=Line) if row["expires"] > time.time() else None


async def keep(table: Table, session: str, entry: Entry, line: Line) -> None:
    expires = int(time.time()) + _SECONDS
    row: Row = {**stamp(agent_of(session)), "data": encode(line), "expires": expires}
    await table.write(Put(_key(session, entry), row))


async def forget(table: Table, session: str) -> None:
    for row in await table.query(_partition(session)):
        await table.write(Delete(Key(row["pk"], row["sk"])))


def _partition(session: str) -> str:
    return f"mcp-lines#{derived_id(session)}"


def _key(session: str, entry: Entry) -> Key:
    return Key(_partition(session), derived_id(entry.name, entry.life, entry.signer))
