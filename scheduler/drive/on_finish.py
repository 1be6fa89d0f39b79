"""What the end of a run sets off. It is written with the last event, so it happens exactly once."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial

import msgspec

from ...audit.error_fields import error_fields, origin_of
from ...audit.execution import run_error
from ...engine.data import Source, Task
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED
from ...engine.outcomes import Cancel, ChildEnded
from ...engine.workflow import Node
from ...nodes.builtin.triggers import ERROR_TRIGGER
from ...nodes.builtin.triggers.called import ExecuteWorkflowTrigger
from ...nodes.expressions.lineage import Lineage, Place
from ...nodes.program import Program
from ...nodes.sdk.errors import EXCEPTION, Failure
from ...nodes.sdk.items import Item
from ...nodes.sdk.step_host import ChildResult
from ...nodes.sdk.threads import empty_slowly
from ...nodes.sdk.values import JsonObject
from ...runs.copying import adopt, is_much
from ...runs.payloads import Payloads
from ...store.interface import Store
from ...store.rows import Post, RunFilter
from ..tracing.spans import RUN
from ..upkeep.erasing.pending import erasure_at_end
from .admission import give_up_place
from .children import ancestors, begin_child, parent_link, plan_from
from .live_run import AttachedWrite, LiveRun
from .starting import draft_run

logger = logging.getLogger("stepfold")


def on_finish(run: LiveRun) -> Iterator[AttachedWrite]:
    state = run.state
    if state.parent and state.parent.is_waiting:
        parent, tasks = state.parent.run, _returned_tasks(run)
        report = partial(_report, run, parent, tasks)
        is_large = is_much(run.payloads, [batch for task in tasks for batch in task.outputs])
        yield AttachedWrite(deferred=[report], nudge=[parent]) if is_large else report()
    if state.children and state.status != "success":
        # One that was not waited for outlives a parent that fails, as in n8n.
        awaited = [child for step in state.all_active if (child := step.child)]
        cancel = msgspec.json.encode(Cancel(f"the end of run {run.id}"))
        stopped = _under_way(run.store, state.children) if state.status == "canceled" else awaited
        yield AttachedWrite(posts=[Post(child, cancel) for child in stopped])
    if state.status == "error" and (handler := _error_run(run)):
        yield AttachedWrite(spawn=handler)
    if state.place is not None:
        yield give_up_place(run, state.place)
    if erasure := erasure_at_end(run.log, run.workflow, run.services.owner):
        yield AttachedWrite(changes=[erasure])


def _under_way(store: Store, children: Iterable[str]) -> Iterator[str]:
    """The children to tell of a cancel. One that has ended cannot pass it on to its own."""
    for child in children:
        row = store.run(child)
        if row is None or row.summary.status in UNFINISHED:  # it may be stored in this very commit
            yield child
        else:
            started = (each.identity for each in store.runs(RunFilter(parent=child)))
            yield from _under_way(store, (each.id for each in started if each.mode != "error"))


def _report(run: LiveRun, parent: str, tasks: list[Task]) -> AttachedWrite:
    row = run.store.run(parent)
    if row is None:
        return AttachedWrite()
    theirs = Payloads(run.store, row.identity, run.view.sealer)
    if error := run_error(run.log, is_for_a_node=True):
        details = {"run": run.id} | origin_of(*_failure_in(run, error))
        if raised := error.get("details", {}).get(EXCEPTION):  # so that a body can raise it again
            details[EXCEPTION] = raised
        failure = Failure(error["message"], error.get("description"), details=details)
        result = ChildResult(run.id, error=failure)
    else:
        outputs = [adopt(theirs, items, run.payloads) for items in _outputs(run, tasks)]
        result = ChildResult(run.id, outputs)
    try:
        reply = theirs.write_json(result)
    except Refusal as refusal:
        reply = theirs.write_json(result := ChildResult(run.id, error=Failure(str(refusal))))
    ended = ChildEnded(run.id, "failed" if result.error else "succeeded", reply)
    empty_slowly(result.outputs or ())
    return AttachedWrite(posts=[Post(parent, msgspec.json.encode(ended), theirs.unsaved)])


def _returned_tasks(run: LiveRun) -> list[Task]:
    """The last node's last run, or all of its runs."""
    last, start = run.state.last_task, run.state.start.node
    if last is None:
        return []
    trigger = run.program.behaviour(start) if start in run.workflow.nodes else None
    gives_all_runs = isinstance(trigger, ExecuteWorkflowTrigger) and trigger.returns_all_runs
    return list(run.log.tasks(last.node)) if gives_all_runs else [last]


def _outputs(run: LiveRun, tasks: list[Task]) -> list[list[Item]]:
    """Each item is paired with the trigger's item that it descends from."""
    start, count = run.state.start.node, max((len(task.outputs) for task in tasks), default=0)
    outputs: list[list[Item]] = [[] for _ in range(count)]
    links = Lineage()
    for task in tasks:
        for index, batch in enumerate(task.outputs):
            source = Source(task.node, index, task.run_index)
            for position, item in enumerate(run.payloads.items(batch)):
                origin = links.trace(run.view, Place(source, position), start)
                paired = origin.position if isinstance(origin, Place) else None
                outputs[index].append(Item(item.json, paired, item.binary))
    return outputs


def error_workflow_of(program: Program) -> str | None:
    """The one that its settings name, or else itself if it has an Error Trigger."""
    named = str(program.workflow.settings.get("errorWorkflow") or "")
    if named not in ("", "DEFAULT"):
        return named
    has_own = any(node.type == ERROR_TRIGGER for node in program.triggers())
    return program.workflow.id if has_own else None


def _failure_in(run: LiveRun, error: JsonObject) -> tuple[Failure, Node | None]:
    """`error` is from `run_error`. It names no node if the run stopped for another reason."""
    node = run.workflow.nodes.get(error["node"]["name"]) if "node" in error else None
    return msgspec.convert(error, Failure), node


def _error_of(run: LiveRun) -> JsonObject:
    """What the node said is data, and so is not masked. n8n's further fields are."""
    masked, node = _failure_in(run, run_error(run.log) or {})
    said = run_error(run.log, is_for_a_node=True) or {}
    said.pop("node", None)
    return error_fields(masked, run.workflow, node, run.state.updated_at) | said


def _error_run(run: LiveRun) -> LiveRun | None:
    workflow, handler = run.workflow, error_workflow_of(run.program)
    if handler is None:
        return None
    # An error workflow never starts itself, not even by way of others.
    lineage = (run.identity, *ancestors(run))
    if any(each.workflow == handler and each.mode == "error" for each in lineage):
        return None
    try:
        plan = plan_from(run, handler, [ERROR_TRIGGER])
        parent = parent_link(run, run.state.pops, is_waiting=False)
    except Refusal as refusal:
        logger.warning("Run %s failed, and its error workflow cannot start: %s", run.id, refusal)
        return None

    execution = {
        "id": run.id,
        "url": f"{run.services.settings.base_url}/inspector/#/runs/{run.id}",
        "error": _error_of(run),
        "lastNodeExecuted": run.state.node,
        "mode": run.identity.mode,
        **({"retryOf": run.identity.origin} if run.identity.mode == "retry" else {}),
    }
    item = Item({"execution": execution, "workflow": {"id": workflow.id, "name": workflow.name}})
    draft = draft_run(run.services, plan, "error")
    adopted = adopt(draft.payloads, [item], run.payloads)
    return begin_child(run, draft, adopted, parent, RUN)
