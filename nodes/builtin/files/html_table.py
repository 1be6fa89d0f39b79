"""The HTML node's table. Names, values and the caption stay text; attributes are markup."""

import asyncio
import re
from html import escape, unescape

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.paths import js_key_order
from ...sdk.values import UNDEFINED, JsonObject, Value, to_text
from .contents import every_item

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


class HtmlTable:
    def __init__(self, node: Node) -> None:
        self._given = Parameters(Given, node.parameters)

    async def run(self, context: Context) -> Outputs:
        given_for = await self._given.for_items(context, range(len(context.items)))
        rows = [(item.json, given_for(index).options) for index, item in enumerate(context.items)]
        if not rows:
            return [[]]
        return [[Item({"table": await asyncio.to_thread(_table, rows)}, every_item(context))]]


def _table(rows: list[tuple[JsonObject, TableOptions]]) -> str:
    first = rows[0][1]
    table_style, header_style, cell_style = ("", "", "") if first.custom_styling else _STYLES
    columns = list(dict.fromkeys(name for json, _ in rows for name in js_key_order(json)))
    parts = [f"<table {table_style} {first.table_attributes}>"]
    if first.caption:
        parts.append(f"<caption>{_content(first.caption)}</caption>")
    parts.append(f"<thead {header_style} {first.header_attributes}><tr>")
    parts += (
        f"<th>{_content(_title(name) if first.capitalize else name)}</th>" for name in columns
    )
    parts.append("</tr></thead><tbody>")
    for json, options in rows:
        cell = f"<td {cell_style} {options.cell_attributes}>"
        parts.append(f"<tr  {options.row_attributes}>")
        parts += (f"{cell}{_content(json.get(name, UNDEFINED))}</td>" for name in columns)
        parts.append("</tr>")
    return "".join([*parts, "</tbody></table>"])


def _title(name: str) -> str:
    return " ".join(word[0].upper() + word[1:] for word in name.split("_") if word)


def _content(value: Value) -> str:
    if isinstance(value, bool):
        checked = 'checked="checked"' if value else ""
        return f'<input type="checkbox" {checked}/>'
    text = to_text(value)
    # Text such as "Q&A" or "1 < 2" is no markup, and stays as n8n writes it.
    return escape(text, quote=False) if _TAG.search(text) or unescape(text) != text else text
