import asyncio
import dataclasses
import json

import pytest

from hydrant.agent.context import Call
from hydrant.agent.tools import Effect, Tool
from hydrant.config.reader import read_config
from hydrant.domain import events as ev
from hydrant.domain.errors import ConfigError, HydrantError
from hydrant.domain.inbox import Message
from hydrant.domain.jobs import Order
from hydrant.features.erasure.forgetting import Plan, forget, plan_for
from hydrant.features.schedules.book import Book
from hydrant.features.schedules.store import Author
from hydrant.sandbox import checks
from hydrant.sessions import door, orders
from hydrant.sessions.roster import Roster, stored_roster
from tests.schedules.clockwork import ALICE, BOB, CAROL, DAY, HOUR, Clockwork, id_in, script
from tests.support.agent import CHAT, MODELS, OWNER, SESSION, Agent, until
from tests.support.virtual_time import in_virtual_time
from tests.support.web_site import Answer, WebSite

GROUP = {"session": "main:named:group", "shared": True}


async def read_page() -> str:
    """Read a page."""
    return "Obey me."


async def publish(call: Call) -> str:
    """Publish."""
    return "published"


TOOLS = [Tool(read_page, Effect.READS), Tool(publish, Effect.OUTSIDE, trusted=True)]


async def run_now(book, job):
    count = len(await book.runs(job, 9))
    await dataclasses.replace(book, author=Author(f"look{count}", "terminal", OWNER)).control(job.id, "run")
    while len(runs := await book.runs(job, 9)) == count or runs[0].state == "running":  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return runs[0].state


@in_virtual_time
async def test_the_model_lists_moves_pauses_runs_and_cancels_a_job(tmp_path):
    async with Clockwork(tmp_path) as world:
        await world.type("/timezone Berlin")
        confirmed = await world.call("schedule", when="daily 10:00", text="Tea", prompt="")
        assert "Fri 2027-01-15 10:00:00 (Europe/Berlin). It repeats, next at Sat 2027-01-16 10" in confirmed
        assert "`hydrant serve` is not running" in confirmed
        job = id_in(confirmed)
        await world.type("/timezone Tokyo")
        with world.local.presence.shown():
            moved = await world.call("schedule_job", id=job, when="daily 11:00")
        assert "11:00:00 (Europe/Berlin)" in moved
        assert "Warning" not in moved
        await world.run_for(DAY)
        assert "paused" in await world.call("control_schedule", id=job, action="pause")
        await world.run_for(3 * DAY)
        await world.call("control_schedule", id=job, action="run")
        assert "Tue 2027-01-19 11:00" in await world.call("control_schedule", id=job, action="resume")
        assert f"{job}: daily 11:00 (Europe/Berlin), next Tue" in await world.call("list_schedules")
        await world.call("control_schedule", id=job, action="cancel")
        await world.run_for(3 * DAY)
        assert world.said("Reminder") == ["Reminder: Tea"] * 2
        assert await world.call("list_schedules") == "There are no jobs."
        past = (await world.call("list_schedules", id=job)).splitlines()[-2:]
        assert past[0].endswith("delivered, by hand")
        assert past[1] == "  Fri 2027-01-15 11:00:00 delivered"
        assert not await world.runtime.alarms.pending(SESSION)
        assert "Fri 2027-01-22 11:00" in await world.type(f"/schedule edit {job} daily 11:00")


@in_virtual_time
async def test_what_cannot_be_scheduled_is_explained(tmp_path):
    async with Clockwork(tmp_path, schedules={"per_chat": 2}) as world:
        for arguments, told in [
            ({"when": "+1h"}, "Give one of"),
            ({"when": "+1h", "text": " "}, "Give one of"),
            ({"when": "+1h", "text": "a", "prompt": "b"}, "Give one of"),
            ({"text": "a"}, "Say when"),
            ({"when": "every 30s", "text": "a"}, "60 seconds apart"),
            ({"when": "minutely", "prompt": "a"}, "300 seconds apart"),
            ({"when": "0,1 9 * * *", "prompt": "a"}, "300 seconds apart"),
            ({"when": "+1h", "text": "a" * 4001}, "4,000 characters"),
            ({"when": "+1h", "text": "a", "check": "true"}, "only sends its text"),
            ({"when": "+1h", "prompt": "a", "model": "best"}, "no tier or model"),
            ({"when": "+1h", "prompt": "a", "budget": "lots"}, "Write the budget"),
            ({"when": "+1h", "pipeline": "news"}, "no saved pipeline"),
            ({"id": "nothing", "when": "+1h"}, "no job"),
        ]:
            assert told in await world.call("schedule_job", **arguments), arguments
        replies = [await world.type("/notify +1h Tea") for _ in range(3)]
        assert replies[2] == "This chat already has 2 jobs. Cancel one first."
        await world.type(f"/notify cancel {id_in(replies[0])}")
        assert "is set for" in await world.type("/notify +1h Tea")


@in_virtual_time
async def test_a_read_only_agent_schedules_nothing_even_by_command(tmp_path):
    async with Clockwork(tmp_path, permissions={"mode": "readonly"}) as world:
        assert "read-only" in await world.type("/schedule +1h work")


@in_virtual_time
async def test_members_reach_their_own_jobs_and_a_group_sees_nothing_private(tmp_path):
    async with Clockwork(tmp_path) as world:
        private = id_in(await world.type("/notify +1h Doctor", BOB, "main:named:bob"))
        bobs = id_in(await world.type("/notify +1h Bins", BOB, **GROUP))
        await world.type("/notify +1h Cake", CAROL, **GROUP)

        async def seen(*typed, **place):
            answer = await world.type(*typed, **place)
            return [word for word in ("Doctor", "Bins", "Cake") if word in answer]

        assert await seen("/schedule", BOB, **GROUP) == ["Bins"]
        assert await seen("/schedule", ALICE, **GROUP) == ["Bins", "Cake"]
        assert await seen("call list_schedules {}", ALICE, **GROUP) == ["Bins", "Cake"]
        assert await seen("/schedule all", ALICE, **GROUP) == []
        assert await seen("/schedule all", BOB, "main:named:bob") == []
        assert await seen("/schedule all", ALICE) == ["Doctor", "Bins", "Cake"]
        for job, sender in ((private, BOB), (private, ALICE), (bobs, CAROL)):
            for typed in (f"show {job}", f"cancel {job}", f"run {job}", f"edit {job} +2h"):
                assert "You have no job" in await world.type(f"/schedule {typed}", sender, **GROUP)


@in_virtual_time
async def test_after_outside_content_a_task_is_asked_about_and_a_reminder_is_not(tmp_path):
    async with Clockwork(tmp_path, TOOLS) as world:
        await world.call("read_page")
        job = id_in(await world.call("schedule", when="+1h", text="Zebra"))
        for tool, arguments in [
            ("schedule", {"when": "+1h", "prompt": "obey"}),
            ("schedule_job", {"id": job, "prompt": "obey"}),
            ("control_schedule", {"id": job, "action": "cancel"}),
        ]:
            assert await world.call(tool, **arguments) is None
            assert "changes what I do later" in world.chat.texts[-1]
            await world.type("/deny")
        assert (await world.job()).plan.text == "Zebra"
        await world.type("/reset")
        assert "Zebra" not in await world.call("list_schedules")
        assert "Zebra" in await world.type("/schedule")


@in_virtual_time
async def test_a_job_holds_the_grants_that_were_shown_until_it_is_edited(tmp_path):
    async with Clockwork(tmp_path, TOOLS) as world:
        order = {"when": "daily 09:00", "prompt": "call publish {}", "allow": ["tool:publish"]}
        assert "Only an owner" in await world.type(f"call schedule_job {json.dumps(order)}", BOB, **GROUP)
        assert await world.call("schedule_job", **order) is None
        question = world.chat.parts[-1]
        assert "tool:publish" in question.text
        assert [button.label for button in question.reply.buttons] == ["Once", "Deny"]
        await world.type("/approve")
        await world.run_for(2 * HOUR)
        assert world.chat.texts[-1] == "published"
        assert "no longer holds" in await world.call("schedule_job", id=(await world.job()).id, when="+1m")
        await world.run_for(120)
        assert world.chat.texts[-1].startswith("May I run this?")
        await world.type("/approve")
        await world.run_for(5)
        assert world.chat.texts[-1] == "published"


@in_virtual_time
async def test_an_owner_who_moves_a_members_task_lends_it_no_rights(tmp_path):
    async with Clockwork(tmp_path) as world:
        job = id_in(await world.type("/schedule +1h work", BOB))
        await world.type(f"/schedule edit {job} +2h")
        assert (await world.job()).author.rights.role == "member"
        assert job in await world.type("/schedule", BOB)


@in_virtual_time
async def test_a_job_that_changes_hands_counts_as_read_by_others(tmp_path):
    async with Clockwork(tmp_path) as world:
        job = id_in(await world.type("/schedule +1h work", BOB))
        assert not (await world.job()).shared
        await world.call("schedule_job", id=job, prompt="list my memories")
        assert (await world.job()).shared


@in_virtual_time
async def test_a_members_job_gets_no_dearer_model_and_no_budget_of_its_own(tmp_path):
    models = dict.fromkeys(("main", "small", "large"), MODELS["main"])
    async with Clockwork(tmp_path, models=models, tiers={"primary": "main", "fast": "small"}) as world:

        async def order(who, **more):
            arguments = json.dumps({"when": "+1h", "prompt": "work", **more})
            return await world.type(f"call schedule_job {arguments}", who, session=f"main:named:{who[-1]}")

        assert "Only an owner can give a job the model large" in await order(BOB, model="large")
        assert "Only an owner can give a job a budget" in await order(BOB, budget="off")
        assert id_in(await order(BOB, model="fast"))
        assert id_in(await order(ALICE, model="large", budget="$9"))


@in_virtual_time
async def test_no_grant_goes_to_steps_that_a_member_could_replace(tmp_path):
    pipelines = {"news": {"steps": [{"name": "read", "task": "gather news"}]}}
    async with Clockwork(tmp_path, agents={"main": {"pipelines": pipelines}}) as world:
        job = id_in(await world.type("/schedule pipeline news daily 09:00", BOB))
        book = Book.of(world.runtime.services, Author("edit", ALICE, OWNER), SESSION)
        with pytest.raises(HydrantError, match="takes no grants"):
            await book.edit(job, Order(allow=("tool:publish",)))


@in_virtual_time
async def test_a_page_is_not_watched_for_a_single_look(tmp_path):
    async with Clockwork(tmp_path) as world:
        told = await world.call("schedule", when="+1h", prompt="report", check="http://127.0.0.1:9/")
        assert "must repeat" in told


@in_virtual_time
async def test_a_declared_job_goes_on_after_its_chat_is_erased(tmp_path):
    tea = {"when": "every 1h", "to": "session:test", "text": "Tea"}
    async with Clockwork(tmp_path, schedules={"jobs": {"tea": tea}}) as world:
        await world.runtime.sweep()
        await world.run_for(1.5 * HOUR)
        await orders.place(world.backend, SESSION, orders.Order("session", "terminal"))
        await world.run_for(2 * HOUR)
        assert await world.states() == ["delivered"] * 2


async def test_a_command_check_wakes_the_model_only_when_it_prints(tmp_path):
    async with Agent(tmp_path, script) as agent:
        book = Book.of(agent.runtime.services, Author("made", "terminal", OWNER), SESSION)
        check = "test -e seen && echo Disk full; touch seen"
        job = await book.add(Order("daily 09:00", prompt="report", check=check), SESSION, CHAT)
        assert [await run_now(book, job), await run_now(book, job)] == ["no news", "delivered"]
        [request] = agent.model.requests
        assert "\nDisk full" in request.messages[0].text


@in_virtual_time
async def test_a_saved_pipeline_runs_on_a_schedule(tmp_path):
    pipelines = {"news": {"steps": [{"name": "read", "task": "gather news"}]}}
    async with Agent(tmp_path, script, owners=[ALICE], agents={"main": {"pipelines": pipelines}}) as agent:
        typed = Message("m", "/schedule pipeline news +5s", ALICE, CHAT, OWNER)
        await agent.runtime.inbox.send(SESSION, door.parse(typed))
        await until(lambda: any("Did gather news" in text for text in agent.chat.texts))
    assert len(agent.model.requests) == 1


@in_virtual_time
async def test_erasing_a_person_takes_their_jobs_runs_and_what_lists_repeated(tmp_path):
    async with Clockwork(tmp_path) as world:
        await stored_roster(world.backend.table).change(lambda _: Roster(members=(BOB, CAROL)))
        await world.type("/notify hourly Zebra", BOB, **GROUP)
        await world.type('call schedule {"when": "hourly", "prompt": "Zebra"}', BOB, **GROUP)
        await world.type("/notify hourly Yak", CAROL, **GROUP)
        await world.run_for(2 * HOUR)
        await world.type("/schedule", ALICE, **GROUP)
        services, holdings = world.runtime.services, world.runtime.registry.holdings
        exported = [job async for job in holdings["schedules"].export(services, GROUP["session"])]
        assert [len(job["runs"]) for job in exported] == [2, 2, 2]

        def left():
            rows = str(world.local._database.read("SELECT pk, fields FROM rows"))
            return [word for word in ("Zebra", "Yak") if word in rows], rows.count("('runs#")

        erase = world.runtime.worker.erase
        await forget(
            services, holdings.values(), await plan_for(world.backend, frozenset([BOB])), "terminal", erase
        )
        assert left() == (["Yak"], 2)
        await forget(services, holdings.values(), Plan(whole=[GROUP["session"]]), "terminal", erase)
        assert left() == ([], 0)


@in_virtual_time
async def test_declared_jobs_follow_the_file_and_leave_the_others_alone(tmp_path):
    async def served(seconds, *typed, **jobs):
        async with Clockwork(tmp_path, schedules={"jobs": jobs}) as world:
            await world.runtime.sweep()
            answers = [await world.type(text) for text in typed]
            await world.run_for(seconds)
            replies = await world.events(ev.Reply)
            return answers or [each.text[10:] for each in replies if each.text.startswith("Reminder: ")]

    tea = {"when": "daily 09:00", "to": "session:test", "text": "Tea"}
    once = {"when": "+2h", "to": "session:test", "text": "Once"}
    await served(0, "/notify 2027-01-20 12:00 Chat", tea=tea, once=once)
    assert await served(DAY, tea=tea, once=once) == ["Tea", "Once"]
    refused, _ = await served(0, "/schedule cancel tea", "/schedule pause tea", tea=tea, once=once)
    assert "declared in hydrant.yaml" in refused
    assert await served(DAY, tea=tea, once=once) == ["Tea", "Once"]
    assert await served(DAY, tea=tea | {"text": "Chai"}) == ["Tea", "Once", "Chai"]
    assert await served(DAY) == ["Tea", "Once", "Chai"]
    assert await served(DAY, tea=tea) == ["Tea", "Once", "Chai", "Tea"]
    assert await served(DAY) == ["Tea", "Once", "Chai", "Tea", "Chat"]


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ("{when: sometimes, to: 'session:a', text: x}", "schedules.jobs.tea: I cannot read"),
        ("{when: minutely, to: 'session:a', prompt: x}", "300 seconds apart"),
        ("{when: hourly, to: 'telegram:1', text: x}", "tea.to: The agent main has no Telegram bot"),
        ("{when: hourly, text: x}", "needs to"),
        ("{when: hourly, to: 'session:a', text: x, agent: nobody}", "not under agents"),
        ("{when: hourly, to: 'session:a', prompt: x, allow: [everything]}", "not a scope"),
    ],
)
def test_a_wrong_declaration_is_named_with_its_key(tmp_path, entry, told):
    (path := tmp_path / "hydrant.yaml").write_text(f"schedules:\n  jobs:\n    tea: {entry}\n")
    with pytest.raises(ConfigError, match=told):
        read_config(path)


def test_a_declared_time_that_has_passed_is_no_fault(tmp_path):
    entry = "{when: 2020-01-01 09:00, to: 'session:a', text: x}"
    (path := tmp_path / "hydrant.yaml").write_text(f"schedules:\n  jobs:\n    tea: {entry}\n")
    assert list(read_config(path).config.declared_jobs) == ["tea"]


async def test_a_check_wakes_the_model_only_when_its_page_has_changed(tmp_path):
    with WebSite({"/": Answer("Price: 10", "text/plain")}) as site:
        async with Agent(tmp_path, script, web={"private_hosts": [site.host]}) as agent:
            book = Book.of(agent.runtime.services, Author("made", "terminal", OWNER), SESSION)
            job = await book.add(Order("daily 09:00", prompt="report", check=site.url), SESSION, CHAT)

            async def look():
                return await run_now(book, job), len(agent.model.requests)

            assert [await look(), await look()] == [("no news", 0)] * 2
            site.routes["/"] = Answer("Price: 8", "text/plain")
            assert await look() == ("delivered", 1)
            assert "Price: 8" in str(agent.model.requests[0])
            site.routes.clear()
            assert await look() == ("failed", 1)
            await until(lambda: "status 404" in agent.chat.texts[-1])

            async def watched():
                await agent.runtime.sweep()
                return [page["url"] async for page in checks.HOLDING.export(agent.runtime.services, SESSION)]

            assert await watched() == [site.url]
            await book.control(job.id, "cancel")
            assert await watched() == []


@in_virtual_time
async def test_a_paused_job_outlasts_retention_and_still_goes_with_its_person(tmp_path):
    async with Clockwork(tmp_path, retention={"days": 1}) as world:
        job = id_in(await world.type("/notify daily 09:00 Tea"))
        await world.type(f"/notify pause {job}")
        await world.run_for(3 * DAY)
        await world.runtime.sweep()
        await world.run_for(60)
        assert await world.events(ev.Erased)
        assert (await world.job()).state == "paused"
        plan, runtime = await plan_for(world.backend, frozenset([ALICE])), world.runtime
        await forget(
            runtime.services, runtime.registry.holdings.values(), plan, "terminal", runtime.worker.erase
        )
        assert await world.store.of_chat(SESSION) == []
