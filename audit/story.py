"""A run's log, gathered by node and by step, for questions that look back and forth in it."""

from bisect import bisect_left
from collections import defaultdict
from typing import cast

from msgspec import Struct

from ..engine import events as e
from ..engine import reasons as r
from ..engine.body.state import Body
from ..engine.data import Batch, Digest, Input, Millis, Source
from ..engine.lifecycle import STEP_EVENTS, Phase
from ..engine.step import Step
from ..engine.workflow import Node, NodeName, Workflow
from ..runs.requested import requested_node
from ..runs.run import StoredRun
from ..store.log_format import from_row
from .python_steps import Role, role_of
from .steps import history
from .sub_nodes import Use, uses_in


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
    role: Role | None = None
    """Set for a step of a Python workflow."""

    # Of a body
    requests: "list[Visit]" = []
    answers: "list[Visit | e.CancelRequested]" = []
    """In the order in which it hears them."""

    # Of a step that a body has requested, for which `enqueued` is only a stand-in
    requested: e.StepRequested | None = None
    requested_by: "Visit | None" = None
    ended_after: int = 0
    """How many steps had begun when it ended."""
    abandoned_after: int | None = None
    """How many answers there were for its body when that stopped waiting for it."""
    is_set_aside: bool = False
    """A retry or a fork has closed it, or has taken its failure back."""

    @property
    def name(self) -> NodeName:
        return self.enqueued.node

    @property
    def node(self) -> Node:
        if self.requested:
            return requested_node(self.name, self.requested.kind)
        return self.workflow.nodes[self.name]

    @property
    def request(self) -> int:
        """The number of the first step that was taken for the same request."""
        return (self.requested and self.requested.repeats) or self.step

    @property
    def exception(self) -> Digest | None:
        """What Python code has raised to end it, also if an error output has taken that."""
        if self.task is None or self.task.error:
            return self.task.error if self.task and self.role else None
        calls = (each for each in reversed(self.events) if isinstance(each, e.CallFinished))
        last = next(calls, None) if self.role in ("function", "condition") else None
        return last.reply if last and last.result == "no reply" else None

    @property
    def causes(self) -> tuple[int, ...]:
        """The requests whose errors a body has ended with."""
        return self.task.reason.causes if self.task and self.task.reason else ()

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
        is_dropped = self.abandoned_after is not None or self.is_set_aside
        return self.task is not None or self.skipped is not None or is_dropped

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
        while self._is_at_work(visit) and (entry := next(entries, None)):
            self._note(entry)

    def _is_at_work(self, visit: Visit) -> bool:
        return not visit.has_ended and (visit.requested is not None or visit in self.open)

    def open_step(self, visit: Visit) -> Step | None:
        return self.state.find_step(visit.step if visit.requested else visit.name)

    @property
    def workflow(self) -> Workflow:
        return self.run.workflow

    @property
    def uses(self) -> dict[NodeName, list[Use]]:
        """Of the sub-nodes that take no steps, and so have no visits."""
        return uses_in(self.run)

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
            case e.StepRequested():
                self._request(entry, event)
            case e.CancelRequested() if self.state.body:
                self.visits[self.state.body.node][-1].answers.append(event)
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
        graph = self.run.graph
        visit = Visit(event, fed_at, graph, graph.nodes[event.node].position, self._released)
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
        visit.workflow, visit.last_step, visit.last_seq = self.run.graph, entry.step, entry.seq
        visit.role = role_of(self.run, event.node)
        self.steps.append(visit)

    def _request(self, entry: e.Entry, event: e.StepRequested) -> None:
        body, given = self.visits[event.by][-1], (Input(event.input, None),)
        enqueued = e.NodeEnqueued(event.node, "front", given, r.AskedFor(event.by, 0))
        visit = Visit(enqueued, body.step, self.run.graph, body.position, role=event.kind)
        visit.requested, visit.requested_by, visit.began_at = event, body, entry.at
        visit.step = visit.last_step = event.step
        visit.first_seq = visit.last_seq = entry.seq
        for visits in (self.steps, self.visits[event.node], body.requests):
            visits.append(visit)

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
            case e.StepAbandoned() if visit.requested_by:
                visit.abandoned_after = len(visit.requested_by.answers)
            case _:
                visit.events.append(event)
        if visit.requested_by:
            visit.ended_after = self.state.pops
            visit.requested_by.answers += [visit] if visit.task else []
        elif visit.has_ended and self.state.mark("step") == self.state.origin:
            self.last_in_order = visit

    def _note_in_open_steps(self, entry: e.Entry) -> None:
        if isinstance(entry.event, e.RunForked):
            self.forked = entry.seq, entry.event
        for visit in self.open:
            if self.state.steps[visit.name].phase is not Phase.DONE:
                visit.events.append(entry.event)
                visit.workflow, visit.last_seq = self.run.graph, entry.seq
        if body := self.state.body:
            for number in body.running:
                self.steps[number - 1].events.append(entry.event)
            if isinstance(entry.event, e.RunForked):
                self._set_aside(self.visits[body.node][-1], body)

    def _set_aside(self, own: Visit, body: Body) -> None:
        for visit in own.requests:
            visit.is_set_aside |= not (visit.has_ended or visit.step in body.open)
        for visit, answer in zip(own.answers, body.answers, strict=True):
            if isinstance(visit, Visit) and answer.error and answer.is_void:
                visit.is_set_aside = True
