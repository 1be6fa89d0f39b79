"""How XLSX spells a cell's text, number or date."""

import math
import re
from datetime import datetime, timedelta
from functools import lru_cache

from ....sdk.values import MAX_SAFE_INTEGER, plain_number

Format = int | str
"""The number of one of Excel's own formats, or a pattern such as `yyyy-mm-dd`."""

DAYS_FROM_1900_TO_1904 = 1462

_DAY_ZERO = datetime(1899, 12, 30)
_DATE_FORMATS = frozenset(
    (*range(14, 18), 22, *range(27, 32), 36, *range(50, 59), *range(71, 75), 77, 81)
)
_LITERALS = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm')
_ESCAPED = re.compile(r"_x([0-9a-fA-F]{4})_")
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_LONGEST_ID = 300


def unescaped(text: str) -> str:
    """XML has no control characters, so Excel writes them as `_x000D_`."""
    if "_x" in text:
        text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n")


def number_in(text: str) -> float | None:
    """A whole number keeps every digit."""
    try:
        number = float(text)
    except ValueError:
        number = float(found[0]) if (found := _LEADING_NUMBER.match(text)) else math.nan
    if -MAX_SAFE_INTEGER <= number <= MAX_SAFE_INTEGER:
        return int(number) if number.is_integer() else number
    if text.removeprefix("-").isdecimal() and len(text) <= _LONGEST_ID:
        return int(text)
    return number if math.isfinite(number) else None


def serial_number(text: str) -> float:
    has_day = "-" in text[:5]
    moment = datetime.fromisoformat(text if has_day else f"{_DAY_ZERO.date()}T{text.lstrip('T')}")
    moment = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    return plain_number((moment - _DAY_ZERO) / timedelta(days=1))


@lru_cache(256)
def is_date(format: Format) -> bool:
    """A time of day and a duration are not: they are the same number in both date systems."""
    if isinstance(format, int):
        return format in _DATE_FORMATS
    codes = set(_LITERALS.sub("", format.lower()))
    return bool(codes & {"y", "d"}) or ("m" in codes and not codes & {"h", "s", "["})
