"""Rows to items and items to rows, for every node that reads or writes a table."""

import asyncio
import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import File, Item
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.paths import js_key_order
from ...sdk.values import JsonObject, Value, is_array, is_object
from . import contents
from .formats.csv import Dialect, read_csv, write_csv
from .formats.doubts import Warn
from .formats.text import decode
from .formats.workbook import Selection, Table, read_workbook, write_workbook
from .limits import MAX_CELLS


class Skipping(Fields, frozen=True):
    enabled: bool = False
    max_skipped_records: int = -1


class ReadOptions(Options, frozen=True):
    ignored = frozenset(
        {"enableBOM", "readAsString"}  # A byte-order mark always goes, and text is always UTF-8.
        | {"stripBOM", "keepSource", "joinPages", "maxPages", "password", "compression", "fileName"}
    )

    header_row: bool = True
    include_empty_cells: bool = False

    delimiter: str = ""
    encoding: str = ""
    from_line: int = 0
    max_row_count: int = -1
    relax_quotes: bool = False
    skip_records_with_errors: Annotated[Skipping, Inside("value")] = Skipping()

    sheet_name: str = ""
    range: str = ""
    raw_data: bool = False


class WriteOptions(Options, frozen=True):
    ignored = frozenset(
        {"addBOM", "dataIsBase64", "encoding", "format", "mimeType"}
        | {"includeEmptyCells", "range", "rawData", "readAsString"}
    )

    compression: bool = False
    delimiter: str = ""
    file_name: str | None = None
    header_row: bool = True
    sheet_name: str = ""


async def read_table(
    context: Context, index: int, file: File, options: ReadOptions, *, as_csv: bool
) -> list[Item]:
    data = await contents.read(context, file)
    if as_csv:
        rows: list[Any] = await asyncio.to_thread(_read_csv, data, options, context.console.append)
    else:
        selection = Selection(
            options.sheet_name,
            options.range,
            options.header_row,
            options.include_empty_cells,
            as_text=options.raw_data,
        )
        rows = await read_workbook(context, data, selection)
    items = (Item(row if options.header_row else {"row": row}, index) for row in rows)
    return await asyncio.to_thread(lambda: list(items))


def _read_csv(data: bytes, options: ReadOptions, warn: Warn) -> list[Any]:
    skipping = options.skip_records_with_errors
    may_skip = skipping.max_skipped_records if skipping.max_skipped_records > 0 else math.inf
    dialect = Dialect(
        delimiter=options.delimiter,
        has_header=options.header_row,
        first_line=options.from_line,
        max_rows=options.max_row_count if options.max_row_count >= 0 else None,
        relaxed_quotes=options.relax_quotes,
        max_bad_rows=may_skip if skipping.enabled else 0,
        keeps_empty_cells=options.include_empty_cells,
    )
    return read_csv(decode(data, options.encoding), dialect, warn)


async def write_table(context: Context, kind: str, options: WriteOptions, stem: str) -> File:
    """All items as one file. Nested fields become columns such as `home.city`."""
    table = await asyncio.to_thread(_table, context.items, options.header_row)
    if kind == "csv":
        data = await asyncio.to_thread(write_csv, _rows(table), options.delimiter or ",")
    else:
        sheet_name = options.sheet_name or "Sheet"
        data = await write_workbook(context, table, kind, sheet_name, options.compression)
    name = f"{stem}.{kind}" if options.file_name is None else options.file_name
    return await contents.store(context, data, name)


def _table(items: list[Item], with_header: bool) -> Table:
    records: list[JsonObject] = [_flat(item.json) for item in items]
    columns = list(dict.fromkeys(name for record in records for name in record))
    if len(columns) * len(records) > MAX_CELLS:
        raise NodeError(f"The table has more than {MAX_CELLS:,} cells")
    return Table(columns, records, with_header)


def _rows(table: Table) -> Iterator[Iterable[Value]]:
    if not table.columns:
        return
    if table.has_header:
        yield table.columns
    yield from (map(record.get, table.columns) for record in table.records)


def _flat(json: JsonObject) -> JsonObject:
    is_flat = is_object(json) and {dict, list}.isdisjoint(map(type, json.values()))
    return js_key_order(json if is_flat else dict(_leaves(json, "")))


def _leaves(value: JsonObject | list[Value], prefix: str) -> Iterator[tuple[str, Value]]:
    for key, each in js_key_order(value).items() if is_object(value) else enumerate(value):
        if is_object(each) or is_array(each):
            yield from _leaves(each, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", each
