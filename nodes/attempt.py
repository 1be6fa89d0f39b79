"""Runs a node once, and applies the settings that every node has to what it returns."""

from functools import partial

from msgspec import Struct

from ..engine.events import Handling
from .program import Program
from .sdk.context import Context
from .sdk.errors import NodeError
from .sdk.items import Item, Link, Outputs
from .sdk.node_type import NodeType
from .sdk.threads import MANY_ITEMS, in_thread, in_thread_if, on_own_loop
from .sdk.unfilled import require_filled
from .sdk.values import JsonObject, Value, is_array, is_object, is_truthy

_ERROR_KEYS = frozenset(("error", "message", "details"))


class Result(Struct):
    outputs: list[list[Item]] | None
    errors: list[tuple[int, Value]] = []
    """For a node that retries: each returned error, after the input item that it came from."""


async def run_node(program: Program, context: Context, handling: Handling) -> Result:
    if handling != "run":
        returned = await in_thread_if(context.is_large, _without_running, context, handling)
    elif context.is_large:
        returned = await _run_large(program.behaviour(context.node.name), context)
    else:
        returned = await _run(program.behaviour(context.node.name), context)
    if returned and sum(map(len, returned)) > MANY_ITEMS:
        return await in_thread(_finished, context, handling, returned)
    return _finished(context, handling, returned)


def _finished(context: Context, handling: Handling, returned: Outputs | None) -> Result:
    node = context.node
    result = Result(None if returned is None else [list(items) for items in returned])
    if result.outputs is not None:
        if node.retry and handling == "run":
            result.errors = _errors_in(context, result.outputs)
        if node.on_error == "continueErrorOutput" and handling != "pinned":
            _divert_errors(context, result.outputs)
        _pair(context, result.outputs)
        for items in result.outputs:
            for item in items:
                if item.error is not None:
                    item.json, item.error = {"error": item.error}, None

    if node.always_output_data and not (result.outputs and result.outputs[0]):
        result.outputs = [[_stand_in(context)], *(result.outputs or [])[1:]]
    return result


def _without_running(context: Context, handling: Handling) -> Outputs | None:
    match handling:
        case "disabled":
            return [context.copy_of(context.fed[0])]
        case "pinned":
            batch = context.run.pinned(context.node.name)
            pinned = context.run.payloads.items(batch) if batch else ()
            return [[Item(item.json, item.paired, item.binary) for item in pinned]]
        case _:  # it has no input, or is reused, and the rules record a reused task themselves
            return None


async def _run_large(behaviour: NodeType, context: Context) -> Outputs | None:
    if behaviour.only_computes:
        return await on_own_loop(partial(_run, behaviour, context))
    if behaviour.needs_items:
        await in_thread(context.peek, 0)
    return await _run(behaviour, context)


async def _run(behaviour: NodeType, context: Context) -> Outputs | None:
    """Nodes take an item's json for an object. If one trips over another value, that is named."""
    require_filled(behaviour.node.parameters, behaviour.required_fields)
    try:
        return await behaviour.run(context)
    except (AttributeError, TypeError, ValueError):
        for fed in context.fed:
            for index, item in enumerate(context.run.payloads.items(fed.items)):
                if not is_object(item.json):
                    raise NodeError(
                        "This node needs items that are objects, and was given another value",
                        description="Put the value in a field first, with Edit Fields or Code.",
                        item_index=index,
                    ) from None
        raise


def _errors_in(context: Context, outputs: list[list[Item]]) -> list[tuple[int, Value]]:
    errors: list[tuple[int, Value]] = []
    for items in outputs:
        for position, item in enumerate(items):
            error = item.error or _telling(context, item).get("error")
            if error:  # many services send an empty or false one with every success
                errors.append((item.links[0].item if item.links else position, error))
    return errors


def _fields(item: Item) -> JsonObject:
    """JavaScript's `{...item.json}`."""
    if is_array(item.json) or isinstance(item.json, str):
        return {str(index): each for index, each in enumerate(item.json)}
    return item.json if is_object(item.json) else {}


def _telling(context: Context, item: Item) -> JsonObject:
    """The fields that may say that the item has failed."""
    return {} if context.marks_failed_items else _fields(item)


def _is_error(context: Context, item: Item) -> bool:
    fields = _telling(context, item)
    looks_like_one = is_truthy(fields.get("error")) and fields.keys() <= _ERROR_KEYS
    return item.error is not None or looks_like_one


def _divert_errors(context: Context, outputs: list[list[Item]]) -> None:
    """Moves failed items to the error output, with the fields of the items they came from."""
    error_output = context.node.ports.outputs
    outputs.extend([] for _ in range(len(outputs), error_output + 1))
    regular = (item for items in outputs[:error_output] for item in items)
    failed = [item for item in regular if _is_error(context, item)]
    for index in range(error_output):
        outputs[index] = [item for item in outputs[index] if not _is_error(context, item)]

    inputs = [context.run.payloads.items(fed.items) for fed in context.fed] if failed else []
    for item in failed:
        if item.links and item.links[0].input < len(inputs):
            link = item.links[0]
            originals = inputs[link.input]
            if link.source is None and link.item < len(originals):
                item.json = _fields(originals[link.item]) | _fields(item)
    outputs[error_output] = failed


def _pair(context: Context, outputs: list[list[Item]]) -> None:
    """Gives items without lineage the obvious one, where there is one."""
    if len(context.fed) != 1:
        return
    given = context.fed[0].items.count
    made = len(outputs[0]) if len(outputs) == 1 else None
    one_to_one = made == given
    if one_to_one or given == 1 or (made == 1 and given > 1):
        for items in outputs:
            for position, item in enumerate(items):
                if item.paired is None:
                    item.paired = position if one_to_one else 0


def _stand_in(context: Context) -> Item:
    """Always Output Data's empty item, which descends from every input item."""
    links = [
        Link(position, index)
        for index, fed in enumerate(context.fed)
        for position in range(fed.items.count)
    ]
    return Item({}, links)
