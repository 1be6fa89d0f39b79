from typing import Literal

from msgspec import field, structs

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.json_input import json_from
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.paths import set_field
from ...sdk.values import JsonObject, Value
from . import contents
from .formats.calendar import read_calendar
from .formats.pdf import read_pdf
from .formats.text import decode_whole, to_base64
from .tables import TABLES, ReadOptions, read_table

WHOLE_FILES = ("binaryToPropery", "fromIcs", "fromJson", "pdf", "text", "xml")


class FromTable(Fields, frozen=True):
    binary_property_name: Value = "data"
    options: ReadOptions = ReadOptions()


class WholeOptions(Options, frozen=True):
    ignored = ReadOptions.ignored | set(ReadOptions.__struct_encode_fields__)

    keep_source: Literal["json", "binary", "both"] | None = None
    encoding: str = ""
    strip_bom: bool = field(default=True, name="stripBOM")
    join_pages: bool = True
    max_pages: int | None = None
    password: str = ""


class FromWhole(Fields, frozen=True):
    binary_property_name: Value = "data"
    destination_key: str = "data"
    options: WholeOptions = WholeOptions()


class ExtractFromFile(NodeType):
    """Turns a file into items.

    A CSV, XLSX, XLS, ODS, HTML or RTF table gives an item for each row. JSON, text, XML (as text),
    a calendar (ICS), base64 and the text of a PDF give one item for each file.

    CSV cells are always text, and a byte-order mark is never part of a name. A row that cannot be
    read fails the item and names its line, unless Skip Records With Errors is on.
    """

    title = "Extract from File"
    versions = (1, 1.1)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._operation = fixed_choice(node.parameters, "operation", "csv", TABLES + WHOLE_FILES)
        self._table = Parameters(FromTable, node.parameters)
        self._whole = Parameters(FromWhole, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def rows(index: int, item: Item, given: FromTable) -> list[Item]:
            options = given.options
            if self._operation in ("html", "rtf"):
                options = structs.replace(options, sheet_name="", range="")
            if self._operation == "rtf":
                options = structs.replace(options, has_header=True, keeps_empty_cells=False)
            file = await contents.chosen(context, item, given.binary_property_name)
            return await read_table(context, index, file, options, as_csv=self._operation == "csv")

        async def whole(index: int, item: Item, given: FromWhole) -> list[Item]:
            source, options = given.binary_property_name, given.options
            data = await contents.read(context, await contents.chosen(context, item, source))
            json: JsonObject = item.json if options.keep_source in ("json", "both") else {}
            if self._operation == "pdf":
                pages = options.max_pages
                json |= await read_pdf(context, data, options.password, pages, options.join_pages)
            else:
                set_field(json, given.destination_key, await self._value(context, data, options))
            keeps_file = options.keep_source in ("binary", "both")
            files = item.binary if keeps_file else contents.files_without(item, source)
            return [Item(json, index, files)]

        if self._operation in TABLES:
            return [await each_item(context, self._table, rows)]
        return [await each_item(context, self._whole, whole)]

    async def _value(self, context: Context, data: bytes, options: WholeOptions) -> Value:
        if self._operation == "binaryToPropery":
            return await contents.work_on(len(data), to_base64, data)
        text = await contents.work_on(
            len(data), decode_whole, data, options.encoding, options.strip_bom
        )
        if self._operation == "fromJson":
            return await contents.work_on(len(data), json_from, text or "{}", "The file")
        return await read_calendar(context, text) if self._operation == "fromIcs" else text
