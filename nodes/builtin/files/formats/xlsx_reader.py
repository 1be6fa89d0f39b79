"""Reads the values that one sheet of an XLSX file stores."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from xml.etree.ElementTree import Element

from ....sdk.errors import NodeError
from ....sdk.values import MAX_SAFE_INTEGER, plain_number
from .doubts import Warn
from .sheet import (
    Area,
    Cell,
    CellError,
    Selection,
    Sheet,
    column_at,
    is_filled,
    missing_sheet,
    parse_area,
    require_cells,
)
from .xlsx_parts import Parts, local_name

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


def main_part(parts: Parts) -> str | None:
    """None if the zip is something else, such as XLSB or ODS."""
    named = [path for kind, path in parts.related("").values() if kind == "officeDocument"]
    found = (path for path in [*named, "xl/workbook.xml"] if path in parts)
    return next((path for path in found if path.lower().endswith(".xml")), None)


class Workbook:
    def __init__(self, parts: Parts, main: str) -> None:
        self._parts = parts
        related = parts.related(main)
        self._paths = dict(related.values())
        self._sheets: dict[str, str] = {}
        self._counts_from_1904 = False
        for element in parts.elements(main):
            if local_name(element.tag) == "workbookPr":
                self._counts_from_1904 = element.get("date1904") in ("1", "true")
            elif local_name(element.tag) == "sheets":
                for number, sheet in enumerate(element, 1):
                    link = next((to for name, to in sheet.items() if name.endswith("}id")), "")
                    usual = "", f"xl/worksheets/sheet{number}.xml"
                    self._sheets[_unescaped(sheet.get("name", ""))] = related.get(link, usual)[1]
        self.header_formats: dict[int, Format] = {}
        """Once a sheet has been read: by column, the format of each number in its header."""
        self._has_uncalculated = False
        self._stated_area: Area | None = None

    def read(self, selection: Selection, warn: Warn) -> Sheet:
        name = selection.sheet_name or next(iter(self._sheets), "")
        if selection.sheet_name and name not in self._sheets:
            raise missing_sheet(name, list(self._sheets))
        if self._sheets.get(name, "") not in self._parts:
            raise NodeError("The workbook has no sheet that can be read")
        sheet, top = Sheet(name), selection.top
        for number, cells, element in self._rows(name):
            if top is None:
                top = self._stated_area.top if self._stated_area else number
            if number == top:
                self.header_formats = {
                    column: self._format_of(cell)
                    for column, cell in _placed(element)
                    if column < len(cells) and type(cells[column]) in (int, float)
                }
            sheet.rows[number] = cells
        sheet.area = self._stated_area or _area_of(sheet)
        if self._has_uncalculated:
            warn(
                "The workbook has formulas with no stored result, which count as empty cells."
                " Open it in a spreadsheet and save it again."
            )
        if not selection.sheet_name and len(self._sheets) > 1:
            size = sum(sum(map(is_filled, row)) for row in sheet.rows.values())
            others = [*self._sheets][1:]
            sheet.larger_sheet = next((each for each in others if self._exceeds(each, size)), None)
        return sheet

    def _exceeds(self, name: str, size: int) -> bool:
        try:
            for _, cells, _ in self._rows(name):
                if (size := size - sum(map(is_filled, cells))) < 0:
                    return True
        except NodeError:
            pass  # a sheet that nobody asked for need not be readable
        return False

    def _rows(self, name: str) -> Iterator[tuple[int, list[Cell], Element]]:
        number, count = -1, 0
        for element in self._parts.elements(self._sheets[name], "sheetData"):
            namespace, brace, tag = element.tag.rpartition("}")
            if tag == "dimension" and ":" in (stated := element.get("ref", "")):
                area = parse_area(stated)
                is_sound = area and 0 <= area.top <= area.bottom and 0 <= area.left <= area.right
                self._stated_area = area if is_sound else None
            elif tag == "row":
                try:
                    number = int(element.get("r") or number + 2) - 1
                    cells = self._cells(element, namespace + brace)
                except (ValueError, IndexError, OverflowError):
                    raise NodeError(
                        f"The workbook cannot be read: row {number + 1} of {name!r} is damaged"
                    ) from None
                require_cells(count := count + (len(cells) or 1))
                yield number, cells, element

    def _cells(self, row: Element, namespace: str) -> list[Cell]:
        value_tag, formula_tag = f"{namespace}v", f"{namespace}f"
        cells: list[Cell] = []
        value: Cell
        for column, cell in _placed(row):
            kind, text = cell.get("t"), cell.findtext(value_tag)
            if kind == "inlineStr":
                value = _rich_text(cell.find(f"{namespace}is"), namespace)
            elif kind == "str":
                value = _unescaped(text or "")
            elif not text:
                self._has_uncalculated |= cell.find(formula_tag) is not None
                continue
            elif kind == "s":
                value = self._strings[int(text)]
            elif kind is None or kind == "n":
                value = _number(text)
                if self._counts_from_1904 and value is not None and _is_date(self._format_of(cell)):
                    value += DAYS_FROM_1900_TO_1904
            elif kind == "b":
                value = text in ("1", "true", "TRUE")
            else:
                value = _serial_number(text) if kind == "d" else CellError(text)
            if column == len(cells):
                cells.append(value)
            else:
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        return cells

    @cached_property
    def _strings(self) -> list[str]:
        path = self._paths.get("sharedStrings", "xl/sharedStrings.xml")
        return [
            _rich_text(each, each.tag.removesuffix("si"))
            for each in self._parts.elements(path)
            if local_name(each.tag) == "si"
        ]

    @cached_property
    def _formats(self) -> dict[str, Format]:
        """By the number of the style, as a cell writes it."""
        patterns: dict[str | None, str] = {}
        formats: list[Format] = []
        for element in self._parts.elements(self._paths.get("styles", "xl/styles.xml")):
            if local_name(element.tag) == "numFmts":
                patterns = {each.get("numFmtId"): each.get("formatCode", "") for each in element}
            elif local_name(element.tag) == "cellXfs":
                ids = (each.get("numFmtId", "") for each in element)
                formats = [patterns.get(id) or (int(id[:9]) if id.isdecimal() else 0) for id in ids]
        return {str(style): format for style, format in enumerate(formats)}

    def _format_of(self, cell: Element) -> Format:
        return self._formats.get(style, 0) if (style := cell.get("s")) else 0


class _Columns(dict[str, int]):
    """A column's number by its letters, worked out once."""

    def __missing__(self, letters: str) -> int:
        if not re.fullmatch("[A-Z]{1,3}", letters):
            raise ValueError(letters)
        return self.setdefault(letters, column_at(letters))


_COLUMNS = _Columns()


def _placed(row: Element) -> Iterator[tuple[int, Element]]:
    """A cell that does not say where it is follows the one before."""
    column = -1
    for cell in row:
        place = cell.get("r")
        column = _COLUMNS[place.rstrip("0123456789")] if place else column + 1
        yield column, cell


def _area_of(sheet: Sheet) -> Area | None:
    if not (width := max((len(row) for row in sheet.rows.values()), default=0)):
        return None
    left = min(
        next((column for column, cell in enumerate(row) if cell is not None), width)
        for row in sheet.rows.values()
    )
    return Area(min(sheet.rows), left, max(sheet.rows), width - 1)


def _rich_text(element: Element | None, namespace: str) -> str:
    """The text of its runs, without the hints on how to pronounce it."""
    if element is None:
        return ""
    if (text := element.findtext(f"{namespace}t")) is None:
        runs = element.findall(f"{namespace}r")
        text = "".join(run.findtext(f"{namespace}t", "") for run in runs)
    return _unescaped(text)


def _unescaped(text: str) -> str:
    """XML has no control characters, so Excel writes them as `_x000D_`."""
    if "_x" in text:
        text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n")


def _number(text: str) -> float | None:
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


def _serial_number(text: str) -> float:
    has_day = "-" in text[:5]
    moment = datetime.fromisoformat(text if has_day else f"{_DAY_ZERO.date()}T{text.lstrip('T')}")
    moment = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    return plain_number((moment - _DAY_ZERO) / timedelta(days=1))


def _is_date(format: Format) -> bool:
    """A time of day and a duration are not: they are the same number in both date systems."""
    if isinstance(format, int):
        return format in _DATE_FORMATS
    codes = set(_LITERALS.sub("", format.lower()))
    return bool(codes & {"y", "d"}) or ("m" in codes and not codes & {"h", "s", "["})
