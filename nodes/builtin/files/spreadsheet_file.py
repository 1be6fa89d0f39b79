from typing import Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import File, Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters, fixed_choice
from ...sdk.values import Value
from .contents import chosen, one_from_all
from .tables import ReadOptions, WriteOptions, read_table, write_table


class FromFile(Fields, frozen=True):
    binary_property_name: Value = "data"
    file_format: Literal["autodetect", "csv", "html", "ods", "rtf", "xls", "xlsx"] = "autodetect"
    options: ReadOptions = ReadOptions()


class ToFile(Fields, frozen=True):
    binary_property_name: str = "data"
    file_format: Literal["csv", "html", "ods", "rtf", "xls", "xlsx"] = "xls"
    options: WriteOptions = WriteOptions()


class SpreadsheetFile(NodeType):
    """Reads a CSV, XLSX, XLS, ODS, HTML or RTF table as items, or writes all items as one.

    Version 2 reads every CSV cell as text. Version 1 turns plain numbers, TRUE and FALSE into
    values, but leaves dates and codes such as `00420` as written. Text that is written never
    becomes a formula.
    """

    title = "Spreadsheet File"
    versions = (1, 2)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._reads = (
            fixed_choice(node.parameters, "operation", "fromFile", ["toFile"]) == "fromFile"
        )
        self._from = Parameters(FromFile, node.parameters if self._reads else {})
        self._to = Parameters(ToFile, {} if self._reads else node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def read(index: int, item: Item, given: FromFile) -> list[Item]:
            file = await chosen(context, item, given.binary_property_name)
            options, as_csv = given.options, self.node.version > 1 and given.file_format == "csv"
            if self.node.version > 1 and given.file_format == "autodetect" and _is_csv(file):
                # n8n drops the CSV options unless that format is chosen.
                has_header, keeps_empty_cells = options.has_header, options.keeps_empty_cells
                options = ReadOptions(has_header=has_header, keeps_empty_cells=keeps_empty_cells)
                as_csv = True
            return await read_table(context, index, file, options, as_csv=as_csv)

        async def write() -> dict[str, File]:
            given = await self._to.for_item(context)
            file = await write_table(context, given.file_format, given.options, "spreadsheet")
            return {given.binary_property_name: file}

        if self._reads:
            return [await each_item(context, self._from, read)]
        return [await one_from_all(context, write)]


def _is_csv(file: File) -> bool:
    plain_csv = file.mime_type == "text/plain" and file.file_extension == "csv"
    return file.mime_type == "text/csv" or plain_csv
