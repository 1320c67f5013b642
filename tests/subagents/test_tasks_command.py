import asyncio
import re

import pytest

from hydrant.domain import events as ev
from hydrant.sessions import orders
from hydrant.sessions.tasks import rows
from tests.subagents.team import ALICE, BOB, Team
from tests.support.agent import SESSION, context_and_text
from tests.support.virtual_time import in_virtual_time

PRICED = {"main": {"provider": "openai", "model": "scripted", "price": {"input": 100, "output": 1}}}
NESTING = {"subagent_depth": 2}


async def id_of(team, label):
    return next(task.short for task in await team.tasks() if task.label == label)


@in_virtual_time
async def test_the_tree_is_shown_with_state_time_and_cost(tmp_path):
    async with Team(tmp_path, models=PRICED, limits=NESTING, budgets={"turn": "$20"}) as team:
        assert "No task" in await team.say("/tasks")
        await team.write("spawn spawn nap 500, nap 3, fail")
        await asyncio.sleep(70)
        reply = await team.reply(await team.write("/tasks"))
        head, *lines = reply.text.split("\n")
        await team.say("/stop")
    assert re.fullmatch(r"Tasks: 2 running, 1 done, 1 failed\. \$0\.\d+", head)
    assert re.fullmatch(r"\w{8} spawn nap 500 \(running, 1 min \d+ s, \$0\.\d+, general, main\)", lines[0])
    assert re.fullmatch(r"  \w{8} nap 500 \(running, 1 min \d+ s, general, main\)", lines[1])
    assert re.fullmatch(r"\w{8} nap 3 \(done, 3 s, \$0\.\d+, general, main\)", lines[2])
    assert [button.command for button in reply.buttons] == [f"/tasks cancel {lines[0][:8]}"]


@in_virtual_time
async def test_cancelling_one_takes_its_descendants_and_the_parent_answers_with_the_rest(tmp_path):
    async with Team(tmp_path, limits=NESTING) as team:
        first = await team.write("spawn spawn nap 500, nap 20")
        await asyncio.sleep(5)
        assert await team.say(f"/tasks cancel {await id_of(team, 'spawn nap 500')}") == "Cancelled 2 tasks."
        cancelled, finished = (await team.reply(first)).text.split("|")
        assert ("was cancelled" in cancelled, finished) == (True, "woke 20")
        for task in await team.tasks():
            [ended] = await team.events(ev.TurnEnded, task.session)
            assert (task.state, ended.ending) in (("done", "finished"), ("cancelled", "stopped"))


@in_virtual_time
async def test_cancelling_all_keeps_queued_tasks_from_starting(tmp_path):
    async with Team(tmp_path) as team:
        first = await team.write("spawn " + ", ".join(f"nap 500 {n}" for n in range(40)))
        await asyncio.sleep(5)
        assert (await team.say("/tasks")).split("\n")[-1] == "… and 10 more"
        assert await team.say("/tasks cancel all") == "Cancelled 40 tasks."
        async with asyncio.timeout(10):
            assert (await team.reply(first)).text.count("was cancelled") == 40
        assert len(team.model.requests) == 1 + 8 + 1
        assert await team.backend.table.query(*rows.brief_key(SESSION, "")) == []


@in_virtual_time
async def test_a_member_sees_and_cancels_only_their_own(tmp_path):
    async with Team(tmp_path) as team:
        await team.write("spawn nap 500 hers", ALICE, "member")
        await asyncio.sleep(2)
        await team.write("spawn nap 500 his", BOB, "member")
        await asyncio.sleep(2)
        hers = await id_of(team, "nap 500 hers")
        assert "hers" not in await team.say("/tasks", BOB, "member")
        for verb in ("cancel", "show", "retry"):
            assert "You have no task" in await team.say(f"/tasks {verb} {hers}", BOB, "member")
        assert await team.say("/tasks cancel all", BOB, "member") == "Cancelled 1 task."
        assert await team.states() == {"nap 500 hers": "running", "nap 500 his": "cancelled"}
        assert await team.say(f"/tasks cancel {hers}", "telegram:9") == "Cancelled 1 task."


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("cancel", "Send /tasks"),
        ("cancel zz", "no task"),
        ("cancel all", "no task to"),
        ("cancel ID", "ended"),
    ],
)
@in_virtual_time
async def test_odd_requests_are_explained(tmp_path, text, told):
    async with Team(tmp_path) as team:
        await team.say("spawn say hi")
        assert told in await team.say(f"/tasks {text}".replace("ID", await id_of(team, "say hi")))


@pytest.mark.parametrize(("command", "is_told"), [("/stop", True), ("/reset", False)])
@in_virtual_time
async def test_a_turn_that_is_aside_is_stopped_with_its_tasks(tmp_path, command, is_told):
    async with Team(tmp_path, limits=NESTING) as team:
        first = await team.write("spawn spawn nap 500")
        await asyncio.sleep(2)
        assert await team.say("say hello") == "hello"
        assert "still running" in await team.say("/retry")
        await team.say(command)
        assert (await team.reply(first)).ending == "stopped"
        await team.say("say and now")
        assert set((await team.states()).values()) == {"cancelled"}
    assert ("No result of theirs will come" in context_and_text(team.model.requests[-1])[0]) == is_told


@in_virtual_time
async def test_a_retry_after_a_late_answer_runs_that_request_again(tmp_path):
    async with Team(tmp_path) as team:
        first = await team.write("spawn nap 5")
        await asyncio.sleep(2)
        await team.say("say hello")
        await team.reply(first)
        assert await team.say("/retry") == "woke 5"
        assert len(await team.tasks()) == 2
    assert "No result of theirs will come" in context_and_text(team.model.requests[-1])[0]


@in_virtual_time
async def test_erasing_a_person_whose_turn_is_aside_leaves_nothing_of_their_tasks(tmp_path):
    async with Team(tmp_path, limits=NESTING) as team:
        wide = ", ".join(["spawn report 500 zebra", *["nap 500 zebra"] * 8, "say " + "zebra " * 6000])
        await team.write(f"spawn {wide}", ALICE)
        await asyncio.sleep(10)
        assert await team.say("spawn say kept", BOB) == "kept"
        assert "zebra" in await team.say("/tasks", BOB)
        await orders.place(team.backend, SESSION, orders.Order("person", "terminal", frozenset([ALICE])))
        await asyncio.sleep(30)
        assert await team.states() == {"say kept": "done"}
        await team.local.clear_residue()
        assert [p.name for p in tmp_path.rglob("*") if p.is_file() and b"zebra" in p.read_bytes()] == []
