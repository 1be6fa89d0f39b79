"""What events do to the open steps."""

from .. import events as e
from .. import reasons
from ..data import Task
from ..journal import Answer, Question
from ..state import RunState
from ..step import Step
from ..workflow import NodeName
from . import body, ranks
from .effects import effect
from .journal import interrupt, mark_to_repeat, note_use


@effect
def pop(state: RunState, event: e.NodePopped) -> None:
    state.pops = state.step = state.pops + 1
    state.handing_on, stack = None, state.stack
    if stack[0].node == event.node:
        job = stack.popleft()
    else:
        at = [job.node for job in stack].index(event.node)
        job = stack[at]
        del stack[at]
    ranks.shorten(state, job)
    state.deferred.pop(job.node, None)
    if job.continues:
        step = state.steps[job.node]
        step.job.rank, step.last_number = job.rank, state.pops
    else:
        state.steps[job.node] = Step(job, event.run_index, state.pops, state.pops, state.updated_at)


@effect
def start_attempt(state: RunState, event: e.AttemptStarted) -> None:
    step = state.step_of(event)
    step.attempt, step.handling, step.retry_at = event.attempt, event.handling, None
    interrupt(state, step)


@effect
def fail_attempt(state: RunState, event: e.AttemptFailed) -> None:
    step = state.step_of(event)
    step.retry_at, state.crashes = event.retry_at, 0
    if isinstance(event.reason, reasons.ItemsFailed):
        step.last_returned = event.attempt
    mark_to_repeat(step, event.repeat, "retry")


@effect
def step_aside(state: RunState, event: e.NodeAsked) -> None:
    step = state.step_of(event)
    step.unanswered = len(event.asked)
    state.handing_on, state.origin, state.routed = None, step.job.rank, 0


@effect
def defer_result(state: RunState, event: e.ResultDeferred) -> None:
    step = state.step_of(event)
    step.result, state.crashes = event.result, 0
    note_use(state, step, event.result.notes.used)


@effect
def skip(state: RunState, event: e.NodeSkipped) -> None:
    _keep(state, event.node, event.notes)
    _close(state, state.step_of(event), None)


@effect
def record(state: RunState, event: e.TaskRecorded) -> None:
    step = state.step_of(event)
    task = Task(
        event.node,
        event.run_index,
        step.last_number,
        step.job.inputs,
        event.outputs,
        event.error,
        event.notes.console,
        step.started_at,
        event.took_ms,
    )
    state.tasks.setdefault(event.node, []).append(task)
    if step.id:
        body.close(state, step, task)
        return
    _keep(state, event.node, event.notes)
    note_use(state, step, event.notes.used)
    if event.stops_run:
        state.last_task, step.result = task, event
        return
    if ranks.is_last(state, "task", step.job.rank):
        state.last_task = task
    _close(state, step, task)


def _close(state: RunState, step: Step, task: Task | None) -> None:
    job = step.job
    if job.asked:
        asker = state.steps[job.asked.by]
        question = Question(job.node, job.asked.item, job.inputs[0].items)
        asker.journal.answers.append(Answer(question, task))
        asker.unanswered -= 1
    if ranks.is_last(state, "step", job.rank):
        state.ends_with_task = task is not None
    del state.steps[job.node]
    if state.body and state.body.node == job.node:
        state.body = None
    state.handing_on, state.origin, state.routed, state.crashes = task, job.rank, 0, 0


def _keep(state: RunState, node: NodeName, notes: e.Notes) -> None:
    if notes.labels:
        state.labels = notes.labels
    if notes.memory:
        state.memory[node] = notes.memory
        if notes.has_items_left:
            state.open_loops.add(node)
        else:
            state.open_loops.discard(node)
