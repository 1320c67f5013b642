"""Exports the reminders that are still to come. An erasure takes them with their turn's other alarms."""

from collections.abc import AsyncIterator, Mapping

from hydrant.agent.context import Services
from hydrant.agent.registry import Holding
from hydrant.features.schedules.reminders import HANDLER
from hydrant.sessions.alarms import Alarms


async def export(services: Services, session: str) -> AsyncIterator[Mapping[str, object]]:
    backend = services.backend
    alarms = Alarms(backend.table, backend.blobs, backend.timers, services.inbox)
    for row in await alarms.pending(session):
        if (alarm := await alarms.read(row)).handler == HANDLER:
            yield {"due": alarm.due, "text": alarm.data}


HOLDING = Holding("reminders", "pending reminders", export)
