"""`/pipelines`, and the turn that it and `/tasks retry` start."""

import shlex

from hydrant.agent.commands import Invocation, Response
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import agent_of
from hydrant.domain.transcript import ToolCall
from hydrant.features.pipelines import saving
from hydrant.sessions import pipelines
from hydrant.sessions.pipelines import Pipeline

_HOW = 'Send /pipelines, or /pipelines show, run or delete and a name. Inputs follow as name="some text".'


async def serve(invocation: Invocation) -> str | Response:
    services, agent, request = invocation.services, agent_of(invocation.session), invocation.request
    action, *rest = request.text.split(maxsplit=2) or ["list"]
    match action.lower(), rest:
        case "list", []:
            return await saving.listing(services, agent)
        case "show", [name]:
            return saving.shown(await pipelines.named(services, agent, name))
        case "delete", [name]:
            return await saving.delete(services, agent, request, name)
        case "run", [name, *text]:
            pipeline = await pipelines.named(services, agent, name)
            inputs = _inputs(pipeline, "".join(text).strip())
            pipeline.check_inputs(inputs)
            return turn_for(invocation, f"Run the pipeline {name}.", pipelines.call_to(name, inputs))
    raise HydrantError(_HOW)


def turn_for(invocation: Invocation, text: str, call: ToolCall) -> Response:
    """It takes the command's id, so that whoever waits for the command gets the pipeline's report."""
    request = invocation.request
    message = Message(
        request.id,
        text,
        request.sender,
        request.reply_to,
        request.rights,
        request.shared,
        dry_run=invocation.state.dry_runs(request),
        call=call,
    )
    return Response("", (ev.Received(message),))


def _inputs(pipeline: Pipeline, text: str) -> dict[str, str]:
    """A pipeline with one input takes the text as it is, so that an apostrophe needs no quoting."""
    if text and len(pipeline.inputs) == 1 and not text.startswith(f"{pipeline.inputs[0]}="):
        return {pipeline.inputs[0]: text}
    try:
        return dict(word.split("=", 1) for word in shlex.split(text))
    except ValueError:
        raise HydrantError(f"I cannot read those inputs. {_HOW}") from None
