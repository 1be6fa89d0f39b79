"""Puts a request to a hosted node's own `webhook` method, which checks its signature."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, structs

from ..builtin.web import bodies, parts
from ..builtin.web.listening import Response, Taken, WebRequest
from ..sdk.context import Context
from ..sdk.threads import in_thread_if
from ..sdk.values import JsonObject, to_json
from .job import HostJob
from .marshalling import HostOutputs


class _Received(HostOutputs, frozen=True):
    status: int = 200
    headers: dict[str, str] = {}
    body: Any = UNSET


async def receive(
    context: Context,
    credential_types: Iterable[str],
    webhook: str,
    request: WebRequest,
    base_url: str,
) -> Taken | Response:
    given = {
        "method": request.method,
        "url": _with_query(request),
        "headers": request.headers,
        "query": request.query,
        "params": request.params,
        "ip": request.address,
        "rawBody": await request.body.read(bodies.MAX_PARSED_BYTES),
        **await _content(context, request),
    }
    order = {"name": webhook, "request": given}
    job = HostJob(context, credential_types)
    received = await job.run("receive", _Received, order, base_url=base_url)

    outputs = received.items(context.run.payloads)
    response = Response(received.body, received.status, received.headers)
    if received.body is UNSET:
        said = "Workflow was started" if outputs else "Webhook call received"
        response = structs.replace(response, body={"message": said})
    if not outputs:
        return response
    return Taken(outputs[0], "nothing", lambda _: response)


def _with_query(request: WebRequest) -> str:
    """Some apps sign the whole address."""
    if not request.query:
        return request.url
    from qs_codec import encode

    return f"{request.url}?{encode(request.query)}"


async def _content(context: Context, request: WebRequest) -> JsonObject:
    if bodies.content_type(request).name != bodies.MULTIPART:
        return {"body": to_json(await bodies.parsed(context, request))}
    form = await parts.parts_of(request)
    files = await in_thread_if(request.body.is_large, _files, request, form)
    return {"body": bodies.flattened(form.fields), "files": files}


def _files(request: WebRequest, form: parts.Parts) -> JsonObject:
    """With their bytes. The whole body has been read, so they are within its limit."""
    positions = {each.position for each in form.uploads}
    data = {at: b"".join(pieces) for at, pieces in parts.contents(request, positions)}
    return {
        name: [structs.asdict(each) | {"data": data[each.position]} for each in uploads]
        for name, uploads in form.files.items()
    }
