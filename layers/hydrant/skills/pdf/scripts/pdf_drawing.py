"""Draws text in any script for which the machine has a font. PDF's built-in fonts know only Latin."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import Any

from commandline import Problem
from pypdf import PageObject, PdfReader
from rendering import run
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont
from reportlab.pdfgen.canvas import Canvas

LEADING = 1.2


class CannotDraw(Problem):
    pass


@contextmanager
def drawing(width: float, height: float, into: list[PageObject]) -> Iterator[Canvas]:
    """Appends what was drawn to `into`, as a page."""
    canvas = Canvas(data := io.BytesIO(), (width, height))
    yield canvas
    canvas.showPage()
    canvas.save()
    into.append(PdfReader(data).pages[0])


def width_of(text: str, size: float) -> float:
    return sum(pdfmetrics.stringWidth(part, font, size) for font, part in _parts(text))


def draw(canvas: Canvas, x: float, y: float, text: str, size: float) -> None:
    for font, part in _parts(text):
        canvas.setFont(font, size)
        canvas.drawString(x, y, part)
        x += pdfmetrics.stringWidth(part, font, size)


def wrapped(text: str, size: float, width: float) -> list[str]:
    lines = []
    for paragraph in text.splitlines():
        line = ""
        for letter in paragraph:
            if line and letter != " " and width_of(line + letter, size) > width:
                head, space, tail = line.rpartition(" ")
                lines.append(head if space else line)
                line = tail if space else ""
            line += letter
        lines.append(line)
    return lines


def _parts(text: str) -> list[tuple[str, str]]:
    letters = unicodedata.normalize("NFC", text).replace("\t", " ")
    return [(font, "".join(part)) for font, part in groupby(letters, _font)]


@cache
def _font(letter: str) -> str:
    if letter.encode("cp1252", "ignore"):
        return "Helvetica"
    if unicodedata.bidirectional(letter) in ("R", "AL") or "\u0900" <= letter <= "\u0dff":
        raise CannotDraw(
            f"{letter!r} is of a script whose letters join or reorder, which cannot be drawn here."
        )
    files = run(
        "fc-list", "--format", "%{file}\n", f":charset={ord(letter):x}:fontformat=TrueType:color=false"
    )
    # Liberation Sans looks like Helvetica. Among the rest, the plain face has the shortest name.
    for file in sorted(files.splitlines(), key=lambda f: ("LiberationSans-Regular" not in f, len(f), f)):
        if _registered(file):
            return file
    raise CannotDraw(f"No font here has {letter!r}. For Chinese and Japanese, install fonts-droid-fallback.")


@cache
def _registered(file: str) -> bool:
    try:
        font: Any = TTFont(file, file)
    except TTFError:
        return False
    pdfmetrics.registerFont(font)
    return True
