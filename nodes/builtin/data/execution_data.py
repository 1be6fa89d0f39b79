from typing import Annotated, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.labels import save_label
from ...sdk.node_type import EXECUTION_DATA, NodeType
from ...sdk.parameters import Fields, Inside, Parameters
from ...sdk.values import Value, is_truthy, to_text


class Label(Fields, frozen=True):
    key: Value = ""
    value: Value = ""


class Settings(Fields, frozen=True):
    operation: Literal["save"] = "save"
    data_to_save: Annotated[list[Label], Inside("values")] = []


class ExecutionData(NodeType):
    """Labels the run with keys and values, and passes its items on.

    A run has ten labels at most. Keys are cut to 50 characters, and values to 512. A label that
    cannot be saved does not fail the node: the task's console says why.
    """

    title = "Execution Data"
    versions = (1, 1.1)
    changes_state = (EXECUTION_DATA,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._settings = Parameters(Settings, node.parameters)

    async def run(self, context: Context) -> Outputs:
        labels = context.labels = context.run.labels()
        unsaved: dict[str, str] = {}

        async def save(index: int, item: Item, settings: Settings) -> list[Item]:
            for label in settings.data_to_save:
                key = to_text(label.key)
                value = label.value if is_truthy(label.value) or self.node.version < 1.1 else ""
                if obstacle := save_label(labels, key, value, context.host.secrets):
                    unsaved[obstacle] = key
            return [item]

        items = await each_item(context, self._settings, save)
        context.console += [f"Did not save {key!r}: {why}" for why, key in unsaved.items()]
        return [items]
