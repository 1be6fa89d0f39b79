"""A table's rows from and to CSV."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from anyascii import anyascii

from ..errors import NodeError
from ..files.formats.csv import Dialect, read_csv, unguarded, write_csv
from .columns import SYSTEM_NAMES, Column, Row
from .csv_cells import Cells
from .table import MAX_ROWS, Table

_DELIMITERS = ",;\t"

_ID = re.compile(r"\d{1,15}", re.ASCII)


class Sheet:
    """A CSV file whose first row names the columns."""

    def __init__(self, text: str) -> None:
        first_line = text.partition("\n")[0]
        is_declared = first_line.startswith("sep=")
        delimiter = max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", first_line).count)
        self._cells = Cells(delimiter)
        dialect = Dialect(
            delimiter="" if is_declared else delimiter,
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
            if position and not heading.strip() and any(texts):
                raise NodeError(
                    f"Column {position + 1} has no heading. The first row must name the columns"
                )
            if heading.strip() or any(texts):  # spreadsheets save columns that were once in use
                self._add(heading, _name_for(heading, position), texts)
        self._filled = [number for number, record in enumerate(records) if any(record)]

    def _add(self, heading: str, name: str, texts: list[str]) -> None:
        if name.lower() in map(str.lower, self._texts):
            raise NodeError(f"Two columns are named {name!r}")
        if name != heading:
            self.renamed[heading] = name
        self._texts[name] = texts

    def columns(self, chosen: Sequence[Column]) -> list[Column]:
        """For a new table. Those that are not `chosen` get the type that all their cells have."""
        by_name = {column.name: column for column in chosen}
        found = [
            by_name.pop(name, None) or Column(name, self._cells.type_of(texts))
            for name, texts in self._texts.items()
            if name not in SYSTEM_NAMES
        ]
        return [*found, *by_name.values()]

    def add_to(self, table: Table, *, keeps_ids: bool) -> int:
        """How many rows it added."""
        own = {column.name.lower(): column for column in table.columns}
        names = (name for name in self._texts if name != "id")
        columns = {name: own.get(name.lower()) or table.column(name) for name in names}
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

    def _row(self, number: int, columns: dict[str, Column]) -> Row:
        texts = ((column, self._texts[name][number]) for name, column in columns.items())
        try:
            cells = {column.name: self._cells.cell(text, column) for column, text in texts if text}
        except NodeError as error:
            raise NodeError(f"Row {number + 2}: {error.message}") from None
        return {name: cell for name, cell in cells.items() if cell is not None}


def _name_for(heading: str, position: int) -> str:
    """One that n8n would allow."""
    name = "_".join(re.findall(r"\w+", anyascii(heading)))
    if not name[:1].isalpha():
        return f"column_{name or position + 1}"
    is_reserved = name not in SYSTEM_NAMES and name.lower() in map(str.lower, SYSTEM_NAMES)
    return f"{name}_" if is_reserved else name


def headings_of(table: Table) -> list[str]:
    """In the order of n8n's export."""
    id, *times = SYSTEM_NAMES
    return [id, *(column.name for column in table.columns), *times]


def csv_of(table: Table, rows: Iterable[Row]) -> bytes:
    headings = headings_of(table)
    return write_csv([headings, *(map(row.get, headings) for row in rows)], ",") + b"\n"
