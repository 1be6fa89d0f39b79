"""What events do to a body, and to the steps that it has requested."""

from .. import events as e
from ..body.state import CANCEL, Answer, Body, Request
from ..data import Input, Task
from ..lifecycle import Phase
from ..state import RunState
from ..step import Job, Step
from ..workflow import NodeName
from .effects import EFFECTS, effect
from .journal import mark_to_repeat


def fold_requested(state: RunState, event: e.StepEvent, phase: Phase) -> None:
    """An event of a requested step, which leaves it in that phase. This keeps up the indexes."""
    step = state.body and state.body.open.get(event.step)
    if step and step.phase is phase:
        EFFECTS[type(event)](state, event)
        return
    if step:
        _open_body(state).remove_from_indexes(step)
    EFFECTS[type(event)](state, event)
    if phase is not Phase.CLOSED:
        body = _open_body(state)
        step = body.open[event.step]
        step.phase = phase
        body.add_to_indexes(step)


@effect
def request(state: RunState, event: e.StepRequested) -> None:
    state.pops = state.step = number = state.pops + 1
    state.crashes = 0
    assert event.step == number
    assert state.steps[event.by].phase is Phase.RUNNING
    body, job = _body_of(state, event.by), Job(event.node, (Input(event.input, None),), ())
    step = Step(job, len(state.tasks.get(event.node, ())), number, number, state.updated_at)
    step.id, step.request, step.retry = number, event.repeats or number, event.retry
    body.open[number] = step
    if event.repeats:
        _take_over(body, step, event)
    else:
        body.requests[number] = Request(
            event.node, event.kind, event.input, event.after, event.until, event.signal, number
        )
    if event.node not in state.requested:
        state.requested[event.node] = event.by, event.kind
    if not event.has_more:
        state.steps[event.by].phase = Phase.WAITING


def _take_over(body: Body, step: Step, event: e.StepRequested) -> None:
    asked = body.requests[event.repeats]
    asked.step, asked.is_void = step.id, False
    if asked.after != event.after:  # Mended code makes it at another point, so it is the latest.
        asked.after = event.after
        body.requests[event.repeats] = body.requests.pop(event.repeats)
    if earlier := body.unfinished.pop(event.repeats, None):
        step.journal, step.attempts_before_fork = earlier.journal, earlier.attempt
        step.journal.awaited_child = None
        mark_to_repeat(step, event.repeat, "retry")


@effect
def abandon(state: RunState, event: e.StepAbandoned) -> None:
    close(state, state.step_with(event.step), None)
    state.crashes = 0


def close(state: RunState, step: Step, task: Task | None) -> None:
    body = _open_body(state)
    del body.open[step.id]
    if task is None or task.error:
        body.unfinished[step.request] = step
    if task:
        state.crashes = 0
        _tell(state, Answer(step.request, state.updated_at, task.output(0), task.error))


@effect
def request_cancel(state: RunState, event: e.CancelRequested) -> None:
    _open_body(state).canceled_by, state.crashes = event.by, 0
    _tell(state, Answer(CANCEL, state.updated_at))


@effect
def take_patch(state: RunState, event: e.PatchTaken) -> None:
    _body_of(state, event.node).patches[event.patch] = event.after


@effect
def report(state: RunState, event: e.ProgressReported) -> None:
    state.labels = event.labels


@effect
def drop_signal(state: RunState, event: e.SignalDropped) -> None:
    answers = reversed(_open_body(state).answers)
    next(each for each in answers if each.request == event.request).is_void = True


def fork(state: RunState, body: Body, event: e.RunForked) -> None:
    """Waits go on. The body asks again for each other step that it has no answer from."""
    for step in [each for each in body.open.values() if not body.requests[each.request].is_wait]:
        body.remove_from_indexes(step)
        close(state, step, None)
    for step in body.unfinished.values():
        step.journal.origins.append(event.origin)
    for answer in () if event.unheard is None else body.answers[event.unheard :]:
        if answer.request == CANCEL:
            answer.is_void, body.canceled_by = True, None
        elif answer.error and not answer.is_void:
            answer.is_void = body.requests[answer.request].is_void = True
    # A patch that no request follows has not bound the run, which older code may yet take up.
    last = body.binds_until
    body.patches = {name: after for name, after in body.patches.items() if after <= last}


def _tell(state: RunState, answer: Answer) -> None:
    body = _open_body(state)
    body.answers.append(answer)
    if (own := state.steps[body.node]).phase is Phase.WAITING:
        own.phase = Phase.RUNNING


def _body_of(state: RunState, node: NodeName) -> Body:
    if state.body is None:
        state.body = Body(node, state.steps[node].started_at)
    assert state.body.node == node
    return state.body


def _open_body(state: RunState) -> Body:
    assert state.body is not None
    return state.body
