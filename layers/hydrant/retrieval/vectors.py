"""Vectors are stored with a byte for each dimension, and sifted by a sketch with one bit for each."""

import math
from array import array
from collections.abc import Sequence
from operator import mul

from hydrant.domain.records import Record
from hydrant.retrieval import lanes

# The first dimensions are enough to sift by: the longer models are trained to be cut short.
_SKETCHED = 512
_MOST = 63
_UNSIGNED = bytes((value + 128) % 256 for value in range(256))


def packed(vector: Sequence[float]) -> bytes:
    scale = 127 / (max(map(abs, vector)) or 1)
    return array("b", [round(value * scale) for value in vector]).tobytes()


class Sketch(Record, frozen=True, array_like=True):
    """For each passage and dimension, on which side of the segment's mean it lies."""

    size: int  # of a vector
    present: bytes
    mean: list[float]
    spread: float  # the usual distance from the mean
    planes: list[bytes]  # each holds eight dimensions


def sketch(vectors: Sequence[bytes]) -> Sketch:
    """At least one of them is not empty."""
    size = max(map(len, vectors))
    sample = [array("b", vector) for vector in vectors if len(vector) == size]
    sample = sample[:: len(sample) // 128 + 1]
    length = sum(math.hypot(*vector) for vector in sample) / len(sample) or 1
    columns = list(zip(*sample, strict=True))[:_SKETCHED]
    mean = [sum(column) / len(sample) for column in columns]
    distance = sum(abs(value - at) for column, at in zip(columns, mean, strict=True) for value in column)
    matrix = b"".join(vector.ljust(size, b"\0") for vector in vectors).translate(_UNSIGNED)
    planes = [0] * math.ceil(len(mean) / 8)
    for dimension, middle in enumerate(mean):
        floor = math.floor(middle) + 129
        bits = matrix[dimension::size].translate(bytes(floor) + b"\1" * (256 - floor))
        planes[dimension // 8] |= int.from_bytes(bits, "little") << dimension % 8
    return Sketch(
        size,
        bytes(len(vector) == size for vector in vectors),
        [middle / length for middle in mean],
        distance / len(sample) / len(mean) / length,
        [plane.to_bytes(len(vectors), "little") for plane in planes],
    )


class Probe:
    """A query's vector."""

    def __init__(self, vector: Sequence[float]) -> None:
        length = math.hypot(*vector) or 1
        self._vector = [value / length for value in vector]
        eights = [self._vector[at : at + 8] for at in range(0, min(len(vector), _SKETCHED), 8)]
        self._step = (max(sum(map(abs, eight)) for eight in eights) or 1) / _MOST
        self._tables = [self._table(eight) for eight in eights]
        self._lowest = -sum(abs(value) for eight in eights for value in eight)

    def cosine(self, vector: bytes) -> float | None:
        if len(vector) != len(self._vector):
            return None
        values = array("b", vector)
        return float(sum(map(mul, values, self._vector)) / (math.hypot(*values) or 1))

    def sift(self, among: Sketch, allowed: int, wanted: int) -> list[tuple[float, int]]:
        """The likely nearest, each with a guess at its cosine and its position."""
        if among.size != len(self._vector):
            return []
        planes = [plane.translate(table) for plane, table in zip(among.planes, self._tables, strict=True)]
        stretch = lanes.FULL // (_MOST * len(planes) + 1)
        sums = (lanes.total(planes, _MOST) + lanes.widened(among.present)) * stretch
        base = sum(map(mul, among.mean, self._vector))
        return [
            (base + among.spread * (self._lowest + 2 * self._step * value / stretch), at)
            for value, at in lanes.best(sums & lanes.mask(among.present) & allowed, len(planes[0]), wanted)
        ]

    def _table(self, eight: Sequence[float]) -> bytes:
        """For each byte, how much of these dimensions' weight is on the query's side."""
        sums = [0.5]
        for value in eight:
            below, above = max(-value, 0) / self._step, max(value, 0) / self._step
            sums = [each + below for each in sums] + [each + above for each in sums]
        return bytes(map(int, sums)).ljust(256, b"\0")
