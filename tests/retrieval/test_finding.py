"""What a search by words finds."""

import asyncio
from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message, Rights
from hydrant.domain.redaction import conceal
from hydrant.retrieval import lanes, layout, periods, query, scopes
from hydrant.retrieval.passages import MAX_TEXT, Entry, Passage
from tests.support.indexing import as_new_process, filler, found, index_on, note

HERE = scopes.of_agent("main")
NOW = datetime(2024, 5, 15, 12, tzinfo=UTC)
PAIRS = {
    "We bought two bicycles": "buying a bicycle",
    "Zoë wohnt in der Hauptstraße": "ZOE hauptstrasse",
    "Die Kündigung ist raus": "kundigen",
    "护照在第二个抽屉里": "我的护照呢",
    "我家的猫很胖": "猫",
    "来週歯医者を予約した": "歯医者はいつ",
    "ตั้งรหัสไวไฟใหม่แล้ว": "ไวไฟ",
    "여권을 서랍에 넣었다": "여권은",
    "Позвонить сестре": "сестра",
    "حجزت عند الطَّبيب": "طبيب",
    "बेटियों का स्कूल": "बेटी",
    "def computeRetryDelay(n)": "retry_delay",
    "class HTTPServer": "httpserver",
    "\uff21\uff30\uff29 v2": "api",
}


async def test_words_are_found_in_any_language_and_form(side):
    index = index_on(side)
    await index.put(HERE, [*(note(text, text) for text in PAIRS), *filler(20)])
    assert [await found(index, [HERE], asked, 1) for asked in PAIRS.values()] == [[text] for text in PAIRS]


async def test_an_answer_is_found_by_its_question_but_not_across_threads(side):
    index = index_on(side)
    turns = [("a", "ask", "What is your dog called?"), ("a", "say", "Biscuit"), ("b", "other", "Hello")]
    await index.put(HERE, [note(name, text, thread=t, order=n) for n, (t, name, text) in enumerate(turns)])
    assert await found(index, [HERE], "dog called") == ["ask", "say"]


async def test_the_named_speaker_the_named_date_and_the_newer_fact_come_first(side):
    index = index_on(side)
    said = [("ann", "Ann", 0), ("june", "Bob", 40), ("last", "Bob", 90)]
    await index.put(HERE, [note(name, "the rent is due", day, speaker=who) for name, who, day in said])
    assert await found(index, [HERE], "rent", 1) == ["last"]
    assert await found(index, [HERE], "what did Ann say of the rent", 1) == ["ann"]
    assert await found(index, [HERE], "the rent in June 2024", 1) == ["june"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("on 8 May, 2023", date(2023, 5, 8)),
        ("March 3rd 2022", date(2022, 3, 3)),
        ("2024-02-29", date(2024, 2, 29)),
        ("2023年7月", date(2023, 7, 1)),
        ("im März 2021", date(2021, 3, 1)),
        ("yesterday", date(2024, 5, 14)),
        ("last month", date(2024, 4, 1)),
        ("2 weeks ago", date(2024, 4, 29)),
        ("may I call June", None),
        ("2023-02-30", None),
    ],
)
def test_a_query_can_name_a_time(text, first):
    hours = periods.hours(text, NOW)
    assert (datetime.fromtimestamp(min(hours) * 3600, UTC).date() if hours else None) == first


async def test_kinds_and_tags_narrow_a_search_a_listing_and_a_removal(side):
    index = index_on(side)
    await index.put(HERE, [note("doc", "plan", kind="document", tags=("a.md",)), *filler(300, tags=("x",))])
    assert await found(index, [HERE], "weekly plan", kinds=["document"]) == ["doc"]
    assert await found(index, [HERE], "weekly plan", kinds=["note"], tags=["a.md"]) == []
    assert [each.id for each in await index.get(HERE, ["f7"], tags=["a.md"])] == ["doc", "f7"]
    assert await index.remove(HERE, tags=["x"]) == 300
    assert await found(index, [HERE], "plan") == ["doc"]


def test_a_person_s_scope_is_never_readable_where_others_read():
    linked = Rights(person="discord:2")
    private = scopes.readable("main:telegram:tg:1/task", Message("m", "", "telegram:1", rights=linked))
    shared = scopes.readable("main:telegram:tg:-5", Message("m", "", "telegram:1", shared=True))
    assert [each.owner for each in private] == ["discord:2", "telegram:1", "main:telegram:tg:1", ""]
    assert [each.circle for each in shared] == ["room", "agent"]


async def test_secrets_and_broken_characters_are_not_stored(side):
    index = index_on(side)
    await index.put(HERE, [note("a", f"key {conceal('zq-index-secret-1')} \ud83d", tags=("\ud83d",))])
    assert [hit.passage.text for hit in await index.search([HERE], "key \ud83d")] == ["key [secret] \ufffd"]


@pytest.mark.parametrize(
    "bad",
    [note("", "a"), note("a", "x" * (MAX_TEXT + 1)), Passage("a", "a", float("nan")), note("a" * 5000, "")],
)
async def test_a_bad_passage_is_refused_with_its_whole_batch(side, bad):
    with pytest.raises(HydrantError, match="passage"):
        await index_on(side).put(HERE, [note("good", "fine"), bad])
    assert await index_on(side).scopes() == []


@pytest.mark.parametrize("text", ["", " ", "?!", "_", '" OR * NEAR(', "999 years ago", "plan " * 9000, "\0"])
async def test_any_query_is_only_text(side, text):
    index = index_on(side)
    await index.put(HERE, [note("empty", ""), note("a", "plan")])
    assert await found(index, [HERE], text) == (["a"] if "plan" in text else [])


@settings(max_examples=60, deadline=None)
@given(st.text())
def test_whatever_is_asked_was_also_indexed(text):
    summary, _ = layout.build("name", [Entry(note("a", text, place=text, speaker=text))], "")
    assert summary.length >= len(query.parse(text, NOW).weights)


@given(st.lists(st.integers(0, 255), min_size=1), st.integers(1, 5))
def test_the_best_lanes_are_the_highest(values, wanted):
    best = lanes.best(lanes.widened(bytes(values)) * 256, len(values), wanted)
    assert [value // 256 for value, _ in best] == sorted(filter(None, values), reverse=True)[:wanted]


@given(st.lists(st.integers(0, 255), min_size=1), st.integers(1, 5), st.integers(1, 255))
def test_no_lane_that_reaches_the_least_is_passed_over(values, wanted, least):
    best = lanes.best(lanes.widened(bytes(values)) * 256, len(values), wanted, least * 256)
    reaching = sorted((value for value in values if value >= least), reverse=True)
    assert [value // 256 for value, _ in best] == reaching[:wanted]


async def test_many_small_puts_leave_few_segments(side):
    index = index_on(side)
    for start in range(0, 6000, 150):
        await index.put(HERE, filler(150, start))
    assert len(await side.blobs.under("index")) <= 3
    assert await found(index, [HERE], "entry 4321", 1) == ["f4321"]


async def test_a_search_survives_the_replacement_of_its_segment(side):
    index = index_on(side)
    await index.put(HERE, filler(300))
    seen = await index.look([HERE])
    await index.remove(HERE, ["f7"])
    as_new_process()
    assert [hit.passage.id for hit in await index.search_in(seen, "8 7", 1)] == ["f8"]


async def test_a_damaged_segment_costs_only_its_own_passages(side):
    index = index_on(side)
    await index.put(HERE, filler(300))
    await index.put(HERE, [note("a", "the plan")])
    [key] = await side.blobs.under("index")
    await side.blobs.put(key, b"rubbish")
    as_new_process()
    assert await found(index, [HERE], "plan") == ["a"]
    await index.put(HERE, [note("b", "another plan")])
    assert await side.blobs.under("index") == []


async def test_a_removal_amid_writers_loses_nothing_else(side):
    index = index_on(side)
    await index.put(HERE, filler(200))
    work = [index.put(HERE, filler(200, 200 * n)) for n in (1, 2, 3)]
    await asyncio.gather(*work, *(index.remove(HERE, [f"f{n}"]) for n in range(3)))
    as_new_process()
    assert {each.id async for each in index.passages(HERE)} == {f"f{n}" for n in range(3, 800)}
