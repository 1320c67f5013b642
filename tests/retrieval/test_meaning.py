"""Search with an embedding model: its wires, its cost, its outages and its replacement."""

import json
from dataclasses import replace

import pytest
from botocore.session import Session

from hydrant.agent import budget_rows
from hydrant.config.references import References
from hydrant.ports.models import ModelError
from hydrant.retrieval import scopes
from hydrant.retrieval.index import Index
from hydrant.wiring.models import build_embedder, with_keys
from hydrant.wiring.prices import priced
from tests.support.agent import Agent, config
from tests.support.indexing import Meanings, filler, found, index_on, note, vector_of
from tests.support.web_site import Answer, WebSite

HERE = scopes.of_person("main", "telegram:1")
FIRST, SECOND = ({"provider": "openai", "model": name, "price": 1} for name in ("first", "second"))
NOTES = [note("car", "car"), note("cat", "cat"), note("doctor", "doctor")]


def as_json(body, status=200):
    return Answer(json.dumps(body), "application/json", status)


def embeddings(seen):
    """As Gemini answers: with no usage, and no index where it is zero."""
    texts = json.loads(seen.body)["input"]
    data = [{"embedding": vector_of(text)} | ({"index": n} if n else {}) for n, text in enumerate(texts)]
    return as_json({"data": data[::-1]})


def failing(failure, when=lambda texts: True):
    def fault(texts):
        if when(texts):
            raise ModelError(failure, "no")

    return fault


async def test_an_empty_index_calls_no_model_and_a_text_is_embedded_once(side):
    index = index_on(side, model := Meanings(), embeddings=FIRST)
    assert await found(index, [HERE], "automobile") == []
    await index.put(HERE, NOTES)
    await index.put(HERE, [note("moved", "car")], removing=["car"])
    assert model.calls == [["car", "cat", "doctor"]]
    assert await found(index, [HERE], "automobile", 1) == ["moved"]


async def test_a_crowd_with_the_query_s_words_does_not_keep_out_the_nearest_by_meaning(side):
    index = index_on(side, Meanings(), embeddings=FIRST)
    crowd = [note(f"c{n}", f"automobile fair number{n}") for n in range(20)]
    await index.put(HERE, [*NOTES, *crowd])
    while await index.embed(HERE):
        pass
    hits = await index.search([HERE], "automobile")
    assert "car" in [hit.passage.id for hit in hits[:3]]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


async def test_an_outage_falls_back_to_words_and_is_not_waited_for_again(side):
    index = index_on(side, model := Meanings(), embeddings=FIRST)
    await index.put(HERE, NOTES)
    model.fault = failing("unavailable")
    await index.put(HERE, [note("late", "a late train")])
    assert await found(index, [HERE], "train") == ["late"]
    assert len(model.calls) == 2


@pytest.mark.parametrize("others", [0, 200])
async def test_a_new_model_never_meets_the_old_one_s_vectors(side, others):
    first, second = (index_on(side, Meanings(), embeddings=each) for each in (FIRST, SECOND))
    await first.put(HERE, [*NOTES, *filler(others)])
    assert await first.embed(HERE) == 0
    assert [(hit.passage.id, hit.similarity) for hit in await second.search([HERE], "car")] == [("car", None)]
    assert await second.embed(HERE) == 0
    [hit] = await second.search([HERE], "automobile", 1)
    assert (hit.passage.id, hit.similarity) == ("car", pytest.approx(1))


async def test_a_text_that_is_refused_holds_up_no_other(side):
    index = index_on(side, model := Meanings(), embeddings=FIRST)
    model.fault = failing("rejected", lambda texts: any("poison" in t or len(t) > 500 for t in texts))
    await index.put(HERE, [*NOTES, note("bad", "poison"), note("long", "doctor " * 200)])
    assert await index.embed(HERE) == 0
    assert set(await found(index, [HERE], "physician", 2)) == {"doctor", "long"}
    assert await found(index, [HERE], "poison") == ["bad"]


async def test_calls_are_charged_and_stop_at_a_budget(side):
    model, budgets = Meanings(), {"day": "$0.0001"}
    index = index_on(side, model, "telegram:1", embeddings=FIRST, budgets=budgets)
    await index.put(HERE, NOTES)
    await index.put(HERE, [note("long", "train " * 50)])
    [row] = await side.table.query(budget_rows.LEDGER)
    assert (budget_rows.lines(row)["main:first"].micros, budget_rows.holds(row)) == (3, {})
    assert len(model.calls) == 1
    assert await found(index, [HERE], "train", 1) == ["long"]


@pytest.mark.parametrize("works", [True, False])
async def test_use_starts_the_background_work_and_it_ends(tmp_path, works):
    route = embeddings if works else as_json({"error": {"message": "down"}}, 503)
    with WebSite({"/embeddings": route}) as site:
        model = {"provider": "openai-compatible", "model": "m", "base_url": site.url}
        async with Agent(tmp_path, None, embeddings=model) as agent:
            await index_on(agent.backend).put(HERE, [*NOTES, *filler(150)])
            await agent.runtime.sweep()
            assert site.seen == []
            index = Index(
                replace(agent.runtime.services, backend=replace(agent.backend, is_served=lambda: True))
            )
            assert await found(index, [HERE], "car") == ["car"]
        assert len(site.seen) == (3 if works else 1)
        async with Agent(tmp_path, None, embeddings=model) as agent:
            assert await found(Index(agent.runtime.services), [HERE], "feline", 1) == (
                ["cat"] if works else []
            )


async def embedder_for(**model):
    return await build_embedder(config(embeddings=model).embeddings, References({}, None))


async def test_titan_gets_signed_requests_at_botocore_s_path():
    def titan(seen):
        body = json.loads(seen.body)
        return as_json({"embedding": [len(body["inputText"]), body["dimensions"]], "inputTextTokenCount": 2})

    wire = Session().get_service_model("bedrock-runtime").operation_model("InvokeModel").http
    with WebSite({wire["requestUri"].format(modelId="amazon.titan-embed-text-v2%3A0"): titan}) as site:
        model = {"model": "amazon.titan-embed-text-v2:0", "region": "eu-west-1", "dimensions": 256}
        embedder = await embedder_for(provider="bedrock", base_url=site.url, **model)
        assert await embedder.embed(["a", "bb"]) == ([[1, 256], [2, 256]], 4)
        await embedder.close()
    assert "/eu-west-1/bedrock/aws4_request" in site.seen[0].headers["authorization"]


@pytest.mark.parametrize(
    ("answer", "failure"), [(Answer("<html>"), "unavailable"), (as_json({"error": {}}, 401), "denied")]
)
async def test_a_bad_answer_is_a_model_error(answer, failure):
    with WebSite({"/embeddings": answer}) as site:
        embedder = await embedder_for(provider="google", model="m", base_url=site.url, api_key="k")
        with pytest.raises(ModelError) as raised:
            await embedder.embed(["a"])
        await embedder.close()
    assert (raised.value.failure, site.seen[0].headers["authorization"]) == (failure, "Bearer k")


def test_a_vendor_s_model_has_its_usual_key_and_its_list_price():
    model = with_keys(priced(config(embeddings={"provider": "openai", "model": "text-embedding-3-small"})))
    assert (model.embeddings.api_key, model.embeddings.price) == ("env:OPENAI_API_KEY", 0.02)
