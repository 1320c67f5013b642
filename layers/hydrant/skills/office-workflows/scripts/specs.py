"""The JSON in which a command is told what to make or change."""

import json
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from commandline import Problem

Kind = type | tuple[type, ...]
NUMBER = (int, float)
_NAMES = {str: "text", int: "a whole number", float: "a number", list: "a list", dict: "an object"}
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def writable(text: str) -> str:
    """XML has no way to spell most control characters."""
    return _UNWRITABLE.sub(" ", text)


def load(path: Path) -> Any:
    """A path of `-` means standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        return _cleaned(json.loads(data))
    except ValueError as error:
        raise Problem(f"That is not valid JSON: {error}.") from None


def steps(path: Path) -> list[Any]:
    found = load(path)
    if not isinstance(found, list) or not found:
        raise Problem("The JSON must be a list with at least one entry.")
    return found


def shaped(value: Any, needed: dict[str, Kind], **optional: Kind) -> dict[str, Any]:
    """A misspelt key is refused, as ignoring it would look like success."""
    kinds = needed | optional
    if not isinstance(value, dict):
        raise Problem(f"Expected an object with keys out of: {', '.join(kinds)}.")
    for key, item in value.items():
        if key not in kinds:
            raise Problem(f"Unknown key {key!r}. Known here: {', '.join(kinds)}.")
        if not isinstance(item, kind := kinds[key]):
            wanted = kind if isinstance(kind, tuple) else (kind,)
            raise Problem(f"{key!r} must be {' or '.join(_NAMES.get(k, 'true or false') for k in wanted)}.")
    if missing := needed.keys() - value.keys():
        raise Problem(f"Missing: {', '.join(sorted(missing))}.")
    return value


def grid(rows: list[Any]) -> list[list[Any]]:
    if not rows or not all(isinstance(row, list) for row in rows):
        raise Problem("Rows must be a list of lists.")
    return rows


def colour(written: str) -> str:
    if not (found := re.fullmatch("#?([0-9A-Fa-f]{6})", written)):
        raise Problem(f"{written!r} is not a colour such as 1F4E79.")
    return found[1].upper()


def picture(path: str) -> str:
    from PIL import Image, UnidentifiedImageError

    try:
        Image.open(path, formats=["PNG", "JPEG", "GIF"]).close()
    except (UnidentifiedImageError, Image.DecompressionBombError):
        raise Problem(f"{path} is not a PNG, JPEG or GIF picture of a usable size.") from None
    return path


@contextmanager
def at(place: str) -> Iterator[None]:
    """Says where. The libraries refuse a bad value with ValueError."""
    try:
        yield
    except (Problem, ValueError) as error:
        raise Problem(f"{place}: {error}") from None


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {writable(key): _cleaned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a number; use null")
    return writable(value) if isinstance(value, str) else value
