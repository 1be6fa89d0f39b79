"""The parameters of HTTP Request from version 3 on."""

from typing import Annotated, ClassVar, Literal

from msgspec import field

from ..sdk.parameters import Fields, Inside, Options, Verbatim, When
from ..sdk.values import Value
from .messages import DEFAULT_MAX_REDIRECTS, ArrayFormat

ResponseFormat = Literal["autodetect", "json", "text", "file"]


class Pair(Fields, frozen=True):
    name: str = ""
    value: Value = ""
    parameter_type: Literal["formData", "formBinaryData"] = "formData"
    input_data_field_name: str = ""


Pairs = Annotated[list[Pair], Inside("parameters")]
_ONE_BLANK_PAIR: list[Pair] = field(default_factory=lambda: [Pair()])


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


_QUERY_PAIRS = When(send_query=True, specify_query="keypair")
_HEADER_PAIRS = When(send_headers=True, specify_headers="keypair")
_IN_FIELDS = ("json", "form-urlencoded")
_BODY_PAIRS = When(send_body=True, content_type=_IN_FIELDS, specify_body="keypair")
_JSON_BODY = When(send_body=True, content_type="json", specify_body="json")
_TEXT_BODY = When(send_body=True, content_type=_IN_FIELDS, specify_body="string")
_MULTIPART = When(send_body=True, content_type="multipart-form-data")
_RAW = When(send_body=True, content_type="raw")


class Settings(Fields, frozen=True):
    method: str = "GET"
    url: str = ""
    send_query: bool = False
    specify_query: Literal["keypair", "json"] = "keypair"
    query_parameters: Annotated[Pairs, _QUERY_PAIRS] = _ONE_BLANK_PAIR
    json_query: Annotated[Value, When(send_query=True, specify_query="json")] = ""
    send_headers: bool = False
    specify_headers: Literal["keypair", "json"] = "keypair"
    header_parameters: Annotated[Pairs, _HEADER_PAIRS] = _ONE_BLANK_PAIR
    json_headers: Annotated[Value, When(send_headers=True, specify_headers="json")] = ""
    send_body: bool = False
    content_type: Literal["json", "form-urlencoded", "multipart-form-data", "binaryData", "raw"] = (
        "json"
    )
    specify_body: Literal["keypair", "json", "string"] = "keypair"
    body_parameters: Annotated[Pairs, _BODY_PAIRS, _MULTIPART] = _ONE_BLANK_PAIR
    json_body: Annotated[Value, _JSON_BODY] = ""
    body: Annotated[Value, _TEXT_BODY, _RAW] = ""
    raw_content_type: Annotated[str, _RAW] = ""
    input_data_field_name: Annotated[str, When(send_body=True, content_type="binaryData")] = ""
    options: RequestOptions = RequestOptions()


class Batch(Fields, frozen=True):
    batch_size: int = 50
    batch_interval: float = 1000


class Batching(Fields, frozen=True):
    batch: Batch | None = None
