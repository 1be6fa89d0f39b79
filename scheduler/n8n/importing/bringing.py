"""An import from start to end. It can be repeated, and goes on where an earlier one stopped."""

from collections.abc import AsyncIterator
from functools import partial

import msgspec
from msgspec import structs

from ....audit.phrases import counted
from ....engine.errors import Refusal
from ....nodes.builtin.triggers import ERROR_TRIGGER, SUB_WORKFLOW_TRIGGER
from ....nodes.loading.workflow_file import read_workflow
from ....nodes.program import Program
from ....store.rows import Write
from ...deploy.apply import CannotRun
from ...deploy.plan import Choices, SourceFile, nodes_in_play
from ...deploy.workflows import Workflows
from ...plans import DEPLOYED
from ...services import Services
from ...vault.credentials import CREDENTIALS
from ..source import N8nSource, SavedWorkflow
from .executions import WaitingExecutions
from .findings import IMPORTED, Finding, imported_name
from .needs import needs_of
from .shared import SharedThings


class N8nImport:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store

    def check(self, source: N8nSource, *, is_said_to_be_stopped: bool) -> None:
        """Refuses an import after which both engines would do the same work, or without the key."""
        sign = source.database.sign_of_life()
        if sign and (sign.is_certain or not is_said_to_be_stopped):
            waiting = sum(1 for _ in source.executions(["waiting"]))
            active = sum(each.is_active for each in source.workflows())
            if waiting or active:
                stakes = [
                    *([f"go on with {counted(waiting, 'waiting execution')}"] if waiting else []),
                    *([f"fire the triggers of {counted(active, 'workflow')}"] if active else []),
                ]
                state = "is running" if sign.is_certain else "seems to be running"
                way_on = "" if sign.is_certain else ", or if it has stopped, add --n8n-is-stopped"
                raise Refusal(
                    f"n8n {state}: {sign.words}. Both engines would {' and '.join(stakes)}. "
                    f"Stop n8n first{way_on}"
                )
        self._check_key(source)

    def _check_key(self, source: N8nSource) -> None:
        """One credential may be damaged. If none opens, the key is at fault."""
        refusal = None
        for each in source.credentials():
            try:
                each.fields()
            except Refusal as error:
                refusal = refusal if CREDENTIALS.get(self._store, each.id) else error
            else:
                return
        if refusal:
            raise Refusal(f"n8n's credentials cannot be read: {refusal}")

    async def bring(
        self, source: N8nSource, by: str, *, is_dry_run: bool, is_said_to_be_stopped: bool
    ) -> AsyncIterator[Finding]:
        """A server may be running here, so whatever a run may need comes before what starts it."""
        if not is_dry_run:
            self.check(source, is_said_to_be_stopped=is_said_to_be_stopped)
        things, saved = SharedThings(self._services, is_dry_run=is_dry_run), source.workflows()
        for credential in source.credentials():
            yield await things.credential(credential)
        for name, value in source.variables():
            yield await things.variable(name, value)
        for table in source.tables():
            yield await things.table(table)
        # Also for a workflow that is not published, since it may have executions that wait.
        for workflow in saved:
            if any(workflow.static_data.values()):
                yield await things.static_data(workflow)
        by_id = {each.id: each for each in saved}
        for seen in source.seen_keys():
            if seen.workflow_id in by_id:
                yield await things.seen_keys(seen, by_id[seen.workflow_id])

        deployed = {
            each.id: await self._deploy(each, by, is_dry_run)
            for each in sorted(saved, key=_has_triggers_of_its_own)
        }
        for workflow in saved:
            yield self._with_needs(deployed[workflow.id], workflow, is_dry_run)
        executions = WaitingExecutions(self._services, source, by, is_dry_run=is_dry_run)
        async for finding in executions.bring():
            yield finding

    async def _deploy(self, saved: SavedWorkflow, by: str, is_dry_run: bool) -> Finding:
        finding = partial(Finding, "workflow", saved.id, saved.name)
        record = imported_name("workflow", saved.id)
        if deployment := DEPLOYED.get(self._store, saved.id):
            is_off = saved.is_active and not deployment.is_active
            notes = ["it is active in n8n, and stays inactive here"] if is_off else []
            return finding("here already", notes)
        if IMPORTED.get(self._store, record) is not None:
            return finding("left out", ["it has been undeployed since its import"])
        if not saved.is_published:
            return finding("left out", ["it is not published"])
        file = SourceFile("n8n", msgspec.json.encode(saved.document))
        try:
            await Workflows(self._services).deploy([file], Choices(dry_run=is_dry_run), by)
        except CannotRun as refusal:
            return finding("cannot come", [each.problem for each in refusal.unsupported])
        except Refusal as refusal:
            return finding("cannot come", [str(refusal)])
        if not is_dry_run:
            await self._services.writer.write(Write(changes=[IMPORTED.put(record, "")]))
        return finding("imported", [] if saved.is_active else ["it is inactive"])

    def _with_needs(self, finding: Finding, saved: SavedWorkflow, is_dry_run: bool) -> Finding:
        if finding.fate != "imported":
            return finding
        program = Program(read_workflow(saved.document, saved.id).workflow)
        needs = needs_of(self._services, program, nodes_in_play(program), is_dry_run=is_dry_run)
        return structs.replace(finding, notes=finding.notes + needs)


def _has_triggers_of_its_own(saved: SavedWorkflow) -> bool:
    """Sub-workflows and error workflows are deployed before those that may start them."""
    types = {node.get("type") for node in saved.document["nodes"]}
    return types.isdisjoint((SUB_WORKFLOW_TRIGGER, ERROR_TRIGGER))
