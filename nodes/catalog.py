"""Finds the class for a node's type. Modules are imported on first need, to start quickly."""

from functools import cache
from pkgutil import resolve_name

from ..engine.workflow import Node
from . import ai, code, data, files, flow, http, triggers, web
from .errors import UnsupportedError
from .node_type import NodeType

CLASSES: dict[str, list[str]] = {
    kind: [f"{family.__name__}.{name}" for name in names]
    for family in (triggers, flow, code, data, files, http, web, ai)
    for kind, names in family.TYPES.items()
}


@cache
def classes_of(kind: str) -> list[type[NodeType]]:
    return [resolve_name(name) for name in CLASSES[kind]]


def class_for(node: Node) -> type[NodeType]:
    if node.type not in CLASSES:
        raise UnsupportedError(f"the node type {node.type} is not supported")
    for candidate in classes_of(node.type):
        if node.version in candidate.versions:
            return candidate
    raise UnsupportedError(f"version {node.version:g} of {node.type} is not supported")
