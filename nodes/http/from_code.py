"""`this.helpers.httpRequest` and the older `this.helpers.request`, for code in a workflow."""

from typing import Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ..sdk.attachments import make_file
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.paths import get_field
from ..sdk.values import JsonObject, Value, is_array, is_object, to_text
from .addresses import href_of
from .calls import Caller
from .decoding import facts_of, holding, status_error, text_of, value_of
from .encoding import (
    FORM,
    JSON,
    basic_token,
    body_from,
    headers_from,
    multipart_from,
    with_default,
)
from .messages import (
    DEFAULT_MAX_REDIRECTS,
    DEFAULT_TIMEOUT_MS,
    ArrayFormat,
    Body,
    FileBody,
    FormBody,
    Headers,
    Request,
    Response,
    TextBody,
)


class Login(Struct, frozen=True):
    username: str = ""
    password: str = ""
    user: str = ""
    pass_: str = msgspec.field(default="", name="pass")
    bearer: str | None = None


class Proxy(Struct, frozen=True):
    host: str
    port: int | None = None
    protocol: str = "http"
    auth: Login | None = None


class StatusesIgnored(Struct, frozen=True):
    except_: tuple[int, ...] = msgspec.field(default=(), name="except")


class QueryStyle(Struct, frozen=True, rename="camel"):
    array_format: ArrayFormat | None = None


class RequestOptions(Struct, frozen=True, rename="camel"):
    url: str = ""
    base_url: str = msgspec.field(default="", name="baseURL")
    method: str = "GET"
    headers: JsonObject | None = None
    qs: JsonObject | None = None
    array_format: ArrayFormat | None = None
    body: Any = None
    auth: Login | None = None
    json: Any = None
    encoding: str | UnsetType | None = UNSET
    timeout: float = DEFAULT_TIMEOUT_MS
    proxy: str | Proxy | None = None
    max_redirects: int = DEFAULT_MAX_REDIRECTS
    disable_follow_redirect: bool = False
    send_credentials_on_cross_origin_redirect: bool = False
    skip_ssl_certificate_validation: bool = False
    ignore_http_status_errors: bool | StatusesIgnored = False
    return_full_response: bool = False
    agent_options: JsonObject | None = None

    # The older helper's own.
    uri: str = ""
    form: JsonObject | str | None = None
    form_data: JsonObject | None = None
    use_querystring: bool = False
    qs_stringify_options: QueryStyle = QueryStyle()
    follow_redirect: bool = True
    follow_all_redirects: bool = False
    reject_unauthorized: bool = True
    simple: bool = True
    resolve_with_full_response: bool = False


async def request(
    context: Context, item_index: int, options: JsonObject, legacy: bool = False
) -> Value:
    """Makes a recorded call, and gives its body or its full response as JSON.

    Bytes go both ways as a Buffer's JSON: `{"type": "Buffer", "data": [...]}`. `legacy` is for
    `this.helpers.request`, and is implied by a `uri`.
    """
    try:
        given = msgspec.convert(options, RequestOptions, strict=False)
    except msgspec.ValidationError as error:
        raise NodeError(f"The options of the request are not valid: {error}") from None
    legacy = legacy or bool(given.uri)

    def accepted(response: Response) -> bool:
        head, ignored = response.head, given.ignore_http_status_errors
        if isinstance(ignored, StatusesIgnored):
            return head.status not in ignored.except_
        return head.ok or ignored or not given.simple

    built = _request(given, legacy, context.run.payloads)
    caller = Caller(context)
    response = await caller.call(item_index, built, accepted, _identity)
    if not accepted(response):
        raise status_error(response)
    body = await caller.room.work_on(response.size, _read, response, given, legacy)
    if given.return_full_response or given.resolve_with_full_response:
        return holding("body", body) | facts_of(response.head)
    return body


def _identity(request: Request) -> object:
    """Code may send many things to one address for one item, so the body counts too."""
    return request.method, request.url, request.query, request.body


def _request(given: RequestOptions, legacy: bool, payloads: Payloads) -> Request:
    if given.agent_options:
        raise NodeError("The option agentOptions is not supported")
    method, url = given.method.upper(), given.url or given.uri
    if given.base_url and "://" not in url:
        url = f"{given.base_url.rstrip('/')}/{url.lstrip('/')}" if url else given.base_url
    headers = _headers(given)
    body = None
    if legacy or method != "GET":
        body, headers = _body(given, legacy, headers, payloads)
    follows = given.follow_redirect and not given.disable_follow_redirect
    if legacy:
        follows = given.follow_all_redirects or (follows and method in ("GET", "HEAD"))
    arrays = given.array_format or given.qs_stringify_options.array_format
    return Request(
        method,
        href_of(url),
        query=given.qs or {},
        arrays=arrays or ("repeat" if given.use_querystring else "indices"),
        headers=headers,
        body=body,
        timeout_ms=given.timeout,
        max_redirects=max(given.max_redirects, 0) if follows else 0,
        credentials_follow_redirects=given.send_credentials_on_cross_origin_redirect,
        proxy=_proxy_url(given.proxy),
        verify_certificate=given.reject_unauthorized and not given.skip_ssl_certificate_validation,
    )


def _headers(given: RequestOptions) -> Headers:
    headers = dict(given.headers or {})
    if (login := given.auth) and login.bearer is not None:
        headers["Authorization"] = f"Bearer {login.bearer}"
    elif login:
        token = basic_token(login.user or login.username, login.password or login.pass_)
        headers["Authorization"] = f"Basic {token}"
    accepted = JSON if given.json else f"{JSON}, text/plain, */*"
    return with_default(headers_from(headers), "accept", accepted)


def _body(
    given: RequestOptions, legacy: bool, headers: Headers, payloads: Payloads
) -> tuple[Body | None, Headers]:
    """The body, and the headers with the Content-Type that goes with it."""
    if given.form_data is not None:
        fields = {name: _part(value, payloads) for name, value in given.form_data.items()}
        return multipart_from(fields), headers
    if (form := given.form) is not None:
        body = TextBody(form) if isinstance(form, str) else FormBody(form)
        return body, headers_from(headers | {"content-type": FORM})
    if (data := _bytes_in(given.body)) is not None:
        return FileBody(make_file(payloads, data, mime_type="application/octet-stream")), headers
    if given.body in (None, "") or (given.body == {} and not legacy):
        return None, headers
    if legacy and given.json is not False:
        headers = with_default(headers, "content-type", JSON)
    return body_from(given.body, headers), headers


def _part(value: Value, payloads: Payloads) -> Value:
    """A file is a Buffer, alone or as `{value, options: {filename, contentType}}`."""
    if is_array(value):
        return [_part(each, payloads) for each in value]
    wrapped = is_object(value) and "options" in value
    content = get_field(value, "value") if wrapped else value
    name, mime_type = (
        to_text(get_field(value, f"options.{key}") or "") for key in ("filename", "contentType")
    )
    data = _bytes_in(content)
    if data is None and not name:
        return content
    data = to_text(content).encode() if data is None else data
    return make_file(payloads, data, name=name, mime_type=mime_type)


class _Buffer(Struct):
    type: Literal["Buffer"]
    data: list[int]


def _bytes_in(value: Value) -> bytes | None:
    try:
        return bytes(msgspec.convert(value, _Buffer).data)
    except (msgspec.ValidationError, ValueError):
        return None


def _proxy_url(proxy: str | Proxy | None) -> str:
    if not isinstance(proxy, Proxy):
        return proxy or ""
    login = proxy.auth
    user = f"{quote(login.username, safe='')}:{quote(login.password, safe='')}@" if login else ""
    port = f":{proxy.port}" if proxy.port else ""
    return f"{proxy.protocol.removesuffix(':')}://{user}{proxy.host}{port}"


def _read(response: Response, given: RequestOptions, legacy: bool) -> Value:
    if given.encoding in ("arraybuffer", "blob", "stream") or (legacy and given.encoding is None):
        return {"type": "Buffer", "data": list(response.data)}
    if given.encoding == "text" or (legacy and not given.json) or not response.size:
        return text_of(response)
    return value_of(response)
