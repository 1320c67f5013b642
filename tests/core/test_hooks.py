from hydrant.agent.context import Call, Wait
from hydrant.agent.hooks import Remark, SendBack
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain import events as ev
from tests.support.agent import CHAT, Agent, calls, context_and_text, results, until


async def test_a_briefing_travels_in_the_newest_turn_only(tmp_path):
    async def briefing(moment):
        return f"About {moment.turn.request.text}"

    agent = Agent(tmp_path, lambda request: "ok")
    agent.runtime.registry.add_briefing(briefing)
    async with agent:
        await agent.ask("one")
        await agent.ask("two")
    first, second = agent.model.requests
    assert context_and_text(second)[0].endswith("About two")
    assert (second.system, second.messages[0]) == (first.system, first.messages[0])


async def test_an_answer_that_is_sent_back_is_not_sent(tmp_path):
    async def review(moment):
        return Remark("Unverified.") if moment.turn.sent_back else SendBack("Check it first.")

    answers = iter(["Done.", "Really done."])
    agent = Agent(tmp_path, lambda request: next(answers))
    agent.runtime.registry.add_review(review)
    async with agent:
        await agent.ask("go")
        assert [reply.text for reply in await agent.events(ev.Reply)] == ["Really done.\n\nUnverified."]
    assert "Check it first." in agent.model.requests[-1].messages[-1].text


async def test_a_tool_says_the_same_thing_once_in_a_turn(tmp_path):
    async def slow(call: Call) -> str:
        await call.tell("This takes a minute.")
        return "done"

    def script(request):
        return "ok" if results(request) else calls(("slow", {}), ("slow", {}))

    async with Agent(tmp_path, script, [Tool(slow, Effect.READS)]) as agent:
        await agent.send("go", CHAT)
        await until(lambda: len(agent.chat.texts) == 2)
    assert agent.chat.texts == ["This takes a minute.", "ok"]


async def test_the_policy_sees_a_refined_intent(tmp_path):
    async def look() -> str:
        return "ran"

    async def refine(services, session, request, intent):
        return Intent(Effect.OUTSIDE)

    def script(request):
        return results(request)[0] if results(request) else calls(("look", {}))

    tools = [Tool(look, Effect.READS, refine=refine)]
    async with Agent(tmp_path, script, tools, permissions={"mode": "readonly"}) as agent:
        assert "read-only" in (await agent.ask("go")).text


async def test_a_call_that_still_waits_to_begin_is_judged_by_what_it_would_reach_now(tmp_path):
    effects = iter([Effect.WORKSPACE, Effect.OUTSIDE])

    async def run_code() -> Wait:
        return Wait("a sandbox", 60, poll=True)

    async def refine(services, session, request, intent):
        return Intent(next(effects, Effect.OUTSIDE))

    tools = [Tool(run_code, Effect.WORKSPACE, repeatable=True, refine=refine)]
    async with Agent(tmp_path, lambda request: calls(("run_code", {})), tools) as agent:
        await agent.send("go", CHAT)
        await until(lambda: agent.chat.parts)
    assert agent.chat.parts[0].reply.approval
