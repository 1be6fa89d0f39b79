"""Turns a request into the item of a Webhook, or of a Wait for one."""

from typing import ClassVar
from uuid import UUID

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import File, Item
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.threads import in_thread_if
from ...sdk.values import UNDEFINED, JsonObject, Value, is_object, is_truthy
from ..files.contents import store_pieces
from . import bodies, parts
from .guard import Guard
from .listening import WebRequest
from .paths import fixed_text


class BodyOptions(Options, frozen=True):
    binary_data: bool = False
    binary_property_name: str = ""
    raw_body: bool = False

    ignored: ClassVar[frozenset[str]] = frozenset(
        # The guard, the reply and the routes read these.
        ("allowedOrigins", "ignoreBots", "ipWhitelist", "onlyRunIf", "webhookSuffix")
    ) | {
        "noResponseBody",
        "responseCode",
        "responseContentType",
        "responseData",
        "responseHeaders",
        "responsePropertyName",
    }


class Given(Fields, frozen=True):
    options: BodyOptions = BodyOptions()


class Intake:
    def __init__(self, node: Node, authentication_field: str) -> None:
        self._version = node.version
        self._given = Parameters(Given, node.parameters)
        self.guard = Guard(node.parameters, authentication_field)

    async def item(self, context: Context, request: WebRequest) -> Item:
        caller = await self.guard.admit(context, request)
        body, files = await self._contents(context, request)
        json = request_json(body, request.url) | {"params": request.params, "query": request.query}
        if body is UNDEFINED:
            del json["body"]
        return Item(json | caller, binary=files or None)

    async def _contents(
        self, context: Context, request: WebRequest
    ) -> tuple[Value, dict[str, File]]:
        options, kind = (await self._given.for_item(context)).options, bodies.content_type(request)
        field = options.binary_property_name or "data"
        if options.binary_data and self._version == 1:
            return {}, await _whole(context, request, field)
        if kind.name == bodies.MULTIPART:
            form = await parts.parts_of(request)
            uploads = _named(form, options.binary_property_name)
            files = await parts.stored(context, request, [*uploads.values()])
            return bodies.flattened(form.fields), dict(zip(uploads, files, strict=True))

        body = await bodies.parsed(context, request)
        if options.raw_body:
            raw = await _stored(context, request, None, kind.name or "application/json")
            return body, {"data": File(raw.payload, raw.size, raw.mime_type, bare=True)}
        if self._version == 1:
            return body, {}
        files = {} if kind.is_parsed else await _whole(context, request, field)
        return body if is_truthy(body) else {}, files


def request_json(body: Value, url: str) -> JsonObject:
    return {
        "headers": {},
        "params": {},
        "query": {},
        "body": body,
        "webhookUrl": url,
        "executionMode": "production",
    }


def option(node: Node, name: str) -> Value:
    """As the file has it."""
    options = node.parameters.get("options")
    return options.get(name) if is_object(options) else None


def allowed_origins(node: Node) -> list[str]:
    origins = fixed_text(option(node, "allowedOrigins"), "allowedOrigins") or "*"
    return [origin.strip() for origin in origins.split(",")]


async def _whole(context: Context, request: WebRequest, field: str) -> dict[str, File]:
    await request.body.receive()
    if not request.body.size:
        return {}
    name = bodies.offered_name(request) or str(UUID(context.host.seed[:32], version=4))
    mime_type = bodies.content_type(request).name or "application/octet-stream"
    return {field: await _stored(context, request, name, mime_type)}


async def _stored(context: Context, request: WebRequest, name: str | None, mime_type: str) -> File:
    await bodies.receive_files(request)
    body = request.body
    payloads = context.run.payloads
    return await in_thread_if(body.is_large, store_pieces, payloads, body.pieces(), name, mime_type)


def _named(form: parts.Parts, prefix: str) -> dict[str, parts.Upload]:
    named: dict[str, parts.Upload] = {}
    for name, uploads in form.files.items():
        stem = name.removesuffix("[]")
        for position, upload in enumerate(uploads):
            if prefix or not stem.strip():
                field = f"{prefix or 'data'}{len(named)}"
            else:
                field = f"{stem}{position}" if len(uploads) > 1 else stem
            named[field] = upload
    return named
