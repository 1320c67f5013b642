"""One row for each tool and one for each of its versions. They and the catalogue change together."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex

import msgspec
from msgspec.structs import replace

from hydrant.agent import shelves
from hydrant.agent.context import Services
from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.transcript import ToolSpec
from hydrant.features.selfmade import KIND
from hydrant.features.selfmade.source import NAME, Source
from hydrant.ports.table import ConditionFailed, Delete, Equals, Key, Missing, Put, Row, Write

VERSIONS_KEPT = 20
MAX_TOOLS = 500
_TRIES = 25
_TOOLS = "tool/"


class Origin(Record, frozen=True):
    id: str  # of the call, so that a repeat after a crash makes no second version
    person: str
    session: str


class Version(Record, frozen=True):
    number: int
    at: int
    summary: str
    origin: Origin


class Body(Record, frozen=True):
    source: Source
    spec: ToolSpec


class History(Record, frozen=True):
    name: str
    versions: tuple[Version, ...] = ()  # oldest first
    number: int = 0  # of the one in use
    disabled: bool = False
    rolled_back_by: str = ""  # the request's id, so that its repeat does not go back further

    def version(self, number: int | None = None) -> Version:
        for each in self.versions:
            if each.number == (self.number if number is None else number):
                return each
        if not self.versions:
            raise HydrantError(f"There is no self-made tool {self.name[:64]!r}.")
        kept = ", ".join(str(each.number) for each in self.versions)
        raise HydrantError(f"Of {self.name}, these versions are kept: {kept}.")

    def previous(self, number: int | None = None) -> Version:
        later = self.version(number)
        if not (earlier := [each for each in self.versions if each.number < later.number]):
            raise HydrantError(f"{self.name} has no version before {later.number}.")
        return earlier[-1]

    @property
    def offered(self) -> str:
        """The id of the version that can be called, if any."""
        return self.version().origin.id if self.versions and not self.disabled else ""


@dataclass(frozen=True)
class Store:
    services: Services
    agent: str

    async def all(self) -> list[History]:
        rows = await self.services.backend.table.query(self._partition, _TOOLS)
        return [_history(row["sk"].removeprefix(_TOOLS), row) for row in rows]

    async def history(self, name: str) -> History:
        return _history(name, await self._row(name))

    async def body(self, name: str, version: str) -> Body | None:
        row = await self.services.backend.table.get(self._body_key(name, version)) or {}
        with suppress(KeyError, msgspec.DecodeError):
            return msgspec.json.decode(row["data"], type=Body)
        return None

    async def body_of(self, name: str, version: Version) -> Body:
        if not (body := await self.body(name, version.origin.id)):
            raise HydrantError(f"The code of version {version.number} of {name} is lost.")
        return body

    async def source(self, name: str, version: str, *, in_use: bool) -> Source:
        """A turn's catalogue is as old as the turn, so with `in_use` the table has the last word."""
        history, body = await asyncio.gather(self.history(name), self.body(name, version))
        if in_use and history.offered != version:
            if self.services.restock:
                await self.services.restock(self.agent)
            fate = "has just changed. Look it up again" if history.offered else "is disabled or deleted"
            raise HydrantError(f"{name} {fate}. Nothing was run.")
        if not body:
            raise HydrantError(f"The code of {name} is no longer stored.")
        return body.source

    async def require_room(self, name: str) -> None:
        if not await self._row(name) and len(await self.all()) >= MAX_TOOLS:
            raise HydrantError(f"An agent has at most {MAX_TOOLS} self-made tools. Delete one first.")

    async def add(self, source: Source, spec: ToolSpec, origin: Origin) -> int:
        """Return the number of the version, which is then in use."""

        def added(old: History) -> History:
            if any(each.origin.id == origin.id for each in old.versions):
                return old
            number = old.versions[-1].number + 1 if old.versions else 1
            new = Version(number, int(time.time()), spec.description.partition(". ")[0][:120], origin)
            return History(old.name, (*old.versions, new)[-VERSIONS_KEPT:], number)

        history = await self.change(source.name, added, Body(source, spec))
        return next(each.number for each in history.versions if each.origin.id == origin.id)

    async def remove(self, name: str, goes: Callable[[Version], bool]) -> None:
        """If the version in use goes, no older one takes its place unasked."""

        def without(old: History) -> History:
            left = tuple(each for each in old.versions if not goes(each))
            if not left or any(each.number == old.number for each in left):
                return replace(old, versions=left)
            return History(name, left, left[-1].number, disabled=True)

        await self.change(name, without)

    async def change(self, name: str, edit: Callable[[History], History], new: Body | None = None) -> History:
        """`edit` runs again if somebody else wrote first. `new` is the body of a version that it adds."""
        for _ in range(_TRIES):
            row = await self._row(name)
            before = _history(name, row)
            if (after := edit(before)) == before:
                return after
            offered: Sequence[shelves.Stored] = ()
            if after.offered:
                body = new or await self.body(name, after.offered)
                if not body and await self._row(name) != row:
                    continue
                spec = (body or await self.body_of(name, after.version())).spec
                offered = [shelves.Stored(spec, after.offered)]
            with suppress(ConditionFailed):
                writes = self._writes(row, before, after, new)
                await shelves.put(self.services, self.agent, KIND, name, offered, *writes)
                return after
        raise BackendError(f"The tool {name} kept changing.")

    def _writes(self, row: Row | None, before: History, after: History, new: Body | None) -> list[Write]:
        name, marks = before.name, stamp(self.agent)
        key, when = self._key(name), Equals("revision", row["revision"]) if row else Missing()
        head = {**marks, "revision": token_hex(8), "data": encode(after)}
        had, has = ({each.origin.id for each in history.versions} for history in (before, after))
        return [
            Put(key, head, when) if has else Delete(key, when),
            *(Put(self._body_key(name, each), {**marks, "data": encode(new)}) for each in has - had),
            *(Delete(self._body_key(name, each)) for each in had - has),
        ]

    async def _row(self, name: str) -> Row | None:
        return await self.services.backend.table.get(self._key(name)) if NAME.fullmatch(name) else None

    @property
    def _partition(self) -> str:
        return f"selfmade#{self.agent}"

    def _key(self, name: str) -> Key:
        return Key(self._partition, _TOOLS + name)

    def _body_key(self, name: str, version: str) -> Key:
        return Key(self._partition, f"code/{name}/{version}")


def _history(name: str, row: Row | None) -> History:
    return msgspec.json.decode(row["data"], type=History) if row else History(name)
