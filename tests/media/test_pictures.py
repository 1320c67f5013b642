import pytest

from hydrant.agent import media
from hydrant.agent.context import Output
from hydrant.agent.tools import Effect, Tool
from tests.support.media import picture
from tests.support.model_server import PROVIDERS, Calls

RED = picture()


async def plot(big: bool = False, broken: bool = False, number: int = 0) -> Output:
    data = picture(size=(5000, 500), kind="BMP") if big else RED
    return Output("plotted", (data[:40] if broken else data,))


TOOLS = [Tool(plot, Effect.READS, core=True)]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_tool_shows_the_model_a_picture(start, server, provider):
    answers = iter([Calls(("plot", {})), "red", "ok"])
    server.script = lambda request: next(answers)
    agent = await start(provider, tools=TOOLS)
    assert await agent.say("plot it") == "red"
    await agent.say("thanks")
    assert [request.media for request in server.requests] == [[], *[[("image/png", RED)]] * 2]


async def test_a_huge_picture_shrinks_and_a_damaged_one_becomes_a_note(start, server):
    answers = iter([Calls(("plot", {"big": True}), ("plot", {"broken": True})), "seen"])
    server.script = lambda request: next(answers)
    agent = await start(tools=TOOLS)
    assert await agent.say("plot it") == "seen"
    [(mime, data)] = server.requests[-1].media
    assert (mime, len(data) < 100_000) == ("image/jpeg", True)
    assert b"so you cannot see it. Reason:" in server.requests[-1].raw


async def test_many_pictures_in_one_turn_stay_within_bounds_without_a_notice(start, server):
    answers = iter([*(Calls(("plot", {"number": n})) for n in range(25)), "done"])
    server.script = lambda request: next(answers)
    agent = await start(tools=TOOLS)
    await agent.say("plot many")
    counts = [len(request.media) for request in server.requests]
    assert (max(counts), counts[-1]) == (media.MOST_FILES, 14)
    assert agent.chat.texts == ["done"]
