"""LibreOffice computes the formulas. Only its results enter the workbook, so all else stays as it is."""

import posixpath
import tempfile
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from commandline import Problem, replacing
from lxml import etree
from openpyxl.utils.datetime import to_excel
from rendering import converted
from workbooks import load

_LISTED = 50
_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def recalc(source: Path, *, out: Path | None = None) -> None:
    """Compute every formula, store the results, and list the cells that hold errors."""
    book = load(source)
    with tempfile.TemporaryDirectory() as folder:
        # This copy has no stored results, which LibreOffice would trust.
        book.save(bare := Path(folder, f"bare{source.suffix}"))
        with converted(bare, "xlsx") as made:
            results = load(made, values=True)
    with (
        replacing(out or source, source.suffix.lower()) as draft,
        ZipFile(source) as old,
        ZipFile(draft, "w", ZIP_DEFLATED) as new,
    ):
        titles, count = _sheet_parts(old), 0
        for name in old.namelist():
            data = old.read(name)
            if titles.get(name) in results.sheetnames:
                root = _parsed(data)
                for cell in root.iterfind(".//{*}c[@r]"):
                    if (formula := cell.find("{*}f")) is not None:
                        _store(cell, formula, results[titles[name]][cell.attrib["r"]], book.epoch)
                        count += 1
                data = etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)
            new.writestr(name, data)
    errors = [
        f"{sheet.title}!{cell.coordinate} {cell.value} {book[sheet.title][cell.coordinate].value}"
        for sheet in results.worksheets
        for row in sheet.rows
        for cell in row
        if cell.data_type == "e"
    ]
    print(f"{count} formulas, {len(errors)} errors")
    if errors:
        raise Problem("\n".join(["These cells hold errors:", *errors[:_LISTED]]))


def _parsed(data: bytes) -> Any:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    links = _parsed(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.join("/xl", link.get("Target"))[1:] for link in links}
    sheets = _parsed(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {parts[sheet.get(_ID)]: sheet.get("name") for sheet in sheets}


def _store(cell: Any, formula: Any, result: Any, epoch: Any) -> None:
    value, kind = result.value, result.data_type
    if isinstance(value, date | time | timedelta):
        value, kind = to_excel(value, epoch), "n"  # type: ignore[no-untyped-call]
    elif isinstance(value, bool):
        value = int(value)
    elif value is None or kind == "s":
        value, kind = value or "", "str"
    if (stored := cell.find("{*}v")) is None:
        formula.addnext(stored := cell.makeelement(formula.tag[:-1] + "v"))
    stored.text = str(value)
    cell.set("t", kind)
