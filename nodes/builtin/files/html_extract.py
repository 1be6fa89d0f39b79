from typing import Annotated, Literal

from msgspec import field

from ...sdk.attachments import file_of
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array
from ..configured import ItemByItem
from . import contents
from .formats.text import decode_leniently
from .pages.apart import extract_from
from .pages.extraction import Rule, Style


class ExtractOptions(Options, frozen=True):
    trim_values: bool | None = None
    clean_up_text: bool = False


class Extraction(Fields, frozen=True):
    source_data: Literal["binary", "json"] = "json"
    data_property_name: str = "data"
    extraction_values: Annotated[list[Rule], Inside("values")] = field(
        default_factory=lambda: [Rule()]
    )
    options: ExtractOptions = ExtractOptions()


class HtmlExtract(ItemByItem[Extraction]):
    """Picks text, attributes, values or inner HTML out of a page by CSS selectors.

    The page is a field, a list of pages in a field, or a file. Each page gives one item. The
    HTML node does the same and more.
    """

    title = "HTML Extract"
    versions = (1,)
    only_computes = True
    shape = Extraction

    async def handle(
        self, context: Context, index: int, item: Item, given: Extraction
    ) -> list[Item]:
        if not given.extraction_values:
            raise NodeError("Add at least one extraction value")
        pages = await self._pages(context, item, given)
        rules, style = given.extraction_values, self._style(given.options)
        return [Item(await extract_from(page, rules, style), index) for page in pages]

    async def _pages(self, context: Context, item: Item, given: Extraction) -> list[Value]:
        name = given.data_property_name
        if given.source_data == "binary":
            data = await contents.read(context, file_of(item, name))
            return [await contents.work_on(len(data), decode_leniently, data)]
        if (value := self._field(item.json, name)) is UNDEFINED:
            raise NodeError(f"The item has no field {name!r}")
        pages = value if is_array(value) else [value]
        if not all(isinstance(page, str) for page in pages):
            raise NodeError(f"The field {name!r} must hold HTML text, or a list of such texts")
        return pages

    def _field(self, json: JsonObject, name: str) -> Value:
        return get_field(json, name)

    def _style(self, options: ExtractOptions) -> Style:
        return Style("joined", trims=options.trim_values is not False)


class HtmlContent(HtmlExtract):
    """The same, as an operation of the HTML node."""

    def _field(self, json: JsonObject, name: str) -> Value:
        return get_field(json, name, dotted=self.node.version > 1 or name.startswith("["))

    def _style(self, options: ExtractOptions) -> Style:
        text = "laid out" if self.node.version > 1.1 else "joined if any"
        return Style(text, bool(options.trim_values), options.clean_up_text)
