"""A table's columns, and the values that they hold."""

import math
import re
import sys
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from ...sdk.conversion import convert, describe
from ...sdk.errors import NodeError
from ...sdk.moments import iso
from ...sdk.rows import Cell
from ...sdk.values import Value, is_array, is_nullish, is_object, plain_number, to_text
from ...secrets.cutting import cut

ColumnType = Literal["string", "number", "boolean", "date"]
COLUMN_TYPES: tuple[ColumnType, ...] = get_args(ColumnType)

MAX_COLUMNS = 1000
DRY_RUN_FIELD = "dryRunState"

_NAME = re.compile(r"[A-Za-z]\w{0,62}", re.ASCII)


class Column(Struct, frozen=True, array_like=True):
    name: str
    type: ColumnType


SYSTEM_COLUMNS = (Column("id", "number"), Column("createdAt", "date"), Column("updatedAt", "date"))
SYSTEM_NAMES = tuple(column.name for column in SYSTEM_COLUMNS)


def check_columns(columns: Sequence[Column]) -> None:
    """By n8n's rules, so that a table can go back there."""
    if len(columns) > MAX_COLUMNS:
        raise NodeError(f"A data table can have at most {MAX_COLUMNS:,} columns")
    reserved = {name.lower() for name in (*SYSTEM_NAMES, DRY_RUN_FIELD)}
    seen: set[str] = set()
    for column in columns:
        name = column.name
        if not _NAME.fullmatch(name):
            raise NodeError(
                f"{cut(name, 80)!r} cannot name a column: begin with a letter, and use at most 63"
                " ASCII letters, digits and _"
            )
        if name.lower() in reserved:
            raise NodeError(f"{name!r} cannot name a column: data tables use that name themselves")
        if name.lower() in seen:
            raise NodeError(f"Two columns are named {name!r}")
        seen.add(name.lower())


def cell_of(value: Value, column: Column) -> Cell:
    """For any column but one of dates, whose reading depends on where they come from."""
    if is_nullish(value):
        return None
    if is_object(value) or is_array(value):
        raise NodeError(
            f"The column {column.name!r} cannot hold {describe(value)}",
            description="Make text of it with JSON.stringify().",
        )
    if column.type == "string":
        return to_text(value)
    cell = convert(value, column.type, f"The value for the column {column.name!r}")
    if column.type == "boolean":
        return cell
    if not abs(cell) <= sys.float_info.max:
        shown = to_text(cell) if isinstance(cell, float) else "so large a number"
        raise NodeError(f"The column {column.name!r} cannot hold {shown}")
    return cell if isinstance(cell, int) else plain_number(cell)


def date_cell(millis: float) -> str:
    try:
        return iso(math.floor(millis))
    except OverflowError:
        raise NodeError("A date in a data table must be in the years 1 to 9999") from None
