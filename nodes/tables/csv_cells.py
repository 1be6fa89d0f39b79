"""What the texts of a CSV file's column stand for."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from ..errors import NodeError
from ..values import to_number, to_text
from .columns import Cell, Column, ColumnType, cell_of, date_cell

_MAX_EXACT_DIGITS = 15

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(?P<places>\.\d+)?", re.ASCII)
_PERHAPS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII)


class Cells:
    def __init__(self, delimiter: str) -> None:
        # Spreadsheets part cells with semicolons where the comma is the decimal sign.
        self._has_decimal_comma = delimiter == ";"

    def type_of(self, texts: Iterable[str]) -> ColumnType:
        """Text, unless nothing would be lost: 00420 and a card's number are no numbers."""
        filled = set(texts) - {""}
        if not filled:
            return "string"
        if all(text.lower() in ("true", "false") for text in filled):
            return "boolean"
        if not any(map(self._is_ambiguous, filled)) and _are_numbers(map(self._pointed, filled)):
            return "number"
        return "date" if all(_millis(text) is not None for text in filled) else "string"

    def cell(self, text: str, column: Column) -> Cell:
        if column.type == "string":
            return text
        if not (text := text.strip()):
            return None
        if column.type == "number":
            return cell_of(self._number(text, column), column)
        if column.type == "boolean":
            return cell_of(text, column)
        if (millis := _millis(text)) is None:
            raise _unfit(column, "a date such as 2030-01-31 or 2030-01-31T12:00:00Z", text)
        return date_cell(millis)

    def _number(self, text: str, column: Column) -> float:
        if self._is_ambiguous(text):
            raise _unfit(column, "a number whose sign cannot be one for thousands", text)
        if not _NUMBER.fullmatch(pointed := self._pointed(text)):
            raise _unfit(column, "a number", text)
        if pointed.lstrip("+-").isdigit() and abs(float(pointed)) >= 2**53:
            raise _unfit(column, f"a number of at most {_MAX_EXACT_DIGITS} digits", text)
        return float(pointed)

    def _is_ambiguous(self, text: str) -> bool:
        return self._has_decimal_comma and _PERHAPS_THOUSANDS.fullmatch(text) is not None

    def _pointed(self, text: str) -> str:
        return text.replace(",", ".") if self._has_decimal_comma else text


def _are_numbers(texts: Iterable[str]) -> bool:
    """Zeros may fill all to as many places, as in prices. Beside 1.2, 1.10 is a version."""
    places: set[int] = set()
    is_padded = False
    for text in texts:
        decimal = _DECIMAL.fullmatch(text) if len(text) <= _MAX_EXACT_DIGITS else None
        is_exact = text[-1].isdigit() and to_text(to_number(text)) == text
        if not (decimal or (is_exact and "." in text)):
            return False
        is_padded |= not is_exact and not text.endswith(".0")
        if decimal and decimal["places"]:
            places.add(len(decimal["places"]))
    return not is_padded or len(places) <= 1


def _millis(text: str) -> int | None:
    """Only ISO's form: 01/02/2030 could be either of two days."""
    try:
        moment = datetime.fromisoformat(text if _ISO.fullmatch(text) else "")
    except ValueError:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _unfit(column: Column, wanted: str, text: str) -> NodeError:
    return NodeError(f"The column {column.name!r} needs {wanted}, and has {text[:80]!r}")
