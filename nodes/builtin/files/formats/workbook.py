"""Workbooks and other tables that are read as a sheet. The bytes tell the format.

XLSX is read and written here, in pieces. XLS, ODS, and tables in HTML or RTF are left to SheetJS,
in the sandbox. Delimited text is split by `csv.py`. From there on, each is a sheet like any other.
"""

import io
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from xml.parsers import expat

from msgspec import Struct, convert, structs

from ....sandbox import call_trusted
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.threads import in_thread
from ....sdk.values import MAX_SAFE_INTEGER, JsonObject, Value, stringify
from ..limits import MAX_PARSED_BYTES, require_cells
from . import archive, doubts
from .cell_types import adopt_types
from .csv import Dialect, read_rows
from .delimiters import guess_delimiter
from .doubts import Warn
from .sheet import (
    Area,
    Selection,
    Sheet,
    area_to_read,
    headings_of,
    missing_sheet,
    take_lists,
    take_records,
)
from .sheet_doubts import check_sheet
from .text import decode, to_base64
from .xlsx_parts import Parts
from .xlsx_reader import Workbook, main_part
from .xlsx_values import Format
from .xlsx_writer import write_xlsx

SCRIPT = Path(__file__).with_suffix(".js")

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

_NOT_TEXT = re.compile(r"\A%PDF-|[\x01-\x08\x0e-\x19]|\x1a.", re.DOTALL)
_OTHER_TEXT_FORMAT = re.compile(r"\s*<|\{\\rtf|ID;P[^\n]*\n[A-Z];|TABLE\r?\n0,1|socialcalc:")
"""HTML or XML, RTF, SYLK, DIF and SocialCalc."""

_LONGEST_PLAIN_NUMBER = 11
"""With no format, a sheet shows a longer number in short."""

_MAX_SHAPES = {"xls": (65_536, 256), "xlsx": (1_048_576, 16_384), "ods": (1_048_576, 16_384)}
"""The rows and columns that a format can hold."""


class Table(Struct, frozen=True, rename="camel"):
    columns: list[str]
    records: list[JsonObject]
    has_header: bool

    @property
    def height(self) -> int:
        return len(self.records) + self.has_header

    def rows(self) -> Iterator[Iterable[Value]]:
        if self.columns:
            yield from [self.columns] if self.has_header else []
            yield from (map(record.get, self.columns) for record in self.records)


class _ForSheetJs(Struct, frozen=True):
    type: str
    """What `content` is: `array` (bytes in base64) or `string` (text)."""
    content: str


async def read_workbook(context: Context, data: bytes, selection: Selection) -> Iterator[Any]:
    """Each row by its column names, or, with no header, as a list. Go through them in a thread."""
    warn = context.console.append
    source, header_formats = await in_thread(_open, data, selection, warn)
    if isinstance(source, Sheet):
        sheet = source
        if selection.has_header:
            await _format_headings(context, sheet, selection, header_formats)
    else:
        wanted = selection.sheet_name, selection.top, selection.as_text
        found = await call_trusted(context, SCRIPT, "readSheet", source, *wanted)
        if "sheet" not in found:
            raise missing_sheet(selection.sheet_name, found["names"])
        sheet = await in_thread(_from_sheetjs, found)
    return _rows(sheet, selection, warn)


def _open(
    data: bytes, selection: Selection, warn: Warn
) -> tuple[Sheet | _ForSheetJs, dict[int, Format]]:
    if data.startswith(_ZIP):
        with archive.open_zip(io.BytesIO(data), MAX_PARSED_BYTES) as zipped:
            if main := main_part(parts := Parts(zipped)):
                book = Workbook(parts, main)
                return book.read(selection, warn), book.header_formats
        # SheetJS would expand whatever it is given, whatever sizes and checksums the zip states.
        for member in archive.read_zip([data]):
            if member.name == "content.xml":
                _require_few_repeats(member.pieces)
            all(member.pieces)
    if data.startswith((_ZIP, _COMPOUND_FILE)):
        return _ForSheetJs("array", to_base64(data)), {}
    if _NOT_TEXT.search(text := decode(data), 0, 1024):
        raise NodeError("The file is neither a workbook nor a table in text")
    if _OTHER_TEXT_FORMAT.match(text):
        return _ForSheetJs("string", text), {}
    return _delimited(text, selection, warn), {}


def _delimited(text: str, selection: Selection, warn: Warn) -> Sheet:
    sheet, delimiter, width = Sheet("Sheet1"), guess_delimiter(text), 0
    if selection.sheet_name not in ("", sheet.name):
        raise missing_sheet(selection.sheet_name, [sheet.name])
    found = read_rows(text, Dialect(delimiter, relaxed_quotes=True, is_ragged=True), warn)
    for number, (_, row) in enumerate(found):
        is_blank = len(row) == 1 and row[0].isspace()
        sheet.rows[number] = [] if is_blank else [cell or None for cell in row]
        width = max(width, len(sheet.rows[number]))
    # Empty cells and lines count, as they do when a spreadsheet opens the text.
    sheet.area = Area(0, 0, len(sheet.rows) - 1, width - 1) if width else None
    if not selection.as_text:
        header = enumerate(sheet.rows.get(selection.top or 0, ()))
        sheet.headings = {column: cell for column, cell in header if isinstance(cell, str)}
        adopt_types(sheet, delimiter, ())
    return sheet


def _from_sheetjs(found: JsonObject) -> Sheet:
    sheet = convert(found["sheet"], Sheet, str_keys=True)
    if (texts := found.get("texts")) is not None:
        adopt_types(sheet, "", {(row, column) for row, column in texts})
    return sheet


async def _format_headings(
    context: Context, sheet: Sheet, selection: Selection, formats: dict[int, Format]
) -> None:
    """A heading that is a date or a percentage names its column as the sheet shows it."""
    header = sheet.rows.get(selection.within(sheet.area).top, []) if sheet.area else []
    numbers = {
        column: (header[column], format)
        for column, format in formats.items()
        if column < len(header) and not _needs_no_formatting(header[column], format)
    }
    if numbers:
        shown = await call_trusted(context, SCRIPT, "asShown", [*numbers.values()])
        sheet.headings = dict(zip(numbers, shown, strict=True))


def _needs_no_formatting(number: Value, format: Format) -> bool:
    if type(number) is not int:
        return False
    is_short = len(str(number)) <= _LONGEST_PLAIN_NUMBER
    return abs(number) > MAX_SAFE_INTEGER or (is_short and format in (0, "General"))


def _rows(sheet: Sheet, selection: Selection, warn: Warn) -> Iterator[Any]:
    if sheet.larger_sheet is not None:
        warn(
            f"The first sheet, {stringify(sheet.name)}, was read, but"
            f" {stringify(sheet.larger_sheet)} holds more. Set the option Sheet Name."
        )
    if sheet.area is None:
        return
    area = area_to_read(sheet, sheet.area, selection)
    check_sheet(sheet, area, selection, warn)
    if not selection.has_header:
        yield from take_lists(sheet, area, selection.keeps_empty_cells)
        return
    record = None
    for record in take_records(sheet, area, selection.keeps_empty_cells):
        yield record
    if record:
        names = [name for name in headings_of(sheet, area) if name]
        doubts.check_names(names, "a number is added to the later ones", warn)
        doubts.check_last_row(list(record.values()), warn)


def _require_few_repeats(content: Iterable[bytes]) -> None:
    """In ODS, a few bytes can say that a row or a cell is repeated millions of times."""
    cells = height = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cells, height
        if tag == "table:table-row":
            height = abs(int(attributes.get("table:number-rows-repeated", 1)))
        elif tag == "table:table-cell" and "office:value-type" in attributes:
            cells += height * abs(int(attributes.get("table:number-columns-repeated", 1)))
        require_cells("The workbook", cells)

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    try:
        for piece in chain(content, [b""]):
            parser.Parse(piece, not piece)
    except (expat.ExpatError, ValueError) as error:
        raise NodeError(f"The workbook is damaged: {error}") from None


async def write_workbook(
    context: Context, table: Table, kind: str, sheet_name: str, compressed: bool
) -> Iterable[bytes]:
    """Go through the pieces in a thread."""
    if kind in _MAX_SHAPES:
        height, width = _MAX_SHAPES[kind]
        if table.height > height or len(table.columns) > width:
            raise NodeError(f"A sheet in {kind} holds at most {height:,} rows of {width:,} cells")
    if kind == "xlsx":
        return write_xlsx(table.rows(), table.height, len(table.columns), sheet_name, compressed)
    table = await in_thread(_with_long_numbers_as_text, table)
    written = await call_trusted(context, SCRIPT, "writeTable", table, kind, sheet_name, compressed)
    return [await in_thread(b64decode, written)]


def _with_long_numbers_as_text(table: Table) -> Table:
    """A spreadsheet's numbers are JavaScript's, so only a text cell keeps every digit of an id."""

    def kept(value: Value) -> Value:
        return str(value) if type(value) is int and abs(value) > MAX_SAFE_INTEGER else value

    records = [{name: kept(value) for name, value in each.items()} for each in table.records]
    return structs.replace(table, records=records)
