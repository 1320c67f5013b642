"""Orders the erasure of what is older than `retention.days`. A sub-agent's session goes with its turn."""

import time

from hydrant.agent.context import Services
from hydrant.domain.sessions import delegation_of
from hydrant.sessions import directory, keys, orders


async def sweep(services: Services) -> None:
    if not (days := services.config.retention.days):
        return
    backend, before = services.backend, time.time() - days * 86_400
    async for session, head in directory.heads(backend.table):
        if not delegation_of(session) and not head.get("erasures"):
            oldest = await backend.table.get(keys.event(session, head.get("kept_from", 1)))
            if oldest and oldest.get("at", 0) < before * 1000:
                await orders.place(backend, session, orders.Order("retention", "sweep", before=before))
