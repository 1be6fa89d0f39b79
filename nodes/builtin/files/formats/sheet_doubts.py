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
_LONG_DIGITS = re.compile(r"-?\d{16,}")


def check_sheet(sheet: Sheet, area: Area, selection: Selection, warn: Warn) -> None:
    first_numbers: dict[int, int] = {}
    first_texts: dict[int, int] = {}
    """Both give a row for a column."""
    filled: dict[int, None] = {}
    errors, first_error = 0, ""
    for number, row in sheet.rows.items():
        if not area.top <= number <= area.bottom:
            continue
        is_data = selection.has_header and number > area.top
        for column, cell in enumerate(row[area.left : area.right + 1], area.left):
            kind = type(cell)
            if kind is str:
                if column in first_texts or not cell:
                    continue
                if is_data and not _LONG_DIGITS.fullmatch(str(cell)):
                    first_texts[column] = number
            elif kind is int or kind is float:
                if column in first_numbers:
                    continue
                if is_data and not (kind is int and _LONG_DIGITS.fullmatch(str(cell))):
                    first_numbers[column] = number
            elif isinstance(cell, CellError):
                errors += 1
                first_error = first_error or f"{_place(number, column)} holds {cell.error}"
            if is_data and cell is not None:
                filled[column] = None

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
