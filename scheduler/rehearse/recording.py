"""What a run did, gathered by step, in the form that a rehearsal compares itself with."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from ...engine import events as e
from ...engine.body.state import CANCEL, Body
from ...engine.data import Batch, Digest, Input, Millis, Task
from ...engine.journal import Answer
from ...engine.order.popping import main_input
from ...engine.step import Step
from ...engine.workflow import Node, NodeName
from ...nodes.program import Program
from ...nodes.sdk.step_host import Asker
from ...nodes.sdk.values import JsonObject
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.rows import Identity
from ..drive.journal.asking import asker_of
from .exchanges import Exchange, Heard, of_call, of_reply, of_request, of_wait


class Result(Struct, frozen=True):
    """How a step has ended."""

    outputs: tuple[Batch, ...] | None
    """None if it recorded no task."""
    error: Digest | None = None
    notes: e.Notes = e.NO_NOTES


class Try(Struct):
    began_at: Millis
    draws: tuple[int, ...]
    """What its random numbers were made from."""
    exchanges: list[Exchange] = []
    """With the calls that it kept from earlier tries."""


class Visit(Struct, eq=False):
    """One step of a node."""

    node: NodeName
    number: int
    run_index: int
    inputs: tuple[Input, ...]
    main_input: int
    program: Program
    """The version under which it ran."""
    handling: e.Handling = "run"
    tries: list[Try] = []
    result: Result | None = None
    ended_at: Millis = 0
    answers: Sequence[Answer] = ()
    """Those of the nodes that it asked for, whose visits follow."""
    asked: "list[Visit]" = []
    asker: Asker | None = None
    has_requests: bool = True
    """Not if n8n ran it, which keeps only a node's result."""
    is_exact: bool = True
    """Not if it went on after a crash, a hold or a fork, was reused, or was stored in an older
    format. One entry into the node may then not do just what the log has."""
    is_reused: bool = False
    """Its result is from an earlier run, whose log has its requests."""
    has_body: bool = False
    canceled: tuple[Heard, str] | None = None
    """When its body was told of a cancel, and by whom."""

    # What it could read of the run
    labels: Digest | None = None
    memory: dict[NodeName, Digest] = {}
    tasks_before: int = 0


class Recording:
    def __init__(self, identity: Identity, payloads: Payloads, start: e.RunStarted) -> None:
        self.identity, self.payloads, self.start = identity, payloads, start
        self.visits: list[Visit] = []
        """In the order in which they began."""
        self.status: e.Status = "running"
        self.is_cut_short = False
        """It has not come to an end of its own, so its last steps say nothing of what follows."""
        self.is_parallel = False
        self.pending: set[NodeName] = set()
        """The nodes that were still to come when the log ended."""
        self.last_at: Millis = 0
        self.variables: Mapping[str, str] | None = None
        self.credentials: Callable[[Node, str], JsonObject] | None = None
        """Both are those of the engine that ran it, if that is not this one."""
        self._tasks = defaultdict[NodeName, list[tuple[int, Task]]](list)
        self.task_count = 0

    def add_task(self, task: Task) -> None:
        self._tasks[task.node].append((self.task_count, task))
        self.task_count += 1

    def tasks_seen_by(self, visit: Visit, node: NodeName) -> list[Task]:
        tasks = self._tasks.get(node, [])
        end = bisect_left(tasks, visit.tasks_before, key=lambda each: each[0])
        return [task for _, task in tasks[:end]]


def recording_of(run: StoredRun, program_named: Callable[[str], Program]) -> Recording:
    """`run` has not been folded yet."""
    return _Gatherer(run, program_named).gather()


class _Open(Struct):
    visit: Visit
    step: Step
    others: list[Exchange] = []
    """Its waits and replies, which the journal does not have in full."""
    body: Body | None = None


class _Gatherer:
    def __init__(self, run: StoredRun, program_named: Callable[[str], Program]) -> None:
        self._run, self._state, self._payloads = run, run.state, run.payloads
        self._program_named = program_named
        self._open: dict[NodeName, _Open] = {}

    def gather(self) -> Recording:
        state, entries = self._state, self._run.unfold()
        next(entries)
        recording = self._recording = Recording(self._run.identity, self._payloads, state.start)
        for entry in entries:
            if not isinstance(event := entry.event, e.StepEvent):
                self._note_in_run(event)
            elif not event.step:  # a body's own record has the steps that it requests
                self._note_in_step(event, entry.at)
            elif state.body:
                self._open[state.body.node].body = state.body
        for each in self._open.values():
            self._close_try(each)
        recording.status, recording.last_at = state.status, state.updated_at
        recording.is_cut_short = not _has_own_end(state.finished)
        recording.pending = {*state.nodes_to_come}
        return recording

    def _note_in_run(self, event: e.Event) -> None:
        match event:
            case e.RunAdopted():
                for visit in self._recording.visits:
                    visit.has_requests = False
            case e.RunForked():
                for visit in self._recording.visits:
                    visit.is_exact = False  # it knew the run by another id
                for each in self._open.values():
                    if each.step.result is None and each.step.suspended is None:
                        each.visit.tries, each.visit.result = [], None
            case e.RunRecovered() | e.RunReleased() | e.WorkflowChanged():
                for each in self._open.values():
                    each.visit.is_exact = False
            case _:
                pass

    def _note_in_step(self, event: e.StepEvent, at: Millis) -> None:
        match event:
            case e.AttemptStarted():
                self._begin_try(event, at)
            case e.AttemptFailed():
                self._close_try(self._open[event.node])
            case e.Replied(is_partial=False):
                self._open[event.node].others.append(of_reply(self._payloads, event.reply))
            case e.RunSuspended(awaits="time" | "callback") if event.node in self._open:
                self._open[event.node].others.append(of_wait(self._payloads, event))
            case e.RunResumed() if event.node in self._open:
                others = self._open[event.node].others
                waits = (each for each in reversed(others) if each.is_wait and not each.resumed)
                if event.by != "child" and (wait := next(waits, None)):
                    wait.resumed, wait.at = event, at
            case e.TaskRecorded() | e.NodeSkipped() if event.node in self._open:
                self._end(event, at)
            case _:
                pass

    def _begin_try(self, event: e.AttemptStarted, at: Millis) -> None:
        state, step = self._state, self._state.steps[event.node]
        program = self._program_named(state.workflow)
        if (known := self._open.get(event.node)) is None or known.step is not step:
            visit = _visit(step, program)
            known = self._open[event.node] = _Open(visit, step)
            self._recording.visits.append(visit)
            self._recording.is_parallel |= program.workflow.max_parallel > 1
            if step.job.asked:
                self._open[step.job.asked.by].visit.asked.append(visit)
                visit.asker = asker_of(state, step)
        visit, known.others = known.visit, []
        visit.program, visit.handling = program, event.handling
        if event.handling == "reused":
            visit.handling, visit.is_reused, visit.is_exact = "run", True, False
        visit.labels, visit.memory = state.labels, state.memory.copy()
        visit.tasks_before = self._recording.task_count
        visit.tries.append(Try(at, step.draws))

    def _close_try(self, known: _Open) -> None:
        visit, journal = known.visit, known.step.journal
        if not visit.tries or visit.tries[-1].exchanges:
            return
        calls = [call for _, call in sorted(journal.calls.items())] if journal.calls else []
        exchanges = [of_call(self._payloads, call) for call in calls]
        visit.tries[-1].exchanges = [*filter(None, exchanges), *known.others]
        visit.answers = journal.answers
        visit.is_exact &= not any(call.is_of_format_1 for call in calls)
        if known.body:
            self._add_body(visit, known.body)

    def _add_body(self, visit: Visit, body: Body) -> None:
        """A retry has set some failures aside, and the body hears what came of the next try."""
        clock = [body.began_at]
        heard = defaultdict[int, list[Heard]](list)
        for position, answer in enumerate(body.answers):
            clock.append(clock[-1] if answer.is_void else max(clock[-1], answer.at))
            if not answer.is_void:
                heard[answer.request].append(Heard(clock[-1], position, answer))
        visit.has_body, visit.tries = True, [Try(body.began_at, (visit.number,))]
        visit.tries[0].exchanges = [
            of_request(self._payloads, request, clock[request.after], heard[number])
            for number, request in body.requests.items()
            if heard[number] or not request.is_void
        ]
        if heard[CANCEL] and body.canceled_by:
            visit.canceled = heard[CANCEL][0], body.canceled_by

    def _end(self, event: e.TaskRecorded | e.NodeSkipped, at: Millis) -> None:
        known = self._open[event.node]
        self._close_try(known)
        visit = known.visit
        visit.ended_at, visit.tasks_before = at, self._recording.task_count
        if isinstance(event, e.NodeSkipped):
            visit.result = Result(None, None, event.notes)
        else:
            visit.result = Result(event.outputs, event.error, event.notes)
            if not event.stops_run:
                self._recording.add_task(self._state.tasks[event.node][-1])
        if event.node not in self._state.steps:  # else it has failed, and a retry may take it up
            del self._open[event.node]


def _visit(step: Step, program: Program) -> Visit:
    reads = main_input(program.workflow, step.job) or 0
    return Visit(step.node, step.number, step.run_index, step.job.inputs, reads, program)


def _has_own_end(finished: e.RunFinished | None) -> bool:
    """Its nodes have led to that end, and not a cancel, a limit or a crash."""
    is_a_failure = finished is not None and finished.error is not None
    return is_a_failure or (finished is not None and finished.status == "success")
