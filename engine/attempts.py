"""What follows an attempt: a task, another try, or the end of the run."""

from . import events as e
from . import reasons
from .data import Batch, Digest, Millis
from .finishing import finish
from .outcomes import Returned, Threw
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
    reason = reasons.NoTriesLeft(step.attempt, stops_run=not node.continues_on_error)
    if node.continues_on_error:
        return [_task(step, threw.passed_on, notes, now, threw.error, reason)]
    return [
        _task(step, (), notes, now, threw.error, reason),
        finish(state, "error", reasons.NodeFailed(node.name), threw.error),
    ]


def after_pause(state: RunState, now: Millis) -> list[e.Event]:
    step = state.active
    if step.retry_at is None or now < step.retry_at:
        return []
    return [e.AttemptStarted(step.job.node, step.attempt + 1, step.handling)]


def calls_to_repeat(step: Step, rejected: tuple[int, ...] = ()) -> tuple[e.CallId, ...]:
    """The calls that failed, and for each rejected item that has none, the call that answered."""
    failed = {
        call_id
        for call_id, call in step.calls.items()
        if call.finished and call.finished.result != "succeeded"
    }
    suspects = set(rejected) - {item for item, _ in failed}
    last_ordinals = {item: ordinal for item, ordinal in sorted(step.calls) if item in suspects}
    return tuple(sorted(failed.union(last_ordinals.items())))


def _retry(
    workflow: Workflow,
    step: Step,
    reason: reasons.RetryReason,
    error: Digest,
    console: Digest | None,
    now: Millis,
) -> e.AttemptFailed | None:
    retry = workflow.nodes[step.job.node].retry
    if retry is None or step.attempt >= retry.tries:
        return None
    repeat = calls_to_repeat(
        step, reason.rejected if isinstance(reason, reasons.ItemsFailed) else ()
    )
    retry_at = now + retry.pause_ms
    return e.AttemptFailed(
        step.job.node, step.attempt, retry.tries, error, retry_at, reason, repeat, console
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
