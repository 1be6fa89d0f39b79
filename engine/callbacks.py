"""Requests to a run's resume URLs: which are delivered, which kept and which refused.

A node that reads the resume URL gets a link for the waits that follow it in n8n's order. It gets a
new link if a wait has used the old one, or may yet do so on an earlier branch. So a link never
answers a wait that it was not given out for, and waits that are open at once each have their own.
"""

from collections.abc import Iterable

from . import events as e
from . import reasons
from .body.signals import wait_for
from .data import Millis
from .lifecycle import Phase
from .order.outlook import Outlook, Pending
from .state import Link, RunState
from .step import Job, Rank, Step
from .waking import resume
from .workflow import NodeName, Workflow, reachable

MAX_KEPT = 10_000


def after_callback(
    workflow: Workflow, state: RunState, callback: e.Callback, now: Millis
) -> list[e.Event]:
    if reason := refusal(workflow, state, callback):
        return [e.CallbackRefused(callback.id, reason)]
    if step := _taker(workflow, state, callback):
        return [e.CallbackAccepted(callback), *_delivery(state, step, callback, now)]
    return [e.CallbackAccepted(callback, is_early=True)]


def refusal(
    workflow: Workflow, state: RunState, callback: e.Callback
) -> reasons.RefuseReason | None:
    if (link := state.links.get(callback.link)) is None:
        return reasons.LinkRetired()
    is_awaited = _taker(workflow, state, callback) is not None
    is_surely_new = is_awaited and not (callback.is_keyed or callback.listeners)
    if callback.fingerprint in link.accepted and not is_surely_new:
        return reasons.AlreadyAccepted()
    if not (is_awaited or _may_be_kept(workflow, state, link, callback)):
        return reasons.NoWaitAhead()
    # A sender who names the request with a key has chosen to answer whichever wait is next.
    if not callback.is_keyed and (missed := link.lapsed.keys() & set(callback.listeners)):
        return reasons.WaitLapsed(max(sorted(missed), key=link.lapsed.__getitem__))
    return reasons.TooManyKept(MAX_KEPT) if len(link.kept) >= MAX_KEPT and not is_awaited else None


def kept_callback_for(
    workflow: Workflow, state: RunState, step: Step, now: Millis
) -> list[e.Event]:
    for callback in state.link_at(step.job.rank).kept.values():
        if step.node in callback.nodes and _taker(workflow, state, callback) is step:
            return _delivery(state, step, callback, now)
    return []


def before_reading_link(workflow: Workflow, state: RunState, step: Step) -> list[e.Event]:
    """A node that is entered again after its own wait must read the URL that it read before."""
    rank = step.job.rank
    link = state.link_at(rank)
    needed = [
        each.number
        for each in state.links.values()
        if _may_wait(workflow, state, _pending_on(state, each, rank if each is link else None))
    ]
    is_spent = link.spent_by_step != step.number and _is_spent_before(state, link, rank)
    if not (is_spent or link.number in needed):
        return []
    keeps = tuple(sorted(needed))
    dropped = sum(len(each.kept) for each in state.links.values() if each.number not in keeps)
    return [e.LinkRenewed(step.node, state.last_link + 1, dropped, keeps)]


def reason_to_wait_for_link(
    workflow: Workflow, state: RunState, job: Job
) -> reasons.SharesState | None:
    """A wait does not begin while an earlier branch may yet give out the link that is meant for it.

    It would be open to whoever holds the present one.
    """
    footprint = workflow.nodes[job.node].footprint
    if footprint.reads_link or not footprint.waits_for_callback:
        return None
    link = state.link_at(job.rank)
    earlier = _pending_on(state, link, before=job.rank)
    if _is_spent_before(state, link, job.rank) or _may_wait(workflow, state, earlier):
        for node, cause in Outlook(workflow, state, earlier).nodes.items():
            if workflow.footprint_of(node).reads_link:
                return reasons.SharesState("the resume URL", node, cause)
    return None


def waits_on(state: RunState, link: Link) -> list[Step]:
    """The steps of the graph that wait for a callback to that link now, in n8n's order."""
    return [step for step in _waits_for_callbacks(state) if state.link_at(step.job.rank) is link]


def about_to_wait(state: RunState, number: int | None) -> Step | None:
    """That step of the graph, if it is open and has not waited yet. Its message may be out."""
    unwaited = (step for step in state.active if not (step.suspended or step.journal.waits))
    return next((step for step in unwaited if step.last_number == number), None)


def nodes_ahead(workflow: Workflow, state: RunState, link: Link) -> set[NodeName]:
    """Those that may yet begin to wait for a callback to that link."""
    first: list[NodeName] = []
    for pending in _pending_on(state, link):
        step = state.steps.get(pending.node)
        has_waited = step and step.job is pending and link.spent_by_step == step.number
        first += workflow.children(pending.node) if has_waited else [pending.node]
    if link is next(reversed(state.links.values())):  # a join that is released runs last
        first += state.waiting
    if state.last_task and not state.active:  # its outputs may not have been handed on yet
        first += workflow.children(state.last_task.node)
    return reachable(first, workflow.may_start)


def _waits_for_callbacks(state: RunState) -> list[Step]:
    return [step for step in state.active if step.suspended and step.suspended.awaits == "callback"]


def _delivery(state: RunState, step: Step, callback: e.Callback, now: Millis) -> list[e.Event]:
    return resume(state, step, "callback", now, callback.items, callback.id)


def _may_be_kept(workflow: Workflow, state: RunState, link: Link, callback: e.Callback) -> bool:
    if callback.step is None:
        return not nodes_ahead(workflow, state, link).isdisjoint(callback.nodes)
    # It is for one wait, which can take it as soon as it begins, or its body has heard its other
    # answers.
    if any(each.step == callback.step for each in link.kept.values()):
        return False
    if step := about_to_wait(state, callback.step):
        return step.node in callback.nodes
    return bool(state.body and wait_for(state.body, callback))


def _taker(workflow: Workflow, state: RunState, callback: e.Callback) -> Step | None:
    """The wait that it ends now. That is none if an earlier branch may yet wait for it."""
    link, body = state.links[callback.link], state.body
    if body and (requested := wait_for(body, callback)):
        is_first = not any(wait_for(body, each) for each in link.kept.values())
        return requested if is_first and state.steps[body.node].phase is Phase.WAITING else None
    for step in waits_on(state, link):
        if step.node in callback.nodes and callback.step in (None, step.last_number):
            ahead = Outlook(workflow, state, _pending_on(state, link, step.job.rank)).nodes
            is_contested = callback.step is None and any(node in ahead for node in callback.nodes)
            return None if is_contested else step
    return None


def _is_spent_before(state: RunState, link: Link, rank: Rank) -> bool:
    return link.spent_by_step is not None and state.mark("spent", link.number) <= rank


def _pending_on(state: RunState, link: Link, before: Rank | None = None) -> list[Pending]:
    pending = [*state.pending, *state.all_deferred_inputs]
    if before is not None:
        pending = [each for each in pending if each.rank < before]
    if len(state.links) == 1:
        return pending
    return [each for each in pending if state.link_at(each.rank) is link]


def _may_wait(workflow: Workflow, state: RunState, pending: Iterable[Pending]) -> bool:
    nodes = Outlook(workflow, state, pending).nodes
    waiting = (step.node for step in _waits_for_callbacks(state))
    return any(node in nodes for node in waiting) or any(
        workflow.nodes[node].footprint.waits_for_callback for node in nodes
    )
