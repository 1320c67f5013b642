"""The tools' signatures. What they do is imported when one is called."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from hydrant.agent.context import Call
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.jobs import Action, Order

_Allow = Annotated[tuple[str, ...], Meta(description="Grants for its runs, such as secret:NAME")]
_Check = Annotated[str, Meta(description="A URL or shell command: run only when that has news")]


async def schedule(
    call: Call, when: str, text: str = "", prompt: str = "", timezone: str = "", check: _Check = ""
) -> str:
    """Send this chat a reminder (`text`), or do a self-contained task (`prompt`), later or repeatedly.
    `when`: +30m, YYYY-MM-DD HH:MM, every 2h, daily 09:00, weekdays 09:00, or cron. See also schedule_job."""
    from hydrant.features.schedules import calls

    return await calls.add(call, _order(when=when, text=text, prompt=prompt, timezone=timezone, check=check))


async def schedule_job(
    call: Call,
    id: str = "",
    when: str = "",
    text: str = "",
    prompt: str = "",
    pipeline: str = "",
    inputs: dict[str, str] | None = None,
    timezone: str = "",
    hours: Annotated[str, Meta(description="Active hours, as 08:00-22:00")] | None = None,
    allow: _Allow = (),
    check: _Check | None = None,
    model: Annotated[str, Meta(description="A tier (fast, daily) or a model")] | None = None,
    budget: Annotated[str, Meta(description="For one run, as $0.50")] | None = None,
    silent: Annotated[bool, Meta(description="A run may end with no message")] | None = None,
) -> str:
    """Edit, move or reschedule the reminder or scheduled job with this `id`: give only what changes. With no
    `id`, make one as `schedule` does, with more options, or to run a saved `pipeline`."""
    from hydrant.features.schedules import calls

    order = _order(
        when=when, text=text, prompt=prompt, pipeline=pipeline, inputs=inputs, timezone=timezone, allow=allow
    )
    order = replace(order, hours=hours, check=check, model=model, budget=budget, silent=silent)
    return await (calls.edit(call, id, order) if id else calls.add(call, order))


async def list_schedules(call: Call, id: str = "") -> str:
    """List this chat's reminders and scheduled jobs. With an `id`, show that one and its past runs."""
    from hydrant.features.schedules import calls

    return await calls.show(call, id)


async def control_schedule(call: Call, id: str, action: Action) -> str:
    """Pause, resume, run now, or cancel (stop, delete) a reminder or scheduled job."""
    from hydrant.features.schedules import calls

    return await calls.control(call, id, action)


def _order(**arguments: Any) -> Order:
    """Models send empty values for what they mean to leave out."""
    return Order(**{name: value for name, value in arguments.items() if value})


def _assess(id: str = "", **arguments: Any) -> Intent:
    from hydrant.features.schedules.book import intent_of

    return intent_of(_order(**arguments), edits=bool(id))


TOOLS = (
    Tool(schedule, Effect.WORKSPACE, trusted=True, assess=_assess, repeatable=True, core=True),
    Tool(schedule_job, Effect.STEERS, trusted=True, assess=_assess, repeatable=True),
    Tool(list_schedules, Effect.READS, trusted=True, repeatable=True, parallel=True),
    Tool(control_schedule, Effect.STEERS, trusted=True, repeatable=True),
)
