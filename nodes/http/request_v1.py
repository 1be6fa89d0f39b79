from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from ...engine.workflow import Node
from ..sdk.attachments import file_of
from ..sdk.context import Context
from ..sdk.each_item import NO_PARAMETERS
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import Item, Outputs
from ..sdk.json_input import MAX_JSON_BYTES, json_from
from ..sdk.node_type import NodeType
from ..sdk.parameters import Fields, Inside, Options, Parameters, When
from ..sdk.values import UNDEFINED, JsonObject, Value, is_array, is_nullish, is_object, to_text
from .addresses import href_of
from .authentication import credential_type, required_fields
from .batches import Batches
from .calls import Caller
from .decoding import facts_of, failure_fields, file_from, holding, json_item, value_of
from .encoding import (
    FORM,
    JSON,
    accepting,
    body_from,
    fields_from,
    form_values,
    headers_from,
    multipart_from,
    with_default,
)
from .messages import (
    DEFAULT_MAX_REDIRECTS,
    ArrayFormat,
    Body,
    FileBody,
    FormBody,
    Headers,
    Limit,
    Request,
    Response,
    TextBody,
    text_limit,
)

_WRITING_METHODS = ("PATCH", "POST", "PUT")
_LIMITS: dict[str, Limit] = {
    "json": lambda _: MAX_JSON_BYTES,
    "string": text_limit,
    "file": lambda _: None,
}


class Pair(Fields, frozen=True):
    name: str = ""
    value: Value = ""


Pairs = Annotated[list[Pair], Inside("parameter")]


class RequestOptions(Options, frozen=True):
    batch_interval: float = 0
    batch_size: int = -1
    body_content_custom_mime_type: str = ""
    body_content_type: Literal["json", "raw", "multipart-form-data", "form-urlencoded"] = "json"
    follow_all_redirects: bool = False
    follow_redirect: bool = True
    full_response: bool = False
    ignore_response_code: bool = False
    proxy: str = ""
    split_into_items: bool = False
    timeout: float = 3_600_000
    use_query_string: bool = False


_AS_JSON, _AS_PAIRS = When(json_parameters=True), When(json_parameters=False)
_MAY_SEND_FILE = When(json_parameters=True, request_method=_WRITING_METHODS)
_WRITES_JSON = When(json_parameters=True, request_method=_WRITING_METHODS, send_binary_data=False)
_DELETES_JSON = When(json_parameters=True, request_method="DELETE")
_SENDS_PAIRS = When(json_parameters=False, request_method=(*_WRITING_METHODS, "DELETE"))


class Settings(Fields, frozen=True):
    request_method: str = "GET"
    url: str = ""
    allow_unauthorized_certs: bool = False
    response_format: Literal["json", "string", "file"] = "json"
    data_property_name: str = "data"
    json_parameters: bool = False
    send_binary_data: Annotated[bool, _MAY_SEND_FILE] = False
    binary_property_name: Annotated[str, When(send_binary_data=True)] = "data"
    body_parameters_json: Annotated[Value, _WRITES_JSON, _DELETES_JSON] = ""
    body_parameters_ui: Annotated[Pairs, _SENDS_PAIRS] = []
    header_parameters_json: Annotated[Value, _AS_JSON] = ""
    header_parameters_ui: Annotated[Pairs, _AS_PAIRS] = []
    query_parameters_json: Annotated[Value, _AS_JSON] = ""
    query_parameters_ui: Annotated[Pairs, _AS_PAIRS] = []
    options: RequestOptions = RequestOptions()


class EarlyHttpRequest(NodeType):
    """Calls a URL for each item. Each request is recorded, and is not made again once it worked."""

    title = "HTTP Request"
    versions = (1, 2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.credential_type = credential_type(node.parameters)
        self.required_fields = required_fields(node.parameters)
        self._settings = Parameters(Settings, node.parameters)

    async def run(self, context: Context) -> Outputs:
        """Only a request fails its item alone. Bad parameters or a bad reply fail the node."""
        items = context.items
        settings_of = await self._settings.for_items(context, range(len(items)))
        requests = [_request(settings_of(index), item) for index, item in enumerate(items)]
        caller = Caller(context, self.credential_type)
        options = settings_of(0).options if items else RequestOptions()
        pause_ms = options.batch_interval if options.batch_size >= 0 else 0
        batches = Batches(context, caller, options.batch_size, pause_ms)

        async def fetch(index: int, item: Item, _: Fields) -> Sequence[Item | NodeError]:
            settings = settings_of(index)
            read = partial(_items, settings, index, item, context.run.payloads)
            limit = _LIMITS[settings.response_format]
            any_status = settings.options.ignore_response_code
            return await caller.fetch(index, requests[index], read, any_status, limit)

        def failed(index: int, _: Item, error: NodeError) -> Item | NodeError:
            if error.details is None:
                return error
            return Item({"error": failure_fields(error, settings_of(index).response_format)}, index)

        made: list[Item] = []
        for result in await batches.each_item(NO_PARAMETERS, fetch, failed):
            if isinstance(result, NodeError):
                raise result
            made.append(result)
        return [made]


def _request(settings: Settings, item: Item) -> Request:
    options, method, url = settings.options, settings.request_method.upper(), settings.url.strip()
    href_of(url)
    if settings.json_parameters:
        query = fields_from(_parsed(settings.query_parameters_json, "The query"), "The query")
        subject = "The list of headers"
        headers = headers_from(
            fields_from(_parsed(settings.header_parameters_json, subject), subject)
        )
    else:
        query = _gathered(settings.query_parameters_ui)
        headers = headers_from(_fields(settings.header_parameters_ui), lower_case=True)
    if method in _WRITING_METHODS and options.body_content_custom_mime_type:
        headers = headers_from(headers | {"content-type": options.body_content_custom_mime_type})
    arrays: ArrayFormat = "repeat" if options.use_query_string else "indices"
    body, headers = _body(settings, method, headers, item, arrays)
    follows = options.follow_all_redirects or (
        options.follow_redirect and method in ("GET", "HEAD")
    )
    return Request(
        method,
        url,
        query=form_values(query),
        arrays=arrays,
        headers=accepting(headers, settings.response_format.replace("string", "text")),
        body=body,
        timeout_ms=options.timeout,
        max_redirects=DEFAULT_MAX_REDIRECTS if follows else 0,
        proxy=options.proxy,
        verify_certificate=not settings.allow_unauthorized_certs,
    )


def _parsed(given: Value, subject: str) -> Value:
    if given == "":
        return None
    return given if is_object(given) or is_array(given) else json_from(to_text(given), subject)


def _fields(pairs: list[Pair]) -> JsonObject:
    return {pair.name: pair.value for pair in pairs}


def _gathered(pairs: list[Pair]) -> JsonObject:
    """A repeated name adds to the text or the array before it, and replaces any other value."""
    fields: JsonObject = {}
    for pair in pairs:
        earlier = fields.get(pair.name, UNDEFINED)
        listed = [earlier] if isinstance(earlier, str) else earlier
        fields[pair.name] = [*listed, pair.value] if is_array(listed) else pair.value
    return fields


def _body(
    settings: Settings, method: str, headers: Headers, item: Item, arrays: ArrayFormat
) -> tuple[Body | None, Headers]:
    """The body, and the headers with the Content-Type that goes with it."""
    kind = settings.options.body_content_type if method in _WRITING_METHODS else "json"
    if not settings.json_parameters:
        value = _fields(settings.body_parameters_ui) or None
    elif settings.send_binary_data:
        return _files(kind, settings.binary_property_name, item), headers
    elif kind == "raw":
        value = settings.body_parameters_json or None
    else:
        value = _parsed(settings.body_parameters_json, "The body")
    if is_nullish(value):
        return None, headers
    if kind == "multipart-form-data":
        return multipart_from(fields_from(value, "The body")), headers
    if kind == "form-urlencoded":
        form = (
            TextBody(value)
            if isinstance(value, str)
            else FormBody(form_values(fields_from(value, "The body")))
        )
        return form, headers_from(headers | {"content-type": FORM})
    if kind == "json" or settings.response_format == "file":
        headers = with_default(headers, "content-type", JSON)
    return body_from(value, headers, arrays), headers


def _files(kind: str, names: str, item: Item) -> Body:
    if kind == "raw":
        return FileBody(file_of(item, names))
    if kind != "multipart-form-data":
        raise NodeError("To send a file, set the body's content type to raw or to multipart")
    entries = [entry.strip().split(":") for entry in names.split(",")]
    if entries == [[entries[0][0]]]:
        entries = [["file", entries[0][0]]]
    if any(len(entry) < 2 for entry in entries):
        raise NodeError("To send several files, name them as formField:fileField, with commas")
    return multipart_from({name: file_of(item, source) for name, source, *_ in entries})


def _items(
    settings: Settings, index: int, item: Item, payloads: Payloads, response: Response
) -> list[Item]:
    facts = facts_of(response.head) if settings.options.full_response else {}
    name = settings.data_property_name
    if settings.response_format == "file":
        files = (item.binary or {}) | {name: file_from(response, payloads)}
        return [Item(facts or item.json, index, files)]
    body = value_of(response)
    if settings.response_format == "string":
        return [Item(holding(name, body) | facts, index)]
    if isinstance(body, str):
        body = json_from(body, "The reply")
    if facts:
        return [Item(holding("body", body) | facts, index)]
    split = settings.options.split_into_items and is_array(body)
    return [json_item(each, index) for each in (body if split else [body])]
