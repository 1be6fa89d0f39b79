"""A run's log, gathered by node and by step, for questions that look back and forth in it."""

from bisect import bisect_left
from collections import defaultdict, deque
from typing import cast

from msgspec import Struct

from ..engine import events as e
from ..engine import reasons as r
from ..engine.data import Batch, Input, Source
from ..engine.lifecycle import STEP_EVENTS
from ..engine.workflow import Node, NodeName, Workflow
from ..runs.run import Run
from ..store.log_format import from_row


class Visit(Struct, eq=False):
    """One turn of a node: from when it goes on the stack to its task, or to its being skipped."""

    enqueued: e.NodeEnqueued
    fed_at: int
    """The step at which it went on the stack."""
    workflow: Workflow
    """The version under which it ran."""
    position: tuple[float, float]
    """Where it was on the canvas when it was fed."""
    released: r.NothingElseToRun | None = None
    step: int = 0
    """The step at which it was first popped, and 0 until then."""
    last_step: int = 0
    """Later than `step` if it stepped aside for nodes that it asked for."""
    handling: e.Handling = "run"
    task: e.TaskRecorded | None = None
    skipped: r.SkipReason | None = None
    events: list[e.Event] = []
    """What else happened while it was the current node: tries, calls, waits and recoveries."""

    @property
    def name(self) -> NodeName:
        return self.enqueued.node

    @property
    def node(self) -> Node:
        return self.workflow.nodes[self.name]

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.enqueued.inputs

    @property
    def items_in(self) -> int:
        return sum(fed.items.count for fed in self.inputs)

    @property
    def outputs(self) -> tuple[Batch, ...]:
        return self.task.outputs if self.task else ()

    def count(self, output: int) -> int:
        return self.outputs[output].count if output < len(self.outputs) else 0

    @property
    def stopped_run(self) -> bool:
        return bool(self.task and self.task.reason and self.task.reason.stops_run)


class Story:
    def __init__(self, run: Run, until_step: int | None = None) -> None:
        """`run` has not been folded yet."""
        self.run, self.state = run, run.state
        self.steps: list[Visit] = []
        """The visit of step N is at N - 1."""
        self.visits: defaultdict[NodeName, list[Visit]] = defaultdict(list)
        self.stack: deque[Visit] = deque()
        self.fed_at: defaultdict[int, list[Visit]] = defaultdict(list)
        """What each step put on the stack, in that order."""
        self.arrivals: defaultdict[tuple[NodeName, int], list[Input]] = defaultdict(list)
        """What came to each input of each join, whether or not the join ran on it."""
        self.deferred: dict[NodeName, r.DeferReason] = {}
        self.dropped: defaultdict[NodeName, list[int]] = defaultdict(list)
        """The steps after which a join's slot was dropped."""
        self.forked: tuple[int, e.RunForked] | None = None
        """The last fork, after the number of steps that were complete by then."""
        self._tasks: dict[tuple[NodeName, int], Visit] = {}
        self._open: dict[NodeName, Visit] = {}
        """Each node's latest visit that has begun."""
        self._released: r.NothingElseToRun | None = None
        for entry in run.unfold(until_step):
            self._note(entry.event)
        if until_step is not None and run.identity.origin:
            self._look_for_later_fork()

    def _look_for_later_fork(self) -> None:
        """If there is one, all the steps so far are copies."""
        for row in self.run.store.events(self.run.id, self.state.seq):
            if row.type == e.RunForked.__name__:
                self.forked = self.state.pops, cast(e.RunForked, from_row(row).event)

    @property
    def workflow(self) -> Workflow:
        return self.run.workflow

    @property
    def current(self) -> Visit | None:
        """The node that has begun, and has neither ended nor stepped aside."""
        return self._open[self.state.active[0].node] if self.state.active else None

    def giver(self, source: Source) -> Visit | None:
        return self._tasks.get((source.node, source.run_index))

    def last_visit(self, node: NodeName, before_step: int | None = None) -> Visit | None:
        visits = self.visits[node]
        end = len(visits)
        if before_step is not None:
            end = bisect_left(visits, before_step, key=lambda visit: visit.step)
        return visits[end - 1] if end else None

    def _note(self, event: e.Event) -> None:
        pops = self.state.pops
        match event:
            case e.NodeEnqueued():
                self._enqueue(event)
            case e.NodePopped():
                self._pop(event.node)
            case e.AttemptStarted():
                self._open[event.node].handling = event.handling
            case e.TaskRecorded():
                self._open[event.node].task = event
                self._tasks[event.node, event.run_index] = self._open[event.node]
            case e.NodeSkipped():
                self._open[event.node].skipped = event.reason
            case _ if type(event) in STEP_EVENTS:
                self._open[getattr(event, "node", "")].events.append(event)
            case e.InputParked():
                self.arrivals[event.node, event.input].append(event.fed)
            case e.WaitingReleased():
                self._released = event.reason
                self.deferred.pop(event.node, None)
            case e.ReleaseDeferred():
                self.deferred[event.node] = event.reason
            case e.SlotDropped():
                self.dropped[event.node].append(pops)
                self.deferred.pop(event.node, None)
            case _ if current := self.current:
                current.events.append(event)
                if isinstance(event, e.WorkflowChanged):
                    current.workflow = self.workflow
            case _:
                pass
        if isinstance(event, e.RunForked):
            self.forked = pops - (self.current is not None), event

    def _enqueue(self, event: e.NodeEnqueued) -> None:
        if isinstance(event.reason, r.JoinComplete):
            last = event.reason.last_input
            self.arrivals[event.node, last].append(event.inputs[last])
        if isinstance(event.reason, r.AwaitsAnswers):
            visit = self._open[event.node]
        else:
            position = self.workflow.nodes[event.node].position
            visit = Visit(event, self.state.pops, self.workflow, position, self._released)
            self._released = None
            self.fed_at[visit.fed_at].append(visit)
        if event.end == "front":
            self.stack.appendleft(visit)
        else:
            self.stack.append(visit)

    def _pop(self, node: NodeName) -> None:
        visit = self._open[node] = next(each for each in self.stack if each.name == node)
        self.stack.remove(visit)
        visit.workflow, visit.last_step = self.workflow, self.state.pops
        if not visit.step:
            visit.step = self.state.pops
            self.visits[visit.name].append(visit)
        self.steps.append(visit)
