from collections.abc import Iterator

from msgspec import field

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, Value, is_array, is_object, to_text
from . import contents
from .formats.calendar import CalendarEvent, write_event
from .formats.json_text import json_pieces
from .formats.text import encode, from_base64
from .tables import TABLES, WriteOptions, write_table

FROM_VALUES = ("toBinary", "toJson", "toText")


class ToTable(Fields, frozen=True):
    binary_property_name: str = "data"
    options: WriteOptions = WriteOptions()


class ValueOptions(Options, frozen=True):
    ignored = WriteOptions.ignored | set(WriteOptions.__struct_encode_fields__)

    add_bom: bool = field(default=False, name="addBOM")
    data_is_base64: bool = True
    encoding: str = ""
    file_name: str = ""
    format: bool = False
    mime_type: str = ""


class FromValue(Fields, frozen=True):
    binary_property_name: str = "data"
    source_property: str = ""
    options: ValueOptions = ValueOptions()


class ConvertToFile(NodeType):
    """Turns items into a file.

    All items become one CSV, XLSX, XLS, ODS, HTML or RTF table, with nested fields as columns such
    as `home.city`. JSON takes all items or each. Text, base64 and calendar events (ICS) give one
    file for each item.

    Numbers are written in full, and text never becomes a formula: in CSV, a cell that a spreadsheet
    would evaluate gets an apostrophe in front, which reading takes off again.
    """

    title = "Convert to File"
    versions = (1, 1.1)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        operations = (*TABLES, *FROM_VALUES, "iCal")
        self._operation = fixed_choice(node.parameters, "operation", "csv", operations)
        self._mode = fixed_choice(node.parameters, "mode", "once", ["each"])
        if self._operation in ("toBinary", "toText"):
            self.required_fields = ("sourceProperty",)
        self._table = Parameters(ToTable, node.parameters)
        self._value = Parameters(FromValue, node.parameters)
        self._event = Parameters(CalendarEvent, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def table() -> dict[str, File]:
            given = await self._table.for_item(context)
            file = await write_table(context, self._operation, given.options, "File")
            return {given.binary_property_name: file}

        async def json_of_all() -> dict[str, File]:
            given = await self._value.for_item(context)
            return self._files(context, [item.json for item in context.items], given)

        async def one(index: int, item: Item, given: FromValue) -> list[Item]:
            path = "" if self._operation == "toJson" else given.source_property
            value = get_field(item.json, path) if path else item.json
            if value is UNDEFINED:
                raise NodeError(f"The item has no field {path!r}")
            return [Item({}, index, self._files(context, value, given))]

        async def calendar(index: int, _: Item, event: CalendarEvent) -> list[Item]:
            data, name = await write_event(context, event), event.details.file_name or "event.ics"
            file = await contents.store(context, data, name, "text/calendar")
            return [Item({}, index, {event.binary_property_name: file})]

        if self._operation == "iCal":
            return [await each_item(context, self._event, calendar)]
        if self._operation in TABLES:
            return [await contents.one_from_all(context, table)]
        if self._operation == "toJson" and self._mode == "once":
            return [await contents.one_from_all(context, json_of_all)]
        return [await each_item(context, self._value, one)]

    def _files(self, context: Context, value: Value, given: FromValue) -> dict[str, File]:
        pieces, mime_type = self._bytes(value, given.options)
        name = given.options.file_name or ("file.txt" if self._operation == "toText" else "")
        file = contents.store_pieces(context.run.payloads, pieces, name, mime_type)
        return {given.binary_property_name: contents.with_default_name(file)}

    def _bytes(self, value: Value, options: ValueOptions) -> tuple[Iterator[bytes], str]:
        """The file's bytes, and its MIME type if that is known."""
        if self._operation == "toBinary" and (self.node.version > 1 or options.data_is_base64):
            return from_base64(value), options.mime_type
        if value is None or is_object(value) or is_array(value):
            indent = 2 if options.format and self._operation == "toJson" else 0
            texts, mime_type = json_pieces(value, indent), "application/json"
        else:
            texts = [to_text(value)]
            mime_type = "text/plain" if self._operation == "toText" else options.mime_type
        return encode(texts, options.encoding, add_mark=options.add_bom), mime_type
