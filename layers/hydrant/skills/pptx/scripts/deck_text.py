"""Puts text into shapes, and estimates whether it fits. Only a rendering shows that for certain."""

import textwrap
import unicodedata
from copy import deepcopy
from typing import Any

from commandline import Problem
from pptx.util import Pt

SMALLEST = 14
_LETTER, _LINE, _GAP = 0.52, 1.2, 0.4  # in multiples of the type size


def lines_of(text: str, size: float, width: float) -> int:
    """`width` is in points."""
    plain = "".join("mm" if unicodedata.east_asian_width(letter) in "WF" else letter for letter in text)
    room = max(1, int(width / (size * _LETTER)))
    return sum(len(textwrap.wrap(line, room)) or 1 for line in plain.splitlines() or [""])


def write(shape: Any, content: str | list[Any]) -> None:
    """A list inside the list is one level deeper. New text is formatted as the old text began."""
    frame = shape.text_frame
    models = {each.level: deepcopy(each._p) for each in reversed(frame.paragraphs) if each.runs}
    for paragraph in frame.paragraphs:
        frame._txBody.remove(paragraph._p)
    for level, text in _levels(content.split("\n") if isinstance(content, str) else content, 0) or [(0, "")]:
        paragraph = frame.add_paragraph()
        paragraph.text, paragraph.level = text, level
        if (model := models.get(level)) is not None:
            if model.pPr is not None:
                paragraph._p.replace(paragraph._p.pPr, deepcopy(model.pPr))
            for run in paragraph.runs:
                run._r.insert(0, deepcopy(model.r_lst[0].get_or_add_rPr()))


def fit(shape: Any) -> None:
    """Make the type smaller as far as needed, but not too small to read."""
    runs = [(run, _size(shape, each)) for each in shape.text_frame.paragraphs for run in each.runs]
    for percent in range(100, 40, -5):
        if percent < 100 and max((size for _, size in runs), default=0) * percent / 100 < SMALLEST:
            break
        if not overflows(shape, percent / 100):
            for run, size in runs if percent < 100 else []:
                run.font.size = Pt(int(size * percent / 100))
            return
    raise Problem(f"The text that starts {shape.text_frame.text[:30]!r} does not fit. Shorten or split it.")


def overflows(shape: Any, scale: float = 1) -> bool:
    frame = shape.text_frame
    if not frame.text.strip() or not shape.height or frame.word_wrap is False:
        return False
    for shrunk in shape.element.xpath(".//a:normAutofit/@fontScale"):
        scale *= int(shrunk) / 100_000 if shrunk.isdigit() else 1
    width, height = (shape.width - frame.margin_left - frame.margin_right) / 12_700, 0.0
    for index, paragraph in enumerate(frame.paragraphs):
        size = _size(shape, paragraph) * scale
        indent = 27 * (paragraph.level + 1) if len(frame.paragraphs) > 1 else 0
        height += size * (lines_of(paragraph.text, size, width - indent) * _LINE + _GAP * bool(index))
    return bool(height > shape.height / 12_700)


def replace(paragraph: Any, old: str, new: str) -> int:
    """Finds text that formatting has split into runs. The new text goes into the first of them."""
    parts = paragraph.xpath("a:r | a:br | a:fld")
    starts: list[int] = []
    whole = "".join(part.text for part in parts)
    while (start := whole.find(old, starts[-1] + len(old) if starts else 0)) >= 0:
        starts.append(start)
    for start in reversed(starts):
        offset, put = 0, new
        for part in parts:
            text = part.text
            low, high = max(start - offset, 0), min(start + len(old) - offset, len(text))
            if low < high and part.tag.endswith("}r"):
                part.text, put = text[:low] + put + text[high:], ""
            offset += len(text)
    return len(starts)


def _levels(items: list[Any], level: int) -> list[tuple[int, str]]:
    found = []
    for item in items:
        found += _levels(item, level + 1) if isinstance(item, list) else [(level, str(item))]
    return found


def _size(shape: Any, paragraph: Any) -> float:
    """A size comes from the run, else the shape, its layout, its master, or the master's text styles."""
    style = f"a:lvl{paragraph.level + 1}pPr/a:defRPr/@sz"
    found, source = paragraph._p.xpath("a:r/a:rPr/@sz"), shape
    while source is not None and not found:
        found = source.element.xpath(f".//a:lstStyle/{style}")
        source = getattr(source, "_base_placeholder", None)
    if not found and shape.is_placeholder:
        kind = shape.placeholder_format.type.name
        styles = "title" if kind in ("TITLE", "CENTER_TITLE") else "body"
        found = shape.part.slide_layout.slide_master.element.xpath(f".//p:{styles}Style/{style}")
    return max(map(int, found), default=1800) / 100
