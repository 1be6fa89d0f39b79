"""The HTTP server: what is mounted where."""

import logging
import socket
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..nodes.builtin.web.listening import Rejection
from ..scheduler import Runtime, api_token
from . import buttons, callbacks, webhooks
from .access import Caller, Gate
from .api.app import PROBLEMS, make_api
from .api.openapi import PREFIX
from .api.operation import Backend
from .bodies import Bodies
from .exchange import Callers, Exchange, handler_for
from .inspector import add_inspector
from .metrics import Metrics
from .n8n_api.app import n8n_api
from .routes import TRIGGER_ROOTS, Routes

OWNER = Caller("the API", "admin")
"""Whoever has the server's own token."""
BACKLOG = 1024
MAX_HEADER_BYTES = 16 * 1024
LAST_REPLIES_S = 1
"""How long a server that stops gives the replies that it is still sending."""


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, and anyone can send those."""
    error = record.exc_info and record.exc_info[1]
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


_server_logger = logging.getLogger("stepfold.server")
_server_logger.addFilter(_is_worth_logging)


def make_app(runtime: Runtime) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        if runtime.is_draining or runtime.is_stalled:
            status = "draining" if runtime.is_draining else "the database cannot be written"
            return web.json_response({"status": status}, status=503)
        return web.json_response({"status": "ok"})

    app = web.Application()
    app.router.add_get("/healthz", health)
    gate = Gate(api_token(runtime.settings), OWNER, runtime.tokens.find)
    metrics = partial(gate.check, handler=Metrics(runtime).answer)
    app.router.add_get("/metrics", partial(PROBLEMS, handler=metrics))
    backend = Backend(runtime)
    api = make_api(backend, gate)
    api.middlewares.insert(0, n8n_api(backend, gate))
    app.add_subapp(PREFIX, api)
    add_inspector(app, gate)
    _add_workflows(app, runtime, backend.bodies)
    return app


def _add_workflows(app: web.Application, runtime: Runtime, bodies: Bodies) -> None:
    """The addresses that need no token: a node or a signature says who may call them."""
    callers = Callers(runtime, bodies)
    start = partial(webhooks.answer, Routes(runtime))
    answers = {
        **{f"/{root}/{{path:.*}}": start for root in TRIGGER_ROOTS},
        **{f"/{root}/{{path:.*}}": callbacks.answer for root in callbacks.ROOTS},
        **{f"/webhook-waiting-{name}": partial(buttons.answer, name) for name in buttons.APPS},
        **{f"/{root}-test/{{path:.*}}": _refuse_test_url for root in TRIGGER_ROOTS},
    }
    for address, answer in answers.items():
        app.router.add_route("*", address, handler_for(callers, answer))

    async def while_serving(_: web.Application) -> AsyncGenerator[None]:
        runtime.in_background(callers.forget_the_gone())
        async with runtime.registering():
            yield

    app.cleanup_ctx.append(while_serving)
    app.on_shutdown.append(lambda _: callers.release_all())


async def _refuse_test_url(exchange: Exchange) -> web.StreamResponse:
    """n8n's editor shows a trigger's test URL first, so that is the one that people copy."""
    address = exchange.incoming.rel_url.raw_path.replace("-test/", "/", 1)
    raise Rejection(404, f"Only n8n's editor has test URLs. Deploy the workflow, and use {address}")


def serving(runtime: Runtime, listener: socket.socket) -> AbstractAsyncContextManager[None]:
    return listening(make_app(runtime), listener)


@asynccontextmanager
async def listening(app: web.Application, listener: socket.socket) -> AsyncGenerator[None]:
    """Answers on that socket for as long as the block lasts."""
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        logger=_server_logger,
        shutdown_timeout=LAST_REPLIES_S,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()
