"""The `Store` interface on SQLite."""

import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ...engine.data import Digest, Millis
from .. import workflows
from ..bucket.choice import BUCKETS
from ..bucket.copying import make_whole
from ..bucket.pointers import followed
from ..conditions import conflict_in
from ..copying import load_checked
from ..formats import FORMAT_VERSION, in_use
from ..interface import Backlog, Conflict, NoDatabase, Store, StoreError
from ..opening import Access, Timeouts
from ..queries import Queries
from ..rows import Write
from ..tables import Dump
from . import schema, transfer, upkeep, writing
from .backlog import TableBacklog
from .connecting import connect, format_of, set_up
from .locks import Locks

UPKEEP_PAUSE_S = 0.01
"""Long enough for a waiting writer to get the lock."""
UPGRADE_PATIENCE_S = 600
"""Another process may be upgrading, which reads every event once."""
WORKFLOWS_PER_COMMIT = 50


class SqliteStore(Queries):
    def __init__(self, location: str, access: Access, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self.path = Path(location).resolve()
        self._locks = Locks(self.path)
        self.format = format_of(self.path)
        if not self.format:
            if access != "create":
                raise NoDatabase(f"there is no database at {location}")
            set_up(self.path, self._locks, self.now())
            self.format = format_of(self.path)
        self._readers: dict[int, Database] = {}
        self._writer = None if access == "read" else connect(self.path, writable=True)
        self._wal_bound = upkeep.WalBound(self.path, timeouts.checkpoint_s)
        if self._writer is not None and self._writer.journal_mode != "wal":
            with self._writing(timeouts.upkeep_s):  # a copy by VACUUM INTO has lost that mode
                self._writer.enable_wal()
                self._writer.conn.execute("pragma user_version").fetchall()  # opens its log
        if self._writer is not None and self.format < FORMAT_VERSION and not self.seal_note():
            with ExitStack() as on_failure:
                on_failure.callback(self.close)
                self._upgrade(self._writer)
                on_failure.pop_all()

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        conflicts: list[Conflict | None] = []
        is_synced = any(write.is_synced for write in writes)
        with self._transaction(patience_s, is_synced=is_synced) as transaction:
            for write in map(workflows.with_marks, writes):
                conflicts.append(conflict_in(transaction, write))
                if conflicts[-1] is None:
                    writing.apply(transaction, write)
        return conflicts

    def payload(self, run: str, digest: Digest) -> bytes | None:
        return followed(self, run, digest)

    def backlog(self) -> Backlog:
        return TableBacklog(self)

    async def watch_runs(self, hear: Callable[[str | None], None]) -> None:
        pass  # asking is cheap

    def send_notes(self, notes: Sequence[str]) -> None:
        pass

    async def watch_notes(self, hear: Callable[[str], None]) -> None:
        pass

    def now(self) -> Millis:
        return time.time_ns() // 1_000_000

    def renew_lease(self, owner: str, until: Millis) -> None:
        try:
            self._locks.renew_lease(owner, until)
        except OSError as error:
            raise StoreError(f"cannot take a lease beside {self.path}: {error}") from error

    def holds_lease(self, owner: str, now: Millis) -> bool:
        return self._locks.holds_lease(owner, now)

    def lease_holders(self, now: Millis) -> list[str]:
        return self._locks.lease_holders(now)

    def drop_workflows(self) -> None:
        names = workflows.needless(self._rows)
        for first in range(0, len(names), WORKFLOWS_PER_COMMIT):
            with self._transaction(self._timeouts.upkeep_s) as transaction:
                for name in names[first : first + WORKFLOWS_PER_COMMIT]:
                    workflows.drop_if_needless(transaction.execute, name)
            time.sleep(UPKEEP_PAUSE_S)

    def reclaim(self) -> None:
        while True:
            with self._writing(self._timeouts.upkeep_s) as connection:
                if not upkeep.shrink(connection):
                    # The file gets shorter at a checkpoint: this one, or else a later one.
                    upkeep.empty_wal(connection, self._timeouts.checkpoint_s)
                    return
            time.sleep(UPKEEP_PAUSE_S)

    def scrub(self) -> None:
        program = [sys.executable, "-P", "-m", f"{__package__}.scrubbing"]
        ended = subprocess.run(
            [*program, self.path, str(self._timeouts.upkeep_s)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if ended.returncode:
            raise StoreError(f"cannot wipe {self.path}: {ended.stderr.strip() or 'interrupted'}")

    def copy_to(self, path: Path) -> None:
        try:
            path.touch(mode=0o600, exist_ok=False)
            with closing(connect(path.resolve(), writable=True)) as copy:
                self._reader().backup(copy.conn)
                transfer.unseal(copy.conn)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot copy {self.path}: {error}") from error
        if BUCKETS.all(self):
            with closing(SqliteStore(str(path), "write", self._timeouts)) as store:
                store.leave_buckets_of(self)

    def leave_buckets_of(self, original: Store) -> None:
        """For a new copy of that store."""
        make_whole(self, original, partial(self._transaction, self._timeouts.upkeep_s))

    def dump(self) -> Dump:
        try:
            with closing(connect(self.path, writable=False)) as database:
                database.conn.execute("begin")
                yield from transfer.SqliteTables(database.conn).dump()
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {self.path}: {error}") from error

    def load(self, dump: Dump, version: int) -> None:
        with self._transaction(self._timeouts.upkeep_s) as transaction:
            load_checked(transaction, dump, version, self.now())

    def seal(self, note: str) -> None:
        with self._transaction(self._timeouts.upkeep_s) as transaction:
            transfer.seal(transaction.connection, note)

    def seal_note(self) -> str | None:
        is_sealed = self._value("select 1 from sqlite_master where name = 'seal'")
        return self._value("select note from seal") if is_sealed else None

    def files(self) -> list[Path]:
        endings = ("", "-wal", "-shm", "-journal", "-locks")
        return [self.path.with_name(self.path.name + ending) for ending in endings]

    def close(self) -> None:
        for reader in list(self._readers.values()):
            reader.close()
        if self._writer is not None:
            # The last connection checkpoints as it closes. If another has the lock, this is not it.
            with ExitStack() as stack, closing(self._writer), suppress(StoreError, OSError):
                stack.enter_context(self._locks.writing(self._timeouts.close_s))
        self._locks.close()

    def _upgrade(self, database: Database) -> None:
        with self._writing(UPGRADE_PATIENCE_S) as connection:
            if format_of(self.path) < FORMAT_VERSION:  # another process may have been quicker
                # A process that is alive counts even if it is frozen, and its lease has run out.
                if owners := self._locks.lease_holders(now=0):
                    raise in_use(self.path, owners)
                upkeep.be_patient(connection, self._timeouts.upkeep_s)
                schema.migrate(database, self.now())
        self.format = FORMAT_VERSION

    @contextmanager
    def _transaction(
        self, patience_s: float, *, is_synced: bool = True
    ) -> Generator[writing.Transaction]:
        with self._writing(patience_s) as connection:
            self._wal_bound.enforce(connection)
            upkeep.be_patient(connection, patience_s)
            if not is_synced:  # in WAL mode, the next full commit also syncs those before it
                connection.execute("pragma synchronous = normal")
            try:
                with connection:
                    connection.execute("begin immediate")
                    yield writing.Transaction(connection)
            finally:
                if not is_synced:
                    connection.execute("pragma synchronous = full")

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
