"""Where a node listens, by n8n's rules, so that callers need no change."""

from urllib.parse import quote

from ....engine.workflow import Node
from ...sdk.errors import UnsupportedError
from ...sdk.values import Value, is_nullish, to_text
from ..triggers.trigger import Route

METHODS = ("DELETE", "GET", "HEAD", "PATCH", "POST", "PUT")


def fixed_text(raw: Value, name: str) -> str:
    """The editor leaves `=` before text that once held an expression."""
    text = "" if is_nullish(raw) else to_text(raw)
    if text.startswith("=") and "{{" in text:
        raise UnsupportedError(f"{name} must be fixed, and not an expression")
    return text.removeprefix("=")


def method_of(raw: Value) -> str:
    if (method := fixed_text(raw, "httpMethod")) not in METHODS:
        raise UnsupportedError(f"httpMethod {method!r} is not supported")
    return method


def trigger_path(root: str, node: Node, workflow_id: str, path: str) -> str:
    path = path.strip().strip("/")
    if node.webhook_id is None:
        parts = [workflow_id, node.name.lower(), path]
    elif not path or "/:" in f"/{path}":
        parts = [node.webhook_id, path]
    else:
        parts = [path]
    return quote("/".join(["", root, *filter(None, parts)]), safe="/:@!$&'()*+,;=")


def callback_route(method: str, kind: str, suffix: str) -> Route:
    return Route(method, f"/{kind}-waiting/{suffix.strip('/')}")
