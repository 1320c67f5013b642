"""Telegram's clients cut a long paste into several messages."""

import json

import pytest

from hydrant.domain.inbox import Command, Message

PRIVATE = "main:telegram:tg:1001"
ARGUMENTS = [f"--folder=/data/{number}" for number in range(330)]
PASTE = json.dumps(
    {"mcpServers": {"a": {"command": "x", "args": ARGUMENTS, "env": {"DB": "hunter22"}}}}, indent=1
)


def parts_of(text):
    return [text[at : at + 4090] for at in range(0, len(text), 4090)]


@pytest.mark.parametrize("opening", ["/mcp add ", "Please set this up: "])
async def test_no_part_of_a_cut_paste_is_kept_or_left_in_the_chat(door, telegram, opening):
    parts = parts_of(opening + PASTE)
    for at, part in enumerate(parts):
        assert (await door.call(*telegram.update(part, date=100 + 10 * at))).body["method"] == "deleteMessage"
    items = await door.items(PRIVATE)
    assert len(items) == 3 and all(isinstance(each, Command) for each in items)
    assert "hunter22" not in str(items) and "`hydrant mcp add`" in str(items)

    await door.call(*telegram.update("why?", date=121))
    await door.call(*telegram.update("and what is {}?", date=200))
    assert sum(isinstance(each, Message) for each in await door.items(PRIVATE)) == 2


async def test_a_strangers_paste_costs_nobody_in_a_group_a_message(door, telegram):
    await door.call(*telegram.update("hello", chat=-5))
    await door.call(*telegram.update(parts_of(f"/mcp add {PASTE}")[0], chat=-5, user=4242))
    await door.call(*telegram.update("what is {}?", chat=-5))
    assert [type(each) for each in await door.items("main:telegram:tg:-5")] == [Message] * 2


async def test_other_long_json_goes_on(door, telegram):
    for part in parts_of(PASTE.replace("mcpServers", "jobs")):
        await door.call(*telegram.update(part))
    assert [type(each) for each in await door.items(PRIVATE)] == [Message] * 3


async def test_the_short_end_of_a_cut_secret_is_not_kept(door, telegram):
    for part in parts_of("/secret set KEY " + "QUJD" * 1030):
        assert (await door.call(*telegram.update(part))).body["method"] == "deleteMessage"
    assert "QUJD" not in str(await door.items(PRIVATE))
