"""Forks and retries: new runs whose logs begin with a copy of another run's."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from ...audit.python_steps import bodies_of
from ...engine import events as e
from ...engine.compatibility import misfits
from ...engine.errors import Refusal
from ...engine.journal import calls_to_repeat
from ...engine.state import RunState
from ...engine.workflow import NodeName, reachable
from ...nodes.footprints import as_wide_as
from ...nodes.loading.pin_data import PinnedItem
from ...nodes.program import Program
from ...runs.copying import named_in
from ...runs.relatives import RETRIES, retry_of
from ...runs.run import StoredRun, check_step
from ...store.interface import Store
from ...store.log_format import encode_event, encode_workflow
from ...store.records import ABSENT
from ...store.rows import RunRow
from ..drive.live_run import AttachedWrite, LiveRun
from ..drive.open_run import OpenRun
from ..drive.starting import new_run_id
from ..plans import check_runnable
from ..services import Services
from .bodies import first_unheard
from .copying import events_to_copy, is_taken_again
from .positions import shifted


def open_fork(
    services: Services,
    origin: RunRow,
    step: int,
    by: str,
    program: Program | None = None,
    pins: Mapping[NodeName, Sequence[PinnedItem]] | None = None,
    *,
    is_retry: bool = False,
    parent: e.Parent | None = None,
) -> LiveRun:
    """From the state at that step. If the step did not end well, it is taken again.

    It goes on under the origin's last workflow and pins, so that a mended fault stays mended.
    """
    check_step(origin, step)
    pins = pins or {}
    source = StoredRun(services.store, origin.identity)
    source.payloads.check_kept()
    entries = list(source.unfold(step))
    unheard = first_unheard(source, is_retry=is_retry)
    copied = events_to_copy(entries, source.unfold(), is_retry=is_retry)

    now = services.clock.now()
    identity = structs.replace(
        origin.identity,
        id=new_run_id(now, services.random_bytes),
        mode="retry" if is_retry else "fork",
        started_at=now,
        key=origin.identity.key if is_retry else None,
        parent=parent and parent.run,
        origin=source.id,
    )
    run = LiveRun(OpenRun(services, identity))
    for entry in copied:
        run.record([entry.event], entry.at)
    _check_settled(run.state, source.state)
    if is_retry:
        _check_children_ended(services.store, run.state)
    named = [*(entry.event for entry in copied), source.state.pinned]
    run.payloads.unsaved |= named_in(source.payloads, map(encode_event, named))

    program = as_wide_as(source.workflow, program) if program else None
    program = program or services.program(source.workflow_hash)
    bodies = bodies_of(program.workflow)
    # A body may come to call a function that it never did in the origin.
    requestable = (
        {*source.state.requested, *services.permissions.functions} if bodies else set[str]()
    )
    for node in pins:
        if node not in requestable:
            program.workflow.node_named(node)
    write = run.payloads.write_items
    pinned = {node: write([each.to_item(run.payloads) for each in pins[node]]) for node in pins}
    forked = e.RunForked(
        origin=source.id,
        by=by,
        max_steps=services.settings.max_steps,
        repeats=_to_repeat(run.state, is_retry=is_retry),
        pinned=source.state.pinned | pinned,
        parent=parent,
        private_to=source.state.private_to if is_retry else run.id,
        unheard=unheard,
        is_retry=is_retry,
    )
    run.append(forked)
    _put_under(run, program, by)
    may_come = reachable(_next_nodes(run.state, program), program.workflow.may_start)
    if not may_come.isdisjoint(bodies):
        may_come |= requestable - program.workflow.nodes.keys()
    if idle := [node for node in pins if node not in may_come]:
        raise Refusal(f"node {idle[0]!r} cannot run after step {step}, so its pin would do nothing")
    return run


def open_retry(
    services: Services,
    origin: RunRow,
    by: str,
    program: Program | None = None,
    parent: e.Parent | None = None,
) -> LiveRun:
    """From the step at which the run stopped. Only the first retry of a run can be stored."""
    name, status = origin.identity.id, origin.summary.status
    # A child may have succeeded just as its caller was canceled. Its retry only reports that.
    if status not in ("error", "canceled") and not (parent and status == "success"):
        raise Refusal(f"run {name} has not failed: its status is {status}")
    if earlier := retry_of(services.store, name):
        raise Refusal(f"run {name} has already been retried, as run {earlier}")
    run = open_fork(
        services, origin, origin.summary.step, by, program, is_retry=True, parent=parent
    )
    run.attached_writes.append(AttachedWrite(changes=[RETRIES.put(name, run.id, ABSENT)]))
    return run


def check_rest_runnable(services: Services, state: RunState, program: Program) -> None:
    nodes = program.in_play(_next_nodes(state, program), state.start.until, state.pinned)
    check_runnable(program, nodes, services.store, services.permissions)


def _next_nodes(state: RunState, program: Program) -> list[NodeName]:
    ahead, task = state.nodes_to_come, state.handing_on
    if task and not state.steps:
        if task.node not in program.workflow.nodes:
            raise Refusal(f"the workflow has no node {task.node!r} to go on from")
        ahead += program.workflow.children(task.node)
    return ahead


def _check_settled(copy: RunState, origin: RunState) -> None:
    for step in () if origin.finished else copy.all_active:
        if any(call.finished is None for call in step.journal.calls.values()):
            raise Refusal(
                f"step {step.last_number} still waits for a call or a sub-workflow, "
                "which a fork would repeat. Fork at the step before, or when it has ended"
            )


def _check_children_ended(store: Store, state: RunState) -> None:
    """The run's end has canceled them, and a retry has each go on from where it has stopped."""
    for child in filter(None, (step.child for step in state.all_active)):
        row = store.run(child)
        if row and row.summary.status in e.UNFINISHED:
            raise Refusal(f"its sub-workflow's run {child} has not ended yet. Retry once it has")


def _to_repeat(state: RunState, *, is_retry: bool) -> dict[NodeName, tuple[e.CallId, ...]]:
    repeats: dict[NodeName, tuple[e.CallId, ...]] = {}
    for step in state.active:
        if step.result is None or is_taken_again(step.result, is_retry=is_retry):
            child = step.journal.awaited_child
            repeats[step.node] = (*calls_to_repeat(step.journal), *([child] if child else []))
    return repeats


def _put_under(run: LiveRun, program: Program, by: str) -> None:
    state = run.state
    old, new = run.workflow, program.workflow
    if faults := [*misfits(state, old, new), *shifted(state, old, new)]:
        raise Refusal(f"the run does not fit that workflow: {'; '.join(faults)}")
    check_rest_runnable(run.services, state, program)
    # Not by hash: a workflow that was read back from the store may encode to other bytes.
    if program.workflow != run.workflow:
        name, body = encode_workflow(program.workflow)
        run.view.programs[name] = program
        run.append(e.WorkflowChanged(name, by))
        run.attached_writes.append(AttachedWrite(workflows={name: body}))
