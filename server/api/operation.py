"""Makes routes from typed functions. The same types check requests and describe the API."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache, cached_property, partial
from inspect import iscoroutinefunction
from typing import Any, TypeVar, get_origin, get_type_hints

import msgspec
from aiohttp import web
from msgspec import Struct

from ...audit.views.log import Log, SnapshotCache
from ...audit.views.timeline import PeriodCache
from ...engine.errors import Refusal
from ...nodes.builtin.web.listening import Rejection
from ...nodes.sdk.json_input import MAX_JSON_BYTES, parse_json
from ...nodes.sdk.threads import in_thread, in_thread_if
from ...nodes.sdk.values import JsonObject
from ...runs.run import find_run
from ...scheduler import Role, Runtime
from ...store.interface import Store
from ..access import Caller
from ..bodies import Bodies, IncomingBody
from ..sending import send
from .masking import without_links

Action = Callable[..., Any]
A = TypeVar("A", bound=Action)

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_JSON = _PRIVATE | {"Content-Type": "application/json"}
_DOWNLOAD = _PRIVATE | {
    "Content-Type": "application/octet-stream",
    "Content-Disposition": "attachment",
}


class RequestData(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A query or a body."""


class Problem(Struct):
    """Why the request was not carried out."""

    error: str


class JsonInPieces(Struct, frozen=True):
    """An object that may be huge. The pieces are made in a thread, while they are sent."""

    pieces: Iterator[bytes]


class BytesInPieces(Struct, frozen=True):
    pieces: Iterator[bytes]


class Backend:
    """What the operations of one server work with."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.bodies = runtime, Bodies(runtime)
        # These hold only what events say, of which nothing is masked, so all callers share them.
        self.snapshots, self.periods = SnapshotCache(), PeriodCache()

    def store_for(self, caller: Caller) -> Store:
        """A resume link would let a caller who may only read answer for a waiting run."""
        return self.runtime.store if caller.has("operate") else without_links(self.runtime.store)


class Operation(Struct, frozen=True, dict=True):
    """Its action takes by name any of `runtime`, `store`, `periods`, `caller`, `request`, the
    path's parts, its run's `log`, `query`, `body`, and `incoming`, which is the body as it came.

    It reads runs' data through `store` and `log`, which mask what the caller may not see. A plain
    function runs in a thread. An `async` one is on the event loop, so it asks only quick questions.
    """

    method: str
    path: str
    role: Role
    """The least that may ask for it."""
    action: Action

    @cached_property
    def types(self) -> dict[str, Any]:
        types = get_type_hints(self.action)
        return types | {"return": JsonObject} if types["return"] is JsonInPieces else types

    async def answer(
        self, backend: Backend, caller: Caller, request: web.Request, parts: Mapping[str, str]
    ) -> web.StreamResponse:
        """`parts` are those of the path."""
        caller.require(self.role)
        store = backend.store_for(caller)
        with closing(IncomingBody(backend.bodies, request, MAX_JSON_BYTES)) as incoming:
            given: dict[str, Any] = dict(parts, request=request, incoming=incoming, caller=caller)
            given |= {"runtime": backend.runtime, "store": store, "periods": backend.periods}
            try:
                given["query"] = _query(request, self.types.get("query", RequestData))
                if self.method != "GET":
                    given["body"] = await _body(incoming, self.types.get("body", RequestData))
            except (msgspec.ValidationError, Refusal) as error:
                raise Rejection(400, f"the request is malformed: {error}") from None
            if "run" in parts:
                row = find_run(store, parts["run"])
                given |= {"run": row, "log": Log(store, row, backend.snapshots)}
            return await self._act(request, given)

    async def _act(self, request: web.Request, given: dict[str, Any]) -> web.StreamResponse:
        wanted = {name: value for name, value in given.items() if name in self.types}
        action = (
            self.action if iscoroutinefunction(self.action) else partial(in_thread, self.action)
        )
        match result := await action(**wanted):
            case JsonInPieces(pieces):
                return await send(request, 200, _JSON, pieces)
            case BytesInPieces(pieces):
                return await send(request, 200, _DOWNLOAD, pieces)
            case _:
                return json_reply(result)


class Operations(list[Operation]):
    def add(self, method: str, path: str, role: Role) -> Callable[[A], A]:
        def register(action: A) -> A:
            self.append(Operation(method, path, role, action))
            return action

        return register


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=_JSON)


def _query(request: web.Request, kind: type[RequestData]) -> RequestData:
    lists, query = _lists_in(kind), request.query
    values = {name: query.getall(name) if name in lists else query[name] for name in query}
    return msgspec.convert(values, kind, strict=False)


@cache
def _lists_in(kind: type[RequestData]) -> set[str]:
    fields, types = msgspec.structs.fields(kind), get_type_hints(kind)  # without their `Meta`
    return {field.encode_name for field in fields if get_origin(types[field.name]) is list}


async def _body(incoming: IncomingBody, kind: type[RequestData]) -> RequestData:
    data = await incoming.read(MAX_JSON_BYTES)
    return await in_thread_if(
        incoming.is_large, lambda: msgspec.convert(parse_json(data) if data else {}, kind)
    )
