"""The triggers at which one run starts another."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ....engine.workflow import Node
from ...sdk.errors import UnsupportedError
from ...sdk.items import Item
from ...sdk.json_input import json_or
from ...sdk.parameters import Fields, Inside, Parameters, Verbatim
from ...sdk.values import is_object
from .trigger import Trigger

_DEFAULT_EXAMPLE = '{"aField": "", "aNumber": 0, "thisFieldAcceptsAnyType": null, "anArray": []}'


class _Input(Fields, frozen=True):
    name: Verbatim = ""


class _Parameters(Fields, frozen=True):
    input_source: Literal["workflowInputs", "jsonExample", "passthrough"] = "workflowInputs"
    json_example: Verbatim = _DEFAULT_EXAMPLE
    workflow_inputs: Annotated[list[_Input], Inside("values")] = []
    return_output: Literal["allRuns", "lastRunOnly"] = "lastRunOnly"


class ExecuteWorkflowTrigger(Trigger):
    """Starts a run when Execute Workflow calls, with all of the caller's fields or those listed."""

    title = "Execute Workflow Trigger"
    versions = (1, 1.1, 1.2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        parameters = Parameters(_Parameters, node.parameters).fixed()
        self._fields = _declared_fields(parameters) if node.version >= 1.1 else None
        self.returns_all_runs = node.version >= 1.2 or parameters.return_output == "allRuns"
        """The caller gets the items of every run of the last node, and not only of its last."""

    def accept(self, items: Sequence[Item]) -> Sequence[Item]:
        """The caller's items, with the declared fields and no others."""
        if (fields := self._fields) is None:
            return items
        given = (each.json if is_object(each.json) else {} for each in items)
        return [
            Item({name: json.get(name) for name in fields}, None, item.binary)
            for item, json in zip(items, given, strict=True)
        ]


def _declared_fields(parameters: _Parameters) -> list[str] | None:
    match parameters.input_source:
        case "passthrough":
            return None
        case "workflowInputs":
            return [str(each.name) for each in parameters.workflow_inputs]
        case "jsonExample":
            example = json_or(str(parameters.json_example))
            if not is_object(example):
                raise UnsupportedError("the JSON example is not a JSON object")
            return list(example)


class ErrorTrigger(Trigger):
    """Starts a run when a run of this workflow, or of one that names it, has failed."""

    title = "Error Trigger"
    versions = (1,)
