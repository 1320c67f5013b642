"""A chat with a small window, and a model that writes a summary when it is asked for one."""

import re
from types import SimpleNamespace

from hydrant.agent import spending
from hydrant.agent.tools import Effect, Tool
from hydrant.domain import events as ev
from hydrant.domain.transcript import UserMessage
from tests.commands.room import Room
from tests.support.agent import MODELS, asked, calls

WINDOW = 12_000
FILLER = "and so on " * 150


def is_summary(request):
    return not request.tools


def text_of(request):
    return "\n".join(
        getattr(each, "text", "") + "".join(result.content for result in getattr(each, "results", ()))
        for each in request.messages
    )


def summary(request):
    """It keeps each word that starts with @."""
    return "Noted: " + " ".join(dict.fromkeys(re.findall(r"@\w+", text_of(request))))


async def read(page: int, size: int = 3000) -> str:
    """Read a page."""
    return f"@page{page} " + "x" * size


def answer(request):
    """`read N` takes N steps."""
    order, _, rest = asked(request).partition(" ")
    if order == "read":
        done = max(map(int, re.findall(r"@page(\d+)", text_of(request))), default=0)
        if done < int(rest.split()[0]):
            return calls(("read", {"page": done + 1}))
    return f"Heard {order}"


class Talk(Room):
    def __init__(self, home, answer=answer, summary=summary, window=WINDOW, **settings):
        self.answer, self.summary = answer, summary
        models = {"main": MODELS["main"] | {"context_window": window}}
        deeds = SimpleNamespace(tools=[Tool(read, Effect.READS, core=True)])
        super().__init__(home, script=self._script, deeds=deeds, **{"models": models} | settings)

    def _script(self, request):
        return (self.summary if is_summary(request) else self.answer)(request)

    @property
    def summaries(self):
        return [request for request in self.model.requests if is_summary(request)]

    @property
    def asks(self):
        return [request for request in self.model.requests if not is_summary(request)]

    @property
    def largest(self):
        return max(map(spending.request_length, self.model.requests))

    async def fill(self, count, name="n", **details):
        return [await self.say(f"@{name}{number} {FILLER}", **details) for number in range(count)]

    async def until_compacted(self, name="n", **details):
        before = len(await self.events(ev.Compacted))
        for number in range(40):
            await self.say(f"@{name}{number} {FILLER}", **details)
            if len(await self.events(ev.Compacted)) > before:
                return
        raise AssertionError("it was never compacted")

    async def shown(self, **details):
        """The summary that the next request starts with, or nothing."""
        assert await self.say("probe", **details) == "Heard probe"
        first = self.asks[-1].messages[0]
        assert isinstance(first, UserMessage)
        return first.text if "replaced by the summary" in first.text else ""
