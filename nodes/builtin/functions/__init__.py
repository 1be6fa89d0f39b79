"""Nodes that call the application's Python functions, and those that the builder puts between.

A Python workflow carries one value, as the JSON of one item. One that is written as `async def` is
a single node, whose code is in `body/`.
"""

from typing import Any

from ....engine.events import RequestKind
from ....engine.workflow import Node, Workflow

FUNCTION = "stepfold.function"
CONDITION = "stepfold.condition"
CAUGHT = "stepfold.caught"
FOR_EACH = "stepfold.forEach"
JOIN = "stepfold.join"
SIGNAL = "stepfold.signal"
TO_ITEMS = "stepfold.toItems"
FROM_ITEMS = "stepfold.fromItems"
BODY = "stepfold.body"
SIDE_BY_SIDE = "stepfold.sideBySide"
SCHEDULE = "stepfold.scheduleTrigger"

TYPES: dict[str, list[str]] = {
    FUNCTION: ["calling:CallFunction"],
    CONDITION: ["calling:Condition"],
    CAUGHT: ["control:Caught"],
    FOR_EACH: ["control:ForEach"],
    JOIN: ["control:Join"],
    SIGNAL: ["control:Signal"],
    TO_ITEMS: ["control:ToItems"],
    FROM_ITEMS: ["control:FromItems"],
    BODY: ["body.node:RunBody"],
    SIDE_BY_SIDE: ["body.side_by_side:SideBySide"],
    SCHEDULE: ["schedule:Schedule"],
}

BODIES = (BODY, SIDE_BY_SIDE)
"""The types whose nodes request steps."""
REQUESTED: dict[RequestKind, str] = {
    "function": FUNCTION,
    "child": "stepfold.child",
    "sleep": "stepfold.sleep",
    "signal": SIGNAL,
}
"""The types under which readers see those steps."""

START, SCHEDULE_NODE, END = "Start", "Schedule", "End"
REPORT = "report"
"""The label under which a run has the JSON of its last report."""


def needed(function: str) -> str:
    """How a held run's log names a function that its process lacks."""
    return f"the function {function}"


def needed_workflow(name: str) -> str:
    return f"the workflow {name}"


def is_built(workflow: Workflow) -> bool:
    """Whether the Python library has made it, and nobody has drawn it."""
    start, end = workflow.nodes.get(START), workflow.nodes.get(END)
    has_ends = start and end and (start.type, end.type) == _ENDS
    return bool(has_ends) and not any(node.id for node in workflow.nodes.values())


def signals_of(node: Node) -> list[str]:
    """Those that it is known to wait for."""
    if node.type == SIGNAL and "signal" in node.parameters:
        return [node.parameters["signal"]]
    return node.parameters.get("signals", []) if node.type == SIDE_BY_SIDE else []


def schemas_of(node: Node, signal: str) -> list[dict[str, Any]]:
    """Of the data of each of its waits for that signal. One that is not known takes anything."""
    pairs = zip(signals_of(node), node.parameters.get("schemas", ()), strict=False)
    return [schema for name, schema in pairs if name == signal] or [{}]


_ENDS = ("n8n-nodes-base.manualTrigger", "n8n-nodes-base.noOp")
