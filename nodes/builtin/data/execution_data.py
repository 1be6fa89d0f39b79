from typing import Annotated, Literal

from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.labels import save_label
from ...sdk.node_type import EXECUTION_DATA
from ...sdk.parameters import Fields, Inside
from ...sdk.values import Value, is_truthy, to_text
from ..configured import Configured


class Label(Fields, frozen=True):
    key: Value = ""
    value: Value = ""


class Settings(Fields, frozen=True):
    operation: Literal["save"] = "save"
    data_to_save: Annotated[list[Label], Inside("values")] = []


class ExecutionData(Configured[Settings]):
    """Labels the run with keys and values, and passes its items on.

    A run has ten labels at most. Keys are cut to 50 characters, and values to 512. A label that
    cannot be saved does not fail the node: the task's console says why.
    """

    title = "Execution Data"
    versions = (1, 1.1)
    changes_state = (EXECUTION_DATA,)
    shape = Settings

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

        items = await each_item(context, self.parameters, save)
        context.console += [f"Did not save {key!r}: {why}" for why, key in unsaved.items()]
        return [items]
