from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value
from . import contents
from .formats.pdf import read_pdf


class Given(Fields, frozen=True):
    binary_property_name: Value = "data"
    encrypted: bool = False
    password: str = ""


class ReadPdf(NodeType):
    """Gives a PDF's `text`, `numpages` and `info`, and keeps the file.

    An encrypted PDF needs its password. A scanned page has no text to give.
    """

    title = "Read PDF"
    versions = (1,)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._given = Parameters(Given, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def read(index: int, item: Item, given: Given) -> list[Item]:
            file = await contents.chosen(context, item, given.binary_property_name)
            data = await contents.read(context, file)
            password = given.password if given.encrypted else ""
            return [Item(await read_pdf(context, data, password), index, item.binary)]

        return [await each_item(context, self._given, read)]
