"""A table's rows from and to CSV."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import cast

from ..errors import NodeError
from ..files.formats.csv import Dialect, read_csv, unguarded, write_csv
from ..values import to_number, to_text
from .columns import SYSTEM_NAMES, Cell, Column, ColumnType, Row, cell_of, date_cell
from .table import MAX_ROWS, Table

_DELIMITERS = ",;\t"
_MAX_EXACT_DIGITS = 15

_ID = re.compile(r"\d{1,15}", re.ASCII)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII)


class Sheet:
    """A CSV file whose first row names the columns."""

    def __init__(self, text: str) -> None:
        first_line = text.partition("\n")[0]
        is_declared = first_line.startswith("sep=")
        dialect = Dialect(
            delimiter="" if is_declared else max(_DELIMITERS, key=first_line.count),
            has_header=False,
            first_line=0,
            max_rows=MAX_ROWS + 2,
            relaxed_quotes=False,
            max_bad_rows=0,
            keeps_empty_cells=True,
        )
        if not (lines := cast(list[list[str]], read_csv(text, dialect, lambda _: None))):
            raise NodeError("The file is empty")
        headings, *records = lines
        if len(records) > MAX_ROWS:
            raise NodeError(f"The file has more than {MAX_ROWS:,} rows, which a table cannot hold")

        self.renamed: dict[str, str] = {}
        """The headings that could not name a column as they were."""
        self._texts: dict[str, list[str]] = {}
        for position, heading in enumerate(headings):
            texts = [unguarded(record[position]) for record in records]
            if heading.strip() or any(texts):  # spreadsheets save columns that were once in use
                self._add(heading, texts)
        self._filled = [number for number, record in enumerate(records) if any(record)]

    def _add(self, heading: str, texts: list[str]) -> None:
        name = "_".join(re.findall(r"\w+", heading))
        if name in self._texts:
            raise NodeError(f"Two columns are named {name!r}")
        if name != heading:
            self.renamed[heading] = name
        self._texts[name] = texts

    def columns(self, chosen: Sequence[Column]) -> list[Column]:
        """For a new table. Those that are not `chosen` get the type that all their cells have."""
        by_name = {column.name: column for column in chosen}
        found = [
            by_name.pop(name, None) or Column(name, _type_of(texts))
            for name, texts in self._texts.items()
            if name not in SYSTEM_NAMES
        ]
        return [*found, *by_name.values()]

    def add_to(self, table: Table, *, keeps_ids: bool) -> int:
        """How many rows it added."""
        columns = [table.column(name) for name in self._texts if name != "id"]
        rows = [self._row(number, columns) for number in self._filled]
        if keeps_ids and "id" in self._texts:
            ids = self._ids(table.last_id)
            rows = [row | {"id": id} for row, id in zip(rows, ids, strict=True)]
            rows.sort(key=lambda row: row["id"])
        for row in rows:
            table.insert(row)
        return len(rows)

    def _ids(self, last_id: int) -> list[int]:
        ids: dict[int, None] = {}
        for number in self._filled:
            text = self._texts["id"][number]
            if not _ID.fullmatch(text) or int(text) <= last_id or int(text) in ids:
                raise NodeError(
                    f"Row {number + 2} has the id {text[:80]!r}, and needs a whole number of its"
                    f" own above {last_id}. Rename the column, or leave it out with --new-ids"
                )
            ids[int(text)] = None
        return list(ids)

    def _row(self, number: int, columns: list[Column]) -> Row:
        texts = ((column, self._texts[column.name][number]) for column in columns)
        try:
            return {column.name: _cell(text, column) for column, text in texts if text}
        except NodeError as error:
            raise NodeError(f"Row {number + 2}: {error.message}") from None


def _type_of(texts: Iterable[str]) -> ColumnType:
    """Text, unless nothing would be lost: 00420 and a card's number are no numbers."""
    filled = set(texts) - {""}
    if not filled:
        return "string"
    if all(text.lower() in ("true", "false") for text in filled):
        return "boolean"
    if all(map(_is_number, filled)):
        return "number"
    return "date" if all(_millis(text) is not None for text in filled) else "string"


def _is_number(text: str) -> bool:
    if _DECIMAL.fullmatch(text) and len(text) <= _MAX_EXACT_DIGITS:
        return True
    return text[-1].isdigit() and "." in text and to_text(to_number(text)) == text


def _millis(text: str) -> int | None:
    """Only ISO's form: 01/02/2030 could be either of two days."""
    try:
        moment = datetime.fromisoformat(text if _ISO.fullmatch(text) else "")
    except ValueError:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _cell(text: str, column: Column) -> Cell:
    if column.type != "date":
        return cell_of(text, column)
    if (millis := _millis(text.strip())) is None:
        raise NodeError(
            f"The column {column.name!r} needs a date such as 2030-01-31 or 2030-01-31T12:00:00Z,"
            f" and has {text[:80]!r}"
        )
    return date_cell(millis)


def headings_of(table: Table) -> list[str]:
    """In the order of n8n's export."""
    id, *times = SYSTEM_NAMES
    return [id, *(column.name for column in table.columns), *times]


def csv_of(table: Table, rows: Iterable[Row]) -> bytes:
    headings = headings_of(table)
    return write_csv([headings, *(map(row.get, headings) for row in rows)], ",") + b"\n"
