"""Checks what code returned, and makes items of it."""

from collections.abc import Callable, Iterable

from msgspec import ValidationError, convert

from ....engine.data import Source
from ...sdk.attachments import ReturnedFile, decode_base64
from ...sdk.context import Context
from ...sdk.errors import Failure, NodeError
from ...sdk.host import Payloads
from ...sdk.items import File, Item, Link
from ...sdk.values import (
    JsonObject,
    Value,
    is_array,
    is_number,
    is_object,
    is_truthy,
    to_number,
    to_text,
)
from .user_code import CodeOutcome

ITEM_KEYS = frozenset(("json", "binary", "pairedItem", "error", "index"))


class _ReturnedFile(ReturnedFile, frozen=True):
    data: str | None = None


def items_of(context: Context, outcomes: Iterable[CodeOutcome], each_item: bool) -> list[Item]:
    """From the calls of a Code node: one for each item, or one for all."""
    payloads = context.run.payloads
    items: list[Item] = []
    for index, outcome in enumerate(outcomes):
        if outcome.error:
            items.append(failed_item(context, outcome.error, index if each_item else None))
        elif outcome.value is None:
            continue
        elif each_item:
            items.append(item_from(outcome.value | {"pairedItem": index}, payloads, index))
        else:
            items += items_from(outcome.value, payloads)
    return items


def items_from(returned: Value, payloads: Payloads, *, strict: bool = True) -> list[Item]:
    """From a list of items or of plain objects, or from one of either.

    When strict, an item may have no other keys than an item's.
    """
    if is_object(returned):
        returned = [returned if is_truthy(returned.get("json")) else {"json": returned}]
        strict = False
    shapes = _shapes(returned) if is_array(returned) else {None}
    if None in shapes:
        raise NodeError(
            "The code must return a list of objects", description="Each becomes an output item"
        )
    keys = [frozenset(shape or ()) for shape in shapes]
    if (
        strict
        and not all(map(ITEM_KEYS.isdisjoint, keys))
        and not all(map(ITEM_KEYS.issuperset, keys))
    ):
        raise next(
            _mixed_keys(each, index)
            for index, each in enumerate(returned)
            if not ITEM_KEYS.issuperset(each)
        )
    wrap = _wrapper(keys)
    items: list[Item] = []
    for index, each in enumerate(returned):
        items.append(item_from(wrap(each) if wrap else each, payloads, index))
        returned[index] = None  # freed one by one, which lets other threads run
    return items


def _shapes(returned: list[Value]) -> set[tuple[str, ...] | None]:
    """The keys that its objects have, of which there are seldom many kinds. None is no object."""
    return {tuple(each) if is_object(each) else None for each in returned}


def item_from(returned: JsonObject, payloads: Payloads, index: int) -> Item:
    if not is_object(json := returned.get("json")):
        raise _no_object("json", index)
    item = Item(json)
    if len(returned) == 1:
        return item
    if "pairedItem" in returned:
        item.paired = _paired(returned["pairedItem"])
    if not is_object(binary := returned.get("binary", {})):
        raise _no_object("binary", index)
    if binary:
        item.binary = {field: _file(field, file, payloads) for field, file in binary.items()}
    if (error := returned.get("error")) is not None and is_truthy(error):
        item.error = to_text(error.get("message", "Unknown error") if is_object(error) else error)
    return item


def _no_object(key: str, index: int) -> NodeError:
    return NodeError(f'The "{key}" of a returned item must be an object', item_index=index)


def _mixed_keys(returned: JsonObject, index: int) -> NodeError:
    stray = next(key for key in returned if key not in ITEM_KEYS)
    return NodeError(
        f'A returned item has the key "{stray}" outside its "json"',
        description=f"Once any object has one of the keys {', '.join(sorted(ITEM_KEYS))},"
        " all are taken for items. Return [{ json: { ... } }]",
        item_index=index,
    )


def _wrapper(shapes: list[frozenset[str]]) -> Callable[[JsonObject], JsonObject] | None:
    """What makes an item of each object, unless they are items already."""
    for key in ("json", "binary"):
        having = sum(key in each for each in shapes)
        if 0 < having < len(shapes):
            raise NodeError(f'Some of the returned objects have the key "{key}", and some do not')
        if having:
            return None if key == "json" else _around_files
    return lambda fields: {"json": fields}


def _around_files(fields: JsonObject) -> JsonObject:
    return {"binary": fields.pop("binary"), "json": fields}


def _paired(paired: Value) -> int | list[Link]:
    if type(paired) is int:
        return paired
    if is_object(paired) and len(paired) == 1 and type(paired.get("item")) is int:
        return paired["item"]
    links = [link for each in (paired if is_array(paired) else [paired]) if (link := _link(each))]
    if len(links) == 1 and not links[0].input and links[0].source is None:
        return links[0].item
    return links


def _link(link: Value) -> Link | None:
    if not is_object(link):
        link = {"item": link}
    item, input, overwrite = link.get("item"), link.get("input"), link.get("sourceOverwrite")
    if isinstance(item, str) and item.isdecimal():  # as `for (const index in items)` gives it
        item = to_number(item)
    if not is_number(item):
        return None
    source = None
    if is_object(overwrite):
        output, run = overwrite.get("previousNodeOutput"), overwrite.get("previousNodeRun")
        source = Source(to_text(overwrite.get("previousNode")), _index(output), _index(run))
    return Link(int(item), _index(input), source)


def _index(value: Value) -> int:
    return value if type(value) is int and value > 0 else 0


def _file(field: str, returned: Value, payloads: Payloads) -> File:
    try:
        file = convert(returned, _ReturnedFile)
    except ValidationError as error:
        raise NodeError(f'The returned file "{field}" is not valid: {error}') from None
    if file.data is not None:
        data = decode_base64(file.data)
        return file.with_bytes(payloads.write(data), len(data))
    if file.payload is None:
        raise NodeError(f'The returned file "{field}" has no "data" in base64')
    return file.with_bytes(file.payload, file.size)


def failed_item(context: Context, failure: Failure, index: int | None) -> Item:
    """What stands in for a call that threw, if the node goes on. No index means all items."""
    if not context.node.continues_on_error:
        error = NodeError.of(failure)
        error.item_index = index
        raise error
    context.failed_items.add(index or 0)
    return Item({"error": failure.message}, index)
