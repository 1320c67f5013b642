"""An owner in a private chat with an agent whose model makes the calls that it is told to make."""

import json
import secrets
from contextlib import asynccontextmanager

from msgspec.structs import replace

from hydrant.domain.inbox import Message, Rights
from hydrant.domain.transcript import ToolResults
from hydrant.sessions.door import Door
from tests.support.agent import SESSION, Agent, asked, calls, results
from tests.support.sandboxes import stop_all

AUTO = {"permissions": {"mode": "auto"}}


def _obey(request):
    for message in reversed(request.messages[-2:]):  # pictures follow their result
        if isinstance(message, ToolResults):
            return results(replace(request, messages=[message]))[0]
    return calls(("use_tool", json.loads(text))) if (text := asked(request)).startswith("{") else "Hello."


class Owner(Agent):
    async def say(self, text, session=SESSION, role="owner", grants=(), **fields):
        """Nobody can be asked, so a call that needs approval says so."""
        rights = Rights(role, grants=grants, can_approve=False)
        message = Message(secrets.token_hex(8), text, "terminal", None, rights, **fields)
        await Door(self.runtime.inbox, self.backend.secrets).enter(session, message)
        return (await self.reply(message.id, session)).text

    async def add(self, **servers):
        return await self.say(f"/mcp add {json.dumps({'mcpServers': servers})}")

    async def use(self, tool, /, session=SESSION, **arguments):
        return await self.say(json.dumps({"name": tool, "arguments": arguments}), session)


@asynccontextmanager
async def owner_of(home, **settings):
    owner = Owner(home, _obey, **settings)
    try:
        async with owner:
            yield owner
    finally:
        await stop_all(owner.backend.sandboxes)


def on_disk(home):
    """All that is stored outside the file of secrets."""
    return b"".join(
        each.read_bytes() for each in home.rglob("*") if each.is_file() and "secret" not in each.name
    )
