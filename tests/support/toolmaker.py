"""An agent with a real sandbox that makes tools, and tools that are stored with no trial."""

import secrets

from hydrant.agent.approvals import Approvals
from hydrant.domain.transcript import ToolSpec
from hydrant.features.selfmade.source import Source
from hydrant.features.selfmade.store import Origin, Store
from tests.support.agent import SESSION
from tests.support.computer import Computer
from tests.support.sandboxes import eventually

AUTO = {"mode": "auto"}


def tool(body, signature="", name="job", head=""):
    return f'{head}\ndef {name}({signature}):\n    """Do a job."""\n    {body}'.lstrip()


class Toolmaker(Computer):
    @property
    def store(self):
        return Store(self.services, "main")

    async def create(self, code, name="job", **more):
        return await self.use("create_tool", name=name, code=code, **more)

    async def plant(self, code, name="job", person="terminal", agent="main", call=""):
        spec = ToolSpec(name, "Do a job.", '{"type":"object","properties":{}}')
        origin = Origin(call or secrets.token_hex(8), person, SESSION)
        return await Store(self.services, agent).add(Source(name, code), spec, origin)

    async def tools(self, text, **rights):
        return (await self.command("tools", text, **rights)).text

    async def pending(self):
        return await Approvals(self.backend.table, self.runtime.inbox).pending("main")

    async def question(self):
        [approval] = await eventually(self.pending)
        return approval
