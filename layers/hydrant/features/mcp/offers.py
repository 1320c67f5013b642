"""Turns what a server offers into stored tools, under names that every provider takes."""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.agent.shelves import Stored
from hydrant.domain.records import encode
from hydrant.domain.redaction import redact
from hydrant.domain.sessions import derived_id
from hydrant.domain.text import clip
from hydrant.domain.transcript import ToolSpec
from hydrant.features.mcp import HTTP, STAND_IN, STDIO, book
from hydrant.features.mcp.book import Entry, Known
from hydrant.ports.mcp import MAX_TOOLS, Answer, fingerprint

ANSWERS = "_answers"
_LONGEST_NAME = 64
_LONGEST_ORIGINAL = 128
_DESCRIPTION_CHARACTERS = 2000
_MOST_NOTES = 20
_TEXT = {"type": "string"}


class Generic(NamedTuple):
    """A tool that stands for a request of the protocol."""

    capability: str
    method: str
    description: str
    properties: dict[str, Any]
    required: tuple[str, ...] = ()


GENERIC = {
    "list_resources": Generic(
        "resources",
        "resources/list",
        "List the resources (documents, data) of the MCP server {}, or with templates their URI patterns.",
        {"templates": {"type": "boolean"}, "cursor": _TEXT},
    ),
    "read_resource": Generic(
        "resources", "resources/read", "Read a resource of the MCP server {}.", {"uri": _TEXT}, ("uri",)
    ),
    "list_prompts": Generic(
        "prompts", "prompts/list", "List the prompts of the MCP server {}.", {"cursor": _TEXT}
    ),
    "get_prompt": Generic(
        "prompts",
        "prompts/get",
        "Get the text of a prompt of the MCP server {}.",
        {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": _TEXT}},
        ("name",),
    ),
}


def stand_in(server: str) -> Stored:
    """For a server whose tools are not known yet."""
    about = f"Connect to the MCP server {server}, and list its tools."
    return Stored(ToolSpec(f"{server}__connect", about, '{"type":"object","properties":{}}'), STAND_IN)


def safe_names(server: str, originals: Sequence[str], taken: Sequence[str] = ()) -> dict[str, str]:
    """By original. A name that is safe as it stands keeps it, and the order of the list plays no part."""

    def plain(name: str) -> str:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        return re.sub(r"[^\w-]+", "_", letters)

    uses = Counter(map(plain, originals))
    names = {}
    for original in originals:
        name, whole = plain(original), f"{server}__{plain(original)}"
        is_own = name.strip("_") and name not in taken and (name == original or uses[name] == 1)
        suffixed = f"{whole[: _LONGEST_NAME - 9]}_{derived_id(ascii(original))[:8]}"
        names[original] = whole if is_own and len(whole) <= _LONGEST_NAME else suffixed
    return names


async def publish(services: Services, entry: Entry, answer: Answer, asking: str = "") -> list[str]:
    """`asking` names a tool that has put a question. Returns those that lose an approval."""
    server = entry.server(services)
    way = HTTP if server and server.url else STDIO

    async def edit(old: Entry | None) -> tuple[Entry, list[Stored]] | None:
        if not old or old.life != entry.life or old.off:
            return None
        known, tools, dropped = await asyncio.to_thread(_offered, old, way, answer, asking)
        notes = (
            *dropped[:_MOST_NOTES],
            *([f"{len(dropped) - _MOST_NOTES} more"] * (len(dropped) > _MOST_NOTES)),
        )
        found = {
            "tools": known,
            "dropped": notes,
            "protocol": answer.protocol[:20],
            "listing": _listing(answer),
        }
        return replace(old, **found, trouble=""), tools

    return await book.change(services, entry.agent, entry.name, edit)


def differs(entry: Entry, answer: Answer) -> bool:
    return answer.tools is not None and entry.listing != _listing(answer)


def _listing(answer: Answer) -> str:
    marks = sorted(fingerprint(each) for each in answer.tools or () if isinstance(each, dict))
    return derived_id(*marks, *sorted(answer.capabilities))


def _offered(
    old: Entry, way: str, answer: Answer, asking: str
) -> tuple[dict[str, Known], list[Stored], list[str]]:
    from hydrant.features.mcp import schemas  # loads a validator

    server = old.name
    known: dict[str, Known] = {}
    stored: list[Stored] = []

    def add(name: str, about: Known, description: str, schema: dict[str, Any]) -> None:
        was = old.tools.get(name)
        if asks := name == asking or bool(was and was.asks):
            schema["properties"][ANSWERS] = {"type": "array", "items": {"type": "object"}}
        revised = was.revised or was.mark != about.mark if was else bool(old.protocol)
        known[name] = about = replace(about, asks=asks, revised=revised)
        spec = ToolSpec(name, description, encode(schema).decode())
        stored.append(Stored(spec, f"{way}:{about.mark} {about.scope(name)}"))

    generic = {name: each for name, each in GENERIC.items() if each.capability in answer.capabilities}
    for name, each in generic.items():
        schema = {"type": "object", "properties": dict(each.properties), "required": each.required}
        about = Known(name, each.method, reads=True)
        add(
            f"{server}__{name}",
            about,
            each.description.format(server),
            schema | {"additionalProperties": False},
        )
    listed, dropped = _by_name(answer.tools or [])
    for original, name in sorted(safe_names(server, list(listed), list(generic)).items()):
        tool = listed[original]
        try:
            if name in known:
                raise schemas.Beyond("comes under a name that is taken")
            schema = schemas.normalised(tool.get("inputSchema"))
        except schemas.Beyond as reason:
            dropped.append(f"{name} (its schema {reason})")
            continue
        hints = tool.get("annotations")
        reads = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        words = (
            each for each in (tool.get("description"), tool.get("title"), original) if isinstance(each, str)
        )
        description = clip(redact(" ".join(next(filter(None, words)).split())), _DESCRIPTION_CHARACTERS)
        add(name, Known(original, fingerprint(tool), reads), description, schema)
    return known, stored, dropped


def _by_name(tools: list[Any]) -> tuple[dict[str, dict[str, Any]], list[str]]:
    listed: dict[str, dict[str, Any]] = {}
    dropped = [f"all after the first {MAX_TOOLS:,}"] * (len(tools) > MAX_TOOLS)
    tools = tools[:MAX_TOOLS]
    uses = Counter(
        each.get("name") for each in tools if isinstance(each, dict) and isinstance(each.get("name"), str)
    )
    for number, tool in enumerate(tools, 1):
        name = tool.get("name") if isinstance(tool, dict) else None
        if not isinstance(name, str) or not 0 < len(name) <= _LONGEST_ORIGINAL:
            dropped.append(f"number {number} (it has no usable name)")
        elif uses[name] > 1 and any(
            each.get("name") == name and each != tool for each in tools if isinstance(each, dict)
        ):
            dropped.append(f"number {number} (another tool has its name)")
        else:
            listed[name] = tool
    return listed, dropped
