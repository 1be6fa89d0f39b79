"""What events do to the stack, the waiting area and the step that is open."""

from .. import events as e
from .. import reasons
from ..data import Task
from ..journal import Answer, Question
from ..order.waiting import Slots
from ..state import Job, RunState, Step
from ..workflow import NodeName
from .effects import effect
from .journal import interrupt, mark_to_repeat


@effect
def enqueue(state: RunState, event: e.NodeEnqueued) -> None:
    job = Job(event.node, event.inputs)
    match event.reason:
        case reasons.DepthFirst() | reasons.BreadthFirst():
            state.routed += 1
        case reasons.JoinComplete(slot):
            _unpark(state, event.node, slot)
            state.routed += 1
        case reasons.InputsNotReady():
            state.put_back = (event.node, len(state.tasks.get(event.node, ())))
        case reasons.AskedFor():
            job = Job(event.node, event.inputs, asked=event.reason)
        case reasons.AwaitsAnswers():
            job = Job(event.node, event.inputs, continues=True)
        case _:
            pass
    if event.end == "front":
        state.stack.appendleft(job)
    else:
        state.stack.append(job)


@effect
def pop(state: RunState, event: e.NodePopped) -> None:
    state.pops = state.step = state.pops + 1
    job = state.stack.popleft()
    if job.continues:
        state.current = state.askers.pop()
    else:
        state.current = Step(job, event.run_index, state.pops, state.updated_at)


@effect
def end_branch(state: RunState, event: e.BranchEnded) -> None:
    state.routed += 1


@effect
def park(state: RunState, event: e.InputParked) -> None:
    if event.node not in state.waiting:
        state.waiting[event.node] = Slots(event.inputs)
    state.waiting[event.node].park(event.slot, event.input, event.fed)
    state.routed += 1


@effect
def clear_slot(state: RunState, event: e.WaitingReleased | e.SlotDropped) -> None:
    _unpark(state, event.node, event.slot)
    state.step = state.pops + 1


@effect
def defer(state: RunState, event: e.ReleaseDeferred) -> None:
    state.step = state.pops + 1


def _unpark(state: RunState, node: NodeName, slot: int) -> None:
    state.waiting[node].remove(slot)
    if not state.waiting[node].by_number:
        del state.waiting[node]


@effect
def start_attempt(state: RunState, event: e.AttemptStarted) -> None:
    step = state.active
    step.attempt, step.handling, step.retry_at = event.attempt, event.handling, None
    interrupt(state)


@effect
def fail_attempt(state: RunState, event: e.AttemptFailed) -> None:
    step = state.active
    step.retry_at, state.crashes = event.retry_at, 0
    if isinstance(event.reason, reasons.ItemsFailed):
        step.last_returned = event.attempt
    mark_to_repeat(step, event.repeat, "retry")


@effect
def step_aside(state: RunState, event: e.NodeAsked) -> None:
    state.askers.append(state.active)
    state.current = None


@effect
def skip(state: RunState, event: e.NodeSkipped) -> None:
    _keep(state, event.node, event.notes)
    _end_step(state, None)


@effect
def record(state: RunState, event: e.TaskRecorded) -> None:
    step = state.active
    task = Task(
        event.node,
        event.run_index,
        state.step,
        step.job.inputs,
        event.outputs,
        event.error,
        event.notes.console,
        step.started_at,
        event.took_ms,
    )
    state.tasks.setdefault(event.node, []).append(task)
    state.last_task, state.routed = task, 0
    _keep(state, event.node, event.notes)
    if not (event.reason and event.reason.stops_run):
        _end_step(state, task)


def _end_step(state: RunState, task: Task | None) -> None:
    job = state.active.job
    if job.asked:
        question = Question(job.node, job.asked.item, job.inputs[0].items)
        state.askers[-1].journal.answers.append(Answer(question, task))
    state.current, state.crashes = None, 0


def _keep(state: RunState, node: NodeName, notes: e.Notes) -> None:
    if notes.labels:
        state.labels = notes.labels
    if notes.memory:
        state.memory[node] = notes.memory
        if notes.has_items_left:
            state.open_loops.add(node)
        else:
            state.open_loops.discard(node)
