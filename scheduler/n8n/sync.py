"""Deploys the workflows that people go on editing in n8n.

n8n says what a workflow does, and stepfold says whether it is active. So a sync turns nothing on or
off: a new workflow comes inactive, a changed one keeps its state, and one that has gone from n8n
stays as it is.
"""

from contextlib import suppress
from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from ...engine.errors import Refusal
from ...engine.workflow import Workflow
from ...nodes.builtin.functions import is_built
from ...nodes.loading.published_version import draft_left_out, published, version_id
from ...nodes.loading.settings import OWN_SETTINGS
from ...nodes.loading.workflow_file import read_workflow
from ...nodes.program import Program
from ...nodes.sdk.moments import to_millis
from ...nodes.sdk.values import JsonObject, is_object
from ...store.rows import Write
from ..deploy.changes import changes_between
from ..deploy.history import DRAFTS_LEFT_OUT, History
from ..deploy.plan import Candidate, read_candidate
from ..deploy.status import Deployed
from ..deploy.workflows import Workflows
from ..plans import lacks
from ..rehearse.differences import Rehearsed
from ..rehearse.rehearsals import Rehearsals
from ..services import Services
from .api import N8nApi


class SyncChoices(Struct, frozen=True):
    by: str
    only: tuple[str, ...] = ()
    """Ids or names. Without any, all workflows are synced."""
    dry_run: bool = False
    settle_ms: int = 0
    """n8n saves a draft at each edit. One is taken only once it has been left alone for so long."""
    rehearse: bool = False


class Synced(Struct, rename="camel"):
    id: str
    name: str
    status: Literal["new", "changed", "unchanged", "gone"]
    active: bool
    """In stepfold."""
    version: int | None = None
    """The one that is deployed after the sync."""
    version_id: str | None = None
    """n8n's id of the version that it has."""
    changes: list[str] = []
    deployed: bool = False
    """By this sync. In a dry run, it would be."""
    held: str | None = None
    """Why it was left alone, though nothing is wrong with it."""
    problem: str | None = None
    """Why it cannot be deployed."""
    warnings: list[str] = []
    runs: list[Rehearsed] = []
    """Those against which it was rehearsed."""


class Sync:
    def __init__(self, services: Services, api: N8nApi, choices: SyncChoices) -> None:
        self._services = services
        self._workflows = Workflows(services)
        self._api = api
        self._choices = choices
        self._turned_down: dict[str, tuple[str, list[Rehearsed]]] = {}

    async def once(self) -> list[Synced]:
        """In the order of their ids. It raises only if n8n or the database cannot be used."""
        documents = await self._api.workflows()
        deployed = {each.id: each for each in self._workflows.deployed()}
        reports = self._chosen(documents, deployed)
        candidates: list[Candidate] = []
        for report in (each for each in reports if each.status != "gone"):
            try:
                candidates += await self._examine(report, documents[report.id])
            except Refusal as refusal:
                report.problem = str(refusal)
        await self._deploy(candidates, {each.id: each for each in reports})
        for report in reports:
            if _fires_in_both(documents.get(report.id, {}), deployed.get(report.id)):
                report.warnings.insert(0, "it is active in n8n too, so both may act on one event")
        return reports

    def _chosen(
        self, documents: dict[str, JsonObject], deployed: dict[str, Deployed]
    ) -> list[Synced]:
        """Whatever both have counts as changed, until it has been examined."""
        reports: list[Synced] = []
        for name in sorted({*documents, *deployed}):
            theirs, ours = documents.get(name), deployed.get(name)
            is_there = theirs is not None and not theirs.get("isArchived")
            if ours is None:
                if theirs and is_there and (theirs.get("nodes") or theirs.get("activeVersion")):
                    reports.append(Synced(name, str(theirs.get("name") or name), "new", False))
            elif theirs and is_there:
                title = str(theirs.get("name") or name)
                reports.append(Synced(name, title, "changed", ours.active, ours.version))
            elif not is_built(self._workflows.stored(ours.hash)):
                held = "it is archived in n8n" if theirs else "n8n does not list it"
                reports.append(
                    Synced(name, ours.name, "gone", ours.active, ours.version, held=held)
                )
        only = {*self._choices.only}
        if unknown := only - {word for each in reports for word in (each.id, each.name)}:
            raise Refusal(f"neither n8n nor stepfold has a workflow {min(unknown)!r}")
        return [each for each in reports if not only or only & {each.id, each.name}]

    async def _examine(self, report: Synced, document: JsonObject) -> list[Candidate]:
        """Fills in the report, and gives the new version if there is one to deploy."""
        report.version_id = version_id(document)
        deployment = self._services.deployments.by_id.get(report.id)
        old = deployment and self._workflows.stored(deployment.hash)
        document = document | {"active": bool(deployment and deployment.is_active)}
        if old and is_object(settings := document.get("settings") or {}):
            # n8n has no place for these, so a new version keeps those of the deployed one.
            own = {name: old.settings[name] for name in OWN_SETTINGS if name in old.settings}
            document["settings"] = own | settings
        file = read_workflow(document, report.id)
        if published(document)[1]:
            report.warnings.append(_about_the_draft(document))
        await self._remember_draft(report.id, draft_left_out(document))
        if old:
            report.changes = changes_between(old, file.workflow)
            if not report.changes:
                report.status = "unchanged"
                return []
        report.held = (
            self._overruled(file.workflow)
            or self._never_published(report, document)
            or self._unsettled(document)
        )
        if report.held:
            return []
        if old and (lacking := self._lacks(file.workflow) - self._lacks(old)):
            raise Refusal(f"its runs would fail, since {min(lacking)}")
        # Where the workflow names no zone, it must not take that of whichever process syncs.
        zone = deployment.timezone if deployment and old and not old.timezone else None
        candidate = await read_candidate(
            self._services, self._api.address, document, report.id, zone
        )
        if self._choices.rehearse:
            report.runs = await self._rehearsed(candidate)
        if not all(run.same for run in report.runs):
            report.problem = "runs would be different"
            return []
        return [structs.replace(candidate, replaces=deployment)]

    async def _rehearsed(self, candidate: Candidate) -> list[Rehearsed]:
        """A version that has been turned down is not rehearsed again at each sync."""
        version, known = self._turned_down.get(candidate.id, ("", list[Rehearsed]()))
        if version == candidate.encoded[0]:
            return known
        runs = await Rehearsals(self._services).before_deploying(candidate.program)
        if not all(run.same for run in runs):
            self._turned_down[candidate.id] = candidate.encoded[0], runs
        return runs

    def _overruled(self, workflow: Workflow) -> str | None:
        """A rollback, a fix from a file or an undeploy stands until someone edits in n8n again."""
        history = History(self._services, workflow.id)
        deeds = [each for each in history.entries if not each.action.endswith("activated")]
        if not deeds or (last := deeds[-1]).source == self._api.address:
            return None
        for number, version in reversed(history.versions.items()):
            if not changes_between(self._workflows.stored(version.hash), workflow):
                deed = "deployed another" if last.action == "deployed" else last.action
                return (
                    f"n8n has version {number}, and {last.by or 'someone'} has since {deed} here. "
                    f"Edit it in n8n, or use `stepfold rollback --to-version {number}`"
                )
        return None

    def _lacks(self, workflow: Workflow) -> set[str]:
        """What a colleague can make or leave empty in n8n, and a sync does not bring."""
        program, services = Program(workflow), self._services
        found = lacks(
            program, program.reachable_nodes(), services.store, services.permissions, listening=True
        )
        return {
            str(each) if each.need.blocks_start else each.remedy
            for each in found
            if each.need.kind in ("credential", "table") or each.need.blocks_start
        }

    async def _remember_draft(self, workflow_id: str, draft: str | None) -> None:
        known = DRAFTS_LEFT_OUT.get(self._services.store, workflow_id)
        if draft not in (None, known) and not self._choices.dry_run:
            change = DRAFTS_LEFT_OUT.put(workflow_id, draft)
            await self._services.writer.write(Write(changes=[change]))

    def _never_published(self, report: Synced, document: JsonObject) -> str | None:
        """Switching a workflow off in n8n must not put someone's unfinished work into use."""
        known = DRAFTS_LEFT_OUT.get(self._services.store, report.id)
        is_a_change_to_it = known and known == report.version_id and report.status == "changed"
        if is_a_change_to_it and not document.get("activeVersion"):
            return "this draft was never published in n8n. Its next edit there will be deployed"
        return None

    def _unsettled(self, document: JsonObject) -> str | None:
        if self._choices.settle_ms and not document.get("activeVersion"):
            with suppress(ValueError):
                saved_at = to_millis(datetime.fromisoformat(str(document.get("updatedAt"))))
                if self._services.clock.now() < saved_at + self._choices.settle_ms:
                    return "someone may still be editing it"
        return None

    async def _deploy(self, candidates: list[Candidate], reports: dict[str, Synced]) -> None:
        choices = self._choices
        outcomes = await self._workflows.deploy_each(
            candidates, choices.by, dry_run=choices.dry_run
        )
        for report in (reports[each.id] for each in candidates):
            if (workflow := outcomes.get(report.id)) is None:
                report.held = "someone has changed its deployment meanwhile. Sync again"
                continue
            if isinstance(workflow, Refusal):
                report.problem = str(workflow)
                continue
            report.deployed, report.version = True, workflow.version
            report.warnings += [f"needs: {need}" for need in workflow.needs]
            report.warnings += [
                f"n8n's static data ({each.part}) replaces stepfold's: {each.reason}"
                for each in workflow.static_data
                if each.is_used and workflow.replaced
            ]


def _about_the_draft(document: JsonObject) -> str:
    if document.get("activeVersion"):
        return "its published version is taken, and not the draft that has been saved since"
    return "n8n gives only its draft, and not the version that is published"


def _fires_in_both(theirs: JsonObject, ours: Deployed | None) -> bool:
    """A sub-workflow is published in n8n so that it can be called, and starts nothing itself."""
    has_triggers = ours and (ours.addresses or ours.schedules or ours.connections)
    return bool(has_triggers and theirs.get("active"))
