"""Dates as people write them: 2026-11-25, 25.11.2026, 11/25/2026 2:30 PM and 25. März 2026.

Parsers that take any text fill in a missing year, and swap day and month where they see fit. Here
a text gives all of its readings, so that the rest of its column can decide between them.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Literal, cast

from .numbers import plain_text

DAY_FIRST, MONTH_FIRST = ORDERS = ("dmy", "mdy")

_LANGUAGES = "en en_GB de de_AT fr es pt it nl da nb sv fi pl cs ro hu tr el ru uk id"
_MAX_LENGTH = 100

_WORD = r"[^\W\d_]++"
_GAP = r"(?:\ de\ |\ of\ |[-/.,\ 年月년월]{1,3})"
_DATE = re.compile(
    rf"""(?:(?P<weekday>{_WORD})\.?,?\ )??
    (?P<first>[0-9]{{1,4}}|{_WORD})(?:st|nd|rd|th|er)?{_GAP}
    (?P<second>[0-9]{{1,2}}|{_WORD})(?:st|nd|rd|th)?{_GAP}
    (?P<third>[0-9]{{1,4}})[.日일]?
    (?:(?:T|,?\ +(?:at\ )?)
       (?P<hour>[0-9]{{1,2}}):(?P<rest>[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]+)?)?)
       (?:\ ?(?P<half>[ap])\.?m\.?)?
       \ ?(?:Z|UTC|GMT)?(?P<offset>[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_ISO = re.compile(
    r"\d{8}|\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII
)


def readings(text: str) -> dict[str, int]:
    """The text's milliseconds in each order of day and month that gives it a meaning."""
    if _ISO.fullmatch(text):
        found = dict.fromkeys(ORDERS, _millis(text))
    elif parts := _parts(text):
        days, time = _days(parts["first"], parts["second"], parts["third"]), _time(parts)
        found = {order: _millis(day + time) for order, day in days.items()}
    else:
        return {}
    return {order: millis for order, millis in found.items() if millis is not None}


def lacks_century(text: str) -> bool:
    """As 25/11/26 does, which may also be a day of 2025."""
    parts = _parts(text)
    return bool(parts and not re.search(r"\d{3}", f"{parts['first']} {parts['third']}"))


def _parts(text: str) -> re.Match[str] | None:
    parts = _DATE.fullmatch(plain_text(text)) if len(text) <= _MAX_LENGTH else None
    if parts and parts["weekday"] and parts["weekday"].casefold() not in _names("days"):
        return None
    return parts


def _days(first: str, second: str, third: str) -> dict[str, str]:
    """In ISO's form, though perhaps in no calendar."""
    if first.isdigit() and len(first) == 4:
        return dict.fromkeys(ORDERS, _day(first, second, third))
    by_order = {DAY_FIRST: _day(third, second, first), MONTH_FIRST: _day(third, first, second)}
    if first.isdigit() and second.isdigit():
        return by_order
    return dict.fromkeys(ORDERS, by_order[DAY_FIRST if first.isdigit() else MONTH_FIRST])


def _day(year: str, month: str, day: str) -> str:
    number = month if month.isdigit() else _names("months").get(month.casefold(), 0)
    return f"{year}-{number:0>2}-{day:0>2}"


def _time(parts: re.Match[str]) -> str:
    if not parts["hour"]:
        return "T00:00"
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    return f"T{hour:02}:{parts['rest']}{parts['offset'] or ''}"


def _millis(iso: str) -> int | None:
    try:
        moment = datetime.fromisoformat(iso)
    except ValueError:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


@cache
def _names(kind: Literal["days", "months"]) -> dict[str, int]:
    """The number of each month or weekday by its names. One that languages disagree on has 0."""
    from babel.dates import get_day_names, get_month_names

    get_names = get_day_names if kind == "days" else get_month_names
    numbers: defaultdict[str, set[int]] = defaultdict(set)
    for language in _LANGUAGES.split():
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                names = cast(Mapping[int, str], get_names(width, context, language))
                for number, name in names.items():
                    numbers[name.casefold().rstrip(".")].add(number)
    return {name: each.pop() if len(each) == 1 else 0 for name, each in numbers.items()}
