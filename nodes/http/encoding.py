"""Writes a workflow's values as queries, headers and bodies."""

import base64
import math
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from msgspec import structs

from ..sdk.errors import NodeError
from ..sdk.items import File
from ..sdk.json_input import json_or
from ..sdk.values import (
    UNDEFINED,
    JsonObject,
    Value,
    is_array,
    is_nullish,
    is_object,
    stringify,
    to_json,
    to_text,
)
from .messages import (
    ArrayFormat,
    Body,
    FormBody,
    Headers,
    JsonBody,
    MultipartBody,
    Request,
    TextBody,
)

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_DOCUMENTS = f"{JSON},text/html,application/xhtml+xml,application/xml,text/*;q=0.9"
_ACCEPTED = {
    "json": f"{JSON},text/*;q=0.99",
    "text": f"{_DOCUMENTS}, */*;q=0.1",
    "file": f"{_DOCUMENTS}, image/*;q=0.8, */*;q=0.7",
}

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def form_values(value: Value) -> Value:
    """Like `to_json`, but in a query or a form NaN and Infinity are text, and not null."""
    if is_object(value):
        return {key: form_values(each) for key, each in value.items() if each is not UNDEFINED}
    if is_array(value):
        return [form_values(each) for each in value]
    is_unbounded = isinstance(value, float) and not math.isfinite(value)
    return to_text(value) if is_unbounded else to_json(value)


def url_encoded(fields: JsonObject, arrays: ArrayFormat = "indices") -> str:
    """Nested values are written with brackets: `a[b][0]=1`."""
    pairs = (pair for name, value in fields.items() for pair in _flat(name, value, arrays))
    return "&".join(f"{quote(name, safe='')}={quote(text, safe='')}" for name, text in pairs)


def _flat(name: str, value: Value, arrays: ArrayFormat) -> Iterator[tuple[str, str]]:
    if is_object(value):
        for key, each in value.items():
            yield from _flat(f"{name}[{key}]", each, arrays)
    elif is_array(value):
        for index, each in enumerate(value):
            suffix = {"indices": f"[{index}]", "brackets": "[]", "repeat": ""}[arrays]
            yield from _flat(name + suffix, each, arrays)
    else:
        yield name, "" if value is None else to_text(value)


def headers_from(values: Mapping[str, Value], lower_case: bool = False) -> Headers:
    """Line breaks are dropped from the values, so that none can begin a header of its own."""
    headers: dict[str, tuple[str, str | list[str]]] = {}
    for given, value in values.items():
        name = given.strip()
        if is_nullish(value) or value is False:
            continue
        if not _HEADER_NAME.fullmatch(name):
            raise NodeError(f"{given!r} cannot be the name of a header")
        text = [_header_text(each) for each in value] if is_array(value) else _header_text(value)
        headers[name.lower()] = (name.lower() if lower_case else name, text)
    return dict(headers.values())


def _header_text(value: Value) -> str:
    return _CONTROL_CHARACTERS.sub("", to_text(value)).strip(" \t")


def header_of(headers: Headers, name: str) -> str | None:
    """By its lower-case name."""
    return next((to_text(value) for key, value in headers.items() if key.lower() == name), None)


def with_default(headers: Headers, name: str, value: str) -> Headers:
    """`name` is in lower case."""
    return headers if name in map(str.lower, headers) else {name: _header_text(value), **headers}


def accepting(headers: Headers, response_format: str) -> Headers:
    """Asks for the format that the node will read, unless the workflow asks for its own."""
    return with_default(headers, "accept", _ACCEPTED.get(response_format, _ACCEPTED["file"]))


def basic_token(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def fields_from(value: Value, subject: str) -> JsonObject:
    """An object's fields, or an array's elements by index."""
    if is_array(value):
        return {str(index): each for index, each in enumerate(value)}
    if not is_object(value) and not is_nullish(value):
        raise NodeError(f"{subject} must be a JSON object")
    return value or {}


def multipart_from(fields: Mapping[str, Value]) -> MultipartBody:
    """An array gives one part for each element."""
    return MultipartBody(
        [
            part_from(name, each)
            for name, value in fields.items()
            for each in (value if is_array(value) else [value])
        ]
    )


def part_from(name: str, value: Value) -> tuple[str, str | File]:
    if is_object(value) or is_array(value):
        raise NodeError(f"The form field {name!r} must be text, not an object or an array")
    return name, value if isinstance(value, File) else to_text(value)


def body_from(value: Value, headers: Headers, arrays: ArrayFormat = "indices") -> Body | None:
    """Text is sent as it is, and anything else as JSON, unless the Content-Type says otherwise."""
    content_type = header_of(headers, "content-type") or ""
    if is_nullish(value):
        return None
    if is_object(value) and FORM in content_type:
        return FormBody(form_values(value), arrays)
    if is_object(value) and MULTIPART in content_type:
        return multipart_from(value)
    if not isinstance(value, str):
        return JsonBody(to_json(value))
    if JSON in content_type and json_or(value) is UNDEFINED:
        return TextBody(stringify(value))
    return TextBody(value)


def with_body_fields(request: Request, fields: JsonObject) -> Request:
    """Adds fields to a body of any kind that has them."""
    if not fields:
        return request
    match request.body:
        case None:
            body = body_from(merged({}, fields), request.headers)
        case JsonBody(value) if is_object(value):
            body = JsonBody(merged(value, fields))
        case FormBody(present, arrays):
            body = FormBody(merged(present, fields), arrays)
        case MultipartBody(parts):
            added = merged({}, fields)
            kept = [part for part in parts if part[0] not in added]
            body = MultipartBody(kept + multipart_from(added).parts)
        case _:
            raise NodeError("Fields can be added only to a body that is a JSON object or a form")
    return structs.replace(request, body=body)


def merged(base: JsonObject, changes: JsonObject) -> JsonObject:
    """Object by object, at any depth. An undefined value changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        if is_object(value) and is_object(present := base.get(key)):
            result[key] = merged(present, value)
        elif value is not UNDEFINED:
            result[key] = to_json(value)
    return result
