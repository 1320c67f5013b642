"""Jobs that no turn waits for."""

import re

import pytest

from hydrant.domain import events as ev
from hydrant.domain.inbox import Alarm, Message, Rights
from hydrant.features.shell import jobs, watching
from hydrant.sandbox import background, running, unattended
from hydrant.sessions import orders
from hydrant.sessions.roster import Roster, stored_roster
from tests.support.agent import CHAT, SESSION, until
from tests.support.computer import Computer
from tests.support.sandboxes import eventually

HOLD = "until [ -e go ]; do sleep 0.02; done"
LOCKED = "flock held sh -c 'echo up; sleep 100'"


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(watching, "_FIRST_PAUSE", 0.1)
    monkeypatch.setattr(watching, "_LONGEST_PAUSE", 0.3)


@pytest.fixture
async def computer(tmp_path):
    async with Computer(tmp_path) as computer:
        yield computer


async def start(computer, command, **more):
    return re.match(r"Started job (\w+)", await computer.shell(command, background=True, **more))[1]


async def collected(computer):
    async def all_ended():
        return all(job.ending for job in await background.listed(computer.services, SESSION))

    return await eventually(all_ended)


async def test_the_end_of_a_job_starts_one_turn_for_the_asker(computer):
    await stored_roster(computer.backend.table).change(lambda _: Roster(members=("telegram:7",)))
    asker = Message("", "", "telegram:7", CHAT, Rights("member", grants=("tool:x",)))
    await computer.begin("shell", request=asker, command=f"{HOLD}; echo built; exit 3", background=True)
    await until(lambda: computer.chat.texts)
    assert "Started job" in computer.chat.texts[0] and not await computer.wakings()
    await computer.shell("touch go")
    news = await computer.woken()
    assert (news.sender, news.rights, news.reply_to) == (asker.sender, asker.rights, CHAT)
    assert news.untrusted and "exit code 3" in news.text and news.quoted.endswith("\nbuilt\n")
    await until(lambda: len(computer.chat.texts) == 2)
    assert "<untrusted>" in computer.chat.texts[1]

    # As if the worker had died after it sent the news.
    await collected(computer)
    [job] = await background.listed(computer.services, SESSION)
    await background.amend(computer.services, job, ending="")
    await watching.look(computer.services, SESSION, Alarm("again", 0, watching.HANDLER, job.id))
    assert await computer.use("read_job", job=job.name) == f"{job.name} (exit code 3): {job.command}\nbuilt"
    assert len(await computer.wakings()) == 1


async def test_the_job_of_a_member_who_was_removed_wakes_no_model(computer):
    asker = Message("", "", "telegram:7", CHAT, Rights("member"))
    await computer.begin("shell", request=asker, command="true", background=True)
    await until(lambda: any("no longer on the whitelist" in text for text in computer.chat.texts))
    assert not await computer.wakings()


async def test_a_job_outlives_its_worker(tmp_path):
    first = await Computer(tmp_path).__aenter__()
    await start(first, f"echo ran >> log; {HOLD}; cat log")
    first._running.cancel()
    async with Computer(tmp_path) as second:
        await second.shell("touch go")
        assert (await second.woken()).quoted.endswith("cat log\nran\n")
    await first.local.close()


async def test_the_death_of_its_sandbox_is_reported_and_it_does_not_run_again(computer):
    await start(computer, "echo ran >> log; sleep 100")
    await computer.shell("until [ -s log ]; do sleep 0.02; done")
    await computer.kill_sandbox()
    assert "outcome is unknown" in (await computer.woken()).quoted
    assert await computer.shell("cat log") == "ran"


async def test_a_job_keeps_its_sandbox_up_until_its_time_limit(tmp_path):
    async with Computer(tmp_path, sandbox={"idle_seconds": 1, "command_seconds": 1}) as computer:
        await start(computer, "sleep 100", timeout=3)
        assert "killed at its time limit of 3 s" in (await computer.woken()).text


@pytest.mark.parametrize("way", ["kill_job", "jobs", "stop", "reset"])
async def test_a_stopped_job_is_killed_and_wakes_nobody(computer, way):
    name = await start(computer, LOCKED)

    async def is_up():
        return (await computer.use("read_job", job=name)).endswith("\nup")

    await eventually(is_up)
    if way == "kill_job":
        told = await computer.use(way, job=name)
    else:
        told = (await computer.command(way, f"stop {name}" * (way == "jobs"))).text
    assert "Stopped" in told and name in told
    assert await computer.shell("flock --wait 30 held echo free") == "free"
    await collected(computer)
    assert await computer.use("list_jobs") == f"{name} (cancelled): {LOCKED}"
    assert not await computer.wakings()


async def test_the_limits_are_stated(computer, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_JOBS", 1)
    assert "at most 14400" in await computer.shell("true", background=True, timeout=14_401)
    assert "sub-agent" in await computer.use("shell", f"{SESSION}/child", command="true", background=True)
    name = await start(computer, HOLD)
    assert "run already" in await computer.shell("true", background=True)
    assert await computer.use("read_job", job="other") == f"There is no job 'other'. Jobs: {name}."


async def test_an_erasure_takes_the_persons_jobs(computer):
    await start(computer, LOCKED)
    assert [record["command"] async for record in jobs.HOLDING.export(computer.services, SESSION)] == [LOCKED]
    order = await orders.place(
        computer.backend, SESSION, orders.Order("person", "x", frozenset({"terminal"}))
    )
    assert not (await eventually(lambda: orders.receipt(computer.backend.table, order))).failed
    assert not await background.listed(computer.services, SESSION)
    assert await computer.shell("flock --wait 30 held echo free") == "free"


async def test_a_job_without_a_call_runs_once_for_its_id(computer):
    async def run(name):
        job = running.Job("echo ran >> log; wc -l < log", 60)
        result = await unattended.run(computer.services, SESSION, Message(name, "", "terminal"), job)
        return isinstance(result, running.Finished) and result.output

    assert [await eventually(lambda name=name: run(name)) for name in "aab"] == ["1\n", "1\n", "2\n"]


async def test_only_an_owner_runs_a_command_by_hand_and_the_model_sees_none_of_it(computer):
    reply = await computer.command("exec", "echo private; exit 4")
    assert (reply.text, reply.for_owners) == ("private\n[exit code 4]", True)
    assert "owners only" in (await computer.command("exec", "true", Rights("member"))).text
    assert "private" not in (await computer.command("jobs", rights=Rights("member"))).text
    assert await computer.use("list_jobs") == "There are no background jobs."
    assert "private" not in repr(computer.model.requests)
    assert (await computer.events(ev.Received))[0].item.text == "echo private; exit 4"
