"""Cuts a document into passages along its structure.

A long stretch is cut at its strongest seam, and among equal seams at the one with the highest checksum. So a
cut depends on the text around it and not on its distance from the start, and an edit moves few of them.
"""

import posixpath
import re
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from hydrant.agent.content import Unusable
from hydrant.agent.documents.parts import Part
from hydrant.domain.text import cut

LONGEST = 1400  # characters, without a table's header
MAX_LINES = 300_000
_SHORTEST = 200
_HEADER_ROWS = 20
_HEADER_CHARACTERS = 600
_TITLE_CHARACTERS = 160
_DEEPEST = 60

_MARKDOWN = (".md", ".markdown", ".mdx", ".rst", ".qmd", ".rmd")
_TABLES = (".csv", ".tsv")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"(=|-)\1{2,}\s*")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$))")
_DEFINITION = re.compile(
    r"\s*(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|abstract|final|async) ){0,4}"
    r"(?:def|class|function|fn|func(?: \([^)]{0,80}\))?|fun|sub|struct|enum|trait|impl|interface|module|type)"
    r" ([\w$.]+)\s*(?:[^\w\s]|$|struct|interface|extends|implements|for )"
)
_PRELUDE = ("@", "#", "//", "/*", "*", "--")


class Chunk(NamedTuple):
    text: str
    title: str  # the headings or definitions that it lies in
    place: str  # follows the file's name in a citation, as `:10-24` or `, page 3` does


class _Line(NamedTuple):
    number: int
    text: str  # with its line end, or a piece of a long line
    seam: int  # how good a place for a cut there is just before it
    title: str = ""


Placer = Callable[[Sequence[_Line]], str]


def of_text(name: str, text: str) -> Iterator[Chunk]:
    def place(lines: Sequence[_Line]) -> str:
        return f":{_span(lines)}"

    rows, extension = _rows(text), posixpath.splitext(name)[1].lower()
    if extension in _MARKDOWN:
        return _sections(rows, place)
    return _table(rows, place, quoted=True) if extension in _TABLES else _packed(_code(rows), place)


def of_part(part: Part) -> Iterator[Chunk]:
    rows = _rows(part.text)
    if part.shape == "sheet":
        return _table(rows, lambda lines: f", {part.name}, rows {_span(lines)}", quoted=False)
    if part.shape == "page":
        lines = [_Line(n, row, _after_gap(rows, n)) for n, row in enumerate(rows, 1)]
        return _packed(lines, lambda _: f", {part.name}")
    paragraphs = list(accumulate(bool(row.strip()) and _after_gap(rows, n) for n, row in enumerate(rows, 1)))

    def place(lines: Sequence[_Line]) -> str:
        if title := lines[0].title:
            return f', section "{title.rpartition(" > ")[2]}"'
        return f", paragraph {int(paragraphs[lines[0].number - 1])}"

    return _sections(rows, place)


def _rows(text: str) -> list[str]:
    """As an editor counts lines, which `splitlines` does not."""
    if len(rows := re.split(r"\r\n?|\n", text, maxsplit=MAX_LINES)) > MAX_LINES:
        raise Unusable(f"it has {MAX_LINES:,} lines or more")
    return rows


def _span(lines: Sequence[_Line]) -> str:
    first, last = lines[0].number, lines[-1].number
    return str(first) if first == last else f"{first}-{last}"


def _after_gap(rows: Sequence[str], number: int) -> bool:
    return number == 1 or not rows[number - 2].strip()


def _sections(rows: Sequence[str], place: Placer) -> Iterator[Chunk]:
    """No passage runs past a heading, but one with nothing under it stays with the next."""
    section: list[_Line] = []
    headings: dict[int, str] = {}
    fence, title, has_body = "", "", False
    for number, (row, below) in enumerate(pairwise((*rows, "")), 1):
        if not fence and (heading := _heading(row, below, _after_gap(rows, number))):
            if has_body:
                yield from _packed(section, place)
                section = []
            level, has_body = heading[0], False
            headings = {n: each for n, each in headings.items() if n < level} | {level: heading[1]}
            title = " > ".join(headings.values())[-_TITLE_CHARACTERS:]
            section = [line._replace(title=title) for line in section] if len(section) <= 8 else section
        else:
            has_body |= bool(row.strip()) and not _UNDERLINE.fullmatch(row)
        section.append(_Line(number, row, _after_gap(rows, number) + 2 * (not fence), title))
        if mark := _FENCE.match(row[:200]):
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
    yield from _packed(section, place)


def _heading(row: str, below: str, after_gap: bool) -> tuple[int, str] | None:
    if marked := _HEADING.match(row):
        return len(marked[1]), marked[2].rstrip("# \t")[:80]
    if after_gap and row.strip() and _UNDERLINE.fullmatch(below):
        return 1 + (below[0] == "-"), row.strip()[:80]
    return None


def _code(rows: Sequence[str]) -> list[_Line]:
    """Goes by indentation and blank lines, which serves any language, and prose as well."""
    lines: list[_Line] = []
    within: list[tuple[int, str]] = []
    title, prelude = "", 0
    for number, row in enumerate(rows, 1):
        if not (bare := row.lstrip()):
            lines.append(_Line(number, row, -1000, title))
            prelude = len(lines)
            continue
        indent = len(row[: -len(bare)].expandtabs(4))
        if bare[0] not in ")]}{":
            within = [each for each in within if each[0] < indent]
        if defined := _DEFINITION.match(row[:300]):
            within.append((indent, defined[1]))
        title = ".".join(name for _, name in within[-4:])[-_TITLE_CHARACTERS:]
        lines.append(_Line(number, row, 100 * _after_gap(rows, number) - 2 * indent, title))
        if defined:  # it starts with the comments and decorators above it
            lines[prelude:] = [line._replace(title=title) for line in lines[prelude:]]
            lines[prelude] = lines[prelude]._replace(seam=101 - 2 * indent)
        if defined or not bare.startswith(_PRELUDE):
            prelude = len(lines)
    return lines


def _table(rows: Sequence[str], place: Placer, *, quoted: bool) -> Iterator[Chunk]:
    """Each passage repeats the header: the first row that is nearly as wide as any, so never a title."""
    top = rows[:_HEADER_ROWS]
    sign = max("\t;|," if quoted else "|", key=lambda sign: sum(sign in row for row in top))
    widths = [sum(bool(cell.strip(' "')) for cell in row.split(sign)) for row in top]
    usual = max(filter(None, widths), key=lambda width: (widths.count(width), width), default=0)
    at = next((at for at, width in enumerate(widths) if width > usual / 2 + 0.5), None)
    header = "" if at is None else rows[at][:_HEADER_CHARACTERS]
    lines, is_open = [], False
    for number, row in enumerate(rows, 1):
        lines.append(_Line(number, row, not is_open))
        is_open ^= quoted and row.count('"') % 2 == 1  # a cell may hold line ends
    for run in _runs(lines):
        above = f"{header}\n" if at is not None and run[0].number > at + 1 else ""
        yield Chunk(above + _text(run), "", place(run))


def _packed(lines: Sequence[_Line], place: Placer) -> Iterator[Chunk]:
    return (Chunk(_text(run), run[0].title, place(run)) for run in _runs(lines))


def _text(lines: Sequence[_Line]) -> str:
    return "".join(line.text for line in lines).rstrip()


def _runs(whole: Sequence[_Line]) -> Iterator[list[_Line]]:
    """Without blank lines at their ends."""
    lines = [piece for line in whole for piece in _pieces(line)]
    offsets = [0, *accumulate(len(line.text) for line in lines)]
    seams = [(line.seam, zlib.crc32(line.text.encode(errors="replace"))) for line in lines]
    ahead = [(0, len(lines), 0)]
    while ahead:
        start, end, depth = ahead.pop()
        if (size := offsets[end] - offsets[start]) <= LONGEST:
            if filled := [at for at in range(start, end) if lines[at].text.strip()]:
                yield lines[filled[0] : filled[-1] + 1]
            continue
        # Where all seams are alike, cutting near the middle keeps the work from growing with the square.
        margin = _SHORTEST if depth < _DEEPEST else size // 3
        first = bisect_left(offsets, offsets[start] + margin, start + 1, end - 1)
        last = bisect_left(offsets, offsets[end] - margin, first + 1, end)
        at = seams.index(max(seams[first:last]), first)
        ahead += [(at, end, depth + 1), (start, at, depth + 1)]


def _pieces(line: _Line) -> Iterator[_Line]:
    text, start, seam = f"{line.text}\n", 0, line.seam
    while start < len(text):
        end = cut(text, start, LONGEST // 2 if start or len(text) > LONGEST else LONGEST)
        yield _Line(line.number, text[start:end], seam, line.title)
        start, seam = end, -2000
