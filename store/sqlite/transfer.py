"""Whole tables in and out, and the seal on a database that has moved."""

from collections.abc import Iterable
from itertools import product
from sqlite3 import Connection
from typing import Any

from ..copying import SEALED
from ..tables import COLUMNS, Dump, Row

_SEALS = [*product(COLUMNS, ("insert", "update", "delete"))]


class SqliteTables:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def execute(self, statement: str, *values: Any) -> list[Any]:
        return self.connection.execute(statement, values).fetchall()

    def dump(self) -> Dump:
        for table, columns in COLUMNS.items():
            if self.execute("select 1 from sqlite_master where name = ?", table):
                rows = self.connection.execute(f"select {', '.join(columns)} from {table}")
                yield from ((table, row) for row in rows)

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        names, marks = ", ".join(COLUMNS[table]), ", ".join("?" * len(COLUMNS[table]))
        self.connection.executemany(f"insert into {table} ({names}) values ({marks})", rows)


def seal(connection: Connection, note: str) -> None:
    """With triggers, which bind connections that are open already, and cost nothing until then."""
    connection.execute("create table seal as select ? as note", (note,))
    for table, verb in _SEALS:
        connection.execute(
            f"""create trigger seal_{table}_{verb} before {verb} on {table}
            begin select raise(abort, '{SEALED}'); end"""
        )


def unseal(connection: Connection) -> None:
    connection.execute("drop table if exists seal")
    for table, verb in _SEALS:
        connection.execute(f"drop trigger if exists seal_{table}_{verb}")
