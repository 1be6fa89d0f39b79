"""Reads n8n's workflow files, in each of the wrappings in which people have them."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field, structs

from ...engine.errors import NotFound, Refusal, errors_about
from ...engine.workflow import (
    MAX_BACKOFF,
    MAX_PARALLEL,
    MAX_PAUSE_MS,
    MAX_TRIES,
    CanvasNotes,
    Connection,
    CredentialRef,
    Node,
    OnError,
    Retry,
    StickyNote,
    Workflow,
)
from ..catalog import class_for
from ..footprints import with_max_parallel
from ..sdk.errors import UnsupportedError
from ..sdk.json_input import parse_json
from ..sdk.time_zones import checked_zone
from ..sdk.values import JsonObject, is_array, is_object
from .published_version import published
from .settings import notices_of_unknown

MAX_ID_LENGTH = 500
"""It must fit in a PostgreSQL index."""
MAX_NODES = 10_000
MAX_PORTS = 1_000
MAX_CONCURRENT_RUNS = 10_000
STICKY_NOTE = "n8n-nodes-base.stickyNote"
NOTE_COLORS = 7

T = TypeVar("T")

_Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
"""A number may be given as text, and "NaN" or "Infinity" could not be stored."""


class WorkflowFile(Struct, frozen=True):
    """A workflow, and the data in its file that is not part of it."""

    workflow: Workflow
    pin_data: JsonObject = {}
    static_data: JsonObject = {}
    notice: str | None = None
    """Which version this is, if the file has a draft, and which of its settings are unknown."""
    notes: CanvasNotes = ()


class _Retry(Struct, rename="camel"):
    tries: Annotated[int, Meta(ge=1, le=MAX_TRIES)]
    pause_ms: Annotated[int, Meta(ge=0, le=MAX_PAUSE_MS)]
    backoff: Annotated[float, Meta(ge=1, le=MAX_BACKOFF)] = 1
    max_pause_ms: Annotated[int, Meta(ge=0, le=MAX_PAUSE_MS)] = MAX_PAUSE_MS
    jitter: Annotated[float, Meta(ge=0, le=1)] = 0


class _Node(Struct, rename="camel"):
    name: str
    type: str
    type_version: _Finite = 1
    position: tuple[_Finite, _Finite] = (0, 0)
    parameters: JsonObject = {}
    credentials: dict[str, str | JsonObject | None] | str = {}
    """Text is what someone has put in their place before sharing the file."""
    id: str | int | None = None
    webhook_id: str | None = None
    disabled: bool = False
    always_output_data: bool = False
    execute_once: bool = False
    on_error: OnError = "stopWorkflow"
    continue_on_fail: bool = False
    retry_on_fail: bool = False
    max_tries: float = 0
    wait_between_tries: float = 0
    retry: _Retry | None = None
    """Our own, for more tries and longer pauses than n8n allows."""


class _Sticky(Struct):
    content: str = ""
    width: _Finite = 240
    height: _Finite = 160
    color: int | str = 1
    """Text is a colour of the user's own."""


class _Note(Struct):
    position: tuple[_Finite, _Finite] = (0, 0)
    parameters: _Sticky = field(default_factory=_Sticky)


class _Target(Struct):
    node: str
    index: Annotated[int, Meta(ge=0, lt=MAX_PORTS)] = 0


class _Settings(Struct, rename="camel"):
    execution_order: str = "v0"
    timezone: str = "DEFAULT"
    execution_timeout: Annotated[float, Meta(lt=1e12)] = -1
    max_concurrent_runs: Annotated[int, Meta(ge=1, le=MAX_CONCURRENT_RUNS)] | None = None
    max_parallel: Annotated[int, Meta(ge=1, le=MAX_PARALLEL)] = 1
    hold_calls_in_doubt: bool = False


class _File(Struct, rename="camel"):
    nodes: Annotated[list[JsonObject], Meta(max_length=MAX_NODES)]
    connections: JsonObject = {}
    id: str | int = ""
    name: str = ""
    active: bool = True
    settings: JsonObject = {}
    pin_data: JsonObject = {}
    static_data: JsonObject | str = {}


def read_workflows(data: bytes, fallback_name: str, only: str | None = None) -> list[WorkflowFile]:
    """`fallback_name` is for a workflow that has neither a name nor an id.

    If some have the id or name `only`, the others are not read, so their faults do not matter.
    """
    found = documents_in(data, fallback_name)
    if len(found) == 1:
        return [read_workflow(*found[0])]
    wanted = [
        (each, name)
        for each, name in found
        if only is not None and only in (str(each.get("id")), each.get("name"))
    ]
    return [_one_of_many(*each) for each in wanted or found]


class WorkflowChoice:
    """A file from which runs take their workflows. The faults of the others do not matter."""

    def __init__(self, data: bytes, fallback_name: str) -> None:
        self._found = documents_in(data, fallback_name)
        self.is_single = len(self._found) == 1
        self._by_id: dict[str, list[tuple[JsonObject, str]]] = {}
        for document, name in self._found:
            own_id = "" if document.get("id") is None else str(document["id"])
            self._by_id.setdefault(own_id or str(document.get("name") or name), []).append(
                (document, name)
            )

    def has(self, workflow_id: str) -> bool:
        return workflow_id in self._by_id

    def for_id(self, workflow_id: str) -> WorkflowFile:
        """A file of just one workflow gives that, whatever its id."""
        if self.is_single:
            return read_workflow(*self._found[0])
        if not (found := self._by_id.get(workflow_id)):
            raise NotFound(f"none of its {len(self._found):,} workflows has the id {workflow_id!r}")
        if len(found) > 1:
            raise Refusal(f"{len(found):,} of its workflows have the id {workflow_id!r}")
        return _one_of_many(*found[0])


def documents_in(data: bytes, fallback_name: str) -> list[tuple[JsonObject, str]]:
    """Each workflow of a file, not yet read, with its own fallback name."""
    found = list(_unwrap(parse_json(data)))
    if not found:
        raise Refusal("it is not an n8n workflow: it has no list of nodes")
    if len(found) == 1:
        return [(found[0], fallback_name)]
    # n8n exports even the workflows in which nobody has put a node yet.
    filled = {
        n: each
        for n, each in enumerate(found, start=1)
        if each["nodes"] != [] or each.get("activeVersion")
    }
    if not filled:
        raise Refusal("none of its workflows has any nodes")
    return [(each, f"{fallback_name}-{n}") for n, each in filled.items()]


def _one_of_many(document: JsonObject, fallback_name: str) -> WorkflowFile:
    with errors_about(f"workflow {document.get('name') or fallback_name!r}"):
        return read_workflow(document, fallback_name)


def read_workflow(document: JsonObject, fallback_name: str) -> WorkflowFile:
    document, of_draft = published(document)
    file = _convert(document, _File, "the workflow")
    settings = _convert(file.settings, _Settings, "settings")
    nodes = _nodes(file.nodes, _tools(file.connections))
    has_zone = settings.timezone not in ("", "DEFAULT")
    has_timeout = settings.execution_timeout > 0
    if len(workflow_id := str(file.id) or file.name or fallback_name) > MAX_ID_LENGTH:
        raise Refusal(f"the workflow's id, or else its name, is over {MAX_ID_LENGTH} characters")
    workflow = Workflow(
        id=workflow_id,
        name=file.name or str(file.id) or fallback_name,
        nodes=nodes,
        connections=tuple(_connections(file.connections, nodes)),
        order="v1" if settings.execution_order == "v1" else "v0",
        timezone=checked_zone(settings.timezone) if has_zone else None,
        timeout_ms=round(settings.execution_timeout * 1000) if has_timeout else None,
        max_concurrent_runs=settings.max_concurrent_runs,
        holds_calls_in_doubt=settings.hold_calls_in_doubt,
        active=file.active,
        settings=file.settings,
    )
    if settings.max_parallel > 1:
        workflow = with_max_parallel(workflow, settings.max_parallel)
    notes = tuple(_notes(file.nodes))
    notice = "; ".join(filter(None, (of_draft, *notices_of_unknown(file.settings)))) or None
    return WorkflowFile(workflow, file.pin_data, _static_data(file.static_data), notice, notes)


def _unwrap(value: Any, labels: JsonObject | None = None) -> Iterator[JsonObject]:
    """Looks into an export's list, the API's `data`, and the template site's `workflow`."""
    if is_array(value):
        for each in value:
            yield from _unwrap(each)
    elif is_object(value):
        # A template's wrapper has the name, and a `nodes` list of its own that only describes.
        labels = (labels or {}) | ({"name": value["name"]} if value.get("name") else {})
        inner = value.get("workflow") or value.get("data")
        if (is_object(inner) or is_array(inner)) and "connections" not in value:
            yield from _unwrap(inner, labels)
        elif "nodes" in value:
            yield value | labels


def _convert(given: JsonObject, shape: type[T], subject: str) -> T:
    present = {key: value for key, value in given.items() if value is not None}
    with errors_about(f"{subject} is malformed", msgspec.ValidationError):
        return msgspec.convert(present, shape, strict=False)


def _tools(connections: JsonObject) -> set[str]:
    return {name for name, kinds in connections.items() if is_object(kinds) and "ai_tool" in kinds}


def _nodes(listed: list[JsonObject], tools: set[str]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for position, given in enumerate(listed, start=1):
        if given.get("type") == STICKY_NOTE:
            continue
        node = _node(_convert(given, _Node, f"node {given.get('name', position)!r}"))
        if node.name in tools and given.get("onError") != "stopWorkflow":
            # A tool's error goes back to the model, unless the tool says that it must not.
            node = structs.replace(node, on_error="continueRegularOutput")
        if node.name in nodes:
            raise Refusal(f"two nodes are named {node.name!r}")
        nodes[node.name] = node
    if not nodes:
        raise Refusal("the workflow has no nodes")
    return nodes


def _notes(listed: list[JsonObject]) -> Iterator[JsonObject]:
    for given in listed:
        if given.get("type") == STICKY_NOTE:
            yield given
        elif unread := given.keys() - _Node.__struct_encode_fields__:
            yield {key: value for key, value in given.items() if key == "name" or key in unread}


def sticky_notes_in(notes: CanvasNotes) -> Iterator[StickyNote]:
    """One that is malformed is left out, since no run depends on it."""
    for given in (each for each in notes if each.get("type") == STICKY_NOTE):
        with suppress(Refusal):
            note = _convert(given, _Note, "a note")
            sticky = note.parameters
            color = sticky.color if sticky.color in range(1, NOTE_COLORS + 1) else 1
            sides = max(sticky.width, 0.0), max(sticky.height, 0.0)
            yield StickyNote(sticky.content, note.position, *sides, int(color))


def _node(given: _Node) -> Node:
    is_old_style = given.continue_on_fail and given.on_error == "stopWorkflow"
    credentials = {} if isinstance(given.credentials, str) else given.credentials
    node = Node(
        name=given.name,
        type=given.type,
        version=given.type_version,
        position=given.position,
        parameters=given.parameters,
        credentials={kind: _credential(ref) for kind, ref in credentials.items() if ref},
        id=None if given.id is None else str(given.id),
        webhook_id=given.webhook_id,
        disabled=given.disabled,
        always_output_data=given.always_output_data,
        execute_once=given.execute_once,
        on_error="continueRegularOutput" if is_old_style else given.on_error,
        retry=_retry(given) if given.retry_on_fail or given.retry else None,
    )
    with suppress(UnsupportedError):  # reported later, if the node can be reached
        return structs.replace(node, ports=class_for(node).ports(node))
    return node


def _retry(given: _Node) -> Retry:
    if given.retry:
        return Retry(*structs.astuple(given.retry))
    return bounded_retry(given.max_tries, given.wait_between_tries)


def bounded_retry(tries: float, pause_ms: float) -> Retry:
    """Within n8n's bounds, where 0 stands for the default."""
    return Retry(int(min(5, max(2, tries or 3))), int(min(5000, max(0, pause_ms or 1000))))


def _credential(ref: str | JsonObject) -> CredentialRef:
    if isinstance(ref, str):
        return CredentialRef(name=ref)
    return CredentialRef(str(ref["id"]) if ref.get("id") else None, str(ref.get("name") or ""))


def _connections(given: JsonObject, nodes: dict[str, Node]) -> Iterator[Connection]:
    for source, kinds in given.items():
        with errors_about(f"the connections of {source!r} are malformed", msgspec.ValidationError):
            by_kind = msgspec.convert(kinds, dict[str, list[list[_Target] | None]], strict=False)
        for kind, outputs in by_kind.items():
            for output, targets in enumerate(outputs):
                for target in targets or ():
                    if missing := [name for name in (source, target.node) if name not in nodes]:
                        raise Refusal(
                            f"{source!r} is connected to {target.node!r}, "
                            f"but there is no node named {missing[0]!r}"
                        )
                    yield Connection(source, output, target.node, target.index, kind)


def _static_data(given: JsonObject | str) -> JsonObject:
    """n8n's database export leaves it as JSON text."""
    parsed = parse_json(given.encode()) if given and isinstance(given, str) else given
    return parsed if is_object(parsed) else {}
