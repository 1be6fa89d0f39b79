"""Tells in words how one version of a workflow differs from another.

Two versions are the same if there is nothing to tell. So this leaves out only what a run does not
depend on, such as a move on the canvas that keeps the order. Whether the workflow is active is no
part of a version. Parameters are named without their values, since a value may be a secret.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import structs

from ...audit.changes import changes_in
from ...audit.phrases import clipped, listed
from ...engine.workflow import Connection, Node, NodeName, Workflow

MAX_PARAMETERS = 8
"""So many are named for one node, and the rest are counted."""

_PROPERTIES = {
    "type": "its type",
    "version": "its type's version",
    "credentials": "its credentials",
    "on_error": "what it does on an error",
    "retry": "its retries",
    "always_output_data": "Always Output Data",
    "execute_once": "Execute Once",
    "webhook_id": "its webhook's id",
    "id": "its id",
}


def changes_between(old: Workflow, new: Workflow) -> list[str]:
    """A sentence for each change."""
    renames = renames_between(old, new)
    old = _renamed(old, renames)
    return [
        *([f"renamed the workflow from {old.name!r} to {new.name!r}"] * (old.name != new.name)),
        *(f"renamed node {before!r} to {after!r}" for before, after in renames.items()),
        *_of_nodes(old, new),
        *_of_connections(old, new),
        *_of_order(old, new),
        *_of_settings(old.settings, new.settings),
    ]


def renames_between(old: Workflow, new: Workflow) -> dict[NodeName, NodeName]:
    """A node keeps its id when it is renamed. One without an id is known by what it does."""
    fresh = {_identity(node): name for name, node in new.nodes.items() if name not in old.nodes}
    gone = (node for name, node in old.nodes.items() if name not in new.nodes)
    return {node.name: fresh.pop(key) for node in gone if (key := _identity(node)) in fresh}


def _identity(node: Node) -> str | bytes:
    return node.id or msgspec.json.encode([node.type, node.parameters], order="sorted")


def _renamed(workflow: Workflow, renames: Mapping[NodeName, NodeName]) -> Workflow:
    def now(name: NodeName) -> NodeName:
        return renames.get(name, name)

    nodes = {now(name): node for name, node in workflow.nodes.items()}
    connections = tuple(
        structs.replace(each, source=now(each.source), target=now(each.target))
        for each in workflow.connections
    )
    return structs.replace(workflow, nodes=nodes, connections=connections)


def _of_nodes(old: Workflow, new: Workflow) -> Iterator[str]:
    yield from (f"removed node {name!r}" for name in old.nodes if name not in new.nodes)
    for name, node in new.nodes.items():
        if (before := old.nodes.get(name)) is None:
            yield f"added node {name!r} ({node.type.rpartition('.')[2]})"
            continue
        if before.disabled != node.disabled:
            yield f"{'disabled' if node.disabled else 'enabled'} node {name!r}"
        changed = changes_in("", before.parameters, node.parameters)
        parts = [clipped(each.path.removeprefix("."), 200) for each in changed]
        if len(parts) > MAX_PARAMETERS:
            parts[MAX_PARAMETERS:] = [f"{len(parts) - MAX_PARAMETERS:,} more"]
        parts += [
            words
            for field, words in _PROPERTIES.items()
            if getattr(before, field) != getattr(node, field)
        ]
        if parts:
            yield f"changed node {name!r}: {listed(parts)}"


def _of_connections(old: Workflow, new: Workflow) -> Iterator[str]:
    """Those of a node that was removed go without saying."""
    for each in _without(old.connections, new.connections):
        if each.source in new.nodes and each.target in new.nodes:
            yield f"disconnected {_ends(old, each, 'from')}"
    for each in _without(new.connections, old.connections):
        yield f"connected {_ends(new, each, 'to')}"


def _without(these: tuple[Connection, ...], those: tuple[Connection, ...]) -> list[Connection]:
    """A connection that is there twice runs its target twice."""
    return list((Counter(these) - Counter(those)).elements())


def _ends(workflow: Workflow, each: Connection, word: str) -> str:
    source, target = repr(each.source), repr(each.target)
    if each.kind != "main":
        return f"{source} {word} {target} as its {each.kind.removeprefix('ai_')}"
    if each.output or workflow.nodes[each.source].ports.outputs > 1:
        source = f"output {each.output + 1} of {source}"
    if each.input or workflow.nodes[each.target].ports.inputs > 1:
        target = f"input {each.input + 1} of {target}"
    return f"{source} {word} {target}"


def _of_order(old: Workflow, new: Workflow) -> Iterator[str]:
    """Among what both versions have. Another execution order is told with the settings."""
    for name in (name for name in new.nodes if name in old.nodes):
        branches = _reordered(_branches(old, name), _branches(new, name))
        if branches and old.order == new.order:
            yield f"changed the order after {name!r}: now {branches}"
        for kind in dict.fromkeys(c.kind for c in new.attachments.get(name, ())):
            if attached := _reordered(old.sub_nodes(name, kind), new.sub_nodes(name, kind)):
                yield f"changed the order of what is attached to {name!r}: now {attached}"


def _branches(workflow: Workflow, node: NodeName) -> list[NodeName]:
    """In the order in which they run."""
    if workflow.order == "v0":
        return workflow.children(node)
    return [each.target for each in reversed(workflow.outgoing_from_bottom_right[node])]


def _reordered(old: list[NodeName], new: list[NodeName]) -> str | None:
    shared = {*old} & {*new}
    before, after = ([*dict.fromkeys(n for n in names if n in shared)] for names in (old, new))
    return None if before == after else ", then ".join(map(repr, after))


def _of_settings(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    def shown(value: object) -> str:
        return clipped(msgspec.json.encode(value, order="sorted").decode(), 200)

    for name in old | new:
        before, after = old.get(name), new.get(name)
        if before is None and after is not None:
            yield f"added the setting {name}: {shown(after)}"
        elif after is None and before is not None:
            yield f"removed the setting {name}, which was {shown(before)}"
        elif before != after:
            yield f"changed the setting {name} from {shown(before)} to {shown(after)}"
