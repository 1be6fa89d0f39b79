import asyncio

from ...engine.workflow import Node
from ..attachments import file_of
from ..context import Context
from ..each_item import each_item
from ..items import Item, Outputs
from ..node_type import NodeType
from ..parameters import Fields, Parameters
from . import contents
from .formats.pdf import read_pdf


class Given(Fields, frozen=True):
    binary_property_name: str = "data"
    encrypted: bool = False
    password: str = ""


class ReadPdf(NodeType):
    """Gives the text of a PDF and its page count, and keeps the file."""

    title = "Read PDF"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._given = Parameters(Given, node.parameters)

    async def run(self, context: Context) -> Outputs:
        async def read(index: int, item: Item, given: Given) -> list[Item]:
            data = await contents.read(context, file_of(item, given.binary_property_name))
            password = given.password if given.encrypted else ""
            return [Item(await asyncio.to_thread(read_pdf, data, password), index, item.binary)]

        return [await each_item(context, self._given, read)]
