"""The HTML node's table. Names, values and the caption stay text; attributes are markup."""

import re
from collections.abc import Iterator
from html import escape, unescape

from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Options
from ...sdk.values import UNDEFINED, JsonObject, Value, to_text
from ..configured import Configured
from .contents import every_item
from .formats.text import gathered
from .limits import MAX_FILE_BYTES, limited
from .tables import columns_of

_TAG = re.compile(r"<[A-Za-z/!?]")

_CELL = "margin:0; padding:7px 20px 7px 0px; border-bottom:1px solid #eee"
_STYLES = (
    "style='border-spacing:0; font-family:helvetica,arial,sans-serif'",
    f"style='{_CELL}; text-align:left; color:#888; font-weight:normal'",
    f"style='{_CELL}'",
)


class TableOptions(Options, frozen=True):
    ignored = frozenset({"trimValues", "cleanUpText"})

    capitalize: bool = False
    caption: str = ""
    cell_attributes: str = ""
    custom_styling: bool = False
    header_attributes: str = ""
    row_attributes: str = ""
    table_attributes: str = ""


class Given(Fields, frozen=True):
    options: TableOptions = TableOptions()


class HtmlTable(Configured[Given]):
    shape = Given

    async def run(self, context: Context) -> Outputs:
        given_for = await self.parameters.for_items(context, range(len(context.items)))
        rows = [(item.json, given_for(index).options) for index, item in enumerate(context.items)]
        if not rows:
            return [[]]
        table = "".join([*limited("The table", gathered(_parts(rows)), MAX_FILE_BYTES)])
        return [[Item({"table": table}, every_item(context))]]


def _parts(rows: list[tuple[JsonObject, TableOptions]]) -> Iterator[str]:
    first = rows[0][1]
    table_style, header_style, cell_style = ("", "", "") if first.custom_styling else _STYLES
    columns = columns_of([json for json, _ in rows])
    yield f"<table {table_style} {first.table_attributes}>"
    if first.caption:
        yield f"<caption>{_content(first.caption)}</caption>"
    yield f"<thead {header_style} {first.header_attributes}><tr>"
    for name in columns:
        yield f"<th>{_content(_title(name) if first.capitalize else name)}</th>"
    yield "</tr></thead><tbody>"
    for json, options in rows:
        cell = f"<td {cell_style} {options.cell_attributes}>"
        cells = "".join([f"{cell}{_content(json.get(name, UNDEFINED))}</td>" for name in columns])
        yield f"<tr  {options.row_attributes}>{cells}</tr>"
    yield "</tbody></table>"


def _title(name: str) -> str:
    return " ".join(word[0].upper() + word[1:] for word in name.split("_") if word)


def _content(value: Value) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        checked = 'checked="checked"' if value else ""
        return f'<input type="checkbox" {checked}/>'
    text = value if type(value) is str else to_text(value)
    if "<" not in text and "&" not in text:
        return text
    # Text such as "Q&A" or "1 < 2" is no markup, and stays as n8n writes it.
    return escape(text, quote=False) if _TAG.search(text) or unescape(text) != text else text
