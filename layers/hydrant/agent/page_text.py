"""Fetches a URL within the `web` settings, and turns what is there into text."""

import asyncio
import os
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE

from hydrant.config.web import WebConfig
from hydrant.domain.errors import ToolError
from hydrant.outbound.fetching import Fetched, fetch
from hydrant.outbound.guard import Guard

_ACCEPT = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_HTML = ("text/html", "application/xhtml+xml")
_ELSEWHERE = "Download it with shell, and work on it there."


async def get(settings: WebConfig, url: str) -> Fetched:
    guard, most = Guard(settings.private_hosts), settings.max_megabytes * 10**6
    return await fetch(guard, url.strip(), most=most, seconds=settings.seconds, headers=_ACCEPT)


async def text_of(got: Fetched, needed: int, seconds: int) -> str:
    if got.body.startswith(b"%PDF-"):
        return await _converted(got.body, seconds, "pdf", str(needed))
    if got.mime in _HTML:
        return await _converted(got.body, seconds, "html", got.url, got.charset)
    return await _converted(got.body, seconds, "text", got.charset)


async def start_program(script: Path, *arguments: str) -> asyncio.subprocess.Process:
    """Parsers run in a process, since a thread could not be stopped when a hostile document keeps it busy."""
    # It gets none of the keys. On Lambda, the interpreter finds its own libraries by LD_LIBRARY_PATH.
    env = {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
    }
    return await asyncio.create_subprocess_exec(
        sys.executable, "-P", script, *arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env
    )


async def _converted(body: bytes, seconds: int, *arguments: str) -> str:
    process = await start_program(Path(__file__).with_name("readable.py"), str(seconds), *arguments)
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
