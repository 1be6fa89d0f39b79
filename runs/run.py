"""A run, as the fold of its log."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from math import inf
from typing import Self

from ..engine.data import Batch, Task
from ..engine.errors import NotFound, Refusal
from ..engine.events import Entry
from ..engine.fold import fold
from ..engine.lifecycle import IllegalEvent
from ..engine.state import RunState
from ..engine.workflow import NodeName, Workflow
from ..nodes.sdk.values import JsonObject
from ..store.interface import Store, StoreError
from ..store.log_format import decode_workflow, first_link, from_row
from ..store.rows import Identity, RunFilter, RunRow
from .payloads import READER, Payloads, Sealer
from .requested import with_requested
from .snapshots import Snapshot, Snapshots, readable


def find_run(store: Store, given: str) -> RunRow:
    """`given` is an id, a unique prefix of one, or `last`."""
    if given == "last":
        found = store.runs(RunFilter(limit=1))
    else:
        found = store.runs(RunFilter(id_prefix=given, limit=2)) if given else []
    if not found:
        raise NotFound("there are no runs yet" if given == "last" else f"there is no run {given!r}")
    if len(found) > 1:
        examples = " and ".join(row.identity.id for row in found)
        raise Refusal(f"several runs begin with {given!r}, such as {examples}")
    return found[0]


def check_step(row: RunRow, step: int | None) -> None:
    if step is not None and not 0 <= step <= row.summary.step:
        raise Refusal(
            f"step {step} is out of range: run {row.identity.id} has steps 0 to {row.summary.step}"
        )


class StoredRun:
    def __init__(self, store: Store, identity: Identity, sealer: Sealer = READER) -> None:
        self.store = store
        self.identity = identity
        self.state = RunState()
        self.payloads = Payloads(store, identity, sealer)
        self.last_link = first_link(identity.id)
        self.snapshots = Snapshots()
        self.workflows: dict[str, Workflow] = {}
        """The versions that need not be read again, by hash."""
        self._grown: tuple[tuple[str, int], Workflow] | None = None

    def replay(self, until_step: int | None = None) -> Self:
        self.skip_ahead(until_step)
        for entry, link in self.unseen(until_step):
            self.apply(entry, link)
        return self

    def glance(self) -> Self:
        """As `replay`, for those who ask only where the run stands: it may lack earlier tasks."""
        self.skip_ahead(with_tasks=False)
        return self.replay()

    def skip_ahead(self, until_step: int | None = None, *, with_tasks: bool = True) -> None:
        """To the last snapshot up to that step, if nothing has been folded yet."""
        rows = [] if self.state.seq else self.store.snapshots(self.id, until_step)
        if stored := list(readable(rows if with_tasks else rows[-1:])):
            self.restore(stored, with_tasks=with_tasks)

    def restore(self, snapshots: Sequence[Snapshot], *, with_tasks: bool = True) -> bool:
        """Takes the state of the last of them, unless that cannot be used."""
        last = max(snapshots, key=lambda each: each.seq)
        event = next(self.store.events(self.id, last.seq - 1), None)
        if event is None or event.hash != last.link:
            return False
        if state := self.snapshots.restore(last, snapshots, with_tasks=with_tasks):
            self.state, self.last_link = state, last.link
        return state is not None

    def unfold(self, until_step: int | None = None, *, until_seq: float = inf) -> Iterator[Entry]:
        """Folds the stored events that it has not seen, and yields each once it is applied."""
        return starmap(self.apply, self.unseen(until_step, until_seq=until_seq))

    def unseen(
        self, until_step: int | None = None, *, until_seq: float = inf
    ) -> Iterator[tuple[Entry, bytes]]:
        """The stored events that it has not seen, with their hashes. Apply each before the next."""
        for row in self.store.events(self.id, self.state.seq):
            if row.seq > until_seq or (until_step is not None and row.step > until_step):
                return
            if row.seq != self.state.seq + 1:
                raise StoreError(f"event {self.state.seq + 1} of run {self.id} is missing")
            yield from_row(row), row.hash
        if not self.state.seq:
            raise StoreError(f"the log of run {self.id} is missing")

    def apply(self, entry: Entry, link: bytes) -> Entry:
        try:
            fold(self.state, entry.event, entry.at)
        except (IllegalEvent, LookupError, AssertionError) as error:
            raise StoreError(f"event {entry.seq} of run {self.id} is damaged: {error}") from None
        self.last_link = link
        return entry

    @property
    def id(self) -> str:
        return self.identity.id

    @property
    def mode(self) -> str:
        return self.identity.mode

    @property
    def timezone(self) -> str:
        return self.state.start.timezone

    @property
    def workflow_hash(self) -> str:
        return self.state.workflow

    @property
    def graph(self) -> Workflow:
        """The workflow as it is stored. Unlike `workflow`, it is cheap to ask for at each event."""
        return self.workflow_version(self.workflow_hash)

    @property
    def workflow(self) -> Workflow:
        """With the nodes that a body has requested so far, each attached to that body."""
        stored, requested = self.graph, self.state.requested
        if not requested:
            return stored
        if self._grown is None or self._grown[0] != (self.workflow_hash, len(requested)):
            self._grown = (self.workflow_hash, len(requested)), with_requested(stored, requested)
        return self._grown[1]

    def workflow_version(self, name: str) -> Workflow:
        if name not in self.workflows:
            body = self.store.workflow(name)
            if body is None:
                raise StoreError(f"the workflow of run {self.id} is missing")
            self.workflows[name] = decode_workflow(body)
        return self.workflows[name]

    def tasks(self, node: NodeName) -> Sequence[Task]:
        return self.state.tasks.get(node, ())

    def all_tasks(self) -> list[Task]:
        tasks = (task for tasks in self.state.tasks.values() for task in tasks)
        return sorted(tasks, key=lambda task: task.step)

    def pinned(self, node: NodeName) -> Batch | None:
        return self.state.pinned.get(node)

    def memory(self, node: NodeName) -> JsonObject:
        digest = self.state.memory.get(node)
        return self.payloads.read_json(digest) if digest else {}

    def labels(self) -> dict[str, str]:
        digest = self.state.labels
        return self.payloads.read_json(digest) if digest and not self.payloads.is_erased else {}
