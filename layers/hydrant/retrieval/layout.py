"""A segment's bytes: a directory, and then pages that can each be read alone."""

import hashlib
import math
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from msgspec import msgpack

from hydrant.domain import words
from hydrant.domain.records import Record
from hydrant.retrieval import vectors
from hydrant.retrieval.passages import Entry, Passage

# After these pages come the buckets of terms, and then the blocks of entries.
IDS, HOURS, SKETCH, FIRST_BUCKET = range(4)
MAX_PASSAGES = 8192
_BUCKET_BYTES = 8000
_BLOCK_BYTES = 4000
# A term with postings for more than one in so many passages is stored as a plane.
_DENSE = 24
_LENGTHS_PER_DOUBLING = 3

# A plane, or positions of two bytes each and then their codes.
Postings = tuple[bytes, bytes]


class Directory(Record, frozen=True, array_like=True):
    ends: list[int]  # of the pages, counted from the directory's own
    buckets: int
    firsts: list[int]  # the position at which each block starts
    follows: bytes  # the plane of passages that are in one thread with the one before


class Summary(Record, frozen=True):
    """What is known of a segment without reading it."""

    name: str
    count: int
    length: int  # of all its passages, in terms
    weight: int  # of the same, in bytes without their vectors
    front: int  # the directory's size
    size: int
    model: str = ""
    embedded: int = 0  # how many of its passages that model has seen


def kind_label(kind: str) -> str:
    return f"{words.LABEL}{kind}\0k"


def tag_label(tag: str) -> str:
    return f"{words.LABEL}{tag}\0t"


def id_digest(passage_id: str) -> bytes:
    return hashlib.blake2b(passage_id.encode(errors="replace"), digest_size=8).digest()


def bucket_of(term: str, buckets: int) -> int:
    """The terms of one word mostly start alike, so one read finds them all."""
    key = term if term[0] == words.LABEL else term.lstrip(words.START + words.SPEAKER)[:4]
    return zlib.crc32(key.encode(errors="replace")) % buckets


def weight_of(entry: Entry) -> int:
    return len(msgpack.encode(entry.passage))


def meaning(code: int) -> tuple[float, float]:
    """A posting is one byte: how often the term occurs, and how long the passage is."""
    return (0.3, 1, 2, 3, 4, 6, 10, 20)[code >> 5], 2 ** ((code & 31) / _LENGTHS_PER_DOUBLING)


_TIMES = [0, 1, 2, 3, 4, 4, 5, 5, 5, *[6] * 6, 7]


def build(name: str, entries: Sequence[Entry], model: str) -> tuple[Summary, bytes]:
    """Only the vectors of `model` are kept."""
    entries = [entry if entry.model == model else Entry(entry.passage) for entry in entries]
    passages = [entry.passage for entry in entries]
    postings, length = _postings(passages)
    count = math.ceil(sum(len(t) + len(a) + len(b) + 6 for t, (a, b) in postings.items()) / _BUCKET_BYTES)
    buckets: list[dict[str, Postings]] = [{} for _ in range(count)]
    for term, found in postings.items():
        buckets[bucket_of(term, count)][term] = found
    weights = list(map(weight_of, entries))
    firsts = cuts([weight + len(e.vector) for weight, e in zip(weights, entries, strict=True)], _BLOCK_BYTES)
    has_vectors = any(entry.vector for entry in entries)
    contents = (
        [id_digest(passage.id) for passage in passages],
        [int(passage.at // 3600) for passage in passages],
        vectors.sketch([entry.vector for entry in entries]) if has_vectors else None,
        *buckets,
        *(entries[start:end] for start, end in pairwise((*firsts, len(entries)))),
    )
    pages = list(map(_page, contents))
    follows = b"\0" + bytes(bool(b.thread) and a.thread == b.thread for a, b in pairwise(passages))
    front = _page(Directory(list(accumulate(map(len, pages))), count, firsts, follows))
    data = b"".join((front, *pages))
    embedded = sum(bool(entry.model) for entry in entries)
    return Summary(name, len(entries), length, sum(weights), len(front), len(data), model, embedded), data


def cuts(sizes: Sequence[int], room: int) -> list[int]:
    """Where to start each run, so that none but a single item is larger than `room`."""
    starts, used = [0], 0
    for position, size in enumerate(sizes):
        if used and used + size > room:
            starts.append(position)
            used = 0
        used += size
    return starts


def plane(postings: Postings, count: int) -> bytes:
    positions, codes = postings
    if not positions:
        return codes
    spread = bytearray(count)
    for position, code in zip(struct.unpack(f"<{len(codes)}H", positions), codes, strict=True):
        spread[position] = code
    return bytes(spread)


def _page(content: object) -> bytes:
    return zlib.compress(msgpack.encode(content), 1)


def _postings(passages: Sequence[Passage]) -> tuple[dict[str, Postings], int]:
    found: defaultdict[str, dict[int, int]] = defaultdict(dict)
    total = 0
    for position, passage in enumerate(passages):
        terms = words.terms(passage.text)
        total += len(terms)
        length = min(31, max(1, round(math.log2(len(terms) or 1) * _LENGTHS_PER_DOUBLING)))
        speaker = (words.SPEAKER + term for term in words.terms(passage.speaker) if term[0] != words.START)
        labels = kind_label(passage.kind), *map(tag_label, passage.tags)
        for term in (*words.terms(passage.place), *speaker, *labels):
            found[term][position] = length
        for term, times in Counter(terms).items():
            found[term][position] = _TIMES[min(times, 15)] << 5 | length
    return {term: _stored(codes, len(passages)) for term, codes in found.items()}, total


def _stored(codes: dict[int, int], count: int) -> Postings:
    sparse = struct.pack(f"<{len(codes)}H", *codes), bytes(codes.values())
    return (b"", plane(sparse, count)) if len(codes) > max(8, count // _DENSE) else sparse
