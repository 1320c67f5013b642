"""The text of docx, xlsx and pptx files. What was deleted or hidden in them is left out."""

import io
import posixpath
import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from lxml import etree  # type: ignore[import-untyped]

from hydrant.agent.content import Unusable
from hydrant.agent.documents.parts import (
    MAX_CHARACTERS,
    MAX_MEMBERS,
    MAX_UNPACKED,
    NO_DOCUMENT,
    TOO_LONG,
    Part,
)

Element = Any
# A fallback repeats its sibling for older programs, and `rt` is a reading aid above other words.
_UNSEEN = ("{*}Fallback", "{*}del", "{*}moveFrom", "{*}rt")
_SIGNS = {"tab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_CELLS = " | "


def read(data: bytes) -> Iterator[Part]:
    with ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if "[Content_Types].xml" not in archive.namelist():
            raise Unusable(NO_DOCUMENT)
        # No more of a member is unpacked than its stated size. Pictures and films are not opened.
        size = sum(each.file_size for each in members if "/media/" not in each.filename)
        if size > MAX_UNPACKED or len(members) > MAX_MEMBERS:
            raise Unusable(f"it unpacks to over {MAX_UNPACKED // 10**6} MB or {MAX_MEMBERS:,} parts")
        main = next(iter(_related(archive, "", "officeDocument").values()), "")
        match main.partition("/")[0]:
            case "word":
                yield from _document(archive, main)
            case "ppt":
                yield from _slides(archive, main)
            case "xl":
                yield from _sheets(data)
            case _:
                raise Unusable(NO_DOCUMENT)


def _document(archive: ZipFile, main: str) -> Iterator[Part]:
    levels = {
        _attribute(style, "styleId"): _level(style)
        for name in _related(archive, main, "styles").values()
        for style in _parsed(archive, name).iter("{*}style")
    }
    yield Part("\n\n".join(_blocks(_parsed(archive, main), levels)), "flow")
    for kind in ("footnotes", "endnotes", "header", "footer"):
        names = _related(archive, main, kind).values()
        blocks = (block for name in names for block in _blocks(_parsed(archive, name), {}))
        yield Part("\n\n".join(dict.fromkeys(blocks)), "page", kind)


def _slides(archive: ZipFile, main: str) -> Iterator[Part]:
    names = _related(archive, main, "slide")
    for number, listed in enumerate(_parsed(archive, main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        name = names[next(value for key, value in listed.items() if key.endswith("}id"))]
        if (slide := _parsed(archive, name)).get("show") in ("0", "false"):
            continue
        blocks = list(_blocks(slide, {}))
        for notes in _related(archive, name, "notesSlide").values():
            bodies = _parsed(archive, notes).iterfind(".//{*}ph[@type='body']/../../..")
            blocks += (f"Notes: {block}" for body in bodies for block in _blocks(body, {}))
        yield Part("\n".join(blocks), "page", f"slide {number}")


def _sheets(data: bytes) -> Iterator[Part]:
    import openpyxl  # type: ignore[import-untyped]

    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        sheet.reset_dimensions()  # some programs state them wrongly
        lines, size = [], 0
        for row in sheet.iter_rows():
            lines.append(_row([_shown(cell) for cell in row]))
            if (size := size + len(lines[-1])) > MAX_CHARACTERS:
                raise Unusable(TOO_LONG)
        yield Part("\n".join(lines).rstrip(), "sheet", f'sheet "{sheet.title}"')


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case float() | int() if cell.number_format.endswith("%"):
            return f"{value * 100:.12g}%"
        case float():
            return f"{value:.15g}"
    return " ".join(str(value).split())


def _row(cells: Sequence[str]) -> str:
    return _CELLS.join(cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)])


def _blocks(element: Element, levels: dict[str, int]) -> Iterator[str]:
    """Paragraphs and tables, in the order of the file."""
    for child in element.iterchildren("{*}*"):
        match etree.QName(child).localname:
            case "p" if text := _text(child):
                style = _attribute(child.find("{*}pPr/{*}pStyle"), "val")
                level = _level(child) or levels.get(style, 0)
                # A paragraph that only starts like a heading is indented.
                yield f"{'#' * min(level, 6)} {text}" if level else re.sub(r"^(?=[#`~])", "    ", text)
            case "tbl":
                rows = (_row(list(map(_text, _nearest(row, "tc")))) for row in _nearest(child, "tr"))
                yield "\n".join(filter(None, rows))
            case _:
                yield from _blocks(child, levels)


def _nearest(element: Element, name: str) -> Iterator[Element]:
    """Also inside a form's fields, but not those of a table within."""
    for child in element.iterchildren("{*}*"):
        yield from [child] if etree.QName(child).localname == name else _nearest(child, name)


def _text(element: Element) -> str:
    pieces = []
    for each in element.iter("{*}t", "{*}p", *(f"{{*}}{sign}" for sign in _SIGNS)):
        if (name := etree.QName(each).localname) != "t":
            pieces.append(_SIGNS.get(name, " "))
        elif (hidden := each.find("../{*}rPr/{*}vanish")) is None or _attribute(hidden, "val") in (
            "0",
            "false",
        ):
            pieces.append(each.text or "")
    return " ".join("".join(pieces).split())


def _level(element: Element) -> int:
    """Of a paragraph or a style. A built-in style's name is English in every language."""
    if named := re.fullmatch(r"heading (\d)|title", _attribute(element.find("{*}name"), "val").lower()):
        return int(named[1] or 1)
    outline = _attribute(element.find("{*}pPr/{*}outlineLvl"), "val")
    return (int(outline) + 1) % 10 if outline else 0  # 9 is body text


def _attribute(element: Element | None, name: str) -> str:
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), "")


def _related(archive: ZipFile, source: str, kind: str) -> dict[str, str]:
    """By id, the members of that kind which `source` refers to."""
    folder, name = posixpath.split(source)
    if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in archive.NameToInfo:
        return {}
    return {
        each.get("Id"): posixpath.normpath(posixpath.join(folder, each.get("Target"))).lstrip("/")
        for each in _parsed(archive, listing).iter("{*}Relationship")
        if each.get("Type", "").endswith(f"/{kind}")
    }


def _parsed(archive: ZipFile, name: str) -> Element:
    root = etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False, no_network=True))
    etree.strip_elements(root, *_UNSEEN)
    return root
