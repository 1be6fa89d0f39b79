"""Deploys the published workflows. One that stepfold has or has had is left as it is."""

import os
from collections.abc import Sequence

from ....engine.errors import Refusal
from ....store.rows import Write
from ...deploy.history import DRAFTS_LEFT_OUT, History
from ...deploy.plan import Candidate, read_candidate
from ...deploy.workflows import Workflows
from ..source.workflows import SavedWorkflow
from .context import ImportContext
from .findings import Fate, Finding

Outcome = tuple[Fate, list[str]]


async def bring_workflows(context: ImportContext, saved: Sequence[SavedWorkflow]) -> list[Finding]:
    """All in one commit, so that none can start a sub-workflow that has not come yet."""
    services = context.services
    services.deployments.refresh()
    outcomes: dict[str, Outcome] = {}
    candidates: dict[str, Candidate] = {}
    for each in saved:
        if outcome := _why_not(History(services, each.id), each):
            outcomes[each.id] = outcome
            continue
        try:
            candidates[each.id] = await read_candidate(services, "n8n", each.document, each.id)
        except Refusal as refusal:
            outcomes[each.id] = "cannot come", [str(refusal)]

    coming = list(candidates.values())
    changes = context.bindings.changes(each.program.workflow for each in coming)
    # Once a workflow is switched off in n8n, a sync is given its draft as if there were no other.
    changes += [DRAFTS_LEFT_OUT.put(each.id, each.draft_id) for each in saved if each.draft_id]
    await context.commit(Write(changes=changes))
    workflows = Workflows(services)
    deployed = await workflows.deploy_each(coming, context.by, dry_run=context.is_dry_run)
    for each in (each for each in saved if each.id in candidates):
        program = (candidate := candidates[each.id]).program
        if (result := deployed.get(each.id)) is None:
            outcomes[each.id] = "here already", []
        elif isinstance(result, Refusal):
            outcomes[each.id] = "cannot come", [str(result)]
        else:
            lacking = context.needs_of(program, program.reachable_nodes())
            outcomes[each.id] = "imported", _notes(each, candidate) + lacking
    return [Finding("workflow", each.id, each.name, *outcomes[each.id]) for each in saved]


def _why_not(history: History, saved: SavedWorkflow) -> Outcome | None:
    if history.deployment:
        notes: list[str] = []
        known = {each.version_id for each in history.entries}
        if saved.is_published and saved.document["versionId"] not in known:
            notes.append("n8n has published another version. `deploy` or `n8n sync` takes it")
        if saved.is_active and not history.deployment.is_active:
            notes.append("it is active in n8n, and stays inactive here")
        return "here already", notes
    if history.entries:
        return "left out", ["it has been undeployed here"]
    return None if saved.is_published else ("left out", ["it is not published"])


def _notes(saved: SavedWorkflow, candidate: Candidate) -> list[str]:
    notes = [] if saved.is_active else ["it is inactive"]
    if saved.draft_id:
        notes.append("its published version is taken, and not the draft that has been saved since")
    is_zone_given = candidate.program.workflow.timezone or os.environ.get("GENERIC_TIMEZONE")
    if candidate.timetables and not is_zone_given:
        notes.append(
            f"its schedule is in this machine's time zone, {candidate.timezone}. "
            "In n8n it was in that of GENERIC_TIMEZONE, or else in New York's"
        )
    return notes
