import asyncio
import time

import pytest

from hydrant.backends.embedded.fanout import WIDTH
from hydrant.domain import events as ev
from hydrant.domain.inbox import Stop
from hydrant.ports.models import ModelError
from tests.support.agent import CHAT, SESSION, Agent, asked, calls, context_and_text, results, until
from tests.support.virtual_time import START, in_virtual_time


def delegating(tasks, child):
    async def script(request):
        if "You are a sub-agent" in context_and_text(request)[0]:
            return await child(request)
        return "|".join(results(request)) or calls(*(("spawn_agent", {"task": task}) for task in tasks))

    return script


def reminding(when):
    def script(request):
        return "".join(results(request)) or calls(("schedule", {"when": when, "text": "Stretch"}))

    return script


@pytest.mark.parametrize(("children", "seconds"), [(3, 10), (50, 70)])
@in_virtual_time
async def test_sub_agents_run_side_by_side_and_each_answer_finds_its_call(tmp_path, children, seconds):
    tasks = [f"task {n}" for n in range(children)]
    script = delegating(tasks, lambda request: asyncio.sleep(10, asked(request).upper()))
    async with Agent(tmp_path, script) as agent:
        began = time.time()
        assert (await agent.ask("go")).text == "|".join(tasks).upper()
        assert time.time() - began < seconds + 2


@in_virtual_time
async def test_a_child_that_fails_or_takes_too_long_is_reported_beside_the_rest(tmp_path):
    async def child(request):
        if asked(request) == "fail":
            raise ModelError("denied", "no credit")
        return await asyncio.sleep(500 if asked(request) == "hang" else 0, "fine")

    script = delegating(["fail", "hang", "work"], child)
    async with Agent(tmp_path, script, limits={"subagent_seconds": 30}) as agent:
        failed, hung, worked = (await agent.ask("go")).text.split("|")
        await asyncio.sleep(3)
        assert [e.ending for e in await agent.events(ev.TurnEnded, f"{SESSION}/4.1")] == ["over_budget"]
    assert ("no credit" in failed, "did not answer in time" in hung, worked) == (True, True, "fine")


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("spawn_agent", {"task": "deeper"}), "No more sub-agents"),
        (("schedule", {"when": "+1m", "text": "x"}), "no chat"),
    ],
)
@in_virtual_time
async def test_what_a_child_cannot_do_is_explained_to_it(tmp_path, call, told):
    async def child(request):
        return "".join(results(request)) or calls(call)

    async with Agent(tmp_path, delegating(["task"], child)) as agent:
        assert told in (await agent.ask("go")).text


@in_virtual_time
async def test_a_stop_reaches_children_that_run_and_those_still_to_start(tmp_path):
    script = delegating(["task"] * 10, lambda request: asyncio.sleep(500, "late"))
    async with Agent(tmp_path, script) as agent:
        turn = await agent.send("go")
        await asyncio.sleep(5)
        await agent.runtime.inbox.send(SESSION, Stop("stop:1"))
        assert (await agent.reply(turn)).ending == "stopped"
        await asyncio.sleep(5)
        for child in range(10):
            endings = [e.ending for e in await agent.events(ev.TurnEnded, f"{SESSION}/4.{child}")]
            assert endings == (["stopped"] if child < WIDTH else [])


@pytest.mark.parametrize("lateness", [0, 65])
@pytest.mark.parametrize("seconds", [10, 300])
@in_virtual_time
async def test_a_reminder_comes_on_time_without_a_model_and_is_remembered(tmp_path, seconds, lateness):
    async with Agent(tmp_path, reminding(f"+{seconds}s")) as agent:
        agent.backend.timers.lateness = lateness
        await agent.send("remind me", CHAT)
        await until(lambda: len(agent.chat.parts) == 2, 400)
        assert time.time() - START == pytest.approx(seconds, abs=0.5)
        assert (agent.chat.texts[1], len(agent.model.requests)) == ("Reminder: Stretch", 2)
        await agent.ask("what was that?")
    assert "Reminder: Stretch" in context_and_text(agent.model.requests[2])[0]


@in_virtual_time
async def test_a_reminder_whose_timer_was_lost_comes_late_and_says_so(tmp_path):
    async with Agent(tmp_path, reminding("+1m")) as agent:
        await agent.send("remind me", CHAT)
        await until(lambda: agent.chat.parts)
        [alarm] = await agent.runtime.alarms.pending(SESSION)
        await agent.backend.timers.cancel(alarm["sk"])
        await asyncio.sleep(300)
        for _ in range(2):
            await agent.runtime.sweep()
            await asyncio.sleep(2)
    assert agent.chat.texts[1:] == ["Reminder (late, due Fri 2027-01-15 08:01:00): Stretch"]


@in_virtual_time
async def test_a_long_answer_reaches_the_parent_with_its_head_and_its_tail(tmp_path):
    script = delegating(["task"], lambda _: asyncio.sleep(0, "start " + "word " * 20_000 + "end"))
    async with Agent(tmp_path, script) as agent:
        text = (await agent.ask("go")).text
    assert (text[:5], text[-3:]) == ("start", "end")
