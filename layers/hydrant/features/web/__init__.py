"""The `web_fetch` and `web_search` tools. They run in the worker, and need no sandbox."""

from typing import Annotated

from msgspec import Meta

from hydrant.agent.context import Call, Output
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.config.web import WebConfig
from hydrant.domain.errors import ToolError


async def web_fetch(call: Call, url: str, start: Annotated[int, Meta(ge=0)] = 0) -> str | Output:
    """Read a public web page, PDF or image. start continues a long text."""
    from hydrant.features.web import pages

    return await pages.read(_settings(call), url, start)


async def web_search(call: Call, query: Annotated[str, Meta(min_length=1, max_length=400)]) -> str:
    """Search the web (internet, online), as with Google, to look up news, weather, prices, facts or current
    information. Gives titles, URLs and excerpts.
    """
    from hydrant.features.web import search

    return await search.search(_settings(call), call.services.references, query)


def _settings(call: Call) -> WebConfig:
    if not call.services.config.web.enabled:
        raise ToolError("An owner has turned the web tools off (web.enabled).")
    return call.services.config.web


def register(registry: Registry) -> None:
    registry.add_tool(Tool(web_fetch, Effect.READS, repeatable=True, parallel=True, core=True))
    registry.add_tool(Tool(web_search, Effect.READS, repeatable=True, parallel=True))
