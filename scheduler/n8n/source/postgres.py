"""n8n's PostgreSQL database, read in one transaction that cannot write."""

from collections.abc import Generator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.rows import dict_row

from ....engine.errors import Refusal
from ....store.location import check_url, shown
from .database import Database, Row, SignOfLife

_TABLES = "SELECT table_schema, table_name FROM information_schema.tables"
_OTHER_CLIENTS = """
    SELECT count(*) AS clients FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
      AND application_name = ''
"""
"""n8n keeps a connection open to check on the server, and gives it no name, unlike psql."""


class PostgresDatabase(Database):
    def __init__(self, name: str, connection: psycopg.Connection[Any]) -> None:
        self.name = name
        self._connection = connection
        tables = self._query(_TABLES, ())
        super().__init__(name, ((each["table_schema"], each["table_name"]) for each in tables))

    def sign_of_life(self) -> SignOfLife | None:
        self._query("SELECT pg_stat_clear_snapshot()", ())
        if clients := self._query(_OTHER_CLIENTS, ())[0]["clients"]:
            words = f"{self.name} has {clients} other connection{'s' * (clients > 1)}"
            return SignOfLife(words, is_certain=False)
        return None

    def _query(self, statement: str, values: tuple[Any, ...]) -> list[Row]:
        try:
            with self._connection.cursor(row_factory=dict_row) as cursor:
                return cursor.execute(statement.replace("?", "%s").encode(), values).fetchall()
        except psycopg.Error as error:
            raise _refusal(self.name, error) from None


@contextmanager
def open_postgres(url: str) -> Generator[Database]:
    check_url(url)
    try:
        connection = psycopg.connect(url, application_name="stepfold n8n")
    except psycopg.Error as error:
        raise _refusal(shown(url), error) from None
    with closing(connection):
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        yield PostgresDatabase(shown(url), connection)


def _refusal(name: str, error: psycopg.Error) -> Refusal:
    cause = str(error).partition("\n")[0]
    return Refusal(f"cannot read {name}: {cause}")
