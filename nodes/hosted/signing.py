"""A predefined credential type in HTTP Request: a host signs the request, and stepfold sends it."""

from msgspec import structs

from ..http.credential import Credential, Transmit
from ..http.encoding import FORM, JSON, with_default
from ..http.hops import first_hop
from ..http.messages import (
    BytesBody,
    FileBody,
    FormBody,
    JsonBody,
    MultipartBody,
    Request,
    Response,
    TextBody,
)
from ..sdk.errors import NodeError
from ..sdk.items import File
from ..sdk.values import JsonObject, is_object, stringify, to_number
from .job import HostJob
from .marshalling import StoredBytes
from .responses import HostResponse
from .wire import Wire


async def send_signed(credential: Credential, request: Request, transmit: Transmit) -> Response:
    context, kind = credential.context, credential.kind
    options = _options(request)

    async def sign(**rejected: object) -> Wire | None:
        given = {"name": kind, "item": credential.item, "options": options, **rejected}
        return await HostJob(context, [kind]).run("sign", Wire | None, given)

    async def send(wire: Wire) -> Response:
        signed, signature = wire.parts()
        sent = structs.replace(
            request, url=signed.url, query={}, headers=signed.headers, body=signed.body
        )
        return await transmit(sent, credential.restrict(signature))

    if (wire := await sign()) is None:
        raise NodeError(f"The credential {credential.name!r} could not sign the request")
    signed_with = context.host.credentials.get(context.node, kind)
    response = await send(wire)
    expired = to_number(credential.value("tokenExpiredStatusCode") or 401)
    if response.head.status not in (401, 403, expired):
        return response
    again = await sign(rejection=HostResponse(response.head, response.data), signedWith=signed_with)
    return await send(again) if again else response


def _options(request: Request) -> JsonObject:
    """As n8n's request helper takes them. A credential may add fields to an object or a form."""
    request = first_hop(request).request

    def part(name: str, value: str | File) -> tuple[object, ...]:
        if isinstance(value, str):
            return name, value
        facts = {"filename": value.file_name, "contentType": value.mime_type}
        return name, StoredBytes(value.payload, value.size), facts

    content_type, body = None, {}
    match request.body:
        case JsonBody(value) if is_object(value):
            content_type, body = JSON, {"body": value}
        case JsonBody(value):
            content_type, body = JSON, {"bytes": stringify(value).encode()}
        case FormBody(fields):
            body = {"form": fields}
        case TextBody(text):
            content_type, body = FORM, {"body": text}
        case FileBody(file):
            content_type, body = file.mime_type, {"bytes": StoredBytes(file.payload, file.size)}
        case MultipartBody(parts):
            body = {"parts": [part(*each) for each in parts]}
        case BytesBody(data):
            body = {"bytes": data}
        case None:
            pass
    headers = request.headers
    if content_type:
        headers = with_default(headers, "content-type", content_type)
    return {"method": request.method, "url": request.url, "headers": headers, **body}
