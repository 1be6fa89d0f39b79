"""Prometheus metrics. Gauges describe the whole database, and the rest this process."""

from aiohttp import hdrs, web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from ...scheduler import Runtime
from .overall import OverallMetrics
from .workflows import WorkflowMetrics


class Metrics:
    def __init__(self, runtime: Runtime) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(OverallMetrics(runtime, self._registry))
        self._workflows = WorkflowMetrics(runtime, self._registry)

    async def answer(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get(hdrs.ACCEPT, ""))
        await self._workflows.refresh()
        return web.Response(body=encode(self._registry), headers={hdrs.CONTENT_TYPE: content_type})
