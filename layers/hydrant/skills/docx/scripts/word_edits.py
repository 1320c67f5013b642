"""Reads a Word document, and changes it in place, so that all else stays as it was."""

import re
from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from commandline import Problem
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.text.paragraph import Paragraph
from docx.text.run import Run
from specs import writable
from word_text import load, matches, name_of, runs_of, save, select, stories, text_of

AUTHOR = "Hydrant"


def read(source: Path) -> None:
    """Print the text as it is with all changes accepted, and the comments."""
    document = load(source)
    for name, root in stories(document):
        if lines := [line for line in _lines(root) if line.strip()]:
            print("\n".join([f"## {name}", *lines]).replace("\0", ""))
    for each in document.comments:
        start, end = (f'w:commentRange{edge}[@w:id="{each.comment_id}"]' for edge in ("Start", "End"))
        runs = select(document.element, f".//{start}/following::w:r[following::{end}]")
        print(f"Comment {each.comment_id} by {each.author} on {text_of(runs)!r}: {each.text}")


def replace(
    source: Path, old: str, new: str, *, out: Path | None = None, track: bool = False, author: str = AUTHOR
) -> None:
    """Replace text wherever it stands. Only words that differ change, and they keep the old ones' format."""
    document, total = load(source), 0
    marks = _marks(document, author) if track else None
    head, tail = _unchanged(old, new)
    new = new[head : len(new) - tail]
    for _, root in stories(document):
        for runs in matches(root, old, head, tail):
            total += 1
            fresh = _run_like(runs[0], new)
            if marks:
                removed = _struck(runs, marks)
                if new:
                    _after(removed, _wrapped(fresh, marks), marks)
                continue
            if new:
                runs[0].addprevious(fresh)
            for run in runs:
                run.getparent().remove(run)
    if not total:
        raise Problem(f"{old!r} was not found. Case matters, and a match stays within one paragraph.")
    save(document, out or source)
    print(f"Replaced in {total} places")


def insert(
    source: Path,
    after: str,
    text: str,
    *,
    style: str = "",
    occurrence: int = 0,
    out: Path | None = None,
    track: bool = False,
    author: str = AUTHOR,
) -> None:
    """Add a paragraph for each line of TEXT, after the one that holds AFTER and in its style."""
    document = load(source)
    first = _one(document, after, occurrence)[0]
    last = model = next(first.iterancestors(qn("w:p")))
    marks = _marks(document, author)
    for line in text.split("\n"):
        paragraph: Any = OxmlElement("w:p")
        if style:
            if style not in (names := [each.name for each in document.styles if each.type == 1]):
                raise Problem(f"There is no style {style!r}. There are: {', '.join(names)}.")
            Paragraph(paragraph, document._body).style = style
        else:
            paragraph.append(deepcopy(model.get_or_add_pPr()))
            for own in select(paragraph, "w:pPr/w:sectPr | w:pPr/w:rPr | w:pPr/w:pPrChange"):
                paragraph.pPr.remove(own)
        run = _run_like(None if style else max(runs_of(model), key=lambda each: len(text_of([each]))), line)
        paragraph.append(_wrapped(run, marks) if track else run)
        last.addnext(paragraph)
        if track:
            # As when a person presses Enter: the new break is the one that ends the paragraph before.
            _paragraph_mark(last).insert(0, next(marks))
        last = paragraph
    for section in select(model, "w:pPr/w:sectPr"):
        last.get_or_add_pPr().append(section)
    save(document, out or source)


def comment(
    source: Path, on: str, text: str, *, occurrence: int = 0, out: Path | None = None, author: str = AUTHOR
) -> None:
    """Attach a comment to a phrase in the body."""
    document = load(source)
    runs = [Run(run, document._body) for run in _one(document, on, occurrence)]
    document.add_comment(runs, writable(text), author, "".join(word[0] for word in author.split()))
    save(document, out or source)


def _unchanged(old: str, new: str) -> tuple[int, int]:
    """How many letters of whole words both begin and end with. One old word is always left to replace."""
    before, after = (re.findall(r"\w+|\W", text) for text in (old, new))
    lengths = [0, 0]
    for end in (0, -1):
        while len(before) > 1 and after and before[end] == after[end]:
            lengths[end] += len(before.pop(end))
            after.pop(end)
    return lengths[0], lengths[1]


def _lines(parent: Any) -> Iterator[str]:
    for child in parent:
        if name_of(child) == "tr":
            yield " | ".join(" ".join(_lines(cell)) for cell in select(child, "w:tc | w:sdt"))
        elif name_of(child) == "p":
            style = "".join(f"[{name}] " for name in select(child, "w:pPr/w:pStyle/@w:val"))
            if text := text_of(runs_of(child)):
                yield text if select(child, "ancestor::w:tc") else style + text
            yield from _lines(child)
        elif name_of(child) != "Fallback":  # a second copy of a text box, for old versions of Word
            yield from _lines(child)


def _one(document: Any, phrase: str, occurrence: int) -> list[Any]:
    found = list(matches(document.element.body, phrase))
    if not found:
        raise Problem(f"{phrase!r} was not found in the body.")
    if not 1 <= (occurrence or len(found) == 1) <= len(found):
        raise Problem(f"{phrase!r} stands in {len(found)} places. Quote more, or give --occurrence N.")
    return found[max(occurrence, 1) - 1]


def _run_like(model: Any, text: str) -> Any:
    run: Any = OxmlElement("w:r")
    if model is not None and model.rPr is not None:
        run.append(deepcopy(model.rPr))
        for change in select(run, "w:rPr/w:rPrChange"):
            run.rPr.remove(change)
    run.text = writable(text)
    return run


def _marks(document: Any, author: str) -> Iterator[Any]:
    """Empty marks of insertion, each with an id that the document does not use yet."""
    used = [int(each) for _, root in stories(document) for each in select(root, ".//@w:id")]
    for number in count(max(used, default=0) + 1):
        details = {
            "w:id": str(number),
            "w:author": author,
            "w:date": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        yield OxmlElement("w:ins", {qn(key): value for key, value in details.items()})


def _wrapped(run: Any, marks: Iterator[Any]) -> Any:
    (mark := next(marks)).append(run)
    return mark


def _struck(runs: list[Any], marks: Iterator[Any]) -> Any:
    """Runs that stand together become one change. Returns the last."""
    mark: Any = None
    for run in runs:
        if mark is None or run.getprevious() is not mark:
            run.addprevious(mark := next(marks))
            mark.tag = qn("w:del")
        mark.append(run)
        for text in select(run, "w:t"):
            text.tag = qn("w:delText")
    return mark


def _after(place: Any, insertion: Any, marks: Iterator[Any]) -> None:
    """Insertions cannot nest, so an earlier one is split around the new."""
    outer = place.getparent()
    if name_of(outer) in ("ins", "moveTo"):
        if rest := list(place.itersiblings()):
            tail = outer.makeelement(outer.tag, {**outer.attrib, qn("w:id"): next(marks).get(qn("w:id"))})
            tail.extend(rest)
            outer.addnext(tail)
        place = outer
    place.addnext(insertion)


def _paragraph_mark(paragraph: Any) -> Any:
    settings = paragraph.get_or_add_pPr()
    if not select(settings, "w:rPr"):
        settings.insert_element_before(OxmlElement("w:rPr"), "w:sectPr", "w:pPrChange")
    return select(settings, "w:rPr")[0]
