"""Moves bytes into and out of items, in a thread, since a file may be large."""

from collections.abc import Awaitable, Callable, Iterable
from typing import ParamSpec, TypeVar

import msgspec
from msgspec import structs

from ...loading.pin_data import InlineFile
from ...sdk.attachments import decode_base64, describe_file, file_of, write_pieces
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.items import File, Item, Link
from ...sdk.threads import in_thread_if
from ...sdk.values import JsonObject, Value, is_object, to_text
from .limits import MAX_PARSED_BYTES, require_size

SMALL_BYTES = 4096
"""Each of a node's items may have a file, so work on one must be very brief to stay on the loop."""

P = ParamSpec("P")
T = TypeVar("T")


async def work_on(size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work whose time grows with that many bytes."""
    return await in_thread_if(size > SMALL_BYTES, work, *args, **kwargs)


async def chosen(context: Context, item: Item, choice: Value) -> File:
    """By its field's name, or by an expression such as `$('Fetch').item.binary.data`."""
    if not is_object(choice):
        return file_of(item, to_text(choice))
    if not isinstance(text := choice.get("data"), str):
        raise NodeError('The expression gave no file: it has no "data" in base64')
    return await work_on(len(text), _store_inline, context.run.payloads, choice)


def _store_inline(payloads: Payloads, given: JsonObject) -> File:
    try:
        file = msgspec.convert(given | {"data": decode_base64(given["data"])}, InlineFile)
    except msgspec.ValidationError as error:
        raise NodeError(f"The expression gave no file: {error}") from None
    return file.stored(payloads)


def require_readable(file: File) -> None:
    require_size(file.file_name or "The file", file.size, MAX_PARSED_BYTES)


async def read(context: Context, file: File) -> bytes:
    require_readable(file)
    return await work_on(file.size, context.run.payloads.read, file.payload)


async def store(context: Context, data: bytes, name: str, mime_type: str = "") -> File:
    return await work_on(len(data), store_pieces, context.run.payloads, [data], name, mime_type)


def store_pieces(
    payloads: Payloads, pieces: Iterable[bytes], name: str | None, mime_type: str = ""
) -> File:
    return describe_file(payloads, *write_pieces(payloads, pieces), name=name, mime_type=mime_type)


def with_default_name(file: File) -> File:
    name = f"file.{file.file_extension}" if file.file_extension else "file"
    return file if file.file_name else structs.replace(file, file_name=name)


def files_without(item: Item, field: Value) -> dict[str, File]:
    if is_object(field):
        return {}
    return {name: file for name, file in (item.binary or {}).items() if name != field}


def every_item(context: Context) -> list[Link]:
    return [Link(index) for index in range(len(context.items))]


def failed_as_one(context: Context, error: NodeError) -> Item:
    """Stands in for work on all items at once, if the node goes on after errors."""
    if not context.node.continues_on_error:
        raise error
    return Item({"error": error.message}, every_item(context))


async def one_from_all(
    context: Context, make: Callable[[], Awaitable[dict[str, File]]]
) -> list[Item]:
    """One item, with the files that are made from all items, or with the error."""
    try:
        return [Item({}, every_item(context), await make())]
    except NodeError as error:
        return [failed_as_one(context, error)]
