"""What a node needs of the database in order to keep the rows of a data table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

Cell = Any
"""Text, a number, a boolean or None. A date is ISO text in UTC, which sorts as time does."""

Row = dict[str, Cell]
"""A cell for each of the table's columns, among them a unique `id`."""


Lookup = tuple[tuple[str, Cell], ...]
"""Columns, each with a cell. It stands for the rows that have any one of those cells."""


class Filter(Struct, frozen=True):
    """Which rows are meant. By default, all of them."""

    holds: Callable[[Row], bool] = lambda _: True
    lookups: Sequence[Lookup] = ()
    """Each of these finds at least the rows that are meant. Without any, all rows are tested."""


class Order(NamedTuple):
    column: str = "id"
    descending: bool = False


class Rows(Protocol):
    """The rows that belong to a shared value, as they are with this attempt's changes."""

    is_loaded: bool

    def find(self, matching: Filter, order: Order, limit: int | None) -> list[Row]:
        """Never change the rows that it gives."""
        ...

    def load(self) -> None:
        """Takes all rows into memory, as they are at one moment."""
        ...

    def put(self, old: Row | None, new: Row | None) -> None:
        """Adds, replaces or deletes a row. `old` is the row as `find` gave it."""
        ...

    def clear(self) -> None: ...

    def save(self, value: Any) -> None:
        """Sets the shared value, which must be a new one. The rows are committed with it."""
        ...
