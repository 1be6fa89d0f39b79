"""A run's state. Only `fold` changes it."""

from collections import deque
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

from msgspec import Struct

from .body.state import Body
from .data import Batch, Digest, Input, Millis, Task
from .events import (
    Callback,
    Parent,
    RequestKind,
    RunErased,
    RunFinished,
    RunStarted,
    RunSuspended,
    Status,
    StepEvent,
)
from .lifecycle import Phase
from .order.waiting import Slots
from .reasons import CallsInDoubt, HoldReason, RequestChanged, TurnReason
from .step import Job, Rank, Step, StepKey
from .workflow import NodeName

# Looking up a member of an enum is slow, and these are on the hot path.
_ASKING, _WAITING, _DONE = Phase.ASKING, Phase.WAITING, Phase.DONE

MarkKind = Literal["step", "task", "join", "link", "spent"]
"""The last step, the last task, where a join began to wait, and where a link was made or used."""


def mark_name(kind: MarkKind, of: NodeName | int = "") -> str:
    return f"{kind} {of}"


class DeferredInput(Struct, gc=False):
    """Items on their way to a join, which an earlier branch may yet feed."""

    node: NodeName
    input: int
    fed: Input
    rank: Rank
    join_rank: Rank
    """The rank that the join gets, if these items complete it."""


class Link(Struct):
    """A resume URL of the run, and what has come to it."""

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
    seq: int = 0
    step: int = 0
    """How many steps had begun at the last event. A sweep's events count with the next pop."""
    pops: int = 0

    started: RunStarted | None = None
    held: HoldReason | None = None
    finished: RunFinished | None = None
    erased: RunErased | None = None

    # Set at the start. A fork or a move changes them.
    workflow: str = ""
    max_steps: int = 0
    pinned: dict[NodeName, Batch] = field(default_factory=dict[NodeName, Batch])
    parent: Parent | None = None
    private_to: str | None = None
    forked_seq: int = 0
    """Where the log last went on as a fork. Children from before that are its origin's."""

    stack: deque[Job] = field(default_factory=deque[Job])
    waiting: dict[NodeName, Slots] = field(default_factory=dict[NodeName, Slots])
    """In the order in which the joins began to wait."""
    steps: dict[NodeName, Step] = field(default_factory=dict[NodeName, Step])
    """The open ones, and the one that has stopped the run."""
    body: Body | None = None
    """What the open step of a Python workflow has requested, once it has."""
    requested: dict[NodeName, tuple[NodeName, RequestKind]] = field(
        default_factory=dict[NodeName, tuple[NodeName, RequestKind]]
    )
    """The nodes that are not in the graph, each with the body that first asked for it, and how."""
    put_back: tuple[NodeName, int] | None = None
    """The node and run index that last went back on the stack for want of inputs."""

    tasks: dict[NodeName, list[Task]] = field(default_factory=dict[NodeName, list[Task]])
    last_task: Task | None = None
    """The last in n8n's order, whose items are the run's result."""
    ends_with_task: bool = False
    """The step that is last in n8n's order so far has recorded a task, and was not skipped."""

    handing_on: Task | None = None
    """The task that has just been recorded, whose outputs go to the nodes that it feeds."""
    routed: int = 0
    """How many of its connections have been dealt with."""
    origin: Rank = ()
    """The rank of the step that is putting nodes on the stack."""

    # These only matter where branches run in parallel.
    deferred: dict[NodeName, TurnReason] = field(default_factory=dict[NodeName, TurnReason])
    """Why each of those nodes was last found to have to wait its turn."""
    deferred_inputs: list[list[DeferredInput]] = field(default_factory=list[list[DeferredInput]])
    """A queue in n8n's order for each input of a join that has any."""
    marks: dict[str, Rank] = field(default_factory=dict[str, Rank])
    """The ranks of things that have happened, as long as something pending may come before them."""

    memory: dict[NodeName, Digest] = field(default_factory=dict[NodeName, Digest])
    open_loops: set[NodeName] = field(default_factory=set[NodeName])
    used: dict[NodeName, dict[NodeName, list[int]]] = field(
        default_factory=dict[NodeName, dict[NodeName, list[int]]]
    )
    """For each node, the sub-nodes that have worked within its steps, and the numbers of those."""
    labels: Digest | None = None
    links: dict[int, Link] = field(default_factory=lambda: {0: Link()})
    """Those that are not retired, in n8n's order. Only parallel branches have more than one."""
    last_link: int = 0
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
    def active(self) -> list[Step]:
        """The open steps in n8n's order, without those that have stepped aside for other nodes."""
        if len(self.steps) == 1:  # as it nearly always is
            [step] = self.steps.values()
            return [] if step.phase is _ASKING else [step]
        steps = (step for step in self.steps.values() if step.phase is not Phase.ASKING)
        return sorted(steps, key=lambda step: step.job.rank)

    @property
    def all_active(self) -> list[Step]:
        """Those of `active`, and then those that a body has requested, which may be many."""
        return [*self.active, *self.body.open.values()] if self.body else self.active

    @property
    def is_at_work(self) -> bool:
        """A run that is held, or whose steps all wait, cannot have killed its process."""
        idle, active = (Phase.SUSPENDED, Phase.PAUSED, Phase.WAITING, Phase.DONE), self.all_active
        return not (self.held or (active and all(step.phase in idle for step in active)))

    def step_with(self, key: StepKey) -> Step:
        if isinstance(key, str):
            return self.steps[key]
        assert self.body is not None
        return self.body.open[key]

    def step_of(self, event: StepEvent) -> Step:
        named: Any = event
        return self.body.open[event.step] if event.step and self.body else self.steps[named.node]

    def find_step(self, key: StepKey) -> Step | None:
        if isinstance(key, str):
            return self.steps.get(key)
        return self.body.open.get(key) if self.body else None

    @property
    def waits(self) -> list[tuple[Step, RunSuspended]]:
        return [(step, step.suspended) for step in self.all_active if step.suspended]

    @property
    def is_resting(self) -> bool:
        """A step is suspended, and no other is at work."""
        if self.body and self.body.running:
            return False
        is_suspended = False
        for step in self.steps.values():
            if step.suspended or step.phase is _WAITING:
                is_suspended = True
            elif step.phase is not _ASKING and step.phase is not _DONE:
                return False
        return is_suspended

    @property
    def wait_ends_at(self) -> Millis | None:
        """The earliest time at which a suspended step wakes by itself."""
        timers = [step.suspended and step.suspended.until for step in self.steps.values()]
        timers.append(self.body and self.body.next_timer)
        return min((each for each in timers if each is not None), default=None)

    def run_at(self, node: NodeName, step: int) -> Step | Task | None:
        """The node's latest run at the time when so many steps had begun."""
        if node in self.steps and self.steps[node].number <= step:
            return self.steps[node]
        return next(
            (task for task in reversed(self.tasks.get(node, ())) if task.step <= step), None
        )

    def name_in_hold(self, step: Step) -> NodeName | None:
        """A hold for a call names its node only if there are several that it could be about."""
        return step.node if step.id or len(self.active) > 1 else None

    def step_in_hold(self, held: CallsInDoubt | RequestChanged) -> Step:
        if isinstance(held, CallsInDoubt) and held.step:
            return self.step_with(held.step)
        return self.active[0] if held.node is None else self.steps[held.node]

    def link_at(self, rank: Rank) -> Link:
        """The resume URL that is the current one at that place in n8n's order."""
        links = list(self.links.values())
        earlier = (each for each in reversed(links) if self.mark("link", each.number) <= rank)
        return next(earlier, links[0])

    def mark(self, kind: MarkKind, of: NodeName | int = "") -> Rank:
        """What has no mark lies before all that is pending."""
        return self.marks.get(mark_name(kind, of), ())

    @property
    def status(self) -> Status:
        if self.finished:
            return self.finished.status
        if not self.pops:
            return "new"
        return "waiting" if self.held or self.is_resting else "running"

    @property
    def depth(self) -> int:
        return self.parent.depth if self.parent else 0

    @property
    def node(self) -> NodeName | None:
        """The node that the run is at, or ended at. Of several, the first in n8n's order."""
        if active := self.active:
            is_body = self.body and self.body.node == active[0].node
            return self.body.node_at(active[0]) if self.body and is_body else active[0].node
        return self.last_task.node if self.last_task else None

    @property
    def pending(self) -> list[Job]:
        """The stack as users see it, with the nodes that have not finished in their places."""
        jobs = [*(step.job for step in self.active), *self.stack]
        return sorted(jobs, key=lambda job: job.rank)

    @property
    def next_inputs(self) -> list[DeferredInput]:
        """The first of each queue. Those behind it lead to nothing that it does not lead to."""
        return [queue[0] for queue in self.deferred_inputs]

    @property
    def all_deferred_inputs(self) -> list[DeferredInput]:
        return sorted(chain(*self.deferred_inputs), key=lambda each: each.rank)

    def next_input_of(self, join: NodeName) -> DeferredInput | None:
        inputs = (each for each in self.next_inputs if each.node == join)
        return min(inputs, key=lambda each: each.rank, default=None)

    @property
    def nodes_to_come(self) -> list[NodeName]:
        """Those that are open or on the stack, and the joins that have been fed."""
        return [*(each.node for each in (*self.pending, *self.next_inputs)), *self.waiting]
