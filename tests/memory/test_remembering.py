import json

import pytest

from hydrant.domain.errors import BackendError, HydrantError
from hydrant.domain.inbox import Message
from hydrant.memories.audience import Audience
from hydrant.memories.drafts import Draft
from hydrant.memories.store import Memories, remember
from hydrant.retrieval.index import Index
from tests.memory.household import ALICE, BOB, GROUP, HERS, Household, id_in
from tests.support.agent import MODELS

OTHER = "main:named:other"


async def kept(home, session=HERS):
    lines = (await home.say("/memory", session)).splitlines()
    return [line.partition(". ")[2] for line in lines if line[:1].isdigit()]


async def test_a_note_comes_back_with_its_date_and_twice_is_once(home):
    first = await home.call("remember", text="The spare key is under the blue pot")
    again = await home.call("remember", text="the spare key is  under the blue pot.")
    assert id_in(first) == id_in(again)
    assert len(await kept(home)) == 1
    assert "blue pot. (private, 20" in await home.call("recall", OTHER, query="where are the keys?")
    assert "Alice · by remember" in await home.say("/memory")


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ({"key": "Home town", "text": "Graz"}, {"key": "home_town", "text": "Linz"}, ["home_town: Linz"]),
        (
            {"text": "my locker is 4821"},
            {"text": "User's locker number is 77"},
            ["User's locker number is 77"],
        ),
        ({"key": "my locker", "text": "4821"}, {"text": "My locker is 77"}, ["My locker is 77"]),
        (
            {"key": "daughter", "text": "Anna"},
            {"text": "My daughter is 5"},
            ["My daughter is 5", "daughter: Anna"],
        ),
        (
            {"text": "My phone number is 0664123"},
            {"key": "phone", "text": "Pixel 8"},
            ["phone: Pixel 8", "My phone number is 0664123"],
        ),
        (
            {"text": "My sister is Anna"},
            {"text": "My sister is a doctor"},
            ["My sister is a doctor", "My sister is Anna"],
        ),
        (
            {"subject": "Anna", "relation": "works at", "text": "Acme"},
            {"subject": "anna", "relation": "works at", "text": "Initech"},
            ["anna works at Initech"],
        ),
        (
            {"subject": "Anna", "relation": "speaks", "text": "Czech", "many": True},
            {"subject": "Anna", "relation": "speaks", "text": "Welsh"},
            ["Anna speaks Welsh", "Anna speaks Czech"],
        ),
    ],
)
async def test_the_newer_replaces_the_older_only_where_there_is_one_value(home, old, new, left):
    await home.call("remember", **old)
    assert ("It replaces" in await home.call("remember", **new)) == (len(left) == 1)
    assert await kept(home) == left


async def test_two_peoples_own_numbers_do_not_replace_each_other_in_a_group(home):
    await home.call("remember", GROUP, ALICE, text="my locker is 1")
    await home.call("remember", GROUP, BOB, "My locker is 2", text="my locker is 2")
    await home.call(
        "remember", GROUP, ALICE, "I live in Graz", subject="me", relation="lives in", text="Graz"
    )
    await home.call("remember", GROUP, BOB, "I live in Linz", subject="I", relation="lives in", text="Linz")
    assert await kept(home, GROUP) == [
        "Bob lives in Linz",
        "Alice lives in Graz",
        "my locker is 2",
        "my locker is 1",
    ]


async def test_a_key_that_says_my_is_each_speakers_own_in_a_group(home):
    for sender, town in ((ALICE, "Graz"), (BOB, "Linz"), (BOB, "Wels")):
        await home.call("remember", GROUP, sender, f"My town: {town}", key="my town", text=town)
    assert await kept(home, GROUP) == ["my town: Wels", "my town: Graz"]


async def test_recall_follows_a_link_one_hop(home):
    for fact in ("Anna | works at | Acme", "Acme | lies in | Oslo", "Oslo | belongs to | Norway"):
        await home.say(f"/memory add {fact}")
    found = await home.call("recall", query="Anna")
    assert "Acme lies in Oslo" in found
    assert "Norway" not in found


async def test_a_memory_is_corrected_and_forgotten_with_the_turns_that_said_it(home):
    name = id_in(await home.call("remember", said="My bike lock is 4821", key="bike lock", text="4821"))
    await home.call("correct_memory", id=name, text="9900")
    assert await kept(home) == ["bike lock: 9900"]
    await home.say("So the bike lock is 9900 now")
    await home.say("The bike is red")
    assert "Forgotten" in await home.call("forget_memory", said="Forget 9900", id=f"[{name}]")
    found = await home.call("recall", query="bike lock 9900")
    assert "9900" not in found
    assert "The bike is red" in found
    assert "There is no memory" in await home.call("forget_memory", id=name)


async def test_a_repeated_call_does_not_undo_a_newer_value(home):
    memories = Memories(home.runtime.services, Audience.of(HERS, Message("m", "", ALICE)))
    for text, at in (("old", 10), ("new", 20), ("old", 10)):
        await memories.add(Draft(text, "state"), "test", at=at)
    assert await kept(home) == ["state: new"]


async def test_what_is_unfit_is_refused_with_its_cause(tmp_path):
    key = "model-5b0e77c1-memory"
    settings = {"memory": {"entries": 2}, "models": {"main": MODELS["main"] | {"api_key": key}}}
    async with Household(tmp_path, **settings) as home:
        for arguments, cause in (
            ({"text": " \n"}, "empty"),
            ({"text": "x" * 2001}, "up to 2,000 characters"),
            ({"text": "x", "key": "k" * 81}, "up to 80 characters"),
            ({"text": "x", "subject": "Anna"}, "both a subject and a relation"),
            ({"text": f"The key is {key}"}, "holds a secret"),
            ({"text": "x", "key": "ghp_" + "a1" * 18}, "holds a secret"),
        ):
            assert cause in await home.call("remember", **arguments)
        assert "holds a secret" in await home.say(f"/memory add {key}")
        await home.say("/memory add a = 1")
        await home.say("/memory add 柜子在二楼")
        assert "full, at 2 entries" in await home.say("/memory add c = 3")
        assert "replaces" in await home.say("/memory add a = 4")
        assert "柜子在二楼" in await home.context("我的柜子在哪里", OTHER)


async def test_summaries_and_matches_travel_once_and_again_when_they_change(home):
    for text in ("language = Welsh", "The boiler is serviced by Hanna", "The cat hates thunder"):
        await home.say(f"/memory add {text}")
    context = await home.context("Who services the boiler?")
    assert ("language: Welsh" in context, "Hanna" in context, "thunder" in context) == (True, True, False)
    assert "memory" not in await home.context("And the boiler again?")
    for language in ("Czech", "Welsh"):
        await home.say(f"/memory add language = {language}", OTHER)
        assert f"language: {language}" in await home.context("Hello")
    await home.call("remember", key="shoe size", text="38")
    assert "shoe" not in await home.context("What is my shoe size?")
    await home.say("/reset")
    assert "shoe size: 38" in await home.context("Hello")
    assert not await home.is_marked()


async def test_what_travels_keeps_to_its_budget(tmp_path):
    async with Household(tmp_path, memory={"tokens": 100}) as home:
        for n in range(12):
            await home.say(f"/memory add plant {n} = waters on day {n}")
        block = (await home.context("When is a plant watered?")).partition("From your memory")
        assert 100 < len("".join(block[1:]).encode()) <= 300
        await home.say("Hello")
        assert "plant" not in await home.context("Hello")


async def test_a_failing_search_does_not_cost_the_turn(home, monkeypatch):
    async def fails(*_, **__):
        raise BackendError("The table is down.")

    await home.say("/memory add language = Welsh")
    monkeypatch.setattr(Index, "search_in", fails)
    monkeypatch.setattr(Index, "put", fails)
    assert "could not be read" in await home.context("Hello")
    assert (await home.say("Hello")).startswith("Noted")


async def test_the_command_pages_shows_edits_and_explains_itself(home):
    assert "nothing here yet" in await home.say("/memory")
    for n in range(11):
        await home.say(f"/memory add Shelf {n} holds jam")
    first = await home.reply(await home.write("/memory"), HERS)
    assert [(b.label, b.command) for b in first.buttons] == [("Older", "/memory page 2")]
    last = await home.say("/memory page 2")
    assert "1. Shelf 0 holds jam" in last
    name = id_in(await home.say(f"/memory edit {id_in(last)} Shelf 0 holds honey"))
    found = await home.reply(await home.write("/memory search honey"), HERS)
    shown = await home.reply(await home.write(found.buttons[0].command), HERS)
    assert shown.buttons[0].command == f"/memory forget {name}"
    assert await home.say(shown.buttons[0].command) == "Forgotten."
    assert "Memories: 10," in await home.say("/memory")
    for wrong, cause in (
        ("page 2", "from 1 to 1"),
        ("page ²", "Send /memory"),
        ("add", "Send /memory"),
        ("show \ud800", "no memory"),
    ):
        assert cause in await home.say(f"/memory {wrong}")


async def test_what_no_call_asked_for_keeps_to_the_policy(home):
    services, request = home.runtime.services, Message("m", "", ALICE)
    await remember(services, HERS, request, Draft("Graz", "town"), "compaction")
    for unfit in (Message("m", "", ALICE, untrusted=True), Message("m", "", ALICE, dry_run=True)):
        with pytest.raises(HydrantError):
            await remember(services, HERS, unfit, Draft("Linz", "town"), "compaction")
    assert await kept(home) == ["town: Graz"]


async def test_a_sub_agent_recalls_for_its_asker_and_its_own_turns_stay_out(home):
    await home.say("/memory add The zebra is called Pia")
    task = json.dumps(["recall", {"query": "zebra"}])
    assert "Pia" in await home.call("spawn_agent", task=task)
    assert "query" not in await home.say("/memory search recall query")
