from pathlib import Path
from typing import Literal

from msgspec import to_builtins

from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.json_input import MAX_DEPTH
from ...sdk.parameters import Fields
from ...sdk.values import Value, to_text
from ..configured import Configured
from .batches import Batches
from .formats.xml_writer import XmlWriter

SCRIPT = Path(__file__).with_suffix(".js")


class XmlOptions(XmlWriter, frozen=True):
    """Named as xml2js names them."""

    explicit_array: bool = False
    explicit_root: bool = True
    ignore_attrs: bool = False
    merge_attrs: bool = True
    normalize: bool = False
    normalize_tags: bool = False
    trim: bool = False

    allow_surrogate_chars: bool = False


class Given(Fields, frozen=True):
    mode: Literal["jsonToxml", "xmlToJson"] = "xmlToJson"
    data_property_name: str = "data"
    options: XmlOptions = XmlOptions()


class Xml(Configured[Given]):
    """Turns the XML text in a field into an item, or an item into XML text.

    Every value is read as text. Entities that a document declares are never fetched or expanded:
    using one is an error. Elements may nest 200 deep.
    """

    title = "XML"
    versions = (1,)
    only_computes = True
    shape = Given

    async def run(self, context: Context) -> Outputs:
        given = await self.parameters.for_item(context)
        field, options = given.data_property_name, given.options
        for key in (options.attrkey, options.charkey):
            if key in ("__proto__", "constructor", "prototype"):
                raise NodeError(f"{key!r} cannot be the key of attributes or text")

        for_xml2js = to_builtins(options)

        def arguments(index: int) -> tuple[Value, ...]:
            if (text := context.items[index].json.get(field)) is None:
                raise NodeError(f"The item has no field {field!r}")
            return to_text(text), for_xml2js, MAX_DEPTH

        parsed = Batches(context, SCRIPT, "parseXml", arguments)

        async def build(index: int, item: Item, _: Fields) -> list[Item]:
            return [Item({field: options.write(item.json)}, index)]

        async def parse(index: int, item: Item, _: Fields) -> list[Item]:
            return [Item(await parsed.result(index), index)]

        convert = parse if given.mode == "xmlToJson" else build
        return [await each_item(context, NO_PARAMETERS, convert)]
