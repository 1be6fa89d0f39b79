"""What follows an attempt: a task, another try, or the end of the run."""

from . import events as e
from . import reasons
from .data import Batch, Digest, Input, Millis
from .journal import calls_to_repeat
from .order.parallel import conclude
from .outcomes import Ask, Returned, Threw
from .state import RunState, Step
from .workflow import Workflow


def after_return(
    workflow: Workflow, state: RunState, returned: Returned, now: Millis
) -> list[e.Event]:
    step = state.steps[returned.node]
    if returned.outputs is None:
        skipped = e.NodeSkipped(step.node, reasons.ReturnedNull(), returned.notes)
        return conclude(workflow, state, step, skipped)
    if returned.failed and returned.error:
        console = returned.notes.console
        if retry := _retry(workflow, step, returned.failed, returned.error, console, now):
            return [retry]
    return conclude(workflow, state, step, _task(step, returned.outputs, returned.notes, now))


def after_throw(workflow: Workflow, state: RunState, threw: Threw, now: Millis) -> list[e.Event]:
    step = state.steps[threw.node]
    if retry := _retry(workflow, step, reasons.NodeThrew(), threw.error, threw.console, now):
        return [retry]

    goes_on = workflow.nodes[step.node].continues_on_error
    outputs, notes = threw.passed_on if goes_on else (), e.Notes(console=threw.console)
    reason = reasons.NoTriesLeft(step.tries, stops_run=not goes_on)
    return conclude(workflow, state, step, _task(step, outputs, notes, now, threw.error, reason))


def after_asking(state: RunState, ask: Ask) -> list[e.Event]:
    """The nodes asked for run next, in their order, and then the asker goes on."""
    job = state.steps[ask.node].job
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


def after_pause(step: Step, now: Millis) -> list[e.Event]:
    if step.retry_at is None or now < step.retry_at:
        return []
    return [e.AttemptStarted(step.node, step.attempt + 1, step.handling)]


def _retry(
    workflow: Workflow,
    step: Step,
    reason: reasons.RetryReason,
    error: Digest,
    console: Digest | None,
    now: Millis,
) -> e.AttemptFailed | None:
    retry = workflow.nodes[step.node].retry
    if retry is None or step.tries >= retry.tries:
        return None
    rejected = reason.rejected if isinstance(reason, reasons.ItemsFailed) else ()
    repeat = calls_to_repeat(step.journal, rejected)
    retry_at, last = now + retry.pause_ms, step.attempts_before_fork + retry.tries
    return e.AttemptFailed(step.node, step.attempt, last, error, retry_at, reason, repeat, console)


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
        step.node, step.run_index, sources, outputs, took_ms, notes, error, reason
    )
