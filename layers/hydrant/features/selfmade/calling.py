"""Sends a tool's code to the caller's sandbox, where sandbox_image/programs/selfmade.py runs it."""

from typing import Any

import msgspec

from hydrant.agent.context import Call, Output, Wait
from hydrant.domain.errors import ToolError
from hydrant.domain.records import encode
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.features.selfmade.reports import Answer
from hydrant.features.selfmade.source import Source
from hydrant.features.selfmade.store import Store
from hydrant.sandbox import programs, running

_COMMAND = 'unset APART; exec python3 -u "$HYDRANT_PROGRAMS/selfmade.py"'
# A job with a secret starts from files that no earlier command could have changed.
_APART = {"APART": "\x1fapart from the workspace\x1f"}


async def run(name: str, version: str, call: Call, arguments: dict[str, Any]) -> Output | Wait:
    # Once it is bound to a sandbox, it runs to its end, whatever becomes of the tool.
    store = Store(call.services, agent_of(call.session))
    source = await store.source(name, version, in_use=not call.state)
    sent = await send(call, source, arguments=arguments)
    if isinstance(sent, Wait):
        return sent
    answer, printed = sent
    return Output(_joined(answer.text, printed) or running.NO_OUTPUT, answer.images)


async def send(call: Call, source: Source, **order: object) -> tuple[Answer, str] | Wait:
    """The answer and what was printed. A failure is raised."""
    seconds = running.seconds_for(call, None)
    message = encode({"name": source.name, "code": source.code, "dependencies": source.dependencies, **order})
    full, process = programs.imports_full(source.code), f"tools-{derived_id(call.session)}"
    finished = await running.run(
        call, running.Job(_COMMAND, seconds, _APART, full, process, message.decode())
    )
    if isinstance(finished, Wait):
        return finished
    if finished.ending != "exited":
        why = f"at its time limit of {seconds} s" if finished.ending == "timed_out" else "by a cancellation"
        raise ToolError(_joined(f"It was stopped {why}.", finished.printed))
    if finished.code:
        raise ToolError(_joined(f"It ended with no result (exit code {finished.code}).", finished.printed))
    try:
        answer = msgspec.json.decode(finished.output, type=Answer)
    except (msgspec.DecodeError, RecursionError):
        raise ToolError(_joined("The sandbox's answer made no sense.", finished.printed)) from None
    if answer.error:
        raise ToolError(_joined(answer.error, finished.printed))
    return answer, finished.printed


def _joined(text: str, printed: str) -> str:
    printed = printed.rstrip()
    return f"{text}\n[Printed:]\n{printed}" if text and printed else text or printed
