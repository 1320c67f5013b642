"""An agent in process whose model takes orders: `spawn a, b`, `nap 5 text`, `report text` and so on."""

import asyncio
import itertools

from hydrant.agent.tools import Effect, Tool
from hydrant.domain.inbox import Message, Rights
from hydrant.ports.models import ModelError
from hydrant.sessions import door
from hydrant.sessions.tasks import rows
from tests.support.agent import SESSION, Agent, asked, calls, results

ALICE, BOB = "telegram:1", "telegram:2"


async def publish(text: str) -> str:
    """Publish a text."""
    return f"published {text}"


PUBLISH = Tool(publish, Effect.OUTSIDE)


async def obey(request):
    order, _, rest = asked(request).partition(" ")
    done = results(request)
    match order:
        case "spawn" | "mute" | "break" if not done:
            return calls(*(("spawn_agent", {"task": task}) for task in rest.split(", ")))
        case "mute":
            return ""
        case "break" | "fail":
            raise ModelError("denied", "no credit")
        case "report" if not done:
            return calls(("report_progress", {"text": rest}))
        case "report":
            return await asyncio.sleep(float(rest.split()[0]), done[0])
        case "publish" if not done:
            return calls(("publish", {"text": rest}))
        case "nap":
            return await asyncio.sleep(float(rest.split()[0]), f"woke {rest}")
        case "long":
            return "".join(f"{rest}{n:09d}" for n in range(100_000))
    return "|".join(done) or rest


class Team(Agent):
    def __init__(self, home, script=obey, tools=(), **settings):
        super().__init__(home, script, tools, **settings)
        self._numbers = itertools.count()

    async def write(self, text, sender=ALICE, role="owner", to=None, session=SESSION, **rights):
        """As typed in a chat."""
        message = Message(f"t{next(self._numbers)}", text, sender, to, Rights(role, **rights), steers=True)
        await self.runtime.inbox.send(session, door.parse(message))
        return message.id

    async def say(self, text, sender=ALICE, role="owner", **rights):
        return (await self.reply(await self.write(text, sender, role, **rights))).text

    async def tasks(self):
        return await rows.tree(self.backend.table, SESSION)

    async def states(self):
        return {task.label: task.state for task in await self.tasks()}
