"""Reads back from a decision's events the outcome that the driver reported."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...engine import events as e
from ...engine import outcomes as o
from ...engine import reasons as r
from ...engine.callbacks import refusal
from ...engine.data import NO_ITEMS
from ...engine.lifecycle import Phase
from ...engine.state import Link, RunState
from ...engine.workflow import Workflow
from ...nodes.builtin.functions import BODIES


def outcome_behind(
    first: e.Event, later: Iterator[e.Event], workflow: Workflow, state: RunState
) -> o.Outcome:
    match first:
        case e.ResultDeferred():
            return _result(first.result)
        case e.TaskRecorded() | e.NodeSkipped() if state.step_of(first).phase is Phase.RUNNING:
            return _result(first)
        case e.AttemptFailed(reason=r.ItemsFailed() as failed):
            return o.Returned(
                first.step or first.node, (), e.Notes(console=first.console), failed, first.error
            )
        case e.AttemptFailed():
            return o.Threw(
                first.step or first.node, first.error, (), e.Notes(console=first.console)
            )
        case e.StepRequested():
            return o.Request(first)
        case e.RunFinished(reason=r.TooManySteps()) if _is_body_running(workflow, state):
            return o.Request(e.StepRequested("", "", "function", NO_ITEMS))
        case e.NodeAsked():
            return o.Ask(first.node, _questions(len(first.asked), later))
        case e.RunSuspended():
            return o.Suspend(first.step or first.node, first.until, first.awaits, first.details)
        case e.RunResumed(by="operator"):
            return o.Wake(state.step_of(first).last_number, first.items, first.operator)
        case e.RunResumed(by="child") if isinstance(call := next(later, None), e.CallFinished):
            return o.ChildEnded(state.step_of(first).child or "", call.result, call.reply)
        case e.CallbackAccepted():
            return o.Deliver(first.callback)
        case e.CallbackRefused():
            return o.Deliver(_refusable(first, workflow, state))
        case e.LinkRenewed():
            return o.ReadLink(first.node)
        case e.RunHeld():
            return o.Hold(first.reason)
        case e.RunReleased():
            return o.Release(first.by, first.arrival)
        case e.RunAdmitted():
            return o.Review(free_places=(first.place,))
        case e.RunRecovered():
            return o.Recover(first.owner, first.lost_owner)
        case e.RunFinished(reason=r.Canceled(by)):
            return o.Cancel(by, force=True)
        case e.CancelRequested():
            return o.Cancel(first.by)
        case e.RunFinished(reason=r.KilledItsProcess(exit_code)):
            return o.Condemn(exit_code)
        case e.RunErased():
            return o.Erase(first.by)
        case _:
            return o.PROCEED


def _result(result: e.TaskRecorded | e.NodeSkipped) -> o.Returned | o.Threw:
    if isinstance(result, e.NodeSkipped):
        return o.Returned(result.node, None, result.notes)
    step, why = result.step or result.node, result.reason
    if result.error is None or why is None:
        return o.Returned(step, result.outputs, result.notes)
    return o.Threw(step, result.error, result.outputs, result.notes, why.is_final, why.causes)


def _is_body_running(workflow: Workflow, state: RunState) -> bool:
    running = (step for step in state.active if step.phase is Phase.RUNNING)
    return any(workflow.nodes[step.node].type in BODIES for step in running)


def _questions(count: int, later: Iterator[e.Event]) -> tuple[o.Question, ...]:
    """The asker goes on the stack first, and then the nodes that it asked for, from the last."""
    questions = [
        o.Question(event.node, event.reason.item, event.inputs[0].items)
        for _, event in zip(range(count + 1), later, strict=False)
        if isinstance(event, e.NodeEnqueued) and isinstance(event.reason, r.AskedFor)
    ]
    return tuple(reversed(questions))


def _refusable(refused: e.CallbackRefused, workflow: Workflow, state: RunState) -> e.Callback:
    """A refused callback is not logged. This one is refused for that reason if any would be."""
    likely = [_likely(refused, workflow, state, link) for link in state.links.values()]
    is_refused = (each for each in likely if refusal(workflow, state, each) == refused.reason)
    return next(is_refused, likely[0])


def _likely(
    refused: e.CallbackRefused, workflow: Workflow, state: RunState, link: Link
) -> e.Callback:
    callback = e.Callback(refused.callback, link.number, "", (), NO_ITEMS)
    everyone = tuple(workflow.nodes)
    match reason := refused.reason:
        case r.LinkRetired():
            return replace(callback, link=-1)
        case r.AlreadyAccepted():
            return replace(callback, fingerprint=next(iter(link.accepted), ""))
        case r.WaitLapsed():
            return replace(callback, nodes=everyone, listeners=(reason.node,))
        case r.TooManyKept():
            waiting = {step.node for step, each in state.waits if each.awaits == "callback"}
            return replace(callback, nodes=tuple(name for name in everyone if name not in waiting))
        case r.NoWaitAhead():
            return callback
