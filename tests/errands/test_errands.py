import asyncio

import pytest

from hydrant.agent.tools import Effect, Tool
from hydrant.channels.api.keys import ApiKeys
from hydrant.domain import events as ev
from hydrant.domain.inbox import Command, Rights
from hydrant.domain.sessions import errand_session
from hydrant.domain.transcript import AssistantMessage, ModelReply, Usage
from hydrant.ports.channels import Refused
from hydrant.ports.models import ModelError
from hydrant.sessions import directory, errands, orders
from hydrant.sessions.errands import Errand
from hydrant.sessions.roster import Roster, stored_roster
from tests.support.agent import CHAT, OWNER, SESSION, Agent, asked, calls, context_and_text, results, until

SILENCE = calls(("use_tool", {"name": "stay_silent", "arguments": {}}))
RUNS = errand_session(SESSION, "schedule:news")


class Errands(Agent):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.outcomes = []

        async def note(services, session, alarm):
            self.outcomes.append(errands.outcome(alarm))

        self.runtime.registry.add_alarm("outcome", note)

    async def start(self, name, prompt="look", **fields):
        errand = Errand(name, "schedule:news", prompt, **{"to": CHAT, "notify": "outcome", **fields})
        return await errands.start(self.runtime.inbox, SESSION, errand)

    async def ended(self, name):
        await until(lambda: any(each.id == name for each in self.outcomes))
        return next(each for each in self.outcomes if each.id == name)

    async def run(self, name, prompt="look", **fields):
        await self.start(name, prompt, **fields)
        return await self.ended(name)

    async def command(self, name, text=""):
        await self.runtime.inbox.send(
            SESSION, Command(f"{name} {text}", text, "terminal", None, OWNER, name=name)
        )
        return (await self.reply(f"{name} {text}")).text

    async def everything(self, session):
        return repr(await self.runtime.feed.entries(session, limit=100_000))


async def test_the_same_id_runs_once_and_its_answer_joins_the_chats_history(tmp_path):
    listing = "\n".join(f"{n}. {'x' * 300} item-{n}" for n in range(1, 11))
    async with Errands(tmp_path, lambda request: listing if asked(request) == "look" else "ok") as agent:
        assert await agent.start("a", memo="m")
        assert not await agent.start("a")
        outcome = await agent.ended("a")
        await agent.ask("do the fifth one")
    assert (outcome.result, outcome.memo) == ("delivered", "m")
    assert agent.chat.texts[0].startswith("1. x")
    assert len(agent.model.requests) == 2
    assert listing in context_and_text(agent.model.requests[1])[0]


async def test_each_run_starts_with_an_empty_context(tmp_path):
    async with Errands(tmp_path, lambda request: "answer") as agent:
        await agent.ask("a private word")
        await agent.start("a", "first", data="outside")
        await agent.start("b", "second")
        await agent.run("c", "third")
    runs = agent.model.requests[1:]
    assert [len(request.messages) for request in runs] == [1, 1, 1]
    assert "private" not in repr(runs)
    assert "sub-agent" not in runs[0].messages[0].text
    assert "<untrusted>\noutside\n</untrusted>\nfirst" in runs[0].messages[0].text
    replies = [reply for reply in await agent_replies(tmp_path) if reply.source]
    assert [reply.untrusted for reply in replies] == [True, False, False]


async def agent_replies(home):
    async with Errands(home, None) as agent:
        return await agent.events(ev.Reply)


async def test_silence_is_a_tool_and_never_a_string(tmp_path):
    script = {"quiet": SILENCE, "loud": "all fine HEARTBEAT_OK thanks"}
    async with Errands(tmp_path, lambda request: script[asked(request)]) as agent:
        assert (await agent.run("a", "quiet", may_be_silent=True)).result == "silent"
        assert (len(agent.model.requests), agent.chat.texts) == (1, [])
        assert await agent.runtime.feed.entries(SESSION) == []
        assert (await agent.run("b", "loud", may_be_silent=True)).result == "delivered"
    assert agent.chat.texts == ["all fine HEARTBEAT_OK thanks"]


async def test_an_agent_with_few_tools_can_still_be_silent(tmp_path):
    async with Errands(tmp_path, lambda request: SILENCE, agents={"main": {"tools": {"allow": []}}}) as agent:
        assert (await agent.run("a", may_be_silent=True)).result == "silent"


async def test_a_person_always_gets_an_answer_as_does_an_errand_that_allows_no_silence(tmp_path):
    async with Errands(tmp_path, lambda request: (results(request) or [SILENCE])[0]) as agent:
        assert "needs an answer" in (await agent.ask("hello")).text
        await agent.run("a")
    assert "needs an answer" in agent.chat.texts[0]


async def test_a_run_is_shown_what_its_source_last_said(tmp_path):
    async with Errands(tmp_path, lambda request: "The disk is full.") as agent:
        await agent.run("a", recalls=True)
        await agent.run("b", recalls=True)
    assert ["The disk is full." in repr(each.messages) for each in agent.model.requests] == [False, True]


async def test_a_failure_is_a_notice_in_the_chat(tmp_path):
    def script(request):
        raise ModelError("denied", "401 bad key")

    async with Errands(tmp_path, script) as agent:
        outcome = await agent.run("a", title="the morning news")
    assert outcome.result == "failed"
    assert "401 bad key" in outcome.reason
    assert agent.chat.texts[0].startswith("The morning news failed: ")


async def test_a_run_has_its_own_tier_budget_and_cost(tmp_path):
    cheap = {"provider": "openai", "model": "cheap", "price": {"input": 1, "output": 2}}
    models = {"main": {"provider": "openai", "model": "dear"}, "cheap": cheap}
    reply = ModelReply(AssistantMessage("hi"), usage=Usage(1000, 500))
    tiers = {"primary": "main", "fast": "cheap"}
    async with Errands(tmp_path, lambda request: reply, models=models, tiers=tiers) as agent:
        paid = await agent.run("a", model="fast")
        refused = await agent.run("b", budget="100 tokens")
        unpriced = await agent.run("c")
    assert (paid.cost, paid.tokens, paid.spent) == (2000, 1500, "$0.0020")
    assert (refused.result, "the budget for one run" in refused.reason) == ("failed", True)
    assert unpriced.spent == "1,500 tokens"
    assert len(agent.model.requests) == 2


async def test_a_run_ends_at_its_time_limit(tmp_path):
    async with Errands(tmp_path, lambda request: asyncio.sleep(600)) as agent:
        assert "too long" in (await agent.run("a", seconds=1)).reason


async def test_an_answer_that_the_chat_refuses_is_told_to_an_owner(tmp_path):
    async with Errands(tmp_path, lambda request: "the news") as agent:
        agent.chat.faults = [Refused("bot was kicked")]
        outcome = await agent.run("a")
        (told,) = await agent.runtime.feed.entries("main:named:notices", wait=60)
    assert (outcome.result, outcome.reason) == ("undelivered", "bot was kicked")
    assert "bot was kicked" in told.event.text
    assert "the news" in told.event.text


async def test_a_run_uses_its_grants_and_asks_in_its_chat_for_more(tmp_path):
    done = []

    async def publish() -> str:
        """Publish."""
        done.append(1)
        return "published"

    def script(request):
        return (results(request) or [calls(("publish", {}))])[0]

    async with Errands(tmp_path, script, [Tool(publish, Effect.OUTSIDE, core=True)]) as agent:
        await agent.run("a", rights=Rights(grants=("tool:publish",)))
        await agent.start("b")
        await until(lambda: len(agent.chat.parts) == 2)
        assert done == [1]
        assert "This is for schedule news." in agent.chat.texts[1]
        await agent.command("approve", agent.chat.parts[1].reply.approval)
        assert (await agent.ended("b")).result == "delivered"
    assert done == [1, 1]


async def test_a_run_sends_files_and_delegates(tmp_path):
    def script(request):
        if asked(request) == "child":
            return "from the child"
        steps = [
            calls(("write_file", {"path": "a.txt", "content": "hi"})),
            calls(("send_file", {"path": "a.txt"})),
            calls(("spawn_agent", {"task": "child"})),
        ]
        taken = len(request.messages) // 2
        return steps[taken] if taken < len(steps) else results(request)[0]

    async with Errands(tmp_path, script) as agent:
        await agent.run("a")
    assert [part.data for part in agent.chat.parts if part.file] == [b"hi"]
    assert "from the child" in agent.chat.texts[-1]


async def test_stop_in_the_chat_ends_running_and_waiting_runs(tmp_path):
    async with Errands(tmp_path, lambda request: asyncio.sleep(600)) as agent:
        await agent.start("a")
        await agent.start("b")
        await until(lambda: agent.model.requests)
        assert await agent.command("stop") == "Stopping."
        assert [(await agent.ended(name)).result for name in "ab"] == ["stopped", "stopped"]
    assert len(agent.model.requests) == 1


@pytest.mark.parametrize(
    ("sender", "rights", "later"),
    [
        ("telegram:7", Rights(), Roster()),
        ("telegram:8", Rights("owner"), Roster(members=("telegram:8",))),
        ("discord:9", Rights(groups=("discord:role:5",)), Roster(groups=("discord:role:6",))),
        ("api:ci", Rights(), Roster()),
    ],
)
async def test_a_run_does_not_outlive_its_senders_rights(tmp_path, sender, rights, later):
    before = Roster(owners=("telegram:8",), members=("telegram:7",), groups=("discord:role:5",))
    async with Errands(tmp_path, lambda request: "done") as agent:
        roster, keys = stored_roster(agent.backend.table), ApiKeys(agent.backend.table)
        await roster.change(lambda _: before)
        await keys.create("ci")
        assert (await agent.run("a", sender=sender, rights=rights)).result == "delivered"
        await roster.change(lambda _: later)
        await keys.remove("ci")
        assert (await agent.run("b", sender=sender, rights=rights)).result == "revoked"
    assert len(agent.model.requests) == 1
    assert agent.chat.texts[1].startswith("Schedule news did not run: ")


async def test_runs_of_one_source_share_one_listed_session(tmp_path):
    async with Errands(tmp_path, lambda request: "done") as agent:
        for name in "abc":
            await agent.run(name)
        assert [each async for each in directory.sessions(agent.backend.table)] == [SESSION, RUNS]


@pytest.mark.parametrize("whole", [True, False])
async def test_erasure_reaches_runs_and_their_answers(tmp_path, whole):
    from hydrant.features.erasure import forgetting

    async with Errands(tmp_path, lambda request: "ok" if asked(request) == "hi" else "a marmot") as agent:
        await stored_roster(agent.backend.table).change(lambda _: Roster(members=("telegram:7",)))
        await agent.run("a", "find the marmot", sender="telegram:7", recalls=True)
        await agent.ask("hi")
        people = frozenset(["telegram:7"])
        plan = await forgetting.plan_for(agent.backend, people)
        assert (plan.shared, plan.whole) == ([SESSION], [RUNS])
        for session in [SESSION] if whole else [SESSION, RUNS]:
            order = orders.Order("session" if whole else "person", "terminal", people)
            await orders.place(agent.backend, session, order)
            await agent.runtime.worker.erase(session)
        assert "marmot" not in await agent.everything(SESSION) + await agent.everything(RUNS)
        await agent.run("b", "again", recalls=True)
    assert "marmot" not in repr(agent.model.requests[-1])
