"""Runs a SELECT over items in an in-memory SQLite database, within limits.

n8n runs these queries with alasql, which would also run in our sandbox. It is not used, because
it compares every pair of rows for a RIGHT or FULL join, a join on two fields, a subquery and a
UNION. With 20,000 rows in each input, such a join takes over 20 s there and under 1 s here. It
also loses values: the MAX of text is null, and `SELECT *` after a UNION ALL gives empty rows.
"""

import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice

from sqlglot import exp

from ...sdk.conversion import json_text
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.limits import MAX_PAIRS, check_fields, check_pairs
from ...sdk.paths import value_key
from ...sdk.values import UNDEFINED, Value, to_number
from .sql_lineage import lineage_of, linked_to_all
from .sql_plan import Plan, read_path
from .sql_translation import Path, Table, Translator, Tree, parse
from .sql_values import Cell, define_functions, to_cell

TIME_LIMIT_S = 30
MAX_BYTES = 100_000_000
"""Of one value, and of all the values that one SELECT computes."""
MAX_PATTERN_BYTES = 1000
"""Of a LIKE, which cannot be interrupted within one value."""

Named = Mapping[str, Sequence[Item]]

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def run_query(text: str, tables: Named, parameters: Sequence[Value], traced: bool) -> list[Item]:
    try:
        query = parse(text)
        lineage = lineage_of(text, query, tables) if traced else "all"
        items = _Query(parameters, query if lineage == "named" else None).items(query, tables)
    except RecursionError:
        raise NodeError("The query is nested too deeply") from None
    return linked_to_all(items, tables) if lineage == "all" else items


def _distinct(items: Iterable[Item]) -> Iterable[Item]:
    return {value_key(item.json): item for item in items}.values()


def _name_alike(operation: Tree) -> None:
    """The columns of a UNION and the like are named by its first SELECT."""
    names: list[str] = operation.this.named_selects
    second: Tree = operation.expression
    if isinstance(second, exp.Select) and not (operation.is_star or second.is_star):
        columns: list[Tree] = second.expressions
        if len(names) == len(columns) and all(names):
            renamed = (exp.alias_(each.unalias(), names[at]) for at, each in enumerate(columns))
            second.set("expressions", list(renamed))


class _Query:
    def __init__(self, parameters: Sequence[Value], traced: Tree | None) -> None:
        self._traced = traced
        self._parameters = {f"p{at}": to_cell(value) for at, value in enumerate(parameters)}
        self._seconds_left = _countdown(TIME_LIMIT_S)
        self._fields = 0

    def items(self, query: Tree, tables: Named) -> list[Item]:
        if isinstance(query, exp.Table):
            if query.name not in tables or query.db:
                raise NodeError(f"There is no table {query.name}: use {', '.join(tables)}")
            return list(tables[query.name])
        if isinstance(query, exp.Subquery):
            return self.items(query.this, tables)
        if not isinstance(query, exp.Select | exp.SetOperation):
            raise NodeError("A query can read only its inputs")
        for named in query.ctes:
            tables = {**tables, named.alias: self.items(named.this, tables)}
        query.set("with_", None)
        start = self._count(query, "offset", 0)
        stop = start + self._count(query, "limit", MAX_PAIRS + 1)
        if isinstance(query, exp.SetOperation):
            return self._set_operation(query, tables)[start:stop]
        if query.args.get("distinct"):
            query.set("distinct", None)
            return list(_distinct(self._select(query, tables, MAX_PAIRS + 1)))[start:stop]
        return self._select(query, tables, stop)[start:]

    def _count(self, query: Tree, clause: str, default: int) -> int:
        if not (given := query.args.get(clause)):
            return default
        query.set(clause, None)
        text = given.expression.name if given.expression else ""
        count = to_number(self._parameters.get(text, text or UNDEFINED))
        if not isinstance(count, int) or count < 0:
            raise NodeError(f"{clause.upper()} must be a whole number")
        return count

    def _set_operation(self, query: Tree, tables: Named) -> list[Item]:
        if query.args.get("order"):
            whole = exp.select("*").from_("united")
            whole.set("order", query.args["order"].pop())
            return self.items(whole, {"united": self._set_operation(query, tables)})
        _name_alike(query)
        left, right = self.items(query.this, tables), self.items(query.expression, tables)
        if isinstance(query, exp.Union):
            items = left + right
            check_pairs(len(items))
        else:
            keys, wanted = {value_key(item.json) for item in right}, type(query) is exp.Intersect
            items = [item for item in left if (value_key(item.json) in keys) == wanted]
        return list(_distinct(items)) if query.args.get("distinct") else items

    def _select(self, select: Tree, tables: Named, stop: int) -> list[Item]:
        plan = Plan(select, Translator(partial(self.items, tables=tables)), select is self._traced)
        with _database(self._seconds_left) as database:
            try:
                _prepare(database, plan.tables)
                rows = database.execute(plan.sql, self._parameters)
                return [self._counted(plan.item(row)) for row in _bounded(islice(rows, stop))]
            except sqlite3.Error as error:
                if self._seconds_left() <= 0:
                    raise NodeError(f"The query took more than {TIME_LIMIT_S} s") from None
                raise NodeError(f"The query failed: {error}") from None

    def _counted(self, item: Item) -> Item:
        self._fields += len(item.json)
        check_fields(self._fields)
        return item


def _countdown(seconds: float) -> Callable[[], float]:
    """Of this thread's computing. macOS tells other threads only that of the whole process."""
    clock = time.process_time
    if sys.platform != "darwin":
        clock = partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    end = clock() + seconds
    return lambda: end - clock()


@contextmanager
def _database(seconds_left: Callable[[], float]) -> Generator[sqlite3.Connection]:
    """SQLite forgets an interruption that comes between statements, so it is repeated."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(max(seconds_left(), 0.01)):
            if seconds_left() <= 0:
                database.interrupt()

    with closing(sqlite3.connect(":memory:")) as database:
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield database
        finally:
            done.set()
            watcher.join()


def _prepare(database: sqlite3.Connection, tables: Sequence[Table]) -> None:
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)
    database.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)
    define_functions(database)
    for table in tables:
        _load(database, table)
    database.execute("ANALYZE")  # Or a join may take the index that tells the fewest rows apart.
    database.set_authorizer(_only_reading)


def _only_reading(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _load(database: sqlite3.Connection, table: Table) -> None:
    def cell(item: Item, path: Path, as_key: bool) -> Cell:
        value = read_path(item.json, path)
        return json_text(value) if as_key else to_cell(value)

    name, columns = table.sql_name, ["position INTEGER PRIMARY KEY", *table.columns.values()]
    database.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    database.executemany(
        f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})",
        (
            (position, *(cell(item, *column) for column in table.columns))
            for position, item in enumerate(table.items)
        ),
    )
    for at, key in enumerate(sorted(table.keys)):
        database.execute(f"CREATE INDEX {name}_{at} ON {name} ({key})")


def _bounded(rows: Iterable[Sequence[Cell]]) -> Iterator[Sequence[Cell]]:
    size = 0
    for count, row in enumerate(rows, 1):
        check_pairs(count)
        size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if size > MAX_BYTES:
            raise NodeError(f"The query computes more than {MAX_BYTES:,} bytes")
        yield row
