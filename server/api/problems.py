"""Gives every failure of an API one shape."""

import logging
from collections.abc import Callable

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from ...engine.errors import NotFound, Refusal
from ...nodes.builtin.web.listening import Rejection
from ...scheduler import Incomplete
from ...store.interface import StoreError
from .operation import json_reply

logger = logging.getLogger("stepfold")


def problems_as(shape: Callable[[str], object], *, refused: int) -> Middleware:
    """`shape` makes a body of the cause. `refused` is the status for what cannot be done."""

    @web.middleware
    async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except Rejection as raised:
            rejection = raised
        except Refusal as refusal:
            rejection = Rejection(404 if isinstance(refusal, NotFound) else refused, str(refusal))
        except Incomplete as incomplete:
            rejection = Rejection(502, str(incomplete))
        except StoreError as error:
            rejection = Rejection(503, str(error))
        except web.HTTPClientError as error:
            cause = f"{request.method} {request.path}: {error.reason.lower()}"
            allowed = {name: value for name, value in error.headers.items() if name == hdrs.ALLOW}
            rejection = Rejection(error.status, cause, allowed)
        except Exception:
            logger.exception("The API failed on %s %s", request.method, request.path)
            rejection = Rejection(500, "the server failed. Its log has the details")
        reply = json_reply(shape(str(rejection)), rejection.status)
        reply.headers.update(rejection.headers)
        return reply

    return problems
