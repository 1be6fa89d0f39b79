from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.node_type import FILES
from ...sdk.parameters import Fields
from ..configured import ItemByItem
from . import disk
from .contents import every_item


class ReadSettings(Fields, frozen=True):
    file_path: str = ""
    file_selector: str = ""
    data_property_name: str = "data"


class ReadBinaryFile(ItemByItem[ReadSettings], disk.DiskNode):
    """Adds the file at one path to each item.

    The operator must allow the folder with `--allow-files`.
    """

    title = "Read Binary File"
    versions = (1,)
    required_fields = ("filePath",)
    reads_state = (FILES,)
    shape = ReadSettings

    async def handle(
        self, context: Context, index: int, item: Item, given: ReadSettings
    ) -> list[Item]:
        request = disk.Read(given.file_path, is_pattern=False)
        [file] = await disk.read_files(context, index, request)
        return [Item(item.json, index, (item.binary or {}) | {given.data_property_name: file})]


class ReadBinaryFiles(ReadBinaryFile):
    """Gives an item for each file that matches a pattern, by depth and then by path.

    A pattern may hold `*`, `**`, `?`, `[a-z]` and `{csv,txt}`. The operator must allow the folder
    with `--allow-files`.
    """

    title = "Read Binary Files"
    required_fields = ("fileSelector",)

    async def run(self, context: Context) -> Outputs:
        given = await self.parameters.for_item(context)
        files = await disk.read_files(context, 0, disk.Read(given.file_selector, is_pattern=True))
        links = every_item(context)
        return [[Item({}, links, {given.data_property_name: file}) for file in files]]
