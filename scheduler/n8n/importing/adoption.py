"""Opens the log of a run with the state that n8n had saved of a waiting execution.

The log has the ordinary events, as facts: each earlier task, the items parked at joins, the stack,
and the waiting node's step up to its suspension. `RunAdopted` ends them. From there the run is like
any other that has rested for long, and its waiting node is entered again when the wait ends.
"""

import hmac
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import structs

from ....engine import events as e
from ....engine import reasons
from ....engine.data import UNFED, Input, Millis, Task
from ....engine.decide import begin
from ....engine.errors import Refusal, errors_about
from ....engine.workflow import NodeName
from ....nodes.builtin.flow.execute_workflow import ExecuteWorkflow
from ....nodes.builtin.flow.loop import LoopOverItems, Progress
from ....nodes.hosted.waiting import SEND_AND_WAIT
from ....nodes.loading.workflow_file import read_workflow
from ....nodes.program import Program
from ....nodes.sdk.errors import NodeError, UnsupportedError
from ....nodes.sdk.step_host import Callee, ChildRequest
from ....nodes.sdk.time_zones import default_zone
from ....store.rows import Write
from ...drive.children import child_call
from ...drive.live_run import LiveRun
from ...drive.starting import draft_run
from ...plans import Plan
from ...services import Services
from ...triggers.context import TriggerContext
from ..old_links import OldLink, hash_of
from ..run_data import Conversion, of_known_form
from ..source.storage import N8nSource
from .saved_wait import SavedJob, SavedWait

_SIGNED_QUERIES = ("approved=true", "approved=false")


class Adoption:
    """Nothing is stored until its `write` is. Whatever stands in the way raises `Refusal`."""

    def __init__(self, services: Services, saved: SavedWait, caller: "Adoption | None") -> None:
        self.saved, execution = saved, saved.execution
        self._services = services
        # A workflow that was given whole runs under its caller's id.
        own_id = execution.workflow_id if not caller or caller.calls_by_id else caller.workflow_id
        document = execution.saved_workflow | {"id": own_id, "activeVersion": None}
        self.program = program = Program(read_workflow(document, own_id).workflow)
        workflow = program.workflow
        to_come = [*(job.node.name for job in saved.stack), *saved.pending.waiting_execution]
        for name in to_come:
            workflow.node_named(name)
        self.nodes_ahead = program.in_play(to_come, None, ())
        if problems := program.problems(self.nodes_ahead):
            raise Refusal("; ".join(problems))

        self.workflow_id = workflow.id
        self._plan = Plan(program, saved.node, workflow.timezone or default_zone())
        self._parent = caller and e.Parent(
            caller.run.id, caller.run.state.pops, caller.run.state.depth + 1, is_waiting=True
        )
        self.run = LiveRun(draft_run(services, self._plan, execution.mode))
        self.run.log.identity = structs.replace(
            self.run.identity, started_at=execution.started_at, parent=caller and caller.run.id
        )
        for secret in saved.secrets(workflow):
            self.run.view.sealer.secrets.add(secret)
        self._converted = Conversion(execution, saved.run_data, self.run.payloads)
        with of_known_form():
            self._record_tasks()
            self._record_pending()

    @property
    def awaits_child(self) -> bool:
        return isinstance(self.program.behaviour(self.saved.node), ExecuteWorkflow)

    @property
    def calls_by_id(self) -> bool:
        parameters = self.program.workflow.nodes[self.saved.node].parameters
        return parameters.get("source", "database") == "database"

    def wait_for(self, child: "Adoption") -> None:
        """The call is in the journal, so the node does not start the sub-workflow again."""
        run, step = self.run, self.run.state.steps[self.saved.node]
        callee = Callee(child.workflow_id if self.calls_by_id else None)
        request = ChildRequest(callee, step.job.inputs[0].items, wait=True)
        call = child_call(run, step, (0, 0), request, child.run.id, is_retry=False)
        self._record(self._stopped_at, call, e.RunSuspended(step.node, None, "child"))

    async def wait(self) -> None:
        """For a time or a callback."""
        node, until = self.saved.node, self.saved.execution.waits_until
        behaviour, listener = self.program.behaviour(node), self.program.listener(node)
        context = TriggerContext(self.run.view).context(node, self.run.state.steps[node].job.inputs)
        with errors_about(f"node {node!r}", Refusal, NodeError, UnsupportedError):
            details = await behaviour.take_over(context)
        stored = None if details is None else self.run.payloads.write_json(details)
        awaits = "callback" if listener and listener.callback_routes else "time"
        self._record(self._stopped_at, e.RunSuspended(node, until, awaits, stored))

    def write(self, by: str) -> Write:
        """The run is stored at rest, for whichever process is there when its wait ends."""
        self._record(self._services.clock.now(), e.RunAdopted(self.saved.execution.id, by))
        self.run.leaving = "at rest"
        write = self.run.take()
        write.workflows |= self._plan.to_store
        return write

    def links(self, source: N8nSource) -> Iterator[OldLink]:
        saved, nodes = self.saved, self.program.workflow.nodes.values()
        asking = {
            node.name: node.id
            for node in nodes
            if node.id and node.parameters.get("operation") == SEND_AND_WAIT
        }
        if node_id := asking.get(saved.node):
            secret, step = source.keys.signing_secret.encode(), self.run.state.pops
            for query in _SIGNED_QUERIES:
                signed = f"/webhook-waiting/{saved.execution.id}/{quote(node_id, safe='')}?{query}"
                signature = hmac.new(secret, signed.encode(), "sha256").hexdigest()
                yield OldLink(self.run.id, hash_of(signature), step, f"{node_id}?{query}")
        if saved.token:
            yield OldLink(self.run.id, hash_of(saved.token), barred=tuple(asking.values()))
        elif not saved.needs_signature:
            yield OldLink(self.run.id, None)

    @property
    def _stopped_at(self) -> Millis:
        return self.saved.execution.stopped_at or 0

    def _record(self, at: Millis, *events: e.Event) -> None:
        """A log's times never go back, nor lie ahead."""
        at = max(min(at, self._services.clock.now()), self.run.state.updated_at)
        self.run.record(events, at)

    def _record_tasks(self) -> None:
        tasks, execution = self._converted.tasks, self.saved.execution
        if not tasks:
            raise Refusal("n8n has saved no node that ran before its wait")
        started = e.RunStarted(
            workflow=self._plan.hash,
            rules=e.RULES_VERSION,
            mode=execution.mode,
            node=tasks[0].node,
            input=tasks[0].inputs[0].items,
            timezone=self._plan.timezone,
            max_steps=self._services.settings.max_steps + len(tasks),
            is_deployed=True,
            parent=self._parent,
        )
        self._record(execution.started_at, *begin(started))
        for task in tasks:
            self.program.workflow.node_named(task.node)
            if task is not tasks[0]:
                self._record(task.started_at, _enqueued(task.node, task.inputs))
            self._begin_step(task.node, task.started_at)
            sources = tuple(fed.source for fed in task.inputs)
            recorded = e.TaskRecorded(
                task.node, task.run_index, sources, task.outputs, task.took_ms, self._notes(task)
            )
            self._record(
                task.started_at + task.took_ms, structs.replace(recorded, error=task.error)
            )

    def _begin_step(self, node: NodeName, at: Millis) -> None:
        popped = e.NodePopped(node, len(self.run.state.tasks.get(node, ())))
        is_disabled = self.program.workflow.nodes[node].disabled
        self._record(at, popped, e.AttemptStarted(node, 1, "disabled" if is_disabled else "run"))

    def _notes(self, task: Task) -> e.Notes:
        """n8n keeps only the latest context and Execution Data, so they go with the last tasks."""
        notes, write = e.NO_NOTES, self.run.payloads.write_json
        if task is self._converted.tasks[-1] and self.saved.labels:
            notes = structs.replace(notes, labels=write(self.saved.labels))
        context = self.saved.pending.context_data.get(f"node:{task.node}")
        if not context or task is not self._converted.by_node[task.node][-1]:
            return notes
        node = self.program.workflow.nodes[task.node]
        if self.program.problems([node]) or not isinstance(
            self.program.behaviour(task.node), LoopOverItems
        ):
            return structs.replace(notes, memory=write(context))
        progress = self._progress(task, context, node.execute_once)
        return structs.replace(
            notes, memory=write(progress), has_items_left=not progress.no_items_left
        )

    def _progress(self, last: Task, context: dict[str, Any], is_once: bool) -> Progress:
        """n8n keeps a loop's remaining items, and stepfold its place in the items it was fed."""
        first_run: int = last.run_index - context["currentRunIndex"]
        fed = self._converted.by_node[last.node][max(first_run, 0)].inputs[0]
        total, left = min(fed.items.count, 1) if is_once else fed.items.count, len(context["items"])
        if first_run < 0 or left > total:
            raise Refusal(f"the loop {last.node!r} has items that n8n did not save as its input")
        return Progress(
            fed,
            total,
            first_run,
            total - left,
            context["currentRunIndex"],
            context["maxRunIndex"],
            not left,
            context.get("done", msgspec.UNSET),
        )

    def _record_pending(self) -> None:
        pending, at = self.saved.pending, self.saved.task.start_time
        for join, slots in pending.waiting_execution.items():
            for slot, parked in slots.items():
                given = parked["main"] or []
                sources = (pending.waiting_execution_source or {})[join][slot]["main"] or ()
                missing = reasons.InputsMissing(
                    tuple(index for index, items in enumerate(given) if items is None)
                )
                for index, (items, source) in enumerate(zip_longest(given, sources)):
                    if items is not None:
                        fed = self._converted.input_from(source, items)
                        self._record(
                            at, e.InputParked(join, int(slot), index, len(given), fed, missing)
                        )
        for job in self.saved.stack:
            self._record(at, _enqueued(job.node.name, self._inputs_of(job)))
        self._begin_step(self.saved.node, at)

    def _inputs_of(self, job: SavedJob) -> tuple[Input, ...]:
        pairs = zip_longest((job.source or {}).get("main") or (), job.data["main"] or ())
        return tuple(self._converted.input_from(*pair) for pair in pairs) or (UNFED,)


def _enqueued(node: NodeName, inputs: tuple[Input, ...]) -> e.NodeEnqueued:
    return e.NodeEnqueued(node, "back", inputs, reasons.FromN8n())
