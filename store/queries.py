"""The reading half of the `Store` interface, in SQL that SQLite and PostgreSQL both take."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from msgspec import structs

from ..engine.data import Digest, Millis
from ..engine.errors import NotFound
from ..engine.events import Status
from .data_tables import AFTER_ALL_KEYS, Place
from .filtering import MENDED_BY, condition_of
from .rows import (
    IMPORTS,
    PRUNED_SUCCESSES,
    Census,
    EventRow,
    Hold,
    InboxMessage,
    Record,
    RunFilter,
    RunRow,
    SnapshotRow,
    Success,
)
from .tables import (
    BYTES_PER_EVENT,
    BYTES_PER_PAYLOAD,
    OUTLINE,
    PAYLOADS_PER_REMOVAL,
    RUN_COLUMNS,
    run_row,
)

EVENTS_PER_READ = 2000
"""A log is read in pages, since a reader that stays open keeps the database from tidying up."""

SMALL_PAYLOAD_BYTES = 64 * 1024
PAYLOADS_PER_READ = 256

_RUN = f"{', '.join(RUN_COLUMNS)}, {MENDED_BY}"
_RUNS = f"select {_RUN} from runs"
_NO_LIMIT = 2**63 - 1

# A fork's first event is its origin's. That of a trial, or of any run that a trial or a fork has
# started, says that its state is private.
_LATEST_SUCCESSES = """select id, updated_at from runs where status = 'success' and workflow = ?
    and (select body from events where run = runs.id and seq = 1) not like ?
    and not exists (
        with recursive line (origin, mode) as (
            select origin, mode from runs as own where own.id = runs.id
            union all select earlier.origin, earlier.mode from line
            join runs as earlier on earlier.id = line.origin
        ) select 1 from line where mode = 'fork'
    ) order by updated_at desc limit ? offset ?"""
_IS_PRIVATE = '%"private_to":"%'


class Queries(Protocol):
    def run(self, run: str) -> RunRow | None:
        rows = self._rows(f"{_RUNS} where id = ?", run)
        return run_row(rows[0][:-1], rows[0][-1]) if rows else None

    def has_data(self, run: str) -> bool:
        """Not once it has been erased or pruned."""
        return bool(self._value("select length(salt) from runs where id = ?", run))

    def runs(self, matching: RunFilter) -> list[RunRow]:
        """Newest first."""
        return next(self.pages_of_runs(matching), list[RunRow]())

    def pages_of_runs(self, matching: RunFilter) -> Iterator[list[RunRow]]:
        """All that match, newest first, with the filter's limit as the size of a page.

        It keeps its place even if the runs that it has given are pruned meanwhile.
        """
        query = f"select rowid, {_RUN} from runs where {{}} order by rowid desc limit ?"
        where, values = condition_of(matching := self._placed(matching))
        limit = _NO_LIMIT if matching.limit is None else matching.limit
        while rows := self._rows(query.format(where), *values, limit):
            yield [run_row(row[1:-1], row[-1]) for row in rows]
            where, values = condition_of(structs.replace(matching, below=rows[-1][0]))

    def count(self, matching: RunFilter) -> int:
        where, values = condition_of(self._placed(matching))
        return self._value(f"select count(*) from runs where {where}", *values)

    def windows(self, matching: RunFilter, size: int) -> Iterator[tuple[RunFilter, str | None]]:
        """Cuts the listing into parts of about so many runs, or fewer where runs have been pruned.

        Each comes with the run at which it ends, except the last.
        """
        query = """select rowid, id from runs
            where rowid <= coalesce(?, (select max(rowid) from runs)) - ?
            order by rowid desc limit 1"""
        matching = self._placed(matching)
        while edges := self._rows(query, matching.below, size):
            [(place, run)] = edges
            yield structs.replace(matching, down_to=place), run
            matching = structs.replace(matching, below=place)
        yield matching, None

    def _placed(self, matching: RunFilter) -> RunFilter:
        """Refuses a `before` that is gone, since an empty list would pass for the end."""
        if matching.before is None:
            return matching
        if (place := self._value("select rowid from runs where id = ?", matching.before)) is None:
            raise NotFound(f"there is no run {matching.before!r} to list from")
        return structs.replace(matching, before=None, below=place)

    def events(self, run: str, after_seq: int = 0) -> Iterator[EventRow]:
        query = "select * from events where run = ? and seq > ? order by seq limit ?"
        while rows := self._rows(query, run, after_seq, EVENTS_PER_READ):
            yield from map(EventRow._make, rows)
            if len(rows) < EVENTS_PER_READ:
                return
            after_seq = rows[-1][1]

    def snapshots(self, run: str, until_step: int | None = None) -> list[SnapshotRow]:
        """Oldest first."""
        query = """select seq, step, hash, body from snapshots
            where run = ? and step <= coalesce(?, step) order by seq"""
        return [SnapshotRow(*row) for row in self._rows(query, run, until_step)]

    def payload_row(self, run: str, digest: Digest) -> bytes | None:
        return self._value("select body from payloads where run = ? and digest = ?", run, digest)

    def small_rows_with(self, mark: bytes, max_bytes: int, run: str) -> dict[Digest, bytes]:
        """Those of the run's payloads that begin with the mark. It reads no larger one."""
        query = f"""select digest, body from payloads where run = ?
            and case when length(body) <= {max_bytes} then substr(body, 1, {len(mark)}) = ? end"""
        return dict(self._rows(query, run, mark))

    def small_payloads(self, run: str) -> Iterator[tuple[Digest, bytes | None]]:
        """The name of each of the run's payloads, with its row unless that is large."""
        query = f"""select digest, case when length(body) <= {SMALL_PAYLOAD_BYTES} then body end
            from payloads where run = ? and digest > ? order by digest limit ?"""
        after = ""
        while rows := self._rows(query, run, after, PAYLOADS_PER_READ):
            yield from rows
            if len(rows) < PAYLOADS_PER_READ:
                return
            after = rows[-1][0]

    def digests(self, run: str) -> list[Digest]:
        """The names of the run's payloads."""
        return self._column("select digest from payloads where run = ?", run)

    def weight(self, run: str) -> int:
        """What is stored of a run, in bytes. It may stop counting at `BYTES_PER_REMOVAL`.

        It is 0 only if the run has no event, snapshot or payload.
        """
        query = f"""select cast(coalesce(sum(weight), 0) as bigint) from (
            select weight from (
                select length(body) + {BYTES_PER_PAYLOAD} as weight from payloads
                where run = ? limit {PAYLOADS_PER_REMOVAL}
            ) as first
            union all select (select max(seq) from events where run = ?) * {BYTES_PER_EVENT}
            union all select length(body) from snapshots where run = ?
        ) as parts"""
        return self._value(query, run, run, run)

    def workflow(self, workflow_hash: str) -> bytes | None:
        """Its outline, if `drop_workflows` has left only that."""
        query = "select body from workflows where hash in (?, ?) order by hash limit 1"
        return self._value(query, workflow_hash, workflow_hash + OUTLINE)

    def record(self, scope: str, name: str) -> Record | None:
        query = "select value, version from records where scope = ? and name = ?"
        rows = self._rows(query, scope, name)
        return Record(*rows[0]) if rows else None

    def records(self, scope: str) -> dict[str, Record]:
        query = "select name, value, version from records where scope = ? order by name"
        return {name: Record(value, version) for name, value, version in self._rows(query, scope)}

    def record_names(self, first_scope: str, last_scope: str) -> list[tuple[str, str]]:
        """The scope and name of each record in that range of scopes."""
        query = "select scope, name from records where scope between ? and ?"
        return self._rows(query, first_scope, last_scope)

    def table_rows(
        self, place: Place, prefixes: Sequence[bytes], limit: int | None
    ) -> list[tuple[int, str, bytes | None]]:
        """The first rows by id of a data table, each with the fields of a `TableRow`.

        If there are prefixes, it gives only the rows that have a key which begins with one.
        """
        own, most = "from table_rows where scope = ? and record = ?", limit or _NO_LIMIT
        record = place.scope, place.name
        if not prefixes:
            return self._rows(f"select id, cells, sealed {own} order by id limit ?", *record, most)
        keyed = """select id from (
            select id from table_index where key between ? and ? order by key limit ?
        ) as keyed"""
        # As subqueries, the rows are looked up by id whatever the planner believes of their number.
        row = f"{own} and id = found.id"
        query = f"""select id, (select cells {row}), (select sealed {row})
            from ({" union ".join([keyed] * len(prefixes))} order by id limit ?) as found"""
        ranges = (value for each in prefixes for value in (each, each + AFTER_ALL_KEYS, most))
        return self._rows(query, *record, *record, *ranges, most)

    def inbox(self, run: str) -> list[InboxMessage]:
        query = "select id, body from inbox where run = ? order by id"
        return [InboxMessage(*row) for row in self._rows(query, run)]

    def runs_with_messages(self, owner: str | None) -> list[str]:
        """That owner's runs, or those with no owner, whose inbox is not empty."""
        query = "select distinct run from inbox where (select owner from runs where id = run)"
        if owner is None:
            return self._column(f"{query} is null")
        return self._column(f"{query} = ?", owner)

    def due(self, now: Millis, limit: int) -> list[str]:
        """Runs with no owner whose timer has come, the longest overdue first."""
        query = "select id from runs where wake_at <= ? and owner is null order by wake_at limit ?"
        return self._column(query, now, limit)

    def next_due(self) -> Millis | None:
        """The earliest timer of a run with no owner."""
        query = """select wake_at from runs where wake_at is not null and owner is null
            order by wake_at limit 1"""
        return self._value(query)

    def held_workflows(self, reason: str) -> list[str]:
        """The workflows that have a run held for the reason with that code."""
        # One jump in the index for each workflow, however many runs are held.
        query = """with recursive found (workflow) as (
                select min(workflow) from runs where held = ?
                union all
                select (
                    select min(workflow) from runs where held = ? and workflow > found.workflow
                ) from found where workflow is not null
            ) select workflow from found where workflow is not null"""
        return self._column(query, reason, reason)

    def held(self, reason: str, workflow: str, limit: int) -> list[str]:
        """The oldest first."""
        query = "select id from runs where held = ? and workflow = ? order by rowid limit ?"
        return self._column(query, reason, workflow, limit)

    def holds(self) -> list[Hold]:
        """Those with the most runs come first."""
        query = """select held, workflow, (
                select workflow_name from runs
                where held = holds.held and workflow = holds.workflow order by rowid desc limit 1
            ), number from (
                select held, workflow, count(*) as number from runs where held is not null
                group by held, workflow
            ) as holds order by number desc, held, workflow"""
        return [*map(Hold._make, self._rows(query))]

    def next_timers(self, limit: int) -> list[RunRow]:
        """The runs that are due, or will be soonest. One that waits briefly keeps its owner."""
        ownerless = f"{_RUNS} where wake_at is not null and owner is null order by wake_at limit ?"
        # The `||` and `+` keep the planner from the indexes of statuses and timers, both large.
        owned = f"""{_RUNS} where id in (select id from runs where owner is not null)
            and status || '' = 'waiting' and wake_at + 0 is not null order by wake_at + 0 limit ?"""
        found = [*self._rows(ownerless, limit), *self._rows(owned, limit)]
        rows = {row[0]: run_row(row[:-1]) for row in found}.values()
        return sorted(rows, key=lambda row: row.summary.wake_at or 0)[:limit]

    def owners(self) -> list[str]:
        """Everyone who owns a run, alive or not."""
        return self._column("select distinct owner from runs where owner is not null")

    def owned_by(self, owner: str, limit: int) -> list[str]:
        return self._column("select id from runs where owner = ? limit ?", owner, limit)

    def census(self, now: Millis) -> Census:
        """Quick however many runs have finished or are waiting."""
        statuses, held = Counter[Status](), Counter[str]()
        query = """select status, held, cast(sum(runs) as bigint) from tallies
            group by status, held having sum(runs) > 0"""
        for status, reason, runs in self._rows(query):
            statuses[status] += runs
            if reason:
                held[reason] += runs
        due = self._value("select count(*) from runs where wake_at <= ? and owner is null", now)
        return Census(dict(statuses), dict(held), due)

    def last_successes(self, workflows: Iterable[str]) -> dict[str, Success]:
        """By workflow id, the successful run that ended last.

        Trials, forks, what follows from either, and imported runs do not count.
        """
        return {each: found for each in workflows if (found := self._last_success(each))}

    def _last_success(self, workflow: str) -> Success | None:
        stored, pruned = (
            self._last_stored_success(workflow),
            self.record(PRUNED_SUCCESSES, workflow),
        )
        if pruned and (stored is None or stored.ended_at < int(pruned.value)):
            return Success(None, int(pruned.value))
        return stored

    def _last_stored_success(self, workflow: str) -> Success | None:
        seen = 0
        while rows := self._rows(_LATEST_SUCCESSES, workflow, _IS_PRIVATE, seen + 1, seen):
            for run, ended_at in rows:
                if self.record(IMPORTS, run) is None:
                    return Success(run, ended_at)
            seen += len(rows)
        return None

    @abstractmethod
    def _rows(self, query: str, *values: Any) -> list[Any]:
        """Each `?` stands for a value."""

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self._rows(query, *values)]

    def _value(self, query: str, *values: Any) -> Any:
        return next(iter(self._column(query, *values)), None)
