"""Within an epoch each request extends the one before, on every wire."""

import itertools
import re

import pytest

from hydrant.agent.context import Output
from hydrant.domain import events as ev
from tests.support.chained import Chained
from tests.support.media import picture
from tests.support.model_server import PROVIDERS, Calls, ModelServer, Say

RED = picture()
TURNS = 18


async def plot(number: int) -> Output:
    """Draw something."""
    return Output(f"plot {number} " + "ü" * 900, (RED,) * (number % 9 == 0))


def scripted():
    numbers = itertools.count(1)

    def script(request):
        if not request.tools:
            return Say("What happened so far.", thinking="Hm.")
        if (number := next(numbers)) % 3 == 0 and not 12 < number < 30:
            return Say("Done.", thinking="Hm.")
        return Calls(("plot", {"number": number}), text="Drawing.", thinking=f"Thought {number}.")

    return script


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_only_a_compaction_moves_the_prefix(tmp_path, provider):
    counter = itertools.count()

    async def briefing(moment):
        return f"Briefing {next(counter)}"

    with ModelServer(scripted()) as server:
        models = {"main": server.config(provider)}
        async with Chained(tmp_path, models, tools=[plot], compaction={"ceiling": 4000}) as agent:
            agent.runtime.registry.add_briefing(briefing)
            for number in range(TURNS):
                if number % 3 == 2:
                    agent.runtime.worker._warm.clear()
                files = {f"red{number}.png": RED} if number % 7 == 1 else None
                assert await agent.hear(f"Request {number}", files) == ["Done."]
            compactions = await agent.events(ev.Compacted)
            assert len(await agent.events(ev.EpochStarted)) == len(compactions) + 1
    assert server.refusals == []
    assert len(compactions) >= 3
    assert any(each.through for each in compactions)
    epochs = [list(run) for asks, run in itertools.groupby(server.requests, lambda r: bool(r.tools)) if asks]
    assert len(epochs) == len(compactions) + 1
    for requests in epochs:
        assert not re.search(rb"Thought \d", requests[0].raw)
        # Bedrock's cache point has to move with the end of the conversation.
        bodies = [each.raw.replace(b',"cache_control":{"type":"ephemeral"}', b"") for each in requests]
        assert all(b.startswith(a.removesuffix(b"]}")) for a, b in itertools.pairwise(bodies))
    assert any(request.media for request in server.requests)
    assert f"Briefing {TURNS - 1}".encode() in server.requests[-1].raw
