"""What follows an attempt: a task, another try, or the end of the run."""

from . import events as e
from . import reasons
from .data import Batch, Digest, Input, Millis
from .finishing import finish
from .journal import calls_to_repeat
from .outcomes import Ask, Returned, Threw
from .state import RunState, Step
from .workflow import Workflow


def after_return(
    workflow: Workflow, state: RunState, returned: Returned, now: Millis
) -> list[e.Event]:
    step = state.active
    if returned.outputs is None:
        return [e.NodeSkipped(step.job.node, reasons.ReturnedNull(), returned.notes)]
    if returned.failed and returned.error:
        console = returned.notes.console
        if retry := _retry(workflow, step, returned.failed, returned.error, console, now):
            return [retry]
    return [_task(step, returned.outputs, returned.notes, now)]


def after_throw(workflow: Workflow, state: RunState, threw: Threw, now: Millis) -> list[e.Event]:
    step = state.active
    if retry := _retry(workflow, step, reasons.NodeThrew(), threw.error, threw.console, now):
        return [retry]

    node = workflow.nodes[step.job.node]
    notes = e.Notes(console=threw.console)
    reason = reasons.NoTriesLeft(step.tries, stops_run=not node.continues_on_error)
    if node.continues_on_error:
        return [_task(step, threw.passed_on, notes, now, threw.error, reason)]
    return [
        _task(step, (), notes, now, threw.error, reason),
        finish(state, "error", reasons.NodeFailed(node.name), threw.error),
    ]


def after_asking(state: RunState, ask: Ask) -> list[e.Event]:
    """The nodes asked for run next, in their order, and then the asker goes on."""
    job = state.active.job
    asked = [
        e.NodeEnqueued(
            each.node, "front", (Input(each.items, None),), reasons.AskedFor(job.node, each.item)
        )
        for each in ask.questions
    ]
    return [
        e.NodeAsked(job.node, tuple(each.node for each in asked)),
        e.NodeEnqueued(job.node, "front", job.inputs, reasons.AwaitsAnswers(len(asked))),
        *reversed(asked),
    ]


def after_pause(state: RunState, now: Millis) -> list[e.Event]:
    step = state.active
    if step.retry_at is None or now < step.retry_at:
        return []
    return [e.AttemptStarted(step.job.node, step.attempt + 1, step.handling)]


def _retry(
    workflow: Workflow,
    step: Step,
    reason: reasons.RetryReason,
    error: Digest,
    console: Digest | None,
    now: Millis,
) -> e.AttemptFailed | None:
    retry = workflow.nodes[step.job.node].retry
    if retry is None or step.tries >= retry.tries:
        return None
    rejected = reason.rejected if isinstance(reason, reasons.ItemsFailed) else ()
    repeat = calls_to_repeat(step.journal, rejected)
    retry_at, last = now + retry.pause_ms, step.attempts_before_fork + retry.tries
    return e.AttemptFailed(
        step.job.node, step.attempt, last, error, retry_at, reason, repeat, console
    )


def _task(
    step: Step,
    outputs: tuple[Batch, ...],
    notes: e.Notes,
    now: Millis,
    error: Digest | None = None,
    reason: reasons.NoTriesLeft | None = None,
) -> e.TaskRecorded:
    sources = tuple([fed.source for fed in step.job.inputs])
    took_ms = max(0, now - step.started_at)
    return e.TaskRecorded(
        step.job.node, step.run_index, sources, outputs, took_ms, notes, error, reason
    )
