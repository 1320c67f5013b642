"""Plain checks. They call no model, and give text only when there is news."""

import asyncio
import hashlib
import zlib
from collections.abc import AsyncIterator, Mapping

from msgspec.structs import replace

from hydrant.agent import policy
from hydrant.agent.context import Services, Wait
from hydrant.agent.grants import Grants
from hydrant.agent.registry import Holding
from hydrant.agent.tools import Effect, Intent
from hydrant.config.checks import Check
from hydrant.domain.differences import difference
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import Message, Origin
from hydrant.domain.records import stamp
from hydrant.domain.redaction import redact
from hydrant.domain.scopes import covered
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.domain.text import clip
from hydrant.ports.table import Delete, Key, Put, Row, Table
from hydrant.sandbox import programs, reach, running, unattended
from hydrant.sessions import errands
from hydrant.sessions.errands import Errand
from hydrant.sessions.standing import lapsed_for

COMMAND_SECONDS = 120
NEWS_CHARACTERS = 8000
_KEPT_BYTES = 250_000  # of a page's text, so that it fits in a row


async def vet(services: Services, chat: str, request: Message, check: Check) -> None:
    """Raises `ToolError` unless the check may run for this request with nobody to ask."""
    config, agent = services.config, agent_of(chat)
    if not config.agent(agent).tools.allows(tool := "web_fetch" if check.url else "shell"):
        raise ToolError(f"This check needs {tool}, which this agent does not have.")
    if check.url:
        if not config.web.enabled:
            raise ToolError("An owner has turned the web tools off (web.enabled).")
        return
    running.Job(check.command, COMMAND_SECONDS).check()
    intent = await reach.for_command(services, chat, request, Intent(Effect.WORKSPACE, command=check.command))
    verdict = policy.decide(config, agent, request, intent)
    if isinstance(verdict, policy.Refusal):
        raise ToolError(verdict.reason)
    if verdict is policy.Verdict.ASK:
        always = () if request.swayed else await Grants(services.backend.table, agent).all()
        if not covered(intent.scopes, [*always]):
            raise ToolError(f"A check cannot ask for approval. It needs {' and '.join(intent.scopes)}.")


async def look(services: Services, chat: str, errand: Errand, check: Check) -> str | Wait:
    """The news, or "". The same errand gives the same answer, and after a `Wait` it is looked at again.

    Raises `ToolError` or `HydrantError` if the check fails.
    """
    name = f"check-{derived_id(errand.source, errand.id)}"
    request = replace(errands.message_of(errand), id=name, origin=Origin(name))
    if reason := await lapsed_for(services, request):
        raise ToolError(reason)
    await vet(services, chat, request, check)
    if check.url:
        return await _changes(services, chat, errand, check.url)
    return await _printed(services, chat, request, check.command)


async def forget(table: Table, chat: str, source: str) -> None:
    await table.write(Delete(_key(chat, source)))


async def _printed(services: Services, chat: str, request: Message, command: str) -> str | Wait:
    seconds = min(COMMAND_SECONDS, services.config.sandbox_of(agent_of(chat)).command_seconds)
    job = running.Job(command, seconds, full=programs.needs_full(command))
    finished = await unattended.run(services, chat, request, job)
    if isinstance(finished, Wait):
        return finished
    if finished.ending != "exited":
        raise ToolError(f"The command did not end by itself within {seconds} s.")
    output = "" if finished.output == running.NO_OUTPUT else redact(finished.output).strip()
    # That is how grep and its like say that they found nothing.
    if finished.code and (output or finished.code != 1):
        raise ToolError(f"The command ended with exit code {finished.code}. {clip(output, 500)}".strip())
    return output and f"$ {clip(command, 500)}\n{clip(output, NEWS_CHARACTERS)}"


async def _changes(services: Services, chat: str, errand: Errand, url: str) -> str:
    table, key = services.backend.table, _key(chat, errand.source)
    last = await table.get(key) or {}
    if last.get("run") == errand.id:
        return str(last["news"])
    text, digest = await _read(services, url)
    if last.get("url") != url:
        news = ""
    elif last["digest"] == digest:
        return ""
    else:
        old = zlib.decompress(last["text"]).decode()
        changed = await asyncio.to_thread(difference, old, text, NEWS_CHARACTERS)
        # Where the text that is kept is the same, the change is past its end, or in a picture.
        changed = changed if old != text else "[The change is in a part that cannot be shown here.]"
        news = changed and f"{url} has changed. + marks what is new, and - what is gone.\n{changed}"
    row: Row = {"url": url, "digest": digest, "text": zlib.compress(text.encode()), "news": news}
    await table.write(Put(key, stamp(agent_of(chat)) | row | {"run": errand.id}))
    return news


async def _read(services: Services, url: str) -> tuple[str, str]:
    """The start of its readable text, and a digest of it all."""
    from hydrant.agent import page_text

    got = await page_text.get(services.config.web, url)
    if got.status >= 300:
        raise ToolError(f"{url} answered with status {got.status}.")
    if got.mime.startswith("image/"):
        return "", hashlib.sha256(got.body).hexdigest()
    text = await page_text.text_of(got, _KEPT_BYTES, services.config.web.seconds)
    data = (await asyncio.to_thread(redact, text)).encode()
    return data[:_KEPT_BYTES].decode(errors="ignore"), hashlib.sha256(data).hexdigest()


def _key(chat: str, source: str) -> Key:
    return Key(f"checks#{derived_id(chat)}", source)


async def _export(services: Services, chat: str) -> AsyncIterator[Mapping[str, object]]:
    for row in await services.backend.table.query(_key(chat, "").pk):
        yield {"source": row["sk"], "url": row["url"], "text": zlib.decompress(row["text"]).decode()}


async def _forget_all(services: Services, chat: str) -> None:
    for row in await services.backend.table.query(_key(chat, "").pk):
        await forget(services.backend.table, chat, row["sk"])


# Without what it last saw, a check would take a change for its baseline.
HOLDING = Holding(
    "watched_pages",
    "the pages that checks last saw",
    _export,
    forget_session=_forget_all,
    outlasts_retention=True,
)
