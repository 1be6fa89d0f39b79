"""Puts events into plain words."""

from typing import assert_never

from ..engine import events as e
from ..engine import reasons as r
from ..nodes.ai.messages import Exchange, Prompt
from ..runs.run import StoredRun
from .chats import chat_text
from .model_calls import recorded_with, token_counts
from .output_names import items_fed, output_text, shares_text
from .phrases import clock_time, counted, counts, duration, inputs_named, listed
from .python_steps import calls_a_function, report_text, request_text, result_text, role_of
from .reasons import (
    ahead_of_sibling,
    why_deferred,
    why_finished,
    why_not_released,
    why_refused,
    why_released,
    why_run_is_held,
    why_skipped,
)
from .reviews import is_review, outcome_of
from .unfinished import both_requests, ending_of, error_text, loose_ends, until_what, why_held

_HANDLINGS: dict[e.Handling, str] = {
    "run": "started",
    "pinned": "gives its pinned data",
    "disabled": "is disabled, so it passes its input on",
    "no input": "has no input, but always outputs data",
    "reused": "is unchanged and fed the same, so its earlier result is reused",
}
WAKERS: dict[e.Waker, str] = {
    "timer": "its timer",
    "operator": "the operator",
    "callback": "a callback",
    "child": "the end of its sub-workflow",
}
_CALL_RESULTS: dict[e.CallResult, str] = {
    "succeeded": "succeeded",
    "failed": "was answered with a failure",
    "no reply": "got no reply",
}
_AGAIN = {
    None: "",
    "retry": " again, for the retry",
    "stale": " again, since its answer is too old",
    "in doubt": " again, unchanged: it may or may not have arrived",
}


def describe(run: StoredRun, entry: e.Entry) -> str:
    match event := entry.event:
        case e.RunStarted():
            return _start(run, event)
        case e.RunForked():
            calls = len(event.repeat) + sum(map(len, event.repeats.values()))
            again = f"; {counted(calls, 'call')} to repeat" * bool(calls)
            pinned = f"; {listed(list(event.pinned))} pinned" if event.pinned else ""
            how = "Retried" if event.is_retry else "Forked"
            return f"{how} here from run {event.origin} by {event.by}{again}{pinned}"
        case e.RunAdopted():
            return f"Imported by {event.by}. Up to here it was execution {event.execution} of n8n"
        case e.WorkflowChanged():
            return f"Moved to version {event.workflow[:8]} of its workflow by {event.by}"
        case e.NodeEnqueued():
            # Beside other branches, the front is only that of the node's own branch.
            where = f"to the {event.end} of" if run.graph.max_parallel == 1 else "on"
            return f"{event.node} goes {where} the stack{_why_there(run, event)}"
        case e.NodePopped():
            again = f", for its run {event.run_index + 1}" if event.run_index else ""
            if event.reason:
                beside = listed(event.reason.nodes)
                return f"{event.node} is taken from the stack{again}, to run beside {beside}"
            return f"{event.node} is taken from the front of the stack{again}"
        case e.NodeDeferred():
            return f"{event.node} waits its turn: {why_deferred(event.node, event.reason)}"
        case e.ResultDeferred():
            why = why_deferred(event.node, event.reason)
            return (
                f"{event.node} {ending_of(run, event.result)}. That takes effect later, since {why}"
            )
        case e.InputDeferred():
            why = why_deferred(event.node, event.reason)
            return f"{event.node} does not take {items_fed(run, event.fed)} yet: {why}"
        case e.InputDelivered():
            return (
                f"{event.node} now takes the items that came early to {inputs_named([event.input])}"
            )
        case e.NodeSkipped():
            return f"{event.node} recorded no task: {why_skipped(event.reason)}"
        case e.AttemptStarted():
            again = f", try {event.attempt}" if event.attempt > 1 else ""
            return f"{event.node} {_HANDLINGS[event.handling]}{again}"
        case e.AttemptFailed():
            failed = "failed"
            if isinstance(event.reason, r.ItemsFailed) and not role_of(run, event.node):
                failed = f"returned {counted(event.reason.count, 'failed item')}"
            return (
                f"{event.node} {failed}: {error_text(run, event.error)}. Try {event.attempt + 1} "
                f"of {event.tries} is due in {duration(event.retry_at - entry.at)}"
            )
        case e.CallStarted(child=str()):
            item = "" if event.step else f" for item {event.item}"
            return f"{event.node} starts run {event.child}{item}"
        case e.CallStarted() if role_of(run, event.node):
            return f"{event.node} is called{_AGAIN[event.again]}"
        case e.CallStarted():
            prompt = recorded_with(run, event)
            to = f" to {prompt.model}" if isinstance(prompt, Prompt) else ""
            return f"{event.node} makes {event.kind} {_call(event)}{to}{_AGAIN[event.again]}"
        case e.CallPrepared():
            return f"{event.node}'s {_call(event)} is about to take effect"
        case e.CallFinished():
            doubt = ", and may or may not have arrived" * event.is_in_doubt
            call = "call" if role_of(run, event.node) else _call(event)
            return f"{event.node}'s {call} {_call_result(run, event)}{doubt}"
        case e.CallChecked():
            fate = "did arrive" if event.has_arrived else "did not arrive"
            return f"{event.node}'s {_call(event)} {fate}, as the other side shows"
        case e.CallsExpired():
            look_ups = counted(len(event.calls), "look-up")
            return f"{event.node} is to repeat {look_ups}, too old to act on"
        case e.NodeAsked():
            return f"{event.node} asks for {listed(event.asked)}"
        case e.NodeContinued():
            return f"{event.node} goes on with the answers"
        case e.StepRequested(repeats=0):
            return f"{event.by} requests {request_text(run, event)}"
        case e.StepRequested():
            why = f"since step {event.repeats} gave no answer"
            return f"{event.by} requests {request_text(run, event)} again, {why}"
        case e.StepAbandoned():
            return f"{event.node} is abandoned, since its workflow no longer waits for it"
        case e.BodyYielded():
            return f"{event.node} waits for its open steps"
        case e.PatchTaken():
            return f"{event.node} takes the new path of the patch {event.patch!r}"
        case e.ProgressReported():
            return f"{event.node} reports {report_text(run, event.labels)}"
        case e.SignalDropped():
            return f"{event.node} drops a signal, and waits on. {error_text(run, event.error)}"
        case e.CancelRequested():
            return f"Canceled by {event.by}. The workflow gets CancelledError, and may clean up"
        case e.Replied() if text := chat_text(run, event):
            return text
        case e.Replied(is_partial=True):
            return f"{event.node} adds to the stream for the caller"
        case e.Replied():
            return f"{event.node} gives the reply for the caller"
        case e.TaskRecorded():
            return _task(run, event)
        case e.InputParked():
            return (
                f"{event.node} keeps {items_fed(run, event.fed)} at {inputs_named([event.input])} "
                f"(slot {event.slot}) and waits for {inputs_named(event.reason.missing)}"
            )
        case e.BranchEnded():
            output = output_text(run, event.node, event.output, "the {} output")
            return f"{event.target} is not fed: {output} of {event.node} is empty"
        case e.WaitingReleased():
            return f"{event.node} is released (slot {event.slot}) {why_released(event.reason)}"
        case e.ReleaseDeferred():
            return (
                f"{event.node} stays waiting (slot {event.slot}): {why_not_released(event.reason)}"
            )
        case e.SlotDropped():
            return f"{event.node} drops slot {event.slot}: every input that arrived is empty"
        case e.RunSuspended():
            verb = "waits" if event.step or run.graph.max_parallel > 1 else "suspends the run"
            return f"{event.node} {verb} {until_what(run, event)}"
        case e.RunResumed(by="callback" | "child") if role_of(run, event.node):
            waker = "its signal" if event.by == "callback" else "the end of its run"
            return f"{event.node} is woken by {waker}"
        case e.RunResumed():
            who = f", {event.operator}" if event.operator else ""
            return f"{event.node} is woken by {WAKERS[event.by]}{who}"
        case e.CallbackAccepted(callback=e.Callback(signal=str(signal), sender=sender)):
            of = f" from {sender}" if sender else ""
            kept = ", and kept until a wait takes it" if event.is_early else ""
            return f"The signal {signal}{of} is accepted{kept}"
        case e.CallbackAccepted():
            kept = ", and kept for the next Wait" if event.is_early else ""
            return f"A callback is accepted{kept}"
        case e.CallbackRefused():
            return f"A callback is refused: {why_refused(event.reason)}"
        case e.LinkRenewed():
            dropped = f", with {counted(event.dropped, 'kept callback')}" if event.dropped else ""
            if event.keeps:
                return f"{event.node} reads a new resume URL, for its own branch"
            return f"{event.node} reads a new resume URL. The old one is retired{dropped}"
        case e.RunHeld(reason=r.RequestChanged() as changed):
            return f"Run is held: {why_run_is_held(changed)}. {both_requests(run, changed)}"
        case e.RunHeld():
            return f"Run is held: {why_held(run, event.reason)}"
        case e.RunReleased(arrival=e.Arrival(items)):
            which = f" for item {listed([*map(str, items)])}" if items else ""
            return f"Run is released by {event.by}, who says that what it sent{which} did arrive"
        case e.RunReleased():
            return f"Run is released by {event.by}"
        case e.RunAdmitted():
            return f"Run takes place {event.place + 1} of those for its workflow's concurrent runs"
        case e.RunRecovered():
            if event.lost_owner is None:
                return f"Taken up by {event.owner} after an orderly stop"
            return f"Recovered by {event.owner} from {event.lost_owner}, which died or froze"
        case e.RunFinished():
            ending = f"Run ended as {event.status}: {why_finished(event.reason)}"
            return ". ".join([ending, *loose_ends(event)])
        case e.RunErased():
            return f"The run's data is erased by {event.by}"
        case _:
            assert_never(event)


def _start(run: StoredRun, event: e.RunStarted) -> str:
    parts = [
        f"Run of {run.identity.workflow_name} started at {event.node} "
        f"with {counted(event.input.count, 'item')} ({event.mode})"
    ]
    if event.by:
        parts.append(f"by {event.by}")
    if event.parent:
        parts.append(f"from step {event.parent.step} of run {event.parent.run}")
    if event.tick:
        parts.append(f"for the tick of {clock_time(event.tick.due, event.timezone)}")
    if event.tick and event.tick.missed:
        parts.append(f"after {counted(event.tick.missed, 'missed tick')}")
    if event.reuse:
        parts.append(f"reusing what is unchanged since run {event.reuse.run}")
    if event.until:
        parts.append(f"to run until {event.until}")
    return ", ".join(parts)


def _call(event: e.CallStarted | e.CallPrepared | e.CallFinished | e.CallChecked) -> str:
    return f"call {event.ordinal + 1} for item {event.item}"


def _call_result(run: StoredRun, event: e.CallFinished) -> str:
    if event.result == "no reply" and calls_a_function(run, event.node):
        return f"failed: {error_text(run, event.reply)}"
    if event.result == "failed" and event.step:
        return "failed"
    reply = recorded_with(run, event)
    if not isinstance(reply, Exchange):
        return _CALL_RESULTS[event.result]
    if reply.value is None:
        return "failed, and another takes its place" if reply.stands else "failed"
    unfit = "" if reply.stands else ", but not in the required form"
    return f"was answered{unfit}: {token_counts(reply.value.tokens)}"


def _why_there(run: StoredRun, event: e.NodeEnqueued) -> str:
    given = f" with {listed([items_fed(run, fed) for fed in event.inputs])}"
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
        case r.FromN8n():
            return f"{given}, as it did in n8n"
        case r.AncestorChased():
            return (
                f" with one empty item: {reason.join} waits for {inputs_named([reason.input])}, "
                "and v0 starts the nodes that lead there"
            )
        case r.InputsNotReady():
            return ", to be tried again later"
        case r.AskedFor():
            return f": {reason.by} asked for it, for its item {reason.item}"
        case r.AwaitsAnswers():
            return f", to go on after the {counted(reason.count, 'node run')} that it asked for"


def _task(run: StoredRun, event: e.TaskRecorded) -> str:
    if event.error is None and (role := role_of(run, event.node)):
        took = f" after {duration(event.took_ms)}"
        return f"{event.node} {result_text(run, role, event, took)}"
    if event.error is None or event.reason is None:
        noun = "item" if counts(event.outputs) == "1" else "items"
        took = duration(event.took_ms)
        gave = (
            f"{event.node} gave {counts(event.outputs)} {noun} in {took}{shares_text(run, event)}"
        )
        outcome = is_review(run.graph.nodes.get(event.node)) and outcome_of(run.payloads, event)
        return f"{gave}: the call was {outcome}" if outcome else gave
    tries = f" after {event.reason.tries} tries" if event.reason.tries > 1 else ""
    then = "" if event.reason.stops_run else ". It continues on errors, so its input is passed on"
    if event.step:
        then = f". The error goes to {run.state.requested[event.node][0]}"
    elif then and run.graph.roots(event.node):
        then = ". The error goes back to the node that asked for it"
    return f"{event.node} failed{tries}: {error_text(run, event.error)}{then}"
