"""The tools with which a model starts sub-agents and reads their answers."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from hydrant.agent.context import Call, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import TaskRole
from hydrant.sessions.tasks import ending, rows, starting

# What a page adds to say where the next begins.
_POINTER_CHARACTERS = 200


async def spawn_agent(
    call: Call,
    task: Annotated[str, Meta(min_length=1, max_length=50_000)],
    role: TaskRole | None = None,
    model: str | None = None,
) -> Wait:
    """Give a task to a sub-agent and get its answer. It shares your sandbox but sees nothing of this
    conversation, so say all it needs. Several calls in one message run in parallel."""
    config = call.services.config
    if int(call.key.rpartition(".")[2]) >= (width := config.limits.subagent_width):
        raise ToolError(
            f"Only the first {width} calls of a message can start a sub-agent (limits.subagent_width). "
            "Ask for this one again in your next message."
        )
    order = starting.Order(call.id, call.key, task, role=role, model=model, room=_room(call))
    await starting.enter(call.services, call.session, call.request, order)
    # Each child has its own time limit. All of them in a row is the backstop for a join that never comes.
    backstop = (call.among + 1) * (config.limits.subagent_seconds + starting.GRACE_SECONDS)
    return Wait("a sub-agent", backstop, yields=True)


async def launch(calls: Sequence[Call]) -> None:
    await starting.launch(calls[0].services, calls[0].session, [call.id for call in calls])


async def cancel(call: Call) -> None:
    await ending.cancel(call.services, call.session, call.id)


async def read_result(call: Call, task: str, offset: Annotated[int, Meta(ge=0)] = 0) -> str:
    """Read on in a sub-agent's or a pipeline step's answer that was cut, from a character offset."""
    backend, request = call.services.backend, call.request
    found = await rows.tree(backend.table, call.session, task) if re.fullmatch(rows.NAME, task) else []
    found = [each for each in found if each.key and each.open_to(request)]
    if len(found) != 1:
        raise ToolError(f"There is no task {task[:80]!r} here. Take its id from the answer that was cut.")
    if not found[0].over:
        raise ToolError("That task has not ended yet.")
    text = await ending.output(backend, found[0])
    if offset and offset >= len(text):
        raise ToolError(f"The answer has only {len(text):,} characters.")
    return ending.page(found[0], text, _room(call), offset)


def _room(call: Call) -> int:
    return max(ending.share(call.services.config, call.among) - _POINTER_CHARACTERS, _POINTER_CHARACTERS)
