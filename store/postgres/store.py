"""The `Store` interface on PostgreSQL."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...engine.data import Digest, Millis
from .. import workflows
from ..bucket.pointers import followed
from ..copying import load_checked
from ..formats import FORMAT_VERSION
from ..interface import Backlog, Conflict, NoDatabase, StoreError
from ..location import shown
from ..opening import Access, Timeouts
from ..queries import Queries
from ..rows import Record, Write
from ..tables import Dump
from . import schema, transfer, writing
from .clock import ServerClock
from .connections import Connections
from .hosts import Hosts
from .jobs import JobBacklog
from .listening import listen
from .session import Connection, execute, script

NOTES_CHANNEL = "stepfold_notes"
MIN_RENEWAL_MS = 1000
"""Each renewal is a commit, so a lease is not moved on by less."""
FORGET_LEASE_AFTER_MS = 3_600_000
AMNESTY_S = 3
"""After an outage every lease has run out. Their owners get so long to come back."""


class PostgresStore(Queries):
    def __init__(self, url: str, access: Access, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        hosts = Hosts(url, needs_primary=access != "read")
        self._connections = Connections(hosts, shown(url), timeouts)
        self._clock = ServerClock()
        self._leases: dict[str, Millis] = {}
        name = self._connections.name
        with ExitStack() as on_failure:
            on_failure.callback(self._connections.close)
            with self._connections.lent("open") as connection:
                if not schema.format_of(connection, name):
                    if access != "create":
                        raise NoDatabase(f"there is no stepfold database at {name}")
                    schema.set_up(connection, name)
                self.format = schema.format_of(connection, name)
                if access != "read" and not self.seal_note():
                    if self.format < FORMAT_VERSION:
                        schema.upgrade(connection, name)
                        self.format = FORMAT_VERSION
                    schema.migrate_queue(connection, name)
                self._clock.set(connection)
            on_failure.pop_all()

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        marked = [*map(workflows.with_marks, writes)]
        with self._connections.lent("write to") as connection:
            return writing.write(
                connection, marked, patience_s, self._timeouts.frozen_ms, self.now()
            )

    def record(self, scope: str, name: str) -> Record | None:
        query = "select value, version from records where scope = ? and hashed(name) = hashed(?)"
        rows = self._rows(query, scope, name)
        return Record(*rows[0]) if rows else None

    def payload(self, run: str, digest: Digest) -> bytes | None:
        return followed(self, run, digest)

    def backlog(self) -> Backlog:
        return JobBacklog(self._connections)

    async def watch_runs(self, hear: Callable[[str | None], None]) -> None:
        await listen(self._connections, writing.RUNS_CHANNEL, hear)

    def send_notes(self, notes: Sequence[str]) -> None:
        self._rows(f"select pg_notify('{NOTES_CHANNEL}', unnest(?::text[]))", list(notes))

    async def watch_notes(self, hear: Callable[[str], None]) -> None:
        await listen(self._connections, NOTES_CHANNEL, lambda note: hear(note) if note else None)

    def now(self) -> Millis:
        return self._clock.now()

    def renew_lease(self, owner: str, until: Millis) -> None:
        def renew(connection: Connection) -> None:
            if owner not in self._leases:
                long_ago = until - FORGET_LEASE_AFTER_MS
                execute(connection, "delete from leases where until < ?", long_ago)
            statement = """insert into leases values (?, ?)
                on conflict (owner) do update set until = excluded.until"""
            execute(connection, statement, owner, until)
            self._clock.set(connection)

        if owner not in self._leases or abs(until - self._leases[owner]) >= MIN_RENEWAL_MS:
            self._connections.use("renew a lease in", renew)
            self._leases[owner] = until

    def holds_lease(self, owner: str, now: Millis) -> bool:
        until = self._value("select until from leases where owner = ?", owner)
        return until is not None and self._is_held(until, now)

    def lease_holders(self, now: Millis) -> list[str]:
        leases = self._rows("select owner, until from leases")
        return [owner for owner, until in leases if self._is_held(until, now)]

    def drop_workflows(self) -> None:
        for name in workflows.needless(self._rows):
            with self._connections.lent("write to") as connection:
                script(connection, f"begin; select pg_advisory_xact_lock({writing.WORKFLOWS_LOCK})")
                workflows.drop_if_needless(partial(execute, connection), name)
                connection.commit()

    def reclaim(self) -> None:
        pass  # autovacuum does

    def scrub(self) -> None:
        # Rewriting the tables would stop every reader, and still leave the write-ahead log.
        tables = ("payloads", "inbox", "runs", "records", "workflows", "table_rows", "table_index")
        # It must be alone in its message, so behind a pooler it has no search path.
        vacuum = f"vacuum {', '.join(f'stepfold.{each}' for each in tables)}".encode()
        self._connections.use("vacuum", lambda connection: connection.execute(vacuum))

    def copy_to(self, path: Path) -> None:
        from ..sqlite.store import SqliteStore  # it is slow to import, and only this needs it

        try:
            path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise StoreError(f"cannot copy {self._connections.name}: {error}") from error
        with closing(SqliteStore(str(path), "create", self._timeouts)) as copy:
            copy.load(self.dump(), self.format)
            copy.leave_buckets_of(self)

    def dump(self) -> Dump:
        with self._connections.lent("read") as connection:
            tables = transfer.PostgresTables(connection)
            tables.begin_dump()
            yield from tables.dump()

    def load(self, dump: Dump, version: int) -> None:
        with self._connections.lent("write to") as connection:
            tables = transfer.PostgresTables(connection)
            tables.begin_load()
            load_checked(tables, dump, version, self.now())
            tables.commit_load(self.now())

    def seal(self, note: str) -> None:
        with self._connections.lent("seal") as connection:
            transfer.seal(connection, note)

    def seal_note(self) -> str | None:
        return self._value("select seal_note from format")

    def files(self) -> list[Path]:
        return []

    def close(self) -> None:
        with suppress(StoreError):  # then they run out
            while self._leases:
                self._rows("delete from leases where owner = ?", self._leases.popitem()[0])
        self._connections.close()

    def _is_held(self, until: Millis, now: Millis) -> bool:
        return until > now or time.monotonic() < self._connections.failed_at + AMNESTY_S

    def _rows(self, query: str, *values: Any) -> list[Any]:
        return self._connections.rows(query, *values)
