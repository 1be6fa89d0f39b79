"""Default Data Loader."""

from typing import Literal

from ....engine.workflow import Node
from ...sdk.attachments import file_of
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value, to_json
from ..attached import Attached, any_attached, the_attached
from ..extra import require_extra
from .chunking import Chunker
from .documents import Document
from .reading import ReadingOptions, from_file, from_value
from .roles import DocumentSource, Load, Splitter

SIMPLE = Chunker(1000, 200, keeps_separators=True)

Format = Literal["auto", "csvLoader", "docxLoader", "jsonLoader", "pdfLoader", "textLoader"]


class LoaderParameters(Fields, frozen=True):
    data_type: Literal["json", "binary"] = "json"
    json_mode: Literal["allInputData", "expressionData"] = "allInputData"
    json_data: Value = ""
    binary_mode: Literal["allInputData", "specificField"] = "allInputData"
    binary_data_key: str = "data"
    loader: Format = "auto"
    options: ReadingOptions = ReadingOptions()


class Loader(DocumentSource):
    """Makes documents of an item's text, or of its text, JSON, CSV, PDF and Word files."""

    title = "Default Data Loader"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        require_extra("mammoth")
        self._parameters = Parameters(LoaderParameters, node.parameters)

    async def loading(self, context: Context) -> Load:
        parameters_of = await self._parameters.for_items(context, range(len(context.items)))
        splitter = self._splitter(context)

        async def load(index: int) -> list[Document]:
            given = parameters_of(index)
            documents = await documents_in(context, context.items[index], given)
            if splitter:
                documents = await splitter.behaviour.split(splitter.context, index, documents)
            elif self.node.version > 1:
                documents = await SIMPLE.split_all(documents)
            added = given.options.metadata.by_name()
            return [Document(each.page_content, each.metadata | added) for each in documents]

        return load

    def _splitter(self, context: Context) -> Attached[Splitter] | None:
        if self.node.version == 1:
            return any_attached(context, "ai_textSplitter", Splitter)
        is_custom = self.node.parameters.get("textSplittingMode") == "custom"
        return the_attached(context, "ai_textSplitter", Splitter) if is_custom else None


async def documents_in(context: Context, item: Item, given: LoaderParameters) -> list[Document]:
    if given.data_type == "json":
        value = item.json if given.json_mode == "allInputData" else to_json(given.json_data)
        return from_value(value, given.options)
    if given.binary_mode == "specificField":
        files = [file_of(item, given.binary_data_key)]
    elif not (files := [*(item.binary or {}).values()]):
        raise NodeError("The item has no file to load")
    read = [await from_file(context, file, given.loader, given.options) for file in files]
    return [document for documents in read for document in documents]
