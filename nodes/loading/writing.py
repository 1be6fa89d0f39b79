"""Writes a stored workflow in n8n's format. Pinned data and tags were never stored."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from ...engine.workflow import CanvasNotes, Node, NodeName, Retry, Workflow
from ..sdk.values import JsonObject, plain_number
from .workflow_file import STICKY_NOTE, bounded_retry, read_workflow


def document_of(workflow: Workflow) -> JsonObject:
    """`read_workflow` makes the same version of it again."""
    tools = {each.source for each in workflow.connections if each.kind == "ai_tool"}
    return {
        "id": workflow.id,
        "name": workflow.name,
        "nodes": [
            described_node(each, is_tool=each.name in tools) for each in workflow.nodes.values()
        ],
        "connections": _connections(workflow),
        "settings": workflow.settings,
    }


def file_of(workflow: Workflow, notes: CanvasNotes = ()) -> JsonObject:
    """With its notes, and whether it is active, so that it can take the place of its own file."""
    document = document_of(workflow)
    sticky = [each for each in notes if each.get("type") == STICKY_NOTE]
    of_nodes = {each["name"]: each for each in notes if "type" not in each}
    nodes = [node | of_nodes.get(node["name"], {}) for node in document["nodes"]]
    return document | {"nodes": [*nodes, *sticky], "active": workflow.active}


def with_parameters(workflow: Workflow, parameters: Mapping[NodeName, JsonObject]) -> Workflow:
    """Those nodes get those in place of their own. It is read again, as ports depend on them."""
    nodes = {
        name: structs.replace(workflow.node_named(name), parameters=given)
        for name, given in parameters.items()
    }
    changed = structs.replace(workflow, nodes=workflow.nodes | nodes)
    return read_workflow(file_of(changed), workflow.id).workflow


def described_node(node: Node, *, is_tool: bool = False) -> JsonObject:
    credentials = {
        kind: {"id": each.id, "name": each.name} for kind, each in node.credentials.items()
    }
    optional = {
        "id": node.id,
        "webhookId": node.webhook_id,
        "credentials": credentials,
        "disabled": node.disabled,
        "alwaysOutputData": node.always_output_data,
        "executeOnce": node.execute_once,
        # A tool that says nothing goes on after an error, and any other node stops.
        "onError": (is_tool or node.continues_on_error) and node.on_error,
    }
    return {
        "name": node.name,
        "type": node.type,
        "typeVersion": plain_number(node.version),
        "position": [plain_number(each) for each in node.position],
        "parameters": node.parameters,
        **{name: value for name, value in optional.items() if value},
        **(_retry(node.retry) if node.retry else {}),
    }


def _retry(retry: Retry) -> JsonObject:
    theirs: JsonObject = {
        "retryOnFail": True,
        "maxTries": retry.tries,
        "waitBetweenTries": retry.pause_ms,
    }
    if retry == bounded_retry(retry.tries, retry.pause_ms):
        return theirs
    names = ("tries", "pauseMs", "backoff", "maxPauseMs", "jitter")
    return theirs | {"retry": dict(zip(names, structs.astuple(retry), strict=True))}


def _connections(workflow: Workflow) -> JsonObject:
    by_source: dict[str, dict[str, list[list[Any]]]] = {}
    for each in workflow.connections:
        outputs = by_source.setdefault(each.source, {}).setdefault(each.kind, [])
        outputs.extend([] for _ in range(len(outputs), each.output + 1))
        outputs[each.output].append({"node": each.target, "type": each.kind, "index": each.input})
    return by_source
