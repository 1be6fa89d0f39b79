"""Puts the operations behind the token, and gives every failure one shape."""

import logging
from functools import partial

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from ...engine.errors import NotFound, Refusal
from ...nodes.builtin.web.listening import Rejection
from ...scheduler import Runtime
from ...store.interface import StoreError
from ..bodies import Bodies
from . import run_actions, run_queries, run_views, workflows
from .openapi import openapi
from .operation import Problem, json_reply
from .reader import Reader

READING = [*run_queries.OPERATIONS, *run_views.OPERATIONS]
OTHERS = [*run_actions.OPERATIONS, *workflows.OPERATIONS]
RETRY_AFTER_S = 1

logger = logging.getLogger("stepfold")


def make_api(runtime: Runtime, bodies: Bodies, token_check: Middleware) -> web.Application:
    async def description(_: web.Request) -> web.Response:
        return json_reply(openapi([*READING, *OTHERS]))

    api = make_reading_api(Reader(runtime.store), token_check)
    api.router.add_get("/openapi.json", description)
    for each in OTHERS:
        api.router.add_route(each.method, each.path, partial(each.act, runtime, bodies))
    return api


def make_reading_api(reader: Reader, token_check: Middleware) -> web.Application:
    api = web.Application(middlewares=[token_check, problems])
    for each in READING:
        api.router.add_route(each.method, each.path, partial(each.read, reader))
    return api


@web.middleware
async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers: dict[str, str] = {}
    try:
        return await handler(request)
    except Rejection as rejection:
        status, cause = rejection.status, str(rejection)
    except Refusal as refusal:
        status, cause = 404 if isinstance(refusal, NotFound) else 422, str(refusal)
    except StoreError as error:
        status, cause = 503, str(error)
    except web.HTTPClientError as error:
        status, cause = error.status, f"{request.method} {request.path}: {error.reason.lower()}"
        headers = {name: value for name, value in error.headers.items() if name == hdrs.ALLOW}
    except Exception:
        logger.exception("The API failed on %s %s", request.method, request.path)
        status, cause = 500, "the server failed. Its log has the details"
    reply = json_reply(Problem(cause), status)
    reply.headers.update({hdrs.RETRY_AFTER: str(RETRY_AFTER_S)} if status == 503 else headers)
    return reply
