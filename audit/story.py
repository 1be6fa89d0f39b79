"""A run's log, gathered by node and by step, for questions that look back and forth in it."""

from bisect import bisect_left
from collections import defaultdict
from typing import cast

from msgspec import Struct

from ..engine import events as e
from ..engine import reasons as r
from ..engine.data import Batch, Input, Millis, Source
from ..engine.lifecycle import STEP_EVENTS, Phase
from ..engine.workflow import Node, NodeName, Workflow
from ..runs.run import StoredRun
from ..store.log_format import from_row
from .steps import history


class Visit(Struct, eq=False):
    """One turn of a node: from when it goes on the stack to its task, or to its being skipped."""

    enqueued: e.NodeEnqueued
    fed_at: int
    """The step that put it on the stack."""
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
    """What else happened in its step: tries, calls, waits and recoveries."""
    began_at: Millis = 0
    first_seq: int = 0
    last_seq: int = 0
    """The first and the latest event at which it was at work."""
    deferrals: list[e.Entry] = []
    """Each `NodeDeferred` that held it back."""
    beside: "list[Visit]" = []
    """Those that were open when it began."""
    result_deferred: r.ResultReason | None = None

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
    def has_ended(self) -> bool:
        return self.task is not None or self.skipped is not None

    @property
    def is_parallel(self) -> bool:
        return self.workflow.max_parallel > 1

    @property
    def stopped_run(self) -> bool:
        return self.task is not None and self.task.stops_run


class Story:
    def __init__(self, run: StoredRun, until_step: int | None = None) -> None:
        """`run` has not been folded yet."""
        self.run, self.state = run, run.state
        self.steps: list[Visit] = []
        """The visit of step N is at N - 1."""
        self.visits: defaultdict[NodeName, list[Visit]] = defaultdict(list)
        self.fed_at: defaultdict[int, list[Visit]] = defaultdict(list)
        """What each step put on the stack, in that order."""
        self.arrivals: defaultdict[tuple[NodeName, int], list[Input]] = defaultdict(list)
        """What came to each input of each join, whether or not the join ran on it."""
        self.unreleased: dict[NodeName, r.DeferReason] = {}
        """Why the last sweep that looked at each join left it waiting."""
        self.dropped: defaultdict[NodeName, list[int]] = defaultdict(list)
        """The steps after which a join's slot was dropped."""
        self.join_deferrals: defaultdict[NodeName, list[e.Entry]] = defaultdict(list)
        """Each `NodeDeferred` of a join that is still in the waiting area."""
        self.early_inputs: dict[tuple[NodeName, Input], e.InputDeferred] = {}
        self.last_in_order: Visit | None = None
        """Of those that have ended, the last in n8n's order."""
        self.forked: tuple[int, e.RunForked] | None = None
        """The last fork, after its place in the log."""
        self._stacked: dict[int, Visit] = {}
        """By the identity of their inputs, which a job shares with the event that made it."""
        self._released: r.NothingElseToRun | None = None
        for entry in history(run, until_step):
            self._note(entry)
        if until_step is not None and run.identity.origin:
            self._look_for_later_fork()

    def _look_for_later_fork(self) -> None:
        """If there is one, all the steps so far are copies."""
        for row in self.run.store.events(self.run.id, self.state.seq):
            if row.type == e.RunForked.__name__:
                self.forked = row.seq, cast(e.RunForked, from_row(row).event)

    def see_to_its_end(self, visit: Visit) -> None:
        """Reads on while its step is open, as it may be after other steps have begun."""
        entries = history(self.run)
        while visit in self.open and not visit.has_ended and (entry := next(entries, None)):
            self._note(entry)

    @property
    def workflow(self) -> Workflow:
        return self.run.workflow

    @property
    def open(self) -> list[Visit]:
        """Those that have begun, and have neither ended nor stepped aside, in n8n's order."""
        return [self.steps[step.number - 1] for step in self.state.active]

    @property
    def stack(self) -> list[Visit]:
        return [
            self.visits[job.node][-1] if job.continues else self._stacked[id(job.inputs)]
            for job in self.state.stack
        ]

    @property
    def fed_joins(self) -> set[NodeName]:
        """Those that have items which they have not run on yet."""
        return {*self.state.waiting, *(each.node for each in self.state.next_inputs)}

    def giver(self, source: Source) -> Visit | None:
        tasks = self.run.tasks(source.node)
        is_recorded = 0 <= source.run_index < len(tasks)
        return self.steps[tasks[source.run_index].step - 1] if is_recorded else None

    def last_visit(self, node: NodeName, before_step: int | None = None) -> Visit | None:
        visits = self.visits[node]
        end = len(visits)
        if before_step is not None:
            end = bisect_left(visits, before_step, key=lambda visit: visit.step)
        return visits[end - 1] if end else None

    def _note(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.NodeEnqueued():
                self._enqueue(entry, event)
            case e.NodePopped():
                self._pop(entry, event)
            case _ if type(event) in STEP_EVENTS:
                self._note_in_step(entry, self.steps[entry.step - 1])
            case e.NodeDeferred(reason=r.JoinMayBeFed()):
                self.join_deferrals[event.node].append(entry)
            case e.NodeDeferred():
                job = next(job for job in self.state.stack if job.node == event.node)
                if not job.continues:
                    self._stacked[id(job.inputs)].deferrals.append(entry)
            case e.InputDeferred():
                self.early_inputs[event.node, event.fed] = event
            case e.InputParked():
                self.arrivals[event.node, event.input].append(event.fed)
            case e.WaitingReleased():
                self._released = event.reason
            case e.ReleaseDeferred():
                self.unreleased[event.node] = event.reason
            case e.SlotDropped():
                self.dropped[event.node].append(self.state.pops)
                self.join_deferrals.pop(event.node, None)
            case e.RunForked() | e.RunRecovered() | e.WorkflowChanged():
                self._note_in_open_steps(entry)
            case _:
                pass

    def _enqueue(self, entry: e.Entry, event: e.NodeEnqueued) -> None:
        if isinstance(event.reason, r.AwaitsAnswers):
            return
        if isinstance(event.reason, r.JoinComplete):
            last = event.reason.last_input
            self.arrivals[event.node, last].append(event.inputs[last])
        fed_at = min(entry.step, self.state.pops)  # a sweep counts with the step that follows it
        position = self.workflow.nodes[event.node].position
        visit = Visit(event, fed_at, self.workflow, position, self._released)
        visit.deferrals = self.join_deferrals.pop(event.node, [])
        self._stacked[id(event.inputs)], self._released = visit, None
        # A join that takes an input late is no sibling of the others that the step has fed.
        if self.state.handing_on or not isinstance(event.reason, r.JoinComplete):
            self.fed_at[fed_at].append(visit)

    def _pop(self, entry: e.Entry, event: e.NodePopped) -> None:
        step = self.state.steps[event.node]
        if step.number < entry.step:
            visit = self.steps[step.number - 1]
        else:
            visit = self._stacked.pop(id(step.job.inputs))
            visit.step, visit.first_seq, visit.began_at = entry.step, entry.seq, entry.at
            others = event.reason.nodes if event.reason else ()
            visit.beside = [self.visits[name][-1] for name in others]
            self.visits[event.node].append(visit)
        visit.workflow, visit.last_step, visit.last_seq = self.workflow, entry.step, entry.seq
        self.steps.append(visit)

    def _note_in_step(self, entry: e.Entry, visit: Visit) -> None:
        if visit.result_deferred is None:
            visit.last_seq = entry.seq
        match event := entry.event:
            case e.AttemptStarted():
                visit.handling, visit.result_deferred = event.handling, None
            case e.ResultDeferred():
                visit.result_deferred = event.reason
            case e.TaskRecorded():
                visit.task = event
            case e.NodeSkipped():
                visit.skipped = event.reason
            case _:
                visit.events.append(event)
        if visit.has_ended and self.state.mark("step") == self.state.origin:
            self.last_in_order = visit

    def _note_in_open_steps(self, entry: e.Entry) -> None:
        if isinstance(entry.event, e.RunForked):
            self.forked = entry.seq, entry.event
        for visit in self.open:
            if self.state.steps[visit.name].phase is not Phase.DONE:
                visit.events.append(entry.event)
                visit.workflow, visit.last_seq = self.workflow, entry.seq
