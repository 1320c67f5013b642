"""A tree of files, such as a workspace or a mount. The file tools are written once, over this."""

from collections.abc import Sequence
from typing import Literal, Protocol

from hydrant.domain.records import Record


class Entry(Record, frozen=True):
    path: str  # from the top of the tree, with `/`, and no `.` or `..`
    kind: Literal["file", "folder", "link"]
    size: int = 0
    mode: int = 0o644
    target: str = ""  # of a link, as it is written
    digest: str = ""  # of a file, SHA-256 in hex, where the tree knows it


class Files(Protocol):
    """Paths are like those of `Entry`, and the top is "". No link is followed. Faults raise `ToolError`."""

    async def get(self, path: str, start: int = 0, most: int | None = None) -> bytes | None:
        """A regular file's bytes, or None if nothing is there."""

    async def put(self, path: str, data: bytes | None) -> None:
        """Replace the whole file at once, keeping its mode and making its folders. None removes it."""

    async def list(self, path: str = "", depth: int | None = 1) -> Sequence[Entry]:
        """What is at the path, and what is in it to that depth, by path. Empty if nothing is there."""
