"""What a store holds and is handed. Stores do not look inside events or payloads."""

from typing import NamedTuple

from msgspec import Struct

from ..engine.data import Digest, Millis
from ..engine.events import Status
from ..engine.state import RunState


class EventRow(NamedTuple):
    run: str
    seq: int
    step: int
    type: str
    at: Millis
    body: str
    hash: bytes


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


def summary_of(state: RunState) -> Summary:
    if state.finished:
        wake_at = None
    else:
        wake_at = state.suspended.until if state.suspended else state.started_at
    return Summary(state.status, state.seq, state.pops, state.node, state.updated_at, wake_at)


class Identity(Struct, frozen=True):
    """What is fixed when a run is created."""

    id: str
    family: str
    """A run shares its payloads with its forks and children. This is the first one's id."""
    salt: bytes
    workflow: str
    workflow_name: str
    mode: str
    started_at: Millis
    key: str | None = None


class RunRow(Struct, frozen=True):
    identity: Identity
    summary: Summary
    owner: str | None


class RunFilter(Struct, frozen=True):
    statuses: tuple[Status, ...] = ()
    workflow: str | None = None
    """An id or a name."""
    since: Millis | None = None
    id_prefix: str | None = None
    limit: int | None = None


class Record(Struct, frozen=True):
    """A value outside any log: state that runs share, a run key, a credential, a variable."""

    value: bytes
    version: int


class Letter(Struct, frozen=True):
    """A message in a run's inbox."""

    id: int
    body: bytes


class Append(Struct):
    """Events for one run. It is refused unless the log ends at `after_seq` and is the owner's."""

    identity: Identity
    owner: str
    after_seq: int
    """0 creates the run."""
    events: list[EventRow]
    summary: Summary
    read_letters: list[int] = []
    release: bool = False
    needs_empty_inbox: bool = False


class Change(Struct, frozen=True):
    scope: str
    name: str
    value: bytes | None
    """None deletes the record."""
    after_version: int | None = None
    """Refused unless the record is at this version; 0 is no record. None takes any."""


class Post(Struct, frozen=True):
    """A message for a run. It is dropped if the run has finished."""

    run: str
    body: bytes


class Claim(Struct, frozen=True):
    """Refused unless the run is unfinished and its owner is still `previous_owner`."""

    run: str
    owner: str
    previous_owner: str | None


class Write(Struct):
    """Changes that are made together or not at all."""

    appends: list[Append] = []
    payloads: list[tuple[str, Digest, bytes]] = []
    """Each with its family."""
    workflows: dict[str, bytes] = {}
    changes: list[Change] = []
    posts: list[Post] = []
    claims: list[Claim] = []

    def include(self, other: "Write") -> None:
        self.appends += other.appends
        self.payloads += other.payloads
        self.workflows |= other.workflows
        self.changes += other.changes
        self.posts += other.posts
        self.claims += other.claims
