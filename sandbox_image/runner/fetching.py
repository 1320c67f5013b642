"""Reads blobs, through links that a caller gives or from pieces that it brings."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from .disk import CHUNK

_PATIENCE = 300
_LINKS_AT_ONCE = 300
_WINDOW = 8 * CHUNK


class Fetcher:
    """A restore's thread reads. Callers see what it `wants`, and supply that. `news` guards both."""

    def __init__(self, news: threading.Condition) -> None:
        self.wants: dict[str, object] | None = None
        self.coming: dict[str, int] = {}  # the blobs that are still to be read, and how far
        self._news = news
        self._links: dict[str, str] = {}
        self._name, self._start, self._data = "", 0, b""

    def take_links(self, links: dict[str, str]) -> None:
        self._links, self.wants = links, None

    def take_piece(self, name: str, start: int, data: bytes) -> None:
        if self.wants and (self._name, self._start) == (name, start):
            self._data, self.wants = data, None

    def read(self, name: str, start: int, end: int) -> Iterator[bytes]:
        """It ends early if the blob does."""
        while start < end:
            if name != self._name or not 0 <= start - self._start < len(self._data):
                self._fetch(name, start, min(self.coming[name] - start, _WINDOW))
            if not (data := self._data[start - self._start : end - self._start]):
                return
            start += len(data)
            yield data

    def _fetch(self, name: str, start: int, length: int) -> None:
        self._name, self._start, self._data = name, start, b""
        for second_try in (False, True):
            if name not in self._links:
                self._ask(length)
            if name not in self._links:  # the caller brought the bytes
                return
            try:
                self._data = _download(self._links[name], start, length)
                return
            except OSError:
                if second_try:
                    raise
                self._links = {}  # they may have expired

    def _ask(self, length: int) -> None:
        names = list(self.coming)
        with self._news:
            first = names.index(self._name)
            self.wants = {
                "names": names[first : first + _LINKS_AT_ONCE],
                "start": self._start,
                "length": length,
            }
            self._news.notify_all()
            if not self._news.wait_for(lambda: self.wants is None, _PATIENCE):
                self.wants = None
                raise TimeoutError("nobody brought the files")


def _download(url: str, start: int, length: int) -> bytes:
    import urllib.error
    import urllib.request

    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-{start + length - 1}"})
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as error:
        if error.code in (404, 416):
            return b""
        raise
