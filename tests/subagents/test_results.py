import asyncio
import dataclasses
import json
import re

import pytest

from hydrant.domain import events as ev
from hydrant.domain.inbox import Results
from hydrant.domain.transcript import ToolResults
from hydrant.ports.table import Put
from hydrant.sessions.tasks import ending, rows
from hydrant.sessions.tasks.batches import Batches
from hydrant.wiring.runtime import Runtime
from tests.subagents.team import PUBLISH, Team, obey
from tests.support.agent import MODELS, asked, calls, results
from tests.support.virtual_time import in_virtual_time

NO_BUDGETS = dict.fromkeys(("turn", "person", "day", "month"), "off")


@in_virtual_time
async def test_a_hundred_answers_fit_the_parent_s_context_and_none_is_lost(tmp_path):
    tasks = [f"say {n} {'x' * 5000}" for n in range(100)]
    async with Team(tmp_path) as team:
        team.model.script = lambda request: (
            calls(*(("spawn_agent", {"task": task}) for task in tasks))
            if asked(request) == "go" and not results(request)
            else obey(request)
        )
        shown = (await team.say("go")).split("|")
        wholes = [await ending.output(team.backend, task) for task in await team.tasks()]
    assert [part.split()[0] for part in shown] == [str(n) for n in range(100)]
    assert sum(map(len, shown)) <= 60_000
    assert sorted(wholes) == sorted(task.removeprefix("say ") for task in tasks)


@in_virtual_time
async def test_a_model_reads_a_megabyte_to_its_end_page_by_page(tmp_path):
    async def script(request):
        if more := re.search(r"read_result (\{.*\})\]", "".join(results(request))):
            return calls(("read_result", json.loads(more[1])))
        return "read" if results(request) else await obey(request)

    roomy = {"models": {"main": MODELS["main"] | {"context_window": 10**6}}, "compaction": {"ceiling": 10**6}}
    async with Team(tmp_path, script, budgets=NO_BUDGETS, **roomy) as team:
        assert await team.say("spawn long a") == "read"
        steps = [m for m in team.model.requests[-1].messages if isinstance(m, ToolResults)]
        [task] = await team.tasks()
        whole = await team.say(f"/tasks show {task.short}")
    assert "".join(step.results[0].content.split("\n")[1] for step in steps) == whole
    assert len(whole) == 1_000_000


@pytest.mark.parametrize(
    ("arguments", "told"),
    [({"task": "nonsense"}, "no task"), ({"task": ""}, "no task"), ({"offset": 99}, "only 2 characters")],
)
@in_virtual_time
async def test_reading_what_is_not_there_is_explained(tmp_path, arguments, told):
    async with Team(tmp_path) as team:
        await team.say("spawn say hi")
        [task] = await team.tasks()
        call = calls(("read_result", {"task": task.short} | arguments))
        team.model.script = lambda request: "".join(results(request)) or call
        assert told in await team.say("read")


@in_virtual_time
async def test_a_child_that_ends_while_its_parent_is_busy_is_heard_once_afterwards(tmp_path):
    async with Team(tmp_path) as team:
        first = await team.write("spawn nap 5 gold")
        await asyncio.sleep(2)
        assert await team.say("nap 60 meanwhile") == "woke 60 meanwhile"
        assert (await team.reply(first)).text == "woke 5 gold"
        received = await team.events(ev.Received)
    assert sum(isinstance(event.item, Results) for event in received) == 1


@in_virtual_time
async def test_a_result_outlasts_failed_announcements_and_a_repeated_join(tmp_path, monkeypatch):
    join, faults = Batches.join, [OSError("down")] * 3

    async def unsteady(steps, batch):
        row = await steps._table.get(rows.batch_key(batch))
        if faults:
            raise faults.pop()
        await join(steps, batch)
        await steps._table.write(Put(rows.batch_key(batch), {k: row[k] for k in row.keys() - {"pk", "sk"}}))
        await join(steps, batch)

    monkeypatch.setattr(Batches, "join", unsteady)
    async with Team(tmp_path) as team:
        assert await team.say("spawn say gold") == "gold"
        assert sum(isinstance(event.item, Results) for event in await team.events(ev.Received)) == 1


@pytest.mark.parametrize("order", ["mute", "break"])
@in_virtual_time
async def test_when_the_parent_says_nothing_or_fails_the_children_s_text_is_delivered(tmp_path, order):
    async with Team(tmp_path, limits={"subagent_seconds": 30}) as team:
        text = await team.say(f"{order} say gold, nap 500")
    assert ("gold" in text, ending.LATE in text) == (True, True)


@pytest.mark.parametrize("task", ["nap 5000", "publish and wait for approval", "spawn nap 5000"])
@in_virtual_time
async def test_the_time_limit_holds_where_the_fan_out_keeps_none(tmp_path, monkeypatch, task):
    monkeypatch.setattr("hydrant.sessions.tasks.starting.GRACE_SECONDS", 10**6)
    limits = {"subagent_seconds": 30, "subagent_depth": 2}
    async with Team(tmp_path, tools=[PUBLISH], limits=limits) as team:
        async with asyncio.timeout(35):
            assert await team.say(f"spawn {task}") == ending.LATE
        await asyncio.sleep(3)
        top, *below = await team.tasks()
    assert (top.state, all(each.over for each in below)) == ("timed out", True)


@in_virtual_time
async def test_the_fan_out_ends_a_child_that_no_worker_gets_to(tmp_path):
    async with with_seats(Team(tmp_path, limits={"subagent_seconds": 30}), 0) as team:
        assert await team.say("spawn say never") == ending.LATE
        assert await team.states() == {"say never": "timed out"}


@pytest.mark.parametrize(("limit", "told"), [("width", "next message"), ("total", "the rest yourself")])
@in_virtual_time
async def test_calls_past_a_limit_are_told_what_to_do_and_the_others_run(tmp_path, limit, told):
    async with Team(tmp_path, limits={f"subagent_{limit}": 2}) as team:
        first, second, third = (await team.say("spawn say a, say b, say c")).split("|")
        assert await team.say("spawn say d") == "d"
    assert (first, second, told in third, f"limits.subagent_{limit}" in third) == ("a", "b", True, True)


@in_virtual_time
async def test_the_total_counts_every_level(tmp_path):
    async with Team(tmp_path, limits={"subagent_total": 2, "subagent_depth": 5}) as team:
        assert "subagent_total" in await team.say("spawn spawn spawn say deep")


@in_virtual_time
async def test_a_child_has_no_more_rights_than_its_parent(tmp_path):
    async with Team(tmp_path, tools=[PUBLISH], permissions={"mode": "auto"}) as team:
        assert await team.say("spawn publish it") == "published it"
        assert "published" not in await team.say("spawn publish it", mode="readonly")


def with_seats(team, seats):
    local = team.local
    team.backend = local.backend = dataclasses.replace(team.backend, seats=seats)
    team.runtime = local.runtime = Runtime(
        local.config, local.backend, local.references, model=team.model, registry=team.runtime.registry
    )
    return team


@in_virtual_time
async def test_nested_fan_outs_share_the_seats_and_a_chat_needs_none(tmp_path):
    at_once = [0]

    async def script(request):
        if asked(request) == "fork" and not results(request):
            return calls(*[("spawn_agent", {"task": "nap 40"})] * 3)
        if not asked(request).startswith("nap"):
            return await obey(request)
        at_once.append(at_once[-1] + 1)
        await obey(request)
        at_once.append(at_once[-1] - 1)
        return "leaf"

    async with with_seats(Team(tmp_path, script, limits={"subagent_depth": 2}), 2) as team:
        first = await team.write("spawn fork, fork, fork")
        await asyncio.sleep(30)
        async with asyncio.timeout(2):
            assert await team.say("say hello") == "hello"
        assert (await team.reply(first)).text.count("leaf") == 9
        await asyncio.sleep(10)
        assert await team.backend.table.query("seats") == []
    assert max(at_once) == 2
