"""Reads a CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from commandline import Problem, replacing, warn
from csv_values import Column, Mark, Order, Value, columns
from specs import writable

MAX_BYTES = 50_000_000
Row = tuple[int, list[str]]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of each command that reads a CSV."""

    encoding: str = "utf-8"
    delimiter: str = ""
    header: int = 0
    decimal: Mark = ""
    dates: Order = ""
    text: str = ""


def read_csv(path: Path, how: Reading) -> list[Column]:
    """Also prints what was found, so that a wrong type is noticed."""
    rows = _rows(path, how.encoding, how.delimiter)
    if not rows:
        raise Problem(f"{path} has no rows.")
    start = _header_index(rows, how.header)
    if start:
        warn(f"Line {rows[start][0]} is taken as the header. If it is not, give --header LINE.")
    names = rows[start][1]
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != names]
    for line, cells in body:
        if any(cells[len(names) :]):
            raise Problem(
                f"Line {line} has {len(cells)} values, but the header on line {rows[start][0]} has "
                f"{len(names)}. Quote the value that holds a delimiter, or give --delimiter or --header."
            )
    texts: dict[str, list[str]] = {}
    for index, written in enumerate(names):
        cells = [row[index] if index < len(row) else "" for _, row in body]
        name = " ".join(written.split()) or f"Column {index + 1}"
        while name in texts:
            name += f" ({index + 1})"
        if written or any(cells):
            texts[name] = cells
    table = columns(texts, [line for line, _ in body], how.decimal, how.dates, named(how.text, list(texts)))
    kinds = (f"{column.name} ({' '.join(filter(None, [column.kind, column.unit]))})" for column in table)
    print(f"{len(body)} rows. Columns: {', '.join(kinds)}")
    return table


def named(written: str, names: list[str]) -> list[str]:
    """The columns that an option lists, with commas between them."""
    wanted = [written] if written in names else [name.strip() for name in written.split(",") if name.strip()]
    if unknown := [name for name in wanted if name not in names]:
        raise Problem(f"There is no column {unknown[0]!r}. The columns are: {', '.join(names)}.")
    return wanted


def clean(source: Path, out: Path, how: Reading) -> None:
    """Write a CSV again with commas, decimal points and ISO dates, in UTF-8."""
    table = read_csv(source, how)
    # Excel reads UTF-8 only after a byte order mark.
    with replacing(out, ".csv") as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        for row in zip(*([column.name, *column.values] for column in table), strict=True):
            csv.writer(file).writerow(map(_inert, row))


def _inert(value: Value) -> Value:
    """A CSV cannot mark text as text, so what a spreadsheet would run gets an apostrophe."""
    runs = isinstance(value, str) and value[0] in "=+-@" and not re.fullmatch(r"[-+][\d .,]*", value)
    return f"'{value}" if runs else value


def _rows(path: Path, encoding: str, delimiter: str) -> list[Row]:
    if path.stat().st_size > MAX_BYTES:
        raise Problem(f"{path} is larger than {MAX_BYTES // 10**6} MB. Reduce it with a script first.")
    advice = "Give its --encoding: cp1252 for Excel's plain CSV in western languages, or utf-16."
    try:
        content = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise Problem(f"There is no encoding called {encoding!r}.") from None
    except UnicodeError:
        raise Problem(f"{path} is not {encoding} text. {advice}") from None
    if "\0" in content:
        raise Problem(f"{path} holds NUL characters, so it is damaged or not {encoding}. {advice}")
    content = writable(content.removesuffix("\x1a"))
    if declared := re.match(r'"?sep=(.)"?\n', content):
        delimiter, content = delimiter or declared[1], content[declared.end() - 1 :]
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if len(delimiter) > 1:
        raise Problem("--delimiter must be one character, or `tab`.")
    delimiter = delimiter or max("\t;|,", key=lambda candidate: _evenness(content[:100_000], candidate))
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise Problem(f"Line {line} is not valid CSV: {error}. Check its quotes.") from None
    return rows


def _evenness(sample: str, delimiter: str) -> int:
    """How many of the first rows this delimiter splits into the same number of values."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), 200)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_index(rows: list[Row], header: int) -> int:
    """Titles and notes above a table fill at most half of its width."""
    if header:
        if header not in (lines := [line for line, _ in rows]):
            raise Problem(f"No row starts on line {header}.")
        return lines.index(header)
    filled = [sum(map(bool, cells)) for _, cells in rows[:50]]
    usual = max(Counter(filled).items(), key=lambda pair: (pair[1], pair[0]))[0]
    index = next(index for index, count in enumerate(filled) if count * 2 > usual)
    # A header has no numbers below a lone name, as when decimal commas split a file of one column.
    return index if not all(re.fullmatch(r"[-\d.]*", cell) for cell in rows[index][1]) else 0
