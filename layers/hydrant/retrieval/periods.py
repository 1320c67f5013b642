"""The days that a query names, such as `8 May 2023`, `in June`, `2024年3月` or `last week`."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from hydrant.domain import words

_MONTHS = {
    words.folded(name): number
    for number, names in enumerate(
        (
            "january jan januar enero janvier janeiro январь января январе",
            "february feb februar febrero février fevereiro февраль февраля феврале",
            "march märz marzo mars março март марта марте",
            "april apr abril avril апрель апреля апреле",
            "may mai mayo maio май мая мае",
            "june jun juni junio juin junho июнь июня июне",
            "july jul juli julio juillet julho июль июля июле",
            "august aug agosto août август августа августе",
            "september sep sept septiembre septembre setembro сентябрь сентября сентябре",
            "october oct oktober octubre octobre outubro октябрь октября октябре",
            "november nov noviembre novembre novembro ноябрь ноября ноябре",
            "december dec dezember diciembre décembre dezembro декабрь декабря декабре",
        ),
        start=1,
    )
    for name in names.split()
}
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_ORDINAL = r"(?:st|nd|rd|th|er|\.)?"
_NUMERIC = re.compile(
    rf"(?<!\d)(?:{_YEAR}[-/年년] ?|(?=\d\d?[月월]))(?P<month>\d\d?)(?!\d)(?:[-/月월] ?(?P<day>\d\d?)(?!\d))?"
)
_NAMED = re.compile(
    rf"(?P<lead>\b(?:in|im|en|em|\u0432|of|during|last|since|early|late) )?"
    rf"(?:\b(?P<day>\d\d?){_ORDINAL} (?:of |de )?)?\b(?P<month>{'|'.join(_MONTHS)})\b"
    rf"(?:\.? (?P<late_day>\d\d?){_ORDINAL}(?!\w))?(?:,? ?(?:of |de )?{_YEAR})?"
)
_BARE_YEAR = re.compile(rf"(?<![\w#-]){_YEAR}")
_RELATIVE = re.compile(
    r"\b(?:(?P<word>today|yesterday)|(?P<count>last|this|\d{1,3}) "
    r"(?P<unit>day|week|month|year)s?(?P<ago> ago)?)\b"
)
_YEARS_BACK = 8
_MAX_PERIODS = 16
# People tell of a day in the days after it.
_AFTERWARDS = timedelta(days=7)
_WITHIN, _SOON_AFTER = 255, 100

Period = tuple[date, date]  # the second is the day after


def hours(text: str, now: datetime) -> dict[int, int]:
    def hour(day: date) -> int:
        return int(datetime.combine(day, time(), now.tzinfo).timestamp() // 3600)

    found = list(_periods(words.folded(text), now.date()))[:_MAX_PERIODS]
    fits: dict[int, int] = {}
    for _, end in found:
        fits |= dict.fromkeys(range(hour(end), hour(end + _AFTERWARDS)), _SOON_AFTER)
    for start, end in found:
        fits |= dict.fromkeys(range(hour(start), hour(end)), _WITHIN)
    return fits


def _periods(text: str, today: date) -> Iterator[Period]:
    for found in _NUMERIC.finditer(text):
        yield from _dated(found["year"], int(found["month"]), found["day"], today)
    for found in _NAMED.finditer(text):
        day = found["day"] or found["late_day"]
        # Alone, `may` and `march` are verbs and `June` is a person.
        if day or found["year"] or found["lead"]:
            yield from _dated(found["year"], _MONTHS[found["month"]], day, today)
    for found in _BARE_YEAR.finditer(_NAMED.sub("", _NUMERIC.sub("", text))):
        yield date(int(found["year"]), 1, 1), date(int(found["year"]) + 1, 1, 1)
    for found in _RELATIVE.finditer(text):
        if found["word"]:
            yield _back("day", int(found["word"] == "yesterday"), today)
        elif not found["count"].isdigit():
            yield _back(found["unit"], int(found["count"] == "last"), today)
        elif found["ago"]:
            yield _back(found["unit"], int(found["count"]), today)


def _dated(year: str | None, month: int, day: str | None, today: date) -> Iterator[Period]:
    for each in [int(year)] if year else range(today.year, today.year - _YEARS_BACK, -1):
        try:
            start = date(each, month, int(day or 1))
        except ValueError:
            continue
        yield start, start + timedelta(days=1) if day else _month(each, month + 1)


def _back(unit: str, count: int, today: date) -> Period:
    if unit == "year":
        return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)
    if unit == "month":
        return _month(today.year, today.month - count), _month(today.year, today.month - count + 1)
    step = timedelta(days=7 if unit == "week" else 1)
    start = today - timedelta(days=today.weekday() if unit == "week" else 0) - count * step
    return start, start + step


def _month(year: int, month: int) -> date:
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)
