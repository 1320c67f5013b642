"""A day's transfers of one account, in one row. Changing it is how sessions share the cap and the nonces."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from hydrant.plugin import EVERY_AGENT, ConditionFailed, Equals, Key, Missing, Put, Table, stamp

DAY = 86_400


class Entry(msgspec.Struct, frozen=True):
    """It names neither the recipient nor who asked."""

    call: str
    at: float
    nonce: int
    wei: str  # too large for the numbers of JSON
    refused: bool = False


def spent(entries: Sequence[Entry]) -> int:
    """Whatever was signed may yet be paid, but only one transfer for each nonce."""
    largest: dict[int, int] = {}
    for entry in entries:
        largest[entry.nonce] = max(largest.get(entry.nonce, 0), int(entry.wei))
    return sum(largest.values())


@dataclass(frozen=True)
class Ledger:
    table: Table
    key: Key
    revision: str
    entries: list[Entry]

    @classmethod
    async def read(cls, table: Table, chain: int, address: str) -> Self:
        row = await table.get(key := Key("plugin#wallet", f"{chain}#{address}")) or {}
        entries = msgspec.json.decode(row.get("entries", b"[]"), type=list[Entry])
        return cls(table, key, row.get("revision", ""), [e for e in entries if e.at > time.time() - DAY])

    def without(self, call: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.call != call]

    async def replace(self, entries: Sequence[Entry]) -> bool:
        """False if another session has changed it since it was read."""
        row = {**stamp(EVERY_AGENT), "revision": secrets.token_hex(8), "expires": int(time.time()) + 2 * DAY}
        unchanged = Equals("revision", self.revision) if self.revision else Missing()
        try:
            await self.table.write(Put(self.key, {**row, "entries": msgspec.json.encode(entries)}, unchanged))
        except ConditionFailed:
            return False
        return True
