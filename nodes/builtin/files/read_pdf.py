from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields
from ...sdk.values import Value
from ..configured import Configured
from . import contents
from .formats.pdf import read_pdf


class Given(Fields, frozen=True):
    binary_property_name: Value = "data"
    encrypted: bool = False
    password: str = ""


class ReadPdf(Configured[Given]):
    """Gives a PDF's `text`, `numpages` and `info`, and keeps the file.

    An encrypted PDF needs its password. A scanned page has no text to give.
    """

    title = "Read PDF"
    versions = (1,)
    only_computes = True
    shape = Given

    async def run(self, context: Context) -> Outputs:
        async def read(index: int, item: Item, given: Given) -> list[Item]:
            file = await contents.chosen(context, item, given.binary_property_name)
            data = await contents.read(context, file)
            password = given.password if given.encrypted else ""
            return [Item(await read_pdf(context, data, password), index, item.binary)]

        return [await each_item(context, self.parameters, read)]
