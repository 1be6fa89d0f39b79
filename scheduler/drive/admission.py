"""Whether a run may go on now: its workflow may be paused, or have all the runs that it allows.

A limit of N is N places. A place is a record, taken in the commit that admits a run and given up
in the one that ends it, so the limit holds across processes and crashes.
"""

from collections.abc import Iterator

from ...engine import reasons
from ...engine.outcomes import Admit, Hold, Release
from ...runs.run import Run
from ...store.rows import Write
from ..leases import free_places, giving_up_place, has_place, taking_place
from ..services import Services
from .children import ancestors
from .live_run import AttachedWrite, LiveRun
from .unavailable import can_supply

PAUSED = reasons.WorkflowPaused.__name__
QUEUED = reasons.Queued.__name__


def review(run: LiveRun) -> Hold | Release | Admit | None:
    """What is to change before the run takes its next step."""
    state, services = run.state, run.services
    match state.held:
        case reasons.Suspected() if services.settings.role == "alone":
            return Release("a process of its own")
        case reasons.Unavailable() if can_supply(services, state):
            return Release("a process that has what it needs")
        case None | reasons.WorkflowPaused() | reasons.Queued():
            pass
        case _:
            return None

    if pause := services.deployments.paused.get(run.identity.workflow):
        return Hold(reasons.WorkflowPaused(pause.by))
    limit = run.workflow.max_concurrent_runs
    if limit is None or state.place is not None or _is_awaited_in_a_place(run):
        return Release("its workflow") if state.held else None

    free = free_places(run.store, run.identity.workflow, limit)
    queue = run.store.held(QUEUED, run.identity.workflow, len(free))
    if len(queue) < len(free):
        return Admit(free[len(queue)])
    return Admit(free[queue.index(run.id)]) if run.id in queue else Hold(reasons.Queued(limit))


def take_place(run: LiveRun, place: int) -> AttachedWrite:
    change = taking_place(run.identity.workflow, place, run.id)
    return AttachedWrite(Write(changes=[change]))


def give_up_place(run: LiveRun, place: int) -> AttachedWrite:
    workflow = run.identity.workflow
    change = giving_up_place(workflow, place)
    return AttachedWrite(Write(changes=[change]), nudge=run.store.held(QUEUED, workflow, 1))


def admissible(services: Services, limit: int) -> Iterator[str]:
    """Held runs whose workflow would let them go on now."""
    store, paused = services.store, services.deployments.paused
    for workflow in store.held_workflows(PAUSED):
        if workflow not in paused:
            yield from store.held(PAUSED, workflow, limit)
    for workflow in store.held_workflows(QUEUED):
        oldest = [row for run in store.held(QUEUED, workflow, 1) if (row := store.run(run))]
        for row in oldest if workflow not in paused else ():
            held = Run(store, row.identity).glance().state.held
            if isinstance(held, reasons.Queued):
                free = free_places(store, workflow, held.limit)
                yield from store.held(QUEUED, workflow, min(len(free), limit))


def _is_awaited_in_a_place(run: LiveRun) -> bool:
    """If it queued while a caller kept a place, the two could wait for each other for ever."""
    if not (run.state.parent and run.state.parent.is_waiting):
        return False
    return any(has_place(run.store, each.workflow, each.id) for each in ancestors(run))
