"""The secret values that this process knows, so that they can be kept out of text."""

import base64
import json
import re
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from urllib.parse import quote, quote_plus, unquote

MARK = "[secret]"
# Replacing shorter values would corrupt ordinary words.
SHORTEST = 8
# What local model servers tell their users to send for a key, without case and punctuation.
_DUMMY = re.compile(
    r"(sk)?(not(needed|required|used)|no(api)?key(needed|required)?|lmstudio|llamacpp|placeholder|anything"
    r"|(dummy|fake|unused)(api)?key)"
)
_SHORTEST_PIECE = 4

_values: set[str] = set()
_spellings: list[str] = []  # sorted


def conceal(value: str) -> str:
    """Remember a secret, and hand it back."""
    if value not in _values:
        _values.add(value)
        bare = re.sub(r"(?i)^(?:bearer|basic|token|bot) +", "", value.strip())
        if len(bare) >= SHORTEST and not _DUMMY.fullmatch(re.sub(r"[-_ ]", "", bare.lower())):
            for spelling in set(_spell(bare)):
                insort(_spellings, spelling)
    return value


def release(value: str) -> None:
    """Stop looking for a secret that has become worthless."""
    _values.discard(value)
    void = set(_spell(value))
    _spellings[:] = (spelling for spelling in _spellings if spelling not in void)


def _spell(value: str) -> Iterator[str]:
    yield value
    for ascii_only in (True, False):
        yield json.dumps(value, ensure_ascii=ascii_only)[1:-1]
    yield json.dumps(value)[1:-1].replace("/", r"\/")
    data = value.encode(errors="replace")
    yield from (quote(data), quote(data, safe=""), quote_plus(data))
    # Inside longer base64, such as a Basic header, the value can start at three offsets. The characters at
    # its edges depend on its neighbours, so they are left out.
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        for offset, edge in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(offset) + data)[edge : (offset + len(data)) * 4 // 3].decode()
    unwrapped = len(data) * 4 // 3
    yield base64.encodebytes(data)[: unwrapped + (unwrapped - 1) // 76].decode()  # as `base64` wraps it


def redact(text: str) -> str:
    return _marked(text, _spans(text))


def holds_secret(text: str) -> bool:
    """For what is about to leave, such as a URL. The mark counts, as it stands where a secret was written."""
    return any(MARK in redact(each) for each in (text, unquote(text)))


def redact_cut(before: str, after: str) -> tuple[str, str]:
    """The two sides of a place where text was cut out, which may have split a value."""
    # A character that was cut in two has become a replacement character.
    before, after = before.rstrip("\ufffd"), after.lstrip("\ufffd")
    begun = _unfinished(before, _spellings)
    ended = len(after) - _unfinished(after[::-1], sorted(spelling[::-1] for spelling in _spellings))
    end = [(begun, len(before))] if len(before) - begun >= _SHORTEST_PIECE else []
    start = [(0, ended)] if ended >= _SHORTEST_PIECE else []
    return _marked(before, _spans(before) + end), _marked(after, _spans(after) + start)


class StreamRedactor:
    """Holds back text for as long as it could be the start of a secret."""

    def __init__(self) -> None:
        self._held = ""
        self._covered = 0  # how much of what is held belongs to a value that was already replaced

    def feed(self, delta: str) -> str:
        self._held += delta
        return self._release(_unfinished(self._held, _spellings))

    def rest(self) -> str:
        return self._release(len(self._held))

    def _release(self, count: int) -> str:
        spans = [span for span in _spans(self._held) if span[0] < count]
        text = _marked(self._held[:count], spans, self._covered)
        self._covered = max(count, self._covered, *(end for _, end in spans)) - count
        self._held = self._held[count:]
        return text


def _spans(text: str) -> list[tuple[int, int]]:
    spans = []
    for spelling in _spellings if len(text) >= SHORTEST else ():
        at = text.find(spelling)
        while at >= 0:
            end = at + len(spelling)
            spans.append((at, end))
            # Leaps to the last one that overlaps it, so that a value such as "aaaaaaaa" stays cheap.
            at = text.rfind(spelling, at + 1, end + len(spelling) - 1)
            at = at if at >= 0 else text.find(spelling, end)
    return spans


def _marked(text: str, spans: list[tuple[int, int]], at: int = 0) -> str:
    """Spans that overlap share one mark, so no part of either is left."""
    pieces = []
    for start, end in sorted(spans):
        if start >= at:
            pieces += [text[at:start], MARK]
        at = max(at, end)
    return "".join(pieces) + text[at:]


def _unfinished(text: str, ordered: Sequence[str]) -> int:
    """Where the longest end of the text begins with which one of the spellings starts."""
    for at in range(max(len(text) - max(map(len, ordered), default=0), 0), len(text)):
        end = text[at:]
        if (index := bisect_left(ordered, end)) < len(ordered) and ordered[index].startswith(end):
            return at
    return len(text)
