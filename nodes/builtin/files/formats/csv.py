"""Delimited text. Every cell is read as text, and written so that it stays text.

A spreadsheet would run a text such as `=1+1`, so it is written with an apostrophe in front, and
read without it. A text that already has apostrophes before such a beginning gets one more, so that
every text is read as it was written.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee
from typing import cast

from msgspec import Struct

from ....sdk.errors import NodeError
from ....sdk.text import BYTE_ORDER_MARK
from ....sdk.values import JsonObject, Value, to_text
from ....secrets.cutting import cut
from ..limits import MAX_PARSED_BYTES, require_cells
from . import doubts
from .delimiters import declared_delimiter
from .doubts import Warn
from .text import gathered, slices

csv.field_size_limit(max(csv.field_size_limit(), MAX_PARSED_BYTES))

_SEPARATOR = "\udc00"
"""Stands for a delimiter that `csv` cannot take. Decoded text never holds a lone surrogate."""

_NEEDS_GUARD = re.compile(r"'*+(?:[=@\t\r]|[+-](?![\d.,\s]*(\d[eE][+-]?\d+|%)?\Z))")
_PERHAPS_GUARDED = re.compile(r"'[=@\t\r+-]")

_MAX_WARNINGS = 10

Text = str | Callable[[], Iterable[str]]
"""Whole, or a function that gives it in pieces, from the start each time."""


class Dialect(Struct, frozen=True):
    delimiter: str
    """Empty if the user named none."""
    has_header: bool = True
    first_line: int = 0
    max_rows: int | None = None
    relaxed_quotes: bool = False
    max_bad_rows: float = 0
    keeps_empty_cells: bool = False
    skips_spaces: bool = False
    """Whether the spaces that begin a cell outside quotes are left out."""
    is_ragged: bool = False
    """Whether each row may have any width, as in a spreadsheet."""


class BadRow(NodeError):
    """Its description names a node's options, for which the command line has others."""


def read_csv(text: Text, dialect: Dialect, warn: Warn) -> list[JsonObject | list[str]]:
    """Each row by its column names, or, with no header, by position."""
    rows = (row for _, row in read_rows(text, dialect, warn))
    header = next(rows, list[str]()) if dialect.has_header else None
    wanted = islice(rows, dialect.max_rows)
    if header is None and dialect.keeps_empty_cells:
        return list(wanted)
    records: list[JsonObject] = []
    for row in wanted:
        record = dict(zip(header or map(str, range(len(row))), row))  # noqa: B905 (quicker without)
        if not dialect.keeps_empty_cells and "" in row:
            record = {name: cell for name, cell in record.items() if cell}
        records.append(record)
    if header:
        _check_table(header, records, warn)
    return cast(list[JsonObject | list[str]], records)


def _check_table(header: list[str], records: list[JsonObject], warn: Warn) -> None:
    skip_title = "If a title stands above the header, set the option Starting Line."
    if (unnamed := header.count("")) > 1:
        warn(
            f"{unnamed} columns of the CSV file have no name, and only the last is kept. "
            + skip_title
        )
    elif "" in header[1:] and any(record.get("") for record in records):
        warn(f"Column {header.index('') + 1} of the CSV file has no name. {skip_title}")
    doubts.check_names(header, "only the last is kept", warn)
    if empty := sum(not any(record.values()) for record in records):
        warn(f"The CSV file has rows with no values, and each is an empty item: {empty:,} in all.")
    if records:
        doubts.check_last_row([records[-1].get(name) for name in header], warn)


def read_rows(text: Text, dialect: Dialect, warn: Warn) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells. Every row is as wide as the first."""
    first: list[str] = []
    width = least_width = bad_rows = 0
    exact_rows = first_trimmed_line = 0
    for line, row in _records(text, dialect):
        if isinstance(row, str):
            fault = row
        elif len(row) == width:
            exact_rows += 1
            yield line, row
            continue
        elif dialect.is_ragged:
            yield line, row
            continue
        elif not first:
            if not dialect.delimiter:
                _suspect_delimiter(row, warn)
            first, width = row, len(row)
            least_width = max((at for at, cell in enumerate(row, 1) if cell), default=width)
            yield line, row
            continue
        elif len(row) == 1 and row[0].isspace():
            continue
        elif len(row) >= least_width and not "".join(row[width:]).strip():
            # Either this row or the first ends in delimiters that the other lacks.
            if len(row) > width:
                first_trimmed_line = first_trimmed_line or line
            yield line, row[:width] + [""] * (width - len(row))
            continue
        else:
            fault = (
                f"it has {len(row)} cells, but the first row, which begins {cut(first[0], 40)!r},"
                f" has {width}"
            )
        bad_rows += 1
        _skip(line, fault, bad_rows, dialect, warn)
    if first_trimmed_line and exact_rows:
        warn(
            f"Line {first_trimmed_line} of the CSV file ends in a delimiter, but other rows do not."
            " If one of its values holds the delimiter, put that value in quotes."
        )


def _skip(line: int, fault: str, bad_rows: int, dialect: Dialect, warn: Warn) -> None:
    if bad_rows > dialect.max_bad_rows:
        skipped = f", after {bad_rows - 1} rows were skipped" if bad_rows > 1 else ""
        raise BadRow(
            f"Line {line} of the CSV file cannot be read{skipped}: {fault}",
            description="See the options Delimiter, Starting Line (for a title above the "
            "header), Preserve Quotes and Skip Records With Errors.",
        )
    if bad_rows <= _MAX_WARNINGS:
        more = " Further lines are not named." if bad_rows == _MAX_WARNINGS else ""
        warn(f"Line {line} of the CSV file was skipped: {fault}.{more}")


def _records(text: Text, dialect: Dialect) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's first line, and its cells or what is wrong with it."""
    blocks = _whole_lines(text)
    first = next(blocks, "")
    declared = declared_delimiter(first)
    delimiter = dialect.delimiter or declared or ","
    _require_few_cells(text, delimiter)
    separator = delimiter if len(delimiter) == 1 and delimiter not in '"\r\n ' else _SEPARATOR
    others = rf"[^{re.escape(separator)}\r\n]"
    quoted_cell = re.compile(rf'"(?<!{others}")((?:[^"]++|"")*+)(?:"({others}*)|\Z)')
    padding = re.compile(rf"(?<![^{re.escape(separator)}]) +")

    blocks = (each.replace(delimiter, separator) for each in chain([first], blocks))
    if dialect.relaxed_quotes:
        blocks = _with_inner_quotes(blocks, quoted_cell)
    lines = chain.from_iterable(io.StringIO(block, newline="") for block in blocks)
    skipped = max(dialect.first_line - 1, 1 if declared else 0)
    lines, read_lines = tee(islice(lines, skipped, None))
    reader = csv.reader(
        lines, delimiter=separator, strict=True, skipinitialspace=dialect.skips_spaces
    )
    start = 0
    for written in read_lines:
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        line, count, start = skipped + start + 1, reader.line_num - start, reader.line_num
        if count > 1:
            written += "".join(islice(read_lines, count - 1))
        if cells is None:
            yield line, "a quote is not closed, or text follows the closing quote"
            continue
        if '"' in written:
            if not dialect.relaxed_quotes and '"' in "".join(cells):
                unpadded = padding.sub("", written) if dialect.skips_spaces else written
                if '"' in quoted_cell.sub("", unpadded):
                    yield line, "a quote stands inside a cell that is not quoted"
                    continue
            if separator != delimiter:
                cells = [cell.replace(separator, delimiter) for cell in cells]
        elif dialect.skips_spaces and written.isspace() and separator not in written:
            continue
        if "'" in written and _PERHAPS_GUARDED.search(written):
            cells = [_unguarded(cell) for cell in cells]
        if cells or dialect.is_ragged:
            yield line, cells


def _whole_lines(text: Text) -> Iterator[str]:
    """The same text, cut only after a line's end. A last `\\r` may be half of one."""
    rest: list[str] = []
    for piece in slices(text) if isinstance(text, str) else text():
        if end := max(piece.rfind("\n"), piece.rfind("\r", 0, -1)) + 1:
            yield "".join([*rest, piece[:end]])
            rest = []
        rest.append(piece[end:])
    yield "".join(rest)


def _require_few_cells(text: Text, delimiter: str) -> None:
    """Counting them first is quick, and spares building millions of rows in vain."""
    cells = 0
    for block in _whole_lines(text):
        cells += block.count(delimiter) + max(block.count("\n"), block.count("\r"))
        require_cells("The CSV file", cells)


def _with_inner_quotes(blocks: Iterable[str], quoted_cell: re.Pattern[str]) -> Iterator[str]:
    """Blocks are joined while a quoted cell goes on from one to the next."""
    held: list[str] = []
    for block in blocks:
        cells = [*quoted_cell.finditer(f'"{block}' if held else block)]
        held.append(block)
        if not cells or cells[-1][2] is not None:
            yield quoted_cell.sub(_keep_inner_quotes, "".join(held))
            held = []
    yield quoted_cell.sub(_keep_inner_quotes, "".join(held))


def _keep_inner_quotes(cell: re.Match[str]) -> str:
    """Text after the closing quote makes the quotes part of the cell."""
    return _quoted('"' + cell[1].replace('""', '"') + '"' + cell[2]) if cell[2] else cell[0]


def _suspect_delimiter(first_row: list[str], warn: Warn) -> None:
    """Not an error: workflows read such a file as one column, and split it themselves."""
    if len(first_row) == 1 and (other := re.search(r"[;\t|]", first_row[0])):
        warn(
            f"The CSV file's first row is one cell, but seems to be separated by {other[0]!r}. "
            "Set the option Delimiter."
        )


def write_csv(rows: Iterable[Iterable[Value]], delimiter: str) -> Iterator[bytes]:
    """With a byte-order mark, by which Excel knows UTF-8."""
    needs_quotes = re.compile(rf'["\r\n{re.escape(delimiter[0])}]').search

    def line(row: Iterable[Value]) -> str:
        texts = [*map(_cell, row)]
        if needs_quotes("".join(texts)):
            texts = [_quoted(text) if needs_quotes(text) else text for text in texts]
        return "\n" + (delimiter.join(texts) or '""')  # a line with nothing on it would be no row

    pieces = gathered(map(line, rows))
    text = next(pieces, "")[1:]
    # Excel takes a file that begins with a bare ID for SYLK, and `sep=;` for its delimiter.
    if first := re.match(rf"(ID|sep=.??)(?=\n|\Z|{re.escape(delimiter)})", text):
        text = _quoted(first[0]) + text[first.end() :]
    return map(str.encode, chain([BYTE_ORDER_MARK + text], pieces))


def _cell(value: Value) -> str:
    if type(value) is str:
        return f"'{value}" if value[:1] in "'=@\t\r+-" and _NEEDS_GUARD.match(value) else value
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        return "TRUE" if value else "FALSE"
    return "" if value is None else to_text(value)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
