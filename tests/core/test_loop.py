import asyncio
import itertools
import json
import time
from typing import Literal

import msgspec
import pytest

from hydrant.agent.context import Call, Wait
from hydrant.agent.tools import Effect, Tool
from hydrant.domain import events as ev
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Stop
from hydrant.domain.records import encode
from hydrant.domain.redaction import conceal
from hydrant.domain.transcript import AssistantMessage, ModelReply, ToolCall, Usage
from tests.support.agent import MODELS, SESSION, Agent, asked, calls, context_and_text, results, until
from tests.support.virtual_time import in_virtual_time


class Place(msgspec.Struct):
    city: str


async def weather(place: Place, unit: Literal["C", "F"] = "C") -> str:
    """Get the forecast for a city."""
    return f"12 {unit} in {place.city}"


async def pause(seconds: float) -> str:
    """Do nothing for a while."""
    await asyncio.sleep(seconds)
    return f"paused {seconds}"


WEATHER = Tool(weather, Effect.READS)
PAUSE = Tool(pause, Effect.WORKSPACE)


def once(*wanted):
    return lambda request: " | ".join(results(request)) or calls(*wanted)


@in_virtual_time
async def test_each_request_extends_the_one_before_while_the_clock_moves(tmp_path):
    async with Agent(tmp_path, once(("pause", {"seconds": 1})), [PAUSE], timezone="Europe/Berlin") as agent:
        await agent.ask("first")
        await asyncio.sleep(90)
        await agent.ask("second")
    async with Agent(tmp_path, lambda _: "fine", [PAUSE], timezone="Europe/Berlin") as restarted:
        await restarted.ask("third")
        assert len(await restarted.events(ev.EpochStarted)) == 1
    requests = agent.model.requests + restarted.model.requests
    for before, after in itertools.pairwise(requests):
        assert (after.system, after.tools) == (before.system, before.tools)
        assert after.messages[: len(before.messages)] == before.messages
    assert "Fri 2027-01-15 09:00 (Europe/Berlin)" in context_and_text(requests[0])[0]
    assert "09:01" in context_and_text(requests[2])[0]


@in_virtual_time
async def test_the_default_prefix_fits_its_budget(tmp_path):
    async with Agent(tmp_path, lambda _: "hi") as agent:
        await agent.ask("hello")
    [request] = agent.model.requests
    tools = [
        {"type": "function", "function": msgspec.structs.asdict(t) | {"parameters": json.loads(t.parameters)}}
        for t in request.tools
    ]
    assert len(request.system.encode()) + len(json.dumps(tools)) <= 7250
    assert {"shell", "spawn_agent", "schedule", "find_tools", "use_tool"} <= {t.name for t in request.tools}


@in_virtual_time
async def test_a_tool_outside_the_prefix_is_hinted_found_and_used(tmp_path):
    steps = iter(
        [
            calls(("find_tools", {"query": "city forecasts"})),
            calls(("use_tool", {"name": "weather", "arguments": {"place": {"city": "Oslo"}}})),
        ]
    )
    async with Agent(tmp_path, lambda request: next(steps, None) or results(request)[0], [WEATHER]) as agent:
        assert (await agent.ask("How is the weather?")).text == "12 C in Oslo"
    first, second, _ = agent.model.requests
    assert "weather" not in [tool.name for tool in first.tools]
    assert "Tools that may help: weather" in context_and_text(first)[0]
    title, schema = results(second)[0].split("\n\n")[0].splitlines()
    assert title == "weather: Get the forecast for a city."
    assert json.loads(schema)["$defs"]["Place"]["required"] == ["city"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("nothing", {}), "There is no tool 'nothing'"),
        (("weather", {}), "missing required field `place`"),
        (("weather", {"place": {"city": "Oslo"}, "unit": "K"}), "Invalid enum value 'K'"),
        (("use_tool", {"name": "weather", "arguments": {"town": "Oslo"}}), "unknown field `town`"),
        (("use_tool", {"name": "weather", "arguments": "{oops"}), "Wrong arguments for weather"),
        (("use_tool", {"name": "use_tool", "arguments": {}}), "There is no tool 'use_tool'"),
        (("use_tool", {}), "Wrong arguments for use_tool"),
    ],
)
@in_virtual_time
async def test_a_wrong_call_is_explained_to_the_model_and_not_started(tmp_path, call, told):
    async with Agent(tmp_path, once(call), [WEATHER]) as agent:
        assert told in (await agent.ask("go")).text
        assert await agent.events(ev.ToolStarted) == []


@in_virtual_time
async def test_a_cut_off_call_is_never_run(tmp_path):
    cut = ModelReply(
        AssistantMessage(calls=(ToolCall("a", "pause", "{}", "Send smaller pieces."),)), "length"
    )
    async with Agent(tmp_path, lambda request: "".join(results(request)) or cut, [PAUSE]) as agent:
        assert (await agent.ask("go")).text == "Send smaller pieces."
        assert await agent.events(ev.ToolStarted) == []


@pytest.mark.parametrize(
    "call", [("pause", {"seconds": 1}), ("use_tool", {"name": "pause", "arguments": {"seconds": 1}})]
)
@in_virtual_time
async def test_a_readonly_agent_changes_nothing(tmp_path, call):
    async with Agent(tmp_path, once(call), [PAUSE], permissions={"mode": "readonly"}) as agent:
        assert "read-only" in (await agent.ask("go")).text
        assert await agent.events(ev.ToolStarted) == []


@pytest.mark.parametrize(("parallel", "seconds"), [(True, 10), (False, 1200)])
@in_virtual_time
async def test_calls_run_together_only_when_their_tool_says_so(tmp_path, parallel, seconds):
    tool = Tool(pause, Effect.READS, parallel=parallel)
    script = once(*[("pause", {"seconds": 10})] * 120)
    async with Agent(tmp_path, script, [tool]) as agent:
        began = time.time()
        assert (await agent.ask("go")).text.count("paused 10") == 120
        # Parallel calls go forty at a time.
        assert time.time() - began == pytest.approx(seconds * (3 if parallel else 1), abs=2)


@pytest.mark.parametrize("cycle", [[1], [1, 2]])
@in_virtual_time
async def test_a_model_that_repeats_itself_is_warned_and_then_stopped(tmp_path, cycle):
    seconds = itertools.cycle(cycle)
    async with Agent(tmp_path, lambda _: calls(("pause", {"seconds": next(seconds)})), [PAUSE]) as agent:
        reply = await agent.ask("go")
    assert (reply.ending, "kept repeating" in reply.text) == ("failed", True)
    warned = ["repeated this" in "".join(results(request)) for request in agent.model.requests]
    assert (warned.index(True), len(warned)) == (3 * len(cycle), 5 * len(cycle))


@in_virtual_time
async def test_the_step_limit_ends_the_turn_and_the_next_one_works(tmp_path):
    counter = itertools.count(1)

    def script(request):
        return "still here" if asked(request) == "hello" else calls(("pause", {"seconds": next(counter)}))

    async with Agent(tmp_path, script, [PAUSE], limits={"steps": 4}) as agent:
        reply = await agent.ask("go")
        assert (reply.ending, len(agent.model.requests)) == ("over_budget", 4)
        assert "4 steps" in reply.text
        assert (await agent.ask("hello")).text == "still here"


@in_virtual_time
async def test_a_message_sent_during_a_turn_that_times_out_is_answered(tmp_path):
    async def script(request):
        await asyncio.sleep(1000 if asked(request) == "slow" else 0)
        return f"about {asked(request)}"

    async with Agent(tmp_path, script, limits={"turn_seconds": 40}) as agent:
        slow = await agent.send("slow")
        await asyncio.sleep(5)
        quick = await agent.send("quick")
        assert (await agent.reply(slow)).ending == "over_budget"
        assert (await agent.reply(quick)).text == "about quick"


@in_virtual_time
async def test_a_stop_interrupts_the_running_tool_and_cancels_it(tmp_path):
    cancelled = []

    async def cancel(call):
        cancelled.append(call.key)

    tool = Tool(pause, Effect.WORKSPACE, cancel=cancel)
    script = once(("pause", {"seconds": 500}), ("pause", {"seconds": 1}))
    async with Agent(tmp_path, script, [tool]) as agent:
        turn = await agent.send("go")
        await asyncio.sleep(3)
        await agent.runtime.inbox.send(SESSION, Stop("stop:1"))
        began = time.time()
        assert (await agent.reply(turn)).ending == "stopped"
        assert time.time() - began < 2
        agent.model.script = lambda _: "fine"
        assert (await agent.ask("and now?")).text == "fine"
    interrupted, never = agent.model.requests[-1].messages[2].results
    assert ("unknown" in interrupted.content, never.content) == (True, "This call was not run.")
    assert len(cancelled) == 1


@in_virtual_time
async def test_a_waiting_tool_is_polled_and_times_out(tmp_path):
    seen = []

    async def job(call: Call) -> Wait:
        """Never ends."""
        seen.append(call.state)
        await call.save("begun")
        return Wait("the job", timeout=20, poll=True)

    async with Agent(tmp_path, once(("job", {})), [Tool(job, Effect.WORKSPACE)]) as agent:
        assert (await agent.ask("go")).text == "Timed out waiting for the job."
        assert len(await agent.events(ev.ToolWaiting)) == 1
    assert seen[:3] == ["", "begun", "begun"]


@pytest.mark.parametrize(
    ("outcome", "told"),
    [
        (ToolError("Try the other door."), "Try the other door."),
        (KeyError("oops"), "failed unexpectedly (KeyError"),
        ("x" * 1_000_000, "970,000 characters left out"),
        ("half \ud83d a pair", "half \ufffd a pair"),
        ("the key is " + conceal("0c0ffee0-1111-2222"), "the key is [secret]"),
        ("", "(no output)"),
    ],
    ids=["refusal", "fault", "huge", "surrogate", "secret", "empty"],
)
@in_virtual_time
async def test_whatever_a_tool_gives_back_is_fit_to_store(tmp_path, outcome, told):
    async def odd() -> str:
        """Behaves oddly."""
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async with Agent(tmp_path, once(("odd", {})), [Tool(odd, Effect.READS)]) as agent:
        assert told in (await agent.ask("go")).text
    assert len(encode(agent.model.requests[-1])) < 40_000


@pytest.mark.parametrize(
    ("reply", "ending", "told"),
    [
        (ModelReply(AssistantMessage(" \n")), "failed", "empty answer"),
        (
            ModelReply(AssistantMessage("Once upon"), "length"),
            "finished",
            "Once upon\n\n[The answer was cut off",
        ),
        (ModelReply(AssistantMessage(), "refused"), "rejected", "declined"),
        (None, "failed", "Something went wrong on my side"),
    ],
)
@in_virtual_time
async def test_a_person_always_gets_an_answer(tmp_path, reply, ending, told):
    async with Agent(tmp_path, lambda _: reply) as agent:
        answer = await agent.ask("hello")
        assert (answer.ending, told in answer.text) == (ending, True)
        agent.model.script = lambda _: "fine"
        assert (await agent.ask("again")).text == "fine"


@in_virtual_time
async def test_a_stated_price_gives_each_call_its_cost(tmp_path):
    models = {"main": MODELS["main"] | {"price": {"input": 2, "output": 10, "cache_read": 0.5}}}
    reply = ModelReply(AssistantMessage("hi"), usage=Usage(1000, 100, 4000, 500))
    async with Agent(tmp_path, lambda _: reply, models=models) as agent:
        await agent.ask("hello")
        assert [event.cost for event in await agent.events(ev.ModelReplied)] == [pytest.approx(0.006)]


@in_virtual_time
async def test_sessions_work_side_by_side(tmp_path):
    async def script(request):
        await asyncio.sleep(1000 if asked(request) == "slow" else 0)
        return "done"

    async with Agent(tmp_path, script) as agent:
        await agent.send("slow")
        await until(lambda: agent.model.requests)
        began = time.time()
        await agent.ask("quick", "main:named:other")
        assert time.time() - began < 1
