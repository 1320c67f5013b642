"""Asks the configured search services in turn, until one has results."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from hydrant.config.references import References
from hydrant.config.web import SearchSource, WebConfig
from hydrant.domain.errors import ConfigError, ToolError
from hydrant.domain.redaction import holds_secret, redact
from hydrant.outbound.fetching import fetch
from hydrant.outbound.guard import Guard, NotFetched

RESULTS = 8
_EXCERPT_CHARACTERS = 700
_ANSWER_BYTES = 2_000_000
_LIMITED = "It is rate-limited, or its quota is used up."

_Shape = TypeVar("_Shape")


class _Hit(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None  # Brave's name for the content


class _Hits(Struct):
    results: list[_Hit]
    unresponsive_engines: list[object] = []  # of SearXNG


class _Brave(Struct):
    web: _Hits | None = None


class _Block(Struct):
    text: str = ""


class _Called(Struct, rename="camel"):
    content: list[_Block]
    is_error: bool = False


class _Rpc(Struct):
    result: _Called


@dataclass(frozen=True)
class _Service:
    url: str
    key: str
    guard: Guard
    seconds: int

    async def ask(self, headers: dict[str, str], json: object = None, **query: object) -> bytes:
        url = f"{self.url}{'&' if '?' in self.url else '?'}{urlencode(query)}" if query else self.url
        headers = {"accept": "application/json", **headers}
        got = await fetch(
            self.guard,
            url,
            most=_ANSWER_BYTES,
            seconds=self.seconds,
            headers=headers,
            json=json,
            follow=False,
        )
        if got.status in (402, 429, 432, 433):  # the last two are Tavily's
            raise NotFetched(_LIMITED)
        if got.status in (401, 403):
            hint = "An owner should check its api_key." if self.key else "It blocks this address or format."
            raise NotFetched(f"It refused the request (status {got.status}). {hint}")
        if got.status != 200:
            raise NotFetched(
                f"It answered with status {got.status}: {_excerpt(got.body.decode(errors='replace'))}"
            )
        return got.body


async def search(settings: WebConfig, references: References, query: str) -> str:
    if holds_secret(query):
        raise ToolError("Refused: the query holds a secret.")
    faults = []
    for source in settings.search:
        try:
            found = await _ask(source, references, settings.seconds, query)
        except (NotFetched, ConfigError) as error:
            faults.append(f"{source.provider}: {error}")
        else:
            if found:
                return "\n\n".join([*(f"[{fault}]" for fault in faults), found])
    if len(faults) < len(settings.search):
        return "\n".join(["No results. Try other words.", *(f"[{fault}]" for fault in faults)])
    advice = "Try later, or use web_fetch on a page that you know. An owner can add a key under web.search."
    raise ToolError("\n".join(["No search service answered.", *faults, advice]))


async def _ask(source: SearchSource, references: References, seconds: int, query: str) -> str:
    usual, provider = _PROVIDERS[source.provider]
    key = await references.resolve(source.api_key) if source.api_key else ""
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("Its api_key holds a character that no key has.")
    # An owner wrote this URL, so it may be on their own network.
    guard = Guard([re.split("[/?#]", source.url)[2].rpartition("@")[2]] if source.url else [])
    return await provider(_Service(source.url or usual, key, guard, seconds), query)


async def _tavily(service: _Service, query: str) -> str:
    access = (
        {"authorization": f"Bearer {service.key}"} if service.key else {"x-tavily-access-mode": "keyless"}
    )
    body = await service.ask(access, {"query": query, "max_results": RESULTS})
    return _listed(_decoded(body, _Hits).results)


async def _brave(service: _Service, query: str) -> str:
    access = {"x-subscription-token": service.key}
    body = await service.ask(access, q=query, count=RESULTS, text_decorations="false")
    web = _decoded(body, _Brave).web
    return _listed(web.results) if web else ""


async def _searxng(service: _Service, query: str) -> str:
    hits = _decoded(await service.ask({}, q=query, format="json"), _Hits)
    if hits.unresponsive_engines and not hits.results:
        raise NotFetched("The engines behind it are blocked or down.")
    return _listed(hits.results)


async def _exa(service: _Service, query: str) -> str:
    """Its MCP server keeps no session, so one call will do. The answer is text for a model."""
    access = {"x-api-key": service.key} if service.key else {}
    params = {"name": "web_search_exa", "arguments": {"query": query, "numResults": RESULTS}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    body = await service.ask({"accept": "application/json, text/event-stream", **access}, request)
    events = re.findall(rb"(?m)^data:(.+)", body)
    called = _decoded(events[-1] if events else body, _Rpc).result
    text = "\n".join(block.text for block in called.content)
    if not called.is_error and re.search(r"(?m)^URL: ", text):
        hits = filter(str.strip, re.split(r"(?m)^(?=Title: )", text))
        return "\n\n".join(redact(hit).strip()[: 2 * _EXCERPT_CHARACTERS] for hit in list(hits)[:RESULTS])
    if text.startswith("No search results"):
        return ""
    raise NotFetched(_LIMITED if "rate limit" in text.lower() else f"It answered: {_excerpt(text)}")


_PROVIDERS = {
    "tavily": ("https://api.tavily.com/search", _tavily),
    "exa": ("https://mcp.exa.ai/mcp", _exa),
    "brave": ("https://api.search.brave.com/res/v1/web/search", _brave),
    "searxng": ("", _searxng),
}


def _decoded(body: bytes, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, msgspec.DecodeError):
        said = _excerpt(body.decode(errors="replace"))
        raise NotFetched(f"It sent no list of results, so it may be blocking this address: {said}") from None


def _listed(hits: Sequence[_Hit]) -> str:
    return "\n\n".join(
        f"Title: {_excerpt(hit.title)}\nURL: {hit.url}\n{_excerpt(hit.content or hit.description)}".strip()
        for hit in [hit for hit in hits if hit.url][:RESULTS]
    )


def _excerpt(text: str | None) -> str:
    return " ".join(redact(html.unescape(text or "")).split())[:_EXCERPT_CHARACTERS]
