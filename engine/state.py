"""A run's state. Only `fold` changes it."""

from collections import deque
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from .data import Batch, Digest, Input, Millis, Task
from .events import (
    Callback,
    Handling,
    Parent,
    RunErased,
    RunFinished,
    RunStarted,
    RunSuspended,
    Status,
)
from .journal import Journal
from .lifecycle import Phase
from .order.waiting import Slots
from .reasons import AskedFor, HoldReason
from .workflow import NodeName


class Job(Struct, frozen=True, gc=False):
    """An entry of the stack: run this node on these inputs."""

    node: NodeName
    inputs: tuple[Input, ...]
    asked: AskedFor | None = None
    continues: bool = False
    """The node has begun, and has stepped aside for those that it asked for."""


class Step(Struct):
    """A node that was popped and has not finished."""

    job: Job
    run_index: int
    number: int
    """The step at which it was first popped."""
    started_at: Millis
    attempt: int = 0
    attempts_before_fork: int = 0
    handling: Handling = "run"
    retry_at: Millis | None = None
    last_returned: int = 0
    """The last try that returned items and was tried again all the same."""
    journal: Journal = msgspec.field(default_factory=Journal)

    @property
    def tries(self) -> int:
        return self.attempt - self.attempts_before_fork

    @property
    def child(self) -> str | None:
        """The sub-workflow's run that it waits for."""
        awaited = self.journal.awaited_child
        return None if awaited is None else self.journal.calls[awaited].started.child


class Link(Struct):
    """The run's present resume URL, and what has come to it."""

    number: int = 0
    spent_by_step: int | None = None
    """The last step that has ended a wait for a callback. A later reader gets a new URL."""
    accepted: dict[Digest, Millis] = {}
    """When each request was first accepted, by its fingerprint."""
    lapsed: dict[NodeName, Millis] = {}
    """When each node's wait last ended without a callback, which may still be on its way."""
    kept: dict[str, Callback] = {}


@dataclass(slots=True)
class RunState:
    phase: Phase = Phase.UNBORN
    seq: int = 0
    step: int = 0
    """The step to which the last event belongs. A sweep's events belong to the next pop."""
    pops: int = 0

    started: RunStarted | None = None
    suspended: RunSuspended | None = None
    held: HoldReason | None = None
    finished: RunFinished | None = None
    erased: RunErased | None = None

    # Set at the start. A fork or a move changes them.
    workflow: str = ""
    max_steps: int = 0
    pinned: dict[NodeName, Batch] = field(default_factory=dict[NodeName, Batch])
    parent: Parent | None = None
    private_to: str | None = None

    stack: deque[Job] = field(default_factory=deque[Job])
    waiting: dict[NodeName, Slots] = field(default_factory=dict[NodeName, Slots])
    """In the order in which the joins began to wait."""
    current: Step | None = None
    askers: list[Step] = field(default_factory=list[Step])
    """The nodes that have stepped aside, the latest last."""
    put_back: tuple[NodeName, int] | None = None
    """The node and run index that last went back on the stack for want of inputs."""

    tasks: dict[NodeName, list[Task]] = field(default_factory=dict[NodeName, list[Task]])
    last_task: Task | None = None
    routed: int = 0
    """How many of the last task's connections have been dealt with."""

    memory: dict[NodeName, Digest] = field(default_factory=dict[NodeName, Digest])
    open_loops: set[NodeName] = field(default_factory=set[NodeName])
    labels: Digest | None = None
    link: Link = field(default_factory=Link)
    children: list[str] = field(default_factory=list[str])
    place: int | None = None
    crashes: int = 0
    """How often its owner has been lost since the run last came any further."""

    started_at: Millis = 0
    updated_at: Millis = 0
    idle_ms: int = 0
    """Time spent suspended, held or without an owner, which no time limit counts."""

    @property
    def start(self) -> RunStarted:
        assert self.started is not None
        return self.started

    @property
    def active(self) -> Step:
        assert self.current is not None
        return self.current

    @property
    def status(self) -> Status:
        if self.finished:
            return self.finished.status
        if not self.pops:
            return "new"
        return "waiting" if self.suspended or self.held else "running"

    @property
    def depth(self) -> int:
        return self.parent.depth if self.parent else 0

    @property
    def node(self) -> NodeName | None:
        """The node that the run is at, or ended at."""
        if self.current:
            return self.current.job.node
        return self.last_task.node if self.last_task else None

    @property
    def pending(self) -> list[Job]:
        """The stack as users see it, with a node that has not finished at its front."""
        return [self.current.job, *self.stack] if self.current else list(self.stack)
