"""A first deck from a table: key figures, a chart for each measure over time and by group, and the rows."""

import json
import math
import re
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import Any

from commandline import Problem, replacing
from csv_tables import Reading, named, read_csv
from csv_values import Column, Value
from decks import build

_BARS, _ROWS, _SAMPLE, _COLUMNS, _MEASURES, _GROUPS = 12, 33, 8, 8, 3, 2
_LABEL = re.compile(r"(?i)(^|[\W_])(id|no|nr|code|zip|year|month|week|quarter|jahr|année|año)\W*$")
_TIME = re.compile(r"(?i)\b(year|month|week|quarter|period|jahr|monat|année|mois|año|mes)\b")
_LEVEL = re.compile(
    r"(?i)(?<![a-z])(price|rate|ratio|avg|average|mean|score|age|temp\w*|per|pct|percent)\b|%"
)


def from_csv(
    source: Path,
    out: Path,
    how: Reading,
    *,
    title: str = "",
    by: str = "",
    values: str = "",
    average: str = "",
    template: Path | None = None,
) -> None:
    """Make a deck, and beside it the JSON from which `create` makes it again."""
    table = _without_total(read_csv(source, how))
    if not (count := len(table[0].values)):
        raise Problem(f"{source} has a header but no rows.")
    columns = {column.name: column for column in table}
    groups = [columns[name] for name in named(by, list(columns))] or _groups(table)
    measures = [columns[name] for name in named(values, list(columns))] or [
        each
        for each in table
        if _numbers(each.values) and each not in groups and not _LABEL.search(each.name)
    ][:_MEASURES]
    if wrong := [each.name for each in measures if not _numbers(each.values)]:
        raise Problem(f"{wrong[0]} does not hold numbers only.")
    means = named(average, list(columns)) + [
        each.name for each in measures if not average and (each.unit == "%" or _LEVEL.search(each.name))
    ]
    heading = title or re.sub(r"[_\s-]+", " ", source.stem).strip().capitalize()
    slides: list[Any] = [{"title": heading, "subtitle": f"{count:,} rows from {source.name}"}]
    for start in range(0, len(measures), 4):
        cards = [_card(each, each.name in means) for each in measures[start : start + 4]]
        slides.append({"title": "Key figures", "cards": cards})
    for measure in measures or [Column("Rows", [1] * count, "number")]:
        slides += [_chart(group, measure, measure.name in means) for group in groups]
    shown = table[:_COLUMNS]
    rows = [
        [_shown(each, each.values[row]) for each in shown]
        for row in range(count if count <= _ROWS else _SAMPLE)
    ]
    cuts = [f"{len(rows)} of {count:,} rows"] * (len(rows) < count)
    cuts += [f"{len(shown)} of {len(table)} columns"] * (len(shown) < len(table))
    name = f"The data: first {' and '.join(cuts)}" if cuts else "The data"
    slides.append({"title": name, "table": [[each.name for each in shown], *rows]})
    build(slides, out, template)
    with replacing(out.with_suffix(".slides.json")) as draft:
        lines = ",\n".join(json.dumps(slide, ensure_ascii=False) for slide in slides)
        draft.write_text(f"[\n{lines}\n]\n", "utf-8")
    print("\n".join(f"- {slide['title']}" for slide in slides))


def _without_total(table: list[Column]) -> list[Column]:
    last = next((each.values[-1] for each in table if each.values and each.values[-1]), "")
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum|summe|gesamt):?", str(last)):
        return table
    print(f"The last row, {last}, is left out so that nothing counts twice.")
    return [Column(each.name, each.values[:-1], each.kind, each.unit, each.places) for each in table]


def _groups(table: list[Column]) -> list[Column]:
    """One column of time, and the columns of text with the fewest different values."""
    varied = [each for each in table if len(set(each.values) - {None}) > 1]
    times = [each for each in varied if _is_time(each)][:1]
    texts = [each for each in varied if each.kind == "text" and not _is_time(each)]
    texts.sort(key=lambda each: (bool(_LABEL.search(each.name)), len(set(each.values))))
    repeating = [each for each in texts if len(set(each.values)) < len(each.values)]
    return times + (repeating[:_GROUPS] or texts[: not times])


def _is_time(column: Column) -> bool:
    if column.kind == "number":  # "Sales per month" is no axis
        return bool(_TIME.fullmatch(column.name))
    return column.kind == "date" or bool(_TIME.search(column.name))


def _numbers(values: list[Value]) -> list[float]:
    return [value for value in values if isinstance(value, int | float)]


def _combined(numbers: list[float], mean: bool) -> float:
    return round(math.fsum(numbers) / (len(numbers) if mean else 1), 10)


def _shown(column: Column, value: Value, figure: bool = False) -> str:
    if not isinstance(value, int | float):
        text = " ".join(str(value or "").split())
        return text if len(text) <= 60 else text[:59] + "…"
    if column.unit == "%":
        return f"{value:.{max(column.places, int(round(value * 100, 6) % 1 != 0))}%}"
    places = column.places or (2 if value % 1 else 0)
    comma = "," if figure or not _LABEL.search(column.name) else ""
    return f"{'-' * (value < 0)}{column.unit}{' ' * (len(column.unit) > 1)}{abs(value):{comma}.{places}f}"


def _card(measure: Column, mean: bool) -> dict[str, str]:
    numbers = _numbers(measure.values)
    figures = (_combined(numbers, mean), _combined(numbers, True), min(numbers), max(numbers))
    value, average, low, high = (_shown(measure, figure, True) for figure in figures)
    detail = (f"Of {len(numbers):,} values" if mean else f"Average {average}") + f"\nFrom {low} to {high}"
    return {"label": f"{measure.name}, {'average' if mean else 'total'}", "value": value, "detail": detail}


def _period(group: Column) -> tuple[str, str]:
    """The finest period of which a chart can show the dates' whole span, and how one is written."""
    days = [value.toordinal() for value in group.values if isinstance(value, date)]
    if not days:
        return group.name, ""
    span = max(days) - min(days)
    return ("day", "%d %b") if span <= 45 else ("month", "%b %Y") if span <= 3 * 366 else ("year", "%Y")


def _empty_periods(dates: list[date], period: str) -> int:
    """Those between the first and the last. A chart closes the gaps, which hides them."""
    if not dates:
        return 0
    counts = ({"day": d.toordinal(), "month": d.year * 12 + d.month, "year": d.year} for d in dates)
    seen = {count[period] for count in counts}
    return max(seen) - min(seen) + 1 - len(seen)


def _chart(group: Column, measure: Column, mean: bool) -> dict[str, Any]:
    axis, written = _period(group)
    pairs = [pair for pair in zip(group.values, measure.values, strict=True) if pair[1] is not None]
    if group.kind != "text":
        pairs.sort(key=lambda pair: (pair[0] is None, len(str(pair[0])), str(pair[0])))
    gathered: dict[str, list[Value]] = defaultdict(list)
    for key, value in pairs:
        gathered["(blank)" if key is None else format(key, written)].append(value)
    totals = {label: _combined(_numbers(each), mean) for label, each in gathered.items()}
    ranked = sorted(totals, key=lambda key: -totals[key])
    if _is_time(group):
        labels = list(totals)
        empty = _empty_periods([key for key, _ in pairs if isinstance(key, date)], axis)
        kind = "line" if len(labels) > 6 else "column"
        cut = f" ({empty} with no data left out)" * bool(empty)
    else:
        labels = ranked[:_BARS]
        kind, cut = "bar", f" (top {_BARS} of {len(ranked)})" * (len(ranked) > _BARS)
    name = f"Average {measure.name}" if mean and len(totals) < len(measure.values) else measure.name
    best, figure = _shown(group, ranked[0]), _shown(measure, totals[ranked[0]], True)
    tied = sum(total == totals[ranked[0]] for total in totals.values()) > 1
    finding = f"the highest is {figure}" if tied else f"{best} is highest at {figure}"
    large = max(map(abs, totals.values())) >= 1000
    places = 0 if large else measure.places or int(mean)
    pattern = Column(name, [], "number", measure.unit, places).number_format
    series = {name: [totals[label] for label in labels]}
    chart = {"type": kind, "labels": [_shown(group, label) for label in labels], "series": series}
    return {
        "title": f"{name} by {axis}{cut}: {finding}",
        "chart": chart | {"format": "#,##0" if pattern == "0" else pattern},
    }
