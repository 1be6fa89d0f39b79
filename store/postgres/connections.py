"""Connections to the server. One that is lost, or no longer leads to the primary, is replaced."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus

from ..interface import OutOfReach, StoreError
from ..opening import Timeouts
from .hosts import Hosts, first_line
from .session import Connection, execute

T = TypeVar("T")

MAX_IDLE = 3


class Connections:
    """Any thread may use it."""

    def __init__(self, hosts: Hosts, name: str, timeouts: Timeouts) -> None:
        self.hosts = hosts
        self.name = name
        self.timeouts = timeouts
        self._idle: list[Connection] = []
        self._failure = ""
        self._retry_at = -math.inf
        self.failed_at = -math.inf
        """When a connection was last lost or could not be made, by the monotonic clock."""

    def use(self, verb: str, work: Callable[[Connection], T]) -> T:
        """For work that is safe to repeat, as it is if an idle connection turns out to be lost."""
        if self._idle:
            with suppress(OutOfReach):
                return self._use_once(verb, work)
        return self._use_once(verb, work)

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
            message = f"cannot {verb} {self.name}: {first_line(error)}"
            if not (connection.broken or isinstance(error, ReadOnlySqlTransaction)):
                raise StoreError(message) from error
            connection.close()
            self.close()  # the others lead to the same server
            self.failed_at = time.monotonic()
            raise OutOfReach(message) from error
        finally:
            self._give_back(connection)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _use_once(self, verb: str, work: Callable[[Connection], T]) -> T:
        with self.lent(verb) as connection:
            result = work(connection)
            if self.hosts.needs_primary:
                connection.check_writable()  # or what was read may be stale
            return result

    def _connect(self) -> Connection:
        if time.monotonic() >= self._retry_at:
            try:
                return self.hosts.connect()
            except psycopg.Error as error:
                self._failure, self.failed_at = first_line(error), time.monotonic()
                self._retry_at = self.failed_at + self.timeouts.reconnect_s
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
