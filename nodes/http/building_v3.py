"""Builds an item's request from the parameters of HTTP Request, version 3 and later."""

from urllib.parse import parse_qsl

from msgspec import structs

from ..sdk.attachments import file_of
from ..sdk.errors import NodeError
from ..sdk.items import Item
from ..sdk.json_input import json_from
from ..sdk.paths import set_field
from ..sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, to_text
from .encoding import (
    FORM,
    JSON,
    MULTIPART,
    accepting,
    body_from,
    fields_from,
    form_values,
    header_of,
    headers_from,
    multipart_from,
    part_from,
    with_default,
)
from .messages import (
    DEFAULT_MAX_REDIRECTS,
    DEFAULT_TIMEOUT_MS,
    Body,
    FileBody,
    FormBody,
    Headers,
    MultipartBody,
    Request,
)
from .settings_v3 import Pair, RedirectOption, Settings

_BODILESS_METHODS = ("HEAD", "OPTIONS", "TRACE")


def build_request(settings: Settings, item: Item, version: float) -> Request:
    options, method = settings.options, settings.method.upper()
    response_format = options.response.response_format
    headers = accepting(_headers(settings, version), response_format)
    body = None
    if settings.send_body and method not in _BODILESS_METHODS:
        body, headers = _body(settings, headers, item, version)
    return Request(
        method,
        settings.url.strip(),
        query=form_values(_query(settings, version)),
        arrays=options.query_parameter_arrays,
        headers=headers,
        body=body,
        timeout_ms=options.timeout or DEFAULT_TIMEOUT_MS,
        max_redirects=_max_redirects(options.redirect, version),
        credentials_follow_redirects=options.send_credentials_on_cross_origin_redirect,
        proxy=options.proxy,
        verify_certificate=not options.allow_unauthorized_certs,
    )


def _max_redirects(option: RedirectOption | None, version: float) -> int:
    if option is None:
        return DEFAULT_MAX_REDIRECTS if version >= 4 else 0
    if (chosen := option.redirect) is None:
        return 0
    follow = version >= 4 if chosen.follow_redirects is None else chosen.follow_redirects
    return (chosen.max_redirects or DEFAULT_MAX_REDIRECTS) if follow else 0


def _fields(pairs: list[Pair], version: float) -> JsonObject:
    """From version 4.3 a repeated name gathers its values. Before that, the last one holds."""
    fields: JsonObject = {}
    for pair in pairs:
        earlier = fields.get(pair.name, UNDEFINED)
        if version >= 4.3 and earlier is not UNDEFINED:
            fields[pair.name] = [*(earlier if is_array(earlier) else [earlier]), pair.value]
        else:
            fields[pair.name] = pair.value
    return fields


def _query(settings: Settings, version: float) -> JsonObject:
    if not settings.send_query:
        return {}
    if settings.specify_query == "json":
        return fields_from(json_from(to_text(settings.json_query), "The query"), "The query")
    return _fields(settings.query_parameters, version)


def _headers(settings: Settings, version: float) -> Headers:
    if not settings.send_headers:
        return {}
    if settings.specify_headers == "json":
        subject = "The list of headers"
        fields = fields_from(json_from(to_text(settings.json_headers), subject), subject)
    else:
        named = [pair for pair in settings.header_parameters if pair.name]
        fields = _fields(named, version)
    return headers_from(fields, settings.options.lowercase_headers)


def _body(
    settings: Settings, headers: Headers, item: Item, version: float
) -> tuple[Body | None, Headers]:
    """The body, and the headers with the Content-Type that goes with it."""
    match settings.content_type:
        case "json":
            value = _json_body(settings, version)
            if settings.options.response.response_format in ("json", "text"):
                headers = with_default(headers, "content-type", JSON)
            return body_from(value, headers), headers
        case "form-urlencoded":
            fields = _form_fields(settings, version)
            if MULTIPART in (header_of(headers, "content-type") or ""):
                return multipart_from(fields), headers
            return FormBody(form_values(fields)), headers_from(headers | {"content-type": FORM})
        case "multipart-form-data":
            return _multipart(settings.body_parameters, item, version), headers
        case "binaryData":
            return FileBody(file_of(item, settings.input_data_field_name)), headers
        case "raw":
            headers = headers_from(headers | {"content-type": settings.raw_content_type})
            return body_from(settings.body, headers), headers


def _json_body(settings: Settings, version: float) -> Value:
    if settings.specify_body == "json":
        given = settings.json_body
        if is_object(given) or is_array(given):
            return given
        return json_from(to_text(given), "The JSON body")
    if version < 4:
        return _form_fields(settings, version)
    fields: JsonObject = {}
    for pair in settings.body_parameters:
        set_field(fields, pair.name, pair.value)
    return fields


def _form_fields(settings: Settings, version: float) -> JsonObject:
    if settings.specify_body == "keypair":
        return _fields(settings.body_parameters, version)
    if is_object(settings.body):
        return {name: to_text(value) for name, value in settings.body.items()}
    return dict(parse_qsl(to_text(settings.body).removeprefix("?"), keep_blank_values=True))


def _multipart(pairs: list[Pair], item: Item, version: float) -> MultipartBody:
    """From version 4.2 each pair is a part. Before that, a name's last value holds."""
    values: list[tuple[str, Value]] = []
    for pair in pairs:
        if pair.parameter_type == "formData":
            values.append((pair.name, pair.value))
        elif pair.input_data_field_name:
            file = file_of(item, pair.input_data_field_name)
            values.append((pair.name, structs.replace(file, file_name=file.file_name or "file")))
        elif version >= 4.2:
            raise NodeError(f"The form field {pair.name!r} does not say which file to send")
    if version < 4.2:
        return multipart_from(dict(values))
    return MultipartBody([part_from(name, value) for name, value in values])
