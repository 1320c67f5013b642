"""The real worker, alarms and timers, with no polling, so that virtual months pass in moments."""

import asyncio
import contextlib
import itertools
import json
import math
import time

from hydrant.domain import events as ev
from hydrant.domain.errors import BackendError
from hydrant.domain.inbox import Message, Rights
from hydrant.features.schedules.store import Store
from hydrant.ports.models import ModelError
from hydrant.sessions import door
from tests.support.agent import CHAT, SESSION, Agent, asked, calls, results

ALICE, BOB, CAROL = "telegram:1", "telegram:2", "telegram:3"
HOUR, DAY = 3600, 86_400

_numbers = itertools.count()


async def script(request):
    """`call TOOL JSON`, `take SECONDS`, `fail`, or anything else, which is said back."""
    if done := results(request):
        return " | ".join(done)
    order, _, rest = asked(request).strip().split("\n")[-1].partition(" ")
    match order:
        case "call":
            tool, arguments = rest.split(" ", 1)
            return calls((tool, json.loads(arguments)))
        case "take":
            await asyncio.sleep(float(rest))
        case "fail":
            raise ModelError("denied", "The key was revoked.")
    return f"Did {order} {rest}".strip()


class Clockwork(Agent):
    def __init__(self, home, tools=(), **settings):
        super().__init__(home, script, tools, **{"owners": [ALICE], **settings})
        self.store = Store(self.backend.table)
        self._working = set()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        for task in self._working:
            task.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)
        await self.local.close()

    async def run_for(self, seconds):
        database, end = self.local._database, time.time() + seconds
        while time.time() < end:
            database.news.clear()
            with contextlib.suppress(BackendError):
                await self.backend.timers.fire_due(self.runtime.alarms.fire)
            while ring := self.backend.rings.receive(6):
                self._working.add(task := asyncio.create_task(self._answer(ring)))
                task.add_done_callback(self._working.discard)
            [soonest] = database.read("SELECT (SELECT min(at) FROM timers), (SELECT min(visible) FROM rings)")
            wake_at = min(end, *(each or math.inf for each in soonest))
            await asyncio.wait(
                [news := asyncio.create_task(database.news.wait())], timeout=wake_at - time.time()
            )
            news.cancel()

    async def _answer(self, ring):
        with contextlib.suppress(BackendError):  # as when a worker dies: the ring comes back
            await self.runtime.worker.answer(ring)
            self.backend.rings.delete(ring)
        self.local._database.news.set()

    async def type(self, text, sender=ALICE, session=SESSION, to=CHAT, shared=False):
        """Return the answer, or None if there is none yet."""
        rights = Rights("owner" if sender == ALICE else "member")
        message = Message(f"typed{next(_numbers)}", text, sender, to, rights, shared)
        await self.runtime.inbox.send(session, door.parse(message))
        await self.run_for(1)
        replies = await self.events(ev.Reply, session)
        return next((each.text for each in replies if each.turn == message.id and each.ending), None)

    async def call(self, tool, **arguments):
        return await self.type(f"call {tool} {json.dumps(arguments)}")

    async def job(self, session=SESSION):
        [job] = await self.store.of_chat(session)
        return job

    async def states(self):
        """Of the one job's runs, the oldest first."""
        return [run.state for run in reversed(await self.store.runs(await self.job()))]

    def said(self, start):
        return [text for text in self.chat.texts if text.startswith(start)]


def id_in(confirmation):
    return confirmation.partition("Its id is ")[2][:8]
