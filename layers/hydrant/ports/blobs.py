"""Bytes too large for a row. Keys are paths of letters, digits, `_`, `.` and `-`, joined by `/`."""

from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple, Protocol

LINK_SECONDS = 900


class Form(NamedTuple):
    """A multipart POST: these fields, and then the bytes as `file`."""

    url: str
    fields: Mapping[str, str]


class Blobs(Protocol):
    async def put(self, key: str, data: bytes) -> None: ...

    async def get(self, key: str) -> bytes | None: ...

    async def part(self, key: str, start: int, most: int) -> bytes | None:
        """Up to `most` bytes, which is at least 1. Past the end there are none."""

    async def put_pieces(self, key: str, pieces: AsyncIterator[bytes]) -> None:
        """All or nothing. A store that gives no `form` holds only one piece in memory."""

    async def form(self, key: str, size: int) -> Form | None:
        """Lets another machine put exactly `size` bytes there. None if no other machine can."""

    async def link(self, key: str) -> str | None:
        """Lets another machine get the blob, or ranges of it. None if no other machine can."""

    async def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""

    async def under(self, folder: str) -> list[str]:
        """The keys that start with the folder and a `/`, and whatever a crash left half-written there."""
