"""Finds the class for a node's type.

The catalog knows each class only by its name, and imports it on first need. So stepfold starts
quickly, and a node that uses other nodes, as an agent does, can look them up here.
"""

from functools import cache
from pkgutil import resolve_name

from ..engine.workflow import Node
from . import ai, http
from .builtin import code, data, evaluation, files, flow, functions, tables, triggers, web
from .sdk.errors import UnsupportedError
from .sdk.node_type import NodeType

ENTRY_POINTS = "stepfold.nodes"
"""The group in which a package names its classes, each after the node type that it is for."""

TOOL_SUFFIX = "Tool"
"""Added to the type of any node, it makes that a tool for an agent."""
REVIEW_SUFFIX = "HitlTool"
"""Added to the type of a node that can send and wait, it makes that a review of tools' calls."""

CLASSES: dict[str, list[str]] = {
    kind: [f"{family.__name__}.{name}" for name in names]
    for family in (triggers, flow, code, data, files, http, web, functions, tables, evaluation, ai)
    for kind, names in family.TYPES.items()
}


@cache
def added_classes() -> dict[str, list[str]]:
    """Those of installed packages. Finding them is slow, so built-in types are looked up first."""
    from importlib.metadata import entry_points

    added: dict[str, list[str]] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        added.setdefault(entry.name, []).append(entry.value)
    return added


@cache
def classes_of(kind: str) -> list[type[NodeType]]:
    if kind in CLASSES:
        return [resolve_name(name) for name in CLASSES[kind]]
    return [_added_class(name) for name in added_classes()[kind]]


def _added_class(name: str) -> type[NodeType]:
    try:
        found = resolve_name(name)
    except Exception as error:
        raise UnsupportedError(f"{name} cannot be loaded: {error!r}") from error
    is_complete = hasattr(found, "title") and hasattr(found, "versions")
    if not (is_complete and isinstance(found, type) and issubclass(found, NodeType)):
        raise UnsupportedError(f"{name} is not a NodeType with a title and versions")
    return found


def class_for(node: Node) -> type[NodeType]:
    if node.type in CLASSES or node.type in added_classes():
        if not _is_left_to_n8n(node):
            return _native_class(node)
    elif node.type.endswith(TOOL_SUFFIX) and not _is_hosted_type(node.type):
        name = ai.REVIEW if node.type.endswith(REVIEW_SUFFIX) else ai.NODE_AS_TOOL
        return resolve_name(f"{ai.__name__}.{name}")
    from .hosted.catalog import class_for as hosted_class_for

    return hosted_class_for(node)


def _native_class(node: Node) -> type[NodeType]:
    for candidate in classes_of(node.type):
        if node.version in candidate.versions:
            return candidate
    raise UnsupportedError(f"version {node.version:g} of {node.type} is not supported")


def _is_left_to_n8n(node: Node) -> bool:
    """The type is native, but for this rare form of it."""
    match node.type.removeprefix(ai.PREFIX):
        case "agent" if node.version < 2:
            return node.parameters.get("agent") in ("planAndExecuteAgent", "reActAgent", "sqlAgent")
        case "chainSummarization":
            return node.version == 1
        case "documentDefaultDataLoader":
            return node.parameters.get("loader") == "epubLoader"
        case _:
            return False


def _is_hosted_type(kind: str) -> bool:
    """A package may have a tool whose own name ends like that of a node as a tool."""
    if kind.startswith("n8n-nodes-base."):
        return False
    from .hosted.catalog import has_type

    return has_type(kind)
