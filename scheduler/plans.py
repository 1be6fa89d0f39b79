"""What to run, checked before anything is written."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

from msgspec import Struct, structs

from ..engine.data import Millis
from ..engine.errors import Refusal
from ..engine.workflow import CanvasNotes, Node, NodeName
from ..nodes.loading.pin_data import PinnedItem, read_pinned
from ..nodes.loading.workflow_file import WorkflowFile
from ..nodes.program import Program
from ..nodes.sdk.node_type import Need
from ..nodes.sdk.permissions import Permission, Permissions, refusal
from ..nodes.sdk.time_zones import default_zone
from ..nodes.sdk.values import JsonObject
from ..store.interface import Store
from ..store.log_format import encode_workflow
from ..store.records import Records
from .shared.state import VARIABLES
from .vault.credentials import missing_credential


class Deployment(Struct, frozen=True):
    hash: str
    is_active: bool
    """Its triggers are on. An inactive workflow can still be called."""
    timezone: str
    at: Millis
    connected: tuple[NodeName, ...] = ()
    """The triggers that are to keep a connection open, so that no worker need look for them."""
    version: int = 1
    """Its number in the workflow's history."""
    version_id: str | None = None
    """n8n's own id of that version."""


DEPLOYED = Records("deployments", Deployment)
"""By workflow id."""


class Plan(Struct, frozen=True, dict=True):
    """A workflow and the part of it to run. Any number of runs can start from one plan."""

    program: Program
    start: NodeName
    timezone: str
    until: NodeName | None = None
    pinned: dict[NodeName, list[PinnedItem]] = {}
    static_data: JsonObject = {}
    """The file's. It counts only where the workflow has none stored."""
    deployed: str | None = None
    """The workflow's hash, if it is a deployed one and so is stored already."""
    is_trial: bool = False
    """Its runs leave alone what the deployed version of the workflow relies on."""
    notes: CanvasNotes = ()
    """The file's, which are stored beside the workflow."""

    @cached_property
    def to_store(self) -> dict[str, bytes]:
        return {} if self.deployed else dict([encode_workflow(self.program.workflow)])

    @property
    def hash(self) -> str:
        return self.deployed or next(iter(self.to_store))

    @cached_property
    def nodes(self) -> list[Node]:
        return self.program.in_play([self.start], self.until, self.pinned)

    def check(self, store: Store | None, permissions: Permissions) -> "list[Lack]":
        """Refuses what cannot be done or must be supplied first, and returns the other lacks."""
        return check_runnable(self.program, self.nodes, store, permissions)

    def as_trial_if_deployed(self, store: Store | None) -> "Plan":
        """For a workflow that is given whole, and so may be a draft of one that is in use."""
        return structs.replace(self, is_trial=_is_deployed(store, self.program.workflow.id))


class Lack(Struct, frozen=True):
    """A need that the operator has not met."""

    node: NodeName
    need: Need
    remedy: str

    @property
    def is_fatal(self) -> bool:
        """Code may well expect a variable, a module or `$env` to be missing, and do without."""
        if self.need.kind == "permission":
            return self.need.name != "env"
        return self.need.kind in ("credential", "function") or self.need.blocks_start

    def __str__(self) -> str:
        return f"node {self.node!r}: {self.remedy}"


def make_plan(
    file: WorkflowFile,
    start: NodeName | None = None,
    until: NodeName | None = None,
    use_pinned: bool = False,
) -> Plan:
    program = Program(file.workflow)
    for name in (start, until):
        if name is not None:
            file.workflow.node_named(name)
    start = program.default_start(until) if start is None else start
    if until not in (None, start) and start not in file.workflow.ancestors(until):
        raise Refusal(f"node {until!r} cannot be reached from {start!r}")

    pinned = read_pinned(file.workflow, file.pin_data) if use_pinned else {}
    timezone = file.workflow.timezone or default_zone()
    plan = Plan(program, start, timezone, until, pinned, file.static_data, notes=file.notes)
    if problems := program.problems(plan.nodes):
        raise Refusal("; ".join(problems))
    return plan


def check_runnable(
    program: Program,
    nodes: list[Node],
    store: Store | None,
    permissions: Permissions,
    *,
    may_be_held: bool = False,
) -> list[Lack]:
    """Refuses what cannot be done or must be supplied first, and returns the other lacks.

    A run that `may_be_held` waits for a process that has its functions.
    """
    found = lacks(program, nodes, store, permissions)
    lacking = [lack for lack in found if not (may_be_held and lack.need.kind == "function")]
    if faults := [*program.problems(nodes), *(str(lack) for lack in lacking if lack.is_fatal)]:
        raise Refusal("; ".join(faults))
    return lacking


def lacks(
    program: Program,
    nodes: list[Node],
    store: Store | None,
    permissions: Permissions,
    *,
    listening: bool = False,
) -> Iterator[Lack]:
    """`store` is None where there is no database yet."""
    own_id = program.workflow.id
    for node, need in program.needs(nodes, listening=listening):
        remedy = None
        match need.kind:
            case "credential":
                remedy = missing_credential(store, node, need.name)
            case "permission" if not getattr(permissions, need.name):
                remedy = refusal(cast(Permission, need.name))
            case "variable" if need.name not in (VARIABLES.all(store) if store else ()):
                remedy = f"$vars.{need.name} is not set. Set it with `stepfold vars set`"
            case "workflow" if not (need.name == own_id or _is_deployed(store, need.name)):
                remedy = f"no workflow {need.name!r} is deployed. Add it with `stepfold deploy`"
            case "field":
                remedy = f"the field {need.name!r} is empty. Fill it in, or disable the node"
            case "table":
                from .shared.tables import missing_table

                remedy = missing_table(store, program.workflow, node)
            case "module":
                from .shared.modules import missing_module

                remedy = missing_module(store, need.name)
            case "function" if need.name not in permissions.functions:
                remedy = f"the function {need.name} is not registered. Name its module with --app"
            case _:
                pass
        if remedy:
            yield Lack(node.name, need, remedy)


def _is_deployed(store: Store | None, workflow_id: str) -> bool:
    return store is not None and DEPLOYED.get(store, workflow_id) is not None
