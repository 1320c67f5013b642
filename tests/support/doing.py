"""An agent whose model makes the calls that a test lines up, and people who write to it."""

import itertools

from hydrant.domain import events as ev
from hydrant.domain.inbox import Message, Rights
from hydrant.domain.records import encode
from hydrant.sessions.door import Door
from tests.support.agent import SESSION, Agent, calls, results

_ids = itertools.count()


class Doing(Agent):
    def __init__(self, home, tools=(), **settings):
        super().__init__(home, self._next, tools, **settings)
        self.steps = []

    def _next(self, request):
        return calls(self.steps.pop(0)) if self.steps else "|".join(results(request)) or "Done."

    async def settle(self):
        await self._pump.settle()

    async def post(self, text, *steps, who="owner", session=SESSION, shared=False, **rights):
        """Each step is a tool and its arguments. `who` is a role, or a member's name."""
        self.steps += steps
        rights = Rights("owner" if who == "owner" else "member", **rights)
        message = Message(f"said-{next(_ids)}", text, who, None, rights, shared)
        await Door(self.runtime.inbox, self.backend.secrets).enter(session, message)
        return message.id

    async def say(self, text, *steps, session=SESSION, **more):
        """The answer, which repeats the last result, once all that follows it is done."""
        reply = await self.reply(await self.post(text, *steps, session=session, **more), session)
        await self.settle()
        return reply.text

    async def asked_to(self, text, *steps, session=SESSION, **more):
        """The turn, and the question that it waits on."""
        turn = await self.post(text, *steps, session=session, **more)
        await self.settle()
        *_, question = (each for each in await self.events(ev.Reply, session) if each.approval)
        assert question.turn == turn
        return turn, question.text

    @property
    def sent(self):
        """The newest request's transcript."""
        return encode(self.model.requests[-1].messages).decode()

    async def is_marked(self, session=SESSION):
        return "none read" not in await self.say("/status", session=session)
