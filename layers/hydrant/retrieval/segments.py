"""Reads the pages of a segment. A segment never changes, so a process keeps what it has read."""

import asyncio
import zlib
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from hydrant.ports.blobs import Blobs
from hydrant.retrieval import layout
from hydrant.retrieval.layout import Directory, Postings, Summary
from hydrant.retrieval.passages import Entry
from hydrant.retrieval.vectors import Sketch

# A request takes about as long as this many bytes do, so a small segment is read whole.
_WHOLE = 256_000
_GAP = 16_000  # pages that lie closer together are read in one request
_KEPT_BYTES = 48_000_000
_DIRECTORY = -1


class Unreadable(Exception):
    """The segment is damaged, or a writer has replaced it since its scope's row was read."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class _Kept:
    """Unpacked pages by segment and number. The least recently used go first."""

    def __init__(self) -> None:
        self._pages: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._size = 0

    def get(self, name: str, number: int) -> bytes | None:
        if (page := self._pages.get((name, number))) is not None:
            self._pages.move_to_end((name, number))
        return page

    def add(self, name: str, number: int, page: bytes) -> None:
        self._size += len(page) - len(self._pages.pop((name, number), b""))
        self._pages[name, number] = page
        while self._size > _KEPT_BYTES:
            self._size -= len(self._pages.popitem(last=False)[1])

    def clear(self) -> None:
        self._pages.clear()
        self._size = 0


kept = _Kept()


class Segment:
    def __init__(self, blobs: Blobs, summary: Summary, data: bytes | None = None) -> None:
        self.summary = summary
        self._blobs = blobs
        self._data = data
        self._directory: Directory | None = None

    async def directory(self) -> Directory:
        if self._directory is None:
            if (page := kept.get(self.summary.name, _DIRECTORY)) is not None:
                self._directory = self._decode(page, Directory)
            else:
                self._directory = await self._open()
        return self._directory

    async def planes(self, terms: Iterable[str]) -> dict[str, bytes]:
        """Of those terms that occur in it."""
        buckets = (await self.directory()).buckets
        homes = {term: layout.FIRST_BUCKET + layout.bucket_of(term, buckets) for term in terms}
        pages = await self._pages(homes.values(), dict[str, msgspec.Raw])
        return {
            term: layout.plane(self._decode(pages[home][term], Postings), self.summary.count)
            for term, home in homes.items()
            if term in pages[home]
        }

    async def digests(self) -> list[bytes]:
        return list(await self._page(layout.IDS, list[bytes]))

    async def hours(self) -> list[int]:
        return list(await self._page(layout.HOURS, list[int]))

    async def sketch(self) -> Sketch | None:
        found: Sketch | None = await self._page(layout.SKETCH, Sketch | None)
        return found

    async def entries(self, positions: Sequence[int] | None = None) -> list[Entry]:
        directory = await self.directory()
        first = layout.FIRST_BUCKET + directory.buckets
        wanted = range(self.summary.count) if positions is None else positions
        blocks = [bisect_right(directory.firsts, position) - 1 for position in wanted]
        pages = await self._pages((first + block for block in blocks), list[Entry])
        return [
            pages[first + block][position - directory.firsts[block]]
            for position, block in zip(wanted, blocks, strict=True)
        ]

    async def _open(self) -> Directory:
        summary = self.summary
        if summary.size <= _WHOLE and self._data is None:
            self._data = await self._read(0, summary.size)
        directory: Directory = self._decode(
            self._keep(_DIRECTORY, await self._read(0, summary.front)), Directory
        )
        if summary.size <= _WHOLE:
            await self._fetch(directory, range(len(directory.ends)))
        return directory

    async def _page(self, number: int, shape: Any) -> Any:
        return (await self._pages([number], shape))[number]

    async def _pages(self, numbers: Iterable[int], shape: Any) -> dict[int, Any]:
        directory = await self.directory()
        pages = {number: kept.get(self.summary.name, number) for number in numbers}
        pages |= await self._fetch(directory, sorted(number for number in pages if pages[number] is None))
        return {number: self._decode(page, shape) for number, page in pages.items()}

    async def _fetch(self, directory: Directory, numbers: Sequence[int]) -> dict[int, bytes]:
        def start(number: int) -> int:
            return self.summary.front + (directory.ends[number - 1] if number else 0)

        async def read(run: list[int]) -> dict[int, bytes]:
            base = start(run[0])
            data = await self._read(base, start(run[-1] + 1))
            return {n: self._keep(n, data[start(n) - base : start(n + 1) - base]) for n in run}

        runs: list[list[int]] = []
        for number in numbers:
            if not runs or start(number) - start(runs[-1][-1] + 1) > _GAP:
                runs.append([])
            runs[-1].append(number)
        return {n: page for pages in await asyncio.gather(*map(read, runs)) for n, page in pages.items()}

    async def _read(self, start: int, end: int) -> bytes:
        if self._data is not None:
            return self._data[start:end]
        if (data := await self._blobs.part(self.summary.name, start, end - start)) is None:
            raise Unreadable(self.summary.name)
        return data

    def _keep(self, number: int, packed: bytes) -> bytes:
        try:
            page = zlib.decompress(packed)
        except zlib.error:
            raise Unreadable(self.summary.name) from None
        kept.add(self.summary.name, number, page)
        return page

    def _decode(self, page: Any, shape: Any) -> Any:
        """zlib's checksum has vouched for the bytes."""
        return msgspec.msgpack.decode(page, type=shape)
