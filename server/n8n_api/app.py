"""Takes the requests that carry n8n's header out of our own API, which has the same paths."""

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from ...nodes.builtin.web.listening import Rejection
from ..access import Gate
from ..api.openapi import PREFIX
from ..api.operation import Backend, Operation
from ..api.problems import problems_as
from . import executions, workflows

KEY_HEADER = "X-N8N-API-KEY"


def n8n_api(backend: Backend, gate: Gate) -> Middleware:
    """The key is a token of our own API."""
    router = web.UrlDispatcher()
    operations: dict[web.AbstractRoute, Operation] = {}
    problems = problems_as(_problem, refused=409)

    async def answer(request: web.Request) -> web.StreamResponse:
        if (caller := gate.caller_with(request.headers[KEY_HEADER])) is None:
            raise Rejection(401, "Unauthorized")
        found = await router.resolve(request)
        if (operation := operations.get(found.route)) is None:
            status = found.http_exception.status if found.http_exception else 404
            raise Rejection(
                status, f"stepfold does not have {request.method} {request.path} of n8n's API"
            )
        return await operation.answer(backend, caller, request, found)

    for each in (*executions.OPERATIONS, *workflows.OPERATIONS):
        for path in (each.path, f"{each.path}/"):
            operations[router.add_route(each.method, PREFIX + path, answer)] = each

    @web.middleware
    async def divert(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A proxy in front may want `Authorization` for a password of its own.
        is_ours = request.headers.get(hdrs.AUTHORIZATION, "").lower().startswith("bearer ")
        if is_ours or KEY_HEADER not in request.headers:
            return await handler(request)
        return await problems(request, answer)

    return divert


def _problem(cause: str) -> dict[str, str]:
    return {"message": cause}
