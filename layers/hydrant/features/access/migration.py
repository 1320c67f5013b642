"""A Telegram group that becomes a supergroup gets a new id, and keeps its session and its place on the list.

A webhook may not write the roster, so it leaves an alarm in the group's session.
"""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hydrant.domain.inbox import Alarm
from hydrant.ports.table import Table
from hydrant.sessions.roster import Roster, stored_roster

if TYPE_CHECKING:
    from hydrant.agent.context import Services

HANDLER = "group_migrated"
_PATIENCE_SECONDS = 8


def alarm(old: int, new: int) -> Alarm:
    return Alarm(f"migrated{new}", 0, HANDLER, f"telegram:{old} telegram:{new}")


async def wait_for(table: Table, new: int) -> None:
    """Telegram holds back a chat's next message until the webhook has answered, so none misses the move."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while f"telegram:{new}" not in (await stored_roster(table).read()).former:  # noqa: ASYNC110
                await asyncio.sleep(0.2)


async def follow(services: "Services", session: str, alarm: Alarm) -> str:
    old, new = alarm.data.split()

    def move(roster: Roster) -> Roster:
        groups = dict.fromkeys(new if group == old else group for group in roster.groups)
        return replace(roster, groups=tuple(groups), former={new: old} | roster.former).bounded()

    await stored_roster(services.backend.table).change(move)
    return ""
