"""A sheet of a workbook in any format, and the rows that a node reads from it."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ....sdk.errors import NodeError
from ....sdk.parameters import Options
from ....sdk.paths import js_key_order
from ....sdk.values import JsonObject, to_number
from ..limits import MAX_CELLS, require_cells

_A1 = re.compile(r"([A-Z]{0,7})(\d{0,15})(?::([A-Z]{0,7})(\d{0,15}))?", re.ASCII)


class CellError(Struct, frozen=True):
    """What a cell holds when its formula has failed."""

    error: str
    """Such as `#DIV/0!`."""


Cell = str | int | float | bool | CellError | None


class Area(Struct, frozen=True, array_like=True):
    """Rows and columns count from 0. Both ends belong to it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def size(self) -> int:
        return max(self.bottom - self.top + 1, 0) * max(self.right - self.left + 1, 0)


class Sheet(Struct, rename="camel"):
    name: str
    rows: dict[int, list[Cell]] = {}
    """By number. Each begins at the first column, and may end early."""
    area: Area | None = None
    """What the file says is in use."""
    headings: dict[int, str] = {}
    """By column: how the sheet shows those cells of the header that are not text."""
    larger_sheet: str | None = None
    """If no sheet was asked for, one that holds more than this."""


class Selection(Options, frozen=True):
    """Those of a node's options that say what is read of a sheet."""

    sheet_name: str = ""
    range: str = ""
    """Empty, a number of rows to skip, or in A1 notation."""
    has_header: bool = field(default=True, name="headerRow")
    keeps_empty_cells: bool = field(default=False, name="includeEmptyCells")
    as_text: bool = field(default=False, name="rawData")
    """Whether cells in a text format stay text even if they look like numbers."""

    @property
    def top(self) -> int | None:
        """The first row that is read, unless that is the sheet's own first."""
        return self.within(Area(0, 0, 0, 0)).top if self.range else None

    def within(self, whole: Area) -> Area:
        if not self.range:
            return whole
        if abs(skipped := to_number(self.range)) < 2**53:
            return Area(max(int(skipped), 0), whole.left, whole.bottom, whole.right)
        if not (area := parse_area(self.range.upper())):
            raise NodeError(f'The range "{self.range}" is neither a row number nor like A1:C10')
        return Area(
            max(area.top, 0),
            max(area.left, 0),
            whole.bottom if area.bottom < 0 else area.bottom,
            whole.right if area.right < 0 else area.right,
        )


def parse_area(text: str) -> Area | None:
    """A side that the text leaves out, as `A:C` does, is -1."""
    if not (found := _A1.fullmatch(text)):
        return None
    left, top, right, bottom = found.groups() if ":" in text else found.groups()[:2] * 2
    return Area(int(top or 0) - 1, column_at(left), int(bottom or 0) - 1, column_at(right))


def column_at(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("@")
    return number - 1


def column_name(column: int) -> str:
    before, last = divmod(column, 26)
    return (column_name(before - 1) if before else "") + chr(ord("A") + last)


def missing_sheet(wanted: str, names: list[str]) -> NodeError:
    return NodeError(f'The workbook has no sheet "{wanted}". It has: {", ".join(names)}')


def is_filled(cell: Cell) -> bool:
    return cell is not None and cell != ""


def area_to_read(sheet: Sheet, whole: Area, selection: Selection) -> Area:
    area = selection.within(whole)
    if area.size > MAX_CELLS:
        # Formatting alone can stretch a sheet to its last row or column.
        bottom = min(area.bottom, max(sheet.rows, default=-1))
        right = min(area.right, max(map(len, sheet.rows.values()), default=0) - 1)
        area = Area(area.top, area.left, bottom, right)
    require_cells("The sheet", area.size)
    return area


def headings_of(sheet: Sheet, area: Area) -> list[str | None]:
    """One for each column, or None where the header has no cell."""
    cells = sheet.rows.get(area.top, [])[area.left : area.right + 1]
    shown = [
        sheet.headings.get(column) or _shown(cell) for column, cell in enumerate(cells, area.left)
    ]
    return shown + [None] * (area.right + 1 - area.left - len(cells))


def _shown(cell: Cell) -> str | None:
    if isinstance(cell, CellError):
        return cell.error
    return cell if cell is None or isinstance(cell, str) else str(cell).upper()


def take_records(sheet: Sheet, area: Area, keeps_empty_cells: bool) -> Iterator[JsonObject]:
    """Each row below the header that has a value. The rows leave the sheet, to free memory."""
    names = _unique(headings_of(sheet, area))
    is_in_order = [*js_key_order(dict.fromkeys(names))] == names
    blank = dict.fromkeys(names, "") if keeps_empty_cells else {}
    for number in range(area.top + 1, area.bottom + 1 if names else 0):
        if row := sheet.rows.pop(number, None):
            record: JsonObject = {
                name: cell
                for name, cell in zip(names, row[area.left :] if area.left else row, strict=False)
                if cell is not None and type(cell) is not CellError
            }
            if record:
                record = blank | record if blank else record
                yield record if is_in_order else js_key_order(record)


def take_lists(sheet: Sheet, area: Area, keeps_empty_cells: bool) -> Iterator[list[Any]]:
    """Every row, even an empty one."""
    width, blank = area.right + 1 - area.left, "" if keeps_empty_cells else None
    for number in range(area.top, area.bottom + 1 if width > 0 else 0):
        row = sheet.rows.pop(number, [])[area.left : area.right + 1]
        cells = [blank if cell is None or type(cell) is CellError else cell for cell in row]
        if keeps_empty_cells:
            cells += [""] * (width - len(cells))
        while cells and cells[-1] is None:
            cells.pop()
        yield cells


def _unique(headings: list[str | None]) -> list[str]:
    """A name that has been used gets `_1`, `_2` and so on."""
    uses: dict[str, int] = {}
    for heading in headings:
        name = stem = "__EMPTY" if heading is None else heading
        while name in uses:
            uses[stem] += 1
            name = f"{stem}_{uses[stem]}"
        uses[name] = 0
    return list(uses)
