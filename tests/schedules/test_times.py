import itertools
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hydrant.domain.errors import HydrantError
from hydrant.domain.time_words import read, split
from tests.support.virtual_time import START

BERLIN = "Europe/Berlin"  # where it is Friday 2027-01-15 09:00 at START


def coming(when, count=1, zone=BERLIN, now=START, hours="", shape="%a %m-%d %H:%M"):
    instants = itertools.islice(read(when, zone, now, hours).instants(now), count)
    return ", ".join(f"{datetime.fromtimestamp(each, ZoneInfo(zone)):{shape}}" for each in instants)


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("when", "seconds"),
    [
        ("+10s", 10),
        (" +1H30M ", 5400),
        ("in 2 hours", 7200),
        ("in an hour and 5 minutes", 3900),
        ("in half an hour", 1800),
        ("+1.5d", 129_600),
        ("90 minutes", 5400),
        ("10 min from now", 600),
        ("2027-01-15 09:30", 1800),
        ("2027-01-15T09:30", 1800),
        ("2027-01-15T09:30:00Z", 5400),
        ("2027-01-15 09:30:00-05:00", 23_400),
        ("2027-01-15 09:30 America/New_York", 23_400),
        ("2027-01-15 09:30 UTC", 5400),
    ],
)
def test_one_instant_is_read_as_people_write_it(when, seconds):
    assert list(read(when, BERLIN, START).instants(START)) == [START + seconds]


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("18:00", "Fri 01-15 18:00"),
        ("at 8:15", "Sat 01-16 08:15"),
        ("Tomorrow at 7 p.m.", "Sat 01-16 19:00"),
        ("12am tomorrow", "Sat 01-16 00:00"),
        ("today noon", "Fri 01-15 12:00"),
        ("on Friday at 8am", "Fri 01-22 08:00"),
        ("next friday 17:00", "Fri 01-22 17:00"),
        ("tues 10:00", "Tue 01-19 10:00"),
        ("minutely", "Fri 01-15 09:01, Fri 01-15 09:02"),
        ("hourly", "Fri 01-15 10:00, Fri 01-15 11:00"),
        ("every hour at :15", "Fri 01-15 09:15, Fri 01-15 10:15"),
        ("every 90 minutes", "Fri 01-15 10:30, Fri 01-15 12:00"),
        ("every 2d from tomorrow 07:00", "Sat 01-16 07:00, Mon 01-18 07:00"),
        ("daily 09:00", "Sat 01-16 09:00, Sun 01-17 09:00"),
        ("at 9:30am every day", "Fri 01-15 09:30, Sat 01-16 09:30"),
        ("every day at 8am and 8pm", "Fri 01-15 20:00, Sat 01-16 08:00"),
        ("every weekday at 08:00", "Mon 01-18 08:00, Tue 01-19 08:00"),
        ("weekends 10:00", "Sat 01-16 10:00, Sun 01-17 10:00"),
        ("Mondays at 9am", "Mon 01-18 09:00, Mon 01-25 09:00"),
        ("weekly on Sunday at 18:00", "Sun 01-17 18:00, Sun 01-24 18:00"),
        ("every mon,thu 18:30", "Mon 01-18 18:30, Thu 01-21 18:30"),
        ("every sat-mon 07:00", "Sat 01-16 07:00, Sun 01-17 07:00"),
        ("monthly on the 1st at 09:00", "Mon 02-01 09:00, Mon 03-01 09:00"),
        ("every month on the last day 17:00", "Sun 01-31 17:00, Sun 02-28 17:00"),
        ("*/20 9-17 * * MON-FRI", "Fri 01-15 09:20, Fri 01-15 09:40"),
        ("cron: 0 9 ? * 1#1", "Mon 02-01 09:00, Mon 03-01 09:00"),
        ("@daily", "Sat 01-16 00:00, Sun 01-17 00:00"),
    ],
)
def test_clock_times_and_repeats_are_read_as_people_write_them(when, expected):
    assert coming(when, 2) == expected


@pytest.mark.parametrize(
    ("when", "told"),
    [
        ("soon", "cannot read"),
        ("+10", "cannot read"),
        ("+3 months", "cannot read"),
        ("0 0 9 * * *", "five fields"),
        ("x" * 10_000, "too long"),
        ("+0s", "longer than nothing"),
        ("2027-02-01", "time of day"),
        ("daily", "time of day"),
        ("weekly at 09:00", "Add the day"),
        ("tomorrow at 7", "07:00 or 19:00"),
        ("25:00", "no such time"),
        ("13pm", "no such time"),
        ("2027-02-30 10:00", "no such date"),
        ("2027-03-28 02:30", "skip"),
        ("2020-01-01 10:00", "in the past"),
        ("0001-01-01 00:00", "in the past"),
        ("today 08:00", "in the past"),
        ("+999999999w", "ten years"),
        ("9999-12-31 23:59", "ten years"),
        ("every 999999999w from +1h", "ten years"),
        ("every 2 days at 09:00", "real elapsed time"),
        ("every other monday", "real elapsed time"),
        ("daily 09:00 and 17:30", "one job each"),
        ("monthly on the 31st 09:00", "last day"),
        ("61 * * * *", "Bad minute"),
        ("0 0 30 2 *", "Bad day-of-month"),
        ("18:00 Europe/Nowhere", "no time zone"),
    ],
)
def test_an_unclear_or_impossible_time_says_what_to_write(when, told):
    with pytest.raises(HydrantError, match=told):
        read(when, BERLIN, START)


@pytest.mark.parametrize("zone", ["EST", "../../etc/passwd", "UTC+99", "Europe", ""])
def test_a_zone_is_an_iana_name(zone):
    with pytest.raises(HydrantError, match="no time zone"):
        read("18:00", zone, START)


def test_nine_in_the_morning_stays_nine_when_summer_time_begins():
    friday = at("2027-03-26T09:00+01:00")
    assert coming("0 9 * * 1-5", now=friday, shape="%a %H:%M%z") == "Mon 09:00+0200"
    assert coming("daily 09:00", now=at("2027-07-01T12:00Z"), shape="%H:%M%z") == "09:00+0200"


def test_a_skipped_and_a_repeated_hour_each_give_one_run():
    def around(moment):
        return coming("30 2 * * *", 2, now=at(moment), shape="%d %H:%M%z")

    assert around("2027-03-27T12:00Z") == "28 03:00+0200, 29 02:30+0200"
    assert around("2027-10-30T12:00Z") == "31 02:30+0200, 01 02:30+0100"
    assert around("2027-10-31T02:10+01:00") == "01 02:30+0100, 02 02:30+0100"


def test_a_delay_is_real_time_across_a_change_of_the_clocks():
    assert coming("in 2 hours", now=at("2027-03-28T01:30+01:00")) == "Sun 03-28 04:30"


def test_a_time_that_comes_twice_is_confirmed_with_its_offset():
    timing = read("2027-10-31 02:30", BERLIN, START)
    assert timing.shown(timing.start) == "Sun 2027-10-31 02:30:00 +0200"


def test_active_hours_may_cross_midnight_and_must_be_reachable():
    assert coming("every 4h", 3, hours="8pm - 2am", shape="%H") == "21, 01, 21"
    assert coming("every 4h", 3, hours="09:00-17:00", shape="%H") == "13, 09, 13"
    with pytest.raises(HydrantError, match="never comes within"):
        coming("0 0 29 2 *", hours="09:00-17:00")


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        ("+30m 2 eggs", ("+30m", "2 eggs")),
        ("daily at 9am: Stand-up\nin room 2", ("daily at 9am", "Stand-up\nin room 2")),
        ("0 9 * * 1-5 Water the plants", ("0 9 * * 1-5", "Water the plants")),
        ("18:00 | tomorrow is bin day", ("18:00", "tomorrow is bin day")),
        ("tomorrow 09:00 Asia/Tokyo Call", ("tomorrow 09:00 Asia/Tokyo", "Call")),
        ("hourly 2 min of stretching", ("hourly", "2 min of stretching")),
        ("+1h Check Inbox/Spam", ("+1h", "Check Inbox/Spam")),
        ("+1h Renew in UTC format", ("+1h", "Renew in UTC format")),
        ("18:00 Inbox/Spam needs a look", ("18:00", "Inbox/Spam needs a look")),
    ],
)
def test_a_typed_line_is_parted_after_its_time(typed, parts):
    assert split(typed, BERLIN, START) == parts


def test_a_time_that_is_only_half_understood_is_not_taken_for_text():
    with pytest.raises(HydrantError, match="real elapsed time"):
        split("every 2 days at 09:00 Water", BERLIN, START)


def walk_the_clock(zone, first, days):
    """Each real quarter of an hour, with the wall times that are reached in it for the first time."""
    high = first.astimezone(zone).replace(tzinfo=None)
    for step in range(1, days * 96):
        moment, fresh = first + timedelta(minutes=15 * step), []
        wall = moment.astimezone(zone).replace(tzinfo=None)
        while high < wall:
            fresh.append(high := high + timedelta(minutes=15))
        yield moment.timestamp(), wall, fresh


@pytest.mark.parametrize("zone", [BERLIN, "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_a_year_of_instants_agrees_with_watching_the_clock(zone):
    first = datetime(2027, 1, 1, tzinfo=UTC)
    year = list(walk_the_clock(ZoneInfo(zone), first, 366))
    once_on_the_wall = {
        "15 2 * * *": lambda t: (t.hour, t.minute) == (2, 15),
        "45 1 * * *": lambda t: (t.hour, t.minute) == (1, 45),
        "0 2,3 * * *": lambda t: t.hour in (2, 3) and not t.minute,
        "0 */2 * * 0": lambda t: t.weekday() == 6 and not t.hour % 2 and not t.minute,
        "*/15 1-3 * * 0": lambda t: t.weekday() == 6 and 1 <= t.hour <= 3,
        "weekdays 09:00": lambda t: t.weekday() < 5 and (t.hour, t.minute) == (9, 0),
    }
    expected = {
        when: [moment for moment, _, fresh in year if any(map(matches, fresh))]
        for when, matches in once_on_the_wall.items()
    }
    expected["30 * * * 0"] = [moment for moment, wall, _ in year if (wall.weekday(), wall.minute) == (6, 30)]
    expected["every 7h"] = [moment for moment, *_ in year[27::28]]
    for when, instants in expected.items():
        timing, found = read(when, zone, first.timestamp()), [first.timestamp()]
        while (due := timing.next_after(found[-1])) <= year[-1][0]:
            found.append(due)
        assert found[1:] == instants, when
