"""Moves bytes into and out of items, in a thread, since a file may be large."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from msgspec import structs

from ...loading.pin_data import InlineFile
from ...sdk.attachments import file_of, make_file
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Link
from ...sdk.values import Value, is_object, to_text
from .limits import MAX_PARSED_BYTES, require_size


async def chosen(context: Context, item: Item, choice: Value) -> File:
    """By its field's name, or by an expression such as `$('Fetch').item.binary.data`."""
    if not is_object(choice):
        return file_of(item, to_text(choice))
    try:
        file = await asyncio.to_thread(msgspec.convert, choice, InlineFile)
    except msgspec.ValidationError as error:
        raise NodeError(f"The expression gave no file: {error}") from None
    return await asyncio.to_thread(file.stored, context.run.payloads)


async def read(context: Context, file: File, limit: int = MAX_PARSED_BYTES) -> bytes:
    require_size(file.file_name or "The file", file.size, limit)
    return await asyncio.to_thread(context.run.payloads.read, file.payload)


async def store(context: Context, data: bytes, name: str, mime_type: str = "") -> File:
    payloads = context.run.payloads
    return await asyncio.to_thread(make_file, payloads, data, name=name, mime_type=mime_type)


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
