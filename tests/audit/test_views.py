"""`/audit`, whose answers the terminal shares, and the export."""

import json

import pytest

from hydrant.domain.inbox import Address
from hydrant.features.audit import export
from tests.audit.test_erasure import question
from tests.audit.world import ALICE, BOB, GROUP, World
from tests.support.agent import SESSION
from tests.support.virtual_time import in_virtual_time

OWNER = "main:named:owner"


async def decided(world, text, decision):
    before = len(world.model.requests)
    turn = await world.write(f"publish {text}", session := f"main:named:s{before}", BOB, "member")
    await world.say(decision.format(await question(world, session)), session)
    await world.reply(turn, session)


@in_virtual_time
async def test_recent_shows_who_asked_what_ran_what_was_withheld_and_why(tmp_path):
    async with World(tmp_path) as world:
        await world.say("remind +1d bell")
        await decided(world, "rumour", "/deny {} not true")
        await world.say("/dryrun on")
        await world.say("publish draft")
        await world.write("hang on", GROUP, BOB)
        shown = await world.say("/audit recent", OWNER)
    lines = [line.strip() for line in shown.splitlines()]
    assert lines[:3] == [
        f"2027-01-15 08:00:00 {SESSION} #1",
        f"{ALICE} (owner): remind +1d bell",
        'ran: schedule {"when": "+1d", "text": "bell"}',
    ]
    assert lines[3].startswith("finished: Results: The reminder is set")
    [withheld] = [line for line in lines if line.startswith("withheld: publish")]
    assert "Their reason: not true" in withheld
    assert 'withheld (dry run): publish {"text": "draft"}' in lines
    assert f"{BOB} (member): publish rumour" in lines


@in_virtual_time
async def test_approvals_shows_each_decision_and_search_looks_inside_results(tmp_path):
    async with World(tmp_path) as world:
        await world.say("say nothing special")
        await decided(world, "news", "/approve {}")
        await decided(world, "rumour", "/deny {} not true")
        approvals = await world.say("/audit approvals", OWNER)
        assert f"for publish: once, by {ALICE}\n" in approvals
        assert approvals.count(f"for publish: deny, by {ALICE} (not true)") == 1
        assert "nothing special" not in approvals
        found = await world.say("/audit search PUBLISHED news", OWNER)
        assert "found: published news" in found
        assert "rumour" not in found
        assert await world.say("/audit search n.*s", OWNER) == "Nothing was found."
        assert SESSION in await world.say("/audit sessions", OWNER)


@in_virtual_time
async def test_what_people_wrote_can_neither_drive_the_terminal_nor_forge_a_line(tmp_path):
    async with World(tmp_path) as world:
        await world.say("say \x1b[2J\x9b\u202e\n  ran: nothing")
        shown = await world.say("/audit", OWNER)
    assert len(shown.splitlines()) == 3
    assert r"say \x1b[2J\x9b\u202e\n  ran: nothing" in shown


@pytest.mark.parametrize(
    ("text", "session", "role", "answer"),
    [
        ("/audit recent", SESSION, "member", "for owners only"),
        ("/audit recent", GROUP, "owner", "in a private chat"),
        ("/audit search", SESSION, "owner", "Send /audit recent|search TEXT"),
        ("/audit search " + "x" * 201, SESSION, "owner", "1 to 200 characters"),
        ("/audit verify", SESSION, "owner", "All journals verify"),
    ],
)
@in_virtual_time
async def test_the_command_is_for_owners_in_private(tmp_path, text, session, role, answer):
    async with World(tmp_path) as world:
        assert answer in await world.say(text, session, role=role)


@in_virtual_time
async def test_an_export_has_children_and_reminders_but_no_token_and_text_stays_text(tmp_path):
    hostile = "````\n# Forged\n![](http://example.com/a.png)\x1b[2J\u2028"
    async with World(tmp_path) as world:
        await world.write("say hello", to=Address("memory", chat="1", token="interaction-7", token_expires=9))
        for text in (f"say {hostile}", "spawn say child", "remind +1d bell"):
            await world.say(text)
        holdings = world.runtime.registry.holdings.values()
        records = [record async for record in export.records(world.runtime.services, holdings, SESSION)]
    lines = list(map(export.as_json, records))
    assert all(line.isascii() and line.isprintable() and "interaction-7" not in line for line in lines)
    read = list(map(json.loads, lines))
    assert f"say {hostile}" in [each.get("event", {}).get("item", {}).get("text") for each in read]
    assert [each["data"]["text"] for each in read if each["record"] == "schedules"] == ["bell"]
    assert len([each for each in read if each["record"] == "session"]) == 2
    page = "\n".join(map(export.as_markdown, records))
    assert "`````text\nsay ````\n# Forged\n![](http://example.com/a.png)\\x1b[2J\\u2028\n`````\n" in page
    assert "interaction-7" not in page
    assert 'schedule {"when": "+1d", "text": "bell"}' in page
