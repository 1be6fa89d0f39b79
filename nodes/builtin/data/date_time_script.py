"""Hands every item's parameters to `date_time.js` at once, for both versions of Date & Time."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import structs

from ...sandbox import call_trusted_for_each
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item, error_item
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import JsonObject, Moment, Value, to_json

F = TypeVar("F", bound=Fields)
TimeUnit = Literal[
    "years", "quarters", "months", "weeks", "days", "hours", "minutes", "seconds", "milliseconds"
]

_SCRIPT = Path(__file__).with_name("date_time.js")


async def convert_dates(
    context: Context,
    function: str,
    operation: str,
    parameters: Parameters[F],
    make: Callable[[Item, F, Value], Sequence[Item]],
    failed: Callable[[int, Item, NodeError], Item] = error_item,
) -> list[Item]:
    """What `make` makes of each item and the script's answer for it."""

    async def evaluated(_: int, __: Item, fields: F) -> Sequence[F | NodeError]:
        return [fields]

    rows = await each_item(context, parameters, evaluated, lambda _, __, error: error)
    calls = {
        index: (operation, _arguments(row), context.run.timezone)
        for index, row in enumerate(rows)
        if not isinstance(row, NodeError)
    }
    answers = await call_trusted_for_each(context, _SCRIPT, function, calls)

    async def answered(index: int, item: Item, _: Fields) -> Sequence[Item]:
        if isinstance(fields := rows[index], NodeError):
            raise fields
        if isinstance(answer := answers[index], NodeError):
            raise answer
        return make(item, fields, answer)

    return await each_item(context, NO_PARAMETERS, answered, failed)


def _arguments(fields: Fields) -> JsonObject:
    """A field that may hold any value is a date, and is wrapped so that its kind survives JSON."""
    arguments: JsonObject = {}
    for field in _fields_of(type(fields)):
        value = getattr(fields, field.name)
        if isinstance(value, Fields):
            value = _arguments(value)
        elif isinstance(value, Moment):
            value = {"value": value.iso, "kind": value.kind, "zone": value.zone}
        elif field.type is Any:
            value = to_json({"value": value})
        arguments[field.encode_name] = value
    return arguments


_fields_of = cache(structs.fields)
