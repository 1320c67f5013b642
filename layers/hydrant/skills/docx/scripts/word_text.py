"""A Word document's text. Word splits it into runs at any point, so a phrase seldom sits in one."""

import re
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import docx
from commandline import Problem, opening, replacing
from docx.opc.constants import CONTENT_TYPE
from docx.opc.part import PartFactory, XmlPart
from docx.oxml.ns import nsmap, qn
from lxml import etree

_NOTES = (CONTENT_TYPE.WML_FOOTNOTES, CONTENT_TYPE.WML_ENDNOTES)
_STORIES = (CONTENT_TYPE.WML_HEADER, CONTENT_TYPE.WML_FOOTER, *_NOTES)
# What stands between letters. A phrase does not match across a picture, a note's mark or a field's edge.
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SIGNS |= dict.fromkeys(
    ("drawing", "pict", "object", "footnoteReference", "endnoteReference", "fldChar"), "\0"
)


def load(path: Path) -> Any:
    for kind in _NOTES:  # python-docx would keep these as bytes
        PartFactory.part_type_for[kind] = XmlPart
    with opening(path, "docx"):
        return docx.Document(str(path))


def save(document: Any, out: Path) -> None:
    with replacing(out, ".docx") as draft:
        document.save(draft)


def select(element: Any, path: str) -> Any:
    return etree.XPath(path, namespaces=nsmap)(element)


def name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def stories(document: Any) -> Iterator[tuple[str, Any]]:
    """The body, and each header, footer and set of notes."""
    yield "body", document.element.body
    for part in document.part.package.iter_parts():
        if part.content_type in _STORIES:
            yield Path(part.partname).stem, part.element


def runs_of(paragraph: Any) -> list[Any]:
    """Those that show once changes are accepted. A text box within has paragraphs of its own."""
    runs = select(paragraph, ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
    return [run for run in runs if next(run.iterancestors(qn("w:p"))) is paragraph]


def text_of(runs: list[Any]) -> str:
    return "".join(_text(child) for run in runs for child in run)


def matches(root: Any, phrase: str, head: int = 0, tail: int = 0) -> Iterator[list[Any]]:
    """For each place where the phrase stands, runs that hold exactly it, less `head` and `tail` letters."""
    if not phrase:
        raise Problem("The text to look for is empty.")
    # Word changes quotes and spaces as people type.
    alike = {letter: f"[{group}]" for group in ("'\u2018\u2019", '"“”', " \xa0") for letter in group}
    pattern = "".join(alike.get(letter) or re.escape(letter) for letter in phrase)
    for paragraph in select(root, ".//w:p"):
        found = re.finditer(pattern, text_of(runs_of(paragraph)))
        spans = [(each.start() + head, each.end() - tail) for each in found]
        for edge in {edge for span in spans for edge in span}:
            _split(paragraph, edge)
        placed = list(_placed(paragraph))
        for start, end in spans:
            yield [run for run, low, high in placed if start <= low < high <= end]


def _text(child: Any) -> str:
    return child.text or "" if child.tag == qn("w:t") else _SIGNS.get(name_of(child), "")


def _placed(paragraph: Any) -> Iterator[tuple[Any, int, int]]:
    offset = 0
    for run in runs_of(paragraph):
        yield run, offset, (offset := offset + len(text_of([run])))


def _split(paragraph: Any, edge: int) -> None:
    for run, offset, end in _placed(paragraph):
        if not offset < edge < end:
            continue
        run.addnext(tail := deepcopy(run))
        for left, right in zip(list(run), list(tail), strict=True):
            text, cut = _text(left), edge - offset
            offset += len(text)
            if left.tag == qn("w:rPr"):
                continue
            if cut <= 0:
                run.remove(left)
            elif cut >= len(text):
                tail.remove(right)
            else:
                for half, part in ((left, text[:cut]), (right, text[cut:])):
                    half.text = part
                    half.set(qn("xml:space"), "preserve")
        return
