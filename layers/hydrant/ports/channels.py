"""The way out to a chat. An adapter makes one attempt per call: retries belong to delivery."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from hydrant.domain.events import Reply
from hydrant.domain.inbox import Address, Attachment, File
from hydrant.domain.records import Record


class Part(Record, frozen=True):
    reply: Reply
    text: str
    index: int
    key: str  # 32 hex digits, the same on every attempt, for services that can drop a repeat
    again: bool = False  # an earlier attempt was unconfirmed, so the reader may see this twice
    last: bool = True
    replaces: str = ""  # on an answer's first part, the handle of its turn's preview
    file: File | None = None  # the part is this file, whose bytes are `data`, and `text` is its caption
    data: bytes = b""
    seq: int = 0  # the reply's place in its journal


class Preview(Record, frozen=True):
    """A turn at work. With neither text nor status, it is thinking."""

    turn: str
    text: str  # the model's Markdown so far, of any length and cut off anywhere
    status: str  # one plain line
    handle: str  # what the last preview of this turn returned


class Shown(NamedTuple):
    handle: str  # names a message that stays until it is replaced; empty if there is none
    pause: float  # seconds until this chat can take the next


class Refused(Exception):
    """The service will never take this part."""


class TryLater(Exception):
    """The part was not sent, or sending it again can do no harm."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Unconfirmed(Exception):
    """The part may have been sent, and sending it again may show it twice."""


class Channel(Protocol):
    def split(self, text: str, markdown: bool = False) -> Sequence[str]:
        """The same text always gives the same parts."""

    async def send(self, to: Address, part: Part) -> None: ...

    async def close(self) -> None: ...


@runtime_checkable
class Previewing(Protocol):
    async def preview(self, to: Address, preview: Preview) -> Shown:
        """Called on each change and every few seconds. `Refused` ends the previews of this turn."""


@runtime_checkable
class Editing(Protocol):
    async def put(self, to: Address, text: str, handle: str, key: str) -> str:
        """Show a short plain text in the message `handle`, or silently in a new one. Return its handle."""


@runtime_checkable
class Fetching(Protocol):
    async def fetch(self, attachment: Attachment, limit: int) -> bytes:
        """Raises `Refused`, with a reason for the user, also for a file of over `limit` bytes."""
