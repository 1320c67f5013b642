"""The conversations that a chat has named or left. A row says where one lies, and holds none of its words."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding, Turns
from hydrant.agent.state import State
from hydrant.domain.events import Resumed
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import agent_of
from hydrant.ports.table import Delete, Key, Put, Table

MOST_NAMED = 50
MOST_UNNAMED = 5


class Shelved(Record, frozen=True):
    place: Resumed
    requests: int
    at: float
    name: str = ""
    named_in: str = ""  # the id of the command, with which the name is erased

    @property
    def number(self) -> int:
        return self.place.conversation

    @property
    def label(self) -> str:
        return self.name or str(self.number)


class Shelf:
    def __init__(self, table: Table, session: str) -> None:
        self._table = table
        self._session = session
        self._partition = f"conversations#{session}"

    async def all(self) -> list[Shelved]:
        """The one that was used last comes first."""
        found = []
        for row in await self._table.query(self._partition):
            with suppress(msgspec.DecodeError):  # a damaged row must not stand in the way of /reset
                found.append(msgspec.json.decode(row.get("data", b""), type=Shelved))
        return sorted(found, key=lambda each: each.at, reverse=True)

    async def put(self, shelved: Shelved) -> None:
        row = stamp(agent_of(self._session)) | {"data": encode(shelved)}
        await self._table.write(Put(self._key(shelved), row))

    async def remove(self, shelved: Shelved) -> None:
        await self._table.write(Delete(self._key(shelved)))

    async def leave(self, state: State) -> Shelved | None:
        """Put the current conversation away, unless it is empty and has no name."""
        known = await self.all()
        left = current(state, known)
        if not left.requests and not left.name:
            return None
        await self.put(left)
        others = [each for each in known if not each.name and each.number != left.number]
        for oldest in others[MOST_UNNAMED - (not left.name) :]:
            await self.remove(oldest)
        return left

    async def clear(self) -> None:
        for row in await self._table.query(self._partition):
            await self._table.write(Delete(Key(self._partition, row["sk"])))

    def _key(self, shelved: Shelved) -> Key:
        return Key(self._partition, str(shelved.number))


def current(state: State, known: list[Shelved]) -> Shelved:
    place = Resumed(state.conversation, state.spans, state.untrusted, state.swayed)
    now = Shelved(place, state.requests, time.time())
    before = next((each for each in known if each.number == now.number), now)
    return replace(now, name=before.name, named_in=before.named_in)


async def _export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    for each in await Shelf(services.backend.table, session).all():
        yield {"number": each.number, "name": each.name, "entries": each.place.spans}


async def _forget_session(services: Services, session: str) -> None:
    await Shelf(services.backend.table, session).clear()


async def _forget_turns(services: Services, session: str, turns: Turns) -> None:
    shelf = Shelf(services.backend.table, session)
    for each in await shelf.all():
        if each.named_in in turns.ids:
            await shelf.put(replace(each, name="", named_in=""))


HOLDING = Holding(
    "conversations", "the names of saved conversations", _export, _forget_session, forget_turns=_forget_turns
)
