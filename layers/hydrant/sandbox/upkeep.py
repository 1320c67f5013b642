"""Stops the sandboxes that nobody needs."""

import time

import msgspec

from hydrant.agent.context import Services
from hydrant.domain.inbox import Alarm
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle
from hydrant.sandbox.lifecycle import Sandbox


async def stop_if_idle(services: Services, session: str, alarm: Alarm) -> None:
    """The runner knows when it last worked, so a warm call need not write that down."""
    sandbox = await lifecycle.find(services, session, alarm.data)
    if sandbox is None:
        return
    if _overdue(services, sandbox):
        await lifecycle.discard(services, sandbox)
        return
    limit = services.config.sandbox.idle_seconds
    idle = 0.0
    if sandbox.address:
        try:
            answer = await lifecycle.ask(services, sandbox, "retire", idle=limit)
        except Unreachable:
            if await lifecycle.give_up_on(services, sandbox):
                return
        else:
            if answer.state == "retired":
                await lifecycle.discard(services, sandbox)
                return
            idle = answer.idle
    await lifecycle.look_again(services, sandbox, max(limit - idle, 1), after=alarm.id)


async def sweep(services: Services) -> None:
    launcher = services.backend.sandboxes
    running = await launcher.running()  # before the rows are read, or a new sandbox could pass for a stray
    known = msgspec.convert(await services.backend.table.query(lifecycle.PARTITION), list[Sandbox])
    ids = {sandbox.id for sandbox in known}
    for handle, launch in running.items():
        if launch not in ids:
            await launcher.stop(handle)
    for sandbox in known:
        if _overdue(services, sandbox):
            await lifecycle.discard(services, sandbox)
    await launcher.maintain()


def _overdue(services: Services, sandbox: Sandbox) -> bool:
    """A runner that was tampered with may claim to be busy for ever."""
    return time.time() > sandbox.needed_until + services.config.sandbox.idle_seconds
