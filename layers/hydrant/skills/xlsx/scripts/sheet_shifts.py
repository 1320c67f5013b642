"""Inserts and deletes rows and columns. openpyxl moves only the cells, and none of what points at them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from commandline import Problem
from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter

_GONE = "#REF!"
_END = re.compile(r"(\$?(?=[A-Za-z]))?([A-Za-z]{0,3})(\$?)(\d*)")


def rewritten(formula: str, change: Callable[[Token], str]) -> str:
    try:
        tokens = Tokenizer(formula)
    except (TokenizerError, IndexError):
        raise Problem(f"{formula} is not a well-formed formula.") from None
    if tokens.token_stack or not tokens.items:
        raise Problem(f"{formula} is not a well-formed formula: it is empty, or a bracket is left open.")
    return "=" + "".join(map(change, tokens.items))


def formulas_of(sheet: Any) -> Iterator[Any]:
    return (cell for cell in sheet._cells.values() if cell.data_type == "f")


@dataclass(frozen=True)
class Shift:
    """`count` is negative for a deletion. The sheet is Any because this needs openpyxl's private lists."""

    sheet: Any
    rows: bool
    first: int
    count: int

    def apply(self) -> None:
        sheet, book = self.sheet, self.sheet.parent
        if any(each._pivots for each in book.worksheets):
            raise Problem("Rows and columns cannot be moved safely in a workbook with pivot tables.")
        self._tables()
        merged = [str(each) for each in sheet.merged_cells.ranges]
        for place in merged:
            sheet.unmerge_cells(place)
        move = f"{'insert' if self.count > 0 else 'delete'}_{'rows' if self.rows else 'cols'}"
        getattr(sheet, move)(self.first, abs(self.count))
        for place in self._places(" ".join(merged)).split():
            sheet.merge_cells(place)
        for cell in sheet._cells.values():
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
        self._sizes()
        sheet.auto_filter.ref = self._places(sheet.auto_filter.ref or "") or None
        if sheet.print_area:
            sheet.print_area = self._places(" ".join(re.findall(r"!([$\w:]+)", sheet.print_area))).split()
        for name in book.defined_names.values():
            name.attr_text = self._bare(name.attr_text, None)
        for each in book.worksheets:
            self._references(each)
        for each in [*book.worksheets, *book.chartsheets]:
            for chart in each._charts:
                self._chart(chart)
        for drawing in [*sheet._charts, *sheet._images]:
            for corner in filter(None, (getattr(drawing.anchor, end, None) for end in ("_from", "to"))):
                axis = "row" if self.rows else "col"
                index = getattr(corner, axis) + 1
                setattr(corner, axis, (self._span(index, index) or [self.first])[0] - 1)

    def _span(self, low: int, high: int) -> tuple[int, int] | None:
        low = max(self.first, low + self.count) if low >= self.first else low
        high = max(self.first - 1, high + self.count) if high >= self.first else high
        return (low, min(high, 1_048_576 if self.rows else 16_384)) if low <= high else None

    def _place(self, place: str) -> str:
        """A cell or range on the sheet, after the shift. Names and the like come back as they are."""
        ends = [list(found.groups("")) for end in place.split(":") if (found := _END.fullmatch(end))]
        part = 3 if self.rows else 1
        if len(ends) != place.count(":") + 1 or not all(end[part] for end in ends):
            return place
        if len(ends) == 1 and not (ends[0][1] and ends[0][3]):
            return place
        indexes = [int(end[3]) if self.rows else column_index_from_string(end[1]) for end in ends]
        if not (span := self._span(min(indexes), max(indexes))):
            return _GONE
        for end, index in zip(ends, span, strict=False):
            end[part] = str(index) if self.rows else get_column_letter(index)
        return ":".join("".join(end) for end in ends)

    def _places(self, places: str) -> str:
        return " ".join(moved for place in places.split() if (moved := self._place(place)) != _GONE)

    def _formula(self, formula: str, home: Any) -> str:
        def moved(token: Any) -> str:
            text: str = token.value
            if token.subtype != Token.RANGE and not (token.type == Token.FUNC and ":" in text):
                return text
            name, mark, place = text.rpartition("!")
            if token.type == Token.FUNC or "!" in name.rpartition("'")[2] or (mark and ":" in name):
                raise Problem(f"The reference {text} cannot be moved safely.")
            title = name.strip("'").replace("''", "'").lower()
            ours = title == self.sheet.title.lower() if mark else home is self.sheet
            if ours and self._place(place) == _GONE:
                return _GONE
            return name + mark + self._place(place) if ours else text

        return rewritten(formula, moved)

    def _bare(self, formula: str, home: Any) -> str:
        return formula and self._formula(f"={formula}", home)[1:]

    def _references(self, sheet: Any) -> None:
        for cell in formulas_of(sheet):
            after = self._formula(cell.value, sheet)
            if after.count(_GONE) > cell.value.count(_GONE):
                raise Problem(
                    f"{cell.value} on {sheet.title} needs a deleted cell. Change that formula first."
                )
            cell.value = after
        for name in sheet.defined_names.values():
            name.attr_text = self._bare(name.attr_text, sheet)
        for check in sheet.data_validations.dataValidation:
            check.sqref, formulas = self._rule(sheet, str(check.sqref), [check.formula1, check.formula2])
            check.formula1, check.formula2 = formulas
        formats, sheet.conditional_formatting = sheet.conditional_formatting, ConditionalFormattingList()
        for group in formats:
            for rule in group.rules:
                places, rule.formula = self._rule(sheet, str(group.sqref), list(rule.formula))
                if places:
                    sheet.conditional_formatting.add(places, rule)

    def _rule(self, sheet: Any, places: str, formulas: list[Any]) -> tuple[str, list[Any]]:
        """A rule's formulas are written for its first cell. If that goes, they must speak for the next."""
        after = self._places(places) if sheet is self.sheet else places
        corner = re.split("[ :]", places)[0]
        if sheet is self.sheet and after and self._place(corner) == _GONE:
            heir = Shift(sheet, self.rows, self.first, -self.count)._place(re.split("[ :]", after)[0])
            formulas = [
                text and Translator(f"={text}", corner).translate_formula(heir)[1:] for text in formulas
            ]
        return after, [self._bare(text, sheet) for text in formulas]

    def _chart(self, chart: Any) -> None:
        for series in (series for plot in chart._charts for series in plot.series):
            for part in ("tx", "cat", "val", "xVal", "yVal", "bubbleSize"):
                for kind in ("numRef", "strRef", "multiLvlStrRef"):
                    if source := getattr(getattr(series, part, None), kind, None):
                        source.f = self._bare(source.f, None)

    def _tables(self) -> None:
        for table in self.sheet.tables.values():
            corner, last = table.ref.split(":")
            across = re.sub(r"\d+", "", table.ref)
            low, high = map(column_index_from_string, across.split(":"))
            span = self._span(low, high)
            resized = not self.rows and (not span or span[1] - span[0] != high - low)
            if (
                resized
                or self._place(corner) == _GONE
                or (table.totalsRowCount and self._place(last) == _GONE)
            ):
                raise Problem(f"That would change the columns, header or totals of the table {table.name}.")
            for part in filter(None, (table, table.autoFilter)):
                part.ref, part.sortState = self._place(part.ref), None

    def _sizes(self) -> None:
        sizes = self.sheet.row_dimensions if self.rows else self.sheet.column_dimensions
        before = dict(sizes)
        sizes.clear()
        for key, size in before.items():
            if self.rows:
                if span := self._span(key, key):
                    size.index = span[0]
                    sizes[size.index] = size
            else:
                size.reindex()
                if span := self._span(size.min, size.max):
                    (size.min, size.max), size.index = span, get_column_letter(span[0])
                    sizes[size.index] = size
