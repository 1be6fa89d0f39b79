from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.parameters import Fields
from ...sdk.values import Value
from ..configured import ItemByItem
from . import contents
from .formats.pdf import read_pdf


class Given(Fields, frozen=True):
    binary_property_name: Value = "data"
    encrypted: bool = False
    password: str = ""


class ReadPdf(ItemByItem[Given]):
    """Gives a PDF's `text`, `numpages` and `info`, and keeps the file.

    An encrypted PDF needs its password. A scanned page has no text to give.
    """

    title = "Read PDF"
    versions = (1,)
    only_computes = True
    shape = Given

    async def handle(self, context: Context, index: int, item: Item, given: Given) -> list[Item]:
        file = await contents.chosen(context, item, given.binary_property_name)
        data = await contents.read(context, file)
        password = given.password if given.encrypted else ""
        return [Item(await read_pdf(context, data, password), index, item.binary)]
