"""What an operator does to runs that have gone wrong. Each deed is logged with who did it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from ...audit.reasons import why_held_back
from ...engine import reasons
from ...engine.compatibility import misfits_for_move
from ...engine.data import Millis
from ...engine.errors import NotFound, Refusal
from ...engine.events import UNFINISHED, Arrival
from ...engine.outcomes import Move, Release
from ...engine.workflow import NodeName
from ...nodes.loading.pin_data import PinnedItem
from ...nodes.program import Program
from ...nodes.sdk.values import Value
from ...runs.relatives import is_imported, retry_of
from ...runs.run import Run
from ...store.interface import Conflict, Store
from ...store.log_format import encode_workflow
from ...store.rows import Change, RunFilter, RunRow, Write
from ..deploy.registry import PAUSED, Pause
from ..drive.live_run import LiveRun
from ..drive.ownership import Ownership
from ..shared.state import is_fork
from .forking import check_rest_runnable, open_fork, open_retry

PAUSE_LOG = "pause log"


class PauseEntry(Struct, frozen=True):
    workflow: str
    is_paused: bool
    by: str
    at: Millis


async def fork(
    ownership: Ownership,
    run_id: str,
    step: int,
    by: str,
    program: Program | None = None,
    pins: Mapping[NodeName, Sequence[PinnedItem]] | None = None,
) -> str:
    run = open_fork(ownership.services, ownership.row(run_id), step, by, program, pins)
    await ownership.launch(run)
    return run.id


async def retry(ownership: Ownership, run_id: str, by: str, program: Program | None = None) -> str:
    while True:
        run = planned_retry(ownership, run_id, by, program)
        with suppress(Conflict):
            await ownership.launch(run)
            return run.id


def planned_retry(ownership: Ownership, run_id: str, by: str, program: Program | None) -> LiveRun:
    """If an earlier retry has failed too, this one goes on from there, to repeat nothing."""
    row = ownership.row(run_id)
    while later := retry_of(ownership.store, row.identity.id):
        found = ownership.store.run(later)
        if found is None or found.summary.status not in ("error", "canceled"):
            raise Refusal(f"run {run_id} has already been retried, as run {later}")
        row = found
    run = open_retry(ownership.services, row, by, program)
    # On its own its result would reach nobody, and its caller's retry would do it all again.
    parent = _folded(ownership, row.identity.id).state.parent if row.identity.parent else None
    caller = ownership.store.run(parent.run) if parent and parent.is_waiting else None
    if (
        parent
        and caller
        and caller.summary.step == parent.step
        and caller.summary.status != "success"
    ):
        raise Refusal(
            f"run {run_id} is a sub-workflow of run {parent.run}. Retry that, "
            "and this one goes on from where it failed"
        )
    return run


def why_not_in_bulk(ownership: Ownership, row: RunRow) -> str | None:
    """What kind of run it is, if one must name it to retry it."""
    if retry_of(ownership.store, row.identity.id):
        return "already retried"
    if is_imported(ownership.store, row.identity.id):
        return "imported"
    if row.identity.origin or row.identity.parent:
        state = _folded(ownership, row.identity.id).state
        if is_fork(state.private_to):
            return "forked"
        if state.parent and state.parent.is_waiting:
            return "called as a sub-workflow"
    return None


async def cancel(ownership: Ownership, run_id: str, by: str) -> None:
    await ownership.cancel(run_id, by)
    if (status := ownership.row(run_id).summary.status) != "canceled":
        raise Refusal(f"run {run_id} has already ended as {status}")


class Arrived(Struct, frozen=True):
    """The operator's word that the calls for which a run is held did arrive."""

    items: tuple[int, ...] = ()
    """Only those of these items, if any are named."""
    reply: Value = None


async def release(
    ownership: Ownership, run_id: str, by: str, arrived: Arrived | None = None
) -> None:
    await ownership.delivered(run_id)  # a hold may still be in its inbox
    run = _folded(ownership, run_id)
    match held := run.state.held:
        case None:
            raise Refusal(f"run {run_id} is not held")
        case reasons.WorkflowPaused():
            raise Refusal(f"run {run_id} goes on by itself once its workflow is unpaused")
        case reasons.Queued():
            raise Refusal(f"run {run_id} goes on by itself. It waits because {why_held_back(held)}")
        case _:
            arrival = arrived and _arrival(run, held, arrived)
            await ownership.post(run_id, Release(by, arrival), run.payloads.unsaved)
            await ownership.delivered(run_id)


def _arrival(run: Run, held: reasons.HoldReason, arrived: Arrived) -> Arrival:
    if not isinstance(held, reasons.CallsInDoubt | reasons.RequestChanged):
        raise Refusal(f"run {run.id} is not held for a call, but because {why_held_back(held)}")
    doubted = {call.started.item for call in run.state.active.journal.in_doubt}
    if others := sorted(set(arrived.items) - doubted):
        raise Refusal(f"run {run.id} has no call in doubt for item {others[0]}")
    reply = None if arrived.reply is None else run.payloads.write_json(arrived.reply)
    return Arrival(arrived.items, reply)


def check_move(ownership: Ownership, run_id: str, program: Program) -> None:
    run, new = _folded(ownership, run_id), program.workflow
    if run.state.status not in UNFINISHED:
        raise Refusal(f"run {run_id} has ended as {run.state.status}")
    if new.id != run.identity.workflow:
        raise Refusal(f"run {run_id} is of the workflow {run.identity.workflow!r}, not {new.id!r}")
    if faults := misfits_for_move(run.state, run.workflow, new):
        raise Refusal(f"run {run_id} cannot be moved: {'; '.join(faults)}")
    check_rest_runnable(ownership.services, run.state, program)


async def move(ownership: Ownership, run_id: str, program: Program, by: str) -> None:
    """The run keeps its id, its timer and its resume URL."""
    check_move(ownership, run_id, program)
    name, body = encode_workflow(program.workflow)
    await ownership.services.writer.write(Write(workflows={name: body}))
    await ownership.post(run_id, Move(program.workflow, name, by))
    await ownership.delivered(run_id)
    if _folded(ownership, run_id).workflow_hash != name:
        raise Refusal(f"run {run_id} went on before it could be moved")


async def set_paused(ownership: Ownership, workflow: str, by: str, *, is_paused: bool) -> str:
    """While it is paused, runs are still accepted, and each is held before its next node.

    `workflow` is an id or a name. Returns the id.
    """
    deployments, now = ownership.services.deployments, ownership.services.clock.now()
    while True:
        deployments.refresh()
        workflow_id = known_workflow_id(ownership, workflow)
        if (workflow_id in deployments.paused) == is_paused:
            return workflow_id
        entry = msgspec.json.encode(PauseEntry(workflow_id, is_paused, by, now))
        changes = [
            *deployments.changes(PAUSED, {workflow_id: Pause(by, now) if is_paused else None}),
            Change(PAUSE_LOG, f"{deployments.edition:012}", entry),
        ]
        with suppress(Conflict):
            await ownership.services.writer.write(Write(changes=changes))


def pause_log(store: Store) -> list[PauseEntry]:
    """Oldest first."""
    records = store.records(PAUSE_LOG).values()
    return [msgspec.json.decode(record.value, type=PauseEntry) for record in records]


def known_workflow_id(ownership: Ownership, given: str) -> str:
    """Takes the id or name of a workflow that is deployed or paused, or has runs."""
    deployments = ownership.services.deployments
    if given in deployments.by_id or given in deployments.paused:
        return given
    programs = (deployments.program(each) for each in deployments.by_id)
    named = {each.workflow.id for each in programs if each and each.workflow.name == given}
    latest = ownership.store.runs(RunFilter(workflow=given, limit=1))
    named = named or {row.identity.workflow for row in latest}
    if not named:
        raise NotFound(f"there is no workflow {given!r}")
    if len(named) > 1:
        raise Refusal(f"several workflows are named {given!r}: use an id")
    return named.pop()


def _folded(ownership: Ownership, run_id: str) -> Run:
    return Run(ownership.store, ownership.row(run_id).identity).replay()
