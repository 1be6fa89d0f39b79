"""Puts events and their reasons into plain words."""

from typing import assert_never

from ..engine import events as e
from ..engine import reasons as r
from ..engine.data import Digest, Input
from .phrases import clock_time, counted, counts, duration, inputs_named, listed
from .run import Run

_HANDLINGS: dict[e.Handling, str] = {
    "run": "started",
    "pinned": "gives its pinned data",
    "disabled": "is disabled, so it passes its input on",
    "no input": "has no input, but always outputs data",
}
_WAKERS: dict[e.Waker, str] = {
    "timer": "its timer",
    "operator": "the operator",
    "callback": "a callback",
}
_CALL_RESULTS: dict[e.CallResult, str] = {
    "succeeded": "succeeded",
    "failed": "was answered with a failure",
    "no reply": "got no reply",
}
_AGAIN = {
    None: "",
    "retry": " again, for the retry",
    "in doubt": " again: it was in flight when the run was interrupted",
}


def describe(run: Run, entry: e.Entry) -> str:
    match event := entry.event:
        case e.RunStarted():
            until = f", to run until {event.until}" if event.until else ""
            return (
                f"Run of {run.identity.workflow_name} started at {event.node} "
                f"with {counted(event.input.count, 'item')} ({event.mode}){until}"
            )
        case e.NodeEnqueued():
            return f"{event.node} goes to the {event.end} of the stack{_why_there(event)}"
        case e.NodePopped():
            again = f", for its run {event.run_index + 1}" if event.run_index else ""
            return f"{event.node} is taken from the front of the stack{again}"
        case e.NodeSkipped():
            return f"{event.node} recorded no task: {why_skipped(event.reason)}"
        case e.AttemptStarted():
            again = f", try {event.attempt}" if event.attempt > 1 else ""
            return f"{event.node} {_HANDLINGS[event.handling]}{again}"
        case e.AttemptFailed():
            failed = "failed"
            if isinstance(event.reason, r.ItemsFailed):
                failed = f"returned {counted(event.reason.count, 'failed item')}"
            return (
                f"{event.node} {failed}: {error_text(run, event.error)}. Try {event.attempt + 1} "
                f"of {event.tries} is due in {duration(event.retry_at - entry.at)}"
            )
        case e.CallStarted():
            return f"{event.node} makes {event.kind} {_call(event)}{_AGAIN[event.again]}"
        case e.CallFinished():
            return f"{event.node}'s {_call(event)} {_CALL_RESULTS[event.result]}"
        case e.TaskRecorded():
            return _task(run, event)
        case e.InputParked():
            return (
                f"{event.node} keeps {_fed(event.fed)} at {inputs_named([event.input])} "
                f"(slot {event.slot}) and waits for {inputs_named(event.reason.missing)}"
            )
        case e.BranchEnded():
            return f"{event.target} is not fed: output {event.output + 1} of {event.node} is empty"
        case e.WaitingReleased():
            return f"{event.node} is released (slot {event.slot}) {why_released(event.reason)}"
        case e.ReleaseDeferred():
            return f"{event.node} stays waiting (slot {event.slot}): {why_held(event.reason)}"
        case e.SlotDropped():
            return f"{event.node} drops slot {event.slot}: every input that arrived is empty"
        case e.RunSuspended():
            if event.until is None:
                return f"{event.node} suspends the run"
            return f"{event.node} suspends the run until {clock_time(event.until, run.timezone)}"
        case e.RunResumed():
            return f"{event.node} is woken by {_WAKERS[event.by]}"
        case e.RunRecovered():
            if event.lost_owner is None:
                return f"Taken up by {event.owner} after an orderly stop"
            return f"Recovered by {event.owner} from {event.lost_owner}, which died or froze"
        case e.RunFinished():
            ending = f"Run ended as {event.status}: {why_finished(event.reason)}"
            return ". ".join([ending, *loose_ends(event)])
        case _:
            assert_never(event)


def error_text(run: Run, error: Digest) -> str:
    return run.payloads.read_json(error)["message"]


def why_skipped(reason: r.SkipReason) -> str:
    match reason:
        case r.NoInput():
            return "its first input is empty"
        case r.OutsideUntil():
            return f"it does not lead to {reason.until}, where the run was to stop"
        case r.ReturnedNull():
            return "it returned nothing, which ends its branch"
        case r.InputsNotReady():
            return f"it has {reason.given} of its {reason.connected} inputs"


def why_released(reason: r.NothingElseToRun) -> str:
    needs = f", and it needs only {_required(reason.required)}" if reason.required else ""
    return f"without {inputs_named(reason.missing)}: nothing else is left to run{needs}"


def why_held(reason: r.DeferReason) -> str:
    match reason:
        case r.AncestorWaiting():
            return f"{reason.ancestor}, which leads to it, is waiting too"
        case r.RequiredInputsMissing():
            return f"it needs {_required(reason.required)} and lacks {inputs_named(reason.missing)}"


def why_finished(reason: r.FinishReason) -> str:
    match reason:
        case r.NothingLeft():
            return "nothing is left to run"
        case r.NodeFailed():
            return f"{reason.node} failed"
        case r.EndlessLoop():
            return f"{reason.node} came up twice without the inputs it needs, an endless loop"
        case r.TooManySteps():
            return f"it reached the limit of {reason.limit:,} steps (see --max-steps)"
        case r.TimedOut():
            return f"it ran past the workflow's time limit of {duration(reason.limit_ms)}"
        case r.Canceled():
            return f"{reason.by} canceled it"


def loose_ends(finished: e.RunFinished) -> list[str]:
    ends = [
        f"{each.node} never ran on {counted(each.items, 'item')}: "
        f"it still waited for {inputs_named(each.missing)}"
        for each in finished.stranded
    ]
    if finished.unfinished_loops:
        ends.append(f"{listed(finished.unfinished_loops)} still had items to hand out")
    return ends


def _required(required: int | tuple[int, ...]) -> str:
    return counted(required, "input") if isinstance(required, int) else inputs_named(required)


def _call(event: e.CallStarted | e.CallFinished) -> str:
    return f"call {event.ordinal + 1} for item {event.item}"


def _fed(fed: Input) -> str:
    items = counted(fed.items.count, "item")
    if fed.source is None:
        return items
    output = f" (output {fed.source.output + 1})" if fed.source.output else ""
    return f"{items} from {fed.source.node}{output}"


def _why_there(event: e.NodeEnqueued) -> str:
    given = f" with {listed([_fed(fed) for fed in event.inputs])}"
    match reason := event.reason:
        case r.StartsRun():
            return ": the run starts there"
        case r.DepthFirst():
            return given + ahead_of_sibling(reason)
        case r.BreadthFirst():
            return f"{given}: v0 runs nodes in the order they were fed"
        case r.JoinComplete():
            return f"{given}: all its inputs have arrived"
        case r.Released():
            return given
        case r.AncestorChased():
            return (
                f" with one empty item: {reason.join} waits for {inputs_named([reason.input])}, "
                "and v0 starts the nodes that lead there"
            )
        case r.InputsNotReady():
            return ", to be tried again later"


def ahead_of_sibling(reason: r.DepthFirst) -> str:
    if reason.position is None or reason.sibling_position is None:
        return ""
    (x, y), (other_x, other_y) = reason.position, reason.sibling_position
    if y != other_y:
        why = f"it is higher on the canvas (y {y:g} against {other_y:g})"
    elif x != other_x:
        why = f"it is further left at the same height (x {x:g} against {other_x:g})"
    else:
        why = "it has the same position and is connected later"
    return f", ahead of {reason.sibling}: {why}"


def _task(run: Run, event: e.TaskRecorded) -> str:
    if event.error is None or event.reason is None:
        noun = "item" if counts(event.outputs) == "1" else "items"
        return f"{event.node} gave {counts(event.outputs)} {noun} in {duration(event.took_ms)}"
    tries = f" after {event.reason.tries} tries" if event.reason.tries > 1 else ""
    then = "" if event.reason.stops_run else ". It continues on errors, so its input is passed on"
    return f"{event.node} failed{tries}: {error_text(run, event.error)}{then}"
