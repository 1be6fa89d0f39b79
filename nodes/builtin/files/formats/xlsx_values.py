"""How XLSX spells a cell's text, number or date."""

import math
import re
from datetime import datetime, timedelta
from functools import lru_cache

from ....sdk.json_input import storable
from ....sdk.values import MAX_SAFE_INTEGER, plain_number, to_text

Format = int | str
"""The number of one of Excel's own formats, or a pattern such as `yyyy-mm-dd`."""

DAYS_FROM_1900_TO_1904 = 1462

_DAY_ZERO = datetime(1899, 12, 30)
_DATE_FORMATS = frozenset(
    (*range(14, 18), 22, *range(27, 32), 36, *range(50, 59), *range(71, 75), 77, 81)
)
_LITERALS = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm')
_ESCAPED = re.compile(r"_x([0-9a-fA-F]{4})_")
_REFERENCE = re.compile(
    r"&(?:(amp|apos|gt|lt|quot)|#(\d{1,7})|#x([\da-fA-F]{1,6}));|<!\[CDATA\[(.*?)(?:]]>|\Z)",
    re.ASCII | re.DOTALL,
)
_ENTITIES = {"amp": "&", "apos": "'", "gt": ">", "lt": "<", "quot": '"'}
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_LONGEST_ID = 300


def xml_text(written: str) -> str:
    """`html.unescape` would change or drop some characters, and a parser would refuse some."""
    if "&" not in written and "<" not in written:
        return written
    return storable(_REFERENCE.sub(_referred_to, written))  # an emoji may be written as two halves


def _referred_to(found: re.Match[str]) -> str:
    name, decimal, hexadecimal, as_written = found.groups()
    if as_written is not None:
        return as_written
    return _ENTITIES[name] if name else chr(int(decimal) if decimal else int(hexadecimal, 16))


def unescaped(text: str) -> str:
    """XML has no control characters, so Excel writes them as `_x000D_`."""
    if "_x" in text:
        text = storable(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), text))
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
    if not math.isfinite(number):
        return None
    # Excel writes a long id as 1.23456789012346E+17. It must equal the same id from JSON.
    return int(digits) if "e" not in (digits := to_text(number)) else number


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
