"""What a guarded run has from the plain loop."""

import asyncio

import pytest

from hydrant.channels.api.events import public
from hydrant.client.events import ConsultedEvent
from hydrant.domain.inbox import Command, Message
from hydrant.domain.transcript import AssistantMessage, ModelReply, Usage
from hydrant.features.audit import views
from hydrant.features.check.gate import UNVERIFIED
from hydrant.features.guarded import ledger
from hydrant.features.usage import report
from hydrant.ports.models import ModelError
from hydrant.sessions import errands
from hydrant.sessions.tasks import rows
from tests.crashes.scene import SLOW_COMMAND, Scene, eventually
from tests.support import virtual_time
from tests.support.agent import CHAT as ADDRESS
from tests.support.agent import OWNER, SESSION, Agent, until
from tests.support.chained import Chained
from tests.support.deeds import Chat
from tests.support.model_server import Calls, ModelServer
from tests.support.roles import CHAT, GUARDED, Roles, call, plan, role_of, verdict
from tests.support.sandboxes import stop_all

FINAL = verdict("FINAL")
PRICED = {"main": {"provider": "openai", "model": "scripted", "price": {"input": 10, "output": 0}}}


def metered(roles):
    """Each answer costs a cent."""
    return lambda request: ModelReply(AssistantMessage(roles(request)), usage=Usage(input=1000))


@pytest.mark.parametrize(
    ("button", "done", "words"), [("Once", ["publish a"], "All done"), ("Deny", [], "not finish")]
)
def test_a_call_waits_for_its_approval_and_is_asked_about_once(tmp_path, button, done, words):
    async def play():
        roles = Roles(
            planner=[plan(("Post", "publish"))], executor=[call("publish", text="a")], judge=[FINAL]
        )
        async with Chat(tmp_path, roles, **GUARDED) as chat:
            assert "publish" in await chat.type("Post it")
            assert words in await chat.press(button)
            assert (chat.deeds.done, len(chat.questions)) == (done, 1)

    virtual_time.run(play())


@pytest.mark.parametrize(("second", "text"), [("check", "All done."), ("none", UNVERIFIED)])
async def test_an_answer_that_the_check_gate_sends_back_becomes_a_step(tmp_path, second, text):
    write = call("write_file", path="a.py", content="a = 1\n")
    roles = Roles(planner=[plan(("Write", "write_file"))], executor=[write, call(second)], judge=[FINAL])
    async with Agent(tmp_path, roles, check={"commands": {"tests": "true"}}, **GUARDED) as agent:
        try:
            reply = await agent.ask("go")
        finally:
            await stop_all(agent.backend.sandboxes)
    assert (reply.ending, reply.text.splitlines()[-1]) == ("finished", text)
    assert "\ncheck: Verify code" in roles.prompt("executor")


async def test_a_run_that_waits_for_a_sub_agent_makes_way_and_all_costs_are_counted(tmp_path):
    go_on, asked = asyncio.Event(), []
    parent = Roles(
        planner=[plan("Delegate")], executor=[call("spawn_agent", task="Be the child")], judge=[FINAL]
    )
    others = Roles(planner=[CHAT], voice=["Word."])

    async def script(request):
        own = request.messages[0].text.partition("# Request")[2].partition("\n# ")[0]
        if "Be the child" in own:
            asked.append(request)
            await go_on.wait()
        return metered(parent if "Delegate it" in own else others)(request)

    async with Agent(tmp_path, script, models=PRICED, **GUARDED) as agent:
        turn = await agent.send("Delegate it")
        await until(lambda: asked)
        await agent.runtime.inbox.send(
            SESSION, Message("aside", "Hello", "terminal", None, OWNER, steers=True)
        )
        assert (await agent.reply("aside")).text == "Word."
        go_on.set()
        assert (await agent.reply(turn)).text == "All done."
        assert "Word." in parent.prompt("judge").partition("# Newest call")[2]

        found = await ledger.read(agent.backend, "", 10, 1000)
        assert sum(total.cost for total in found.totals.values()) == pytest.approx(0.08)
        (task,) = await rows.tree(agent.backend.table, SESSION)
        assert task.micros == 20_000
        events = [each for entry in await agent.runtime.feed.entries(SESSION) for each in public(entry)]
        assert sum(each.cost for each in events if isinstance(each, ConsultedEvent)) == pytest.approx(0.06)
        deeds = (await views.look(agent.backend, views.recent(9), budget=1000, only=SESSION)).deeds
        assert deeds[0].consulted == {"planner": 1, "executor": 1, "judge": 1, "voice": 1}
    async with Agent(tmp_path, script, models=PRICED) as agent:
        made = await report.make(agent.local.config, agent.backend.table, "day", "terminal", everyone=True)
        assert "$0.0800" in report.as_table(made)


@pytest.mark.parametrize(
    ("voice", "sent"), [(call("stay_silent"), []), ('News. {"tool": "stay_silent"}', [1])]
)
async def test_an_unattended_run_can_end_in_silence(tmp_path, voice, sent):
    async with Agent(tmp_path, Roles(planner=[CHAT], voice=[voice]), **GUARDED) as agent:
        errand = errands.Errand("e", "schedule:a", "Look", "terminal", OWNER, ADDRESS, may_be_silent=True)
        await errands.start(agent.runtime.inbox, SESSION, errand)
        await until(lambda: len(agent.model.requests) == 2 and len(agent.chat.texts) == len(sent))
    assert ["News." in text for text in agent.chat.texts] == sent


async def test_a_prompt_that_is_too_long_for_the_model_is_made_smaller(tmp_path):
    roles = Roles(planner=[CHAT])

    def script(request):
        if len(request.messages[0].text) > 5000:
            raise ModelError("overflow", "too long")
        return roles(request)

    async with Agent(tmp_path, script, **GUARDED) as agent:
        assert (await agent.ask("word " * 3000)).text == "All done."


async def test_each_role_has_its_model_and_only_the_voice_is_streamed_and_any_provider_goes_on(tmp_path):
    async def look() -> str:
        """Look."""
        return "Seen."

    roles = Roles(
        planner=[plan("Look")],
        executor=[call("look")],
        judge=[FINAL],
        voice=["<think>Let me see.</think>\nIt is seen."],
        plain=[Calls(("look", {})), "Plainly."],
    )
    with ModelServer(roles) as server:
        providers = {"big": "anthropic", "small": "openai-compatible", "other": "openai"}
        models = {name: server.config(provider) for name, provider in providers.items()}
        guarded = {"executor": "fast", "judge": "other"}
        tiers = {"primary": "big", "fast": "small"}
        async with Chained(tmp_path, models, [look], guarded=guarded, tiers=tiers) as agent:
            for number, loop in enumerate(["plain", "guarded", "plain"]):
                mode = Command(f"mode{number}", loop, "terminal", None, OWNER, name="mode")
                await agent.runtime.inbox.send(SESSION, mode)
                agent.screen.shown = ""
                answer = "Plainly." if loop == "plain" else "It is seen."
                assert (await agent.hear("Look", {"a.txt": b"Attached words"}), agent.screen.shown) == (
                    [answer],
                    answer,
                )
    wires = {role_of(request): request.wire for request in server.requests}
    assert [wires[role] for role in ("planner", "executor", "judge", "voice")] == [
        "anthropic",
        "chat",
        "responses",
        "anthropic",
    ]
    assert not server.refusals
    assert "<untrusted>\nAttached words" in roles.prompt("executor").partition("# Request")[2]


@pytest.mark.xdist_group("crashes")
def test_a_command_that_ran_on_through_a_kill_is_judged_and_not_run_again(tmp_path):
    with Scene(tmp_path) as scene:
        shell = call("shell", command=SLOW_COMMAND)
        roles = Roles(planner=[plan("Run it", "Go on")], executor=[shell], judge=[FINAL])
        scene.model.script = roles
        scene.served.config |= GUARDED
        scene.served.write_config()
        scene.served.start()
        assert scene.post()
        eventually(lambda: scene.runs)
        scene.served.kill()
        (scene.workspace / "go").touch()
        scene.served.start()
        scene.telegram.wait_for("I did not finish this")
        assert len(scene.runs) == 1
        assert scene.runs[0] in roles.prompt("judge")
        assert "Not done: Go on" in scene.telegram.texts[-1]
        assert len(roles.shown["planner"]) == 1
