"""The early HTTP Request Tool, in which the model fills `{placeholders}`."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import quote

from ....engine.workflow import Node
from ...http.authentication import credential_type, required_fields
from ...http.calls import Caller
from ...http.decoding import value_of
from ...http.encoding import headers_from
from ...http.messages import JsonBody, Request
from ...sdk.context import Context
from ...sdk.conversion import json_text
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Parameters
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, JsonObject, Value, stringify
from ..messages import ToolCall
from ..schemas import object_from, object_schema
from .excerpts import Excerpting
from .tool import SingleTool, response

_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_STRING_OR_PLACEHOLDER = re.compile(r'"(?:[^"\\]|\\.)*+"|\{([\w-]+)\}')

_PARTS = {"Query": "queryParameters", "Headers": "headers", "Body": "body"}
"""Each with the name of the argument by which the model may give the whole of it."""


class _Placeholder(Fields, frozen=True):
    name: str = ""
    description: str = ""
    type: Literal["not specified", "string", "number", "boolean", "json"] = "not specified"

    def schema(self) -> JsonObject:
        kind = {"not specified": "string", "json": "object"}.get(self.type, self.type)
        return {"type": kind, "description": self.description}


class _Pair(Fields, frozen=True):
    name: str = ""
    value_provider: Literal["modelRequired", "modelOptional", "fieldValue"] = "modelRequired"
    value: str = ""


class _Part(Fields, frozen=True):
    """The query, the headers or the body."""

    argument: str = ""
    specify: Literal["keypair", "json", "model"] = "keypair"
    pairs: list[_Pair] = []
    json: Value = ""

    def asked(self) -> dict[str, bool]:
        """The arguments that it needs besides placeholders, and whether each is required."""
        if self.specify != "keypair":
            return {self.argument: True} if self.specify == "model" else {}
        return {
            pair.name: pair.value_provider == "modelRequired"
            for pair in self.pairs
            if pair.name and pair.value_provider != "fieldValue"
        }

    def fields(self, arguments: JsonObject, placeholders: JsonObject) -> JsonObject:
        if self.specify == "model":
            return arguments[self.argument]
        if self.specify == "json":
            return object_from(_in_json(json_text(self.json), placeholders), f"The {self.argument}")
        return {
            pair.name: _in_text(pair.value, placeholders) if is_fixed else arguments[pair.name]
            for pair in self.pairs
            if pair.name
            and ((is_fixed := pair.value_provider == "fieldValue") or pair.name in arguments)
        }


class _Settings(Fields, frozen=True):
    method: Literal["DELETE", "GET", "PATCH", "POST", "PUT"] = "GET"
    url: str = ""
    parts: list[_Part] = []
    placeholders: list[_Placeholder] = []

    def schema(self) -> JsonObject:
        required = {each.name: True for each in self.placeholders}
        properties = {each.name: each.schema() for each in self.placeholders}
        for part in self.parts:
            for name, is_required in part.asked().items():
                required[name] = is_required
                kind = "object" if part.specify == "model" else "string"
                properties.setdefault(name, {"type": kind})
        return object_schema(properties, [name for name in required if required[name]])

    def request(self, arguments: JsonObject) -> Request:
        placeholders = {each.name: arguments.get(each.name, "") for each in self.placeholders}
        parts = {part.argument: part.fields(arguments, placeholders) for part in self.parts}
        return Request(
            self.method,
            _in_url(self.url.strip(), placeholders),
            query=parts.get("queryParameters", {}),
            headers=headers_from(parts.get("headers", {})),
            body=JsonBody(parts["body"]) if "body" in parts else None,
        )


class HttpRequestTool(SingleTool):
    """Calls a URL with the placeholders and parameters that the model fills in.

    What it fills in stays a value: it cannot add a field to the JSON or a part to the URL.
    """

    title = "HTTP Request Tool"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        raw = node.parameters
        super().__init__(node, raw.get("toolDescription") or "")
        parts: list[JsonObject] = [
            {
                "argument": argument,
                "specify": raw.get(f"specify{part}", "keypair"),
                "pairs": get_field(raw, f"parameters{part}.values") or [],
                "json": raw.get(f"json{part}") or "{}",
            }
            for part, argument in _PARTS.items()
            if raw.get(f"send{part}")
        ]
        placeholders: Value = get_field(raw, "placeholderDefinitions.values") or []
        self._settings = Parameters(_Settings, raw | {"parts": parts, "placeholders": placeholders})
        self.credential_type = credential_type(raw)
        self.required_fields = required_fields(raw)
        self._excerpting = Excerpting(raw)

    async def schema(self, context: Context, index: int) -> JsonObject:
        return (await self._settings.for_item(context, index)).schema()

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        request = (await self._settings.for_item(context)).request(call.arguments)
        body = await Caller(context, self.credential_type).fetch(0, request, value_of)
        excerpt = "" if body is UNDEFINED else await self._excerpting.of(context, body)
        return response(excerpt if isinstance(excerpt, str) else stringify(excerpt, 2))


def _in_text(template: str, values: JsonObject) -> str:
    return _PLACEHOLDER.sub(lambda found: json_text(values.get(found[1], found[0])), template)


def _in_url(template: str, values: JsonObject) -> str:
    """A placeholder at the start stands for the address itself."""

    def fill(found: re.Match[str]) -> str:
        text = json_text(values.get(found[1], found[0]))
        if text in (".", ".."):
            raise NodeError(f"{found[1]} cannot be {text!r}")
        return quote(text, safe="") if found.start() and found[1] in values else text

    return _PLACEHOLDER.sub(fill, template)


def _in_json(template: str, values: JsonObject) -> str:
    escaped = {name: stringify(json_text(value))[1:-1] for name, value in values.items()}

    def fill(found: re.Match[str]) -> str:
        return stringify(values[found[1]]) if found[1] in values else _in_text(found[0], escaped)

    return _STRING_OR_PLACEHOLDER.sub(fill, template)
