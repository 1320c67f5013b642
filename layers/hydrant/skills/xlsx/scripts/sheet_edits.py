"""The steps of an edit to a workbook."""

import re
from copy import copy
from datetime import date, datetime
from typing import Any

import specs
from commandline import Problem
from openpyxl.cell.cell import Cell, MergedCell
from openpyxl.chart import BarChart, LineChart, PieChart, Reference
from openpyxl.formula.translate import Translator
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries
from openpyxl.workbook import Workbook
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet
from sheet_shifts import Shift, formulas_of, rewritten

MAX_CELLS = 1_000_000
_MAX_CHARACTERS = 32_767
# Functions newer than the file format are stored under a prefix. Without it Excel shows #NAME?.
_NEWER = re.compile(
    r"(?<![\w.])(CONCAT|TEXTJOIN|IFS|IFNA|SWITCH|MAXIFS|MINIFS|XLOOKUP|XMATCH|XOR|DAYS|ISOWEEKNUM"
    r"|STDEV\.[SP]|VAR\.[SP]|RANK\.EQ|(?:PERCENTILE|QUARTILE)\.(?:INC|EXC))\($",
    re.IGNORECASE,
)


def sheet_named(book: Workbook, name: str | None) -> Worksheet:
    for sheet in book.worksheets:
        if sheet.title == name or (name is None and len(book.worksheets) == 1):
            return sheet
    raise Problem(f"Name the sheet as one of: {', '.join(book.sheetnames)}.")


def add_sheet(book: Workbook, name: str) -> Worksheet:
    if not 0 < len(name) <= 31 or name.lower() in map(str.lower, book.sheetnames):
        raise Problem(f"A sheet needs a name of its own, of at most 31 characters: {name!r}.")
    sheet: Worksheet = book.create_sheet(name)
    return sheet


def bounds(sheet: Worksheet, place: str) -> tuple[int, int, int, int]:
    """Whole rows and columns end where the sheet's content does."""
    left, top, right, bottom = range_boundaries(place.upper())
    if not place or 0 in (top, bottom) or (right or 0) > 16_384 or (bottom or 0) > 1_048_576:
        raise Problem(f"{place!r} is not on a sheet.")
    box = left or 1, top or 1, right or sheet.max_column, bottom or sheet.max_row
    if not 0 < (box[2] - box[0] + 1) * (box[3] - box[1] + 1) <= MAX_CELLS or box[2] < box[0]:
        raise Problem(f"{place} must run from top left to bottom right, over at most {MAX_CELLS:,} cells.")
    return box


def area(sheet: Worksheet, place: str) -> list[Any]:
    left, top, right, bottom = bounds(sheet, place)
    return [cell for row in sheet.iter_rows(top, bottom, left, right) for cell in row]


def put(cell: Cell | MergedCell, value: Any, origin: str | None = None) -> None:
    """Only {"formula": …} makes a formula. It is written for the cell `origin`, and moves as in a fill."""
    if isinstance(cell, MergedCell):
        raise Problem(f"{cell.coordinate} is inside a merged range. Write to its top left cell.")
    if isinstance(value, dict) and "date" in value:
        text = specs.shaped(value, {"date": str})["date"]
        cell.value = (date if len(text) <= 10 else datetime).fromisoformat(text)
        if getattr(cell.value, "tzinfo", None):
            raise Problem(f"{text} has a time zone, which a cell cannot hold.")
    elif isinstance(value, dict):
        formula = "=" + specs.shaped(value, {"formula": str})["formula"].removeprefix("=")
        formula = rewritten(formula, lambda token: _NEWER.sub(r"_xlfn.\1(", token.value))
        cell.value = Translator(formula, origin or cell.coordinate).translate_formula(cell.coordinate)
    elif isinstance(value, str):
        if len(value) > _MAX_CHARACTERS:
            raise Problem(f"{cell.coordinate} would hold more than {_MAX_CHARACTERS:,} characters.")
        cell.value, cell.data_type = value, "s"
        if value.startswith(("=", "+", "-", "@")):
            cell.quotePrefix = True  # so it also stays text when somebody edits the cell
    elif isinstance(value, int) and abs(value) >= 10**15:
        cell.value = str(value)
    else:
        cell.value = value


def dress(sheet: Worksheet) -> None:
    """A header that stays in view, columns wide enough to read, and one page's width in print."""
    for index, (head, *cells) in enumerate(sheet.iter_cols(max_row=min(sheet.max_row, 1000)), 1):
        filled = [cell for cell in cells if cell.value is not None]
        figures = bool(filled) and filled[0].data_type != "s"
        head.font, head.fill = Font(name="Calibri", bold=True, color="FFFFFF"), PatternFill("solid", "1F4E79")
        head.alignment = Alignment("right" if figures else "left", "center")
        lengths = [11 if cell.data_type == "f" else len(str(cell.value)) for cell in [head, *filled]]
        sheet.column_dimensions[get_column_letter(index)].width = min(60, max(lengths) + 6)
        for cell in filled:
            if cell.data_type == "s" and len(str(cell.value)) > 54:
                cell.alignment = Alignment(wrap_text=True)
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    sheet.page_setup.fitToHeight = 0


def apply(book: Workbook, step: Any) -> None:
    actions = {"set": _set, "append": _append, "style": _style, "chart": _chart}
    actions |= dict.fromkeys(("insert", "delete"), _shift)
    if isinstance(step, dict) and "add_sheet" in step:
        add_sheet(book, specs.shaped(step, {"add_sheet": str})["add_sheet"])
    elif isinstance(step, dict) and (asked := [name for name in actions if name in step]):
        actions[asked[0]](sheet_named(book, step.pop("sheet", None)), step)
    else:
        raise Problem(f"A step is an object with one of: add_sheet, {', '.join(actions)}.")


def _set(sheet: Worksheet, step: dict[str, Any]) -> None:
    for place, value in specs.shaped(step, {"set": dict}, overwrite_formulas=bool)["set"].items():
        cells = area(sheet, place)
        for cell in cells:
            is_formula = isinstance(value, dict) and "formula" in value
            if cell.data_type == "f" and not is_formula and not step.get("overwrite_formulas"):
                raise Problem(
                    f'{cell.coordinate} holds a formula. To lose it, add "overwrite_formulas": true.'
                )
            put(cell, value, cells[0].coordinate)


def _append(sheet: Worksheet, step: dict[str, Any]) -> None:
    """New rows look like the last one. A table or filter that ended there grows with them."""
    rows = specs.grid(specs.shaped(step, {"append": list})["append"])
    last = max((cell.row or 0 for row in sheet.rows for cell in row if cell.value is not None), default=0)
    for row, values in enumerate(rows, last + 1):
        if last > 1:
            _copy_style(sheet[last], sheet[row])
        for column, value in enumerate(values, 1):
            put(sheet.cell(row, column), value)
    tables = [table for table in sheet.tables.values() if not table.totalsRowCount]
    for grown in [sheet.auto_filter, *tables, *(table.autoFilter for table in tables)]:
        if grown is not None and grown.ref:
            grown.ref = re.sub(rf"(:[A-Z]+){last}$", rf"\g<1>{last + len(rows)}", grown.ref)


def _copy_style(models: Any, cells: Any) -> None:
    for model, cell in zip(models, cells, strict=True):
        cell._style = copy(model._style)


def _style(sheet: Worksheet, step: dict[str, Any]) -> None:
    specs.shaped(step, {"style": str}, format=str, bold=bool, color=str, fill=str, width=specs.NUMBER)
    for cell in area(sheet, step["style"]):
        font = copy(cell.font)
        font.bold = step.get("bold", font.bold)
        font.color = specs.colour(step["color"]) if "color" in step else font.color
        cell.font, cell.number_format = font, step.get("format", cell.number_format)
        if "fill" in step:
            cell.fill = PatternFill("solid", specs.colour(step["fill"]))
        if "width" in step:
            sheet.column_dimensions[get_column_letter(cell.column)].width = step["width"]


def _chart(sheet: Worksheet, step: dict[str, Any]) -> None:
    specs.shaped(step, {"chart": str, "labels": str, "values": str, "at": str}, title=str)
    kinds = {"column": BarChart, "bar": BarChart, "line": LineChart, "pie": PieChart}
    if step["chart"] not in kinds:
        raise Problem(f"A chart is one of: {', '.join(kinds)}.")
    chart: Any = kinds[step["chart"]]()
    chart.add_data(Reference(sheet, *bounds(sheet, step["values"])), titles_from_data=True)
    chart.set_categories(Reference(sheet, *bounds(sheet, step["labels"])))
    chart.title, chart.roundedCorners = step.get("title"), False
    if chart.title:
        chart.title.overlay = False
    if step["chart"] != "pie":
        chart.type = "bar" if step["chart"] == "bar" else "col"
        chart.x_axis.delete = chart.y_axis.delete = chart.varyColors = False  # Excel reads no word as yes
        chart.legend = chart.legend if len(chart.series) > 1 else None
        for series in chart.series:
            series.smooth = False
    sheet.add_chart(chart, area(sheet, step["at"])[0].coordinate)


def _shift(sheet: Worksheet, step: dict[str, Any]) -> None:
    action = "insert" if "insert" in step else "delete"
    written = specs.shaped(step, {action: str})[action].upper()
    if not (found := re.fullmatch(r"([1-9]\d{0,5})(?::(\d{1,6}))?|([A-Z]{1,3})(?::([A-Z]{1,3}))?", written)):
        raise Problem(f"{written!r} is neither rows, such as 5:7, nor columns, such as C:D.")
    ends = [int(end) if end.isdigit() else column_index_from_string(end) for end in found.groups() if end]
    first, count, rows = min(ends), abs(ends[-1] - ends[0]) + 1, bool(found[1])
    if any(not isinstance(cell.value, str) for each in sheet.parent or [] for cell in formulas_of(each)):
        raise Problem("Rows and columns cannot be moved safely in a workbook with array formulas.")
    Shift(sheet, rows, first, count if action == "insert" else -count).apply()
    if action == "insert" and rows and first > 2:
        for row in range(first, first + count):
            _copy_style(sheet[first - 1], sheet[row])
