from typing import Literal

from msgspec import field

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.values import UNDEFINED, Value
from .date_time_script import TimeUnit, convert_dates

Part = Literal["year", "month", "week", "day", "hour", "minute", "second", "millisecond"]


class DateOptions(Options, frozen=True):
    include_input_fields: bool = False
    timezone: str = ""
    from_format: str = ""
    iso_string: bool = False


class FormatOptions(Options, frozen=True):
    include_input_fields: bool = False
    timezone: bool = False
    from_format: str = ""


class Current(Fields, frozen=True):
    include_time: bool = True
    output_field_name: str = "currentDate"
    options: DateOptions = DateOptions()


class Shift(Fields, frozen=True):
    magnitude: Value = ""
    time_unit: TimeUnit = "days"
    duration: float | None = 0
    output_field_name: str = "newDate"
    options: DateOptions = DateOptions()


class Format(Fields, frozen=True):
    date: Value = ""
    format: str = "MM/dd/yyyy"
    custom_format: str = ""
    output_field_name: str = "formattedDate"
    options: FormatOptions = FormatOptions()


class Round(Fields, frozen=True):
    date: Value = ""
    mode: Literal["roundDown", "roundUp"] = "roundDown"
    to_nearest: Part = "month"
    to: Part = "month"
    output_field_name: str = "roundedDate"
    options: DateOptions = DateOptions()


class Between(Fields, frozen=True):
    start_date: Value = ""
    end_date: Value = ""
    units: list[str] = field(default_factory=lambda: ["day"])
    output_field_name: str = "timeDifference"
    options: DateOptions = DateOptions()


class Extract(Fields, frozen=True):
    date: Value = ""
    part: Part = "month"
    output_field_name: str = "datePart"
    options: DateOptions = DateOptions()


Operation = Current | Shift | Format | Round | Between | Extract

_OPERATIONS: dict[str, type[Operation]] = {
    "getCurrentDate": Current,
    "addToDate": Shift,
    "subtractFromDate": Shift,
    "formatDate": Format,
    "roundDate": Round,
    "getTimeBetweenDates": Between,
    "extractDate": Extract,
}


class DateTime(NodeType):
    """Gives the current date, or shifts, formats, rounds, compares or takes apart a date. Formats
    are Luxon's."""

    title = "Date & Time"
    versions = (2,)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._operation = fixed_choice(node.parameters, "operation", "getCurrentDate", _OPERATIONS)
        self._parameters = Parameters(_OPERATIONS[self._operation], node.parameters)
        if _OPERATIONS[self._operation] is Shift:
            self.required_fields = ("magnitude",)

    async def run(self, context: Context) -> Outputs:
        return [
            await convert_dates(
                context, "convert", self._operation, self._parameters, _with_result, _error_item
            )
        ]


def _with_result(item: Item, operation: Operation, result: Value) -> list[Item]:
    if not operation.options.include_input_fields:
        item = Item({}, item.paired)
    if result is UNDEFINED:
        item.json.pop(operation.output_field_name, None)
    else:
        item.json[operation.output_field_name] = result
    return [item]


def _error_item(_: int, __: Item, error: NodeError) -> Item:
    """Unpaired, as in n8n, so the error output does not add the input's fields to it."""
    return Item({"error": error.message})
