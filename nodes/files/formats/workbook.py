"""XLSX, XLS, ODS, and tables in HTML or RTF. SheetJS reads and writes them in the sandbox."""

import asyncio
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

from msgspec import Struct, to_builtins

from ...context import Context
from ...errors import NodeError
from ...javascript import call_trusted
from ...values import JsonObject
from ..limits import MAX_CELLS, MAX_PARSED_BYTES
from .archive import read_zip, unpack
from .text import decode, to_base64

SCRIPT = Path(__file__).with_suffix(".js")

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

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


async def read_workbook(context: Context, data: bytes, selection: Selection) -> list[Any]:
    """Each row by its column names, or, with no header, as a list. The bytes tell the format."""
    source = await asyncio.to_thread(_source, data)
    return await call_trusted(context, SCRIPT, "readRows", source, to_builtins(selection))


def _source(data: bytes) -> dict[str, str]:
    if data.startswith(_ZIP):
        # SheetJS would expand whatever it is given, whatever sizes and checksums the zip states.
        members = dict(unpack(partial(read_zip, limit=MAX_PARSED_BYTES), data))
        if "content.xml" in members:
            _require_few_repeats(members["content.xml"])
    if data.startswith((_ZIP, _COMPOUND_FILE)):
        return {"type": "array", "content": to_base64(data)}
    try:
        return {"type": "string", "content": decode(data)}
    except NodeError:
        raise NodeError("The file is neither a workbook nor a table in UTF-8 text") from None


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
    written = await call_trusted(context, SCRIPT, "writeTable", table, kind, sheet_name, compressed)
    return await asyncio.to_thread(b64decode, written)
