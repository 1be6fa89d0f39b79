"""The parameters of HTTP Request from version 3 on."""

from typing import Annotated, ClassVar, Literal

from msgspec import field

from ..sdk.parameters import Fields, Inside, Options, Verbatim
from ..sdk.values import JsonObject, Value
from .messages import DEFAULT_MAX_REDIRECTS, ArrayFormat
from .shown import Conditions, Rules, shown

ResponseFormat = Literal["autodetect", "json", "text", "file"]


class Pair(Fields, frozen=True):
    name: str = ""
    value: Value = ""
    parameter_type: Literal["formData", "formBinaryData"] = "formData"
    input_data_field_name: str = ""


Pairs = Annotated[list[Pair], Inside("parameters")]


def _one_blank_pair() -> list[Pair]:
    return [Pair()]


class Redirects(Fields, frozen=True):
    follow_redirects: bool | None = None
    max_redirects: int = DEFAULT_MAX_REDIRECTS


class RedirectOption(Fields, frozen=True):
    redirect: Redirects | None = None


class Reading(Fields, frozen=True):
    full_response: bool = False
    never_error: bool = False
    response_format: ResponseFormat = "autodetect"
    output_property_name: str = "data"


_EARLY_OPTIONS = """batchInterval batchSize bodyContentCustomMimeType bodyContentType fullResponse
    followAllRedirects followRedirect ignoreResponseCode splitIntoItems useQueryString"""
"""Those of versions 1 and 2. Files that were upgraded by hand keep them, and n8n drops them."""


class RequestOptions(Options, frozen=True):
    ignored: ClassVar[frozenset[str]] = frozenset({"webdavMethods", *_EARLY_OPTIONS.split()})

    allow_unauthorized_certs: bool = False
    lowercase_headers: bool = True
    proxy: str = ""
    query_parameter_arrays: ArrayFormat = "indices"
    redirect: RedirectOption | None = None
    response: Annotated[Reading, Inside("response")] = Reading()
    send_credentials_on_cross_origin_redirect: bool = False
    timeout: float = 0
    batching: Verbatim = None
    pagination: Verbatim = None


class Settings(Fields, frozen=True):
    method: str = "GET"
    url: str = ""
    send_query: bool = False
    specify_query: Literal["keypair", "json"] = "keypair"
    query_parameters: Pairs = field(default_factory=_one_blank_pair)
    json_query: Value = ""
    send_headers: bool = False
    specify_headers: Literal["keypair", "json"] = "keypair"
    header_parameters: Pairs = field(default_factory=_one_blank_pair)
    json_headers: Value = ""
    send_body: bool = False
    content_type: Literal["json", "form-urlencoded", "multipart-form-data", "binaryData", "raw"] = (
        "json"
    )
    specify_body: Literal["keypair", "json", "string"] = "keypair"
    body_parameters: Pairs = field(default_factory=_one_blank_pair)
    json_body: Value = ""
    body: Value = ""
    raw_content_type: str = ""
    input_data_field_name: str = ""
    options: RequestOptions = RequestOptions()


class Batch(Fields, frozen=True):
    batch_size: int = 50
    batch_interval: float = 1000


class Batching(Fields, frozen=True):
    batch: Batch | None = None


def shown_parameters(raw: JsonObject) -> JsonObject:
    query: Conditions = {"sendQuery": (True,)}
    headers: Conditions = {"sendHeaders": (True,)}
    body: Conditions = {"sendBody": (True,)}
    in_fields: Conditions = {**body, "contentType": ("json", "form-urlencoded")}
    rules: Rules = {
        "queryParameters": [{**query, "specifyQuery": ("keypair",)}],
        "jsonQuery": [{**query, "specifyQuery": ("json",)}],
        "headerParameters": [{**headers, "specifyHeaders": ("keypair",)}],
        "jsonHeaders": [{**headers, "specifyHeaders": ("json",)}],
        "bodyParameters": [
            {**in_fields, "specifyBody": ("keypair",)},
            {**body, "contentType": ("multipart-form-data",)},
        ],
        "jsonBody": [{**body, "contentType": ("json",), "specifyBody": ("json",)}],
        "body": [{**in_fields, "specifyBody": ("string",)}, {**body, "contentType": ("raw",)}],
        "rawContentType": [{**body, "contentType": ("raw",)}],
        "inputDataFieldName": [{**body, "contentType": ("binaryData",)}],
    }
    return shown(raw, Settings, rules)
