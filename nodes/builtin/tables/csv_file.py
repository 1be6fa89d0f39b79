"""A table's rows from and to CSV."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from anyascii import anyascii

from ...sdk.errors import NodeError
from ...sdk.rows import Cell, Row
from ...secrets.cutting import cut
from ..files.formats import doubts
from ..files.formats.csv import BadRow, Dialect, read_rows, write_csv
from ..files.formats.delimiters import guess_delimiter, is_padded_after
from .columns import SYSTEM_NAMES, Column
from .csv_cells import Cells, Conventions
from .table import MAX_ROWS, Table

_ID = re.compile(r"\d{1,15}", re.ASCII)
_SKIP_TITLE = "If a title stands above the headings, name their line with --from-line"


class Sheet:
    """A CSV file whose first row names the columns."""

    def __init__(self, text: str, delimiter: str, first_line: int, given: Conventions) -> None:
        self.notes: list[str] = []
        """What the user should know of how the file was read."""
        self._given = given
        delimiter = delimiter or guess_delimiter(text, first_line, sample_lines=1)
        (heading_line, headings), *records = self._read(text, delimiter, first_line)
        if len(records) > MAX_ROWS:
            raise NodeError(f"The file has more than {MAX_ROWS:,} rows, which a table cannot hold")
        records = [(line, cells) for line, cells in records if any(cells)]
        self._lines = [line for line, _ in records]

        self._columns: dict[str, Cells] = {}
        for position, heading in enumerate(headings):
            texts = [cells[position] for _, cells in records]
            if position and not heading.strip() and any(texts):
                raise NodeError(
                    f"Column {position + 1} has no heading in line {heading_line}. {_SKIP_TITLE}"
                )
            if heading.strip() or any(texts):  # spreadsheets save columns that were once in use
                self._add(heading.strip(), _name_for(heading, position), texts)
        if records:
            doubts.check_last_row(records[-1][1], self.notes.append)
        # Spreadsheets part cells with semicolons where the comma is the decimal sign.
        self._prefers_point = delimiter != ";" and not any(
            cells.has_decimal_commas() for cells in self._columns.values()
        )

    def _read(self, text: str, delimiter: str, first_line: int) -> list[tuple[int, list[str]]]:
        is_padded = is_padded_after(delimiter, text, first_line)
        dialect = Dialect(delimiter, first_line=first_line, skips_spaces=is_padded)
        try:
            rows = list(islice(read_rows(text, dialect, self.notes.append), MAX_ROWS + 2))
        except BadRow as error:
            raise NodeError(f"{error.message}. {_SKIP_TITLE}. See also --delimiter") from None
        while rows and not any(rows[0][1]):
            del rows[0]
        if not rows:
            raise NodeError("The file is empty")
        return rows

    def _add(self, heading: str, name: str, texts: list[str]) -> None:
        if name.lower() in map(str.lower, self._columns):
            raise NodeError(f"Two columns are named {name!r}")
        if name != heading:
            self.notes.append(f"The heading {heading!r} is the column {name}.")
        self._columns[name] = Cells(name, texts, self._lines)

    def columns(self, chosen: Sequence[Column]) -> list[Column]:
        """For a new table. Those that are not `chosen` get the type that all their cells have."""
        by_name = {column.name.lower(): column for column in chosen}
        found = [
            by_name.pop(name.lower(), None)
            or Column(name, cells.guess_type(self._given, self._prefers_point, self.notes.append))
            for name, cells in self._columns.items()
            if name not in SYSTEM_NAMES
        ]
        return [*found, *by_name.values()]

    def add_to(self, table: Table, *, keeps_ids: bool) -> int:
        """How many rows it added."""
        own = {column.name.lower(): column for column in table.head.columns}
        values: dict[str, Sequence[Cell]] = {}
        for name, cells in self._columns.items():
            if name != "id":
                column = own.get(name.lower()) or table.column(name)
                values[column.name] = cells.read(column, self._given, self._prefers_point)
        if keeps_ids and "id" in self._columns:
            values["id"] = self._ids(table.head.last_id)
        rows: list[Row] = [
            {name: cells[number] for name, cells in values.items() if cells[number] is not None}
            for number in range(len(self._lines))
        ]
        for row in sorted(rows, key=lambda row: row.get("id", 0)):
            table.insert(row)
        return len(rows)

    def _ids(self, last_id: int) -> list[int]:
        ids: dict[int, None] = {}
        for line, text in zip(self._lines, map(str.strip, self._columns["id"].texts), strict=True):
            if not _ID.fullmatch(text) or int(text) <= last_id or int(text) in ids:
                raise NodeError(
                    f"Line {line} has the id {cut(text, 80)!r}, and needs a whole number of its"
                    f" own above {last_id}. Rename the column, or leave it out with --new-ids"
                )
            ids[int(text)] = None
        return list(ids)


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
    return [id, *(column.name for column in table.head.columns), *times]


def csv_of(table: Table, rows: Iterable[Row]) -> bytes:
    headings = headings_of(table)
    lines = write_csv([headings, *(map(row.get, headings) for row in rows)], ",")
    return b"".join([*lines, b"\n"])
