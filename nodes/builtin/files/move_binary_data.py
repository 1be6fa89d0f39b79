from collections.abc import Iterator
from typing import Literal

from msgspec import field

from ...sdk.context import Context
from ...sdk.each_item import fail_node
from ...sdk.items import Item
from ...sdk.json_input import json_from
from ...sdk.parameters import Fields, Options
from ...sdk.paths import get_field, remove_field, set_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, to_text
from ..configured import ItemByItem
from . import contents
from .formats.json_text import json_pieces
from .formats.text import decode_whole, encode, from_base64, to_base64


class MoveOptions(Options, frozen=True):
    add_bom: bool = field(default=False, name="addBOM")
    data_is_base64: bool = False
    encoding: str = ""
    file_name: str = ""
    json_parse: bool = False
    keep_as_base64: bool = False
    keep_source: bool = False
    mime_type: str = ""
    strip_bom: bool = field(default=True, name="stripBOM")
    use_raw_data: bool = False


class Move(Fields, frozen=True):
    mode: Literal["binaryToJson", "jsonToBinary"] = "binaryToJson"
    set_all_data: bool = True
    convert_all_data: bool = True
    source_key: str = "data"
    destination_key: str = "data"
    options: MoveOptions = MoveOptions()


class MoveBinaryData(ItemByItem[Move]):
    """Moves a file's content into the item's JSON, or JSON into a file.

    An item that lacks the source is dropped, and one that cannot be converted fails the whole node.
    Extract from File and Convert to File do the same and more.
    """

    title = "Convert to/from Binary Data"
    versions = (1, 1.1)
    only_computes = True
    shape = Move
    failed = staticmethod(fail_node)

    async def handle(self, context: Context, index: int, item: Item, given: Move) -> list[Item]:
        convert = self._to_json if given.mode == "binaryToJson" else self._to_file
        return await convert(context, index, item, given)

    async def _to_json(self, context: Context, index: int, item: Item, move: Move) -> list[Item]:
        if (file := (item.binary or {}).get(move.source_key)) is None:
            return []
        data = await contents.read(context, file)
        json = await contents.work_on(len(data), _with_content, item.json, data, move)
        keeps = move.options.keep_source
        files = item.binary if keeps else contents.files_without(item, move.source_key)
        return [Item(json, index, files)]

    async def _to_file(self, context: Context, index: int, item: Item, move: Move) -> list[Item]:
        options, json = move.options, item.json
        value = json if move.convert_all_data else get_field(json, move.source_key)
        if value is UNDEFINED:
            return []
        pieces, is_json = _bytes(value, move)
        usual_type = "application/json" if is_json or self.node.version == 1 else ""
        mime_type = options.mime_type or usual_type
        file = contents.store_pieces(context.run.payloads, pieces, options.file_name, mime_type)
        if self.node.version > 1:
            file = contents.with_default_name(file)
        if not options.keep_source and move.convert_all_data:
            json = {}
        elif not options.keep_source:
            remove_field(json, move.source_key)
        return [Item(json, index, (item.binary or {}) | {move.destination_key: file})]


def _with_content(json: JsonObject, data: bytes, move: Move) -> JsonObject:
    options = move.options
    if options.keep_as_base64 and not options.json_parse and not move.set_all_data:
        text = to_base64(data)
    else:
        text = decode_whole(data, options.encoding, options.strip_bom)
    if not move.set_all_data:
        parses = options.json_parse and not options.keep_as_base64
        set_field(json, move.destination_key, json_from(text, "The file") if parses else text)
        return json
    return json_from(text, "The file")


def _bytes(value: Value, move: Move) -> tuple[Iterator[bytes], bool]:
    """The file's bytes, and whether they are JSON."""
    options = move.options
    if options.data_is_base64 and not options.use_raw_data and not move.convert_all_data:
        return from_base64(value), False
    is_raw = options.use_raw_data and not options.data_is_base64
    is_json = not is_raw or value is None or is_object(value) or is_array(value)
    texts = json_pieces(value) if is_json else [to_text(value)]
    return encode(texts, options.encoding, add_mark=options.add_bom), is_json
