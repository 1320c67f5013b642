"""What owners are told about servers."""

import shlex

from hydrant.agent.commands import buttons_for
from hydrant.agent.grants import Grants
from hydrant.config.mcp import McpServer
from hydrant.domain.inbox import Button
from hydrant.domain.text import clip, counted
from hydrant.features.mcp.book import Entry
from hydrant.ports.table import Table

_NAMES_CHARACTERS = 1500


def connected(entry: Entry) -> str:
    return f"{entry.name} is connected, with {counted(len(entry.tools), 'tool')}.{_dropped(entry)}"


def listed(entry: Entry, server: McpServer, granted: set[str]) -> str:
    place = server.url or shlex.join((server.command, *server.args))
    marks = (
        ["hydrant.yaml"] * (not entry.added) + ["own sandbox"] * entry.apart + ["private"] * server.private
    )
    allowed = sum(known.scope(name) in granted for name, known in entry.tools.items())
    state = f"{counted(len(entry.tools), 'tool')}, {allowed} always allowed, protocol {entry.protocol}"
    state = "off" if entry.off else state if entry.listing else "not connected yet"
    trouble = f"\nLast try: {entry.trouble}" if entry.trouble and not entry.off else ""
    return f"{entry.name}: {', '.join([state, *marks])}\n{clip(place, 200)}{_dropped(entry)}{trouble}"


def tools(entry: Entry) -> str:
    return _names(entry, list(entry.tools))


async def offer(table: Table, entry: Entry) -> tuple[str, tuple[Button, ...]]:
    given = await Grants(table, entry.agent).all()
    if not (open_ones := [name for name, known in entry.reading.items() if known.scope(name) not in given]):
        return "", ()
    allow = f"allow {entry.name} {entry.offer}"
    text = (
        f"By its own word, these only read: {_names(entry, open_ones)}. "
        f"Their arguments still go to the server. To let them run unasked until they change: /mcp {allow}"
    )
    return text, buttons_for("mcp", {f"Allow {entry.name} to read": allow})


def _names(entry: Entry, names: list[str]) -> str:
    return clip(", ".join(name.removeprefix(f"{entry.name}__") for name in names), _NAMES_CHARACTERS)


def _dropped(entry: Entry) -> str:
    return f"\nLeft out: {'; '.join(entry.dropped)}." if entry.dropped else ""
