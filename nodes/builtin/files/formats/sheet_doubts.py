"""Warns of what in a sheet may not become the items that its author meant."""

import re

from ....sdk.values import stringify
from ....secrets.cutting import cut
from .cell_types import looks_like_number
from .doubts import Warn
from .sheet import Area, CellError, Selection, Sheet, column_name, is_filled

_TITLE_ROWS = 20
"""So many rows are searched for a better header than the first."""
_EXCERPT = 40
_MAX_SETTLED = 1000
_LONG_DIGITS = re.compile(r"-?\d{16,}")


def check_sheet(sheet: Sheet, area: Area, selection: Selection, warn: Warn) -> None:
    first_numbers: dict[int, int] = {}
    first_texts: dict[int, int] = {}
    """Both give a row for a column."""
    filled: dict[int, None] = {}
    errors, first_error = 0, ""
    settled: set[tuple[type, ...]] = set()
    """A row with cells of just these types can show nothing new."""
    for number, row in sheet.rows.items():
        if (kinds := tuple(map(type, row))) in settled or not area.top <= number <= area.bottom:
            continue
        is_data = selection.has_header and number > area.top
        is_settled = is_data or not selection.has_header
        for column, cell in enumerate(row[area.left : area.right + 1], area.left):
            if isinstance(cell, CellError):
                errors, is_settled = errors + 1, False
                first_error = first_error or f"{_place(number, column)} holds {cell.error}"
            if not is_data or cell is None:
                continue
            if cell != "":
                filled[column] = None
            firsts = first_texts if type(cell) is str else first_numbers
            if type(cell) in (str, int, float) and column not in firsts:
                if cell == "" or _LONG_DIGITS.fullmatch(str(cell)):
                    is_settled = False
                else:
                    firsts[column] = number
        if is_settled and len(settled) < _MAX_SETTLED:
            settled.add(kinds)

    header = sheet.rows.get(area.top, [])
    unnamed = [at for at in filled if at >= len(header) or not is_filled(header[at])]
    if unnamed:
        warn(_unnamed_column(sheet, area.top, unnamed[0]))
    else:
        for column, number in sorted(first_texts.items()):
            text, is_mixed = str(sheet.rows[number][column]), column in first_numbers
            if is_mixed or (not selection.as_text and looks_like_number(text)):
                why = "others in its column are numbers" if is_mixed else "it looks like a number"
                shown = stringify(text if len(text) <= _EXCERPT else f"{cut(text, _EXCERPT)}…")
                warn(f"{_place(number, column)} is the text {shown}, though {why}.")
                break
    if errors:
        more = f" The range has {errors:,} such cells." if errors > 1 else ""
        warn(f"{first_error}, and counts as empty.{more}")


def _place(number: int, column: int) -> str:
    return f"Cell {column_name(column)}{number + 1}"


def _unnamed_column(sheet: Sheet, top: int, column: int) -> str:
    def width(number: int) -> int:
        return sum(map(is_filled, sheet.rows.get(number, ())))

    header = max(range(top, top + _TITLE_ROWS), key=width)
    fix = f" If the header is row {header + 1}, set the option Range to {header}."
    return (
        f"Column {column_name(column)} has no name in row {top + 1}, which was read as the header."
        + (fix if header != top else "")
    )
