"""Which kinds of things an agent has ever stored, so that a turn need not look where there is nothing."""

from collections.abc import Collection

from hydrant.domain.records import stamp
from hydrant.ports.table import Key, Table, Update

_FIELD = "has_"


def key(agent: str) -> Key:
    return Key("stocks", agent)


async def read(table: Table, agent: str) -> frozenset[str]:
    row = await table.get(key(agent)) or {}
    return frozenset(name.removeprefix(_FIELD) for name in row if name.startswith(_FIELD))


async def note(table: Table, agent: str, kind: str) -> None:
    """Call it before storing. Requests that are taken in from then on have `kind` in `Services.stocked`."""
    await table.update(Update(key(agent), set=stamp(agent) | {_FIELD + kind: 1}))


async def replace(table: Table, agent: str, prefix: str, kinds: Collection[str]) -> None:
    """Of the kinds that start with `prefix`, leave only these."""
    old = [
        _FIELD + each for each in await read(table, agent) if each.startswith(prefix) and each not in kinds
    ]
    if old or kinds:
        new = dict.fromkeys((_FIELD + each for each in kinds), 1)
        await table.update(Update(key(agent), set=stamp(agent) | new, remove=old))
