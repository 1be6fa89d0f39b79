"""Reads the values that one sheet of an XLSX file stores.

Building a tree of a sheet's XML takes several times as long as all the rest, and a parser refuses
the control characters that some programs write. So its rows, cells and texts are found by patterns.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import NamedTuple

from ....sdk.errors import NodeError
from ..limits import require_cells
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
)
from .xlsx_parts import Parts, local_name
from .xlsx_values import (
    DAYS_FROM_1900_TO_1904,
    Format,
    is_date,
    number_in,
    serial_number,
    unescaped,
    xml_text,
)

_ROW_OR_CELL = re.compile(
    r"""
    <(?: c (?:[ ]r="(?P<column>[A-Z]{1,3})\d*+")?+ (?P<attributes>(?:[\s/][^<>]*+)?) >
           (?: (?<=/>)
             | (?:<f(?:\s[^<>]*+)?>(?:(?<=/>)|[^<]*+</f>))?+
               (?:<v[^<>]*+>|<is><t[^<>]*+>) (?P<value>[^<]++) (?:</v>|</t></is>) </c>
             | (?P<content>.*?) (?:</c>|\Z) )
       | (?P<row>row) (?:[ ]r="(?P<number>\d{1,9})")?+ (?P<row_attributes>(?:\s[^<>]*+)?) (?<!/)>
           (?: (?=\s*+<c[ ]r="[A-Z]{1,3}(?P<number_in_cell>\d{1,9})") )? )
    """,
    re.VERBOSE | re.DOTALL,
)
_STRING = re.compile(
    r"<si\s*(?:/>|>(?:<t(?:\s[^<>]*+)?>([^<]*+)</t></si>|(.*?)(?:</si>|\Z)))", re.DOTALL
)
_DIMENSION = re.compile(r'<dimension\s+ref="(\w+:\w+)"')
_ATTRIBUTE = re.compile(r"""\s([rst])\s*=\s*["'](\w*)""")
_CDATA = r"<!\[CDATA\[.*?(?:]]>|\Z)"
_INSIDE = re.compile(
    rf"<rPh\b.*?(?:</rPh>|\Z)|<([tv])(?:\s[^<>]*+)?(?<!/)>((?:[^<]++|{_CDATA})*+)", re.DOTALL
)
"""A run of text, or a value. The hints on how to pronounce a text are passed over."""


class _Attributes(NamedTuple):
    """Of a row or a cell."""

    kind: str
    style: str
    place: str
    """If it does not come first, as it nearly always does."""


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
        for element in parts.tree(main):
            if local_name(element.tag) == "workbookPr":
                self._counts_from_1904 = element.get("date1904") in ("1", "true")
            elif local_name(element.tag) == "sheets":
                for number, sheet in enumerate(element, 1):
                    link = next((to for name, to in sheet.items() if name.endswith("}id")), "")
                    usual = "", f"xl/worksheets/sheet{number}.xml"
                    self._sheets[unescaped(sheet.get("name", ""))] = related.get(link, usual)[1]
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
        for number, cells, styles in self._rows(name):
            if top is None:
                top = self._stated_area.top if self._stated_area else number
            if number == top:
                self.header_formats = {
                    column: self._formats.get(style, 0) for column, style in styles.items()
                }
            if earlier := sheet.rows.get(number):  # some programs write a row in several parts
                cells = [old if new is None else new for old, new in zip_longest(earlier, cells)]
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

    def _rows(self, name: str) -> Iterator[tuple[int, list[Cell], dict[int, str]]]:
        """Each row's number, its cells, and the styles of those that are numbers."""
        number, count, column = -1, 0, -1
        cells: list[Cell] | None = None
        styles: dict[int, str] = {}
        value: Cell
        try:
            for found in self._rows_and_cells(name):
                letters, attributes, text, content, is_row, place, row_attributes, in_cell = found
                if is_row:
                    if cells is not None:
                        yield number, cells, styles
                        require_cells("The sheet", count := count + (len(cells) or 1))
                    place = in_cell or place or _attributes(row_attributes).place
                    number = int(place or number + 2) - 1
                    cells, styles, column = [], {}, -1
                    continue
                kind, style, place = _attributes(attributes)
                # A cell that does not say where it is follows the one before.
                column = _COLUMNS[letters or place] if letters or place else column + 1
                if content:
                    text = self._text_in(content, kind)
                elif "&" in text:
                    text = xml_text(text)

                if kind == "str" or kind == "inlineStr":
                    value = unescaped(text) if "_x" in text or "\r" in text else text
                elif not text:
                    continue
                elif kind == "s":
                    value = self._strings[int(text)]
                elif kind == "n":
                    value, styles[column] = number_in(text), style
                    if self._counts_from_1904 and value is not None:
                        value += DAYS_FROM_1900_TO_1904 * is_date(self._formats.get(style, 0))
                elif kind == "b":
                    value = text in ("1", "true", "TRUE")
                elif kind == "d":
                    value, styles[column] = serial_number(text), style
                else:
                    value = CellError(text)

                if cells is None:
                    raise ValueError("a cell outside any row")
                if column == len(cells):
                    cells.append(value)
                else:
                    cells += [None] * (column + 1 - len(cells))
                    cells[column] = value
        except (ValueError, IndexError, OverflowError):
            raise NodeError(
                f"The workbook cannot be read: row {number + 1} of {name!r} is damaged"
            ) from None
        if cells is not None:
            yield number, cells, styles

    def _rows_and_cells(self, name: str) -> Iterator[tuple[str, ...]]:
        has_begun = has_ended = False
        for text in self._parts.runs_of("row", self._sheets[name]):
            if not has_begun:
                head, has_begun, text = text.partition("<sheetData")
                area = (stated := _DIMENSION.search(head)) and parse_area(stated[1])
                if area and 0 <= area.top <= area.bottom and 0 <= area.left <= area.right:
                    self._stated_area = area
            # The rest is still read, so that the checksum is compared.
            if not has_ended:
                text, has_ended, _ = text.partition("</sheetData>")
                yield from _ROW_OR_CELL.findall(text)

    def _text_in(self, content: str, kind: str) -> str:
        if kind == "inlineStr":
            return _text_of("t", content)
        text = _text_of("v", content)
        self._has_uncalculated |= not text and kind != "str" and "<f" in content
        return text

    @cached_property
    def _strings(self) -> list[str]:
        path = self._paths.get("sharedStrings", "xl/sharedStrings.xml")
        return [
            unescaped(_text_of("t", content) if content else xml_text(plain))
            for text in self._parts.runs_of("si", path)
            for plain, content in _STRING.findall(text)
        ]

    @cached_property
    def _formats(self) -> dict[str, Format]:
        """By the number of the style, as a cell writes it."""
        patterns: dict[str | None, str] = {}
        formats: list[Format] = []
        for element in self._parts.tree(self._paths.get("styles", "xl/styles.xml")):
            if local_name(element.tag) == "numFmts":
                patterns = {each.get("numFmtId"): each.get("formatCode", "") for each in element}
            elif local_name(element.tag) == "cellXfs":
                ids = (each.get("numFmtId", "") for each in element)
                formats = [patterns.get(id) or (int(id[:9]) if id.isdecimal() else 0) for id in ids]
        return {str(style): format for style, format in enumerate(formats)}


class _Columns(dict[str, int]):
    """A column's number by its letters, worked out once."""

    def __missing__(self, place: str) -> int:
        if not (found := re.fullmatch(r"([A-Z]{1,3})\d*", place)):
            raise ValueError(place)
        return self.setdefault(found[1], column_at(found[1]))


_COLUMNS = _Columns()


@lru_cache(1024)
def _attributes(text: str) -> _Attributes:
    found = dict(_ATTRIBUTE.findall(text))
    return _Attributes(found.get("t") or "n", found.get("s", ""), found.get("r", ""))


def _text_of(name: str, content: str) -> str:
    """Of all the elements with that name."""
    return "".join([xml_text(text) for each, text in _INSIDE.findall(content) if each == name])


def _area_of(sheet: Sheet) -> Area | None:
    if not (width := max((len(row) for row in sheet.rows.values()), default=0)):
        return None
    left = min(
        next((column for column, cell in enumerate(row) if cell is not None), width)
        for row in sheet.rows.values()
    )
    return Area(min(sheet.rows), left, max(sheet.rows), width - 1)
