"""BM25 over segments, with what a conversation adds: neighbours, speakers and dates."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from hydrant.domain import words
from hydrant.retrieval import lanes, layout
from hydrant.retrieval.query import Query
from hydrant.retrieval.segments import Segment

K1, B = 1.2, 0.3
# How much of a term counts when it stands so many places away in the thread. An answer follows its question.
NEIGHBOURS = {-2: 0.4, -1: 0.75, 1: 0.4, 2: 0.2}
SPEAKER_BOOST = 0.5
NAME_WEIGHT = 0.3  # of a speaker's name in the text, where it mostly addresses them
TIME_BOOST = 1.0
TIME_WEIGHT = 1.0  # of the date alone, as against a word that is as rare
_MEANINGS = [layout.meaning(code) for code in range(1, 256)]


@dataclass(frozen=True)
class Filter:
    kinds: Sequence[str] = ()  # any of these
    tags: Sequence[str] = ()  # and any of these


@dataclass(frozen=True)
class Reading:
    """What one segment holds of a query."""

    segment: Segment
    planes: dict[str, bytes]
    follows: bytes
    spoken: bytes  # by somebody whom the query names
    timely: bytes
    allowed: int


async def read(segment: Segment, query: Query, only: Filter) -> Reading:
    count, directory = segment.summary.count, await segment.directory()
    speakers = [words.SPEAKER + term for term, weight in query.weights.items() if weight == 1]
    groups = [*map(layout.kind_label, only.kinds)], [*map(layout.tag_label, only.tags)]

    async def timely() -> bytes:
        return bytes(map(query.hours.get, await segment.hours(), repeat(0))) if query.hours else bytes(count)

    planes, fits = await asyncio.gather(
        segment.planes([*query.weights, *speakers, *groups[0], *groups[1]]), timely()
    )

    def any_of(terms: Sequence[str]) -> bytes:
        return lanes.union((planes[term] for term in terms if term in planes), count)

    allowed = -1
    for group in filter(None, groups):
        allowed &= lanes.mask(any_of(group))
    return Reading(segment, planes, directory.follows, any_of(speakers), fits, allowed)


class Scorer:
    """Counts words over the searched scopes alone, so a score tells nothing of any other."""

    def __init__(self, query: Query, readings: Sequence[Reading]) -> None:
        count = sum(each.segment.summary.count for each in readings)
        usual = sum(each.segment.summary.length for each in readings) / count or 1

        def rarity(planes: Sequence[bytes]) -> float:
            holding = sum(len(plane) - plane.count(0) for plane in planes)
            return math.log(1 + (count - holding + 0.5) / (holding + 0.5))

        self._weights: dict[str, float] = {}
        self._asked = self._named = 0.0
        names = {term[1:] for each in readings for term in each.planes if term[0] == words.SPEAKER}
        for term, weight in query.weights.items():
            planes = [each.planes[term] for each in readings if term in each.planes]
            if term[0] == words.START and any(name.startswith(term[1:]) for name in names):
                continue
            weight *= rarity(planes) * (NAME_WEIGHT if term in names else 1)
            self._asked += weight
            if planes:
                self._weights[term] = weight
        if names:
            self._named = NAME_WEIGHT * rarity([each.spoken for each in readings])
        self._dated = TIME_WEIGHT * rarity([each.timely for each in readings]) if query.hours else 0
        self._gain = [0.0] + [n * (K1 + 1) / (n + K1 * (1 - B + B * size / usual)) for n, size in _MEANINGS]
        strongest = max(*self._weights.values(), self._dated, self._named, 1e-9)
        step = strongest * (K1 + 1) / 254
        self._tables = {
            term: bytes([math.ceil(weight * gain / step) for gain in self._gain])
            for term, weight in self._weights.items()
        }
        self._time_table = bytes(math.ceil(self._dated * fit / 255 / step) for fit in range(256))
        self._name_table = bytes(1) + bytes([math.ceil(self._named / step)]) * 255
        most = sum(map(max, (*self._tables.values(), self._time_table, self._name_table)))
        self._stretch = max(1, lanes.FULL // (4 * most + 1))

    def sift(self, reading: Reading, wanted: int, least: int) -> list[tuple[int, int]]:
        """A rough score for every passage at once. Returns the best, each with its position."""
        planes = [
            reading.planes[t].translate(table) for t, table in self._tables.items() if t in reading.planes
        ]
        own = lanes.total(planes, 255)
        sums = own
        if any(reading.follows):
            follows = lanes.mask(reading.follows)
            near = (own << 16 & follows) + ((own & follows) >> 16)
            sums += near >> 1 & lanes.widened(b"\1" * len(reading.follows)) * 0x7FFF
        if self._dated:
            sums += (own & lanes.mask(reading.timely)) + lanes.widened(
                reading.timely.translate(self._time_table)
            )
        if self._named:
            sums += (own & lanes.mask(reading.spoken)) + lanes.widened(
                reading.spoken.translate(self._name_table)
            )
        sums = sums * self._stretch & reading.allowed
        return lanes.best(sums, reading.segment.summary.count, wanted, least)

    def score(self, reading: Reading, position: int) -> float:
        """Each term counts once, where it counts most, so a neighbour adds only what the passage lacks."""
        near = [(position, 1.0), *neighbours(reading, position)]
        score = sum(
            weight * max([share * self._gain[plane[at]] for at, share in near])
            for term, weight in self._weights.items()
            if (plane := reading.planes.get(term))
        )
        score += self._dated * reading.timely[position] / 255 + self._named * bool(reading.spoken[position])
        return score * boost(reading, position)

    def coverage(self, reading: Reading, position: int) -> float:
        planes = reading.planes
        held = sum(
            weight for term, weight in self._weights.items() if term in planes and planes[term][position]
        )
        return held / self._asked if self._asked else 0


def boost(reading: Reading, position: int) -> float:
    return (1 + SPEAKER_BOOST * bool(reading.spoken[position])) * (
        1 + TIME_BOOST * reading.timely[position] / 255
    )


def neighbours(reading: Reading, position: int) -> list[tuple[int, float]]:
    found = []
    for offset, share in NEIGHBOURS.items():
        low, high = sorted((position, position + offset))
        if low >= 0 and high < len(reading.follows) and all(reading.follows[low + 1 : high + 1]):
            found.append((position + offset, share))
    return found
