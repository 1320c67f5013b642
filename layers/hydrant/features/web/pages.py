"""Fetches a URL, and shows the model one stretch of what is there."""

import asyncio
import os
import sys
from functools import lru_cache
from pathlib import Path
from subprocess import DEVNULL, PIPE

from hydrant.agent.context import Output
from hydrant.config.schema import WebConfig
from hydrant.domain.errors import ToolError
from hydrant.domain.redaction import redact
from hydrant.domain.text import clip
from hydrant.outbound.fetching import Fetched, fetch
from hydrant.outbound.guard import Guard

PAGE_CHARACTERS = 20_000
_ERROR_CHARACTERS = 1000
_AT_ONCE = 6  # each holds a whole body and a process
_ACCEPT = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_HTML = ("text/html", "application/xhtml+xml")
_ELSEWHERE = "Download it with shell, and work on it there."


@lru_cache(1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_AT_ONCE)


async def read(settings: WebConfig, url: str, start: int) -> str | Output:
    async with _slots(asyncio.get_running_loop()):
        guard, most = Guard(settings.private_hosts), settings.max_megabytes * 10**6
        got = await fetch(guard, url.strip(), most=most, seconds=settings.seconds, headers=_ACCEPT)
        source = f"URL: {clip(got.url, 2000)}"
        if got.status >= 300:
            raise ToolError(f"{source}\n{await _failure(got, settings.seconds)}")
        if got.mime.startswith("image/") and got.mime != "image/svg+xml":
            return Output(source, (got.body,))
        text = await _text(got, start + PAGE_CHARACTERS, settings.seconds)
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
        said = clip(redact(await _text(got, _ERROR_CHARACTERS, seconds)), _ERROR_CHARACTERS)
    except ToolError:
        said = ""
    return f"The server answered with status {got.status}.{hint}\n{said}".strip()


async def _text(got: Fetched, needed: int, seconds: int) -> str:
    if got.body.startswith(b"%PDF-"):
        return await _converted(got.body, seconds, "pdf", str(needed))
    if got.mime in _HTML:
        return await _converted(got.body, seconds, "html", got.url, got.charset)
    return await _converted(got.body, seconds, "text", got.charset)


async def _converted(body: bytes, seconds: int, *arguments: str) -> str:
    """In a process, since a thread could not be stopped when a hostile document keeps a parser busy."""
    script = str(Path(__file__).with_name("readable.py"))
    # It gets none of the keys. On Lambda, the interpreter finds its own libraries by LD_LIBRARY_PATH.
    env = {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
    }
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        script,
        str(seconds),
        *arguments,
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=env,
    )
    try:
        async with asyncio.timeout(seconds):
            output, _ = await process.communicate(body)
    except TimeoutError:
        raise ToolError(f"It could not be turned into text within {seconds} s. {_ELSEWHERE}") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    text = output.decode(errors="replace")
    if process.returncode:
        raise ToolError(f"It cannot be read: {text or 'it is too large or too deeply nested'}. {_ELSEWHERE}")
    return text
