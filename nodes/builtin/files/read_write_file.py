import re

from msgspec import structs

from ....engine.workflow import Node
from ...sdk.attachments import facts_of_file
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Outputs
from ...sdk.node_type import FILES
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from . import disk
from .write_binary_file import WriteBinaryFile

_FILE_FACTS = ("mimeType", "fileType", "fileName", "fileExtension", "fileSize")


class ReadOptions(Options, frozen=True):
    ignored = frozenset({"append"})

    data_property_name: str = ""
    file_extension: str | None = None
    file_name: str | None = None
    literal_brackets: bool = True
    mime_type: str | None = None


class ReadSettings(Fields, frozen=True):
    file_selector: str = ""
    options: ReadOptions = ReadOptions()


class ReadWriteFile(disk.DiskNode):
    """Reads the files that match a pattern, or writes or appends each item's file.

    A pattern may hold `*`, `**`, `?` and `{csv,txt}`; from version 1.1 it is an error if nothing
    matches. Writing creates no folder. A read or write that finished is not repeated after a crash.
    The operator must allow the folder with `--allow-files`.
    """

    title = "Read/Write Files from Disk"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        writes = fixed_choice(node.parameters, "operation", "read", ["write"]) == "write"
        self.required_fields = ("fileName" if writes else "fileSelector",)
        self._writer = WriteBinaryFile(node) if writes else None
        self.reads_state, self.changes_state = (FILES,), (FILES,) if writes else ()
        self._source = Parameters(ReadSettings, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def read(index: int, _: Item, source: ReadSettings) -> list[Item]:
            pattern, options = source.file_selector, source.options
            if options.literal_brackets:
                pattern = re.sub(r"\\?([()\[\]])", r"\\\1", pattern)
            found = await disk.read_files(context, index, disk.Read(pattern, is_pattern=True))
            if not found and self.node.version > 1:
                raise NodeError(f"No file matches {source.file_selector}")
            files = [_relabelled(file, options) for file in found]
            field = options.data_property_name or "data"
            return [Item(facts_of_file(file, *_FILE_FACTS), index, {field: file}) for file in files]

        if self._writer:
            return await self._writer.run(context)
        return [await each_item(context, self._source, read)]


def _relabelled(file: File, options: ReadOptions) -> File:
    labels = {name: getattr(options, name) for name in ("file_name", "file_extension", "mime_type")}
    return structs.replace(
        file, **{name: text for name, text in labels.items() if text is not None}
    )
