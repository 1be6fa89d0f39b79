"""How the version of a workflow that a run has stands to others, such as the deployed one."""

from msgspec import structs

from ...engine.errors import NotFound
from ...engine.events import RunStarted, WorkflowChanged
from ...nodes.footprints import as_wide_as
from ...nodes.program import Program
from ...runs.run import StoredRun
from ..deploy.history import History
from ..plans import Deployment
from ..services import Services


def deployment_for(services: Services, run: StoredRun) -> Deployment:
    """The run must have been folded as far as its start."""
    services.deployments.refresh()
    workflow_id, start = run.identity.workflow, run.state.start
    if (deployment := services.deployments.by_id.get(workflow_id)) is None:
        raise NotFound(f"run {run.id} is of the workflow {workflow_id!r}, which is not deployed")
    caller = start.parent and services.store.run(start.parent.run)
    if caller and caller.identity.workflow == workflow_id and not start.is_deployed:
        # An inline sub-workflow goes by its caller's id.
        raise NotFound(f"run {run.id} is of a sub-workflow that is not deployed")
    return deployment


def has_version(run: StoredRun, program: Program) -> bool:
    """Whether its triggers are on makes no difference to a run."""
    own = run.graph
    return own == structs.replace(as_wide_as(own, program).workflow, active=own.active)


def newer_version(services: Services, run: StoredRun) -> int | None:
    """The number of the deployed version, if that has come since the run got its own."""
    try:
        deployment = deployment_for(services, run)
    except NotFound:
        return None
    if has_version(run, services.program(deployment.hash)):
        return None
    entries = History(services, run.identity.workflow).entries
    if any(each.hash == run.workflow_hash for each in entries):
        return deployment.version
    # It has a file's version, which may well be a draft that is ahead of the deployed one.
    kinds = (RunStarted.__name__, WorkflowChanged.__name__)
    got_at = max(row.at for row in services.store.events(run.id) if row.type in kinds)
    return deployment.version if deployment.at >= got_at else None
