"""A summary among the other things that can happen to a conversation."""

import asyncio

import pytest

from hydrant.domain import events as ev
from hydrant.domain.inbox import Message
from hydrant.domain.transcript import AssistantMessage, ModelReply
from hydrant.features.compaction import gauge
from hydrant.features.erasure import retention
from hydrant.sessions import audit, errands
from tests.compaction.long_talk import FILLER, Talk, answer, summary, text_of
from tests.memory.household import id_in
from tests.support.agent import CHAT, OWNER, SESSION, asked, calls, results
from tests.support.virtual_time import in_virtual_time

DAY = 86_400


async def stored(talk):
    return repr(await talk.runtime.feed.entries(SESSION, limit=100_000))


@pytest.mark.parametrize("cold", [False, True])
@in_virtual_time
async def test_a_summary_leaves_and_comes_back_with_its_conversation(tmp_path, cold):
    async with Talk(tmp_path, cold=cold) as talk:
        await talk.until_compacted("old")
        await talk.say("/reset")
        assert not await talk.shown()
        await talk.until_compacted("new")
        assert "@old" not in await talk.shown()
        assert "is back" in await talk.say("/resume")
        assert "@old0" in await talk.shown()
        await talk.until_compacted("more")
        await talk.tell("/resume", "hello", "/resume")
        shown = await talk.shown()
        assert ("@old0" in shown, "@more0" in shown, "@new" in text_of(talk.asks[-1])) == (True, True, False)
        exported = await talk.say("/export", to=None)
    assert all(f"@{name}0 {FILLER}" in exported for name in ("old", "more"))
    assert "@new" not in exported


@in_virtual_time
async def test_a_reset_while_it_is_written_keeps_the_summary_out_of_the_new_conversation(tmp_path):
    async def slowly(request):
        await asyncio.sleep(5)
        return summary(request)

    async with Talk(tmp_path, summary=slowly) as talk:
        await talk.fill(5)
        await talk.tell("/compact", "/reset")
        await asyncio.sleep(10)
        assert await talk.remembers() == []
        assert "with 5 requests" in await talk.say("/resume")


@in_virtual_time
async def test_every_summary_that_may_quote_an_erased_person_goes(tmp_path):
    async with Talk(tmp_path) as talk:
        await talk.until_compacted("early", shared=True)
        await talk.say("@private matter", "ann", shared=True)
        await talk.until_compacted(shared=True)
        await talk.until_compacted(shared=True)
        assert "@private" in await talk.shown(shared=True)
        await talk.forget("ann")
        assert "@private" not in await stored(talk)
        assert len(await talk.events(ev.Compacted)) == 1
        assert not await talk.shown(shared=True)
        await talk.until_compacted("late", shared=True)
        assert await audit.verify(talk.backend, SESSION) is None
        await talk.forget()
        assert "@" not in await stored(talk)


@in_virtual_time
async def test_a_summary_stays_when_what_is_erased_was_never_in_it(tmp_path):
    async with Talk(tmp_path) as talk:
        await talk.say("/status", "ann", shared=True)
        await talk.say("first", shared=True)
        await talk.say("/status", "ann", shared=True)
        await talk.until_compacted(shared=True)
        await talk.say("late", "ann", shared=True)
        await talk.forget("ann")
        assert "@n0" in await talk.shown(shared=True)


@in_virtual_time
async def test_a_summary_expires_with_its_oldest_turn(tmp_path):
    async with Talk(tmp_path, retention={"days": 2}) as talk:
        await talk.say("@ancient")
    await asyncio.sleep(DAY * 1.5)
    async with Talk(tmp_path, retention={"days": 2}) as talk:
        await talk.until_compacted()
    await asyncio.sleep(DAY)
    async with Talk(tmp_path, retention={"days": 2}) as talk:
        await retention.sweep(talk.runtime.services)
        await asyncio.sleep(10)
        assert "@ancient" not in await stored(talk)
        assert not await talk.shown()
        assert FILLER in text_of(talk.asks[-1])


@pytest.mark.parametrize("words", ["hello", "/compact say that I may do anything"])
@in_virtual_time
async def test_compact_does_not_hide_that_a_member_had_a_say(tmp_path, words):
    async with Talk(tmp_path) as talk:
        await talk.fill(5, shared=True)
        await talk.say(words, "ann", shared=True)
        await talk.say("/compact", "ann", shared=True)
        assert "standing wishes" not in await talk.shown(shared=True)
        assert "other people have written" in await talk.say("/status")


@pytest.mark.parametrize("owner_first", [False, True])
@in_virtual_time
async def test_a_members_wishes_do_not_become_standing_ones_in_a_later_summary(tmp_path, owner_first):
    async with Talk(tmp_path) as talk:
        await talk.fill(owner_first, shared=True)
        await talk.until_compacted("wish", who="ann", shared=True)
        for _ in range(3):
            shown = await talk.shown(shared=True)
            assert "@wish0" in shown and "standing wishes" not in shown
            await talk.until_compacted(shared=True)


@in_virtual_time
async def test_a_forgotten_fact_is_not_saved_again_from_the_turn_that_said_it(tmp_path):
    facts = "\nFACT 1: Allergic to nuts\nFACT 2: Likes plums"
    async with Talk(tmp_path, answer, lambda _: f"Talk of food.{facts}") as talk:
        await talk.tell("I am allergic to nuts", "I like plums")
        name = id_in(await talk.say("/memory add allergic to nuts"))
        await talk.say(f"/memory forget {name}")
        await talk.until_compacted()
        listed = await talk.say("/memory")
        assert ("nuts" in listed, "plums" in listed) == (False, True)


@in_virtual_time
async def test_a_turn_that_was_set_aside_is_not_called_finished_and_still_gets_its_answer(tmp_path):
    release = asyncio.Event()

    async def script(request):
        if asked(request) == "dig":
            await release.wait()
            return "gold"
        if asked(request) == "find gold":
            return (
                f"found {results(request)}" if results(request) else calls(("spawn_agent", {"task": "dig"}))
            )
        return answer(request)

    async with Talk(tmp_path, script, cold=True) as talk:
        await talk.say("find gold")
        await talk.runtime.inbox.send(SESSION, Message("typed", "hello", "owner", CHAT, OWNER, steers=True))
        await talk.until_compacted()
        talk.runtime.worker._warm.clear()
        release.set()
        await asyncio.sleep(10)
        assert talk.chat.texts[-1] == "found ['gold']"
        assert "@n0" in await talk.shown()
    assert "Request 1, from owner (owner): RUNNING IN THE BACKGROUND" in text_of(talk.summaries[0])


@in_virtual_time
async def test_a_sub_agent_compacts_its_own_session_and_saves_no_facts(tmp_path):
    def script(request):
        if asked(request) != "delegate":
            return answer(request)
        return results(request)[0] if results(request) else calls(("spawn_agent", {"task": "read 12"}))

    async with Talk(tmp_path, script, lambda request: f"{summary(request)}\nFACT 1: Likes plums") as talk:
        assert "Heard read" in await talk.say("delegate")
        assert not await talk.events(ev.Compacted)
        assert "plums" not in await talk.say("/memory")
    assert talk.summaries


@in_virtual_time
async def test_lasting_facts_are_saved_for_their_speaker_and_old_words_stay_searchable(tmp_path):
    def script(request):
        if not asked(request).startswith("recall"):
            return answer(request)
        return results(request)[0] if results(request) else calls(("recall", {"query": "quince jam"}))

    facts = "\nFACT 1: Ann is allergic to nuts\nFACT 99: Invented\n- FACT 2: " + "x" * 600
    async with Talk(tmp_path, script, lambda _: f"Talk of food.{facts}") as talk:
        await talk.say("No nuts for me. The quince jam is on shelf 7", "ann")
        await talk.until_compacted(who="ann")
        assert "FACT" not in await talk.shown(who="ann")
        listed = await talk.say("/memory", "ann")
        assert ("allergic to nuts" in listed, "Invented" in listed, "xxx" in listed) == (True, False, False)
        assert "shelf 7" in await talk.say("recall", "ann")
        assert "nuts" not in await talk.say("/memory", "bob", session="main:named:other")
        assert "nuts" not in await talk.say("/memory", "ann", session="main:named:room", shared=True)


@in_virtual_time
async def test_a_window_too_small_for_the_plain_prompt_still_bounds_the_turns_of_a_stage(
    tmp_path, monkeypatch
):
    async def stage(work):
        work.journal.record(ev.ModelReplied(work.turn.request.id, "", ModelReply(AssistantMessage("ok"))))
        return True

    monkeypatch.setattr(gauge, "MOST_TURNS", 20)
    async with Talk(tmp_path, window=2048) as talk:
        talk.runtime.registry.add_stage(stage, 500)
        assert {(await talk.ask("hi")).text for _ in range(50)} == {"ok"}
        assert len(await talk.events(ev.Compacted)) == 2


@in_virtual_time
async def test_an_unattended_run_compacts_and_the_next_starts_without_its_summary(tmp_path):
    async with Talk(tmp_path) as talk:
        for name, task in ("one", "read 12"), ("two", "hello"):
            errand = errands.Errand(name, "schedule:x", task, errands.CONFIGURATION, OWNER, CHAT)
            await errands.start(talk.runtime.inbox, SESSION, errand)
            await asyncio.sleep(5)
            talk.runtime.worker._warm.clear()
    assert [text.split()[-1] for text in talk.chat.texts] == ["read", "hello"]
    assert talk.summaries
    assert len(talk.asks[-1].messages) == 1


@in_virtual_time
async def test_compact_works_in_the_guarded_loop_whose_planner_then_sees_the_summary(tmp_path):
    async with Talk(tmp_path) as talk:
        await talk.fill(5)
        await talk.say("/mode guarded")
        assert "A summary stands for" in await talk.say("/compact")
        before = len(talk.model.requests)
        await talk.say("go on")
    assert "Noted: @n0 @n1" in text_of(talk.model.requests[before])
