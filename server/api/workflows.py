"""Lists, deploys and pauses workflows."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...nodes.builtin.triggers.timetable import Missed
from ...nodes.sdk.values import JsonObject
from ...scheduler.deploy import apply
from ...scheduler.deploy.plan import Choices, SourceFile
from ...scheduler.deploy.status import Deployed, deployed_workflows
from ...scheduler.repair import repairs
from ...scheduler.runtime import Runtime
from .operation import BY, Given, Operations

OPERATIONS = Operations()


class Workflows(Struct):
    workflows: list[Deployed]


class Deploy(Given, frozen=True):
    workflows: Annotated[
        list[JsonObject],
        Meta(min_length=1, description="As n8n exports them. Each needs an id or a name."),
    ]
    activate: Annotated[bool, Meta(description="Even those that say `active: false`.")] = False
    max_concurrent_runs: int | None = None
    missed_ticks: Missed | None = None
    skip_unsupported: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        # With no file name to go by, one such workflow would replace the last.
        if not all(each.get("id") or each.get("name") for each in self.workflows):
            raise ValueError("each workflow needs an id or a name")


class Undeployed(Struct):
    undeployed: list[str]


class Paused(Struct):
    workflow: str
    paused: bool


@OPERATIONS.add("GET", "/workflows")
async def list_workflows(runtime: Runtime) -> Workflows:
    """List the deployed workflows, with their addresses and next ticks."""
    return Workflows(deployed_workflows(runtime.services))


@OPERATIONS.add("POST", "/workflows")
async def deploy_workflows(runtime: Runtime, body: Deploy) -> apply.Report:
    """Store workflows and turn their triggers on: all of them, or none."""
    source = SourceFile("the request", msgspec.json.encode(body.workflows))
    choices = Choices(
        body.activate,
        body.max_concurrent_runs,
        body.missed_ticks,
        body.skip_unsupported,
        body.dry_run,
    )
    return await apply.deploy(runtime.services, [source], choices)


@OPERATIONS.add("DELETE", "/workflows/{workflow}")
async def undeploy_workflow(runtime: Runtime, workflow: str) -> Undeployed:
    """Remove a workflow. Its runs under way go on."""
    return Undeployed(await apply.undeploy(runtime.services, [workflow]))


@OPERATIONS.add("POST", "/workflows/{workflow}/pause")
async def pause_workflow(runtime: Runtime, workflow: str) -> Paused:
    """Hold a workflow's runs, each before its next node. New ones are accepted, and held too."""
    return Paused(
        await repairs.set_paused(runtime.ownership, workflow, BY, is_paused=True), paused=True
    )


@OPERATIONS.add("POST", "/workflows/{workflow}/unpause")
async def unpause_workflow(runtime: Runtime, workflow: str) -> Paused:
    """Let a paused workflow's runs go on."""
    return Paused(
        await repairs.set_paused(runtime.ownership, workflow, BY, is_paused=False), paused=False
    )
