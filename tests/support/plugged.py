"""An in-process agent with plug-ins, whose model makes the call that a message spells out."""

import asyncio
import itertools
import json

import yaml

from hydrant.agent.approvals import Approvals
from hydrant.config.references import References
from hydrant.domain.inbox import Message
from hydrant.wiring import plugins
from tests.support.agent import OWNER, SESSION, Agent, asked, calls, results

_ids = itertools.count()


def obedient(request):
    """`TOOL {arguments}` is called and its result is the answer. Other text is echoed."""
    if found := results(request):
        return " | ".join(found)
    tool, brace, rest = asked(request).partition(" {")
    return calls((tool, json.loads("{" + rest))) if brace else f"echo: {tool}"


class Plugged(Agent):
    def __init__(self, home, wanted=None, *, script=obedient, env=None, **settings):
        super().__init__(home, script, **settings)
        self.registry = self.runtime.registry
        self.registry.plugin = "probe"
        written = {name: yaml.safe_dump(each) for name, each in (wanted or {}).items()}
        references = References(env or {}, self.backend.secrets.get)
        plugins.plug_in(plugins.load(written, home / "plugins", env or {}), self.registry, references)
        self.approvals = Approvals(self.backend.table, self.runtime.inbox)

    async def start(self, tool, session=SESSION, rights=OWNER, **arguments):
        turn = f"call-{next(_ids)}"
        message = Message(turn, f"{tool} {json.dumps(arguments)}", "terminal", None, rights)
        await self.runtime.inbox.send(session, message)
        return turn

    async def use(self, tool, **arguments):
        return (await self.reply(await self.start(tool, **arguments))).text

    async def questions(self, count=1):
        async with asyncio.timeout(60):
            while len(found := await self.approvals.pending("main")) < count:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return found

    async def decide(self, question, choice="once", rights=OWNER):
        await self.approvals.decide(
            question.id, choice, "", sender="terminal", rights=rights, decision=f"press-{next(_ids)}"
        )

    async def approved(self, tool, **arguments):
        turn = await self.start(tool, **arguments)
        await self.decide(*await self.questions())
        return (await self.reply(turn)).text
