"""Tools of every effect that note when they run, and people to ask for them."""

import asyncio
import itertools

from hydrant.agent.context import Call
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.inbox import Message, Rights
from hydrant.sessions.door import Door
from tests.support.agent import CHAT, SESSION, Agent

_ids = itertools.count()


class Deeds:
    def __init__(self, page="A page."):
        self.done = []
        done = self.done.append

        async def read_page() -> str:
            """Read a web page."""
            done("read_page")
            return page

        async def write_note() -> str:
            """Write in the workspace."""
            done("write_note")
            return "written"

        async def schedule_task(call: Call) -> str:
            """Schedule a task for the agent."""
            done("schedule_task")
            return "scheduled"

        async def retune() -> str:
            """Steer the agent, as only an owner may."""
            done("retune")
            return "changed"

        async def publish(text: str = "") -> str:
            """Publish a post."""
            done(f"publish {text}".strip())
            return "published"

        async def install_tool() -> str:
            """Install a tool."""
            done("install_tool")
            return "installed"

        async def delete(path: str) -> str:
            """Delete in a mounted folder."""
            done(f"delete {path}")
            return "deleted"

        async def run_on_host(command: str) -> str:
            """An interpreter outside the sandbox."""
            done(f"host {command}")
            return "ran"

        self.tools = [
            Tool(read_page, Effect.READS),
            Tool(write_note, Effect.WORKSPACE, trusted=True),
            Tool(schedule_task, Effect.STEERS, trusted=True),
            Tool(retune, Effect.STEERS, trusted=True, owners_only=True),
            Tool(publish, Effect.OUTSIDE, trusted=True),
            Tool(install_tool, Effect.OUTSIDE, trusted=True, owners_only=True),
            Tool(
                delete,
                Effect.OUTSIDE,
                assess=lambda path: Intent(Effect.OUTSIDE, (f"folder:{path}",), paths=(path,)),
            ),
            Tool(run_on_host, Effect.OUTSIDE, assess=lambda command: Intent(Effect.OUTSIDE, command=command)),
        ]


class Chat(Agent):
    """An agent with the deeds, and a chat in which people type and press buttons. For virtual time."""

    def __init__(self, home, script, deeds=None, **settings):
        self.deeds = deeds or Deeds()
        super().__init__(home, script, self.deeds.tools, **settings)

    async def type(self, text, role="owner", *, sender=None, session=SESSION, dry_run=False, **rights):
        """Return what the chat is sent in the next few seconds."""
        before = len(self.chat.parts)
        message = Message(
            f"t{next(_ids)}", text, sender or role, CHAT, Rights(role, **rights), dry_run=dry_run
        )
        await Door(self.runtime.inbox, self.backend.secrets).enter(session, message)
        await asyncio.sleep(3)
        return "\n".join(self.chat.texts[before:])

    @property
    def questions(self):
        return [part.reply for part in self.chat.parts if part.reply.approval and part.last]

    async def press(self, label, *who, question=-1, **more):
        [button] = [button for button in self.questions[question].buttons if button.label == label]
        return await self.type(button.command, *who, **more)
