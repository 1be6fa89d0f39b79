from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.node_type import FILES
from ...sdk.parameters import Fields, Options
from ...sdk.values import Value
from ..configured import Configured
from . import contents, disk


class WriteOptions(Options, frozen=True):
    ignored = frozenset(
        {"dataPropertyName", "fileExtension", "fileName", "literalBrackets", "mimeType"}
    )

    append: bool = False


class Destination(Fields, frozen=True):
    file_name: str = ""
    data_property_name: Value = "data"
    options: WriteOptions = WriteOptions()


class WriteBinaryFile(Configured[Destination], disk.DiskNode):
    """Writes or appends each item's file to a path, and adds `fileName` to the item.

    It creates no folder. The operator must allow the folder with `--allow-files`.
    """

    title = "Write Binary File"
    versions = (1,)
    required_fields = ("fileName",)
    changes_state = (FILES,)
    shape = Destination

    async def run(self, context: Context) -> Outputs:
        async def write(index: int, item: Item, to: Destination) -> list[Item]:
            file = await contents.chosen(context, item, to.data_property_name)
            await disk.write_file(context, index, to.file_name, file, to.options.append)
            return [Item(item.json | {"fileName": to.file_name}, index, item.binary)]

        return [await each_item(context, self.parameters, write)]
