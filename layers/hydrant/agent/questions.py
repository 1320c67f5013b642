"""Words a request for approval. It shows each call whole, so nothing can hide in a part left out."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hydrant.domain.inbox import Button
from hydrant.domain.records import encode

MAX_CHARACTERS = 24_000
MESSAGE_CHARACTERS = 1900  # what every chat takes in one message


class Exhibit(NamedTuple):
    """A call that is not fit for one line. Its tool keeps the text legible, and its length within reason."""

    title: str
    text: str
    file_name: str  # for a chat that would cut the text into pieces


def shown(tool: str, arguments: Mapping[str, Any]) -> str:
    """One line, with invisible and direction-changing characters spelled out."""
    line = f"{tool} {encode(arguments).decode()}"
    return re.sub(r"[^ -~]", lambda found: _visible(found[0]), line)


def _visible(char: str) -> str:
    return ascii(char)[1:-1] if unicodedata.category(char)[0] in "CZ" else char


def question(
    approval: str, calls: Sequence[str], scopes: Sequence[str], why: Sequence[str], minutes: int
) -> str:
    lines = [
        "May I run this?" if len(calls) == 1 else f"May I run these {len(calls)} calls?",
        "",
        *calls,
        "",
        *why,
    ]
    if scopes:
        lines.append(f"For this task, or always, would allow any call with: {', '.join(scopes)}")
    lines.append(f"Request {approval}, open for {minutes} min. To give a reason: /deny {approval} REASON")
    return "\n".join(lines)


def buttons(approval: str, scopes: Sequence[str]) -> tuple[Button, ...]:
    wider = [("For this task", "task"), ("Always", "always")] if scopes else []
    offers = [Button(label, f"/approve {approval} {choice}") for label, choice in [("Once", "once"), *wider]]
    return (*offers, Button("Deny", f"/deny {approval}"))
