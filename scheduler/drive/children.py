"""Sub-workflows. A child is stored in the commit that logs its call, so it starts exactly once."""

from collections.abc import Iterator, Sequence
from itertools import chain

import msgspec
from msgspec import Struct

from ...engine.data import Digest
from ...engine.errors import Refusal
from ...engine.events import CallFinished, CallId, CallStarted, Parent, ResultDeferred, TaskRecorded
from ...engine.journal import Call
from ...engine.step import Step
from ...engine.workflow import Workflow
from ...nodes.builtin.triggers import MANUAL_TRIGGERS, SUB_WORKFLOW_TRIGGER
from ...nodes.builtin.triggers.called import ExecuteWorkflowTrigger
from ...nodes.loading.workflow_file import read_workflow
from ...nodes.program import Program
from ...nodes.sdk.call_policy import CallPolicy
from ...nodes.sdk.errors import Failure, NodeError
from ...nodes.sdk.items import Item, Outputs, decode_items
from ...nodes.sdk.step_host import Callee, ChildRequest, ChildResult
from ...nodes.sdk.threads import MANY_BYTES, in_thread, in_thread_if
from ...nodes.sdk.typed_times import MARK, without_zones
from ...runs.copying import adopt, is_much
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.interface import Store
from ...store.rows import Identity, RunFilter, RunRow
from ..deploy.registry import Deployments
from ..plans import Plan, check_runnable, make_plan
from ..repair.forking import open_retry
from ..services import Services
from .journal.calls import Calls
from .live_run import AttachedWrite, LiveRun
from .open_run import OpenRun
from .starting import begin_run, draft_run

KIND = "workflow"
MAX_DEPTH = 100


class _StoredResult(Struct):
    """A `ChildResult` whose items, which may be many, have not been decoded yet."""

    run: str
    outputs: list[msgspec.Raw] | None = None
    error: Failure | None = None


_POLICY = CallPolicy[ChildRequest, ChildResult](
    identity=lambda asked: (asked.callee.id, asked.wait)
)


async def start_child(
    run: LiveRun,
    step: Step,
    calls: Calls,
    item: int,
    callee: Callee,
    items: Sequence[Item],
    wait: bool,
) -> Call:
    """The call as the log has it. If that is not finished, the step must be suspended at once."""
    request = ChildRequest(callee, await run.payloads.store_items(items), wait)
    place, earlier, _ = await calls.place(item, KIND, request, _POLICY)
    if earlier and earlier.is_answered:
        return earlier

    await calls.stop_if_over()
    try:
        plan = _plan_for(run, step, callee)
        parent = parent_link(run, step.last_number, is_waiting=wait)
    except Refusal as refusal:
        raise NodeError(f"The sub-workflow cannot be started: {refusal}") from None
    # An operator who has changed what the sub-workflow is given wants it to start anew with that.
    is_same = earlier and (
        earlier.on_change != "keep" or _is_given_alike(run, calls, earlier, request)
    )
    child = None
    if earlier and is_same:
        child = await in_thread(_retried_child, run, step, earlier, plan, parent)
    if child is None:
        draft = draft_run(run.services, plan, "integrated")
        trigger = plan.program.behaviour(plan.start)

        def begin() -> LiveRun:
            taken = trigger.accept(items) if isinstance(trigger, ExecuteWorkflowTrigger) else items
            given = [Item(each.json, None, each.binary) for each in taken]
            adopted = adopt(draft.payloads, given, run.payloads)
            return begin_child(run, draft, adopted, parent, step.number)

        child = await in_thread_if(is_much(run.payloads, [request.items]), begin)
    await calls.stop_if_canceled()

    node = step.node
    run.append(child_call(run, step, place, request, child.id, is_retry=earlier is not None))
    run.attached_writes.append(AttachedWrite(spawn=child))
    if not wait:
        reply = run.payloads.write_json(ChildResult(child.id))
        run.append(CallFinished(node, *place, "succeeded", reply, step=step.id))
    return step.journal.calls[place]


def begin_child(
    run: LiveRun, draft: OpenRun, items: Sequence[Item], parent: Parent, span: int
) -> LiveRun:
    """`span` names that of the run under which the child is traced."""
    traces, private_to = run.services.traces, run.state.private_to
    traceparent = traces and traces.traceparent_at(run.log, span)
    return begin_run(draft, items, parent=parent, private_to=private_to, traceparent=traceparent)


def child_call(
    run: LiveRun, step: Step, place: CallId, request: ChildRequest, child: str, *, is_retry: bool
) -> CallStarted:
    recorded, again = run.payloads.write_json(request), "retry" if is_retry else None
    return CallStarted(
        step.node, *place, KIND, recorded, child, again, child, _POLICY.nature, step=step.id
    )


async def outputs_of(payloads: Payloads, reply: Digest, callee: Callee) -> Outputs:
    def read() -> Outputs:
        result = msgspec.json.decode(text := payloads.read(reply), type=_StoredResult)
        if result.error:
            raise NodeError.of(result.error)
        outputs = [*map(decode_items, result.outputs or ())]
        if not callee.is_of_app and MARK in text:  # only Python reads a time's zone
            for item in chain(*outputs):
                item.json = without_zones(item.json)
        return outputs

    return await in_thread_if(payloads.size(reply) > MANY_BYTES, read)


def parent_link(run: LiveRun, step: int, *, is_waiting: bool) -> Parent:
    if run.state.depth >= MAX_DEPTH:
        raise Refusal(f"runs may start one another at most {MAX_DEPTH} deep")
    return Parent(run.id, step, run.state.depth + 1, is_waiting)


def ancestors(run: LiveRun) -> Iterator[Identity]:
    """The run that started it, the one that started that, and so on, as far as they are kept."""
    identity = run.identity
    while identity.parent and (row := run.store.run(identity.parent)):
        identity = row.identity
        yield identity


def plan_from(run: LiveRun, workflow_id: str, trigger_types: Sequence[str]) -> Plan:
    """For a workflow that the run names. One that was started from a file can name itself."""
    deployments = run.services.deployments
    deployments.refresh()
    program = deployments.program(workflow_id)
    if workflow_id == run.identity.workflow and not (program and run.state.start.is_deployed):
        return Plan(run.program, _entrance(run.workflow, trigger_types), run.view.timezone)
    return deployed_plan(deployments, workflow_id, run.identity.workflow, trigger_types)


def deployed_plan(
    deployments: Deployments, workflow_id: str, caller: str, trigger_types: Sequence[str]
) -> Plan:
    if (program := deployments.program(workflow_id)) is None:
        raise Refusal(f"no workflow with the id {workflow_id!r} is deployed")
    _check_policy(program.workflow, caller)
    return deployments.plan(workflow_id, _entrance(program.workflow, trigger_types))


def _plan_for(run: LiveRun, step: Step, callee: Callee) -> Plan:
    types = (SUB_WORKFLOW_TRIGGER, *MANUAL_TRIGGERS)
    if callee.id is not None and callee.is_of_app:
        plan = _plan_of_app(run.services, callee.id)
    elif callee.id is not None:
        plan = plan_from(run, callee.id, types)
    else:
        # Under the caller's id, so that it cannot pose as another workflow and read its state.
        if _holds_secret_from_data(run, step, callee):
            raise Refusal("its JSON holds a credential's secret, and would be stored as it is")
        # As in n8n, JSON that is given whole runs as it is, whichever version is published.
        document = (callee.document or {}) | {"id": run.identity.workflow, "activeVersion": None}
        file = read_workflow(document, run.identity.workflow_name)
        workflow, zone = file.workflow, file.workflow.timezone or run.view.timezone
        plan = Plan(Program(workflow), _entrance(workflow, types), zone, notes=file.notes)
    check_runnable(plan.program, plan.nodes, run.store, run.services.permissions, may_be_held=True)
    # Unlike a trigger that is given its items by hand, this one has to choose among the fields.
    if problems := plan.program.problems([plan.program.workflow.nodes[plan.start]], listening=True):
        raise Refusal("; ".join(problems))
    return plan


def _plan_of_app(services: Services, name: str) -> Plan:
    if name not in services.app_plans:
        document = services.permissions.workflows[name]
        services.app_plans[name] = make_plan(read_workflow(document, name))
    return services.app_plans[name]


def _holds_secret_from_data(run: LiveRun, step: Step, callee: Callee) -> bool:
    """A word that the calling node's own parameters have is stored already."""
    found_in, own = run.view.sealer.secrets.found_in, run.workflow.nodes[step.node]
    return bool(
        found_in(msgspec.json.encode(callee)).keys() - found_in(msgspec.json.encode(own)).keys()
    )


def _entrance(workflow: Workflow, trigger_types: Sequence[str]) -> str:
    for kind in trigger_types:
        for node in workflow.nodes.values():
            if node.type == kind and not node.disabled:
                return node.name
    raise Refusal(f"the workflow {workflow.name!r} has no {trigger_types[0]} node")


def _check_policy(callee: Workflow, caller: str) -> None:
    policy = callee.settings.get("callerPolicy")
    listed = [each.strip() for each in str(callee.settings.get("callerIds", "")).split(",")]
    if policy == "none" or (policy == "workflowsFromAList" and caller not in listed):
        raise Refusal(f"the settings of {callee.name!r} do not let this workflow call it")


def _is_given_alike(run: LiveRun, calls: Calls, earlier: Call, request: ChildRequest) -> bool:
    def whole(asked: ChildRequest) -> bytes:
        return msgspec.json.encode([asked.callee, [*run.payloads.items(asked.items)]])

    recorded = msgspec.json.decode(run.payloads.read(earlier.started.request), type=ChildRequest)
    return calls.matcher.is_same(earlier, whole(recorded), whole(request))


def _has_acted(store: Store, row: RunRow) -> bool:
    """Whether the run or a child of it has changed something outside itself, or may have."""
    run = StoredRun(store, row.identity)
    for entry in run.unfold():
        event = entry.event.result if isinstance(entry.event, ResultDeferred) else entry.event
        if isinstance(event, TaskRecorded) and event.notes.has_written:
            return True
        if isinstance(event, CallFinished):
            call = run.state.step_of(event).journal.calls[event.item, event.ordinal]
            if call.may_have_acted and call.started.child is None:
                return True
    children = (
        each for each in store.runs(RunFilter(parent=run.id)) if each.identity.mode != "error"
    )
    abandoned = run.state.body.unfinished.values() if run.state.body else ()
    is_cut_short = any(step.journal.in_doubt for step in [*run.state.all_active, *abandoned])
    return is_cut_short or any(_has_acted(store, each) for each in children)


def _retried_child(
    run: LiveRun, step: Step, earlier: Call, plan: Plan, parent: Parent
) -> LiveRun | None:
    """A failed child goes on from where it failed, so that its calls are not made again.

    Under Retry On Fail, one that has changed nothing outside starts anew instead, as in n8n.
    """
    name = earlier.started.child
    if name is None or earlier.outcome == "succeeded" or earlier.seq < run.state.forked_seq:
        return None
    row = run.store.run(name)
    if earlier.attempt > step.attempts_before_fork and row and not _has_acted(run.store, row):
        return None
    try:
        if row is None:
            raise Refusal("it has been pruned")
        return open_retry(run.services, row, f"run {run.id}", plan.program, parent)
    except Refusal as refusal:  # a new child would repeat the calls that this one has made
        raise NodeError(
            f"The sub-workflow's run {name} cannot go on: {refusal}. "
            f"To start it anew, with all its calls, fork this run at step {step.number - 1}"
        ) from None
