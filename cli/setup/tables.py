"""`tables`."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click
import msgspec

from ...audit.phrases import counted
from ...engine.errors import Refusal, errors_about
from ...nodes.builtin.files.formats.text import decode
from ...nodes.builtin.tables.columns import COLUMN_TYPES, Column
from ...nodes.builtin.tables.csv_cells import Conventions
from ...nodes.builtin.tables.csv_file import Sheet, csv_of, headings_of
from ...nodes.builtin.tables.dates import ORDERS
from ...nodes.builtin.tables.locator import Locator
from ...nodes.builtin.tables.numbers import DECIMAL_SIGNS
from ...nodes.builtin.tables.table import MAX_BYTES, Table
from ...nodes.builtin.tables.table_operations import described
from ...nodes.builtin.tables.tables import Tables
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.rows import Row
from ...nodes.sdk.values import JsonObject, to_text
from ...scheduler import Runtime, Settings
from ...store import Access
from ..history.archive import write_new
from ..inputs import read_bytes
from ..options import common
from ..settings import read_from, with_key_file
from ..terminal import note, output, print_json, print_list, print_table, say

T = TypeVar("T")

MAX_SHOWN = 60
"""Characters of a cell."""


def _columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Column]:
    columns: list[Column] = []
    for each in given:
        name, _colon, kind = each.partition(":")
        if (kind := kind or "string") not in COLUMN_TYPES:
            raise click.BadParameter(f"{kind!r} is not one of {', '.join(COLUMN_TYPES)}")
        columns.append(Column(name, kind))
    return columns


table_argument = click.argument("name", metavar="TABLE")
id_option = click.option("--id", help="The id by which a workflow from n8n knows the table.")
column_option = click.option(
    "--column",
    "-c",
    "columns",
    multiple=True,
    metavar="NAME[:TYPE]",
    callback=_columns,
    help="A column of a new table: string (the default), number, boolean or date. Repeat it.",
)


@click.group()
def tables() -> None:
    """Keep the tables that the Data Table node reads and writes.

    TABLE is a table's name or its id.
    """


def _in(db: str, access: Access, work: Callable[[Tables], T]) -> T:
    with Runtime.open(Settings(db), access, uses_key=False) as runtime:
        return runtime.with_tables(work)


def _found(all_tables: Tables, name: str) -> Table | None:
    return all_tables.find(Locator(value=name, cached_result_name=name))


def _existing(all_tables: Tables, name: str) -> Table:
    if table := _found(all_tables, name):
        return table
    raise Refusal(f"there is no data table {name!r}. `stepfold tables list` names them all")


def _first_rows(db: str, name: str, limit: int) -> tuple[Table, list[Row]]:
    """With a limit of 0, all."""

    def read(all_tables: Tables) -> tuple[Table, list[Row]]:
        table = _existing(all_tables, name)
        return table, table.rows(limit=limit if 0 < limit < table.head.count else None)

    return _in(db, "read", read)


def _summary(table: Table) -> JsonObject:
    return described(table) | {"rows": table.head.count, "bytes": table.head.size}


def _listed(table: Table) -> str:
    return ", ".join(f"{column.name}:{column.type}" for column in table.head.columns)


def _say_created(table: Table) -> None:
    say(f"Created {table.name} with the id {table.id}: {_listed(table) or 'no columns'}")


@tables.command("list")
@common
def list_tables(db: str, as_json: bool) -> None:
    """List the tables."""
    found = read_from(Settings(db), lambda runtime: runtime.with_tables(Tables.all), [])
    rows = [(each.name, each.id, f"{each.head.count:,}", _listed(each)) for each in found]
    print_list(as_json, [*map(_summary, found)], ("NAME", "ID", "ROWS", "COLUMNS"), rows)


@tables.command()
@click.argument("name")
@column_option
@id_option
@common
def create(name: str, columns: list[Column], id: str | None, db: str, as_json: bool) -> None:
    """Create an empty table."""
    table = _in(db, "create", lambda all_tables: all_tables.create(name, columns, id))
    print_json(_summary(table)) if as_json else _say_created(table)


@tables.command()
@table_argument
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    default=50,
    show_default=True,
    help="So many rows at most, or 0 for all.",
)
@common
def show(name: str, limit: int, db: str, as_json: bool) -> None:
    """Show a table's first rows."""
    table, rows = _first_rows(db, name, limit)
    if as_json:
        print_json(rows)
    else:
        headings = headings_of(table)
        print_table(headings, ([_shown(row[each]) for each in headings] for row in rows))
    if len(rows) < table.head.count:
        note(f"These are {len(rows):,} of {table.head.count:,} rows. For all, add --limit 0.")


def _shown(cell: object) -> str:
    text = "" if cell is None else to_text(cell)
    return text if len(text) <= MAX_SHOWN else f"{text[: MAX_SHOWN - 1]}…"


@tables.command("import")
@table_argument
@click.argument("path", metavar="FILE")
@column_option
@id_option
@click.option("--replace", is_flag=True, help="Delete the table's rows first.")
@click.option("--new-ids", is_flag=True, help="Leave out the file's column `id`.")
@click.option("--encoding", default="", metavar="NAME", help="The file's, if the guess is wrong.")
@click.option("--delimiter", default="", metavar="TEXT", help="If the headings do not show it.")
@click.option(
    "--from-line",
    type=click.IntRange(min=1, max=MAX_BYTES),
    default=1,
    metavar="LINE",
    help="The line of the headings, if a title stands above them.",
)
@click.option(
    "--decimal-sign",
    type=click.Choice(DECIMAL_SIGNS),
    help="Says whether 1.200 is 1.2 (a point) or 1200 (a comma).",
)
@click.option(
    "--date-order",
    type=click.Choice(ORDERS),
    help="Says whether 01/02/2030 is in February (dmy) or in January (mdy).",
)
@with_key_file
def import_rows(
    name: str,
    path: str,
    columns: list[Column],
    id: str | None,
    replace: bool,
    new_ids: bool,
    encoding: str,
    delimiter: str,
    from_line: int,
    decimal_sign: str | None,
    date_order: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Add the rows of a CSV file to a table, all or none.

    A table that does not exist is created, with the file's columns. The columns id, createdAt and
    updatedAt of an export are kept. FILE may be - for standard input.
    """
    with errors_about(path, Refusal, NodeError):
        given = Conventions(decimal_sign or "", date_order or "")
        sheet = Sheet(_read_text(path, encoding), delimiter, from_line, given)

    def add(all_tables: Tables) -> tuple[Table, bool, int]:
        found = _found(all_tables, name)
        if found and (id not in (None, found.id) or not set(columns) <= set(found.head.columns)):
            raise Refusal(f"--id and --column are for a new table, and {found.name!r} exists")
        table = found or all_tables.create(name, sheet.columns(columns), id)
        if replace:
            table.clear()
            table.head.last_id = 0
        return table, found is None, sheet.add_to(table, keeps_ids=not new_ids)

    with (
        errors_about(path),
        Runtime.open(settings, "create", uses_key=False) as runtime,
    ):
        table, is_new, count = runtime.with_tables(add, changes_rows=True)
    for each in dict.fromkeys(sheet.notes):  # a conflict makes `add` run again
        note(each)
    if as_json:
        print_json(_summary(table) | {"imported": count})
        return
    if is_new:
        _say_created(table)
    say(f"Added {counted(count, 'row')} to {table.name}")


def _read_text(path: str, encoding: str) -> str:
    if len(data := read_bytes(path, MAX_BYTES)) > MAX_BYTES:
        raise Refusal(f"it is over the {MAX_BYTES / 1e6:g} MB that a table can hold")
    try:
        return decode(data, encoding)
    except NodeError as error:
        raise Refusal(f"{error.message}. Name its encoding, as in --encoding cp1252") from None


@tables.command()
@table_argument
@click.option("--output", "-o", "path", metavar="FILE", help="A new file.")
@common
def export(name: str, path: str | None, db: str, as_json: bool) -> None:
    """Write all of a table's rows as CSV, or as JSON.

    In CSV, text that a spreadsheet would take for a formula gets an apostrophe before it, which
    `import` takes off again.
    """
    table, rows = _first_rows(db, name, 0)
    if path is not None:
        with errors_about(path):
            write_new(path, [msgspec.json.encode(rows) if as_json else csv_of(table, rows)])
        note(f"Wrote {counted(len(rows), 'row')} to {path}")
    elif as_json:
        print_json(rows)
    elif sys.stdout.isatty():
        for line in csv_of(table, rows).decode("utf-8-sig").removesuffix("\n").split("\n"):
            say(line)
    else:
        output(csv_of(table, rows), newline=False)


@tables.command()
@table_argument
@common
def delete(name: str, db: str, as_json: bool) -> None:
    """Delete a table and its rows."""

    def remove(all_tables: Tables) -> JsonObject:
        table = _existing(all_tables, name)
        summary = _summary(table)
        all_tables.delete(table)
        return summary

    gone = _in(db, "write", remove)
    if as_json:
        print_json({"deleted": gone})
    else:
        say(f"Deleted {gone['name']}, with {counted(gone['rows'], 'row')}")
