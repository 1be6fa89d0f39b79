"""What follows an attempt: a task, another try, or the end of the run."""

from hashlib import sha256

from . import events as e
from . import reasons
from .data import Batch, Digest, Input, Millis
from .journal import calls_to_repeat
from .order.parallel import conclude
from .outcomes import Ask, Returned, Threw
from .state import RunState
from .step import Step
from .workflow import Retry, Workflow


def after_return(
    workflow: Workflow, state: RunState, returned: Returned, now: Millis
) -> list[e.Event]:
    step = state.step_with(returned.step)
    if returned.outputs is None:
        skipped = e.NodeSkipped(step.node, reasons.ReturnedNull(), returned.notes)
        return conclude(workflow, state, step, skipped)
    if returned.failed and returned.error:
        console = returned.notes.console
        if retry := _retry(workflow, step, returned.failed, returned.error, console, now):
            return [retry]
    task = task_of(state, step, returned.outputs, returned.notes, now)
    return [task] if step.id else conclude(workflow, state, step, task)


def after_throw(workflow: Workflow, state: RunState, threw: Threw, now: Millis) -> list[e.Event]:
    step = state.step_with(threw.step)
    retry = _retry(workflow, step, reasons.NodeThrew(), threw.error, threw.notes.console, now)
    if retry and not threw.is_final:
        return [retry]

    # The failure of a requested step is for its body to deal with.
    goes_on = step.id != 0 or workflow.nodes[step.node].continues_on_error
    outputs = threw.passed_on if goes_on else ()
    reason = reasons.NoTriesLeft(step.tries, not goes_on, retry is not None, threw.causes)
    task = task_of(state, step, outputs, threw.notes, now, threw.error, reason)
    return [task] if step.id else conclude(workflow, state, step, task)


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
    return [e.AttemptStarted(step.node, step.attempt + 1, step.handling, step=step.id)]


def _retry(
    workflow: Workflow,
    step: Step,
    reason: reasons.RetryReason,
    error: Digest,
    console: Digest | None,
    now: Millis,
) -> e.AttemptFailed | None:
    retry = step.retry if step.id else workflow.nodes[step.node].retry
    if retry is None or step.tries >= retry.tries:
        return None
    rejected = reason.rejected if isinstance(reason, reasons.ItemsFailed) else ()
    repeat = calls_to_repeat(step.journal, rejected)
    retry_at, last = now + _pause_ms(retry, step, error), step.attempts_before_fork + retry.tries
    return e.AttemptFailed(
        step.node, step.attempt, last, error, retry_at, reason, repeat, console, step=step.id
    )


def _pause_ms(retry: Retry, step: Step, error: Digest) -> int:
    """Keys and digests are salted, so the jitter differs between runs, and can be decided again.

    A key is preferred, since an error's traceback depends on where the code is installed.
    """
    pause_ms, longest_ms = retry.pause_ms, retry.max_pause_ms / (1 + retry.jitter)
    try:
        pause_ms = min(pause_ms * retry.backoff ** (step.tries - 1), longest_ms)
    except OverflowError:
        pause_ms = pause_ms and longest_ms
    salted = next((call.started.key for call in step.journal.calls.values()), error)
    seed = f"{salted} {step.number} {step.attempt}"
    draw = int.from_bytes(sha256(seed.encode()).digest()) / 2**256
    return round(pause_ms * (1 + retry.jitter * draw))


def task_of(
    state: RunState,
    step: Step,
    outputs: tuple[Batch, ...],
    notes: e.Notes,
    now: Millis,
    error: Digest | None = None,
    reason: reasons.NoTriesLeft | None = None,
) -> e.TaskRecorded:
    sources = tuple([fed.source for fed in step.job.inputs])
    took_ms = max(0, now - step.started_at)
    # Steps that a body has requested may end in any order.
    run_index = len(state.tasks.get(step.node, ())) if step.id else step.run_index
    return e.TaskRecorded(
        step.node, run_index, sources, outputs, took_ms, notes, error, reason, step=step.id
    )
