"""n8n's PostgreSQL database, read in one transaction that cannot write."""

from collections.abc import Generator
from contextlib import closing, contextmanager

import psycopg

from ....store.location import check_url, shown
from .database import Database, SignOfLife, unreadable

_OTHER_CLIENTS = """
    SELECT count(*) AS clients FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
      AND application_name = ''
"""
"""n8n keeps a connection open to check on the server, and gives it no name, unlike psql."""


class PostgresDatabase(Database):
    MARK, ERROR = "%s", psycopg.Error
    TABLES = "SELECT table_schema AS place, table_name AS name FROM information_schema.tables"

    def sign_of_life(self) -> SignOfLife | None:
        self._query("SELECT pg_stat_clear_snapshot()")
        if clients := self._query(_OTHER_CLIENTS)[0]["clients"]:
            words = f"{self.name} has {clients} other connection{'s' * (clients > 1)}"
            return SignOfLife(words, is_certain=False)
        return None


@contextmanager
def open_postgres(url: str) -> Generator[Database]:
    check_url(url)
    try:
        connection = psycopg.connect(url, application_name="stepfold n8n")
    except psycopg.Error as error:
        raise unreadable(shown(url), error) from None
    with closing(connection):
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        yield PostgresDatabase(shown(url), connection)
