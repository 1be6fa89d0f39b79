"""Makes a `Write` inside an open transaction."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from sqlite3 import Connection

from msgspec.structs import astuple

from ...engine.data import Digest
from ..interface import Conflict
from ..rows import Append, Change, Post, Write

ROWS_PER_INSERT = 32
"""Each count is a statement of its own, and a connection keeps 128 of those prepared."""

_UNFINISHED = "status in ('new', 'running', 'waiting')"


def conflict_in(connection: Connection, write: Write) -> Conflict | None:
    """Every condition is checked before anything is changed, so nothing needs undoing."""
    for append in write.appends:
        found = connection.execute(
            "select seq, owner from runs where id = ?", (append.identity.id,)
        ).fetchone()
        if found != ((append.after_seq, append.owner) if append.after_seq else None):
            return Conflict(f"run {append.identity.id} has moved on, or has another owner")
        if append.after_seq and append.needs_empty_inbox and _has_unread(connection, append):
            return Conflict(f"run {append.identity.id} has a message")

    for change in write.changes:
        if change.after_version not in (None, _version(connection, change)):
            return Conflict(f"{change.scope}/{change.name} has changed")

    for claim in write.claims:
        found = connection.execute(
            f"select owner from runs where id = ? and {_UNFINISHED}", (claim.run,)
        ).fetchone()
        if found != (claim.previous_owner,):
            return Conflict(f"run {claim.run} has finished, or has another owner")

    for run in (*write.deletions, *write.erasures):
        query = f"select 1 from runs where id = ? and {_UNFINISHED}"
        if connection.execute(query, (run,)).fetchone():
            return Conflict(f"run {run} has not finished")
    return None


def apply(connection: Connection, write: Write) -> None:
    for append in write.appends:
        _append(connection, append)
    if write.workflows:
        connection.executemany(
            "insert or ignore into workflows values (?, ?)", write.workflows.items()
        )
    for change in write.changes:
        _change(connection, change)
    for post in write.posts:
        _post(connection, post)
    for claim in write.claims:
        connection.execute("update runs set owner = ? where id = ?", (claim.owner, claim.run))
    for run in write.erasures:
        _delete_data(connection, run)
        connection.execute("update runs set salt = x'', key = null where id = ?", (run,))
    for run in write.deletions:
        _delete_data(connection, run)
        connection.execute("delete from events where run = ?", (run,))
        connection.execute("delete from snapshots where run = ?", (run,))
        connection.execute("delete from runs where id = ?", (run,))


def _delete_data(connection: Connection, run: str) -> None:
    connection.execute("delete from payloads where run = ?", (run,))
    connection.execute("delete from inbox where run = ?", (run,))


def _has_unread(connection: Connection, append: Append) -> bool:
    letters = connection.execute("select id from inbox where run = ?", (append.identity.id,))
    return not {letter for (letter,) in letters} <= set(append.read_letters)


def _version(connection: Connection, change: Change) -> int:
    found = connection.execute(
        "select version from records where scope = ? and name = ?", (change.scope, change.name)
    ).fetchone()
    return found[0] if found else 0


def _append(connection: Connection, append: Append) -> None:
    changing = (*astuple(append.summary), None if append.release else append.owner)
    if append.after_seq:
        connection.execute(
            """update runs set status = ?, seq = ?, step = ?, node = ?, updated_at = ?,
            wake_at = ?, held = ?, error = ?, labels = ?, owner = ? where id = ?""",
            (*changing, append.identity.id),
        )
    else:
        row = (*astuple(append.identity), *changing)
        connection.execute(f"insert into runs values ({', '.join('?' * len(row))})", row)
    _insert(connection, "fail into events", append.events)
    _add_payloads(connection, append.identity.id, append.payloads)
    for snapshot in append.snapshots:
        row = (append.identity.id, *snapshot)
        connection.execute("insert into snapshots values (?, ?, ?, ?, ?)", row)
    for letter in append.read_letters:
        connection.execute("delete from inbox where id = ?", (letter,))


def _post(connection: Connection, post: Post) -> None:
    posted = connection.execute(
        f"insert into inbox (run, body) select id, ? from runs where id = ? and {_UNFINISHED}",
        (post.body, post.run),
    )
    if posted.rowcount:
        _add_payloads(connection, post.run, post.payloads)


def _add_payloads(connection: Connection, run: str, payloads: dict[Digest, bytes]) -> None:
    rows = [(run, digest, body) for digest, body in payloads.items()]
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
