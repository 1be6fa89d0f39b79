"""Puts the operations behind the gate."""

from functools import partial

from aiohttp import web

from ..access import CALLER, Caller, Gate
from . import (
    batches,
    erasures,
    fixes,
    overview,
    resume_links,
    run_actions,
    run_queries,
    run_views,
    searches,
    workflows,
)
from .openapi import openapi
from .operation import Backend, Operation, Operations, Problem, json_reply
from .problems import problems_as

PROBLEMS = problems_as(Problem, refused=422)

_OWN = Operations()


@_OWN.add("GET", "/me", "read")
async def show_caller(caller: Caller) -> Caller:
    """Get the name and the role of the token that is sent."""
    return caller


OPERATIONS = [
    *_OWN,
    *run_queries.OPERATIONS,
    *run_views.OPERATIONS,
    *run_actions.OPERATIONS,
    *resume_links.OPERATIONS,
    *fixes.OPERATIONS,
    *searches.OPERATIONS,
    *overview.OPERATIONS,
    *batches.OPERATIONS,
    *erasures.OPERATIONS,
    *workflows.OPERATIONS,
]


def make_api(backend: Backend, gate: Gate, *, only_reads: bool = False) -> web.Application:
    operations = [each for each in OPERATIONS if each.role == "read" or not only_reads]

    async def description(_: web.Request) -> web.Response:
        return json_reply(openapi(operations))

    async def answer(operation: Operation, request: web.Request) -> web.StreamResponse:
        return await operation.answer(backend, request[CALLER], request, request.match_info)

    api = web.Application(middlewares=[PROBLEMS, gate.check])
    api.router.add_get("/openapi.json", description)
    for each in operations:
        api.router.add_route(each.method, each.path, partial(answer, each))
    return api
