"""Works out in memory what a batch of writes comes to, from the rows that it has locked."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

from msgspec import structs

from ...engine.data import Digest, Millis
from ...engine.events import UNFINISHED, Status
from ..conditions import is_unfinished, is_wanted
from ..rows import Append, Body, Change, Post, RunRow, Write
from ..tables import Row, run_values
from . import jobs
from . import statements as sql
from .statements import Bulk

Name = tuple[str, str]


class LockedRows:
    """A `TransactionView`. It is a copy of those rows, with the changes of the writes so far."""

    def __init__(
        self, runs: Iterable[RunRow], messages: Iterable[tuple[str, int]], versions: dict[Name, int]
    ) -> None:
        self._stored_runs = {row.identity.id: row for row in runs}
        self._stored_records = set(versions)
        self._runs = dict(self._stored_runs)
        self._versions = versions
        self._values: dict[Name, bytes | None] = {}
        self._inboxes: defaultdict[str, dict[int, bytes | None]] = defaultdict(dict)
        """A message that is not stored yet has a negative id, and its body."""
        for run, message in messages:
            self._inboxes[run][message] = None
        self._new_messages = count(-1, -1)
        self._read_messages: list[int] = []
        self._appends: defaultdict[str, list[Append]] = defaultdict(list)
        self._payloads: defaultdict[str, dict[Digest, Body]] = defaultdict(dict)
        self._workflows: dict[str, bytes] = {}
        self._touched: dict[str, None] = {}
        self._emptied: set[str] = set()
        self._deleted: set[str] = set()

    def head(self, run: str) -> tuple[int, str | None, Status] | None:
        row = self._runs.get(run)
        return row and (row.summary.seq, row.owner, row.summary.status)

    def has_data(self, run: str) -> bool:
        return run in self._runs and bool(self._runs[run].identity.salt)

    def message_ids(self, run: str) -> set[int]:
        return set(self._inboxes[run])

    def version(self, scope: str, name: str) -> int:
        return self._versions.get((scope, name), 0)

    def apply(self, write: Write) -> None:
        for staged in write.staged:
            if is_wanted(self, staged):
                self._payloads[staged.run] |= staged.payloads
        for append in write.appends:
            self._append(append)
        self._workflows |= write.workflows
        for change in write.changes:
            self._change(change)
        for post in write.posts:
            self._post(post)
        for claim in write.claims:
            self._put(structs.replace(self._runs[claim.run], owner=claim.owner))
        for run in (*write.erasures, *write.deletions):
            self._erase(run)
        for run in write.deletions:
            self._deleted.add(run)
            self._runs.pop(run, None)
            self._appends.pop(run, None)

    @property
    def grown(self) -> list[str]:
        """The runs that others can know of, and that get events."""
        return [run for run in self._appends if run in self._stored_runs]

    def removals(self) -> dict[Bulk, list[Row]]:
        """These come first, since a name may be used again."""
        emptied: list[Row] = [(run,) for run in self._emptied]
        deleted: list[Row] = [(run,) for run in self._deleted]
        return {
            sql.DELETE_RUNS: deleted,
            sql.DELETE_INBOXES: emptied,
            sql.DELETE_FIRST_PAYLOADS: emptied,
            **dict.fromkeys(sql.DELETE_STARTS_OF_LOGS, deleted),
        }

    def payloads(self) -> Iterable[Row]:
        for run, payloads in self._payloads.items():
            yield from ((run, digest, bytes(body)) for digest, body in payloads.items())

    def changes(self) -> dict[Bulk, list[Row]]:
        """Rows for which another transaction may compete are in a fixed order."""
        parts: defaultdict[Bulk, list[Row]] = defaultdict(list)
        tallies = Counter[tuple[str, str]]()
        for run in self._touched:
            before, after = self._stored_runs.get(run), self._runs.get(run)
            if before:
                tallies[before.summary.status, before.summary.held or ""] -= 1
            if after:
                tallies[after.summary.status, after.summary.held or ""] += 1
                if after is not before:
                    statement = sql.CHANGE_RUNS if before else sql.ADD_RUNS
                    parts[statement].append(run_values(after))

        for run, appends in self._appends.items():
            for append in appends:
                parts[sql.ADD_EVENTS] += append.events
                parts[sql.ADD_SNAPSHOTS] += [(run, *each) for each in append.snapshots]
        for run, inbox in self._inboxes.items():
            parts[sql.ADD_MESSAGES] += [(run, body) for body in inbox.values() if body is not None]
        parts[sql.DELETE_MESSAGES] += [(message,) for message in self._read_messages]
        parts[sql.ADD_WORKFLOWS] += sorted(self._workflows.items())
        for name, value in sorted(self._values.items()):
            is_stored = name in self._stored_records
            if value is not None:
                statement = sql.CHANGE_RECORDS if is_stored else sql.ADD_RECORDS
                parts[statement].append((*name, value, self._versions[name]))
            elif is_stored:
                parts[sql.DELETE_RECORDS].append(name)
        parts[sql.COUNT_RUNS] += sorted((*kind, runs) for kind, runs in tallies.items() if runs)
        return {statement: parts[statement] for statement in _ORDER}

    def old_jobs(self) -> list[str]:
        """The runs that may have a job from before. If one still needs a job, it gets a new one."""
        before = (self._stored_runs.get(run) for run in self._touched)
        return [row.identity.id for row in before if row and row.owner is None]

    def new_jobs(self) -> list[tuple[str, Millis]]:
        """The runs that need a job, and when each is due."""
        after = (self._runs[run] for run in self._touched if run in self._runs)
        return [(row.identity.id, due) for row in after if (due := self._due(row)) is not None]

    def _due(self, row: RunRow) -> Millis | None:
        if row.owner is not None or row.summary.status not in UNFINISHED:
            return None
        return jobs.AT_ONCE if self._inboxes[row.identity.id] else row.summary.wake_at

    def _put(self, row: RunRow) -> None:
        self._runs[row.identity.id] = row
        self._touched[row.identity.id] = None

    def _append(self, append: Append) -> None:
        run = append.identity.id
        identity = self._runs[run].identity if append.after_seq else append.identity
        self._put(RunRow(identity, append.summary, None if append.release else append.owner))
        self._appends[run].append(append)
        self._payloads[run] |= append.payloads
        self._read_messages += append.read_messages
        for message in append.read_messages:
            self._inboxes[run].pop(message, None)

    def _change(self, change: Change) -> None:
        name = change.scope, change.name
        self._values[name] = change.value
        self._versions[name] = 0 if change.value is None else self.version(*name) + 1

    def _post(self, post: Post) -> None:
        if is_unfinished(self, post.run):
            self._inboxes[post.run][next(self._new_messages)] = post.body
            self._payloads[post.run] |= post.payloads
            self._touched[post.run] = None

    def _erase(self, run: str) -> None:
        self._emptied.add(run)
        self._payloads.pop(run, None)
        self._inboxes.pop(run, None)
        if row := self._runs.get(run):
            identity = structs.replace(row.identity, salt=b"", key=None)
            self._put(structs.replace(row, identity=identity))


_ORDER = (
    sql.ADD_RECORDS,
    sql.ADD_WORKFLOWS,
    sql.ADD_RUNS,
    sql.CHANGE_RUNS,
    sql.CHANGE_RECORDS,
    sql.DELETE_RECORDS,
    sql.ADD_EVENTS,
    sql.ADD_SNAPSHOTS,
    sql.ADD_MESSAGES,
    sql.DELETE_MESSAGES,
    sql.COUNT_RUNS,
)
