"""Rows to items and items to rows, for every node that reads or writes a table."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Any

from ...sdk.context import Context
from ...sdk.items import File, Item
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.paths import js_key_order
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, Value, is_array, is_object
from . import contents
from .formats.csv import Dialect, read_csv, write_csv
from .formats.doubts import Warn
from .formats.sheet import Selection
from .formats.text import Source, decode_pieces
from .formats.workbook import Table, read_workbook, write_workbook
from .limits import require_cells

TABLES = ("csv", "html", "ods", "rtf", "xls", "xlsx")

_NESTED = frozenset[type]({dict, list})


class Skipping(Fields, frozen=True):
    enabled: bool = False
    max_skipped_records: int = -1


class ReadOptions(Selection, frozen=True):
    ignored = frozenset(
        {"enableBOM", "readAsString"}  # A byte-order mark always goes, and text is always UTF-8.
        | {"stripBOM", "keepSource", "joinPages", "maxPages", "password", "compression", "fileName"}
    )

    delimiter: str = ""
    encoding: str = ""
    from_line: int = 0
    max_row_count: int = -1
    relax_quotes: bool = False
    skip_records_with_errors: Annotated[Skipping, Inside("value")] = Skipping()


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
    def items(rows: Iterable[Any]) -> list[Item]:
        return [Item(row if options.has_header else {"row": row}, index) for row in rows]

    if as_csv:
        contents.require_readable(file)
        source, warn = partial(context.run.payloads.stream, file.payload), context.console.append
        return await contents.work_on(file.size, lambda: items(_read_csv(source, options, warn)))
    data = await contents.read(context, file)
    return await in_thread(items, await read_workbook(context, data, options))


def _read_csv(source: Source, options: ReadOptions, warn: Warn) -> list[Any]:
    skipping = options.skip_records_with_errors
    may_skip = skipping.max_skipped_records if skipping.max_skipped_records > 0 else math.inf
    dialect = Dialect(
        delimiter=options.delimiter,
        has_header=options.has_header,
        first_line=options.from_line,
        max_rows=options.max_row_count if options.max_row_count >= 0 else None,
        relaxed_quotes=options.relax_quotes,
        max_bad_rows=may_skip if skipping.enabled else 0,
        keeps_empty_cells=options.keeps_empty_cells,
    )
    return read_csv(partial(decode_pieces, source, options.encoding), dialect, warn)


async def write_table(context: Context, kind: str, options: WriteOptions, stem: str) -> File:
    """All items as one file. Nested fields become columns such as `home.city`."""
    records, payloads = [_flat(item.json) for item in context.items], context.run.payloads
    table = Table(columns_of(records), records, options.header_row)
    name = f"{stem}.{kind}" if options.file_name is None else options.file_name
    if kind == "csv":
        pieces = write_csv(table.rows(), options.delimiter or ",")
    else:
        sheet_name = options.sheet_name or "Sheet"
        pieces = await write_workbook(context, table, kind, sheet_name, options.compression)
    cells = len(table.columns) * table.height
    return await contents.work_on(cells, contents.store_pieces, payloads, pieces, name)


def columns_of(records: list[JsonObject]) -> list[str]:
    """The names of their fields, in the order in which they first appear."""
    columns: JsonObject = {}
    for record in records:
        if not record.keys() <= columns.keys():
            columns |= js_key_order(record)
            require_cells("The table", len(columns) * len(records))
    return list(columns)


def _flat(json: JsonObject) -> JsonObject:
    is_flat = is_object(json) and _NESTED.isdisjoint(map(type, json.values()))
    return json if is_flat else dict(_leaves(json, ""))


def _leaves(value: JsonObject | list[Value], prefix: str) -> Iterator[tuple[str, Value]]:
    for key, each in js_key_order(value).items() if is_object(value) else enumerate(value):
        if is_object(each) or is_array(each):
            yield from _leaves(each, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", each
