"""Reads what a server sent: text, JSON, files and errors."""

import posixpath
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec import structs

from ..sdk.attachments import describe_file, make_file
from ..sdk.errors import NodeError
from ..sdk.headers import parameters_of
from ..sdk.host import Payloads
from ..sdk.items import File, Item
from ..sdk.json_input import json_or
from ..sdk.text import decode_text, decode_value, encoding_of
from ..sdk.values import UNDEFINED, JsonObject, Value, is_nullish, stringify
from ..secrets.cutting import cut
from .messages import Head, Response, StoredBody

MAX_QUOTED_CHARACTERS = 10_000
"""How much of a reply an error repeats."""


def with_encoding(response: Response) -> Response:
    """The reply in memory, with the encoding that is recorded so that all readers get one text."""
    head, data = response.head, response.data
    kind = head.header("content-type").partition(";")[0].strip().lower()
    is_markup = not kind or kind.endswith(("html", "xml"))
    if is_markup or head.charset or kind.startswith("text/") or kind.endswith("json"):
        head = structs.replace(head, charset=encoding_of(data, head.charset, is_markup=is_markup))
    return Response(head, data)


def text_of(response: Response) -> str:
    return decode_text(response.data, response.head.charset)


def value_of(response: Response) -> Value:
    """JSON if the body is that, whatever its type says. Else its text, or undefined if empty."""
    text = text_of(response)
    return json_or(text, text or UNDEFINED)


def holding(field: str, body: Value) -> JsonObject:
    return {} if body is UNDEFINED else {field: body}


def json_item(body: Value, index: int) -> Item:
    return Item({} if is_nullish(body) else body, index)


def facts_of(head: Head) -> JsonObject:
    """What a full response holds beside its body."""
    return {"headers": dict(head.headers), "statusCode": head.status, "statusMessage": head.reason}


def file_from(response: Response, payloads: Payloads) -> File:
    """The bytes are the recorded reply's, so they are not stored again."""
    head = response.head
    path = _offered_name(head) or urlsplit(head.url).path
    name = posixpath.basename(path.rstrip("/"))
    mime_type = head.header("content-type").partition(";")[0].strip()
    if isinstance(body := response.body, StoredBody):
        file = describe_file(payloads, body.digest, body.size, name=name, mime_type=mime_type)
    else:
        file = make_file(payloads, response.data, name=name, mime_type=mime_type)
    return structs.replace(file, directory=head.url if file.file_name else None)


def _offered_name(head: Head) -> str:
    name = parameters_of(head.header("content-disposition")).get("filename", "")
    return decode_value(unquote_to_bytes(name)).replace("\\", "/")


def quoted(text: str) -> str:
    return cut(text, MAX_QUOTED_CHARACTERS)


def status_error(response: Response) -> NodeError:
    head = response.head
    start = next(response.pieces())
    text = quoted(decode_text(start, head.charset))
    return NodeError(
        f"The server answered {head.status} {head.reason}".rstrip(),
        description=text or None,
        details={
            "code": "ERR_BAD_REQUEST" if 400 <= head.status < 500 else "ERR_BAD_RESPONSE",
            "status": head.status,
            "headers": head.headers,
            "body": json_or(text, text),
        },
    )


def failure_fields(error: NodeError, response_format: str) -> JsonObject:
    """A failed request as workflows written for n8n read it."""
    details = error.details or {}
    if "status" not in details:
        return {"message": error.message, "name": "Error", "code": details.get("code")}
    status = details["status"]
    unparsed = response_format in ("autodetect", "file")
    body = (error.description or "") if unparsed else details["body"]
    return {
        "message": f"{status} - {stringify(body)}",
        "name": "AxiosError",
        "code": details["code"],
        "status": status,
        "statusCode": status,
        "error": body,
        "response": {"status": status, "headers": details["headers"]},
    }
