"""Dates as people write them: 2026-11-25, 25.11.2026, 11/25/2026 2:30 PM and 25. März 2026.

Parsers that take any text fill in a missing year, and swap day and month where they see fit. Here
a text gives all of its readings, so that the rest of its column can decide between them. A Wait
reads its time here too.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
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
    (?P<third>[0-9]{{1,4}})[.日일]?""",
    re.VERBOSE | re.IGNORECASE,
)
_TIME = re.compile(
    r"""(?:^|(?<=[0-9])T|,?\ (?:(?:at|um|à|-)\ )?)
    (?P<hour>[0-9]{1,2})(?=:|\ ?[ap]\.?m\b|\ Uhr)
    (?::(?P<rest>[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?))?
    (?:\ ?(?P<half>[ap])\.?m\b\.?|\ Uhr)?
    (?:\ ?(?P<zone>Z|UTC?|GMT|(?-i:[A-Z]{2,4}T))\b)?
    (?:\ ?(?P<sign>[+-])(?P<hours>[0-9]{1,2})(?::?(?P<minutes>[0-9]{2}))?(?:\ \([^()]*\))?)?
    (?:$|,?(?=\ ))""",
    re.VERBOSE | re.IGNORECASE,
)
"""It may stand after the date, before it, or before its year."""

_ZONE_HOURS = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT"), 0),
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}
"""Those of RFC 5322. Other abbreviations mean different zones in different countries."""

_ISO = re.compile(
    r"\d{8}|\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII
)


def readings(text: str, zone: tzinfo = UTC) -> dict[str, int]:
    """The text's milliseconds in each order of day and month that gives it a meaning.

    It is in `zone` unless it names another.
    """
    if _ISO.fullmatch(text):
        found = dict.fromkeys(ORDERS, iso_millis(text, zone))
    elif parts := _parts(text):
        days, time = _days(parts["first"], parts["second"], parts["third"]), _time(parts)
        found = {order: iso_millis(day + time, zone, parts["zone"]) for order, day in days.items()}
    else:
        return {}
    return {order: millis for order, millis in found.items() if millis is not None}


def lacks_century(text: str) -> bool:
    """As 25/11/26 does, which may also be a day of 2025."""
    parts = _parts(text)
    return bool(parts and not re.search(r"\d{3}", f"{parts['first']} {parts['third']}"))


def _parts(text: str) -> dict[str, str] | None:
    """The groups of `_DATE` and `_TIME`. Those that the text lacks are empty."""
    if len(text) > _MAX_LENGTH:
        return None
    text = " ".join(plain_text(text).split())
    time = _TIME.search(text)
    date = _DATE.fullmatch((text[: time.start()] + text[time.end() :]).strip() if time else text)
    if not date or (date["weekday"] and date["weekday"].casefold() not in _names("days")):
        return None
    return date.groupdict("") | (
        time.groupdict("") if time else dict.fromkeys(_TIME.groupindex, "")
    )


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


def _time(parts: dict[str, str]) -> str:
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    offset = parts["sign"] and f"{parts['sign']}{parts['hours']:0>2}:{parts['minutes']:0>2}"
    return f"T{hour:02}:{parts['rest']:0>2}{offset}"


def iso_millis(iso: str, zone: tzinfo | None, abbreviation: str = "") -> int | None:
    """With no offset and no zone, the time is the machine's. As in JavaScript, the rest of a
    millisecond is cut off."""
    try:
        moment = datetime.fromisoformat(iso)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone)
            if abbreviation and abbreviation != moment.tzname():
                if (hours := _ZONE_HOURS.get(abbreviation.upper())) is None:
                    return None
                moment = moment.replace(tzinfo=timezone(timedelta(hours=hours)))
        return int(moment.replace(microsecond=0).timestamp()) * 1000 + moment.microsecond // 1000
    except (ValueError, OverflowError):
        return None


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
