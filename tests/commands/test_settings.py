import time
from datetime import UTC, datetime, timedelta

import pytest

from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError
from hydrant.domain.zones import zone_named
from hydrant.features.settings import clock, zones
from tests.commands.room import Room
from tests.support.agent import config, context_and_text
from tests.support.virtual_time import in_virtual_time

PRICES = {"usual": (3, 15), "cheap": (1, 5), "wordy": (1, 20), "unpriced": None}
MODELS = {
    "models": {
        name: {
            "provider": "openai",
            "model": f"{name}-1",
            "price": price and {"input": price[0], "output": price[1]},
        }
        for name, price in PRICES.items()
    },
    "tiers": {"primary": "usual"},
}


@pytest.mark.parametrize(
    ("wish", "name", "hours"),
    [
        ("Europe/Berlin", "Europe/Berlin", 1),
        ("berlin", "Europe/Berlin", 1),
        ("new york", "America/New_York", -5),
        ("Taipei", "Asia/Taipei", 8),
        ("São Paulo", "America/Sao_Paulo", -3),
        ("Mumbai", "Asia/Kolkata", 5.5),
        ("istanbul", "Europe/Istanbul", 3),
        ("singapore", "Asia/Singapore", 8),
        ("UTC+8", "UTC+8", 8),
        ("GMT-3", "UTC-3", -3),
        ("utc \u22123:30", "UTC-3:30", -3.5),
        ("Etc/GMT-3", "UTC+3", 3),
        ("Etc/GMT+3", "UTC-3", -3),
        ("+8", "UTC+8", 8),
        ("8", "UTC+8", 8),
        ("+5:30", "UTC+5:30", 5.5),
        ("+0545", "UTC+5:45", 5.75),
        ("530", "UTC+5:30", 5.5),
        ("5.5", "UTC+5:30", 5.5),
        ("-0", "UTC", 0),
        ("gmt", "UTC", 0),
    ],
)
def test_a_zone_is_found_as_people_write_it(wish, name, hours):
    zone = zone_named(zones.find(wish))
    assert zone.key == name
    assert datetime(2027, 1, 15, tzinfo=UTC).astimezone(zone).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("wish", "said"),
    [
        ("berln", "Did you mean Europe/Berlin"),
        ("west", "Australia/West or Brazil/West"),
        ("EST", "no time zone"),
        ("Europe", "no time zone"),
        ("../../zone", "no time zone"),
        ("+15", "between UTC-12 and UTC"),
        ("5:07", "steps of 15"),
        ("x" * 200_000, "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unclear_zone_is_refused_with_advice(wish, said):
    with pytest.raises(HydrantError, match=said):
        zones.find(wish)


def test_every_offered_zone_is_taken():
    offered = clock.choices(config())[1:]
    assert [zones.find(name) for name in offered] == offered


@in_virtual_time
async def test_a_zone_counts_for_its_own_chats_clock_and_reminders_past_a_reset(tmp_path):
    async with Room(tmp_path, cold=True, timezone="Europe/Berlin") as room:
        assert "/timezone Berlin" in await room.say("/start")
        local = datetime.fromtimestamp(time.time(), UTC) + timedelta(hours=5.5)
        assert f"{local:%Y-%m-%d %H:%M} (UTC+5:30)" in await room.say("/timezone +5:30")
        assert "/timezone" not in await room.say("/start")
        await room.tell("/reset", "hello")
        day = (local + timedelta(days=2)).replace(hour=12, minute=0, second=0, microsecond=0)
        await room.say(f"remind {day:%Y-%m-%d %H:%M}")
        assert "(UTC+5:30)" in context_and_text(room.model.requests[-1])[0]
        reminders = room.runtime.registry.holdings["schedules"].export(
            room.runtime.services, "main:named:test"
        )
        assert [each["due"] async for each in reminders] == [day.timestamp() - 5.5 * 3600]
        assert "(Europe/Berlin)" in await room.say("/timezone", session="main:named:other")
        assert "(Europe/Berlin)" in await room.say("/timezone default")
        assert "(Europe/Berlin)" in await room.say("/status")


@in_virtual_time
async def test_a_model_is_chosen_for_one_chat_from_the_next_step(tmp_path):
    async with Room(tmp_path, cold=True, **MODELS) as room:
        await room.say("use publish")
        assert "from the next step" in await room.say("/model WORDY-1")
        await room.say("/approve")
        await room.tell("/model default", "hello")
        used = [event.model for event in await room.events(ev.ModelReplied)]
        assert used == ["usual-1", "wordy-1", "usual-1"]
        await room.say("/model cheap")
        assert "Model: usual" in await room.say("/status", session="main:named:other")
        assert "Choose from: usual, cheap" in await room.say("/model nonesuch")


@in_virtual_time
async def test_a_member_may_choose_only_what_is_known_to_cost_no_more(tmp_path):
    async with Room(tmp_path, **MODELS) as room:
        assert "wordy: wordy-1, $1 in, $20 out (owners only)" in await room.say("/models", "ann")
        assert [button.command for button in room.last.buttons] == ["/model cheap"]
        for name in ("wordy", "unpriced"):
            assert "only an owner" in await room.say(f"/model {name}", "ann")
        assert "now uses cheap" in await room.say("/model cheap", "ann")
        assert "now uses usual" in await room.say("/model default", "ann")


@in_virtual_time
async def test_verbose_toggles_and_in_a_group_only_an_owner_turns_it_on(tmp_path):
    async with Room(tmp_path, cold=True) as room:
        assert "only an owner" in await room.say("/verbose", "ann", shared=True)
        assert "/verbose on or" in await room.say("/verbose loud")
        await room.say("/verbose", shared=True)
        assert "Verbose: on" in await room.say("/status")
        await room.say("/verbose", "ann", shared=True)
        assert "Verbose: off" in await room.say("/status")
