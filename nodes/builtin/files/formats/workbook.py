"""XLSX, XLS, ODS, and tables in HTML or RTF. SheetJS reads and writes them in the sandbox.

A node that expects a workbook also takes delimited text. That is split by `csv.py`, and from there
on it is a sheet like any other.
"""

import asyncio
import io
import re
import zipfile
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

from msgspec import Struct, structs, to_builtins

from ....sandbox import call_trusted
from ....sdk.context import Context
from ....sdk.errors import NodeError
from ....sdk.values import MAX_SAFE_INTEGER, JsonObject, Value, is_array, is_object
from ..limits import MAX_CELLS, MAX_PARSED_BYTES
from . import doubts
from .archive import read_zip, unpack
from .csv import Dialect, read_rows
from .delimiters import guess_delimiter
from .doubts import Warn
from .text import decode, to_base64

SCRIPT = Path(__file__).with_suffix(".js")

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

_NOT_TEXT = re.compile(r"\A%PDF-|[\x01-\x08\x0e-\x19]|\x1a.", re.DOTALL)
_OTHER_TEXT_FORMAT = re.compile(r"\s*<|\{\\rtf|ID;P[^\n]*\n[A-Z];|TABLE\r?\n0,1|socialcalc:")
"""HTML or XML, RTF, SYLK, DIF and SocialCalc."""

_LONG_DIGITS = re.compile(rb"<v>-?\d{16,300}</v>")
_LONG_NUMBER_CELL = re.compile(
    rb'<c((?: (?!t=)\w+="\w*")*+)(?: t="n")?((?: (?!t=)\w+="\w*")*+)>'
    rb"<v>(-?\d{16,300})</v>"
)
_DIGITS_MARK = "\ufdd0"
"""Begins a whole number that crosses JavaScript as text. Unicode keeps it for such private use."""

_UNCALCULATED = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*+><f[^<>]*+>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>'
)

_MAX_SHAPES = {"xls": (65_536, 256), "xlsx": (1_048_576, 16_384), "ods": (1_048_576, 16_384)}
"""The rows and columns that a format can hold."""


class Selection(Struct, frozen=True, rename="camel"):
    sheet_name: str
    range: str
    has_header: bool
    keeps_empty_cells: bool
    as_text: bool
    """Whether cells in a text format stay text even if they look like numbers."""
    max_cells: int = MAX_CELLS


class Table(Struct, frozen=True, rename="camel"):
    columns: list[str]
    records: list[JsonObject]
    has_header: bool


class _BookContent(Struct, frozen=True, rename="camel"):
    type: str
    """What `content` is: `array` (bytes in base64), `string` (text), or `rows` of texts."""
    content: str | list[list[str]]
    has_marks: bool = False
    delimiter: str = ""


async def read_workbook(context: Context, data: bytes, selection: Selection) -> list[Any]:
    """Each row by its column names, or, with no header, as a list. The bytes tell the format."""
    warn = context.console.append
    source = await asyncio.to_thread(_source, data, warn)
    found = await call_trusted(context, SCRIPT, "readRows", source, to_builtins(selection))
    rows = await asyncio.to_thread(_unmarked, found["rows"]) if source.has_marks else found["rows"]
    for warning in found["warnings"]:
        warn(warning)
    if selection.has_header and rows:
        doubts.check_names(found["names"], "a number is added to the later ones", warn)
        doubts.check_last_row(list(rows[-1].values()), warn)
    return rows


def _source(data: bytes, warn: Warn) -> _BookContent:
    if data.startswith(_ZIP):
        return _zipped_source(data, warn)
    if data.startswith(_COMPOUND_FILE):
        return _BookContent("array", to_base64(data))
    if _NOT_TEXT.search(text := decode(data), 0, 1024):
        raise NodeError("The file is neither a workbook nor a table in text")
    if _OTHER_TEXT_FORMAT.match(text):
        return _BookContent("string", text)
    delimiter = guess_delimiter(text)
    found = read_rows(text, Dialect(delimiter, relaxed_quotes=True, is_ragged=True), warn)
    rows = [[] if len(row) == 1 and row[0].isspace() else row for _, row in found]
    return _BookContent("rows", rows, delimiter=delimiter)


def _zipped_source(data: bytes, warn: Warn) -> _BookContent:
    # SheetJS would expand whatever it is given, whatever sizes and checksums the zip states.
    members = dict(unpack(partial(read_zip, limit=MAX_PARSED_BYTES), data))
    if "content.xml" in members:
        _require_few_repeats(members["content.xml"])
    sheets = {name: xml for name, xml in members.items() if name.startswith("xl/worksheets/")}
    if any(b"</f>" in xml and _UNCALCULATED.search(xml) for xml in sheets.values()):
        warn(
            "The workbook has formulas with no stored result, which count as empty cells."
            " Open it in a spreadsheet and save it again."
        )
    marked = {
        name: _LONG_NUMBER_CELL.sub(_marked, xml)
        for name, xml in sheets.items()
        if _LONG_DIGITS.search(xml)
    }
    if not marked:
        return _BookContent("array", to_base64(data))
    with zipfile.ZipFile(
        packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as book:
        for name, content in (members | marked).items():
            book.writestr(name, content)
    return _BookContent("array", to_base64(packed.getvalue()), has_marks=True)


def _marked(cell: re.Match[bytes]) -> bytes:
    return b'<c%b%b t="str"><v>%b%b</v>' % (cell[1], cell[2], _DIGITS_MARK.encode(), cell[3])


def _unmarked(value: Value) -> Value:
    if is_array(value):
        return [_unmarked(each) for each in value]
    if is_object(value):
        return {name.removeprefix(_DIGITS_MARK): _unmarked(each) for name, each in value.items()}
    digits = isinstance(value, str) and re.fullmatch(rf"{_DIGITS_MARK}(-?\d{{1,300}})", value)
    return int(digits[1]) if digits else value


def _require_few_repeats(content: bytes) -> None:
    """In ODS, a few bytes can say that a row or a cell is repeated millions of times."""
    cells = height = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cells, height
        if tag == "table:table-row":
            height = abs(int(attributes.get("table:number-rows-repeated", 1)))
        elif tag == "table:table-cell" and "office:value-type" in attributes:
            cells += height * abs(int(attributes.get("table:number-columns-repeated", 1)))
        if cells > MAX_CELLS:
            raise NodeError(f"The workbook has more than {MAX_CELLS:,} cells")

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError) as error:
        raise NodeError(f"The workbook is damaged: {error}") from None


async def write_workbook(
    context: Context, table: Table, kind: str, sheet_name: str, compressed: bool
) -> bytes:
    if kind in _MAX_SHAPES:
        height, width = _MAX_SHAPES[kind]
        if len(table.records) + table.has_header > height or len(table.columns) > width:
            raise NodeError(f"A sheet in {kind} holds at most {height:,} rows of {width:,} cells")
    table = await asyncio.to_thread(_with_long_numbers_as_text, table)
    written = await call_trusted(context, SCRIPT, "writeTable", table, kind, sheet_name, compressed)
    return await asyncio.to_thread(b64decode, written)


def _with_long_numbers_as_text(table: Table) -> Table:
    """A spreadsheet's numbers are JavaScript's, so only a text cell keeps every digit of an id."""

    def kept(value: Value) -> Value:
        return str(value) if type(value) is int and abs(value) > MAX_SAFE_INTEGER else value

    records = [{name: kept(value) for name, value in each.items()} for each in table.records]
    return structs.replace(table, records=records)
