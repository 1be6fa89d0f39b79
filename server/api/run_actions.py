"""Starts runs, and acts on them. Each answer comes once the deed is on disk."""

from functools import partial
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta, Struct, structs

from ...audit.listing import ListedRun, listed_run
from ...engine.errors import Refusal, errors_about
from ...engine.workflow import Workflow
from ...nodes.loading.published_version import published
from ...nodes.loading.workflow_file import WorkflowChoice, read_workflow
from ...nodes.loading.writing import with_parameters
from ...nodes.program import Program
from ...nodes.sdk.items import Item
from ...nodes.sdk.json_input import items_from, parse_json
from ...nodes.sdk.threads import in_thread, in_thread_if
from ...nodes.sdk.values import JsonObject, is_object
from ...runs.run import StoredRun
from ...scheduler import (
    Arrived,
    Plan,
    Runtime,
    make_plan,
)
from ...store.rows import RunRow
from ..access import Caller
from ..bodies import IncomingBody
from ..intake import check_open
from .operation import Operations, RequestData

OPERATIONS = Operations()

_GIVEN_WORKFLOW = "running a workflow that is given in the request"
"""It could send any stored credential anywhere."""

Document = Annotated[
    JsonObject | list[JsonObject],
    Meta(description="A workflow as n8n exports it, or an export of many."),
]
Items = JsonObject | list[JsonObject]
Notice = Annotated[
    str | None, Meta(description="Which version runs, if there is a draft or a newer one.")
]


class Start(RequestData, frozen=True):
    workflow: Annotated[
        str | JsonObject,
        Meta(description="The id or name of a deployed workflow, or one as n8n exports it."),
    ]
    input: Annotated[Items | None, Meta(description="The trigger's item, or a list.")] = None
    start: Annotated[str, Meta(description="The node to start at.")] | None = None
    key: Annotated[str, Meta(min_length=1, description="The same key, the same run.")] | None = None
    live: Annotated[
        bool,
        Meta(description="Let a whole workflow change the static data of its deployed version."),
    ] = False


class Started(Struct, rename="camel", omit_defaults=True):
    id: str
    is_new: Annotated[bool, Meta(description="False if the key belongs to an earlier run.")]
    notice: Notice = None


class NewRun(ListedRun, frozen=True, omit_defaults=True):
    notice: Notice = None


class Resume(RequestData, frozen=True):
    now: Annotated[bool, Meta(description="End the run's waits early.")] = False
    data: Annotated[Any, Meta(description="End the wait with this callback or signal.")] = None
    node: Annotated[str | None, Meta(description="Which Wait, if several are open.")] = None


class Signal(RequestData, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    data: Annotated[Any, Meta(description="What the wait gives.")] = None
    key: Annotated[str, Meta(min_length=1, description="A repeat does nothing.")] | None = None
    request: Annotated[str | None, Meta(description="Only this wait, by its id.")] = None


class Cancel(RequestData, frozen=True):
    force: Annotated[bool, Meta(description="Do not let a Python workflow clean up.")] = False


class Release(RequestData, frozen=True):
    arrived: Annotated[bool, Meta(description="The calls in doubt did arrive.")] = False
    items: Annotated[list[int], Meta(description="Only the calls of these items did.")] = []
    reply: Annotated[Any, Meta(description="What the other side answered.")] = None


class StoredVersion(RequestData, frozen=True):
    deployed: Annotated[bool, Meta(description="Take the version that is deployed.")] = False
    parameters: Annotated[
        dict[str, JsonObject | str],
        Meta(description="For these nodes, in place of all their own. Each may be JSON text."),
    ] = {}


class Version(StoredVersion, frozen=True):
    workflow: Document | None = None


class Fork(Version, frozen=True, kw_only=True):
    step: Annotated[int, Meta(description="The last step to keep.")]
    pins: Annotated[
        dict[str, Any],
        Meta(
            description="What these give from now on: a node its items, a requested step its value."
        ),
    ] = {}


@OPERATIONS.add("POST", "/runs", "operate")
async def start_run(
    runtime: Runtime, caller: Caller, body: Start, incoming: IncomingBody, request: web.Request
) -> Started:
    """Start a run. It goes on after the answer."""
    plan = _plan_for(runtime, caller, body)
    check_open(runtime, needs_room=True)
    plan.check(runtime.store, runtime.settings.permissions)
    is_large = incoming.is_large
    items = None if body.input is None else await in_thread_if(is_large, items_from, body.input)
    run_id, is_new = await runtime.start(
        plan,
        items,
        body.key,
        mode="api",
        by=caller.name,
        traceparent=request.headers.get("traceparent"),
    )
    incoming.hand_to(runtime, run_id)
    return Started(run_id, is_new, _notice(body.workflow))


@OPERATIONS.add("POST", "/runs/{run}/resume", "operate")
async def resume_run(runtime: Runtime, caller: Caller, run: RunRow, body: Resume) -> ListedRun:
    """Go on with a run that was stopped or is due, or end its Wait."""
    items = None if body.data is None else [Item(body.data)]
    await runtime.repairs.resume(
        run.identity.id, caller.name, now=body.now, items=items, node=body.node
    )
    await runtime.delivered(run.identity.id)
    return _listed(runtime, run.identity.id)


@OPERATIONS.add("POST", "/runs/{run}/signal", "operate")
async def signal_run(runtime: Runtime, caller: Caller, run: RunRow, body: Signal) -> ListedRun:
    """End a `wait_for` of a Python workflow, or leave the signal for one that is to come."""
    stored = await in_thread(StoredRun(runtime.store, run.identity).glance)
    await runtime.callbacks.signal(
        stored, body.name, body.data, body.key, body.request, caller.name
    )
    return _listed(runtime, run.identity.id)


@OPERATIONS.add("POST", "/runs/{run}/cancel", "operate")
async def cancel_run(runtime: Runtime, caller: Caller, run: RunRow, body: Cancel) -> ListedRun:
    """Stop a run and its sub-workflows for good. A Python workflow may clean up first."""
    await runtime.repairs.cancel(run.identity.id, caller.name, force=body.force)
    return _listed(runtime, run.identity.id)


@OPERATIONS.add("POST", "/runs/{run}/release", "operate")
async def release_run(runtime: Runtime, caller: Caller, run: RunRow, body: Release) -> ListedRun:
    """Let a held run go on. A call in doubt is sent again, unless it has arrived."""
    if not body.arrived and (body.items or body.reply is not None):
        raise Refusal("items and reply go with arrived")
    arrived = Arrived(tuple(body.items), body.reply) if body.arrived else None
    await runtime.repairs.release(run.identity.id, caller.name, arrived)
    return _listed(runtime, run.identity.id)


@OPERATIONS.add("POST", "/runs/{run}/retry", "operate")
async def retry_run(runtime: Runtime, caller: Caller, run: RunRow, body: Version) -> NewRun:
    """Start a new run from the step at which a run failed. The answer is the new run."""
    program, notice = await chosen_version(runtime, caller, body, run)
    check_open(runtime, needs_room=True)
    if program is None and (newer := await runtime.repairs.newer_version(run.identity.id)):
        notice = f"the retry keeps the run's own version, though version {newer} is now deployed"
    retry = await runtime.repairs.retry(run.identity.id, caller.name, program)
    return NewRun(**structs.asdict(_listed(runtime, retry)), notice=notice)


@OPERATIONS.add("POST", "/runs/{run}/fork", "operate")
async def fork_run(runtime: Runtime, caller: Caller, run: RunRow, body: Fork) -> NewRun:
    """Start a new run from the state of a run at a step. The answer is the new run."""
    program, notice = await chosen_version(runtime, caller, body, run)
    check_open(runtime, needs_room=True)
    pin_for = partial(runtime.repairs.pin_for, run.identity.id, program)
    pins = {node: await in_thread(pin_for, node, given) for node, given in body.pins.items()}
    fork = await runtime.repairs.fork(run.identity.id, body.step, caller.name, program, pins)
    return NewRun(**structs.asdict(_listed(runtime, fork)), notice=notice)


@OPERATIONS.add("POST", "/runs/{run}/move", "operate")
async def move_run(runtime: Runtime, caller: Caller, run: RunRow, body: Version) -> NewRun:
    """Give a waiting run another version of its workflow. It keeps its id, timer and links."""
    program, notice = await chosen_version(runtime, caller, body, run)
    if program is None:
        raise Refusal("give workflow or deployed, or parameters")
    await runtime.repairs.move(run.identity.id, program, caller.name)
    return NewRun(**structs.asdict(_listed(runtime, run.identity.id)), notice=notice)


def _plan_for(runtime: Runtime, caller: Caller, body: Start) -> Plan:
    if isinstance(body.workflow, str):
        return runtime.workflows.plan(body.workflow, body.start)
    caller.require("admin", _GIVEN_WORKFLOW)
    plan = make_plan(read_workflow(body.workflow, "api"), body.start)
    return plan if body.live else plan.as_trial_if_deployed(runtime.store)


async def chosen_version(
    runtime: Runtime, caller: Caller, body: Version, run: RunRow
) -> tuple[Program | None, str | None]:
    """With the notice for the answer. None is the run's own version."""
    if body.workflow is not None or body.parameters:
        caller.require("admin", _GIVEN_WORKFLOW)
    program, notice = _unchanged_version(runtime, body, run)
    if not body.parameters:
        return program, notice
    workflow = program.workflow if program else await own_workflow(runtime, run)
    parameters = {node: _parameters_in(node, given) for node, given in body.parameters.items()}
    return Program(await in_thread(with_parameters, workflow, parameters)), notice


async def own_workflow(runtime: Runtime, run: RunRow) -> Workflow:
    stored = StoredRun(runtime.store, run.identity)
    stored.payloads.check_kept()  # an erased run's workflow may have lost its parameters
    return (await in_thread(stored.glance)).graph


def _parameters_in(node: str, given: JsonObject | str) -> JsonObject:
    with errors_about(f"the parameters of {node!r}"):
        parameters = parse_json(given) if isinstance(given, str) else given
        if not is_object(parameters):
            raise Refusal("it is not an object")
    return parameters


def _unchanged_version(
    runtime: Runtime, body: Version, run: RunRow
) -> tuple[Program | None, str | None]:
    if body.deployed and body.workflow is not None:
        raise Refusal("give either workflow or deployed")
    try:
        if body.workflow is None:
            return runtime.repairs.deployed_version(
                run.identity.id
            ) if body.deployed else None, None
        choice = WorkflowChoice(msgspec.json.encode(body.workflow), run.identity.workflow)
        file = choice.for_id(run.identity.workflow)
        return Program(file.workflow), file.notice
    except Refusal as refusal:
        raise Refusal(f"{'deployed' if body.deployed else 'workflow'}: {refusal}") from None


def _notice(workflow: str | JsonObject | None) -> str | None:
    return published(workflow)[1] if isinstance(workflow, dict) else None


def _listed(runtime: Runtime, run_id: str) -> ListedRun:
    return listed_run(runtime.row(run_id))
