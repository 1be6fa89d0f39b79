"""Nodes that call out over HTTP."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.httpRequest": ["request_v3:HttpRequest", "request_v1:EarlyHttpRequest"],
}
