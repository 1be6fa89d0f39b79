"""Lets a run go on with other branches while its open steps wait.

The aim is that nobody can tell from the items. Each node runs as often as it would in n8n's order,
and gets the same items each time. So something is done ahead of its turn only if all that comes
before it could not have made a difference, which `Outlook` works out from the graph:

- A node starts early unless an earlier branch may run that same node, read it, be read by it, or
  use the same shared state.
- A join takes its inputs in n8n's order. Items that come too soon are deferred, which holds up
  nothing else.
- A join that lacks an input is released early once it is sure to be the next that n8n releases.
- A failure stops the run in its turn, so the branches before it are completed as they would be.
- In v0, feeding a join can start its ancestors, depending on all that has run. So there every
  result is recorded in its turn, and the branches move on level by level.

Three events say that something waits its turn. `NodeDeferred` is for a node that has not begun,
`ResultDeferred` for a step that has ended, and `InputDeferred` for items on their way to a join.
"""

from msgspec import structs

from .. import events as e
from .. import reasons
from ..callbacks import reason_to_wait_for_link
from ..data import Millis
from ..finishing import finish, out_of_time
from ..lifecycle import Phase
from ..state import DeferredInput, RunState
from ..step import Job, Step
from ..workflow import NodeName, Workflow
from .dispatch import feed_join
from .outlook import LOOK_AHEAD, Outlook, agenda
from .popping import pop
from .sweep import sweep

BUSY_MS = 50
"""A node that makes no call is expected to finish within this time, and is left to do so."""

Deferrals = dict[NodeName, reasons.TurnReason]


def out_of_order(workflow: Workflow, state: RunState, now: Millis) -> list[e.Event]:
    """The next move while a step is open or an input is deferred."""
    deferrals: Deferrals = {}
    move = _first_possible(workflow, state, now, deferrals)
    news = (
        e.NodeDeferred(node, reason)
        for node, reason in deferrals.items()
        if type(reason) is not type(state.deferred.get(node))
    )
    return [*news, *move] if workflow.max_parallel > 1 else move


def next_look_at(state: RunState, now: Millis) -> Millis | None:
    """When the steps that are busy now will all have had their time."""
    busy = (step for step in state.active if step.phase is Phase.RUNNING and not step.journal.calls)
    at = max((step.started_at + BUSY_MS for step in busy), default=now)
    return at if at > now else None


def conclude(
    workflow: Workflow, state: RunState, step: Step, result: e.TaskRecorded | e.NodeSkipped
) -> list[e.Event]:
    """Records what has come of a step, unless that must wait for its turn."""
    reason = _reason_to_defer(workflow, state, step, result)
    return [e.ResultDeferred(step.node, result, reason)] if reason else _recorded(state, result)


def _recorded(state: RunState, result: e.TaskRecorded | e.NodeSkipped) -> list[e.Event]:
    if isinstance(result, e.TaskRecorded) and result.stops_run:
        return [result, finish(state, "error", reasons.NodeFailed(result.node), result.error)]
    return [result]


def _reason_to_defer(
    workflow: Workflow, state: RunState, step: Step, result: e.TaskRecorded | e.NodeSkipped
) -> reasons.ResultReason | None:
    is_task = isinstance(result, e.TaskRecorded)
    stops_run = is_task and result.stops_run
    # An error that the node goes on from still fails the run, if no node comes after it.
    may_fail_run = is_task and result.error is not None and not workflow.children(step.node)
    if not (stops_run or (not step.job.asked and (may_fail_run or workflow.order == "v0"))):
        return None
    if (first := agenda(state)[0]) is not step.job:
        return reasons.AwaitsTurn(first.node)
    others = (each for each in state.active if each is not step and each.phase is Phase.RUNNING)
    running = next(others, None) if stops_run else None
    return running and reasons.AwaitsAttempt(running.node)


def _first_possible(
    workflow: Workflow, state: RunState, now: Millis, deferrals: Deferrals
) -> list[e.Event]:
    """Goes through the pending work in n8n's order, and gives the first move that can be made.

    It notes in `deferrals` why each node that it passes must wait.
    """
    outlook = Outlook(workflow, state)  # of the work that has been passed
    failed: NodeName | None = None  # the first of that work whose failure will end the run
    may_start = next_look_at(state, now) is None  # no busy step is about to finish
    for pending in agenda(state):
        step = state.steps.get(pending.node)
        if isinstance(pending, DeferredInput):
            if pending.node not in outlook.feeders:
                fed = feed_join(workflow, state, pending.node, pending.input, pending.fed)
                return [e.InputDelivered(pending.node, pending.input), *fed]
        elif step and step.job is pending:
            if step.result and not _reason_to_defer(workflow, state, step, step.result):
                return _recorded(state, step.result)
            failed = failed or (step.node if step.has_failed else None)
        elif may_start and not (step and pending.continues and step.unanswered):
            reason = _reason_to_wait(workflow, state, pending, outlook, failed)
            if isinstance(move := reason or _pop(workflow, state, pending, outlook, now), list):
                return move
            deferrals.setdefault(pending.node, move)
            may_start = not isinstance(move, reasons.NoRoom)
        outlook.add(pending)
    return _release(workflow, state, outlook, deferrals) if may_start and not failed else []


def _reason_to_wait(
    workflow: Workflow, state: RunState, job: Job, outlook: Outlook, failed: NodeName | None
) -> reasons.TurnReason | None:
    if failed is not None:
        return reasons.AfterFailure(failed)
    if not job.continues and (reason := outlook.reason_to_wait(job.node)):
        return reason
    if not job.continues and (reason := reason_to_wait_for_link(workflow, state, job)):
        return reason
    if not job.continues and job.node in state.steps:  # as it may be after a move
        return reasons.EarlierRun(job.node, job.node)
    is_full = len(_unfinished(state)) >= workflow.max_parallel
    return reasons.NoRoom(workflow.max_parallel) if is_full else None


def _pop(
    workflow: Workflow, state: RunState, job: Job, outlook: Outlook, now: Millis
) -> list[e.Event] | reasons.ResultReason:
    """What is decided as a node is popped may depend on the order, and then waits for its turn."""
    if events := out_of_time(workflow, state, now):
        return events
    first, *rest = events = pop(workflow, state, job)
    ends_run = isinstance(events[-1], e.RunFinished)
    begins = isinstance(events[-1], e.AttemptStarted | e.NodeContinued)
    if outlook.nodes and (ends_run or (workflow.order == "v0" and not begins)):
        return reasons.AwaitsTurn(next(iter(outlook.nodes.values())))
    if ends_run:
        running = (step.node for step in state.active if step.phase is Phase.RUNNING)
        return next(map(reasons.AwaitsAttempt, running), events)
    beside = tuple(step.node for step in _unfinished(state))
    if beside and isinstance(first, e.NodePopped):
        first = structs.replace(first, reason=reasons.OthersWaiting(beside))
    return [first, *rest]


def _unfinished(state: RunState) -> list[Step]:
    return [step for step in state.active if step.result is None]


def _release(
    workflow: Workflow, state: RunState, outlook: Outlook, deferrals: Deferrals
) -> list[e.Event]:
    """`outlook` is that of all the pending work, after which n8n would sweep the waiting joins."""
    is_swept_for_sure = (
        workflow.order == "v1"
        and state.ends_with_task
        and state.start.until is None
        and len(state.stack) <= LOOK_AHEAD
        and not any(workflow.nodes[node].footprint.may_end_branch for node in outlook.nodes)
    )
    swept = sweep(workflow, state) if is_swept_for_sure and workflow.max_parallel > 1 else []
    events: list[e.Event] = [each for each in swept if not isinstance(each, e.ReleaseDeferred)]
    if not (events and isinstance(first := events[0], e.WaitingReleased | e.SlotDropped)):
        return []
    join = first.node
    for other in sorted(outlook.feeders, key=lambda other: other != join):
        # A join is not released while one that leads to it waits, so that one comes first anyway.
        comes_later = join in workflow.ancestors(other) and other not in workflow.ancestors(join)
        if not comes_later:
            cause = next(iter(outlook.feeders[other].values()))
            deferrals.setdefault(join, reasons.JoinMayBeFed(other, cause))
            return []
    if isinstance(first, e.WaitingReleased):
        events[0] = structs.replace(first, reason=structs.replace(first.reason, is_early=True))
    return events
