"""Makes routes from typed functions. The same types check requests and describe the API."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar, get_origin, get_type_hints

import msgspec
from aiohttp import web
from msgspec import Struct

from ...engine.errors import Refusal
from ...nodes.builtin.web.listening import Rejection
from ...nodes.sdk.json_input import MAX_JSON_BYTES, parse_json
from ...runs.run import find_run
from ...scheduler import Runtime
from ..bodies import receive
from .reader import Reader

Action = Callable[..., Awaitable[Any]]
A = TypeVar("A", bound=Action)

BY = "the API"
"""Who did it, for the log."""


class RequestData(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A query or a body."""


class Problem(Struct):
    """Why the request was not carried out."""

    error: str


class Operation(Struct, frozen=True, dict=True):
    """Its action takes the runtime or a reader, then by name the path's parts, query and body."""

    method: str
    path: str
    action: Action

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.action)

    async def answer(self, subject: Runtime | Reader, request: web.Request) -> web.Response:
        given: dict[str, Any] = dict(request.match_info)
        try:
            query = _query(request, self.types.get("query", RequestData))
            body = await _body(request, self.types.get("body", RequestData))
        except (msgspec.ValidationError, Refusal) as error:
            raise Rejection(400, f"the request is malformed: {error}") from None
        if "run" in given:
            given["run"] = find_run(subject.store, given["run"])
        given |= {"query": query, "body": body}
        wanted = {name: value for name, value in given.items() if name in self.types}
        return json_reply(await self.action(subject, **wanted))


class Operations(list[Operation]):
    def add(self, method: str, path: str) -> Callable[[A], A]:
        def register(action: A) -> A:
            self.append(Operation(method, path, action))
            return action

        return register


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value),
        status=status,
        content_type="application/json",
        headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
    )


def _query(request: web.Request, kind: type[RequestData]) -> RequestData:
    fields, query = msgspec.structs.fields(kind), request.query
    lists = {field.encode_name for field in fields if get_origin(field.type) is list}
    values = {name: query.getall(name) if name in lists else query[name] for name in query}
    return msgspec.convert(values, kind, strict=False)


async def _body(request: web.Request, kind: type[RequestData]) -> RequestData:
    data = await receive(request, MAX_JSON_BYTES)
    return msgspec.convert(parse_json(data) if data else {}, kind)
