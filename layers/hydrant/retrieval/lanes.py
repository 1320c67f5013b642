"""Arithmetic on all the passages of a segment at once, with no numpy.

A plane has one byte for each passage. A sum has sixteen bits for each, side by side in one integer.
"""

from collections.abc import Iterable, Sequence

FULL = 0xFFFF


def total(planes: Sequence[bytes], most: int) -> int:
    """No byte of a plane is above `most`, so that several can be added before they are widened."""
    group, result = 255 // most, 0
    for start in range(0, len(planes), group):
        narrow = sum(int.from_bytes(plane, "little") for plane in planes[start : start + group])
        result += widened(narrow.to_bytes(len(planes[0]), "little"))
    return result


def widened(plane: bytes) -> int:
    wide = bytearray(2 * len(plane))
    wide[::2] = plane
    return int.from_bytes(wide, "little")


def mask(plane: bytes) -> int:
    """All sixteen bits, wherever the plane is not zero."""
    return widened(plane.translate(_at_least(1))) * FULL


def union(planes: Iterable[bytes], count: int) -> bytes:
    result = 0
    for plane in planes:
        result |= int.from_bytes(plane, "little")
    return result.to_bytes(count, "little")


def best(sums: int, count: int, wanted: int, least: int = 0) -> list[tuple[int, int]]:
    """The highest sums above zero, each with its position. Among near equals, later ones win.

    Those below `least` may be left out, which saves most of the work.
    """
    data = sums.to_bytes(2 * count, "little")
    high = data[1::2]
    floor = 0
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        if floor + bit <= least >> 8 or high.translate(_at_least(floor + bit)).count(1) >= wanted:
            floor += bit
    above = high.translate(_at_least(floor + 1))
    level = high.translate(_at_least(floor)) if floor else union((high, data[::2]), count)
    found = {*positions(above, wanted), *positions(level, 2 * wanted)}
    return sorted(((data[2 * at] + 256 * high[at], at) for at in found), reverse=True)[:wanted]


def positions(plane: bytes, most: int) -> list[int]:
    """The last ones at which the plane is not zero, from the end."""
    flags, at = plane.translate(_at_least(1)), len(plane)
    found: list[int] = []
    while len(found) < most and (at := flags.rfind(1, 0, at)) >= 0:
        found.append(at)
    return found


def _at_least(floor: int) -> bytes:
    return bytes(floor) + b"\1" * (256 - floor)
