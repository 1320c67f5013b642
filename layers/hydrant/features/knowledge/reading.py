"""Turns a file's bytes into passages, or says why not."""

import asyncio
import re
from collections.abc import Iterable
from itertools import islice

from hydrant.agent.content import Unusable
from hydrant.agent.documents.parts import MAX_CHARACTERS, TOO_LONG, Part
from hydrant.agent.documents.reader import Reader, kind_of
from hydrant.domain.redaction import redact
from hydrant.features.knowledge import chunks
from hydrant.features.knowledge.chunks import Chunk

MAX_PASSAGES = 10_000

_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,40}(?:[\w+/]{40}|Proc-Type:|Version:)")
_NO_TEXT = "it is no PDF, docx, xlsx, pptx or UTF-8 text (save text as UTF-8; in Excel, as CSV UTF-8)"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


async def passages_in(reader: Reader, name: str, data: bytes) -> list[Chunk]:
    """Secrets are redacted before the text is cut, or a cut could leave half of one."""
    if kind := kind_of(data, name):
        parts = await reader.read(kind, data)
        found = (
            c for part in parts for c in chunks.of_part(Part(_safe(part.text), part.shape, redact(part.name)))
        )
        return await asyncio.to_thread(_listed, found, "it holds no text, and pictures are not read")
    return await asyncio.to_thread(lambda: _listed(chunks.of_text(name, _safe(_text(data))), "it is empty"))


def _text(data: bytes) -> str:
    if data.startswith(_OLD_OFFICE):
        raise Unusable("it has a password or an old Office format; save it as docx, xlsx or pptx")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unusable(_NO_TEXT) from None
    if "\0" in text:
        raise Unusable("it has NUL bytes, so it is no UTF-8 text")
    if len(text) > MAX_CHARACTERS:
        raise Unusable(TOO_LONG)
    return text


def _safe(text: str) -> str:
    if _PRIVATE_KEY.search(text):
        raise Unusable("it holds a private key")
    return redact(text)


def _listed(found: Iterable[Chunk], if_none: str) -> list[Chunk]:
    if len(listed := list(islice(found, MAX_PASSAGES + 1))) > MAX_PASSAGES:
        raise Unusable(f"it has more than {MAX_PASSAGES:,} passages")
    if not listed:
        raise Unusable(if_none)
    return listed
