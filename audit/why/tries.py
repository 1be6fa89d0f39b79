"""What became of a node's tries, calls and waits: above all, why it was retried or was not."""

from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

from ...engine import events as e
from ...engine import reasons as r
from ...store.rows import RunFilter
from ..model_calls import turns_in
from ..phrases import counted, listed
from ..requests import request_named
from ..story import Story, Visit
from ..unfinished import both_requests
from ..words import WAKERS
from .answer import MAX_LISTED, some_of, stop, times
from .conversations import conversation_in
from .outputs import message
from .python import python_tries

Kind = TypeVar("Kind", bound=e.BaseEvent)


def course_of(story: Story, visit: Visit) -> Iterator[str]:
    if visit.task and visit.task.error:
        index = story.run.payloads.error(visit.task.error).get("itemIndex")
        if index is not None and visit.items_in > 1:
            yield f"It failed on item {index}, counting from 0."
    yield from _interruptions(visit)
    if not visit.has_ended:
        yield from _hold(story, visit)
    yield from _waits(visit)
    yield from conversation_in([*turns_in(story.run.payloads, visit.events)])
    if visit.handling == "run":
        yield from _tries(story, visit)
    if visit.task and visit.task.error and not (visit.stopped_run or visit.requested):
        if story.workflow.roots(visit.name):
            yield "It is a tool, so its error went back to the node that asked for it."
        else:
            yield "Its On Error setting lets the run go on, so it passed its input on unchanged."
    if visit.stopped_run:
        for row in story.run.store.runs(RunFilter(origin=story.run.id)):
            if row.identity.mode == "retry":
                yield f"Run {row.identity.id} is its retry, with status {row.summary.status}."


def _all(visit: Visit, kind: type[Kind]) -> list[Kind]:
    return [event for event in visit.events if isinstance(event, kind)]


def _interruptions(visit: Visit) -> Iterator[str]:
    for forked in _all(visit, e.RunForked)[-1:]:
        repeat = forked.repeats.get(visit.name, forked.repeat)
        calls = f", with only {counted(len(repeat), 'call')} made again" if repeat else ""
        yield f"Run {forked.origin} had come this far, and {forked.by} took it up from here{calls}."
    if deaths := sum(each.lost_owner is not None for each in _all(visit, e.RunRecovered)):
        doubtful = sum(each.again == "in doubt" for each in _all(visit, e.CallStarted))
        calls = f", and sent again {counted(doubtful, 'call')} that had been in flight"
        yield (
            f"Its process died or froze {times(deaths)} meanwhile. "
            f"Another took it up from the log{calls if doubtful else ''}."
        )


def _hold(story: Story, visit: Visit) -> Iterator[str]:
    """What the operator must look up on the other side, before releasing or canceling the run."""
    held = story.state.held
    if not isinstance(held, r.CallsInDoubt | r.RequestChanged):
        return
    step = story.state.step_in_hold(held)
    if step is not story.open_step(visit):
        return
    if isinstance(held, r.RequestChanged):
        yield f"{both_requests(story.run, held)}."
        return
    calls = [call.started for call in step.journal.in_doubt]
    for call in calls[:MAX_LISTED]:
        key = f", with the idempotency key {call.key}" * (call.nature in ("keyed", None))
        request = request_named(story.run.payloads, call.request)
        yield f"In doubt for item {call.item}: {request}{key}."
    if len(calls) > MAX_LISTED:
        yield f"`history --json` has the other {len(calls) - MAX_LISTED:,}."


def _waits(visit: Visit) -> Iterator[str]:
    if asked := Counter(name for each in _all(visit, e.NodeAsked) for name in each.asked):
        yield f"It asked for {some_of([f'{name} {times(n)}' for name, n in asked.items()])}."
    if children := [each.child for each in _all(visit, e.CallStarted) if each.child]:
        what = "child" if visit.requested else "sub-workflow"
        yield f"It started a {what}, as run{'s' * (len(children) > 1)} {some_of(children)}."
    wakers = dict.fromkeys(WAKERS[each.by] for each in _all(visit, e.RunResumed))
    if visit.role and wakers:
        yield from _python_waits(visit)
    elif wakers and not children:
        yield f"It waited, and was woken by {listed(list(wakers))}."


def _python_waits(visit: Visit) -> Iterator[str]:
    if any(each.awaits == "rate" for each in _all(visit, e.RunSuspended)):
        yield "It had to wait, to keep to its `rate=`."
    elif (waker := _all(visit, e.RunResumed)[-1].by) == "operator":
        yield "The operator ended the wait."
    elif waker == "timer" and visit.role == "signal":
        yield "Its timeout ran out before the signal came."


def _tries(story: Story, visit: Visit) -> Iterator[str]:
    forks = [i for i, each in enumerate(visit.events) if isinstance(each, e.RunForked)]
    since_fork = visit.events[forks[-1] :] if forks else visit.events
    failures = [each for each in since_fork if isinstance(each, e.AttemptFailed)]
    if visit.role:
        if visit.role in ("function", "condition"):
            yield from python_tries(story, visit, failures)
        return
    retry, task = visit.node.retry, visit.task
    if failures:
        yield from _retried(story, visit, failures)
        return

    results = {(each.item, each.ordinal): each.result for each in _all(visit, e.CallFinished)}
    failed = sum(result != "succeeded" for result in results.values())
    if task is None:
        return
    if failed and not task.error:
        yield f"{failed:,} of its {counted(len(results), 'call')} failed, without stopping it."
    if retry is None and (task.error or failed):
        yield "It was not tried again, because Retry On Fail is off."
    elif retry and retry.tries <= 1 and (task.error or failed):
        yield "It was not tried again, because Max. Tries is 1."
    elif retry:
        yield "Retry On Fail is on, but it neither threw an error nor returned one."


def _retried(story: Story, visit: Visit, failures: list[e.AttemptFailed]) -> Iterator[str]:
    last, count = failures[-1], len(failures)
    allowed = last.tries - failures[0].attempt + 1
    if visit.task and visit.task.error:
        yield f"It was tried {times(count + 1)}, which is all that Retry On Fail allows."
    else:
        how = "failed"
        if isinstance(last.reason, r.ItemsFailed):
            how = f"returned {counted(last.reason.count, 'failed item')}"
        yield stop(f"Try {count} {how}: {message(story, last.error)}")
        if not visit.has_ended:
            yield f"Retry On Fail allows {allowed} tries."
        elif count + 1 < allowed:
            yield f"Retry On Fail is on, so it was tried again, and try {count + 1} succeeded."
        else:
            yield f"Its result is that of try {allowed}, the last that Retry On Fail allows."

    started = _all(visit, e.CallStarted)
    calls = {(each.item, each.ordinal) for each in started}
    repeated = {(each.item, each.ordinal) for each in started if each.again == "retry"}
    if repeated and (kept := len(calls - repeated)):
        yield (
            f"Only {counted(len(repeated), 'call')} had to be made again; "
            f"the other {kept:,} had {'its' if kept == 1 else 'their'} result in the log."
        )
