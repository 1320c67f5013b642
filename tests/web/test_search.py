import json

import msgspec
import pytest

from hydrant.config.references import References
from hydrant.config.web import SearchSource, WebConfig
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import conceal
from hydrant.features.web.search import search
from tests.support.web_site import Answer, WebSite, moved

QUERY, KEY = "pumps & valves #1", "search-5120-key"
HIT = {"title": "Pumps &amp; more", "url": "https://pumps.test/"}
SHOWN = "Title: Pumps & more\nURL: https://pumps.test/\nThey move water."


def data(value):
    return Answer(json.dumps(value), "application/json")


def exa(text, **more):
    message = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}], **more}}
    return Answer(f"event: message\r\ndata: {json.dumps(message)}\r\n\r\n", "text/event-stream")


@pytest.fixture
def site():
    hits = data({"results": [{**HIT, "content": "They move\nwater.", "score": 1}, {"title": None}]})
    brave = data({"web": {"results": [{**HIT, "description": "They move water."}]}})
    with WebSite({"/tavily": hits, "/searxng": hits, "/brave": brave, "/exa": exa(SHOWN)}) as site:
        yield site


async def ask(site, *providers, key=None, query=QUERY):
    names = providers or [source.provider for source in WebConfig().search]
    sources = tuple(SearchSource(provider=name, url=f"{site.url}/{name}", api_key=key) for name in names)
    return await search(WebConfig(search=sources), References({"KEY": KEY}, None), query)


async def test_it_needs_no_key(site):
    assert await ask(site) == SHOWN
    (seen,) = site.seen
    assert (seen.headers["x-tavily-access-mode"], seen.headers["authorization"]) == ("keyless", None)
    assert json.loads(seen.body) == {"query": QUERY, "max_results": 8}


@pytest.mark.parametrize(
    ("provider", "header", "value"),
    [
        ("tavily", "authorization", f"Bearer {KEY}"),
        ("brave", "x-subscription-token", KEY),
        ("exa", "x-api-key", KEY),
    ],
)
async def test_a_key_goes_in_its_header_and_follows_no_redirect(site, provider, header, value):
    assert await ask(site, provider, key="env:KEY") == SHOWN
    assert site.seen[0].headers[header] == value
    site.routes[f"/{provider}"] = moved("/elsewhere")
    with pytest.raises(ToolError, match="status 302"):
        await ask(site, provider, key="env:KEY")
    assert len(site.seen) == 2


async def test_searxng_is_asked_for_json(site):
    assert await ask(site, "searxng") == SHOWN
    assert site.seen[0].query == {"q": QUERY, "format": "json"}


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer(status=429), "rate-limited"),
        (Answer("Are you human?"), "blocking"),
        (Answer(status=403), "refused"),
    ],
)
async def test_a_blocked_service_is_named_and_the_next_is_asked(site, answer, said):
    site.routes["/tavily"] = answer
    note, found = (await ask(site)).split("\n\n")
    assert note.startswith("[tavily: ") and said in note
    assert found == SHOWN
    assert json.loads(site.seen[1].body)["params"]["arguments"]["query"] == QUERY


async def test_no_answer_is_not_taken_for_no_results(site):
    site.routes["/tavily"] = Answer(status=432)
    site.routes["/exa"] = exa("You've hit Exa's free MCP rate limit.")
    with pytest.raises(ToolError, match=r"tavily: It is rate-limited.*\nexa: It is rate-limited"):
        await ask(site)
    site.routes |= {"/tavily": data({"results": []}), "/exa": exa("No search results found.")}
    assert await ask(site) == "No results. Try other words."


async def test_a_secret_is_not_searched_for(site):
    with pytest.raises(ToolError, match="holds a secret"):
        await ask(site, query=f"whose is {conceal(KEY)}")
    assert site.seen == []


@pytest.mark.parametrize(("provider", "needed"), [("brave", "api_key"), ("searxng", "url")])
def test_a_service_without_what_it_needs_is_a_configuration_error(provider, needed):
    with pytest.raises(msgspec.ValidationError, match=f"needs {needed}"):
        msgspec.convert({"search": [{"provider": provider}]}, WebConfig)
