"""One connection: its settings, and the two ways to send it statements.

A direct connection is set up once, and keeps its statements prepared. A pooler may give each
transaction another of the server's sessions, and that session to other clients in between. It does
not tell whether it will. So behind any pooler nothing outlasts a transaction: each one begins with
the settings, and no statement is prepared.
"""

from typing import Any

import psycopg
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row, tuple_row

from ..opening import Timeouts
from .values import adapt, escaped

# A plan that is cached while a table is nearly empty would go on scanning it as it grows.
_SETTINGS = (
    "search_path = stepfold",
    f"idle_in_transaction_session_timeout = {Timeouts().frozen_ms}",
    "enable_seqscan = off",
    "jit = off",
    "datestyle = iso",  # psycopg can read the times of jobs in no other style
)

PROBE = """select pg_backend_pid(), current_setting('transaction_read_only') = 'on',
    current_setting('synchronous_commit')"""


def is_pooled(connection: psycopg.BaseConnection[Any], backend_pid: int) -> bool:
    """A pooler greets its client with a process id of its own making."""
    return connection.info.backend_pid != backend_pid


class Connection(psycopg.Connection[tuple[Any, ...]]):
    is_read_only = False
    """As of the last transaction."""
    preamble = ""
    """What each transaction begins with, behind a pooler."""

    def configure(self) -> None:
        adapt(self)
        (((backend_pid, self.is_read_only, durability),),) = script(self, PROBE)
        durability = "on" if durability == "off" else durability
        settings = (*_SETTINGS, f"synchronous_commit = {durability}")
        if is_pooled(self, backend_pid):
            self.prepare_threshold = None
            local = (*settings, "transaction_isolation = 'read committed'")
            self.preamble = "".join(f"set local {each}; " for each in local)
        else:
            lasting = (*settings, "default_transaction_isolation = 'read committed'")
            script(self, "".join(f"set {each}; " for each in lasting))

    def check_writable(self) -> None:
        """It costs no round trip: since version 14, the server reports a change with any answer."""
        reported = self.pgconn.parameter_status(b"default_transaction_read_only")
        if self.is_read_only or (reported == b"on" and not self.preamble):
            raise ReadOnlySqlTransaction("the server is read-only")

    @property
    def needs_preamble(self) -> bool:
        return bool(self.preamble) and self.pgconn.transaction_status == TransactionStatus.IDLE


def execute(connection: Connection, statement: str, *values: Any) -> list[Any]:
    """The rows of a statement that is kept prepared, where it can be. Each `?` is a value."""
    statement = statement.replace("?", "%s")
    given = [escaped(value) if isinstance(value, str) else value for value in values]
    if connection.needs_preamble:
        return [row for rows in script(connection, statement, *given) for row in rows]
    cursor = connection.execute(statement.encode(), given, prepare=True, binary=True)
    return cursor.fetchall() if cursor.rownumber is not None else []


def script(
    connection: Connection, statements: str, *values: Any, named: bool = False
) -> list[list[Any]]:
    """Several statements in one message. The rows of those that have any.

    With `named`, the rows are named tuples.
    """
    if not connection.needs_preamble:
        return _send(connection, statements, values, named)
    # One message is one transaction, and a `begin` in it takes in the statements before it.
    message = f"{connection.preamble}show transaction_read_only; {statements}"
    read_only, *results = _send(connection, message, values, named)
    connection.is_read_only = read_only == [("on",)]
    return results


def _send(
    connection: Connection, message: str, values: tuple[Any, ...], named: bool
) -> list[list[Any]]:
    cursor = psycopg.ClientCursor(connection, row_factory=namedtuple_row if named else tuple_row)
    cursor.execute(message.encode(), values or None)
    return [each.fetchall() for each in cursor.results() if each.rownumber is not None]
