"""Gathers what the rules of admission need to know, and takes and gives up a run's place."""

from collections.abc import Iterator

from msgspec import structs

from ...engine import reasons
from ...engine.events import RunAdmitted
from ...engine.outcomes import Review
from ...nodes.builtin.functions import needed, needed_workflow
from ...runs.run import StoredRun
from ..leases import free_places, giving_up_place, has_place, taking_place
from ..services import Services
from .children import ancestors
from .live_run import AttachedWrite, LiveRun

PAUSED = reasons.WorkflowPaused.__name__
QUEUED = reasons.Queued.__name__


def is_in_question(run: LiveRun) -> bool:
    """Whether a review could change anything. For most runs it cannot, and they are spared it."""
    needs_place = run.workflow.max_concurrent_runs is not None and run.state.place is None
    is_paused = run.identity.workflow in run.services.deployments.paused
    return needs_place or is_paused or run.state.held is not None


def review(run: LiveRun) -> bool:
    """Has the run held, released or admitted, as the rules decide. False if nothing changes."""
    state, workflow = run.state, run.identity.workflow
    pause, limit = run.services.deployments.paused.get(workflow), run.workflow.max_concurrent_runs
    facts = structs.replace(abilities(run.services, run.log), paused_by=pause and pause.by)
    if limit and state.place is None:
        free = free_places(run.store, workflow, limit)
        queue = run.store.held(QUEUED, workflow, len(free))
        facts = structs.replace(
            facts,
            free_places=tuple(free),
            queued_ahead=queue.index(run.id) if run.id in queue else len(queue),
            has_caller_in_place=_has_caller_in_place(run),
        )
    events = run.decide(facts).events
    for admitted in (each for each in events if isinstance(each, RunAdmitted)):
        change = taking_place(workflow, admitted.place, run.id)
        run.attached_writes.append(AttachedWrite(changes=[change]))
    return bool(events)


def abilities(services: Services, run: StoredRun) -> Review:
    """What this process can do for a run that is held."""
    functions, workflows = services.permissions.functions, services.permissions.workflows
    is_misfit = isinstance(run.state.held, reasons.CodeChanged)
    return Review(
        is_alone=services.settings.role == "alone",
        supplies=frozenset([*map(needed, functions), *map(needed_workflow, workflows)]),
        has_tried=is_misfit and services.misfits.get(run.id) == run.state.pops,
    )


def give_up_place(run: LiveRun, place: int) -> AttachedWrite:
    workflow = run.identity.workflow
    change = giving_up_place(workflow, place)
    return AttachedWrite(changes=[change], nudge=run.store.held(QUEUED, workflow, 1))


def admissible(services: Services, limit: int) -> Iterator[str]:
    """Held runs whose workflow would let them go on now."""
    store, paused = services.store, services.deployments.paused
    for workflow in store.held_workflows(PAUSED):
        if workflow not in paused:
            yield from store.held(PAUSED, workflow, limit)
    for workflow in store.held_workflows(QUEUED):
        oldest = [row for run in store.held(QUEUED, workflow, 1) if (row := store.run(run))]
        for row in oldest if workflow not in paused else ():
            held = StoredRun(store, row.identity).glance().state.held
            if isinstance(held, reasons.Queued):
                free = free_places(store, workflow, held.limit)
                yield from store.held(QUEUED, workflow, min(len(free), limit))


def _has_caller_in_place(run: LiveRun) -> bool:
    if not (run.state.parent and run.state.parent.is_waiting):
        return False
    return any(has_place(run.store, each.workflow, each.id) for each in ancestors(run))
