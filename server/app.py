"""The HTTP server: what is mounted where."""

import socket
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from aiohttp import web

from ..scheduler.runtime import Runtime
from ..scheduler.token import api_token
from .access import guarded, token_check
from .api.app import make_api
from .api.openapi import PREFIX
from .metrics import Metrics

BACKLOG = 1024
LAST_REPLIES_S = 1
"""How long a server that stops gives the replies that it is still sending."""


def make_app(runtime: Runtime) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        services = runtime.services
        if services.is_draining or services.writer.stalled:
            status = "draining" if services.is_draining else "the database cannot be written"
            return web.json_response({"status": status}, status=503)
        return web.json_response({"status": "ok"})

    app = web.Application()
    app.router.add_get("/healthz", health)
    check = token_check(api_token(runtime.services.settings))
    app.router.add_get("/metrics", guarded(check, Metrics(runtime).answer))
    app.add_subapp(PREFIX, make_api(runtime, check))
    return app


@asynccontextmanager
async def serving(runtime: Runtime, listener: socket.socket) -> AsyncGenerator[None]:
    """Answers on that socket for as long as the block lasts."""
    runner = web.AppRunner(make_app(runtime), access_log=None, shutdown_timeout=LAST_REPLIES_S)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()
