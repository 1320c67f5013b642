"""A chat while one of its requests waits for sub-agents."""

import asyncio

from hydrant.domain import events as ev
from hydrant.features.check.gate import SENT_BACK, UNVERIFIED
from hydrant.ports.channels import Shown
from tests.subagents.team import PUBLISH, Team, obey
from tests.support.agent import CHAT, asked, calls, results, until
from tests.support.virtual_time import in_virtual_time


@in_virtual_time
async def test_a_child_s_question_is_decided_while_the_turn_is_aside(tmp_path):
    async def script(request):
        if asked(request).startswith("publish") and not results(request):
            await asyncio.sleep(10)
        return await obey(request)

    async with Team(tmp_path, script, [PUBLISH]) as team:
        first = await team.write("spawn publish it")
        await asyncio.sleep(2)
        assert await team.say("say before") == "before"
        await asyncio.sleep(15)
        assert await team.say("say during") == "during"
        assert await team.say("/approve") == "Approved."
        assert (await team.reply(first)).text == "published it"
        assert sum(bool(reply.approval) for reply in await team.events(ev.Reply)) == 1


@in_virtual_time
async def test_the_preview_of_a_turn_that_is_set_aside_is_replaced_once(tmp_path):
    async def preview(to, shown):
        return Shown(shown.handle or f"of {shown.turn}", 1)

    async with Team(tmp_path) as team:
        team.chat.preview = preview
        first = await team.write("spawn nap 30", to=CHAT)
        await asyncio.sleep(10)
        await team.write("say hello", to=CHAT)
        await until(lambda: len(team.chat.parts) == 3)
    aside, hello, answer = team.chat.parts
    assert ("background" in aside.text, hello.text, answer.text) == (True, "hello", "woke 30")
    assert (aside.replaces, answer.replaces) == (f"of {first}", "")


async def test_code_that_a_child_wrote_is_sent_back_once_though_its_turn_is_set_aside_twice(tmp_path):
    gates = {"code": asyncio.Event(), "again": asyncio.Event()}

    async def script(request):
        said = request.messages[-1]
        if SENT_BACK in getattr(said, "text", ""):
            return calls(("spawn_agent", {"task": "again"}))
        if results(request):
            return "done"
        if gate := gates.get(asked(request)):
            await gate.wait()
            return calls(("write_file", {"path": f"{asked(request)}.py", "content": "x = 1\n"}))
        return await obey(request)

    async with Team(tmp_path, script) as team:
        first = await team.write("spawn code")
        for task, gate in gates.items():
            await until(
                lambda task=task: any(r.messages[0].text.endswith(f"\n{task}") for r in team.model.requests)
            )
            assert await team.say("say hello") == "hello"
            gate.set()
        assert (await team.reply(first)).text == f"done\n\n{UNVERIFIED}"
        assert len(await team.events(ev.Warned)) == 1


@in_virtual_time
async def test_earlier_results_are_delivered_too_if_the_turn_fails_after_being_set_aside(tmp_path):
    def script(request):
        if asked(request) == "go" and (done := results(request)) != ["woke 20"]:
            return calls(("spawn_agent", {"task": "nap 20" if done else "say gold"}))
        return "" if asked(request) == "go" else obey(request)

    async with Team(tmp_path, script) as team:
        first = await team.write("go")
        await asyncio.sleep(5)
        await team.say("say hello")
        assert (await team.reply(first)).text.split("\n\n")[-2:] == ["gold", "woke 20"]
