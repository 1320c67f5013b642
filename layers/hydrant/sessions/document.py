"""A record that is kept whole in one row, so that one read gives all of it and a change is all or nothing."""

import contextlib
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from hydrant.domain.errors import BackendError
from hydrant.domain.records import Record, encode, stamp
from hydrant.domain.sessions import EVERY_AGENT
from hydrant.ports.table import ConditionFailed, Equals, Key, Missing, Put, Row, Table

_TRIES = 25

T = TypeVar("T", bound=Record)


class Document(Generic[T]):
    def __init__(self, table: Table, key: Key, shape: type[T], agent: str = EVERY_AGENT) -> None:
        self._agent = agent
        self._table = table
        self._key = key
        self._shape = shape

    async def read(self) -> T:
        return self._decode(await self._table.get(self._key))

    async def change(self, edit: Callable[[T], T]) -> T:
        """Return the record as `edit` found it. `edit` runs again if somebody else wrote first."""
        for _ in range(_TRIES):
            row = await self._table.get(self._key)
            old = self._decode(row)
            if (new := edit(old)) == old:
                return old
            revision = row["revision"] if row else 0
            fields = {**stamp(self._agent), "revision": revision + 1, "data": encode(new)}
            with contextlib.suppress(ConditionFailed):
                await self._table.write(
                    Put(self._key, fields, when=Equals("revision", revision) if row else Missing())
                )
                return old
        raise BackendError(f"The row {self._key.pk}/{self._key.sk} kept changing.")

    def _decode(self, row: Row | None) -> T:
        return msgspec.json.decode(row["data"], type=self._shape) if row else self._shape()
