"""Workbooks as files: opened, saved without silent loss, made and read."""

import re
import warnings
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import specs
from commandline import Problem, opening, replacing, warn
from csv_tables import Reading, read_csv
from openpyxl.utils import get_column_letter
from openpyxl.utils.exceptions import InvalidFileException
from openpyxl.workbook import Workbook
from sheet_edits import add_sheet, apply, area, dress, put, sheet_named

# What openpyxl may not write back, by the XML that shows it. It drops some of these without a word.
_FRAGILE = {
    "shapes or text boxes": rb"<(?:xdr:)?(?:sp|cxnSp)[ >]",
    "pictures": rb"<(?:xdr:)?pic[ >]",
    "charts": rb"<(?:\w+:)?chartSpace[ >]",
    "sparklines": rb"<\w+:sparklineGroup[ >]",
    "slicers or timelines": rb"<(?:\w+:)?(?:slicer|timeline) ",
    "pivot tables": rb"<pivotTableDefinition ",
    "threaded comments": rb"<threadedComment ",
    "form controls or embedded objects": rb"<(?:control|oleObject) ",
    "data connections": rb"<connection ",
    "newer conditional formats or validations": rb"<x14:(?:cfRule|dataValidation) ",
    "dynamic arrays or pictures in cells": rb"<c [^>]*\b[cv]m=",
}


def load(path: Path, values: bool = False) -> Workbook:
    with opening(path, "xlsx"), warnings.catch_warnings(action="ignore"):
        try:
            macros = path.suffix.lower() == ".xlsm"
            return openpyxl.load_workbook(path, data_only=values, keep_vba=macros, rich_text=not values)
        except InvalidFileException as error:
            raise ValueError from error


def create(spec: Path, out: Path) -> None:
    """Make a workbook from a JSON list of sheets: {name, rows, formats}. The first row is the header."""
    book = _empty()
    for number, entry in enumerate(specs.steps(spec), 1):
        with specs.at(f"Sheet {number}"):
            wanted = specs.shaped(entry, {"name": str, "rows": list}, formats=dict)
            sheet = add_sheet(book, wanted["name"])
            for row, values in enumerate(specs.grid(wanted["rows"]), 1):
                for column, value in enumerate(values, 1):
                    put(sheet.cell(row, column), value)
            for place, pattern in wanted.get("formats", {}).items():
                for cell in area(sheet, place):
                    cell.number_format = str(pattern)
            dress(sheet)
    with replacing(out, ".xlsx") as draft:
        book.save(draft)


def from_csv(source: Path, out: Path, how: Reading) -> None:
    """Make a workbook with one sheet, Data, whose numbers and dates are real ones."""
    table = read_csv(source, how)
    if len(table) > 16_384 or len(table[0].values) >= 1_048_576:
        raise Problem("A sheet holds at most 1,048,576 rows and 16,384 columns.")
    book = _empty()
    sheet = add_sheet(book, "Data")
    for index, column in enumerate(table, 1):
        pattern = column.number_format
        for row, value in enumerate([column.name, *column.values], 1):
            put(cell := sheet.cell(row, index), value)
            cell.number_format = pattern
    dress(sheet)
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(table))}{sheet.max_row}"
    with replacing(out, ".xlsx") as draft:
        book.save(draft)


def read(source: Path, *, sheet: str = "", cells: str = "", rows: int = 50) -> None:
    """Print cells with their formulas and last computed values."""
    book, values = load(source), load(source, values=True)
    for each in [sheet_named(book, sheet)] if sheet else book.worksheets:
        print(f"## {each.title} ({each.dimensions}{'' if each.sheet_state == 'visible' else ', hidden'})")
        more, last = each.max_row - rows, min(max(rows, 1), each.max_row)
        with specs.at("--cells"):
            shown = area(each, cells) if cells else [cell for row in each.iter_rows(1, last) for cell in row]
        lines: dict[int, list[str]] = {}
        for cell in shown:
            value = values[each.title][cell.coordinate].value
            said = repr(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")
            if cell.data_type == "f":
                said = f"{getattr(cell.value, 'text', cell.value)} -> {'?' if value is None else said}"
            if cell.value is not None:
                lines.setdefault(cell.row or 0, []).append(f"{cell.coordinate} {said}")
        for line in lines.values():
            print(" | ".join(line))
        if not cells and more > 0:
            print(f"[{more} more rows. Use --rows or --cells.]")


def edit(source: Path, steps: Path, *, out: Path | None = None, allow_loss: bool = False) -> None:
    """Apply a JSON list of steps, all or none."""
    book = load(source)
    for number, step in enumerate(specs.steps(steps), 1):
        with specs.at(f"Step {number}"):
            apply(book, step)
    with replacing(out or source, source.suffix.lower()) as draft:
        book.save(draft)
        before = _fragile(source)
        if (lost := before - _fragile(draft)) and not allow_loss:
            raise Problem(
                f"Saving would drop this workbook's {', '.join(lost)}, so nothing was written. "
                "If the user agrees, add --allow-loss and --out with a new name."
            )
    if lost:
        warn(f"Dropped: {', '.join(lost)}.")
    if before["charts"]:
        warn("Charts were written anew and may have lost some styling. Render the workbook to check.")


def _fragile(path: Path) -> Counter[str]:
    found: Counter[str] = Counter()
    with ZipFile(path) as archive:
        for name in archive.namelist():
            data = archive.read(name) if name.endswith(".xml") else b""
            found.update({what: len(re.findall(sign, data)) for what, sign in _FRAGILE.items()})
    return found


def _empty() -> Workbook:
    book = Workbook()
    book.remove(book.worksheets[0])
    return book
