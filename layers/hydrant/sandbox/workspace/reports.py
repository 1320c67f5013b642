"""What a runner may say about its copy of the workspace. None of it is believed unchecked."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from hydrant.agent.context import Services
from hydrant.domain.records import Record
from hydrant.ports.sandboxes import Unreachable
from hydrant.sandbox import lifecycle
from hydrant.sandbox.lifecycle import Sandbox
from hydrant.sandbox.workspace.tree import MAX_ENTRIES, Node, is_plain

_DIGEST = re.compile(r"[0-9a-f]{64}")
_NOTHING = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

Count = Annotated[int, Meta(ge=0, le=2**62)]
Word = Annotated[str, Meta(max_length=200)]


class Change(Record, frozen=True, array_like=True, gc=False):
    path: str
    kind: Word  # of a node, or "gone", or "unreadable"
    mode: int = 0
    size: int = 0
    content: str = ""  # a file's digest, or a link's target
    mtime: int = 0

    @property
    def is_sound(self) -> bool:
        if not is_plain(self.path) or not 0 <= self.mode <= 0o777 or not 0 <= self.mtime < 2**63:
            return False
        if self.kind == "file":
            fits = 0 <= self.size < 2**50 and (self.size == 0) == (self.content == _NOTHING)
            return fits and bool(_DIGEST.fullmatch(self.content))
        if self.kind == "link":
            return 0 < len(self.content.encode()) < 4096 and "\0" not in self.content
        return self.kind in ("folder", "gone")

    @property
    def node(self) -> Node | None:
        match self.kind:
            case "file":
                return Node("file", self.mode, self.size, self.content, mtime=self.mtime)
            case "link":
                return Node("link", 0o777, target=self.content)
            case "folder":
                return Node("folder", self.mode)
        return None


class Report(Record, frozen=True):
    state: Literal["done", "working", "wants", "changes", "failed", "again"]
    note: Annotated[str, Meta(max_length=2000)] = ""
    number: Count = 0  # of the head that the copy has caught up with
    # It wants a range of the first of these blobs, and will want the others.
    names: Annotated[tuple[Word, ...], Meta(max_length=300)] = ()
    start: Count = 0
    length: Count = 0
    # It has a batch of changes, of which these are one page.
    batch: Word = ""
    turn: Word = ""
    count: Annotated[int, Meta(ge=0, le=2 * MAX_ENTRIES)] = 0
    changes: tuple[Change, ...] = ()
    # It has packed this archive, from the changes that have a 1 here. Some had changed again by then.
    archive: Word = ""
    packed: str = ""
    spoiled: frozenset[int] = frozenset()
    data: bytes = b""


async def ask(services: Services, sandbox: Sandbox, op: str, **arguments: object) -> Report:
    return await lifecycle.ask(services, sandbox, op, into=Report, **arguments)


def senseless() -> Unreachable:
    return Unreachable("what it says of its files makes no sense", sent=True)
