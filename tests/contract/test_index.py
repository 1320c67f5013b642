"""The index gives the same answers on both back ends."""

import asyncio
import zlib

import pytest

from hydrant.domain.errors import BackendError
from hydrant.retrieval import scopes
from tests.support.indexing import Meanings, as_new_process, filler, found, index_on, note

ANN, BOB = scopes.of_person("main", "telegram:1"), scopes.of_person("main", "telegram:2")
MODEL = {"provider": "openai", "model": "small"}


async def stored(side):
    """Every byte of the index, unpacked."""
    parts = [repr(await side.table.query("index")).encode()]
    for key in await side.blobs.under("index"):
        data = await side.blobs.get(key)
        while data:
            parts.append((page := zlib.decompressobj()).decompress(data))
            data = page.unused_data
    return b"".join(parts)


@pytest.mark.parametrize("others", [0, 400])
async def test_a_passage_is_found_replaced_and_erased_with_its_terms(side, others):
    index = index_on(side)
    locker = note("a", "My locker is zq4821x", place="chat", tags=("t",), meta={"source": "said"})
    await index.put(ANN, [locker, *filler(others)])
    await index.put(ANN, [locker])
    as_new_process()
    assert [hit.passage for hit in await index.search([ANN], "which lockers?")] == [locker]
    assert b"4821" in await stored(side)

    await index.put(ANN, [note("a", "My wardrobe is zq7777x")])
    assert await found(index, [ANN], "locker") == []
    assert await found(index, [ANN], "wardrobe") == ["a"]
    assert b"zq4821" not in await stored(side)

    assert await index.remove(ANN, ["a", "never there"]) == 1
    assert await index.remove(ANN, ["a"]) == 0
    assert b"wardrob" not in await stored(side)
    assert len([passage async for passage in index.passages(ANN)]) == others


async def test_a_search_reaches_only_the_scopes_that_it_names(side):
    index = index_on(side)
    others = [BOB, ANN.on("documents"), scopes.of_person("other", ANN.owner), scopes.of_agent("main")]
    await index.put(ANN, [note("mine", "the locker code"), note("x", "lunch")])
    before = await index.search([ANN], "locker")
    for scope in others:
        await index.put(scope, [note("theirs", "the locker code")])

    assert await index.search([ANN], "locker") == before
    assert {hit.scope for hit in await index.search([ANN, BOB], "locker")} == {ANN, BOB}
    assert await index.scopes("other") == [others[2]]


async def test_a_dropped_scope_leaves_neither_its_text_nor_its_owner(side):
    index = index_on(side)
    await index.put(ANN, filler(400))
    await index.put(ANN, [note("a", "fresh")])
    await index.drop(ANN)
    await index.drop(ANN)

    assert await index.scopes() == []
    assert await side.blobs.under("index") == []
    assert b"telegram" not in await stored(side)
    await index.put(ANN, [note("b", "again")])
    assert await found(index, [ANN], "again fresh routine") == ["b"]


async def test_writers_at_once_lose_nothing(embedded):
    index = index_on(embedded)
    await asyncio.gather(*(index.put(ANN, filler(90, start=90 * n)) for n in range(6)))
    as_new_process()
    assert len({passage.id async for passage in index.passages(ANN)}) == 540


@pytest.mark.parametrize("step", ["table.write", "blobs.delete"])
async def test_an_erasure_that_was_cut_short_is_finished_by_the_next(side, step, monkeypatch):
    async def crash(*_):
        raise BackendError("down")

    index = index_on(side)
    await index.put(ANN, [note("a", "zqsecret"), *filler(400)])
    port, method = step.split(".")
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        patch.setattr(getattr(side, port), method, crash)
        await index.remove(ANN, ["a"])
    assert await found(index, [ANN], "topic7", 1)

    await index.remove(ANN, ["a"])
    assert b"zqsecret" not in await stored(side)
    assert len(await side.blobs.under("index")) == 1


async def test_what_a_crashed_writer_left_is_listed_and_erased(side, monkeypatch):
    put = side.blobs.put

    async def put_and_crash(key, data):
        await put(key, data)
        raise BackendError("down")

    index = index_on(side)
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        patch.setattr(side.blobs, "put", put_and_crash)
        await index.put(ANN, filler(400, tags=("ann",)))
    assert await index.scopes("main") == [ANN]

    assert await index.remove(ANN, tags=["ann"]) == 0
    assert (await side.blobs.under("index"), await index.scopes()) == ([], [])


async def test_both_back_ends_rank_alike(embedded, aws):
    answers = []
    for side in (embedded, aws):
        index = index_on(side, Meanings(), embeddings=MODEL)
        await index.put(ANN, [note("car", "the car is blue"), *filler(200)])
        await index.put(ANN, [note("late", "a plan for topic3", day=3)])
        while await index.embed(ANN):
            pass
        answers.append([await index.search([ANN], text) for text in ("automobile", "plan topic3", "entry")])
    assert answers[0] == answers[1]
    assert answers[0][0][0].passage.id == "car"
