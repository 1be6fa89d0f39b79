"""Files keep the values of parameters that the editor no longer shows. Those count for nothing."""

from collections.abc import Mapping

from msgspec import structs

from ..sdk.parameters import Fields
from ..sdk.values import JsonObject, Value, is_object

Conditions = Mapping[str, tuple[Value, ...]]
"""The values that other parameters must have."""

Rules = Mapping[str, list[Conditions]]
"""For each parameter that is not always shown, the cases in which it is."""


def is_expression(value: Value) -> bool:
    return isinstance(value, str) and value.startswith("=")


def shown(raw: Value, shape: type[Fields], rules: Rules) -> JsonObject:
    """The parameters whose conditions hold, or may hold once an expression is evaluated."""
    given = raw if is_object(raw) else {}
    values = {field.encode_name: field.default for field in structs.fields(shape)} | given

    def holds(conditions: Conditions) -> bool:
        return all(
            values[name] in allowed or is_expression(values[name])
            for name, allowed in conditions.items()
        )

    return {name: value for name, value in given.items() if any(map(holds, rules.get(name, [{}])))}
