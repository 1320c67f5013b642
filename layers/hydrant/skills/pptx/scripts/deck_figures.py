"""Native charts, tables and cards, which a person can edit, in the colours of the deck's theme."""

from typing import Any

import specs
from commandline import Problem
from deck_text import fit, lines_of
from pptx.chart.data import CategoryChartData
from pptx.chart.xlsx import CategoryWorkbookWriter
from pptx.enum.chart import (
    XL_CHART_TYPE,
    XL_LABEL_POSITION,
    XL_LEGEND_POSITION,
    XL_TICK_LABEL_POSITION,
    XL_TICK_MARK,
)
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Pt

Box = tuple[int, int, int, int]
_KINDS = {
    "column": XL_CHART_TYPE.COLUMN_CLUSTERED,
    "stacked": XL_CHART_TYPE.COLUMN_STACKED,
    "bar": XL_CHART_TYPE.BAR_CLUSTERED,
    "line": XL_CHART_TYPE.LINE,
    "pie": XL_CHART_TYPE.PIE,
}
_MOST_LABELS, _MOST_COLUMNS = 16, 16


class _TextStaysText(CategoryWorkbookWriter):
    """The workbook inside a chart would otherwise make a formula of a label that starts with `=`."""

    def _populate_worksheet(self, workbook: Any, worksheet: Any) -> None:
        worksheet.add_write_handler(str, lambda sheet, *where: sheet.write_string(*where))
        populate: Any = super()._populate_worksheet
        populate(workbook, worksheet)


class _Data(CategoryChartData):
    @property
    def _workbook_writer(self) -> Any:
        writer: Any = _TextStaysText
        return writer(self)


def chart_data(wanted: dict[str, Any], number_format: str = "General") -> Any:
    make: Any = _Data
    data = make(wanted.get("format", number_format))
    data.categories = [str(label) for label in wanted["labels"]]
    if not wanted["labels"] or not wanted["series"]:
        raise Problem("A chart needs labels and at least one series.")
    for name, values in wanted["series"].items():
        numbers = isinstance(values, list) and all(type(each) in (int, float, type(None)) for each in values)
        if not numbers or len(values) != len(wanted["labels"]):
            raise Problem(f"The series {name!r} must list one number or null for each label.")
        data.add_series(name, values)
    return data


def add_chart(slide: Any, box: Box, entry: Any) -> None:
    wanted = specs.shaped(entry, {"labels": list, "series": dict}, type=str, format=str)
    kind, count = wanted.get("type", "column"), len(wanted["series"])
    if kind not in _KINDS or (kind == "pie" and count > 1):
        raise Problem(f"A chart's type is one of {', '.join(_KINDS)}, and a pie has one series.")
    chart = slide.shapes.add_chart(_KINDS[kind], *box, chart_data(wanted)).chart
    size = Pt(12 if len(wanted["labels"]) > 8 else 14)
    chart.font.size, chart.has_title, chart.has_legend = size, False, count > 1 or kind == "pie"
    chart.font.color.theme_color = MSO_THEME_COLOR.TEXT_1
    if chart.has_legend:
        chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.BOTTOM, False
    plot, pattern = chart.plots[0], wanted.get("format", "General")
    plot.vary_by_categories = kind == "pie"
    labelled = kind in ("pie", "column", "bar") and count * len(wanted["labels"]) <= _MOST_LABELS
    if labelled:
        plot.has_data_labels = True
        labels = plot.data_labels
        labels.show_value, labels.show_percentage = kind != "pie", kind == "pie"
        labels.number_format = "0%" if kind == "pie" else pattern
        labels.position = XL_LABEL_POSITION.OUTSIDE_END
    if kind == "pie":
        return
    across, up = chart.category_axis, chart.value_axis
    across.reverse_order, across.tick_label_position = kind == "bar", XL_TICK_LABEL_POSITION.LOW
    across.major_tick_mark = up.major_tick_mark = XL_TICK_MARK.NONE
    up.visible = up.has_major_gridlines = not labelled
    up.tick_labels.number_format = pattern
    up.format.line.fill.background()
    for line in [across.format.line, *([] if labelled else [up.major_gridlines.format.line])]:
        line.color.theme_color, line.color.brightness = MSO_THEME_COLOR.BACKGROUND_1, -0.15
    if kind != "line":
        plot.gap_width = 60
        if all((value or 0) >= 0 for values in wanted["series"].values() for value in values):
            up.minimum_scale = 0  # a bar cut short exaggerates differences


def add_cards(slide: Any, box: Box, cards: list[Any]) -> None:
    """Side by side, each a label over a large figure and a line or two of detail."""
    if not 1 <= len(cards) <= 4:
        raise Problem("A slide takes one to four cards.")
    wanted = [specs.shaped(card, {"label": str, "value": str}, detail=str) for card in cards]
    gap, height = Pt(20), min(box[3], Pt(270))
    width = (box[2] + gap) // len(cards) - gap
    large = min(54, int((width / 12_700 - 20) / 0.62 / max(len(card["value"]) or 1 for card in wanted)))
    for index, card in enumerate(wanted):
        shape = slide.shapes.add_textbox(
            box[0] + index * (width + gap), box[1] + (box[3] - height) // 3, width, height
        )
        shape.name = f"Card {index + 1}"
        shape.fill.solid()
        shape.fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
        frame = shape.text_frame
        frame.word_wrap, frame.vertical_anchor, frame.auto_size = True, MSO_ANCHOR.MIDDLE, MSO_AUTO_SIZE.NONE
        for key, size in (("label", 20), ("value", large), ("detail", 16)):
            paragraph = frame.paragraphs[0] if key == "label" else frame.add_paragraph()
            paragraph.text, paragraph.alignment, paragraph.space_after = (
                card.get(key, ""),
                PP_ALIGN.CENTER,
                Pt(8),
            )
            for run in paragraph.runs:
                run.font.size, run.font.bold = Pt(size), key == "value"
                run.font.color.theme_color = (
                    MSO_THEME_COLOR.ACCENT_1 if key == "value" else MSO_THEME_COLOR.TEXT_1
                )
        fit(shape)


def table_pages(box: Box, rows: list[list[Any]]) -> list[list[list[Any]]]:
    """Split rows into tables that each fit the box, under the same header."""
    _, _, heights = _measure(box, rows)
    pages, used = [[rows[0]]], heights[0]
    for row, height in zip(rows[1:], heights[1:], strict=True):
        if heights[0] + height > box[3]:
            raise Problem("A row of the table is too tall for a slide. Use fewer columns or shorter text.")
        if used + height > box[3]:
            pages, used = [*pages, [rows[0]]], heights[0]
        pages[-1].append(row)
        used += height
    return pages


def add_table(slide: Any, box: Box, rows: list[list[Any]], whole: list[list[Any]]) -> None:
    """`rows` is one page of `whole`, which decides the widths so that all pages look alike."""
    size, widths, _ = _measure(box, whole)
    table = slide.shapes.add_table(len(rows), len(widths), *box).table
    for index, (column, width) in enumerate(zip(table.columns, widths, strict=True)):
        column.width = width
        texts = [text for row in whole[1:] if (text := _shown(row[index]))]
        figures = all(any(map(str.isdigit, text)) and sum(map(str.isalpha, text)) in (0, 3) for text in texts)
        for number, row in enumerate(rows):
            cell = table.cell(number, index)
            cell.text, cell.vertical_anchor = _shown(row[index]) or " ", MSO_ANCHOR.MIDDLE
            for paragraph in cell.text_frame.paragraphs:
                paragraph.alignment = PP_ALIGN.RIGHT if figures and index else PP_ALIGN.LEFT
                for run in paragraph.runs:
                    run.font.size = Pt(size)
    for line, row in zip(table.rows, rows, strict=True):
        line.height = _height(row, size, widths)


def _shown(value: Any) -> str:
    return "" if value is None else str(value)


def _measure(box: Box, rows: list[list[Any]]) -> tuple[int, list[int], list[int]]:
    if len(rows[0]) > _MOST_COLUMNS:
        raise Problem(f"A table on a slide has at most {_MOST_COLUMNS} columns.")
    if not rows[0] or len({len(row) for row in rows}) > 1:
        raise Problem("Every row of a table needs as many cells as its header.")
    columns = [[_shown(cell) for cell in column] for column in zip(*rows, strict=True)]
    letters = [min(40, max(map(len, column))) + 4 for column in columns]
    size = max(11, min(16, int(box[2] / 12_700 / sum(letters) / 0.55)))
    # Each column first gets room for its longest word. The rest goes to those that would wrap.
    words = [min(20, max(map(len, " ".join(column).split()), default=1)) for column in columns]
    least = [Pt(word * size * 0.6 + 16) for word in words]
    spare = box[2] - sum(least)
    wishes = [count - word for count, word in zip(letters, words, strict=True)]
    shares = least if spare < 0 else wishes
    widths = [room + spare * share // sum(shares) for room, share in zip(least, shares, strict=True)]
    return size, widths, [_height(row, size, widths) for row in rows]


def _height(row: list[Any], size: int, widths: list[int]) -> int:
    pairs = zip(row, widths, strict=True)
    return Pt(
        max(lines_of(_shown(cell), size, width / 12_700 - 15) for cell, width in pairs) * size * 1.2 + 13
    )
