"""Requests to a run's resume URL: which are delivered, which kept and which refused."""

from . import events as e
from . import reasons
from .state import RunState
from .workflow import NodeName, Workflow, reachable

MAX_KEPT = 10_000


def after_callback(workflow: Workflow, state: RunState, callback: e.Callback) -> list[e.Event]:
    if reason := refusal(workflow, state, callback):
        return [e.CallbackRefused(callback.id, reason)]
    if suspended := _waits_for(state, callback):
        return [e.CallbackAccepted(callback), delivery(suspended, callback)]
    return [e.CallbackAccepted(callback, is_early=True)]


def refusal(
    workflow: Workflow, state: RunState, callback: e.Callback
) -> reasons.RefuseReason | None:
    link = state.link
    if callback.link != link.number:
        return reasons.LinkRetired()
    is_awaited = _waits_for(state, callback) is not None
    is_surely_new = is_awaited and not (callback.is_keyed or callback.listeners)
    if callback.fingerprint in link.accepted and not is_surely_new:
        return reasons.AlreadyAccepted()
    if not (is_awaited or _may_be_kept(workflow, state, callback)):
        return reasons.NoWaitAhead()
    # A sender who names the request with a key has chosen to answer whichever wait is next.
    if not callback.is_keyed and (missed := link.lapsed.keys() & set(callback.listeners)):
        return reasons.WaitLapsed(max(sorted(missed), key=link.lapsed.__getitem__))
    return reasons.TooManyKept(MAX_KEPT) if len(link.kept) >= MAX_KEPT and not is_awaited else None


def delivery(suspended: e.RunSuspended, callback: e.Callback) -> e.RunResumed:
    return e.RunResumed(suspended.node, "callback", callback.items, callback.id)


def before_reading_link(state: RunState) -> list[e.Event]:
    """A node that is entered again after its own wait must read the URL that it read before."""
    link, step = state.link, state.active
    if link.spent_by_step in (None, step.number):
        return []
    return [e.LinkRenewed(step.job.node, link.number + 1, len(link.kept))]


def nodes_ahead(workflow: Workflow, state: RunState) -> set[NodeName]:
    """Those that may yet begin to wait in this run."""
    first = [*(job.node for job in state.stack), *state.waiting]
    if step := state.current:
        has_waited = state.link.spent_by_step == step.number
        first += workflow.children(step.job.node) if has_waited else [step.job.node]
    elif state.last_task:
        first += workflow.children(state.last_task.node)
    return reachable(first, workflow.may_start)


def _may_be_kept(workflow: Workflow, state: RunState, callback: e.Callback) -> bool:
    return callback.step is None and not nodes_ahead(workflow, state).isdisjoint(callback.nodes)


def _waits_for(state: RunState, callback: e.Callback) -> e.RunSuspended | None:
    suspended = state.suspended
    is_for_it = suspended and suspended.awaits == "callback" and suspended.node in callback.nodes
    return suspended if is_for_it and callback.step in (None, state.step) else None
