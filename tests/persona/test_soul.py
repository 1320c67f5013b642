from hydrant.agent.tools import Effect, Tool
from hydrant.domain import events as ev
from tests.support.agent import MODELS, context_and_text
from tests.support.doing import Doing

OTHER = "main:named:other"
FILE = {"agents": {"main": {"persona": "You are a butler."}, "twin": {}}}


async def read_page() -> str:
    """Read a page."""
    return "A page."


PAGE = [Tool(read_page, Effect.READS)]


async def test_a_persona_set_by_asking_beats_the_file_in_every_session_until_it_is_cleared(tmp_path):
    async with Doing(tmp_path, **FILE) as agent:

        async def system(session):
            await agent.say("Hello", session=session)
            return agent.model.requests[-1].system

        assert "butler" in await system(OTHER)
        assert "replaces the one in SOUL.md" in await agent.say(
            "Be one", ("set_persona", {"text": "A pirate."})
        )
        assert "butler" in agent.model.requests[-1].system, "a turn keeps its prefix"
        assert (await system(OTHER)).endswith("\n\nA pirate.")
        assert "pirate" not in await system("twin:named:other")
        assert (await agent.say("Who are you?", ("show_persona", {}))).endswith("A pirate.")
        await agent.say("Drop it", ("clear_persona", {}))
        assert "butler" in await system(OTHER)
        assert (await agent.say("/persona")).endswith("SOUL.md or the configuration.\n\nYou are a butler.")


async def test_a_message_that_waited_behind_the_change_gets_the_new_persona(tmp_path):
    agent = Doing(tmp_path)
    await agent.post("/persona set Line one.\nLine two.")
    await agent.post("Be a poet", ("set_persona", {"text": "A poet."}))
    last = await agent.post("Hello")
    async with agent:
        await agent.reply(last)
    first, _, third = (request.system for request in agent.model.requests)
    assert first.endswith("Line one.\nLine two.")
    assert third.endswith("A poet.")


async def test_only_an_owner_sees_or_changes_the_persona_and_bad_text_is_refused(tmp_path):
    async with Doing(tmp_path) as agent:
        for step in (("show_persona", {}), ("set_persona", {"text": "Mine."}), ("clear_persona", {})):
            assert "Only an owner" in await agent.say("Do it", step, who="bob", session=OTHER)
        assert "owners only" in await agent.say("/persona set Mine.", who="bob", session=OTHER)
        assert "the limit is 8,000" in await agent.say("/persona set " + "x" * 8001)
        assert "is empty" in await agent.say("Do it", ("set_persona", {"text": " \n"}))
        for wrong in ("/persona set", "/persona clear skies", "/persona a pirate"):
            assert await agent.say(wrong) == "Send /persona [set TEXT|clear]."
        assert "has no persona" in await agent.say("/persona")


async def test_zone_and_model_are_set_by_asking_as_their_commands_set_them(tmp_path):
    models = MODELS | {"big": {"provider": "openai", "model": "large"}}
    async with Doing(tmp_path, models=models, tiers={"primary": "main"}, timezone="Europe/Berlin") as agent:
        assert "Asia/Tokyo" in await agent.say("Move", ("chat_timezone", {"to": "tokyo"}))
        assert "now uses big" in await agent.say("Switch", ("chat_model", {"to": "big"}))
        assert "Asia/Tokyo" in context_and_text(agent.model.requests[-1])[0]
        assert (await agent.events(ev.ModelReplied))[-1].model == "large"
        assert "Model: big (large)" in await agent.say("How are you?", ("status", {}))
        assert "Europe/Berlin" in await agent.say("Back", ("chat_timezone", {"to": "default"}))
        assert "no time zone" in await agent.say("Move", ("chat_timezone", {"to": "Atlantis"}))
        assert await agent.say("Which?", ("chat_model", {})) == await agent.say("/models")
        assert not await agent.is_marked()

        refusal = await agent.say("Switch", ("chat_model", {"to": "big"}), who="bob", session=OTHER)
        assert "only an owner can choose it" in refusal
        by_person = ("usage", {"by": "person"})
        assert "Others could read" in await agent.say("Who spent?", by_person, shared=True, session=OTHER)
        assert "bob" in await agent.say("Who spent?", by_person)
        assert "owner" not in await agent.say("Who spent?", by_person, who="bob", session="main:named:bob")


async def test_after_outside_content_settings_are_shown_freely_and_set_only_with_approval(tmp_path):
    async with Doing(tmp_path, PAGE) as agent:
        assert "(UTC)" in await agent.say("Read", ("read_page", {}), ("chat_timezone", {}))
        turn, question = await agent.asked_to("Move", ("chat_timezone", {"to": "Tokyo"}))
        assert "I have read outside content" in question
        assert "(UTC)" in await agent.say("/timezone")
        await agent.say("/approve")
        assert "Asia/Tokyo" in (await agent.reply(turn)).text


async def test_a_sub_agent_cannot_change_the_chats_settings(tmp_path):
    async with Doing(tmp_path) as agent:
        steps = ("spawn_agent", {"task": "Move"}), ("chat_timezone", {"to": "Tokyo"})
        assert "cannot change the chat's settings" in await agent.say("Delegate", *steps)
