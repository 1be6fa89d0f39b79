"""A run's state. Only `fold` changes it."""

from collections import deque
from dataclasses import dataclass, field

from msgspec import Struct

from .data import Batch, Digest, Input, Millis, Task
from .events import (
    Callback,
    CallFinished,
    CallId,
    CallStarted,
    Handling,
    Parent,
    RunErased,
    RunFinished,
    RunResumed,
    RunStarted,
    RunSuspended,
    Status,
)
from .lifecycle import Phase
from .reasons import AskedFor, HoldReason
from .waiting import Slots
from .workflow import NodeName


class Job(Struct, frozen=True, gc=False):
    """An entry of the stack: run this node on these inputs."""

    node: NodeName
    inputs: tuple[Input, ...]
    asked: AskedFor | None = None
    continues: bool = False
    """The node has begun, and has stepped aside for those that it asked for."""


class Call(Struct):
    started: CallStarted
    attempt: int
    finished: CallFinished | None = None
    repeat: bool = False
    may_go_again: bool = False
    """It was held in doubt, and the operator has released it."""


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
    calls: dict[CallId, Call] = {}
    awaited_child: CallId | None = None
    """Its last call of a sub-workflow, until that has finished."""
    wakings: list[RunResumed] = []
    """How each of its waits for a time or a callback ended."""
    answers: list[tuple[Job, Task | None]] = []
    """What came of each node that it asked for."""

    @property
    def tries(self) -> int:
        return self.attempt - self.attempts_before_fork

    @property
    def calls_in_flight(self) -> list[Call]:
        """To the outside, so not those of sub-workflows."""
        unfinished = (call for call in self.calls.values() if call.finished is None)
        return [call for call in unfinished if call.started.child is None]

    @property
    def child(self) -> str | None:
        return None if self.awaited_child is None else self.calls[self.awaited_child].started.child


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
