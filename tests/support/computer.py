"""An agent with a real local sandbox, whose model makes the one call that a message spells out."""

import json
import secrets

from msgspec.structs import replace

from hydrant.domain import events as ev
from hydrant.domain.inbox import Command, Message
from hydrant.domain.transcript import ToolResults
from hydrant.sandbox import lifecycle
from tests.support.agent import OWNER, SESSION, Agent, asked, calls
from tests.support.model_script import unmarked
from tests.support.sandboxes import eventually, stop_all


def script(request):
    # Pictures, and the quality gate's reminder, come after the results.
    last = next(
        m for m in reversed(request.messages) if isinstance(m, ToolResults) or "</context>\n" in m.text
    )
    if isinstance(last, ToolResults):
        return unmarked(last.results[0].content).strip()
    if not (text := asked(request)).startswith("call:"):
        return f"Woken: {text}"
    tool, arguments = json.loads(bytes.fromhex(text.removeprefix("call:")))
    return calls(
        (tool, arguments) if tool == "shell" else ("use_tool", {"name": tool, "arguments": arguments})
    )


class Computer(Agent):
    def __init__(self, home, **settings):
        super().__init__(home, script, **settings)
        self.services = self.runtime.services

    async def __aexit__(self, *error):
        await super().__aexit__(*error)
        await stop_all(self.backend.sandboxes)

    async def begin(self, tool, session=SESSION, request=None, **arguments):
        request = request or Message("", "", "terminal", None, OWNER)
        text = f"call:{json.dumps([tool, arguments]).encode().hex()}"
        turn = secrets.token_hex(8)
        await self.runtime.inbox.send(session, replace(request, id=turn, text=text))
        return turn

    async def use(self, tool, session=SESSION, **arguments):
        return (await self.reply(await self.begin(tool, session, **arguments), session)).text

    async def shell(self, command, **more):
        return await self.use("shell", command=command, **more)

    async def python(self, code, **more):
        return await self.use("python", code=code, **more)

    async def command(self, name, text="", rights=OWNER):
        request = Command(secrets.token_hex(8), text, "terminal", None, rights, name=name)
        await self.runtime.inbox.send(SESSION, request)
        return await self.reply(request.id)

    async def wakings(self):
        items = [event.item for event in await self.events(ev.Received)]
        return [item for item in items if isinstance(item, Message) and item.id.startswith("job-")]

    async def woken(self):
        return (await eventually(self.wakings))[-1]

    async def kill_sandbox(self):
        await self.backend.sandboxes.stop((await lifecycle.find(self.services, SESSION)).handle)
