"""In a text format every cell is text. It becomes a number or a boolean where nothing is lost."""

import math
import re
from collections.abc import Container, Iterator

from ....sdk.values import WHITESPACE, plain_number
from .sheet import Cell, Sheet

_LONGEST_NUMBER = 100
_SPACE = f"[{WHITESPACE}]"

_NUMBER = re.compile(
    r"[-+(]?\$?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4})?(\.\d*)?([eE][-+]?\d+)?%?\)?", re.ASCII
)
"""Text whose meaning a number keeps: no leading zero, date, decimal comma or lost digit."""
_DECIMAL = re.compile(
    rf"-?(?:\d+|\d{{1,3}}(?:(?:(?:\.|{_SPACE})\d{{3}})+(?=,)|(?:,\d{{3}})+(?=\.)))([.,])\d+",
    re.ASCII,
)
"""With its decimal sign, unless it is also `_PERHAPS_THOUSANDS`."""
_PERHAPS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_DECORATIONS = str.maketrans("", "", "$,%")


def adopt_types(sheet: Sheet, delimiter: str, said_to_be_text: Container[tuple[int, int]]) -> None:
    """Markup may say that a cell, given by its row and column, is text."""
    # Where the comma may be the decimal sign, 1.200 is a number only if its column shows which.
    may_have_commas = delimiter == ";"
    with_points: set[int] = set()
    for _, _, column, text in _short_texts(sheet):
        if (decimal := _DECIMAL.fullmatch(text)) and not _PERHAPS_THOUSANDS.fullmatch(text):
            may_have_commas |= decimal[1] == ","
            if decimal[1] == ".":
                with_points.add(column)
    for number, row, column, text in _short_texts(sheet):
        if (value := row[column]) in ("TRUE", "FALSE"):
            value = value == "TRUE"
        elif (value := _number(text)) is None:
            continue
        is_unclear = may_have_commas and column not in with_points
        if (number, column) not in said_to_be_text and not (
            is_unclear and _PERHAPS_THOUSANDS.fullmatch(text)
        ):
            row[column] = value


def _short_texts(sheet: Sheet) -> Iterator[tuple[int, list[Cell], int, str]]:
    for number, row in sheet.rows.items():
        for column, cell in enumerate(row):
            if type(cell) is str and len(cell) <= _LONGEST_NUMBER:
                yield number, row, column, cell.strip(WHITESPACE)


def _number(text: str) -> float | None:
    if not _NUMBER.fullmatch(text):
        return None
    digits = text.translate(_DECORATIONS)
    if digits.startswith("(") and digits.endswith(")"):
        digits = f"-{digits[1:-1]}"
    try:
        number = float(digits) / (100 if "%" in text else 1)
    except ValueError:
        return None
    return plain_number(number) if math.isfinite(number) else None


def looks_like_number(text: str) -> bool:
    trimmed = text.strip(WHITESPACE)
    if len(text) > _LONGEST_NUMBER:
        return False
    return bool(_DECIMAL.fullmatch(trimmed)) or _number(trimmed) is not None
