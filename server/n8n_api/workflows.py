"""The deployed workflows, in n8n's shapes. Static data is left out, since it often holds tokens."""

from ...engine.errors import NotFound
from ...nodes.loading.writing import document_of
from ...nodes.sdk.values import JsonObject
from ...scheduler import Deployed, Runtime
from ..access import Caller
from ..api.operation import Operations
from .paging import Cursor, N8nData, PageQuery

OPERATIONS = Operations()


class WorkflowQuery(PageQuery, frozen=True):
    active: bool | None = None
    name: str = ""
    tags: str = ""
    project_id: str = ""


class Publish(N8nData, frozen=True):
    version_id: str = ""


@OPERATIONS.add("GET", "/workflows", "read")
async def list_workflows(runtime: Runtime, query: WorkflowQuery) -> JsonObject:
    place = query.place()
    found = [
        each
        for each in runtime.workflows.deployed()
        if query.active in (None, each.active) and query.name.casefold() in each.name.casefold()
    ]
    if query.tags or query.project_id:  # no workflow has either
        found = []
    end = place.offset + place.limit
    return {
        "data": [_described(runtime, each) for each in found[place.offset : end]],
        "nextCursor": Cursor(None, place.limit, end).encoded() if end < len(found) else None,
    }


@OPERATIONS.add("GET", "/workflows/{workflow}", "read")
async def get_workflow(runtime: Runtime, workflow: str) -> JsonObject:
    return _in_full(runtime, _deployed(runtime, workflow))


@OPERATIONS.add("POST", "/workflows/{workflow}/activate", "admin")
@OPERATIONS.add("POST", "/workflows/{workflow}/publish", "admin")
async def activate_workflow(
    runtime: Runtime, caller: Caller, workflow: str, body: Publish
) -> JsonObject:
    deployed = _deployed(runtime, workflow)
    if body.version_id not in ("", version_id_of(deployed.version_id, deployed.version)):
        raise NotFound("Version not found. Only the version that is deployed can be activated")
    (activated,) = await runtime.workflows.set_active([workflow], caller.name, is_active=True)
    return _in_full(runtime, activated)


@OPERATIONS.add("POST", "/workflows/{workflow}/deactivate", "admin")
@OPERATIONS.add("POST", "/workflows/{workflow}/unpublish", "admin")
async def deactivate_workflow(runtime: Runtime, caller: Caller, workflow: str) -> JsonObject:
    _deployed(runtime, workflow)
    (deactivated,) = await runtime.workflows.set_active([workflow], caller.name, is_active=False)
    return _in_full(runtime, deactivated)


def version_id_of(from_n8n: str | None, number: int) -> str:
    """In n8n, every version has an id."""
    return from_n8n or str(number)


def _deployed(runtime: Runtime, workflow_id: str) -> Deployed:
    for each in runtime.workflows.deployed(workflow_id):
        return each
    raise NotFound("Not Found")


def _in_full(runtime: Runtime, deployed: Deployed) -> JsonObject:
    more = {"description": None, "versionCounter": deployed.version, "sourceWorkflowId": None}
    return _described(runtime, deployed) | more


def _described(runtime: Runtime, deployed: Deployed) -> JsonObject:
    document = document_of(runtime.workflows.stored(deployed.hash))
    history = runtime.workflows.history(deployed.id)
    first = next(each for each in reversed(history) if each.version == deployed.version)
    version_id = version_id_of(deployed.version_id, deployed.version)
    triggers = (*deployed.addresses, *deployed.schedules, *deployed.connections)
    published: JsonObject = {
        "versionId": version_id,
        "workflowId": deployed.id,
        "nodes": document["nodes"],
        "connections": document["connections"],
        "nodeGroups": [],
        "authors": first.by or "",
        "name": None,
        "description": None,
        "autosaved": False,
        "createdAt": first.at,
        "updatedAt": first.at,
    }
    return document | {
        "active": deployed.active,
        "activeVersionId": version_id if deployed.active else None,
        "createdAt": history[-1].at,
        "updatedAt": history[0].at,
        "isArchived": False,
        "versionId": version_id,
        "triggerCount": len({each.node for each in triggers}),
        "nodeGroups": [],
        "staticData": None,
        "pinData": None,
        "meta": None,
        "tags": [],
        "shared": [],
        "activeVersion": published if deployed.active else None,
    }
