"""The `spawn_agent` tool."""

import contextlib
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from hydrant.agent.context import Call, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Address
from hydrant.domain.records import encode
from hydrant.domain.sessions import child_session, depth_of, derived_id
from hydrant.features.subagents import jobs
from hydrant.ports.table import ConditionFailed, Present, Put, Row, Update

# Each child has its own time limit. This many of them in a row is the backstop for a join that never comes.
_ROUNDS = 8


async def spawn_agent(call: Call, task: Annotated[str, Meta(min_length=1, max_length=50_000)]) -> Wait:
    """Give a task to a sub-agent and get its answer. It shares your sandbox but sees nothing of this
    conversation, so say all it needs. Several calls in one message run in parallel."""
    limits = call.services.config.limits
    if depth_of(call.session) >= limits.subagent_depth:
        raise ToolError("No more sub-agents can be started from here. Do the task yourself.")
    # All else is inherited: the sender's rights, a dry run, and the mark of outside content.
    back = Address(jobs.CHANNEL, chat=call.id)
    message = replace(
        call.request,
        id=call.id,
        text=task,
        reply_to=back,
        origin=call.request.root,
        quoted="",
        attachments=(),
        steers=False,
        more_until=0,
    )
    row: Row = {"parent": call.session, "call": call.key, "message": encode(message)}
    await call.services.backend.table.write(
        Update(jobs.task_key(call.id), set=jobs.marks(call.session) | row)
    )
    return Wait("a sub-agent", _ROUNDS * limits.subagent_seconds, yields=True)


async def launch(calls: Sequence[Call]) -> None:
    services, ids = calls[0].services, [call.id for call in calls]
    batch = derived_id(*ids)
    await services.backend.table.write(
        Put(jobs.batch_key(batch), jobs.marks(calls[0].session) | {"jobs": ids})
    )
    await services.backend.fanout.start(batch, len(ids), services.config.limits.subagent_seconds)


async def cancel(call: Call) -> None:
    # The mark is for a child whose start is still to come, since a stop ends only what precedes it.
    with contextlib.suppress(ConditionFailed):
        mark = Update(jobs.task_key(call.id), set={"cancelled": 1}, when=Present())
        if "token" in await call.services.backend.table.update(mark):
            await call.services.inbox.send(child_session(call.session, call.key), jobs.STOP)
