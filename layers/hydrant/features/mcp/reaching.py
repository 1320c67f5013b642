"""Puts an order to a server, wherever that runs, and keeps what it says of its tools."""

from msgspec.structs import replace

from hydrant.agent.context import Call, Services, Wait
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.redaction import redact
from hydrant.domain.text import clip
from hydrant.features.mcp import Remotes, book, bridge, filling, lines, offers
from hydrant.features.mcp.book import Entry
from hydrant.ports.mcp import Answer, Link, Order, SignInNeeded
from hydrant.sessions import mcp_signins

_TROUBLE_CHARACTERS = 1200


async def ask(
    remotes: Remotes, call: Call, entry: Entry, order: Order, patience: float | None = None
) -> Answer | Wait:
    services = call.services
    if entry.off or not (server := entry.server(services)):
        raise HydrantError(f"The MCP server {entry.name} is switched off or gone.")
    if server.command:
        return await bridge.ask(call, entry, server, order, patience)
    table, endpoint = services.backend.table, await filling.endpoint(services, entry, server)
    line = await lines.take(table, call.session, entry) if order.method else None
    answer = await remotes(services.backend).ask(endpoint, replace(order, line=line))
    if answer.line:
        await lines.keep(table, call.session, entry, answer.line)
    return answer


async def connect(
    remotes: Remotes, call: Call, entry: Entry, patience: float | None = None
) -> list[str] | Wait:
    """Returns the tools that lose an approval. After a failure, the tools that were known stay."""
    try:
        answer = await ask(remotes, call, entry, Order(), patience)
        if isinstance(answer, Wait):
            return answer
        if answer.tools is None:
            reason = (answer.fault or answer.refusal).rstrip(".")
            advice = " Or, if it is your own, add it with /mcp add private." * ("private_hosts" in reason)
            raise HydrantError(f"It cannot be reached: {reason}.{advice}")
        return await offers.publish(call.services, entry, answer)
    except BackendError:
        raise
    except (HydrantError, ToolError) as error:
        await note_trouble(call.services, entry, str(error))
        if isinstance(error, SignInNeeded):
            raise
        raise HydrantError(clip(redact(str(error)), _TROUBLE_CHARACTERS)) from None


async def note_trouble(services: Services, entry: Entry, trouble: str) -> None:
    await book.amend(services, entry, trouble=clip(redact(trouble), _TROUBLE_CHARACTERS))


async def invitation(services: Services, session: str, request: Message, entry: Entry, link: Link) -> str:
    asked = Message(request.id, "", request.sender, request.reply_to, request.rights)
    await mcp_signins.note(
        services.backend.table, link.state, mcp_signins.Waiting(session, entry.name, asked)
    )
    return (
        f"{entry.name} needs a sign-in. Open this within {mcp_signins.MINUTES} minutes:\n{link.url}\n"
        "If the last page does not load, send me its address."
    )


def cancellation(entry: Entry, tools: list[str]) -> str:
    return (
        f"{entry.name} has changed these tools, so they need approval again: {clip(', '.join(tools), 1000)}."
    )
