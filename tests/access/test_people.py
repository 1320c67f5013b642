"""Owners, members and strangers, as the chats show it."""

import asyncio
import re
import time

import pytest
from msgspec.structs import replace

from hydrant.domain.errors import HydrantError
from hydrant.features.access import claims, people
from hydrant.features.access.codes import PAIRING, digest
from hydrant.sessions.roster import MAX_ENTRIES, stored_roster


def told(house, delivery):
    answer = house.deliver(delivery)
    return answer.get("text") or answer.get("data", {}).get("content", "")


def link_code(house, **who):
    return re.search(r"/link (\w{16})$", told(house, house.telegram.update("/link", **who)))[1]


@pytest.mark.parametrize("form", ["/claim {}", "/start {}", "/claim `{}` ", "{}"])
def test_a_code_makes_one_owner_and_is_never_stored(unstarted, form):
    house = unstarted.start(owners=[])
    code = house.run(claims.open_claim(house.table))
    assert "hydrant access claim" in told(house, house.telegram.update("/claim WRONG", user=7))
    assert "You are an owner" in house.tell(form.format(code.lower()), user=7)
    assert house.tell("/whoami", user=7) == "owner telegram:7 alone"
    assert not house.hears(house.discord.command("claim", code, user=8))
    assert not house.holds(code) and not house.holds(code.lower())
    assert not house.agent.model.requests


def test_of_many_who_claim_at_once_one_wins(house, monkeypatch):
    hashed, read = digest(house.run(claims.open_claim(house.table))), house.table.get

    async def slow_read(key):
        row = await read(key)
        await asyncio.sleep(0.01)
        return row

    async def race():
        tries = (claims.redeem(house.table, hashed, f"telegram:{user}") for user in range(1, 9))
        return await asyncio.gather(*tries, return_exceptions=True)

    monkeypatch.setattr(house.table, "get", slow_read)
    assert sum(isinstance(outcome, HydrantError) for outcome in house.run(race())) == 7
    assert len(house.run(stored_roster(house.table).read()).owners) == 1


def test_an_expired_code_or_a_stored_digest_claims_nothing(house):
    code = house.run(claims.open_claim(house.table))
    assert not house.hears(house.telegram.update(f"/claim {digest(code)}", user=7))
    house.run(stored_roster(house.table).change(lambda old: replace(old, claim_until=int(time.time()))))
    assert not house.hears(house.telegram.update(f"/claim {code}", user=7))


def test_a_code_that_is_sent_through_the_api_stops_working(house):
    claim, link, request = house.run(claims.open_claim(house.table)), link_code(house), house.key("script")
    for text in (f"/claim {claim}", f"/link {link}"):
        assert request("/v1/sessions/a/messages", {"text": text, "wait": 20}).json()["ending"] == "failed"
        assert not house.hears(house.telegram.update(text, user=7))


def test_a_stranger_gets_one_pairing_code_in_private_and_an_owner_accepts_it(house):
    telegram = house.telegram
    assert not told(house, telegram.update("my private words", user=7, chat=-5))
    offer = telegram.deliver(telegram.update("my private words", user=7), house.url)["text"]
    assert not told(house, telegram.update("my private words", user=7))
    assert not house.stored() and not house.holds("private words") and not house.agent.model.requests
    command = offer.splitlines()[-1]
    assert house.tell(command) == "Added: telegram:7."
    assert house.tell("hello", user=7) == "Heard: hello"
    assert "owners only" in house.tell("/whitelist add 8", user=7)
    assert house.tell("/whitelist remove 7") == "Removed: telegram:7."
    assert not house.hears(telegram.update("hello", user=7))
    assert "not an open pairing code" in house.tell(command)


def test_a_crowd_of_strangers_gets_a_bounded_number_of_codes(house):
    answers = [house.deliver(house.discord.ask("hello", user=user)) for user in range(1, 41)]
    assert {(answer["type"], answer["data"]["flags"]) for answer in answers} == {(4, 64)}
    assert sum("/whitelist add" in answer["data"]["content"] for answer in answers) == PAIRING.per_hour
    assert len(house.run(house.table.query("codes"))) == 1 and not house.stored()


@pytest.mark.parametrize(
    ("typed", "listed"),
    [
        ("Telegram: 123, discord:4", "Members: telegram:123, discord:4"),
        ("123", "Members: telegram:123"),
        ("<@4><@!5>", "Members: discord:4, discord:5"),
        ("<@&6> <#7> role:8", "Groups and roles: discord:role:6, discord:channel:7, discord:role:8"),
        ("-100123", "Groups and roles: telegram:-100123"),
    ],
)
def test_the_whitelist_takes_what_people_paste(house, typed, listed):
    house.tell(f"/whitelist add {typed}")
    assert listed in house.tell("/whitelist list").splitlines()


def test_the_whitelist_says_why_it_refuses(house):
    refusals = {
        "add 5 telegram:1087968824": "many different senders",
        "add @somebody": "pairing code",
        "add here": "Send it in one",
        "add": "Name from 1",
        "remove telegram:1001": "hydrant.yaml",
        "remove 5": "not on the whitelist",
        "banish 5": "Send /whitelist",
    }
    for text, cause in refusals.items():
        assert cause in house.tell(f"/whitelist {text}")
    assert "private chat" in house.tell("/whitelist list", chat=-5)
    full = tuple(f"discord:{n}" for n in range(MAX_ENTRIES))
    house.run(stored_roster(house.table).change(lambda old: replace(old, members=full)))
    assert "is full" in house.tell("/whitelist add 5")


def test_a_listed_group_makes_members_only_there(house):
    house.tell("/whitelist add here", chat=-5, topic=3)
    assert house.tell("/whoami", user=7, chat=-5) == "member telegram:7 shared"
    for where in ({"user": 7}, {"user": 7, "chat": -6}, {"user": 1087968824, "chat": -5}):
        assert not house.hears(house.telegram.update("hello", **where))


def test_a_discord_role_or_channel_makes_members(house):
    house.slash("whitelist", "add <@&6> here")
    assert house.slash("whoami", user=7) == "member discord:7 shared"
    assert house.slash("whoami", user=7, channel=9, roles=[6]) == "member discord:7 shared"
    assert not house.hears(house.discord.ask("hello", user=7, channel=9, roles=[5]))
    assert not house.hears(house.discord.ask("hello", user=7, channel=9, guild=False))


def test_in_a_group_it_answers_only_when_addressed(house):
    house.run(stored_roster(house.table).change(lambda old: replace(old, usernames={"tg": "LoopbackBot"})))
    me, other = dict(house.telegram.me), {"id": 9, "is_bot": True, "username": "OtherBot"}

    def hears(text, quoted=None):
        return house.hears(house.telegram.update(text, chat=-5, reply_to_message=quoted))

    for text in ("/help", "/help@loopbackbot", "so, @LoopbackBot?"):
        assert hears(text)
    for text in ("hello", "/help@OtherBot", "@OtherBot hello", "@LoopbackBot2 hello"):
        assert not hears(text)
    assert hears("hello", {"from": me})
    assert not hears("hello", {"from": other})
    assert not hears("hello", {"from": me, "forum_topic_created": {"name": "Topic"}})


def test_a_linked_account_is_the_same_person_until_it_is_unlinked(house):
    code = link_code(house)
    assert "private chat" in house.tell("/link", chat=-5)
    assert house.slash("link", code, user=7).startswith("Linked: telegram:1001, discord:7.")
    assert house.slash("whoami", user=7, guild=False) == "owner telegram:1001 alone"
    assert not house.hears(house.discord.command("link", code, user=8))
    assert not house.hears(house.discord.command("link", digest(link_code(house)), user=8))
    assert not house.holds(code)
    assert house.run(people.identities_of(house.table, "discord:7")) == ["telegram:1001", "discord:7"]
    house.slash("link", "remove", user=7)
    assert not house.hears(house.discord.ask("hello", user=7))


def test_a_code_pasted_with_the_words_around_it_is_spent_and_reaches_no_model(house):
    house.tell("/whitelist add 7")
    offer = told(house, house.telegram.update("/link"))
    assert "Linked" in house.tell(offer, user=7)
    claim = house.run(claims.open_claim(house.table))
    assert "You are an owner" in house.tell(f"my code is {claim}, I think", user=8)
    assert not (house.holds(offer[-16:]) or house.holds(claim) or house.agent.model.requests)


def test_a_member_gains_nothing_from_an_owner_who_sends_their_code(house):
    house.tell("/whitelist add 7")
    assert "cannot join a member" in house.slash("link", link_code(house, user=7))
    house.slash("link", link_code(house, user=7), user=8)
    house.slash("claim", house.run(claims.open_claim(house.table)), user=8)
    assert house.tell("/whoami", user=7) == "member telegram:7 alone"
    assert house.slash("whoami", user=8) == "owner discord:8 shared"
    assert "hydrant access remove" in house.tell("/whitelist remove discord:8")


def test_removing_a_person_takes_their_linked_accounts_along(house):
    house.tell("/whitelist add 7 9")
    house.slash("link", link_code(house, user=7), user=70)
    house.slash("link", link_code(house, user=9), user=90)
    house.tell("/whitelist remove 7")
    runtime = house.agent.runtime
    house.run(runtime.registry.holdings["access"].forget_person(runtime.services, frozenset({"discord:90"})))
    assert house.tell("/whitelist list") == "Owners in hydrant.yaml: telegram:1001, discord:2002"


def test_discord_answers_a_private_command_to_its_sender_alone_or_not_at_all(house):
    discord = house.discord
    for delivery in (discord.command("diary"), discord.ask("/secret set TOKEN a-long-value")):
        assert house.deliver(delivery) == {"type": 5, "data": {"flags": 64}}
    discord.wait_for("owner discord:2002 alone")
    discord.wait_for("Stored TOKEN")
    late = discord.command("diary", channel=9)
    discord.expire()
    house.deliver(late)
    assert house.slash("whoami", channel=9) == "owner discord:2002 shared"
    assert not [sent for sent in discord.messages if sent.way == "bot"]


@pytest.mark.parametrize("user", [1001, 666])
def test_telegram_deletes_a_message_that_held_a_secret(house, user):
    house.telegram.deliver(
        house.telegram.update("/secret set TOKEN some-value", user=user, message_id=5), house.url
    )
    assert house.telegram.deleted == [(user, 5)]
    assert house.run(house.agent.backend.secrets.names()) == ["agent.main.TOKEN"] * (user == 1001)


def test_somebody_too_fast_is_told_once_and_can_still_stop(unstarted, monkeypatch):
    monkeypatch.setattr("hydrant.features.access.rate._WINDOW_SECONDS", 10**10)
    house = unstarted.start(limits={"messages_per_minute": 2})
    telegram = house.telegram
    first = telegram.update("one")
    assert [told(house, update) for update in (first, first, first, telegram.update("two"))] == [""] * 4
    assert "more than 2 messages" in told(house, telegram.update("three", chat=-5))
    assert not told(house, telegram.update("four")) and len(house.stored()) == 2
    for text in ("/stop", "/approve", "/deny"):
        assert house.hears(telegram.update(text))
    assert house.hears(house.discord.ask("somebody else"))

    request = house.key("script")
    answers = [request("/v1/sessions/a/messages", {"text": "hello"}) for _ in range(3)]
    assert answers[1].is_success and answers[2].status_code == 429
    assert int(answers[2].headers["Retry-After"]) > 10
