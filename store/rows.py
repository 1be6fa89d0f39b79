"""What a store holds and is handed. Stores do not look inside events or payloads."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from ..engine.data import Digest, Millis
from ..engine.events import Status
from ..engine.state import RunState

OWN_MARKS = b"\0stepfold "
"""How each stored form of our own begins. Users' data that begins so is always sealed."""

IMPORTS = "imports"
"""The scope of the records, by run id, that say that a run was made elsewhere."""

PRUNED_SUCCESSES = "pruned successes"
"""The scope of the records, by workflow id, that say when its last pruned success ended."""


class EventRow(NamedTuple):
    run: str
    seq: int
    step: int
    type: str
    at: Millis
    body: str
    hash: bytes


class SnapshotRow(NamedTuple):
    seq: int
    step: int
    hash: bytes
    """That of the event after which it was taken."""
    body: bytes


class Summary(Struct, frozen=True):
    """A cache of a run's folded state, written with the events that it follows from."""

    status: Status
    seq: int
    step: int
    node: str | None
    """The node that the run is at, or ended at."""
    updated_at: Millis
    wake_at: Millis | None
    """The run's timer: from then on, it needs an owner."""
    held: str | None = None
    """The code of the reason."""
    error: Digest | None = None
    labels: Digest | None = None


def summary_of(state: RunState) -> Summary:
    if state.finished or state.held:
        wake_at = None
    else:
        wake_at = state.wait_ends_at if state.is_resting else state.started_at
    return Summary(
        state.status,
        state.seq,
        state.pops,
        state.node,
        state.updated_at,
        wake_at,
        state.held and type(state.held).__name__,
        state.finished and state.finished.error,
        state.labels,
    )


class Identity(Struct, frozen=True):
    """What is fixed when a run is created."""

    id: str
    salt: bytes
    """A fork has its origin's, so that the events it copies name the payloads it copies.
    It is empty once the run's data has been erased."""
    workflow: str
    workflow_name: str
    mode: str
    started_at: Millis
    key: str | None = None
    parent: str | None = None
    origin: str | None = None
    """The run that it is a fork or a retry of."""


class RunRow(Struct, frozen=True):
    identity: Identity
    summary: Summary
    owner: str | None
    mended_by: str | None = None
    """If it has failed or was canceled: the retry, or the retry of a retry, that has succeeded."""


class RunFilter(Struct, frozen=True):
    statuses: tuple[Status, ...] = ()
    workflow: str | None = None
    """An id or a name."""
    since: Millis | None = None
    until: Millis | None = None
    """Only runs that started before then."""
    ended_since: Millis | None = None
    is_mended: bool | None = None
    id_prefix: str | None = None
    key: str | None = None
    node: str | None = None
    parent: str | None = None
    origin: str | None = None
    ids: tuple[str, ...] = ()
    salts: tuple[bytes, ...] = ()
    """One is shared by the runs that have copied one another's payloads. It has no index."""
    held: str | None = None
    """The code of the reason."""
    is_held: bool = False
    workflow_like: str | None = None
    """A pattern for SQL's `like`, which the workflow's id or name fits in lower case."""
    active_since: Millis | None = None
    """Only runs whose last event is no older."""
    idle_since: Millis | None = None
    """Only runs whose last event is older."""
    before: str | None = None
    """Only runs that come after this one in the listing, to read it page by page."""
    below: int | None = None
    """The store's own form of `before`: a place in the listing, which outlasts its run."""
    down_to: int | None = None
    """Only runs up to and including this place, to bound what one query reads."""
    limit: int | None = None


class Hold(NamedTuple):
    """The runs of one workflow that are held for one reason."""

    reason: str
    workflow: str
    workflow_name: str
    runs: int


class Census(Struct, frozen=True):
    """Numbers of runs. A status or a reason that no run has is left out."""

    statuses: dict[Status, int]
    held: dict[str, int]
    """By the code of the reason."""
    due: int
    """Runs that need an owner and have none."""


class Success(NamedTuple):
    run: str | None
    """None once it has been pruned."""
    ended_at: Millis


class Record(Struct, frozen=True):
    """A value outside any log: state that runs share, a run key, a credential, a variable."""

    value: bytes
    version: int


class InboxMessage(Struct, frozen=True):
    """A message in a run's inbox."""

    id: int
    body: bytes


class Deferred(Struct, frozen=True):
    """A payload that stays out of memory until its turn to be stored has come."""

    size: int
    read: Callable[[], bytes]

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        return self.read()


Body = bytes | Deferred


class Staged(Struct, frozen=True):
    """Payloads that a later write will name. They are dropped if the run has finished."""

    run: str
    payloads: dict[Digest, Body]
    is_new: bool = False
    """That write creates the run. Otherwise they are dropped if there is no such run."""


class Append(Struct):
    """Events for one run. It is refused unless the log ends at `after_seq` and is the owner's."""

    identity: Identity
    owner: str | None
    """None for a run that nobody drives: one that is being imported or erased."""
    after_seq: int
    """0 creates the run."""
    events: list[EventRow]
    summary: Summary
    payloads: dict[Digest, Body] = {}
    read_messages: list[int] = []
    release: bool = False
    needs_empty_inbox: bool = False
    snapshots: list[SnapshotRow] = []

    @property
    def copied_run(self) -> str | None:
        """The origin of the fork or retry that this creates. It must still have its data."""
        return self.identity.origin if self.owner and not self.after_seq else None


class TableRow(NamedTuple):
    id: int
    cells: str
    """A JSON object, in which any secret is masked."""
    sealed: bytes | None
    """If it holds a secret, the whole row encrypted."""


class RowChanges(Struct):
    """What becomes of the rows of a data table, and of their keys. The old ones go first."""

    clears: bool = False
    old_ids: list[int] = []
    old_keys: list[bytes] = []
    new_rows: list[TableRow] = []
    new_keys: list[bytes] = []

    @property
    def weight(self) -> int:
        """So many bytes of payloads would take about as long to write."""
        keys = len(self.old_keys) + len(self.new_keys)
        return sum(len(row.cells) for row in self.new_rows) + 1000 * keys


class Change(Struct, frozen=True):
    scope: str
    name: str
    value: bytes | None
    """None deletes the record."""
    after_version: int | None = None
    """Refused unless the record is at this version; 0 is no record. None takes any."""
    rows: RowChanges | None = None
    """For a record that describes a data table."""


class Post(Struct, frozen=True):
    """A message for a run. It is dropped if the run has finished."""

    run: str
    body: bytes
    payloads: dict[Digest, Body] = {}


class Claim(Struct, frozen=True):
    """Refused unless the run is unfinished and its owner is still `previous_owner`."""

    run: str
    owner: str
    previous_owner: str | None


class Write(Struct):
    """Changes that are made together or not at all."""

    appends: list[Append] = []
    workflows: dict[str, bytes] = {}
    """By hash. Those that come without any append are kept for good."""
    changes: list[Change] = []
    posts: list[Post] = []
    claims: list[Claim] = []
    deletions: list[str] = []
    """Runs to remove with their events, payloads and inbox. Refused if one is unfinished.

    Of a large run, only the row and the inbox are sure to go. See `store/removing.py`."""
    erasures: list[str] = []
    """Runs that lose their payloads, inbox, salt and key. Refused if one is unfinished.

    Of a large run, some payloads are left for a repeat."""
    staged: list[Staged] = []
    deferred: "list[Callable[[], Write]]" = []
    """Parts that take long to work out. `in_stages` does that, and a store never sees them."""
    is_synced: bool = True
    """If not, a store need not wait for the disk. The write then survives the death of the process,
    but a loss of power only once a synced one has followed. So nothing may leave on its word."""

    @property
    def payload_bytes(self) -> int:
        size = 0
        for part in (*self.appends, *self.posts, *self.staged):
            size += sum(map(len, part.payloads.values()))
        return size

    @property
    def weight(self) -> int:
        """So many bytes of payloads would take about as long to write."""
        rows = sum(each.rows.weight for each in self.changes if each.rows) if self.changes else 0
        return self.payload_bytes + rows

    def include(self, other: "Write") -> None:
        self.appends += other.appends
        self.workflows |= other.workflows
        self.changes += other.changes
        self.posts += other.posts
        self.claims += other.claims
        self.deletions += other.deletions
        self.erasures += other.erasures
        self.deferred += other.deferred
