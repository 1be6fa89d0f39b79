"""Brings the waiting executions. One that waits for a child comes with it, or neither does."""

from collections.abc import AsyncIterator, Iterator

from msgspec import Struct

from ....audit.phrases import clock_time
from ....engine.errors import Refusal
from ....store.interface import Conflict
from ....store.records import ABSENT, Records
from ....store.rows import Write
from ..old_links import OLD_LINKS
from ..source.executions import Execution
from .adoption import Adoption
from .context import ImportContext
from .findings import Fate, Finding
from .saved_wait import SavedWait


class Adopted(Struct, frozen=True):
    run: str
    execution: str
    stopped_at: int | None
    """When it had begun its wait in n8n."""


ADOPTED = Records("n8n executions", Adopted)
"""By `_name_of` the execution. A record outlives its run, so that the run is never made again."""


def _name_of(execution: Execution) -> str:
    """Other instances of n8n have executions with the same numbers, but of other workflows."""
    return f"{execution.workflow_id}/{execution.id}"


class WaitingExecutions:
    def __init__(self, context: ImportContext) -> None:
        self._context = context
        self._services = context.services
        self._store = context.services.store
        self._source = context.source
        self._names = {each.id: each.name for each in context.source.workflows()}
        self._brought: set[str] = set()

    async def bring(self) -> AsyncIterator[Finding]:
        for finding in self._imported_before():
            yield finding
        # A parent is older than its children. Only the ids are kept, since the data may be large.
        for execution_id in reversed([each.id for each in self._source.executions(["waiting"])]):
            execution = self._source.execution(execution_id)
            if execution and not self._has_come(execution):
                for finding in await self._bring_family(execution):
                    yield finding
        for execution in self._source.executions(["new", "running"]):
            if not self._has_come(execution):
                why = "n8n has not finished it, and has not saved a wait from which to go on"
                yield self._finding(execution, "cannot come", [why])

    def _has_come(self, execution: Execution) -> bool:
        return execution.id in self._brought or bool(ADOPTED.get(self._store, _name_of(execution)))

    def _imported_before(self) -> Iterator[Finding]:
        for name, adopted in ADOPTED.all(self._store).items():
            execution = self._source.execution(adopted.execution)
            if execution is None or _name_of(execution) != name or execution.status == "canceled":
                continue
            if (execution.status, execution.stopped_at) == ("waiting", adopted.stopped_at):
                yield self._finding(execution, "here already", [], adopted.run)
            else:
                why = "n8n has gone on with it since its import. Cancel the run if it has not ended"
                yield self._finding(execution, "in both", [why], adopted.run)

    async def _bring_family(self, eldest: Execution) -> list[Finding]:
        try:
            family = await self._adopt(eldest)
            await self._context.commit(self._write(family))
        except Refusal as refusal:
            return [self._finding(eldest, "cannot come", [str(refusal)])]
        except Conflict:
            why = "another import has changed the database meanwhile. Run the import again"
            return [self._finding(eldest, "cannot come", [why])]
        self._brought.update(each.saved.execution.id for each in family)
        return [
            self._finding(
                each.saved.execution,
                "imported",
                self._notes(each),
                None if self._context.is_dry_run else each.run.id,
            )
            for each in family
        ]

    async def _adopt(self, eldest: Execution) -> list[Adoption]:
        saved = SavedWait(eldest)
        parent = self._source.execution(saved.parent) if saved.parent else None
        if parent and parent.status == "waiting" and not self._has_come(parent):
            raise Refusal(f"its parent, execution {parent.id}, cannot come")
        family = [Adoption(self._services, saved, None)]
        try:
            while (last := family[-1]).awaits_child:
                family.append(Adoption(self._services, self._child_of(last), last))
                last.wait_for(family[-1])
            await last.wait()
        except Refusal as refusal:
            if len(family) == 1 and not family[0].awaits_child:
                raise
            raise Refusal(f"it waits for a sub-workflow that cannot come: {refusal}") from None
        return family

    def _child_of(self, parent: Adoption) -> SavedWait:
        children, step = parent.saved.children, parent.run.state.steps[parent.saved.node]
        node = parent.program.workflow.nodes[step.node]
        is_for_each = node.parameters.get("mode") == "each" and not node.execute_once
        if is_for_each and step.job.inputs[0].items.count > 1:
            raise Refusal(
                f"{node.name!r} has started one for each of several items, and stepfold waits "
                "for them one at a time"
            )
        child = self._source.execution(children[0]) if children else None
        if child is None or child.status != "waiting" or self._has_come(child):
            raise Refusal("n8n does not have it as a waiting execution")
        if int(child.id) <= int(parent.saved.execution.id):
            raise Refusal(f"execution {child.id} is older than the one that is said to start it")
        return SavedWait(child)

    def _write(self, family: list[Adoption]) -> Write:
        workflows = (each.program.workflow for each in family)
        write = Write(changes=self._context.bindings.changes(workflows))
        for each in family:
            execution = each.saved.execution
            write.include(each.write(self._context.by))
            others, version = OLD_LINKS.read(self._store, execution.id)
            # A link without a token admits any request, so those that have one are tried first.
            links = [*(others or ()), *each.links(self._source)]
            links.sort(key=lambda link: link.token_hash is None)
            if sum(link.token_hash is None for link in links) > 1:
                raise Refusal("an execution of another n8n has been imported with the same link")
            adopted = Adopted(each.run.id, execution.id, execution.stopped_at)
            write.changes.append(OLD_LINKS.put(execution.id, links, version))
            write.changes.append(ADOPTED.put(_name_of(execution), adopted, ABSENT))
        return write

    def _notes(self, adoption: Adoption) -> list[str]:
        [(step, wait)] = adoption.run.state.waits
        what = {"callback": " for a request", "child": " for a sub-workflow"}.get(wait.awaits, "")
        until = "" if wait.until is None else f" until {clock_time(wait.until)}"
        notes = [f"{step.node} waits{what}{until}"]
        if not (adoption.saved.token or adoption.saved.needs_signature):
            notes.append("its link has no signature, so as in n8n anyone can guess it")
        return notes + self._context.needs_of(adoption.program, adoption.nodes_ahead)

    def _finding(
        self, execution: Execution, fate: Fate, notes: list[str], run: str | None = None
    ) -> Finding:
        name = self._names.get(execution.workflow_id, execution.workflow_id)
        return Finding("execution", execution.id, name, fate, notes, run)
