"""How a run ends, and what it leaves undone."""

from typing import Literal

from . import events as e
from . import reasons
from .data import Digest, Millis
from .order.waiting import Slots
from .state import RunState
from .workflow import NodeName, Workflow


def finish(
    state: RunState,
    status: Literal["success", "error", "canceled"],
    reason: reasons.FinishReason,
    error: Digest | None = None,
) -> e.RunFinished:
    parked = (_stranded(node, slots) for node, slots in state.waiting.items())
    stranded = tuple(each for each in parked if each.items)
    loops = tuple(sorted(state.open_loops))
    undelivered = sum(len(link.kept) for link in state.links.values())
    return e.RunFinished(status, reason, error, stranded, loops, undelivered)


def finish_for_want_of_work(state: RunState) -> e.RunFinished:
    task = state.last_task
    if task and task.error and state.ends_with_task:
        return finish(state, "error", reasons.LastNodeFailed(task.node), task.error)
    return finish(state, "success", reasons.NothingLeft())


def out_of_time(workflow: Workflow, state: RunState, now: Millis) -> list[e.Event]:
    limit_ms = workflow.timeout_ms
    if limit_ms is None or not state.pops or now - state.started_at - state.idle_ms < limit_ms:
        return []
    return [finish(state, "canceled", reasons.TimedOut(limit_ms))]


def _stranded(node: NodeName, slots: Slots) -> e.Stranded:
    items = sum(fed.items.count for slot in slots.by_number.values() for fed in slot if fed)
    missing = tuple(index for index, lacking in enumerate(slots.lacking) if lacking)
    return e.Stranded(node, items, missing)
