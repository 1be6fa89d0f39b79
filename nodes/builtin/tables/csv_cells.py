"""What the texts of a CSV file's column stand for.

A text such as 1.200 or 01/02/2030 has a reading in each of two conventions. It takes the one that
the other cells of its column show, or the one that the user names. Otherwise it is refused.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.rows import Cell
from ...sdk.values import to_text
from ...secrets.cutting import cut
from . import dates, numbers
from .columns import Column, ColumnType, cell_of, date_cell

Readings = Mapping[str, int | float]
"""What a text means in each convention that gives it a meaning."""

_MAX_EXACT_DIGITS = 15
_SAMPLE = 100
"""So many different texts show whether a column was meant to hold numbers or dates."""

_CODE = re.compile(r"-?0\d|\+|\d+[eE]\d+\Z")
"""Begins a postcode, a telephone number or a part's number."""
_PERHAPS_CODE = re.compile(r"\d{1,3}([. ]\d{3}){2,}|\(\d+\)|\d+-")
"""Also an IP address, a telephone number or a footnote. Only the rest of its column can tell."""
_PERHAPS_VERSION = re.compile(r"\d+(\.\d+)?")


class Conventions(Struct, frozen=True):
    """What the user has said of the file. Each is empty if they have not."""

    decimal_sign: str = ""
    date_order: str = ""


class Cells:
    def __init__(self, name: str, texts: Sequence[str], lines: Sequence[int]) -> None:
        self.name = name
        self.texts = texts
        self._lines = lines
        self._filled = [text for text in dict.fromkeys(map(str.strip, texts)) if text]

    def has_decimal_commas(self) -> bool:
        has_comma = any("," in text for text in self._filled)
        return has_comma and self._all(numbers.readings) and _shown(self._numbers) == {","}

    def guess_type(
        self, given: Conventions, prefers_point: bool, note: Callable[[str], None]
    ) -> ColumnType:
        """Text, unless nothing would be lost: 00420 and a card's number are no numbers."""
        if not self._filled:
            return "string"
        if all(text.lower() in ("true", "false") for text in self._filled):
            return "boolean"
        try:
            if self._mostly(lambda text: numbers.readings(_amount(text))):
                if any(map(_is_code, self._filled)):
                    return "string"
                self._require_no_loss(self._as_numbers(given.decimal_sign, prefers_point))
                return "number"
            if self._mostly(lambda text: dates.readings(text) or dates.lacks_century(text)):
                self._as_dates(given.date_order)
                return "date"
        except NodeError as error:
            note(f"{error.message}. The column is kept as text.")
        return "string"

    def read(self, column: Column, given: Conventions, prefers_point: bool) -> list[Cell]:
        if column.type == "string":
            return [text or None for text in self.texts]
        if column.type == "number":
            cells: Mapping[str, Cell] = self._as_numbers(given.decimal_sign, prefers_point)
        elif column.type == "date":
            millis = self._as_dates(given.date_order)
            cells = {text: self._made(text, date_cell, millis[text]) for text in self._filled}
        else:
            cells = {text: self._made(text, cell_of, text, column) for text in self._filled}
        return [cells.get(text.strip()) for text in self.texts]

    def _all(self, test: Callable[[str], object]) -> bool:
        return all(map(test, islice(self._filled, _SAMPLE)))

    def _mostly(self, test: Callable[[str], object]) -> bool:
        sample = self._filled[:_SAMPLE]
        return 2 * sum(bool(test(text)) for text in sample) >= len(sample)

    @cached_property
    def _currency(self) -> str:
        """The first number's. A column that mixes dollars and euros holds no plain numbers."""
        return numbers.currencies(self._filled[0])[:1]

    @cached_property
    def _numbers(self) -> dict[str, Readings]:
        amounts = (text.replace(self._currency, "", 1).strip() for text in self._filled)
        return dict(zip(self._filled, map(numbers.readings, amounts), strict=True))

    @cached_property
    def _dates(self) -> dict[str, Readings]:
        return {text: dates.readings(text) for text in self._filled}

    def _as_numbers(self, sign: str, prefers_point: bool) -> dict[str, int | float]:
        def fault(text: str, readings: Readings) -> str:
            if len(readings) > 1:
                either = " or ".join(map(to_text, readings.values()))
                return f"which may be {either}. Name the decimal sign with --decimal-sign"
            if readings:
                return f"which is no number if the decimal sign is {sign!r}"
            return "which is not a number. Correct the cell, or empty it"

        shown = _shown(self._numbers)
        if prefers_point and not shown and not any("," in text for text in self._filled):
            shown = {"."}
        return self._settled(self._numbers, sign, shown, fault)

    def _as_dates(self, order: str) -> dict[str, int | float]:
        def fault(text: str, readings: Readings) -> str:
            if len(readings) > 1:
                either = " or ".join(date_cell(each)[:10] for each in readings.values())
                return f"which may be {either}. Name the order with --date-order dmy or mdy"
            if readings:
                return f"which is no date in the order {order}"
            if dates.lacks_century(text):
                return "whose year is in doubt. Write the year with four digits"
            if numbers.readings(text):
                return "which may be a spreadsheet's count of days. Format the cell as a date"
            return "which is not a date such as 2030-01-31, 31 Jan 2030 or 2030-01-31T12:00:00Z"

        return self._settled(self._dates, order, _shown(self._dates), fault)

    def _settled(
        self,
        found: Mapping[str, Readings],
        named: str,
        shown: set[str],
        fault: Callable[[str, Readings], str],
    ) -> dict[str, int | float]:
        """The one meaning of each text."""
        values: dict[str, int | float] = {}
        for text, readings in found.items():
            allowed = {named} if named else shown or readings.keys()
            meanings = {readings[each] for each in allowed if each in readings}
            if len(meanings) != 1:
                raise self._unfit(text, fault(text, readings))
            values[text] = meanings.pop()
        return values

    def _require_no_loss(self, values: Mapping[str, int | float]) -> None:
        fix = f"For numbers, add --column {self.name}:number"
        first = self._filled[0]
        if self._currency:
            raise self._unfit(first, f"whose {self._currency} a number would lose. {fix}")
        if all(map(_PERHAPS_CODE.fullmatch, values)):
            raise self._unfit(first, f"which may be a code. {fix}")
        if version := _version_among(list(values)):
            raise self._unfit(version, f"which may be a version. {fix}")

    def _made(self, text: str, make: Callable[..., Cell], *arguments: object) -> Cell:
        try:
            return make(*arguments)
        except NodeError as error:
            raise NodeError(f"Line {self._line_of(text)}: {error.message}") from None

    def _unfit(self, text: str, why: str) -> NodeError:
        line = self._line_of(text)
        return NodeError(f"Line {line} has {cut(text, 80)!r} in the column {self.name!r}, {why}")

    def _line_of(self, text: str) -> int:
        return self._lines[[each.strip() for each in self.texts].index(text)]


def _shown(found: Mapping[str, Readings]) -> set[str]:
    """The conventions without which some text would have no meaning."""
    return {next(iter(readings)) for readings in found.values() if len(readings) == 1}


def _version_among(texts: list[str]) -> str | None:
    """Zeros may fill all numbers to as many places, as in prices. Beside 1.2, 1.10 is a version."""
    if not all(map(_PERHAPS_VERSION.fullmatch, texts)):
        return None
    places = {text: text.partition(".")[2] for text in texts if "." in text}
    if len({len(digits) for digits in places.values()}) < 2:
        return None
    padded = (text for text, digits in places.items() if digits.endswith("0") and int(digits))
    return next(padded, None)


def _amount(text: str) -> str:
    return text.replace(numbers.currencies(text)[:1], "", 1).removesuffix("%").strip()


def _is_code(text: str) -> bool:
    """Or has more digits than JavaScript's numbers can tell apart."""
    if _CODE.match(text):
        return True
    if len(text) <= _MAX_EXACT_DIGITS or sum(map(str.isdigit, text)) <= _MAX_EXACT_DIGITS:
        return False
    meanings = numbers.readings(text).values()
    is_exact = any(
        type(each) is float and to_text(each) == text.replace(",", ".") for each in meanings
    )
    return bool(meanings) and not is_exact and "e" not in text.lower()
