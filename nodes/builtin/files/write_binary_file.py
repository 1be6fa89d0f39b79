from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.node_type import FILES
from ...sdk.parameters import Fields, Options
from ...sdk.values import Value
from ..configured import ItemByItem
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


class WriteBinaryFile(ItemByItem[Destination], disk.DiskNode):
    """Writes or appends each item's file to a path, and adds `fileName` to the item.

    It creates no folder. The operator must allow the folder with `--allow-files`.
    """

    title = "Write Binary File"
    versions = (1,)
    required_fields = ("fileName",)
    changes_state = (FILES,)
    shape = Destination

    async def handle(
        self, context: Context, index: int, item: Item, given: Destination
    ) -> list[Item]:
        file = await contents.chosen(context, item, given.data_property_name)
        await disk.write_file(context, index, given.file_name, file, given.options.append)
        return [Item(item.json | {"fileName": given.file_name}, index, item.binary)]
