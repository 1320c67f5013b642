"""Stops the sandboxes that nobody needs."""

import time

from hydrant.agent.budgets import exhausted
from hydrant.agent.context import Services
from hydrant.domain.inbox import Alarm
from hydrant.sandbox import lifecycle, stopping

_SPENT_PAUSE = 60  # once the budget is spent, a sandbox lasts only as long as its commands


async def stop_if_idle(services: Services, session: str, alarm: Alarm) -> None:
    """The runner knows when it last worked, so a warm call need not write that down."""
    sandbox = await lifecycle.find(services, session, alarm.data)
    if sandbox is None:
        return
    await lifecycle.charge(services, sandbox)
    limit = 0 if sandbox.hourly and await exhausted(services) else lifecycle.idle_limit(services, session)
    if (idle := await stopping.retire(services, sandbox, limit)) is not None:
        pause = max(limit - idle, 1) if limit else _SPENT_PAUSE
        await stopping.look_again(services, sandbox, pause, after=alarm.id)


async def sweep(services: Services) -> None:
    launcher = services.backend.sandboxes
    running = await launcher.running()  # before the rows are read, or a new sandbox could pass for a stray
    known = await lifecycle.every(services)
    ids = {sandbox.id for sandbox in known}
    for handle, launch in running.items():
        if launch not in ids:
            await launcher.stop(handle)
    for sandbox in known:
        overdue = time.time() > lifecycle.deadline(services, sandbox)
        if overdue and await stopping.retire(services, sandbox, 0) is not None:
            await stopping.look_again(services, sandbox, 1, after="sweep")  # it is still saving
    await launcher.maintain()
