"""A model's call of a server's tool, resource or prompt."""

from typing import Any

from hydrant.agent.context import Call, Output, Wait
from hydrant.agent.shelves import Stored
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.domain.records import encode
from hydrant.domain.sessions import agent_of
from hydrant.domain.text import clip
from hydrant.features.mcp import STAND_IN, Remotes, book, bridge, offers, reaching, results
from hydrant.features.mcp.book import Entry, Known
from hydrant.ports.mcp import Answer, Order, SignInNeeded
from hydrant.sandbox import running

_QUESTION_CHARACTERS = 10_000


async def run(
    remotes: Remotes, server: str, stored: Stored, call: Call, arguments: dict[str, Any]
) -> str | Output | Wait:
    if not (entry := await book.find(call.services.backend.table, agent_of(call.session), server)):
        raise ToolError(f"The MCP server {server} was removed.")
    try:
        if stored.data == STAND_IN:
            return await _connect(remotes, call, entry)
        return await _call(remotes, call, entry, stored, arguments)
    except SignInNeeded as needed:
        await reaching.note_trouble(call.services, entry, str(needed))
        request = call.request
        if request.rights.role != "owner" or request.shared or request.errand or request.origin:
            how = f"An owner must send /mcp signin {server} in a private chat."
        else:
            await call.tell(
                await reaching.invitation(call.services, call.session, request, entry, await needed.begin())
            )
            how = "The user has been sent a link. Try again when they say that they have used it."
        raise ToolError(f"{server} needs a sign-in, so the call was not made. {how}") from None


async def cancel(server: str, call: Call) -> None:
    if entry := await book.find(call.services.backend.table, agent_of(call.session), server):
        await running.cancel(bridge.placed(call, entry))


async def _connect(remotes: Remotes, call: Call, entry: Entry) -> str | Wait:
    if isinstance(outcome := await reaching.connect(remotes, call, entry), Wait):
        return outcome
    now = await book.find(call.services.backend.table, entry.agent, entry.name) or entry
    return f"Connected. find_tools describes its tools: {', '.join(now.tools) or 'none'}"


async def _call(
    remotes: Remotes, call: Call, entry: Entry, stored: Stored, arguments: dict[str, Any]
) -> Output | Wait:
    name, known = stored.spec.name, entry.tools.get(stored.spec.name)
    changed = (
        f"{name} has changed or gone since it was found, so it was not called. Look again with find_tools."
    )
    # A job that is under way must be collected, whatever has changed since.
    if not known or not (call.state or stored.data.endswith(f":{known.mark} {known.scope(name)}")):
        if call.services.restock:
            await call.services.restock(entry.agent)
        raise ToolError(changed)
    answer = await reaching.ask(remotes, call, entry, _order(known, arguments))
    if isinstance(answer, Wait):
        return answer
    await _keep(call, entry, name, answer)
    if answer.question:
        asked = {key: answer.question.get(key) for key in ("message", "requestedSchema")}
        raise ToolError(
            f"{name} stopped at a question: {clip(encode(asked).decode(), _QUESTION_CHARACTERS)}\n"
            f'Ask the user. Then call it again with the same arguments and "{offers.ANSWERS}": a list of one '
            "object for each of its questions so far. What it did before it asked may then be done again."
        )
    if answer.result is not None:
        output = results.shown(answer.result)
        if answer.result.get("isError") is True:
            raise ToolError(output.text or f"{name} failed, and did not say why.")
        return output
    if answer.refusal:
        raise ToolError(f"{entry.name} refused: {answer.refusal}")
    if answer.fault:
        unknown = "Its outcome is unknown: it may have run. It was not repeated. Check its effects first."
        fate = unknown if answer.sent else "The call was not made."
        raise ToolError(f"The MCP server {entry.name} failed: {answer.fault.rstrip('.')}. {fate}")
    raise ToolError(changed)


def _order(known: Known, arguments: dict[str, Any]) -> Order:
    arguments = dict(arguments)
    answers = tuple(arguments.pop(offers.ANSWERS, ())) if known.asks else ()
    generic = offers.GENERIC.get(known.original)
    if not generic or generic.method != known.mark:
        return Order("tools/call", {"name": known.original, "arguments": arguments}, known.mark, answers)
    method = "resources/templates/list" if arguments.pop("templates", False) else generic.method
    return Order(method, arguments, answers=answers)


async def _keep(call: Call, entry: Entry, name: str, answer: Answer) -> None:
    """Each call brings the server's list along, which keeps the stored one fresh."""
    asking = name if answer.question and answer.tools is not None else ""
    if asking or offers.differs(entry, answer):
        try:
            if cancelled := await offers.publish(call.services, entry, answer, asking):
                await call.tell(reaching.cancellation(entry, cancelled))
        except BackendError:
            raise
        except HydrantError as error:  # the call may have run, so its result must not be lost
            await reaching.note_trouble(call.services, entry, str(error))
    elif entry.trouble and answer.result is not None:
        await book.amend(call.services, entry, trouble="")
