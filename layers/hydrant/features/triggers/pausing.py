"""A trigger whose runs keep failing is paused, as a job is."""

from hydrant.agent.context import Services
from hydrant.domain.inbox import Alarm
from hydrant.domain.records import stamp
from hydrant.ports.table import Delete, Put, Row
from hydrant.sessions import errands, places
from hydrant.sessions.triggers import Triggers


async def ended(services: Services, session: str, alarm: Alarm) -> str | None:
    """Safe to repeat. The runs that were accepted before the pause still end, and change nothing here."""
    table, outcome = services.backend.table, errands.outcome(alarm)
    hook = await Triggers(table, services.config).find(outcome.source.partition(":")[2])
    if not hook or outcome.result == "stopped":
        return None
    row = await table.get(hook.tally) or {}
    is_new = row.get("last") != outcome.id
    if row.get("paused") and is_new:
        return None
    if outcome.result in ("delivered", "silent"):
        if row:
            await table.write(Delete(hook.tally))
        return None
    failures = row.get("failures", 0) + is_new
    paused = failures >= services.config.schedules.failures
    tally: Row = {"failures": failures, "last": outcome.id, "paused": int(paused)}
    await table.write(Put(hook.tally, stamp(hook.trigger.agent) | tally))
    if not paused:
        return None
    text = (
        f"The trigger {hook.name} failed {failures} times in a row, and turns events away until an owner "
        f"sends /triggers resume {hook.name}"
    )
    if outcome.result != "undelivered":
        return text
    await places.tell_an_owner(services, session, f"paused-{outcome.id}", text, hook.sender)
    return None
