"""The servers of each agent. One row holds a server, and is written together with its stored tools."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import field

from hydrant.agent import shelves
from hydrant.agent.context import Services
from hydrant.agent.grants import Grants
from hydrant.agent.shelves import Stored
from hydrant.config.mcp import McpServer
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.features.mcp import KIND, apart
from hydrant.ports.mcp import token_partition
from hydrant.ports.table import MAX_ROW_BYTES, ConditionFailed, Delete, Equals, Key, Missing, Put, Table
from hydrant.sessions import mcp_signins

MAX_SERVERS = 50
_PARTITION = "mcp"
_TRIES = 10


class Known(Record, frozen=True):
    original: str
    mark: str
    reads: bool = False  # the server says that it changes nothing
    asks: bool = False  # it has put a question
    revised: bool = False  # it has come or changed since the server's first list

    def scope(self, name: str) -> str:
        """A schedule, a key or a task holds scopes that nothing here can revoke, so a change renames it."""
        return f"tool:{name}.{derived_id(self.mark)[:20]}" if self.revised else f"tool:{name}"


class Entry(Record, frozen=True):
    agent: str
    name: str
    life: str  # tells it from an earlier server of the same name
    added: McpServer | None = None  # None: it is in hydrant.yaml, whose values are not for a row
    by: str = ""
    session: str = ""
    signer: str = ""
    off: bool = False
    toggled: str = ""  # the last command that did it, so that a repeat does not undo it
    protocol: str = ""
    tools: dict[str, Known] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    trouble: str = ""
    listing: str = ""  # a digest of all that it offered
    apart: bool = False  # it runs in sandboxes of its own

    @property
    def reading(self) -> dict[str, Known]:
        return {name: known for name, known in sorted(self.tools.items()) if known.reads}

    @property
    def offer(self) -> str:
        """Names the read-only tools as they are now."""
        return derived_id(self.life, *(name + known.mark for name, known in self.reading.items()))[:8]

    def server(self, services: Services) -> McpServer | None:
        return self.added or services.config.agent(self.agent).mcp.get(self.name)


Edit = Callable[[Entry | None], Awaitable[tuple[Entry, Sequence[Stored] | None] | None]]


async def find(table: Table, agent: str, name: str) -> Entry | None:
    row = await table.get(_key(agent, name))
    return msgspec.json.decode(row["data"], type=Entry) if row else None


async def every(table: Table, agent: str = "") -> list[Entry]:
    rows = await table.query(_PARTITION, agent and f"{agent}/")
    return [msgspec.json.decode(row["data"], type=Entry) for row in rows]


async def change(services: Services, agent: str, name: str, edit: Edit) -> list[str]:
    """`edit` gives the new entry, and its tools if they change. Returns the tools that lose an approval."""
    table, key = services.backend.table, _key(agent, name)
    cancelled: list[str] = []
    for _ in range(_TRIES):
        row = await table.get(key)
        old = msgspec.json.decode(row["data"], type=Entry) if row else None
        if not (edited := await edit(old)):
            return cancelled
        new, tools = edited
        before = old.tools if old else {}
        changed = {
            each: was
            for each, was in before.items()
            if each not in new.tools or new.tools[each].mark != was.mark
        }
        if len(data := encode(new)) > MAX_ROW_BYTES - 2000:
            raise HydrantError(f"The list of the tools of {name} is too large to keep.")
        fields = {**stamp(agent), "data": data, "revision": row["revision"] + 1 if row else 1}
        put = Put(key, fields, when=Equals("revision", row["revision"]) if row else Missing())
        cancelled += await revoke(table, agent, changed)
        with suppress(ConditionFailed):
            await (
                table.write(put) if tools is None else shelves.put(services, agent, KIND, name, tools, put)
            )
            return cancelled
    raise BackendError(f"The MCP server {name} kept changing.")


async def amend(services: Services, entry: Entry, **fields: object) -> None:
    async def edit(old: Entry | None) -> tuple[Entry, None] | None:
        return (msgspec.structs.replace(old, **fields), None) if old and old.life == entry.life else None

    await change(services, entry.agent, entry.name, edit)


async def revoke(table: Table, agent: str, tools: Mapping[str, Known]) -> list[str]:
    grants = Grants(table, agent)
    given = await grants.all() if tools else {}
    revoked = [name for name, known in tools.items() if known.scope(name) in given]
    for name in revoked:
        await grants.revoke(tools[name].scope(name))
    return revoked


async def remove(services: Services, entry: Entry) -> None:
    """The row goes last, so that a removal which was cut short can be repeated."""
    backend, agent, name = services.backend, entry.agent, entry.name
    await shelves.put(services, agent, KIND, name, ())
    await revoke(backend.table, agent, entry.tools)
    await drop_tokens(backend.table, entry)
    for session in await apart.of_server(backend.table, agent, name):
        await apart.erase(services, session)
    await drop_secrets(services, [entry.added] if entry.added else [])
    await shelves.put(services, agent, KIND, name, (), Delete(_key(agent, name)))


async def drop_tokens(table: Table, entry: Entry) -> None:
    whose = entry.agent, entry.name
    await mcp_signins.forget(table, lambda each: (agent_of(each.session), each.server) == whose)
    for row in await table.query(token_partition(*whose)):
        await table.write(Delete(Key(row["pk"], row["sk"])))


async def drop_secrets(services: Services, pasted: Iterable[McpServer]) -> None:
    for server in pasted:
        for reference in filter(
            None, (*server.secrets.values(), server.oauth.client_secret if server.oauth else None)
        ):
            await services.backend.secrets.delete(reference.removeprefix("secret:"))


def _key(agent: str, name: str) -> Key:
    return Key(_PARTITION, f"{agent}/{name}")
