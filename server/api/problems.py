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

RETRY_AFTER_S = 1

logger = logging.getLogger("stepfold")


def problems_as(shape: Callable[[str], object], *, refused: int) -> Middleware:
    """`shape` makes a body of the cause. `refused` is the status for what cannot be done."""

    @web.middleware
    async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
        headers: dict[str, str] = {}
        try:
            return await handler(request)
        except Rejection as rejection:
            status, cause = rejection.status, str(rejection)
        except Refusal as refusal:
            status, cause = 404 if isinstance(refusal, NotFound) else refused, str(refusal)
        except Incomplete as incomplete:
            status, cause = 502, str(incomplete)
        except StoreError as error:
            status, cause = 503, str(error)
        except web.HTTPClientError as error:
            status, cause = error.status, f"{request.method} {request.path}: {error.reason.lower()}"
            headers = {name: value for name, value in error.headers.items() if name == hdrs.ALLOW}
        except Exception:
            logger.exception("The API failed on %s %s", request.method, request.path)
            status, cause = 500, "the server failed. Its log has the details"
        reply = json_reply(shape(cause), status)
        reply.headers.update({hdrs.RETRY_AFTER: str(RETRY_AFTER_S)} if status == 503 else headers)
        return reply

    return problems
