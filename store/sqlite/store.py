"""The `Store` interface on SQLite."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...engine.data import Digest, Millis
from .. import Access
from ..interface import Conflict, NoDatabase, StoreError
from ..rows import EventRow, Identity, Letter, Record, RunFilter, RunRow, Summary, Write
from . import writing
from .connecting import connect, is_set_up, set_up
from .locks import Locks

EVENTS_PER_READ = 2000
"""A log is read in pages, since a reader that stays open keeps the write-ahead log growing."""


class SqliteStore:
    def __init__(self, location: str, access: Access) -> None:
        self.path = Path(location).resolve()
        self._locks = Locks(self.path)
        if not is_set_up(self.path):
            if access != "create":
                raise NoDatabase(f"there is no database at {location}")
            set_up(self.path, self._locks)
        self._reader = connect(self.path, writable=False)
        self._writer = None if access == "read" else connect(self.path, writable=True)

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        assert self._writer is not None
        connection = self._writer.conn
        conflicts: list[Conflict | None] = []
        try:
            with self._locks.writing(patience_s), connection:
                connection.execute(f"pragma busy_timeout = {patience_s * 1000:.0f}")
                connection.execute("begin immediate")
                for write in writes:
                    conflicts.append(writing.conflict_in(connection, write))
                    if conflicts[-1] is None:
                        writing.apply(connection, write)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot write to {self.path}: {error}") from error
        return conflicts

    def run(self, run: str) -> RunRow | None:
        rows = self._rows("select * from runs where id = ?", run)
        return _run_row(rows[0]) if rows else None

    def runs(self, matching: RunFilter) -> list[RunRow]:
        conditions: dict[str, Sequence[Any]] = {"true": ()}
        if statuses := matching.statuses:
            conditions[f"status in ({', '.join('?' * len(statuses))})"] = statuses
        if matching.workflow is not None:
            conditions["? in (workflow, workflow_name)"] = [matching.workflow]
        if matching.since is not None:
            conditions["started_at >= ?"] = [matching.since]
        if (prefix := matching.id_prefix) is not None:
            conditions["id between ? and ?"] = [prefix, f"{prefix}~"]
        for column in ("key", "node", "parent", "origin"):
            if (value := getattr(matching, column)) is not None:
                conditions[f"{column} = ?"] = [value]
        if matching.before is not None:
            conditions["rowid < (select rowid from runs where id = ?)"] = [matching.before]
        rows = self._rows(
            f"select * from runs where {' and '.join(conditions)} order by rowid desc limit ?",
            *(value for values in conditions.values() for value in values),
            -1 if matching.limit is None else matching.limit,
        )
        return [_run_row(row) for row in rows]

    def events(self, run: str, after_seq: int = 0) -> Iterator[EventRow]:
        query = "select * from events where run = ? and seq > ? order by seq limit ?"
        while rows := self._rows(query, run, after_seq, EVENTS_PER_READ):
            yield from map(EventRow._make, rows)
            after_seq = rows[-1][1]

    def payload(self, run: str, digest: Digest) -> bytes | None:
        return self._value("select body from payloads where run = ? and digest = ?", run, digest)

    def digests(self, run: str) -> list[Digest]:
        return self._column("select digest from payloads where run = ?", run)

    def workflow(self, workflow_hash: str) -> bytes | None:
        return self._value("select body from workflows where hash = ?", workflow_hash)

    def record(self, scope: str, name: str) -> Record | None:
        query = "select value, version from records where scope = ? and name = ?"
        rows = self._rows(query, scope, name)
        return Record(*rows[0]) if rows else None

    def records(self, scope: str) -> dict[str, Record]:
        query = "select name, value, version from records where scope = ? order by name"
        return {name: Record(value, version) for name, value, version in self._rows(query, scope)}

    def inbox(self, run: str) -> list[Letter]:
        query = "select id, body from inbox where run = ? order by id"
        return [Letter(*row) for row in self._rows(query, run)]

    def runs_with_letters(self, owner: str | None) -> list[str]:
        query = "select distinct run from inbox cross join runs on runs.id = run where owner is ?"
        return self._column(query, owner)

    def due(self, now: Millis, limit: int) -> list[str]:
        query = "select id from runs where wake_at <= ? and owner is null order by wake_at limit ?"
        return self._column(query, now, limit)

    def next_due(self) -> Millis | None:
        query = "select min(wake_at) from runs where wake_at is not null and owner is null"
        return self._value(query)

    def held_workflows(self, reason: str) -> list[str]:
        # One jump in the index for each workflow, however many runs are held.
        query = """with recursive found (workflow) as (
                select min(workflow) from runs where held = ?1
                union all
                select (
                    select min(workflow) from runs where held = ?1 and workflow > found.workflow
                ) from found where workflow is not null
            ) select workflow from found where workflow is not null"""
        return self._column(query, reason)

    def held(self, reason: str, workflow: str, limit: int) -> list[str]:
        query = "select id from runs where held = ? and workflow = ? order by rowid limit ?"
        return self._column(query, reason, workflow, limit)

    def owners(self) -> list[str]:
        return self._column("select distinct owner from runs where owner is not null")

    def owned_by(self, owner: str, limit: int) -> list[str]:
        return self._column("select id from runs where owner = ? limit ?", owner, limit)

    def renew_lease(self, owner: str, until: Millis) -> None:
        try:
            self._locks.renew_lease(owner, until)
        except OSError as error:
            raise StoreError(f"cannot take a lease beside {self.path}: {error}") from error

    def holds_lease(self, owner: str, now: Millis) -> bool:
        return self._locks.holds_lease(owner, now)

    def files(self) -> list[Path]:
        endings = ("", "-wal", "-shm", "-journal", "-locks")
        return [self.path.with_name(self.path.name + ending) for ending in endings]

    def close(self) -> None:
        self._reader.close()
        if self._writer is not None:
            self._writer.close()
        self._locks.close()

    def _rows(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._reader.conn.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {self.path}: {error}") from error

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self._rows(query, *values)]

    def _value(self, query: str, *values: Any) -> Any:
        return next(iter(self._column(query, *values)), None)


def _run_row(row: Sequence[Any]) -> RunRow:
    fixed = len(Identity.__struct_fields__)
    return RunRow(Identity(*row[:fixed]), Summary(*row[fixed:-1]), row[-1])
