"""Fetches a URL, and shows the model one stretch of what is there."""

import asyncio
from functools import lru_cache

from hydrant.agent.context import Output
from hydrant.agent.page_text import get, text_of
from hydrant.config.web import WebConfig
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import redact
from hydrant.domain.text import clip
from hydrant.outbound.fetching import Fetched

PAGE_CHARACTERS = 20_000
_ERROR_CHARACTERS = 1000
_AT_ONCE = 6  # each holds a whole body and a process


@lru_cache(1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_AT_ONCE)


async def read(settings: WebConfig, url: str, start: int) -> str | Output:
    async with _slots(asyncio.get_running_loop()):
        got = await get(settings, url)
        source = f"URL: {clip(got.url, 2000)}"
        if got.status >= 300:
            raise ToolError(f"{source}\n{await _failure(got, settings.seconds)}")
        if got.mime.startswith("image/") and got.mime != "image/svg+xml":
            return Output(source, (got.body,))
        text = await text_of(got, start + PAGE_CHARACTERS, settings.seconds)
    # Redacted before it is cut, or the cut could leave half a secret.
    text = await asyncio.to_thread(redact, text)
    if not text.strip():
        return f"{source}\n\n[No text. A page that needs JavaScript needs the browser tool.]"
    if start >= len(text):
        raise ToolError(f"start is past the end of the text, which has {len(text)} characters.")
    end = start + PAGE_CHARACTERS
    more = f"\n\n[More follows: fetch it again with start={end}.]" if end < len(text) else ""
    return f"{source}\n\n{text[start:end]}{more}"


async def _failure(got: Fetched, seconds: int) -> str:
    hint = " The browser tool can log in and run scripts." if got.status in (401, 403) else ""
    try:
        said = clip(redact(await text_of(got, _ERROR_CHARACTERS, seconds)), _ERROR_CHARACTERS)
    except ToolError:
        said = ""
    return f"The server answered with status {got.status}.{hint}\n{said}".strip()
