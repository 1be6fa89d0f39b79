"""Nodes that call the application's Python functions, and those that the builder puts between.

A workflow from the builder carries one value, as the JSON of one item.
"""

FUNCTION = "stepfold.function"
CONDITION = "stepfold.condition"
CAUGHT = "stepfold.caught"
FOR_EACH = "stepfold.forEach"
JOIN = "stepfold.join"
SIGNAL = "stepfold.signal"
TO_ITEMS = "stepfold.toItems"
FROM_ITEMS = "stepfold.fromItems"

TYPES: dict[str, list[str]] = {
    FUNCTION: ["calling:CallFunction"],
    CONDITION: ["calling:Condition"],
    CAUGHT: ["control:Caught"],
    FOR_EACH: ["control:ForEach"],
    JOIN: ["control:Join"],
    SIGNAL: ["control:Signal"],
    TO_ITEMS: ["control:ToItems"],
    FROM_ITEMS: ["control:FromItems"],
}


def needed(function: str) -> str:
    """How a held run's log names a function that its process lacks."""
    return f"the function {function}"
