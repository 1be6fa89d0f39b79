"""The `Store` interface on SQLite."""

import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ...engine.data import Digest, Millis
from ...engine.events import Status
from .. import Access
from ..interface import Conflict, NoDatabase, StoreError
from ..rows import (
    Census,
    EventRow,
    Identity,
    Letter,
    Record,
    RunFilter,
    RunRow,
    SnapshotRow,
    Summary,
    Write,
)
from . import upkeep, writing
from .connecting import connect, is_set_up, set_up
from .locks import Locks

EVENTS_PER_READ = 2000
"""A log is read in pages, since a reader that stays open keeps the write-ahead log growing."""
UPKEEP_PATIENCE_S = 30
UPKEEP_PAUSE_S = 0.01
"""Long enough for a waiting writer to get the lock."""
CLOSE_PATIENCE_S = 1


class SqliteStore:
    def __init__(self, location: str, access: Access) -> None:
        self.path = Path(location).resolve()
        self._locks = Locks(self.path)
        if not is_set_up(self.path):
            if access != "create":
                raise NoDatabase(f"there is no database at {location}")
            set_up(self.path, self._locks)
        self._readers: dict[int, Database] = {}
        self._writer = None if access == "read" else connect(self.path, writable=True)
        self._wal_bound = upkeep.WalBound(self.path)
        if self._writer is not None and self._writer.journal_mode != "wal":
            with self._writing(UPKEEP_PATIENCE_S):  # a copy by VACUUM INTO has lost that mode
                self._writer.enable_wal()
                self._writer.conn.execute("pragma user_version").fetchall()  # opens its log

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        conflicts: list[Conflict | None] = []
        with self._writing(patience_s) as connection, connection:
            self._wal_bound.enforce(connection)
            upkeep.be_patient(connection, patience_s)
            connection.execute("begin immediate")
            for write in writes:
                conflicts.append(writing.conflict_in(connection, write))
                if conflicts[-1] is None:
                    writing.apply(connection, write)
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
        if matching.idle_since is not None:
            conditions["updated_at < ?"] = [matching.idle_since]
        if (prefix := matching.id_prefix) is not None:
            conditions["id between ? and ?"] = [prefix, f"{prefix}~"]
        for column in ("key", "node", "parent", "origin", "salt"):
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

    def snapshots(self, run: str, until_step: int | None = None) -> list[SnapshotRow]:
        query = """select seq, step, hash, body from snapshots
            where run = ? and step <= coalesce(?, step) order by seq"""
        return [SnapshotRow(*row) for row in self._rows(query, run, until_step)]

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

    def census(self, now: Millis) -> Census:
        statuses, held = Counter[Status](), Counter[str]()
        for status, reason, runs in self._rows("select * from tallies where runs > 0"):
            statuses[status] += runs
            if reason:
                held[reason] += runs
        due = self._value("select count(*) from runs where wake_at <= ? and owner is null", now)
        return Census(dict(statuses), dict(held), due)

    def reclaim(self) -> None:
        while True:
            with self._writing(UPKEEP_PATIENCE_S) as connection:
                if not upkeep.shrink(connection):
                    # The file gets shorter at a checkpoint: this one, or else a later one.
                    upkeep.empty_wal(connection, upkeep.WAL_PATIENCE_S)
                    return
            time.sleep(UPKEEP_PAUSE_S)

    def scrub(self) -> None:
        # `secure_delete` misses the copies that rows leave behind when they move between pages.
        with self._writing(UPKEEP_PATIENCE_S) as connection:
            connection.execute("vacuum")
        deadline = time.monotonic() + UPKEEP_PATIENCE_S
        while time.monotonic() < deadline:
            with self._writing(UPKEEP_PATIENCE_S) as connection:
                if upkeep.empty_wal(connection, upkeep.WAL_PATIENCE_S):
                    return
            time.sleep(UPKEEP_PAUSE_S)
        raise StoreError(f"a long reader of {self.path} keeps its write-ahead log in use")

    def copy_to(self, path: Path) -> None:
        try:
            path.touch(mode=0o600, exist_ok=False)
            with closing(connect(path.resolve(), writable=True)) as copy:
                self._reader().backup(copy.conn)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot copy {self.path}: {error}") from error

    def files(self) -> list[Path]:
        endings = ("", "-wal", "-shm", "-journal", "-locks")
        return [self.path.with_name(self.path.name + ending) for ending in endings]

    def close(self) -> None:
        for reader in list(self._readers.values()):
            reader.close()
        if self._writer is not None:
            # The last connection checkpoints as it closes. If another has the lock, this is not it.
            with ExitStack() as stack, closing(self._writer), suppress(StoreError, OSError):
                stack.enter_context(self._locks.writing(CLOSE_PATIENCE_S))
        self._locks.close()

    @contextmanager
    def _writing(self, patience_s: float) -> Generator[sqlite3.Connection]:
        assert self._writer is not None
        try:
            with self._locks.writing(patience_s):
                yield self._writer.conn
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot write to {self.path}: {error}") from error

    def _reader(self) -> sqlite3.Connection:
        """One for each thread. Statements that overlap on one connection share a snapshot, so a
        thread that reads a large file would hide the latest commits from the others."""
        thread = threading.get_ident()
        if thread not in self._readers:
            self._readers[thread] = connect(self.path, writable=False)
        return self._readers[thread].conn

    def _rows(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._reader().execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {self.path}: {error}") from error

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self._rows(query, *values)]

    def _value(self, query: str, *values: Any) -> Any:
        return next(iter(self._column(query, *values)), None)


def _run_row(row: Sequence[Any]) -> RunRow:
    fixed = len(Identity.__struct_fields__)
    return RunRow(Identity(*row[:fixed]), Summary(*row[fixed:-1]), row[-1])
