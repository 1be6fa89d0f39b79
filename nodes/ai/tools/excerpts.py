"""Optimize Response: cuts a server's reply down to what the model needs."""

from collections.abc import Sequence
from typing import Literal

from ...builtin.files.pages.apart import extract_from
from ...builtin.files.pages.extraction import Rule, Style, on_one_line
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.json_input import json_or
from ...sdk.parameters import Fields, Parameters
from ...sdk.paths import field_names, get_field, remove_field, set_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, stringify


class _Settings(Fields, frozen=True):
    response_type: Literal["json", "html", "text"] = "json"
    data_field: str = ""
    fields_to_include: Literal["all", "selected", "except"] = "all"
    fields: Value = ""
    css_selector: str = "body"
    only_content: bool = False
    elements_to_omit: str = ""
    truncate_response: bool = False
    max_length: int = 1000


class Excerpting:
    def __init__(self, raw: JsonObject) -> None:
        self._settings = Parameters(_Settings, raw) if raw.get("optimizeResponse") else None

    async def of(self, context: Context, body: Value) -> Value:
        if self._settings is None:
            return body
        settings = await self._settings.for_item(context)
        if settings.response_type == "json":
            return _fields_of(json_or(body, body) if isinstance(body, str) else body, settings)
        text = await _text_of(body if isinstance(body, str) else stringify(body), settings)
        return text[: settings.max_length] if settings.truncate_response else text

    async def of_items(self, context: Context, items: Sequence[Item]) -> Sequence[Item]:
        """HTTP Request has a reply that is text in the field `data`."""
        if self._settings is None:
            return items
        excerpts: list[Item] = []
        for item in items:
            text = get_field(item.json, "data")
            made = await self.of(context, text if isinstance(text, str) else item.json)
            values = made if is_array(made) else [made]
            excerpts += [Item(each if is_object(each) else {"data": each}) for each in values]
        return excerpts


def _fields_of(body: Value, settings: _Settings) -> list[Value]:
    if not (is_object(body) or is_array(body)):
        raise NodeError("The reply is not JSON")
    rows = body if is_array(body) else [body]
    if settings.data_field:
        found = [get_field(row, settings.data_field) for row in rows]
        if UNDEFINED in found:
            raise NodeError(f"The reply has no field {settings.data_field!r}")
        rows = [row for each in found for row in (each if is_array(each) else [each])]
    return [_chosen(row, settings) if is_object(row) else row for row in rows]


def _chosen(row: JsonObject, settings: _Settings) -> JsonObject:
    if settings.fields_to_include == "all":
        return row
    kept: JsonObject = {} if settings.fields_to_include == "selected" else row
    for name in field_names(settings.fields):
        if settings.fields_to_include == "except":
            remove_field(kept, name)
        elif (value := get_field(row, name)) is not UNDEFINED:
            set_field(kept, name, value)
    return kept


async def _text_of(page: str, settings: _Settings) -> str:
    if settings.response_type == "text":
        return " ".join(await _parts_of(page, "body", True, []))
    omitted = field_names(settings.elements_to_omit)
    wanted = (settings.css_selector or "body", settings.only_content, omitted)
    return stringify(await _parts_of(page, *wanted), 2)


async def _parts_of(page: str, selector: str, as_text: bool, omitted: Sequence[str]) -> list[str]:
    """What the selector finds in a page: as HTML, or as text without the omitted elements."""
    kind = "text" if as_text else "html"
    rule = Rule("parts", selector, kind, skip_selectors=",".join(omitted), return_array=True)
    found = await extract_from(page, [rule], Style("laid out", trims=True))
    return [on_one_line(part or "") for part in found["parts"]]
