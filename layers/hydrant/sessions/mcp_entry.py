"""What the door does with `/mcp`: the secrets go to the store, and the rest to the command."""

import asyncio
import re

from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message
from hydrant.domain.records import encode
from hydrant.domain.secrets import check_value, mcp_secret
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.ports.secrets import Secrets
from hydrant.sessions.inbox import Inbox

CALLBACK = "/mcp/callback"
CLIENT = "/mcp/client.json"
# Where a sign-in ends if there is no public URL. `hydrant mcp` listens there, and in a chat the owner pastes.
LOOPBACK_PORT = 1456
# Telegram's clients cut at the last line or word that fits into a message.
CUT_CHARACTERS, _MESSAGE_CHARACTERS = 3000, 4096
REST = "/mcp [rest]"  # stands for a later part of a paste that was cut up

_COMMAND = re.compile(r"(?is)[\s\ufeff\u200b`]*+/ ?mcp(?:@\w+)?(?![\w/])[\s:_-]*+(.*)")
_RETURNED = re.compile(rf"(?:signin\s+)?<?(https?://[^\s?]*{CALLBACK}/\w+\?[^\s>]+)>?")
_PLAIN = re.compile(r"(?i)(?:(?:list|toggle|reconnect|remove|allow|signin|help)(?:\s+[\w-]{1,24}){0,2})?")
_SERVERS = re.compile(r"""mcpServers["'\u201d]?\s*:\s*\{""")
_UNASKED, _CUT = "[unasked]", "[cut]"
_TOO_LONG = "A paste must fit into one message. Give a longer one to `hydrant mcp add`."
_REFUSALS = {
    _UNASKED: "It holds a key, so no model saw it. To add the server, put /mcp add before it.",
    _CUT: f"It is cut short and may hold a key, so no model saw it. {_TOO_LONG}",
    REST.split()[1]: f"That seems the rest of a paste that may hold a key, so no model saw it. {_TOO_LONG}",
}


def command_in(text: str) -> str | None:
    """What follows `/mcp`, if that was meant, or if the text is no message for a model."""
    if found := _COMMAND.fullmatch(text):
        return found[1].strip()
    if _RETURNED.fullmatch(text.strip()):
        return text.strip()
    if "mcpServers" not in text and '"servers"' not in text:
        return None
    from hydrant.config import mcp_pastes

    try:
        return _UNASKED if mcp_pastes.read(text, "").values else None
    except HydrantError:
        if not (start := _SERVERS.search(text)):
            return None
    paste = text[start.end() - 1 :]
    if CUT_CHARACTERS <= len(text) <= _MESSAGE_CHARACTERS and paste.count("{") > paste.count("}"):
        return _CUT
    return _UNASKED if mcp_pastes.holds_key(paste.partition("```")[0]) else None


def may_hold_secret(text: str) -> bool:
    return not _PLAIN.fullmatch(text)


async def store(inbox: Inbox, secrets: Secrets, session: str, message: Message, text: str) -> str:
    """`adding JSON`, `returned SECRET`, or `refused` and a reason. Nobody can type these past the door."""
    if message.rights.role != "owner" or message.shared or message.dry_run:
        return "refused This is a dry run." if message.dry_run else "refused"
    if text in _REFUSALS:
        return f"refused {_REFUSALS[text]}"
    prefix = mcp_secret(agent_of(session), f"{derived_id(session, message.id)[:12]}-")
    try:
        fate, values = _sifted(text, prefix)
    except HydrantError as error:
        return f"refused {error}"
    # A redelivery must not bring back a value that was removed since.
    if values and not await inbox.has(session, message.id):
        await asyncio.gather(*(secrets.put(name, value) for name, value in values.items()))
    return fate


def _sifted(text: str, prefix: str) -> tuple[str, dict[str, str]]:
    from hydrant.config import mcp_pastes

    if returned := _RETURNED.fullmatch(text):
        check_value(returned[1])
        return f"returned {prefix}code", {f"{prefix}code": returned[1]}
    verb = re.match(r"(?i)add\b\s*|(?=[{`\"\u201c])", text)
    if not verb:
        raise HydrantError("")
    paste = mcp_pastes.read(text[verb.end() :], prefix)
    return f"adding {encode((paste.servers, paste.off)).decode()}", paste.values
