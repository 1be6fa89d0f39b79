from typing import Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.values import UNDEFINED, Value
from .date_time_script import TimeUnit, convert_dates


class DateOptions(Options, frozen=True):
    from_format: str | None = None
    from_timezone: str = ""
    to_timezone: str = ""


class Action(Fields, frozen=True):
    value: Value = ""
    data_property_name: str = "data"
    options: DateOptions = DateOptions()


class Format(Action, frozen=True):
    custom: bool = False
    to_format: str | None = None


class Calculate(Action, frozen=True):
    operation: Literal["add", "subtract"] = "add"
    duration: float | None = 0
    time_unit: TimeUnit = "days"


class DateTimeV1(NodeType):
    """Formats a date, or adds time to it or takes time from it. Formats are Moment's."""

    title = "Date & Time"
    versions = (1,)
    only_computes = True
    required_fields = ("value",)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._action = fixed_choice(node.parameters, "action", "format", ["calculate"])
        shape: type[Action] = Format if self._action == "format" else Calculate
        self._parameters = Parameters[Action](shape, node.parameters)

    async def run(self, context: Context) -> Outputs:
        return [
            await convert_dates(context, "convertV1", self._action, self._parameters, _with_result)
        ]


def _with_result(item: Item, action: Action, result: Value) -> list[Item]:
    """An item that has no date to format is left out."""
    if result is UNDEFINED:
        return []
    item.json[action.data_property_name] = result
    return [item]
