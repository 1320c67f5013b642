"""Erases requests for approval, which quote the calls that they ask about."""

from collections.abc import Callable
from contextlib import suppress

from hydrant.agent.approvals import PARTITION
from hydrant.agent.context import Services
from hydrant.agent.grants import Grants
from hydrant.agent.registry import Holding, Turns
from hydrant.ports.table import ConditionFailed, Delete, Key, Present, Row, Table, Update
from hydrant.sessions.lineup import stored_lineup


async def forget_turns(services: Services, session: str, turns: Turns) -> None:
    await _delete(services.backend.table, lambda row: row["session"] == session and row["turn"] in turns.ids)


async def forget_session(services: Services, session: str) -> None:
    await _delete(services.backend.table, lambda row: row["session"] == session)


async def forget_person(services: Services, identities: frozenset[str]) -> None:
    """What they decided for other people stands, without their name and their reason."""
    table = services.backend.table
    for agent in (await stored_lineup(table).read()).over(services.config).agent_names:
        await Grants(table, agent).forget_giver(identities)
    await _delete(table, lambda row: row["person"] in identities)
    for row in await table.query(PARTITION):
        if row.get("by") in identities:
            with suppress(ConditionFailed):  # it has expired meanwhile
                await table.write(Update(Key(PARTITION, row["sk"]), remove=("by", "reason"), when=Present()))


async def _delete(table: Table, doomed: Callable[[Row], bool]) -> None:
    # The other rows only list those that are open, and expire with them.
    for row in filter(doomed, (row for row in await table.query(PARTITION) if "session" in row)):
        await table.write(Delete(Key(PARTITION, row["sk"])))


HOLDING = Holding(
    "approvals",
    "requests for approval",
    forget_turns=forget_turns,
    forget_session=forget_session,
    forget_person=forget_person,
)
