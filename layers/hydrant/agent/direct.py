"""A request that names its one tool call. It is a turn like any other, but no model is asked."""

from hydrant.agent.turn import Turn
from hydrant.domain import events as ev
from hydrant.domain.transcript import AssistantMessage, ModelReply, ToolCall


def only_step(turn: Turn, call: ToolCall) -> ev.ModelReplied:
    """It names no model. The call passes the gate, and later turns see it in the transcript."""
    return ev.ModelReplied(turn.request.id, "", ModelReply(AssistantMessage(calls=(call,))), cost=0)


def answer(turn: Turn) -> tuple[ev.Ending, str]:
    (call,) = turn.steps[-1].calls
    assert call.result
    return "failed" if call.result.is_error else "finished", call.result.content
