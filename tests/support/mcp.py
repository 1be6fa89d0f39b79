"""The official MCP SDK's server on loopback, and the nodes that speak to it or for it."""

import socket
import threading

from .command import wait_until
from .extras import require_ai
from .models import ai_node, attach
from .workflows import chain

require_ai("mcp")


class SdkServer:
    """Serves an `MCPServer` at `/mcp` or `/sse`, and keeps each request's headers."""

    def __init__(self, server, transport="httpStreamable"):
        import uvicorn

        self._app = server.sse_app() if transport == "sse" else server.streamable_http_app()
        self._socket = socket.create_server(("127.0.0.1", 0))
        path = "sse" if transport == "sse" else "mcp"
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{path}"
        self.transport, self.headers = transport, []
        config = uvicorn.Config(self._note, interface="asgi3", loop="asyncio", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))

    async def _note(self, scope, receive, send):
        if scope["type"] == "http":
            self.headers.append({k.decode(): v.decode() for k, v in scope["headers"]})
        await self._app(scope, receive, send)

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()


def client_tool(url, transport="httpStreamable", version=1.4, credential=None, **parameters):
    given = {"endpointUrl": url, "serverTransport": transport, **parameters}
    return ai_node("My shop", "mcpClientTool", version, given, credential)


def offering(*tools, version=2, credential=None, **parameters):
    """A workflow that offers the tools at `/mcp/tools`."""
    given = {"path": "tools", **parameters}
    trigger = ai_node("MCP", "mcpTrigger", version, given, credential, webhookId="tools")
    return attach(chain(start=trigger, id="offering"), "MCP", tool=list(tools))
