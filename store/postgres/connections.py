"""Connections to the server. One that is lost is replaced when it is next needed."""

import asyncio
import math
import os
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus

from ...engine.errors import Refusal
from ..interface import OutOfReach, StoreError
from ..location import shown
from .values import adapt, escaped

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

RECONNECT_PAUSE_S = 0.25
"""Reads are made on the event loop, which must not spend all its time on a server that is down."""
FROZEN_AFTER_MS = 3000
"""A process that stops in a transaction keeps its row locks for so long."""
MAX_IDLE = 3

_DEFAULTS = {
    "fallback_application_name": "stepfold",
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 5),
    # A server that has gone without a word is noticed within a lease.
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
    "tcp_user_timeout": 10_000,
}

# A plan that is cached while a table is nearly empty would go on scanning it as it grows.
_SESSION = f"""
set search_path = stepfold;
set default_transaction_isolation = 'read committed';
set idle_in_transaction_session_timeout = {FROZEN_AFTER_MS};
set enable_seqscan = off;
set jit = off;
select set_config('synchronous_commit', 'on', false)
where current_setting('synchronous_commit') = 'off'"""


def execute(connection: Connection, statement: str, *values: Any) -> list[Any]:
    """The rows of a statement that is kept prepared. Each `?` stands for a value."""
    cursor = connection.execute(
        statement.replace("?", "%s").encode(),
        [escaped(value) if isinstance(value, str) else value for value in values],
        prepare=True,
        binary=True,
    )
    return cursor.fetchall() if cursor.rownumber is not None else []


def script(connection: Connection, statements: str, *values: Any) -> list[list[Any]]:
    """Several statements in one message. The rows of those that have any."""
    cursor = psycopg.ClientCursor(connection)
    cursor.execute(statements.encode(), values or None)
    return [each.fetchall() for each in cursor.results() if each.rownumber is not None]


class Connections:
    """Any thread may use it."""

    def __init__(self, url: str) -> None:
        self.name = shown(url)
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message quotes the URL
            raise Refusal("the database's URL is malformed, or has an unknown parameter") from None
        self._conninfo = make_conninfo("", **_DEFAULTS | given | {"client_encoding": "utf8"})
        self._idle: list[Connection] = []
        self._failure = ""
        self.failed_at = -math.inf
        """When connecting last failed, by the monotonic clock."""

    def use(self, verb: str, work: Callable[[Connection], T]) -> T:
        """For work that is safe to repeat, as it is if an idle connection turns out to be lost."""
        if self._idle:
            with suppress(OutOfReach), self.lent(verb) as connection:
                return work(connection)
        with self.lent(verb) as connection:
            return work(connection)

    def rows(self, statement: str, *values: Any) -> list[Any]:
        return self.use("read", lambda connection: execute(connection, statement, *values))

    @contextmanager
    def lent(self, verb: str) -> Generator[Connection]:
        """A transaction that the block leaves open is rolled back."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        except psycopg.Error as error:
            if connection.broken:
                self.close()  # the others have most likely gone with it
            kind = OutOfReach if connection.broken else StoreError
            raise kind(f"cannot {verb} {self.name}: {_first_line(error)}") from error
        finally:
            self._give_back(connection)

    async def listen(self, channel: str, hear: Callable[[str | None], None]) -> None:
        """For ever. It hears None each time it has connected, having missed what came before."""
        while True:
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(
                    self._conninfo, autocommit=True
                ) as connection:
                    await connection.execute(f'listen "{channel}"'.encode())
                    hear(None)
                    async for notice in connection.notifies():
                        hear(notice.payload)
            await asyncio.sleep(RECONNECT_PAUSE_S)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _connect(self) -> Connection:
        if time.monotonic() >= self.failed_at + RECONNECT_PAUSE_S:
            try:
                connection = psycopg.connect(self._conninfo, autocommit=True)
                adapt(connection)
                script(connection, _SESSION)
            except psycopg.Error as error:
                self._failure, self.failed_at = _first_line(error), time.monotonic()
            else:
                return connection
        raise OutOfReach(f"cannot reach {self.name}: {self._failure}")

    def _give_back(self, connection: Connection) -> None:
        status = connection.pgconn.transaction_status
        if status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            with suppress(psycopg.Error):
                connection.rollback()
        is_clean = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_clean and len(self._idle) < MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()


def _first_line(error: psycopg.Error) -> str:
    """The others may quote a row."""
    return str(error).partition("\n")[0]
