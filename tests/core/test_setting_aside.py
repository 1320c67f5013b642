import asyncio

import pytest

from hydrant.agent.state import State
from hydrant.domain import events as ev
from hydrant.domain.inbox import Message, Stop
from hydrant.sessions import keys
from tests.support.agent import OWNER, SESSION, Agent, asked, calls, results, until


@pytest.fixture
async def busy(tmp_path):
    """An agent whose first request waits for a sub-agent, until `release` is set."""
    release = asyncio.Event()

    async def script(request):
        text = asked(request)
        if text == "dig":
            await release.wait()
            return "gold"
        if text == "find gold" and not results(request):
            return calls(("spawn_agent", {"task": "dig"}))
        return "found it" if text == "find gold" else f"re: {text}"

    async with Agent(tmp_path, script) as agent:
        agent.release, agent.first = release, await agent.send("find gold")
        await until(lambda: "dig" in map(asked, agent.model.requests))
        await agent.runtime.inbox.send(
            SESSION, Message("typed", "hello", "terminal", None, OWNER, steers=True)
        )
        assert (await agent.reply("typed")).text == "re: hello"
        yield agent
        release.set()


async def test_the_chat_is_answered_while_a_sub_agent_runs_and_the_first_request_after(busy):
    busy.release.set()
    assert (await busy.reply(busy.first)).text == "found it"
    assert [reply.text for reply in await busy.events(ev.Reply)] == ["re: hello", "found it"]
    _, _, meanwhile, last = busy.model.requests
    assert last.messages[: len(meanwhile.messages)] == meanwhile.messages
    assert (asked(last), results(last)) == ("find gold", ["gold"])


async def test_a_stop_reaches_a_turn_that_was_set_aside_and_its_sub_agent(busy):
    await busy.runtime.inbox.send(SESSION, Stop("stop"))
    assert (await busy.reply(busy.first)).ending == "stopped"
    [started] = await busy.events(ev.ToolStarted)
    child = f"{SESSION}/{started.call}"
    [task] = await busy.events(ev.TurnStarted, child)
    await busy._pump.settle()
    assert ev.TurnEnded(task.turn, "stopped") in await busy.events(ev.TurnEnded, child)


async def test_a_cold_worker_finds_the_turn_though_the_transcript_was_cut_after_it(busy):
    state = State()
    entries = await busy.runtime.feed.entries(SESSION, limit=1000)
    cut = ev.Entry(len(entries) + 1, 0, ev.EpochStarted("m", "", (), keep_from=len(entries)))
    for entry in (*entries, cut):
        state.apply(entry)
    cold = State()
    for entry in (*entries, cut)[state.needed_from - 1 :]:
        cold.apply(entry)
    assert (cold.turns, cold.upcoming.request.id) == ([], busy.first)
    assert (await busy.backend.table.get(keys.head(SESSION)))["queued"] == 1
