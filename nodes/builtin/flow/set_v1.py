import math

from ...sdk.context import Context
from ...sdk.each_item import each_item, fail_node
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Options
from ...sdk.paths import remove_field, set_field
from ...sdk.values import UNDEFINED, Value, to_json, to_number, to_text
from ..configured import Configured


class Flag(Fields, frozen=True):
    name: Value = "propertyName"
    value: bool = False


class Number(Fields, frozen=True):
    name: Value = "propertyName"
    value: Value = 0


class Text(Fields, frozen=True):
    name: Value = "propertyName"
    value: Value = ""


class Values(Fields, frozen=True):
    boolean: list[Flag] = []
    number: list[Number] = []
    string: list[Text] = []


class SetOptions(Options, frozen=True):
    dot_notation: bool = True


class Settings(Fields, frozen=True):
    keep_only_set: bool = False
    values: Values = Values()
    options: SetOptions = SetOptions()


class SetV1(Configured[Settings]):
    """Sets booleans, then numbers, then strings on each item.

    The other fields and the files stay, unless Keep Only Set is on. Names such as `a.b` make
    nested fields, unless dot notation is off. Version 2 turns numeric text into a number.
    """

    title = "Set"
    versions = (1, 2)
    only_computes = True
    shape = Settings

    async def run(self, context: Context) -> Outputs:
        return [await each_item(context, self.parameters, self._set, fail_node)]

    async def _set(self, index: int, item: Item, settings: Settings) -> list[Item]:
        if settings.keep_only_set:
            item = Item({}, index)
        values, dotted = settings.values, settings.options.dot_notation
        for field in (*values.boolean, *values.number, *values.string):
            name, value = to_text(field.name), field.value
            if isinstance(field, Number) and isinstance(value, str) and self.node.version >= 2:
                value = value if math.isnan(number := to_number(value)) else number
            set_field(item.json, name, to_json(value), dotted)
            if value is UNDEFINED:
                remove_field(item.json, name, dotted)
        return [item]
