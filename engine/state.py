"""A run's state. Only `fold` changes it."""

from collections import deque
from dataclasses import dataclass, field

from msgspec import Struct

from .data import Digest, Input, Millis, Task
from .events import (
    CallFinished,
    CallId,
    CallStarted,
    Handling,
    RunFinished,
    RunResumed,
    RunStarted,
    RunSuspended,
    Status,
)
from .lifecycle import Phase
from .waiting import Slots
from .workflow import NodeName


class Job(Struct, frozen=True, gc=False):
    """An entry of the stack: run this node on these inputs."""

    node: NodeName
    inputs: tuple[Input, ...]


class Call(Struct):
    started: CallStarted
    attempt: int
    finished: CallFinished | None = None
    repeat: bool = False


class Step(Struct):
    """The node that was popped and has not finished."""

    job: Job
    run_index: int
    started_at: Millis
    attempt: int = 0
    handling: Handling = "run"
    retry_at: Millis | None = None
    calls: dict[CallId, Call] = {}
    answers: list[RunResumed] = []


@dataclass(slots=True)
class RunState:
    phase: Phase = Phase.UNBORN
    seq: int = 0
    step: int = 0
    """The step to which the last event belongs. A sweep's events belong to the next pop."""
    pops: int = 0

    started: RunStarted | None = None
    suspended: RunSuspended | None = None
    finished: RunFinished | None = None

    stack: deque[Job] = field(default_factory=deque[Job])
    waiting: dict[NodeName, Slots] = field(default_factory=dict[NodeName, Slots])
    """In the order in which the joins began to wait."""
    current: Step | None = None
    put_back: tuple[NodeName, int] | None = None
    """The node and run index that last went back on the stack for want of inputs."""

    tasks: dict[NodeName, list[Task]] = field(default_factory=dict[NodeName, list[Task]])
    last_task: Task | None = None
    routed: int = 0
    """How many of the last task's connections have been dealt with."""

    memory: dict[NodeName, Digest] = field(default_factory=dict[NodeName, Digest])
    open_loops: set[NodeName] = field(default_factory=set[NodeName])
    labels: Digest | None = None

    started_at: Millis = 0
    updated_at: Millis = 0
    idle_ms: int = 0
    """Time spent suspended or without an owner, which no time limit counts."""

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
        if self.suspended:
            return "waiting"
        return "running" if self.pops else "new"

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
