"""Turns a reply into items, as HTTP Request does from version 3 on."""

from typing import Literal

from msgspec import Struct, structs

from ..sdk.host import Payloads
from ..sdk.items import Item
from ..sdk.json_input import MAX_JSON_BYTES, json_from, json_or
from ..sdk.values import UNDEFINED, Value, is_array, is_object, stringify
from .decoding import facts_of, file_from, holding, json_item, text_of, value_of
from .encoding import JSON
from .messages import Head, Response, text_limit
from .settings_v3 import Reading

Format = Literal["json", "text", "file"]

_FILE_TYPES = (
    "audio/",
    "image/",
    "video/",
    *(
        f"application/{subtype}"
        for subtype in [
            "epub+zip",
            "gzip",
            "msword",
            "octet-stream",
            "pdf",
            "vnd.amazon.ebook",
            "vnd.ms-excel",
            "vnd.ms-fontobject",
            "vnd.oasis.opendocument.presentation",
            "vnd.rar",
            "vnd.visio",
            "x-7z-compressed",
            "x-bzip",
            "x-cdf",
            "x-tar",
            "zip",
            "vnd.openxmlformats-officedocument",
        ]
    ),
)
"""The types that are detected as files. Any other but JSON is read as text."""


class Page(Struct, frozen=True):
    """A reply, read in the format that the node asks for."""

    response: Response
    format: Format
    body: Value


def _format_of(head: Head, reading: Reading) -> Format:
    if reading.response_format != "autodetect":
        return reading.response_format
    content_type = head.header("content-type").lower()
    if JSON in content_type:
        return "json"
    return "file" if content_type.startswith(_FILE_TYPES) else "text"


def limit_of(reading: Reading, head: Head) -> int | None:
    if (form := _format_of(head, reading)) == "file":
        return None
    return MAX_JSON_BYTES if form == "json" else text_limit(head)


def read_page(response: Response, reading: Reading, forgiving: bool) -> Page:
    """If `forgiving`, a reply that says it is JSON and is not counts as an empty object."""
    if (form := _format_of(response.head, reading)) == "file":
        return Page(response, form, {})
    if reading.response_format != "autodetect":
        return Page(response, form, value_of(response))
    text = text_of(response)
    if form == "text":
        return Page(response, form, text or UNDEFINED)
    lenient = forgiving or not text or text.isspace()
    return Page(response, form, json_or(text, {}) if lenient else json_from(text, "The reply"))


def items_of(
    page: Page, reading: Reading, index: int, item: Item, payloads: Payloads
) -> list[Item]:
    facts = facts_of(page.response.head) if reading.full_response else {}
    field = "data" if reading.response_format == "autodetect" else reading.output_property_name
    body = page.body
    if page.format == "file":
        file = file_from(page.response, payloads)
        if not file.file_name and file.file_extension:
            file = structs.replace(file, file_name=f"{field}.{file.file_extension}")
        return [Item(facts or item.json, index, (item.binary or {}) | {field: file})]
    if page.format == "text":
        text = stringify(body) if is_object(body) or is_array(body) else body
        return [Item(holding(field, text) | facts, index)]
    if isinstance(body, str):
        body = json_from(body.strip() or "{}", "The reply")
    if reading.full_response:
        return [Item(holding("body", body) | facts, index)]
    return [json_item(each, index) for each in (body if is_array(body) else [body])]
