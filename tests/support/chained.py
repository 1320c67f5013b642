"""An agent in the test's own process whose models are each reached on their own."""

import uuid

from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.config.reader import Loaded
from hydrant.domain import events as ev
from hydrant.domain.inbox import Attachment, Command, Message
from hydrant.domain.sessions import folder_of
from hydrant.wiring.local import Local
from hydrant.wiring.runtime import BUILT_IN, Runtime
from tests.support.agent import OWNER, SESSION, Agent, config


async def look(at: str) -> str:
    """Look at something."""
    return f"saw {at}"


class Screen:
    def __init__(self):
        self.shown, self.taken_back = "", []

    def text(self, session, delta):
        self.shown += delta

    def retracted(self, session):
        self.taken_back += [self.shown] if self.shown else []
        self.shown = ""


class Chained(Agent):
    def __init__(self, home, models, tools=(), scripted=None, stage=None, **settings):
        """`scripted` gives a model in memory for each id. Without it, the configured servers are called."""

        class Scripted(Runtime):
            async def _model(self, model):
                return scripted[model.model]

        registry = Registry().load(BUILT_IN)
        for each in tools:
            registry.add_tool(Tool(each, Effect.READS, core=True))
        if stage:
            registry.add_stage(stage, 0)
        settings = {"models": models, "tiers": {"primary": next(iter(models))}} | settings
        self.local = local = Local(home, Loaded(config(**settings), {}))
        self.backend, self.screen = local.backend, Screen()
        self.runtime = local.runtime = (Scripted if scripted else Runtime)(
            local.config, local.backend, local.references, listener=self.screen, registry=registry
        )

    async def hear(self, text, files=None, session=SESSION):
        """All that is said in answer to a message or a command."""
        turn, attachments = uuid.uuid4().hex, []
        for name, data in (files or {}).items():
            blob = f"{folder_of(session)}/{name}"
            await self.backend.blobs.put(blob, data)
            attachments.append(Attachment("document", name=name, size=len(data), blob=blob))
        item = Message(turn, text, "terminal", None, OWNER, attachments=tuple(attachments))
        if text.startswith("/"):
            item = Command(turn, "", "terminal", None, OWNER, name=text[1:])
        await self.runtime.inbox.send(session, item)
        await self.reply(turn, session)
        return [reply.text for reply in await self.events(ev.Reply, session) if reply.turn == turn]
