"""Lists, deploys, rolls back, activates and pauses workflows."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...nodes.builtin.triggers.timetable import Missed
from ...nodes.sdk.values import JsonObject
from ...scheduler import (
    Accepted,
    Choices,
    Deployed,
    HistoryEntry,
    Report,
    Runtime,
    SourceFile,
)
from ..access import Caller
from .operation import Operations, RequestData

OPERATIONS = Operations()


class Workflows(Struct):
    workflows: list[Deployed]


class Deploy(RequestData, frozen=True):
    workflows: Annotated[
        list[JsonObject],
        Meta(min_length=1, description="As n8n exports them. Each needs an id or a name."),
    ]
    activate: Annotated[bool, Meta(description="Even those that say `active: false`.")] = False
    max_concurrent_runs: int | None = None
    max_parallel: Annotated[int | None, Meta(description="The most steps open at once.")] = None
    missed_ticks: Missed | None = None
    skip_unsupported: bool = False
    dry_run: bool = False
    rehearse: Annotated[bool, Meta(description="Only if no recent run would differ.")] = False

    def __post_init__(self) -> None:
        # With no file name to go by, one such workflow would replace the last.
        if not all(each.get("id") or each.get("name") for each in self.workflows):
            raise ValueError("each workflow needs an id or a name")


class Rollback(RequestData, frozen=True):
    version: Annotated[int, Meta(ge=1, description="By default, the one before.")] | None = None
    dry_run: bool = False


class Versions(Struct):
    history: list[HistoryEntry]


class Undeployed(Struct):
    undeployed: list[str]


class Paused(Struct):
    workflow: str
    paused: bool


@OPERATIONS.add("GET", "/workflows", "read")
async def list_workflows(runtime: Runtime) -> Workflows:
    """List the deployed workflows, with their addresses and next ticks."""
    return Workflows(runtime.workflows.deployed())


@OPERATIONS.add("POST", "/workflows", "admin")
async def deploy_workflows(runtime: Runtime, caller: Caller, body: Deploy) -> Report:
    """Store workflows and turn their triggers on: all of them, or none."""
    source = SourceFile("the request", msgspec.json.encode(body.workflows))
    choices = msgspec.convert(body, Choices, from_attributes=True)
    return await runtime.workflows.deploy([source], choices, caller.name)


@OPERATIONS.add("DELETE", "/workflows/{workflow}", "admin")
async def undeploy_workflow(runtime: Runtime, caller: Caller, workflow: str) -> Undeployed:
    """Remove a workflow. Its runs under way go on."""
    return Undeployed(await runtime.workflows.undeploy([workflow], caller.name))


@OPERATIONS.add("GET", "/workflows/{workflow}/versions", "read")
async def workflow_versions(runtime: Runtime, workflow: str) -> Versions:
    """Get who deployed a workflow, when, and what changed, newest first."""
    return Versions(runtime.workflows.history(workflow))


@OPERATIONS.add("POST", "/workflows/{workflow}/rollback", "admin")
async def roll_back_workflow(
    runtime: Runtime, caller: Caller, workflow: str, body: Rollback
) -> Accepted:
    """Deploy an earlier version. The workflow stays active or inactive."""
    return await runtime.workflows.roll_back(
        workflow, caller.name, body.version, dry_run=body.dry_run
    )


@OPERATIONS.add("POST", "/workflows/{workflow}/activate", "admin")
async def activate_workflow(runtime: Runtime, caller: Caller, workflow: str) -> Accepted:
    """Turn a workflow's triggers on."""
    return (await runtime.workflows.set_active([workflow], caller.name, is_active=True))[0]


@OPERATIONS.add("POST", "/workflows/{workflow}/deactivate", "admin")
async def deactivate_workflow(runtime: Runtime, caller: Caller, workflow: str) -> Accepted:
    """Turn a workflow's triggers off. Its runs under way go on."""
    return (await runtime.workflows.set_active([workflow], caller.name, is_active=False))[0]


@OPERATIONS.add("POST", "/workflows/{workflow}/pause", "operate")
async def pause_workflow(runtime: Runtime, caller: Caller, workflow: str) -> Paused:
    """Hold a workflow's runs, each before its next node. New ones are accepted, and held too."""
    return Paused(
        await runtime.workflows.set_paused(workflow, caller.name, is_paused=True), paused=True
    )


@OPERATIONS.add("POST", "/workflows/{workflow}/unpause", "operate")
async def unpause_workflow(runtime: Runtime, caller: Caller, workflow: str) -> Paused:
    """Let a paused workflow's runs go on."""
    return Paused(
        await runtime.workflows.set_paused(workflow, caller.name, is_paused=False), paused=False
    )
