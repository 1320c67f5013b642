"""A chat client cuts a long paste into messages, of which only the first shows that it holds a secret."""

import re
from contextlib import suppress

from hydrant.domain.inbox import Message
from hydrant.ports.table import ConditionFailed, Present, Table, Update
from hydrant.sessions import keys
from hydrant.sessions.door import holds_secret, parse
from hydrant.sessions.mcp_entry import CUT_CHARACTERS

_FOLLOWS_SECONDS = 15
_TELLING = re.compile(r"}|[A-Za-z0-9+/=_-]{20}")


async def note(table: Table, session: str, text: str, at: int, is_rest: bool) -> None:
    """After a message was taken in. `at` is when it was sent, as its delivery may be late."""
    if len(text) >= CUT_CHARACTERS and (is_rest or _holds_secret(text)):
        with suppress(ConditionFailed):  # the message may have opened no session
            await table.write(Update(keys.head(session), set={"cut_at": at}, when=Present()))


async def is_rest(table: Table, session: str, text: str, at: int) -> bool:
    """A part is cut again, closes a brace or holds the end of a key, so other messages cost no read."""
    if not (len(text) >= CUT_CHARACTERS or _TELLING.search(text)) or _holds_secret(text):
        return False
    head = await table.get(keys.head(session)) or {}
    return "cut_at" in head and 0 <= at - head["cut_at"] <= _FOLLOWS_SECONDS


def _holds_secret(text: str) -> bool:
    return holds_secret(parse(Message("", text, "")))
