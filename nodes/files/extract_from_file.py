import asyncio
from typing import Literal

from msgspec import field, structs

from ...engine.workflow import Node
from ..attachments import file_of
from ..context import Context
from ..each_item import each_item
from ..fields import set_field
from ..items import Item, Outputs
from ..node_type import NodeType
from ..parameters import Fields, Options, Parameters
from ..values import JsonObject, Value
from . import contents
from .formats.text import decode, parse_json, to_base64
from .tables import ReadOptions, read_table

TABLES = ("csv", "html", "ods", "rtf", "xls", "xlsx")


class Kind(Fields, frozen=True):
    operation: Literal[
        "csv", "html", "ods", "rtf", "xls", "xlsx",
        "binaryToPropery", "fromJson", "pdf", "text", "xml",
    ] = "csv"  # fmt: skip


class FromTable(Fields, frozen=True):
    binary_property_name: str = "data"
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
    binary_property_name: str = "data"
    destination_key: str = "data"
    options: WholeOptions = WholeOptions()


class ExtractFromFile(NodeType):
    """Turns a file into items: the rows of a CSV, XLSX, XLS, ODS, HTML or RTF table, or the whole
    file as JSON, text, XML text, base64 or the text of a PDF."""

    title = "Extract from File"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._operation = Parameters(Kind, node.parameters).fixed().operation
        self._table = Parameters(FromTable, node.parameters)
        self._whole = Parameters(FromWhole, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def rows(index: int, item: Item, given: FromTable) -> list[Item]:
            options = given.options
            if self._operation in ("html", "rtf"):
                options = structs.replace(options, sheet_name="", range="")
            file = file_of(item, given.binary_property_name)
            return await read_table(context, index, file, options, as_csv=self._operation == "csv")

        async def whole(index: int, item: Item, given: FromWhole) -> list[Item]:
            source, keeps = given.binary_property_name, given.options.keep_source
            data = await contents.read(context, file_of(item, source))
            json = dict(item.json) if keeps in ("json", "both") else {}
            await asyncio.to_thread(self._extract, data, given, json)
            keeps_file = keeps in ("binary", "both")
            files = item.binary if keeps_file else contents.files_without(item, source)
            return [Item(json, index, files)]

        if self._operation in TABLES:
            return [await each_item(context, self._table, rows)]
        return [await each_item(context, self._whole, whole)]

    def _extract(self, data: bytes, given: FromWhole, into: JsonObject) -> None:
        options = given.options
        if self._operation == "pdf":
            from .formats.pdf import read_pdf

            pages = None if options.max_pages is None else max(options.max_pages, 0)
            into |= read_pdf(data, options.password, pages, options.join_pages)
        else:
            set_field(into, given.destination_key, self._value(data, options))

    def _value(self, data: bytes, options: WholeOptions) -> Value:
        if self._operation == "binaryToPropery":
            return to_base64(data)
        keep_mark = bool(options.encoding) and not options.strip_bom
        text = decode(data, options.encoding, keep_mark=keep_mark)
        return parse_json(text or "{}") if self._operation == "fromJson" else text
