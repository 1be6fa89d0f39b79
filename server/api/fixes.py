"""Trying a change to a run's workflow: what can be changed, what it would do, and its file."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...audit.views.canvas import notes_for
from ...audit.views.log import Log
from ...engine.errors import NotFound
from ...engine.workflow import Node
from ...nodes.loading.writing import file_of
from ...nodes.sdk.threads import in_thread
from ...scheduler import (
    DEFAULT_REHEARSED_RUNS,
    RehearsalSummary,
    Runtime,
    WordedDifference,
    changes_between,
    summary_of,
    worded_differences,
)
from ...store.rows import RunRow
from ...store.sticky_notes import notes_of
from ..access import Caller
from .operation import BytesInPieces, Operations, RequestData
from .run_actions import StoredVersion, Version, chosen_version, own_workflow

OPERATIONS = Operations()

Changes = Annotated[list[str], Meta(description="From the run's own version, in words.")]


class DeployedVersion(Struct):
    version: Annotated[int | None, Meta(description="Null if the workflow is not deployed.")]
    changes: Changes


class ParameterQuery(RequestData, frozen=True):
    deployed: Annotated[bool, Meta(description="Those of the version that is deployed.")] = False


class Parameter(Struct, rename="camel"):
    """Its value is given as text, so that no reader rounds a long number."""

    name: str
    text: str
    is_json: Annotated[bool, Meta(description="If not, the value is that text itself.")]


class EditableNode(Struct, rename="camel"):
    name: str
    type: str
    parameters: list[Parameter]
    first_step: Annotated[int | None, Meta(description="At which it first finished in the run.")]


class EditableNodes(Struct):
    nodes: list[EditableNode]


class Rehearse(Version, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="Of runs.")] = DEFAULT_REHEARSED_RUNS


class Rehearsal(Struct):
    changes: Changes
    own: Annotated[list[WordedDifference], Meta(description="How the run itself would differ.")]
    others: Annotated[
        RehearsalSummary | None, Meta(description="Null if its workflow has no other runs.")
    ]


@OPERATIONS.add("GET", "/runs/{run}/deployed", "read")
async def deployed_version(runtime: Runtime, run: RunRow) -> DeployedVersion:
    """Get which version of a run's workflow is deployed, and how it differs from the run's own."""
    try:
        deployed = runtime.repairs.deployed_version(run.identity.id).workflow
        version = runtime.workflows.history(deployed.id)[0].version
    except NotFound:
        return DeployedVersion(None, [])
    return DeployedVersion(version, changes_between(await own_workflow(runtime, run), deployed))


@OPERATIONS.add("GET", "/runs/{run}/parameters", "read")
async def run_parameters(runtime: Runtime, log: Log, query: ParameterQuery) -> EditableNodes:
    """Get the parameters of each node of a run's workflow, in a form that can be edited."""
    deployed = runtime.repairs.deployed_version(log.row.identity.id) if query.deployed else None

    def read() -> EditableNodes:
        folded = log.at()
        firsts = {node: tasks[0].step for node, tasks in folded.state.tasks.items() if tasks}
        nodes = (deployed.workflow if deployed else folded.graph).nodes.values()
        return EditableNodes(
            [EditableNode(n.name, n.type, _parameters(n), firsts.get(n.name)) for n in nodes]
        )

    return await in_thread(read)


@OPERATIONS.add("POST", "/runs/{run}/rehearse", "admin")
async def rehearse_version(
    runtime: Runtime, caller: Caller, run: RunRow, body: Rehearse
) -> Rehearsal:
    """Run a version against a run and the latest others of its workflow. Nothing is sent."""
    before = await own_workflow(runtime, run)
    program, _ = await chosen_version(runtime, caller, body, run)
    workflow = program.workflow if program else before
    own, *others = await runtime.rehearsals.with_latest(workflow, run.identity, body.limit)
    changes = changes_between(before, workflow)
    return Rehearsal(changes, worded_differences(own), summary_of(others) if others else None)


@OPERATIONS.add("POST", "/runs/{run}/file", "admin")
async def workflow_file(
    runtime: Runtime, log: Log, caller: Caller, run: RunRow, body: StoredVersion
) -> BytesInPieces:
    """Download a version of a run's workflow, as a file for n8n or for `deploy`."""
    program, _ = await chosen_version(runtime, caller, Version(body.deployed, body.parameters), run)
    workflow = program.workflow if program else await own_workflow(runtime, run)
    if body.deployed:
        notes = notes_of(log.store, runtime.workflows.deployed(workflow.id)[0].hash)
    else:
        notes = await in_thread(lambda: notes_for(log.at(None)))
    document = file_of(workflow, notes)
    return BytesInPieces(iter([await in_thread(_formatted, document), b"\n"]))


def _parameters(node: Node) -> list[Parameter]:
    return [
        Parameter(name, value, False)
        if isinstance(value, str)
        else Parameter(name, _formatted(value).decode(), True)
        for name, value in node.parameters.items()
    ]


def _formatted(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2)
