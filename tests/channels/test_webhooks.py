"""What the two webhooks store and answer, given API Gateway's events."""

import asyncio
import json
import subprocess
import sys
import time

import pytest

from hydrant.domain.inbox import Address, Message
from hydrant.sessions.inbox import MAX_PENDING
from tests.support.environment import clean_env

PRIVATE = "main:telegram:tg:1001"
CHANNEL = "main:discord:dc:3003"


def privately(answer):
    assert (answer.status, answer.body["type"], answer.body["data"]["flags"]) == (200, 4, 64)
    assert answer.body["data"]["allowed_mentions"] == {"parse": []}
    return answer.body["data"]["content"]


@pytest.mark.parametrize("encoded", [False, True])
async def test_a_message_is_stored_in_three_round_trips(door, telegram, discord, encoded):
    assert (await door.call(*telegram.update("héllo"), encoded=encoded)).status == 200
    assert (await door.call(*discord.ask("héllo"), encoded=encoded)).body == {"type": 5}
    assert door.trips == ["config", "get", "get", "write", "ring"] * 2  # the first three go out together
    (first,), (second,) = await door.items(PRIVATE), await door.items(CHANNEL)
    assert (first.text, first.sender) == ("héllo", "telegram:1001")
    assert first.reply_to == Address("telegram", "tg", "1001")
    assert (second.text, second.sender) == ("héllo", "discord:2002")
    assert second.reply_to.token in discord.interactions


async def test_a_redelivery_is_stored_once_and_rings_again(door, telegram, discord):
    for delivery, session in ((telegram.update("hello"), PRIVATE), (discord.ask("hello"), CHANNEL)):
        answers = await asyncio.gather(*(door.call(*delivery) for _ in range(3)))
        assert [answer.status for answer in answers] == [200] * 3
        assert len(await door.items(session)) == 1
        assert door.rung.count(session) == 3


async def test_concurrent_requests_keep_their_own_content(door, telegram):
    updates = [telegram.update(f"in {chat}", chat=chat) for chat in range(-30, 0)]
    strays = [door.call("/nowhere") for _ in updates]
    calls = [call for pair in zip(strays, (door.call(*one) for one in updates), strict=True) for call in pair]
    assert [answer.status for answer in await asyncio.gather(*calls)] == [404, 200] * 30
    for chat in range(-30, 0):
        assert [item.text for item in await door.items(f"main:telegram:tg:{chat}")] == [f"in {chat}"]


@pytest.mark.parametrize("secret", [None, "", "wrong", "é"])
async def test_a_wrong_telegram_secret_gets_401(door, telegram, secret):
    headers = {} if secret is None else {"x-telegram-bot-api-secret-token": secret}
    assert (await door.call(*telegram.update("hello")._replace(headers=headers))).status == 401
    assert not door.rung


async def test_a_wrong_or_stale_discord_signature_gets_401(door, discord):
    good = discord.ask("hello")
    wrong = [
        good._replace(headers={}),
        good._replace(body=good.body + b" "),
        good._replace(headers=good.headers | {"X-Signature-Timestamp": "1"}),
        *(
            good._replace(headers=good.headers | {"X-Signature-Ed25519": bad})
            for bad in ("zz", "00", "00" * 64)
        ),
        discord.ask("hello", at=time.time() - 600),
        discord.ask("hello", at=time.time() + 600),
    ]
    assert [(await door.call(*delivery)).status for delivery in wrong] == [401] * len(wrong)
    assert not door.rung


async def test_a_bot_answers_only_on_its_own_path(door, telegram, discord):
    for path in ("/telegram/other", "/telegram/dc", "/discord/tg"):
        assert (await door.call(*telegram.update("hello")._replace(path=path))).status == 404
    assert (await door.call(*discord.ping())).body == {"type": 1}


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"{}", b'{"x":' + b"[" * 100_000])
async def test_a_signed_body_that_is_no_update_gets_400(door, telegram, discord, body):
    assert [(await door.call(*chat.signed(body))).status for chat in (telegram, discord)] == [400, 400]


async def test_an_oversized_body_gets_413(door, telegram):
    assert (await door.call(*telegram.update("x" * 3_000_000))).status == 413


async def test_unusable_updates_and_strangers_get_200_and_reach_no_session(door, telegram):
    updates = [
        telegram.update("hello", user=666),
        telegram.update("hello", user=666, chat=1001),
        telegram.update("hello", kind="edited_message"),
        telegram.update("hello", kind="guest_message"),
        telegram.update("hello", chat=-5, user=1087968824),
        telegram.update("hello", chat=-5, user=777000),
        telegram.update("hello", chat=-5, sender_chat={"id": -5}),
        telegram.update(chat=-5, new_chat_members=[{"id": 7}]),
        telegram.update(["not text"]),
        telegram.signed(b'{"update_id": 1, "message": 7}'),
        telegram.signed(b'{"update_id": 2}'),
    ]
    assert [(await door.call(*update)).status for update in updates] == [200] * len(updates)
    assert not door.rung


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"photo": [{}], "caption": "what is this?"}, ["a photo", "what is this?"]),
        ({"voice": {}}, ["a voice message"]),
        ({"document": {}, "animation": {}}, ["an animation"]),
        ({"hologram": {}, "caption": "look"}, ["an attachment", "look"]),
    ],
)
async def test_what_is_not_text_is_described(door, telegram, fields, words):
    await door.call(*telegram.update(**fields))
    (item,) = await door.items(PRIVATE)
    assert all(word in item.text for word in words)


async def test_only_a_real_topic_is_a_session_of_its_own(door, telegram):
    for fields in ({"topic": 7}, {"message_thread_id": 66}, {"topic": 1}, {}):
        await door.call(*telegram.update("hello", chat=-5, **fields))
    assert door.rung == ["main:telegram:tg:-5:7"] + ["main:telegram:tg:-5"] * 3


async def test_discord_refuses_strangers_and_empty_prompts_in_private(door, discord):
    assert "owners" in privately(await door.call(*discord.ask("hello", user=666)))
    for delivery in (discord.ask("  "), discord.ask(7), discord.ask("hello", type=99)):
        assert "/ask" in privately(await door.call(*delivery))
    assert not door.rung


async def test_a_discord_dm_is_taken(door, discord):
    await door.call(*discord.ask("hello", guild=False, channel=9))
    assert door.rung == ["main:discord:dc:9"]


async def test_an_id_that_is_not_numeric_names_no_session(door, discord):
    body = json.loads(discord.ask("hello").body) | {"channel": {"id": "3003/1.0"}}
    assert (await door.call(*discord.signed(json.dumps(body).encode()))).status == 400
    assert not door.rung


async def test_a_storage_failure_makes_telegram_retry_and_tells_the_discord_user(door, telegram, discord):
    door.broken = True
    assert (await door.call(*telegram.update("hello"))).status == 503
    notice = privately(await door.call(*discord.ask("hello")))
    assert "Try again" in notice
    assert "hydrant-private" not in notice


async def test_a_full_inbox_makes_telegram_retry_and_tells_the_discord_user(door, telegram, discord):
    for session in (PRIVATE, CHANNEL):
        for number in range(MAX_PENDING):
            await door.inbox.send(session, Message(str(number), "hello", "terminal"))
    answer = await door.call(*telegram.update("hello"))
    assert (answer.status, answer.headers["Retry-After"]) == (429, "10")
    assert "waiting" in privately(await door.call(*discord.ask("hello")))


def test_the_webhooks_import_no_heavy_library():
    script = """
import asyncio, sys
from hydrant.channels.http import build_app
from hydrant.channels.ingress import Ingress
from hydrant.config.schema import Config, Published

async def published():
    return Published(config=Config())

class Table:
    async def get(self, key):
        return None

app = build_app(Ingress(published, Table(), None, None, None, None), "telegram", "discord")
for path in ("/telegram/tg", "/discord/dc"):
    event = {"rawPath": path, "requestContext": {"stage": "$default", "http": {"method": "POST"}}}
    assert "configured" in asyncio.run(app.handle(event, None))["body"]
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], env=clean_env(), text=True).split())
    assert "hydrant.channels.discord.routes" in loaded
    assert not loaded & {
        "anthropic",
        "openai",
        "telegram",
        "httpx",
        "httpx2",
        "pydantic",
        "hydrant.channels.api",
    }
