"""Stops a sandbox that is not needed, once what it holds is saved."""

import asyncio
import time

from hydrant.agent.context import Services
from hydrant.domain.inbox import Alarm
from hydrant.domain.sessions import derived_id
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle, workspace
from hydrant.sandbox.lifecycle import Sandbox

IDLE_ALARM = "sandbox_idle"
_CHARGE_SECONDS = 300
_LAST_SAVE_SECONDS = 300
# A sandbox between two steps of a turn should not pass for idle. A local one is back in a moment.
_SPARE_SECONDS = {True: 30, False: 2}


async def retire(services: Services, sandbox: Sandbox, after: float) -> float | None:
    """Stop it if it is dead, or has been idle for that long. Otherwise say how long it has been idle."""
    end = lifecycle.deadline(services, sandbox) if sandbox.address else sandbox.needed_until
    overdue = time.time() > end
    if not (sandbox.address or overdue):
        return 0
    try:
        if not overdue:
            answer = await lifecycle.ask(services, sandbox, "retire", idle=after)
            if answer.state != "retired":
                return answer.idle
        if sandbox.address and not await _is_saved(services, sandbox):
            return after
    except Unreachable:
        if not overdue:
            return None if await lifecycle.give_up_on(services, sandbox) else 0
    await lifecycle.discard(services, sandbox)
    return None


async def free_one(services: Services) -> bool:
    """Stop the dead, or else the one that has been idle longest."""
    present = await lifecycle.every(services)
    idle = await asyncio.gather(
        *(retire(services, one, lifecycle.idle_limit(services, one.root)) for one in present)
    )
    if None in idle:
        return True
    spare = _SPARE_SECONDS[services.backend.sandboxes.remote]
    for seconds, sandbox in sorted(zip(idle, present, strict=True), key=lambda pair: -(pair[0] or 0)):
        if (seconds or 0) >= spare and await retire(services, sandbox, spare) is None:
            return True
    return False


async def look_again(services: Services, sandbox: Sandbox, seconds: float, after: str = "") -> None:
    """Set the idle alarm. Its id follows from the one before, so a repeated step sets no second alarm."""
    due = time.time() + (min(seconds, _CHARGE_SECONDS) if sandbox.hourly else seconds)
    alarm = Alarm(derived_id(IDLE_ALARM, sandbox.id, after), due, IDLE_ALARM, sandbox.id)
    await services.alarms.set(sandbox.root, alarm)


async def _is_saved(services: Services, sandbox: Sandbox) -> bool:
    """Or it has had its time, since a runner could go on saving for ever."""
    if not sandbox.leaving:
        await lifecycle.amend(services, sandbox, leaving=int(time.time()))
    elif time.time() > sandbox.leaving + _LAST_SAVE_SECONDS:
        return True
    return await workspace.flush(services, sandbox)
