"""The API's description in OpenAPI 3.1, made from its operations."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ...nodes.sdk.values import JsonObject
from .operation import BytesInPieces, Operation, Problem

PREFIX = "/api/v1"

_IN_PATH = {
    "run": "A run's id, a unique prefix of one, or `last`.",
    "workflow": "A workflow's id or name.",
    "payload": "A digest, as events and `/node` name them.",
}
_PROBLEMS = (
    "400: the request is malformed. 401: the token is missing or wrong. 403: its role does not "
    "allow this. 404: there is no such thing. 413: the body is too large. "
    "422: it cannot be done, and `error` says why. 503: try again after `Retry-After` seconds."
)
_BYTES: JsonObject = {"content": {"application/octet-stream": {}}}


def openapi(operations: Sequence[Operation]) -> JsonObject:
    uses = ("query", "body", "return")
    kinds = [Problem, *(each.types[u] for each in operations for u in uses if u in each.types)]
    kinds = [kind for kind in kinds if kind is not BytesInPieces]
    references, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(kinds, references, strict=True))
    paths: dict[str, JsonObject] = {}
    for each in operations:
        paths.setdefault(each.path, {})[each.method.lower()] = _describe(each, schemas, components)
    queries = {each.types["query"].__name__ for each in operations if "query" in each.types}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stepfold", "version": "1"},
        "servers": [{"url": PREFIX}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": {"description": _PROBLEMS} | _json(schemas[Problem])},
            "schemas": {name: each for name, each in components.items() if name not in queries},
        },
    }


def _describe(
    operation: Operation, schemas: dict[Any, JsonObject], components: JsonObject
) -> JsonObject:
    types = operation.types
    is_bytes = types["return"] is BytesInPieces
    described: JsonObject = {
        "operationId": operation.action.__name__,
        "summary": operation.action.__doc__,
        "security": [{"token": [operation.role]}],
        "parameters": list(_parameters(operation, components)),
        "responses": {
            "200": {"description": "Done."}
            | (_BYTES if is_bytes else _json(schemas[types["return"]])),
            "default": {"$ref": "#/components/responses/Problem"},
        },
    }
    if "body" in types:
        is_required = bool(components[types["body"].__name__]["required"])
        described["requestBody"] = {"required": is_required} | _json(schemas[types["body"]])
    return described


def _parameters(operation: Operation, components: JsonObject) -> Iterator[JsonObject]:
    for name, meaning in _IN_PATH.items():
        if f"{{{name}}}" in operation.path:
            schema = {"type": "string", "description": meaning}
            yield {"name": name, "in": "path", "required": True, "schema": schema}
    if query := operation.types.get("query"):
        for name, schema in components[query.__name__]["properties"].items():
            # In a query, None is no value but the lack of one.
            given = schema["anyOf"][0] if "anyOf" in schema else schema
            yield {"name": name, "in": "query", "schema": given}


def _json(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}
