"""A summary takes the place of a conversation's older part, before the window fills or on request."""

from hydrant.agent.commands import ChatCommand, Invocation, Response
from hydrant.agent.registry import Registry
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message
from hydrant.features.compaction import stages

_LONGEST_FOCUS = 1000


def register(registry: Registry) -> None:
    summary = "Replace the older part of this conversation with a summary"
    registry.add_command(ChatCommand("compact", "[FOCUS]", summary, compact))
    registry.add_stage(stages.ahead, 10)
    registry.add_stage(stages.asking, 1000)


async def compact(invocation: Invocation) -> Response:
    """A command calls no model, so it starts a turn, which takes its id."""
    request = invocation.request
    if len(focus := request.text.strip()) > _LONGEST_FOCUS:
        raise HydrantError(f"Say what the summary should keep in at most {_LONGEST_FOCUS:,} characters.")
    terms = request.sender, request.reply_to, request.rights, request.shared
    return Response("", (ev.Received(Message(request.id, focus, *terms, stage=stages.NAME)),))
