"""Reads, joins and writes on pages. A position is in points from the top left of the page as it is shown."""

import csv
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import specs
from commandline import Problem, replacing, warn
from pdf_drawing import LEADING, draw, drawing, wrapped
from pypdf import PageObject, PdfReader, PdfWriter, Transformation
from pypdf.errors import PyPdfError
from rendering import page_numbers


@contextmanager
def opened(path: Path, password: str) -> Iterator[PdfReader]:
    """A PDF is read bit by bit, so damage can show at any point of the block."""
    for library in ("pypdf", "pdfminer"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        reader = PdfReader(path)
        if reader.is_encrypted and not reader.decrypt(password):
            raise Problem(f"{path} needs its password. Give --password.")
        yield reader
    except PyPdfError as error:
        raise Problem(f"{path} is not a readable PDF: {error}") from None


def save(reader: PdfReader, writer: PdfWriter, out: Path) -> None:
    if reader.is_encrypted:
        warn("The new file has no password.")
    if reader.root_object.get("/AcroForm", PageObject()).get_object().get("/SigFlags", 0) & 1:
        warn("Digital signatures, if it had any, do not hold for the new file.")
    with replacing(out, ".pdf") as draft:
        writer.write(draft)


def text(source: Path, *, pages: str = "", layout: bool = False, password: str = "") -> None:
    """Print the text. --layout keeps columns where they stand."""
    for page in _read(source, pages, password):
        found = "\n".join(line.rstrip() for line in page.extract_text(layout=layout).splitlines()).strip("\n")
        print(found or "[No text. If it is a scan, render the page and look at it.]")


def tables(source: Path, *, pages: str = "", password: str = "") -> None:
    """Print ruled tables as CSV."""
    for page in _read(source, pages, password):
        for table in (found := page.extract_tables()):
            csv.writer(sys.stdout, lineterminator="\n").writerows([*table, []])
        if not found:
            print("[No ruled table. Try `text --layout`.]")


def words(source: Path, *, pages: str = "", password: str = "") -> None:
    """Print each phrase with its left, top, right and bottom."""
    for page in _read(source, pages, password):
        # pdfplumber measures from the sheet's corner, and does not turn the crop box with the page.
        sheet, crop = page.page_obj.mediabox, page.page_obj.cropbox
        margins = [crop[0] - sheet[0], crop[1] - sheet[1], sheet[2] - crop[2], sheet[3] - crop[3]]
        quarter = page.rotation // 90
        left, top = page.mediabox[0] + margins[quarter], page.mediabox[1] + margins[quarter - 1]
        for word in page.extract_words(keep_blank_chars=True):
            box = (word["x0"] - left, word["top"] - top, word["x1"] - left, word["bottom"] - top)
            print(*map(round, box), word["text"])


def join(out: Path, sources: list[str]) -> None:
    """Join PDFs or parts of them. A source is FILE, or FILE:PAGES such as a.pdf:1-3,7."""
    writer = PdfWriter()
    for source in sources:
        name, _, pages = (source, "", "") if Path(source).exists() else source.rpartition(":")
        with opened(Path(name or source), "") as reader:
            writer.append(reader, pages=[number - 1 for number in page_numbers(pages, len(reader.pages))])
    with replacing(out, ".pdf") as draft:
        writer.write(draft)


def overlay(source: Path, items: Path, out: Path, *, password: str = "") -> None:
    """Put a JSON list of texts and images on the pages."""
    with opened(source, password) as reader:
        writer = PdfWriter(clone_from=reader)
        for number, entry in enumerate(specs.steps(items), 1):
            with specs.at(f"Item {number}"):
                place: dict[str, specs.Kind] = {"page": (int, str), "x": specs.NUMBER, "y": specs.NUMBER}
                item = specs.shaped(
                    entry, place, text=str, image=str, size=specs.NUMBER, width=specs.NUMBER, color=str
                )
                for page in page_numbers(str(item["page"]), len(writer.pages)):
                    _stamp(writer.pages[page - 1], item)
        save(reader, writer, out)


def upright(turn: int, width: float, height: float) -> Transformation:
    """Takes a drawing of this size into a box that is shown turned clockwise by `turn` degrees."""
    corner = {90: (height, 0.0), 180: (width, height), 270: (0.0, width)}.get(turn % 360, (0.0, 0.0))
    return Transformation().rotate(turn).translate(*corner)


def _read(source: Path, pages: str, password: str) -> Iterator[Any]:
    import pdfplumber
    from pdfplumber.utils.exceptions import PdfminerException

    try:
        with opened(source, password), pdfplumber.open(source, password=password) as document:
            for number in page_numbers(pages, len(document.pages)):
                page = document.pages[number - 1]
                left, top, right, bottom = page.cropbox
                print(f"## Page {number} of {len(document.pages)} ({right - left:.0f} x {bottom - top:.0f})")
                yield page
                page.close()
    except PdfminerException as error:
        raise Problem(f"{source} is not a readable PDF: {error}") from None


def _stamp(page: PageObject, item: dict[str, Any]) -> None:
    box, x, y = page.cropbox, item["x"], item["y"]
    width, height = (box.height, box.width) if page.rotation % 180 else (box.width, box.height)
    if ("text" in item) == ("image" in item):
        raise Problem("Give either a text or an image.")
    if not (0 <= x < width and 0 <= y < height):
        raise Problem(f"{x}, {y} is outside the page, which is {width:.0f} by {height:.0f} points.")
    if min(item.get("size", 1), item.get("width", 1)) <= 0:
        raise Problem("A size or width must be above zero.")
    drawn: list[PageObject] = []
    with drawing(width, height, drawn) as canvas:
        if "image" in item:
            where = (x, 0, item.get("width", 120), height - y)
            canvas.drawImage(
                specs.picture(item["image"]), *where, mask="auto", preserveAspectRatio=True, anchor="nw"
            )
        else:
            size = item.get("size", 11)
            lines = wrapped(item["text"], size, item.get("width", width - x))
            if y + size * (1 + LEADING * (len(lines) - 1)) > height:
                raise Problem("The text runs off the bottom of the page.")
            canvas.setFillColor("#" + specs.colour(item.get("color", "000000")))
            for index, line in enumerate(lines):
                draw(canvas, x, height - y - size * (0.8 + LEADING * index), line, size)
    page.merge_transformed_page(
        drawn[0], upright(page.rotation, width, height).translate(box.left, box.bottom)
    )
