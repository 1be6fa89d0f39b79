"""Puts the operations behind the token."""

from functools import partial

from aiohttp import web
from aiohttp.typedefs import Middleware

from ...scheduler import Runtime
from ..bodies import Bodies
from . import erasures, run_actions, run_queries, run_views, workflows
from .openapi import openapi
from .operation import Problem, json_reply
from .problems import problems_as
from .reader import Reader

READING = [*run_queries.OPERATIONS, *run_views.OPERATIONS]
OTHERS = [*run_actions.OPERATIONS, *erasures.OPERATIONS, *workflows.OPERATIONS]


def make_api(runtime: Runtime, bodies: Bodies, token_check: Middleware) -> web.Application:
    async def description(_: web.Request) -> web.Response:
        return json_reply(openapi([*READING, *OTHERS]))

    api = make_reading_api(Reader(runtime.store), token_check)
    api.router.add_get("/openapi.json", description)
    for each in OTHERS:
        api.router.add_route(each.method, each.path, partial(each.act, runtime, bodies))
    return api


def make_reading_api(reader: Reader, token_check: Middleware) -> web.Application:
    api = web.Application(middlewares=[token_check, problems_as(Problem, refused=422)])
    for each in READING:
        api.router.add_route(each.method, each.path, partial(each.read, reader))
    return api
