"""What became of rows that were sent to Google Sheets, and that may or may not have been written.

The node appends by writing at the first row that it has found free. Sending that again is harmless
only while nobody else has taken the row, so the sheet is read first.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from ..sdk.values import Value, is_number, to_text

_VALUES = re.compile(r".+/v4/spreadsheets/[^/]+/values/")
_WHOLE_ROWS = re.compile(r"(?P<sheet>.+)!(?P<first>\d+):\d+")
_PLAIN_TEXT = re.compile(r"(?!(?i:true|false)$)[^\W\d_][^\n]*")
"""What Google gives back as it was written, unlike a number, a date or a formula."""

Row = Sequence[Value]


class _Values(Struct):
    values: list[list[Value]] = []
    range: str = ""


class WrittenRows(Struct, frozen=True):
    sheet_url: str
    """Where the whole sheet is read."""
    first: int
    """Counted from 0."""
    rows: Sequence[Row]

    @staticmethod
    def may_be_sent_to(method: str, url: str) -> bool:
        return method == "PUT" and _VALUES.match(url) is not None

    @classmethod
    def of(cls, url: str, body: bytes) -> "WrittenRows | None":
        """None for any other request."""
        if values := _VALUES.match(url):
            with suppress(msgspec.DecodeError):
                written = msgspec.json.decode(body, type=_Values)
                if named := _WHOLE_ROWS.fullmatch(written.range):
                    sheet = quote("'" + named["sheet"].replace("'", "''") + "'", safe="")
                    address = f"{values[0]}{sheet}?valueRenderOption=FORMULA"
                    return cls(address, int(named["first"]) - 1, written.values)
        return None

    def fate(self, reply: bytes) -> Literal["in place", "moved", "not arrived", "unknown"]:
        """From the sheet as it is now. "in place" is for rows that are there, or free."""
        try:
            later = msgspec.json.decode(reply, type=_Values).values[self.first :]
        except msgspec.DecodeError:
            return "unknown"
        pairs = list(zip(self.rows, later, strict=False))
        if all(not any(map(to_text, found)) or _holds(found, row) for row, found in pairs):
            return "in place"
        texts = [[cell if _is_plain(cell) else "" for cell in row] for row in self.rows]
        if not all(map(any, texts)):
            return "unknown"
        present = [any(_holds(found, row) for found in later) for row in texts]
        if not any(present):
            return "not arrived"
        is_whole = all(any(_holds(found, row) for found in later) for row in self.rows)
        return "moved" if is_whole else "unknown"


def _is_plain(cell: Value) -> bool:
    return isinstance(cell, str) and _PLAIN_TEXT.fullmatch(cell) is not None


def _holds(found: Row, row: Row) -> bool:
    """Whether it has every cell that the row gives. Google leaves out empty ones at the end."""
    given = [
        (cell, there)
        for cell, there in zip_longest(row, found, fillvalue="")
        if cell not in (None, "")
    ]
    differing = [(cell, there) for cell, there in given if to_text(cell) != to_text(there)]
    # Google reads text such as a date or `$5` as a number, so only the other cells can tell.
    are_converted = all(is_number(there) and _may_be_converted(cell) for cell, there in differing)
    return not differing or (are_converted and len(differing) < len(given))


def _may_be_converted(cell: Value) -> bool:
    return isinstance(cell, str) and not _is_plain(cell) and not cell.isdecimal()
