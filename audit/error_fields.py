"""An error with the fields that error workflows written for n8n read."""

import re

from ..engine.data import Millis
from ..engine.workflow import Node, Workflow
from ..nodes.loading.writing import described_node
from ..nodes.sdk.errors import Failure
from ..nodes.sdk.values import JsonObject

_STOP_AND_ERROR = "n8n-nodes-base.stopAndError"
_NODE_FIELDS = ("id", "name", "type", "typeVersion", "position")
_LINE = re.compile(r"\[line (\d+)[^]]*\]$")


def origin_of(failure: Failure, node: Node | None) -> JsonObject:
    """The `name` and any `httpCode` of n8n's error. The details of a `Failure` can hold both."""
    # The details of Stop and Error are the user's own object, whatever its keys are called.
    details = {} if node and node.type == _STOP_AND_ERROR else failure.details or {}
    # For a request that got no reply, n8n gives the cause, such as ECONNREFUSED.
    code = details.get("httpCode") or details.get("status") or details.get("code")
    usual = "NodeOperationError" if node else "WorkflowOperationError"
    name = details.get("name") or ("NodeApiError" if code else usual)
    return {"name": name} | ({"httpCode": str(code)} if code else {})


def error_fields(masked: Failure, workflow: Workflow, node: Node | None, at: Millis) -> JsonObject:
    """`masked` has no secrets, since these fields are often posted to a chat as they are.

    For the same reason the node comes without its parameters, and the stack names places in the
    workflow, and no files of the server.
    """
    fields = origin_of(masked, node)
    line = _LINE.search(masked.message)
    context: JsonObject = {} if masked.item_index is None else {"itemIndex": masked.item_index}
    stack = [f"{fields['name']}: {masked.message}"]
    if node:
        item = "" if masked.item_index is None else f", item {masked.item_index}"
        stack.append(f'node "{node.name}" ({node.type} {node.version:g}){item}')
        described = described_node(node)
        fields["node"] = {name: described.get(name) for name in _NODE_FIELDS}
        if node.type == _STOP_AND_ERROR and masked.details:
            context["metadata"] = masked.details
    stack.append(f'workflow "{workflow.name}" ({workflow.id})')
    return fields | {
        "message": masked.message,
        "description": masked.description,
        "messages": [text for text in (masked.message, masked.description) if text],
        "stack": "\n    at ".join(stack),
        "timestamp": at,
        "level": "warning",
        "functionality": "regular",
        "context": context,
        **({"lineNumber": int(line[1])} if line else {}),
    }
