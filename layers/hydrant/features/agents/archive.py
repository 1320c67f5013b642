"""All that an agent is and has, as one ZIP file, without its secrets."""

import math
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from hydrant.agent.context import Services
from hydrant.agent.grants import Grants
from hydrant.domain.errors import HydrantError
from hydrant.domain.records import encode
from hydrant.domain.redaction import redact
from hydrant.features.agents.outside import Outside
from hydrant.features.agents.removal import roots_of
from hydrant.sandbox.workspace.commits import Author
from hydrant.sandbox.workspace.saved import SavedFiles
from hydrant.sandbox.workspace.store import Store
from hydrant.sessions import personas
from hydrant.sessions.known_secrets import learn
from hydrant.sessions.lineup import stored_lineup


async def write(
    outside: Outside, services: Services, agent: str, into: BinaryIO, most: float = math.inf
) -> None:
    await learn(services.backend.secrets)
    with ZipFile(into, "w", ZIP_DEFLATED) as archive:
        async for path, data in _members(outside, services, agent):
            archive.writestr(f"{agent}/{path}", _redacted(data))
            if into.tell() > most:
                raise HydrantError(
                    f"The archive is too large for this chat. `hydrant agents delete {agent} --archive FILE` "
                    "has no limit."
                )


async def _members(outside: Outside, services: Services, agent: str) -> AsyncIterator[tuple[str, bytes]]:
    table = services.backend.table
    made = (await stored_lineup(table).read()).made.get(agent)
    about = {
        "name": agent,
        "settings": made and made.settings,
        "grants": list(await Grants(table, agent).all()),
    }
    yield "agent.json", msgspec.json.format(encode(about))
    if persona := await personas.read(table, agent):
        yield "SOUL.md", f"{persona}\n".encode()
    for holding in outside.holdings:
        if holding.export_agent and (
            records := [each async for each in holding.export_agent(services, agent)]
        ):
            yield f"{holding.name}.json", msgspec.json.format(encode(records))
    for session in await roots_of(table, agent):
        folder = "sessions/" + session.partition(":")[2].replace(":", "~")
        lines = [pair async for pair in outside.transcript(services, session)]
        yield f"{folder}/journal.jsonl", "".join(f"{line}\n" for line, _ in lines).encode()
        yield f"{folder}/conversation.md", "\n".join(text for _, text in lines if text).encode()
        files = SavedFiles(await Store.of(services.backend, session), Author.of(services, session))
        for entry in await files.list(depth=None):
            if entry.kind == "file" and (data := await files.get(entry.path)) is not None:
                yield f"{folder}/workspace/{entry.path}", data


def _redacted(data: bytes) -> bytes:
    """A command may have written a secret to a file."""
    with suppress(UnicodeDecodeError):
        return redact(data.decode()).encode()
    return data
