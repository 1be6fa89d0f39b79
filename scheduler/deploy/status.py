"""What there is to say of a deployed workflow: its state, addresses, next ticks and connections."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from ...engine.workflow import NodeName
from ...nodes.builtin.triggers.timetable import Missed
from ...nodes.builtin.triggers.trigger import Route, Trigger
from ...nodes.program import Program
from ...nodes.sdk.moments import iso
from ..plans import Deployment
from ..services import Services
from ..triggers.cursors import Cursor
from ..triggers.records import TriggerId, connection_lease


class Address(Struct, frozen=True):
    node: NodeName
    method: str
    url: str


class Firing(Struct, frozen=True):
    node: NodeName
    next: str
    missed: Missed


class ConnectionStatus(Struct, frozen=True):
    node: NodeName
    listener: str | None
    """The process that is listening."""
    problem: str | None
    """Why the last try ended, until one succeeds."""


class Deployed(Struct, frozen=True, rename="camel"):
    id: str
    name: str
    status: Literal["active", "inactive", "paused"]
    active: bool
    """Its triggers are on. They stay on while it is paused."""
    hash: str
    version: int
    version_id: str | None
    """n8n's own id of that version."""
    deployed_at: str
    timezone: str
    max_concurrent_runs: int | None
    max_parallel: int
    addresses: list[Address]
    schedules: list[Firing]
    connections: list[ConnectionStatus]


def describe(
    services: Services, program: Program, deployment: Deployment, cursors: Iterable[Cursor]
) -> Deployed:
    workflow, is_active = program.workflow, deployment.is_active
    is_paused = workflow.id in services.deployments.paused
    return Deployed(
        workflow.id,
        workflow.name,
        "paused" if is_paused else "active" if is_active else "inactive",
        is_active,
        deployment.hash,
        deployment.version,
        deployment.version_id,
        iso(deployment.at),
        deployment.timezone,
        workflow.max_concurrent_runs,
        workflow.max_parallel,
        [
            Address(node, route.method, services.settings.base_url + route.path)
            for node, route in routes_of(program)
        ],
        [Firing(each.node, iso(each.due), each.missed) for each in cursors if each.due is not None],
        [_connection(services, TriggerId(workflow.id, node)) for node in deployment.connected],
    )


def _connection(services: Services, trigger: TriggerId) -> ConnectionStatus:
    lease = connection_lease(services, trigger)
    record = lease.record()
    listener = lease.holder(record) if record.is_open else None
    return ConnectionStatus(trigger.node, listener, record.problem)


def routes_of(program: Program) -> Iterator[tuple[NodeName, Route]]:
    """An inactive workflow has none."""
    for node in program.triggers() if program.workflow.active else ():
        if isinstance(trigger := program.behaviour(node.name), Trigger):
            for route in trigger.routes(program.workflow.id):
                yield node.name, route


def cursors_by_workflow(cursors: Iterable[Cursor]) -> dict[str, list[Cursor]]:
    grouped: dict[str, list[Cursor]] = {}
    for cursor in cursors:
        grouped.setdefault(cursor.workflow, []).append(cursor)
    return grouped
