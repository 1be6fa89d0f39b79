"""Execute Workflow."""

from collections.abc import Iterable, Sequence
from typing import Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item, fail_node
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.values import Value, is_object
from ..files.contents import failed_as_one
from .callees import PARAMETERS, Source, find_callee, needs_of
from .workflow_inputs import WorkflowInputs


class _Kind(Fields, frozen=True):
    source: Source = "database"
    mode: Literal["once", "each"] = "once"


class _Options(Options, frozen=True):
    wait_for_sub_workflow: bool = True


class _Call(Fields, frozen=True):
    callee: Value = ""
    options: _Options = _Options()


class ExecuteWorkflow(NodeType):
    """Runs another workflow, once for all items or once for each, and gives its last node's items.

    The other workflow is a deployed one, or is read from a parameter, a file or a URL. Each call
    is a run of its own. For a file, the operator must allow the folder with `--allow-files`.
    """

    title = "Execute Workflow"
    versions = (1, 1.1, 1.2, 1.3, 1.4)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        self._kind = Parameters(_Kind, raw).fixed()
        self.required_fields = (PARAMETERS[self._kind.source],)
        self._callee = raw.get(PARAMETERS[self._kind.source])
        if self._kind.source == "database" and is_object(self._callee):
            self._callee = self._callee.get("value")
        self._call = Parameters(_Call, {"callee": self._callee, "options": raw.get("options")})
        has_mapping = node.version >= 1.2 and self._kind.source == "database"
        mapping = raw.get("workflowInputs")
        mapping = mapping if has_mapping and is_object(mapping) else {}
        # From version 1.4 on, an input of the type string is always text, whatever the file says.
        always = {"convertFieldsToString": True} if node.version >= 1.4 else {}
        self._mapping = Parameters(WorkflowInputs, mapping | always)

    def needs(self) -> Iterable[Need]:
        yield from super().needs()
        yield from needs_of(self._kind.source, self._callee)

    async def run(self, context: Context) -> Outputs:
        items = await self._mapped(context)
        if self._kind.mode == "each":
            return await self._for_each(context, items)
        try:
            return await self._execute(context, 0, await self._call.for_item(context), items)
        except NodeError as error:
            return [[failed_as_one(context, error)]]

    async def _for_each(self, context: Context, items: Sequence[Item]) -> Outputs:
        async def execute(index: int, _: Item, call: _Call) -> list[tuple[int, Item]]:
            outputs = await self._execute(context, index, call, [items[index]])
            return [
                (output, Item(each.json, index, each.binary))
                for output, returned in enumerate(outputs)
                for each in returned
            ]

        def failed(index: int, _: Item, error: NodeError) -> tuple[int, Item]:
            return 0, Item({"error": error.message}, index)

        outputs: list[list[Item]] = [[]]
        for output, item in await each_item(context, self._call, execute, failed):
            outputs.extend([] for _ in range(len(outputs), output + 1))
            outputs[output].append(item)
        return outputs

    async def _execute(
        self, context: Context, index: int, call: _Call, items: Sequence[Item]
    ) -> Outputs:
        callee = await find_callee(context, index, self._kind.source, call.callee)
        wait = call.options.wait_for_sub_workflow
        outputs = await context.host.step.call_workflow(index, callee, items, wait=wait)
        return (outputs or [[]]) if wait else [items]

    async def _mapped(self, context: Context) -> list[Item]:
        """As in n8n, a value of the wrong type fails the node before any item is sent."""

        async def map_inputs(index: int, item: Item, mapping: WorkflowInputs) -> list[Item]:
            return [Item(mapping.added_to(item.json), index, item.binary)]

        return await each_item(context, self._mapping, map_inputs, fail_node)
