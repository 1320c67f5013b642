"""What changed between two texts, in bounded room and linear time, whatever a page holds."""

import re
from collections import Counter

_LONG_LINE = 400


def difference(old: str, new: str, room: int) -> str:
    """Empty if only the spacing or the order of the lines has changed."""
    before, after = _lines(old), _lines(new)
    added, removed = list((after - before).elements()), list((before - after).elements())
    share = room // 2 if added and removed else room
    return "\n".join([*_listed("+", added, share), *_listed("-", removed, share)])


def _lines(text: str) -> Counter[str]:
    """A long line, such as that of a JSON document, counts clause by clause."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    pieces = (re.split(r"(?<=[,;}])|(?<=\. )", line) if len(line) > _LONG_LINE else [line] for line in lines)
    return Counter(piece.strip() for line in pieces for piece in line if piece.strip())


def _listed(sign: str, lines: list[str], room: int) -> list[str]:
    shown: list[str] = []
    for line in lines:
        if room <= 0:
            return [*shown, f"[{len(lines) - len(shown):,} more {sign} lines]"]
        shown.append(f"{sign} {line[:room]}")
        room -= len(shown[-1]) + 1
    return shown
