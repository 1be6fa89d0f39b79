"""A step: one run of a node, from its place on the stack until its result is recorded."""

import msgspec
from msgspec import Struct

from .data import Input, Millis
from .events import Handling, NodeSkipped, RunSuspended, TaskRecorded
from .journal import Journal
from .lifecycle import Phase
from .reasons import AskedFor
from .workflow import NodeName, Retry

StepKey = NodeName | int
"""Names an open step: by its node, or by its number if a body has requested it."""

Rank = tuple[int, ...]
"""A place in n8n's order: what has the lower rank would happen first. See `fold/ranks.py`."""


class Job(Struct, gc=False):
    """An entry of the stack: run this node on these inputs."""

    node: NodeName
    inputs: tuple[Input, ...]
    rank: Rank
    asked: AskedFor | None = None
    continues: bool = False
    """The node has begun, and has stepped aside for those that it asked for."""


class Step(Struct):
    """A node that was popped and has not finished."""

    job: Job
    run_index: int
    number: int
    """The step at which it was first popped."""
    last_number: int
    """Later than `number` if it has stepped aside for other nodes, and was popped again."""
    started_at: Millis
    phase: Phase = Phase.POPPED
    attempt: int = 0
    attempts_before_fork: int = 0
    handling: Handling = "run"
    retry_at: Millis | None = None
    suspended: RunSuspended | None = None
    unanswered: int = 0
    """How many of the nodes that it has asked for are still to finish."""
    result: TaskRecorded | NodeSkipped | None = None
    """What will be recorded when its turn comes."""
    last_returned: int = 0
    """The last try that returned items and was tried again all the same."""
    journal: Journal = msgspec.field(default_factory=Journal)

    # These are set only for a step that a body has requested.
    id: int = 0
    """Its number, which each of its events carries as `step`."""
    request: int = 0
    retry: Retry | None = None

    @property
    def key(self) -> StepKey:
        return self.id or self.job.node

    @property
    def node(self) -> NodeName:
        return self.job.node

    @property
    def tries(self) -> int:
        return self.attempt - self.attempts_before_fork

    @property
    def draws(self) -> tuple[int, int]:
        """The step and the try from which the node's random numbers are made. A retry draws afresh,
        unless it keeps calls that were made with the earlier draws."""
        calls = self.journal.calls.values()
        kept = (call.attempt for call in calls if not call.repeat or call.is_to_be_resent)
        return self.number, min(kept, default=self.attempt)

    @property
    def child(self) -> str | None:
        """The sub-workflow's run that it waits for."""
        awaited = self.journal.awaited_child
        return None if awaited is None else self.journal.calls[awaited].started.child

    @property
    def timer(self) -> Millis | None:
        """When it goes on by itself."""
        return self.suspended.until if self.suspended else self.retry_at

    @property
    def has_failed(self) -> bool:
        """So that the run will end when its turn comes."""
        return isinstance(self.result, TaskRecorded) and self.result.stops_run
