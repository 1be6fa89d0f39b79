"""Delimited text. Every cell is read as text, and written so that it stays text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from msgspec import Struct, structs

from ...errors import NodeError
from ...values import JsonObject, Value, to_text
from ..limits import MAX_CELLS, MAX_PARSED_BYTES
from .text import BYTE_ORDER_MARK

csv.field_size_limit(max(csv.field_size_limit(), MAX_PARSED_BYTES))

_SEPARATOR = "\udc00"
"""Stands for a delimiter of any length. Decoded text never holds a lone surrogate."""

_DECLARED_DELIMITER = re.compile(r"sep=([^\r\n])[\r\n]")
"""A first line that Excel obeys."""

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_QUOTED_CELL = re.compile(rf'(?<![^{_SEPARATOR}\r\n])"((?:[^"]|"")*+)"([^{_SEPARATOR}\r\n]*)')
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,\s]*(\d[eE][+-]?\d+|%)?\Z)")

_MAX_WARNINGS = 10

Warn = Callable[[str], None]


class Dialect(Struct, frozen=True):
    delimiter: str
    """Empty if the user named none."""
    has_header: bool
    first_line: int
    max_rows: int | None
    relaxed_quotes: bool
    max_bad_rows: float
    keeps_empty_cells: bool


def read_csv(text: str, dialect: Dialect, warn: Warn) -> list[JsonObject | list[str]]:
    """Each row by its column names, or, with no header, by position."""
    if declared := _DECLARED_DELIMITER.match(text):
        delimiter, first_line = dialect.delimiter or declared[1], max(dialect.first_line, 2)
        dialect = structs.replace(dialect, delimiter=delimiter, first_line=first_line)
    rows = _rows(text, dialect, warn)
    header = next(rows, list[str]()) if dialect.has_header else None
    _check_names(header or [], warn)
    wanted = islice(rows, dialect.max_rows)
    if header is None and dialect.keeps_empty_cells:
        return list(wanted)
    named = (dict(zip(header or map(str, range(len(row))), row, strict=True)) for row in wanted)
    if dialect.keeps_empty_cells:
        return list(named)
    return [{name: cell for name, cell in row.items() if cell} for row in named]


def _rows(text: str, dialect: Dialect, warn: Warn) -> Iterator[list[str]]:
    """The rows that are as wide as the first."""
    width, bad_rows = 0, 0
    for line, row in _records(text, dialect):
        if isinstance(row, str):
            fault = row
        elif width in (0, len(row)):
            if not width and not dialect.delimiter:
                _suspect_delimiter(row, warn)
            width = len(row)
            yield row
            continue
        elif len(row) == 1 and row[0].isspace():
            continue
        else:
            fault = f"it has {len(row)} cells, but the first row has {width}"
        bad_rows += 1
        if bad_rows <= min(dialect.max_bad_rows, _MAX_WARNINGS):
            more = " Further lines are not named." if bad_rows == _MAX_WARNINGS else ""
            warn(f"Line {line} of the CSV file was skipped: {fault}.{more}")
        if bad_rows > dialect.max_bad_rows:
            skipped = f", after {bad_rows - 1} rows were skipped" if bad_rows > 1 else ""
            raise NodeError(
                f"Line {line} of the CSV file cannot be read{skipped}: {fault}",
                description="See the options Delimiter, Starting Line (for a title above the "
                "header), Preserve Quotes and Skip Records With Errors.",
            )


def _records(text: str, dialect: Dialect) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's first line, and its cells or what is wrong with it."""
    delimiter = dialect.delimiter or ","
    if text.count(delimiter) + max(text.count("\n"), text.count("\r")) > MAX_CELLS:
        raise NodeError(f"The CSV file has more than {MAX_CELLS:,} cells")
    text = text.replace(delimiter, _SEPARATOR)
    if dialect.relaxed_quotes:
        text = _QUOTED_CELL.sub(_keep_inner_quotes, text)
    skipped = max(dialect.first_line - 1, 0)
    lines = [line[0] for line in islice(_LINE.finditer(text), skipped, None)]
    reader = csv.reader(lines, delimiter=_SEPARATOR, strict=True)
    while (start := reader.line_num) < len(lines):
        line = skipped + start + 1
        try:
            cells = next(reader)
        except csv.Error:
            yield line, "a quote is not closed, or text follows the closing quote"
            continue
        written = "".join(lines[start : reader.line_num])
        if '"' not in written:
            if cells:
                yield line, cells
        elif not dialect.relaxed_quotes and '"' in _QUOTED_CELL.sub("", written):
            yield line, "a quote stands inside a cell that is not quoted"
        else:
            yield line, [cell.replace(_SEPARATOR, delimiter) for cell in cells]


def _keep_inner_quotes(cell: re.Match[str]) -> str:
    """Text after the closing quote makes the quotes part of the cell."""
    return _quoted('"' + cell[1].replace('""', '"') + '"' + cell[2]) if cell[2] else cell[0]


def _check_names(header: list[str], warn: Warn) -> None:
    counts = Counter(header)
    if counts[""] > 1:
        warn(
            f"{counts['']} columns of the CSV file have no name, and only the last is kept. "
            "If a title stands above the header, set the option Starting Line."
        )
    if repeated := next((name for name in counts if name and counts[name] > 1), None):
        warn(f"Several columns of the CSV file are named {repeated!r}, and only the last is kept.")
    if padded := next((name for name in header if name != name.strip()), None):
        warn(f"The name of the CSV file's column {padded!r} begins or ends with a space.")


def _suspect_delimiter(first_row: list[str], warn: Warn) -> None:
    """Not an error: workflows read such a file as one column, and split it themselves."""
    if len(first_row) == 1 and (other := re.search(r"[;\t|]", first_row[0])):
        warn(
            f"The CSV file's first row is one cell, but seems to be separated by {other[0]!r}. "
            "Set the option Delimiter."
        )


def write_csv(rows: Iterable[Iterable[Value]], delimiter: str) -> bytes:
    """With a byte-order mark, by which Excel knows UTF-8."""
    needs_quotes = re.compile(rf'["\r\n{re.escape(delimiter[0])}]').search
    lines = (
        delimiter.join(_quoted(text) if needs_quotes(text) else text for text in map(_cell, row))
        for row in rows
    )
    text = "\n".join(lines)
    # Excel takes a file that begins with a bare ID for the SYLK format.
    if re.match(rf"ID(\n|\Z|{re.escape(delimiter)})", text):
        text = _quoted("ID") + text.removeprefix("ID")
    return (BYTE_ORDER_MARK + text).encode()


def _cell(value: Value) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return "" if value is None else to_text(value)


def unguarded(cell: str) -> str:
    """Without the apostrophe by which `write_csv` keeps text from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
