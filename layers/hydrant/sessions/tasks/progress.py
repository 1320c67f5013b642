"""Asks the root session to bring a turn's live message up to date, if the turn has one."""

import math
import time

from hydrant.agent.context import Sender
from hydrant.domain.inbox import Alarm
from hydrant.domain.sessions import derived_id, root_of
from hydrant.ports.table import Table
from hydrant.sessions.tasks import rows

HANDLER = "tasks.progress"
# A Telegram group takes 20 messages or edits a minute, of which the answers need some.
PACE_SECONDS = 4


async def refresh(table: Table, inbox: Sender, session: str, turn: str, at_once: str = "") -> None:
    """All changes within one beat share an alarm at its end. `at_once` names a change that does not wait."""
    if "shown_at" in (await table.get(rows.turn_key(session, turn)) or {}):
        due = 0 if at_once else (math.floor(time.time() / PACE_SECONDS) + 1) * PACE_SECONDS
        name = f"progress-{derived_id(turn, at_once or str(due))}"
        await inbox.send(root_of(session), Alarm(name, due, HANDLER, turn))
