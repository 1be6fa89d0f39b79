"""Makes a `Write` inside an open transaction."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from sqlite3 import Connection

from msgspec.structs import astuple

from ...engine.data import Digest
from ...engine.events import Status
from .. import data_tables
from ..conditions import is_unfinished, is_wanted
from ..rows import Append, Body, Change, Write
from ..tables import BYTES_PER_PAYLOAD, BYTES_PER_REMOVAL, EVENTS_PER_REMOVAL, TABLES_OF_LOGS
from .transfer import SqliteTables

ROWS_PER_INSERT = 32
"""Each count is a statement of its own, and a connection keeps 128 of those prepared."""

_GO_ON = """update runs set seq = ?2, step = ?3, node = ?4, updated_at = ?5, error = ?8, labels = ?9
    where id = ?11 and status = ?1 and wake_at is ?6 and held is ?7 and owner is ?10"""
"""For most commits. SQLite writes the index of each column that is set, even to the same value."""


class Transaction(SqliteTables):
    """A `TransactionView`."""

    def head(self, run: str) -> tuple[int, str | None, Status] | None:
        found = self.execute("select seq, owner, status from runs where id = ?", run)
        return found[0] if found else None

    def has_data(self, run: str) -> bool:
        return bool(self.execute("select 1 from runs where id = ? and length(salt) > 0", run))

    def message_ids(self, run: str) -> set[int]:
        return {message for (message,) in self.execute("select id from inbox where run = ?", run)}

    def version(self, scope: str, name: str) -> int:
        found = self.execute(
            "select version from records where scope = ? and name = ?", scope, name
        )
        return found[0][0] if found else 0


def apply(transaction: Transaction, write: Write) -> None:
    connection = transaction.connection
    for staged in write.staged:
        if is_wanted(transaction, staged):
            _add_payloads(connection, staged.run, staged.payloads)
    for append in write.appends:
        _append(connection, append)
    if write.workflows:
        connection.executemany(
            "insert or ignore into workflows values (?, ?)", write.workflows.items()
        )
    for change in write.changes:
        _change(connection, change)
    data_tables.apply(transaction, write)
    for post in write.posts:
        if is_unfinished(transaction, post.run):
            connection.execute("insert into inbox (run, body) values (?, ?)", (post.run, post.body))
            _add_payloads(connection, post.run, post.payloads)
    for claim in write.claims:
        connection.execute("update runs set owner = ? where id = ?", (claim.owner, claim.run))
    for run in (*write.erasures, *write.deletions):
        _erase(connection, run)
    for run in write.deletions:
        for table in TABLES_OF_LOGS:
            first = f"(select min(seq) from {table} where run = :run)"
            connection.execute(
                f"delete from {table} where run = :run and seq < {first} + {EVENTS_PER_REMOVAL}",
                {"run": run},
            )
        connection.execute("delete from runs where id = ?", (run,))


def _erase(connection: Connection, run: str) -> None:
    sizes = connection.execute("select rowid, length(body) from payloads where run = ?", (run,))
    doomed, total = list[tuple[int]](), 0
    for rowid, size in sizes:
        doomed.append((rowid,))
        if (total := total + size + BYTES_PER_PAYLOAD) >= BYTES_PER_REMOVAL:
            break
    sizes.close()
    connection.executemany("delete from payloads where rowid = ?", doomed)
    connection.execute("update runs set salt = x'', key = null where id = ?", (run,))
    connection.execute("delete from inbox where run = ?", (run,))


def _append(connection: Connection, append: Append) -> None:
    changing = (*astuple(append.summary), None if append.release else append.owner)
    if not append.after_seq:
        row = (*astuple(append.identity), *changing)
        connection.execute(f"insert into runs values ({', '.join('?' * len(row))})", row)
    elif not connection.execute(_GO_ON, (*changing, append.identity.id)).rowcount:
        connection.execute(
            """update runs set status = ?, seq = ?, step = ?, node = ?, updated_at = ?,
            wake_at = ?, held = ?, error = ?, labels = ?, owner = ? where id = ?""",
            (*changing, append.identity.id),
        )
    _insert(connection, "fail into events", append.events)
    _add_payloads(connection, append.identity.id, append.payloads)
    for snapshot in append.snapshots:
        row = (append.identity.id, *snapshot)
        connection.execute("insert into snapshots values (?, ?, ?, ?, ?)", row)
    for message in append.read_messages:
        connection.execute("delete from inbox where id = ?", (message,))


def _add_payloads(connection: Connection, run: str, payloads: dict[Digest, Body]) -> None:
    rows = [(run, digest, bytes(body)) for digest, body in payloads.items()]
    _insert(connection, "ignore into payloads", rows)


def _insert(connection: Connection, target: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Many rows to a statement take half the time of `executemany`."""
    for first in range(0, len(rows), ROWS_PER_INSERT):
        group = rows[first : first + ROWS_PER_INSERT]
        statement = _insertion(target, len(group), len(group[0]))
        connection.execute(statement, [*chain.from_iterable(group)])


@cache
def _insertion(target: str, rows: int, columns: int) -> str:
    row = f"({', '.join('?' * columns)})"
    return f"insert or {target} values {', '.join([row] * rows)}"


def _change(connection: Connection, change: Change) -> None:
    if change.value is None:
        connection.execute(
            "delete from records where scope = ? and name = ?", (change.scope, change.name)
        )
    else:
        connection.execute(
            """insert into records values (?, ?, ?, 1)
            on conflict (scope, name)
            do update set value = excluded.value, version = version + 1""",
            (change.scope, change.name, change.value),
        )
