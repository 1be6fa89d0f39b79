"""Agents, chains, and the models, memories, parsers and tools that are attached to them."""

from . import chat, mcp, retrieval

_PREFIX = "@n8n/n8n-nodes-langchain."

_OWN: dict[str, list[str]] = {}


def _within(package: str, types: dict[str, list[str]]) -> dict[str, list[str]]:
    """The types of a sub-package, which names its modules from where it is."""
    return {kind: [f"{package}.{name}" for name in names] for kind, names in types.items()}


_ALL = (
    _OWN
    | _within("chat", chat.TYPES)
    | _within("mcp", mcp.TYPES)
    | _within("retrieval", retrieval.TYPES)
)

TYPES: dict[str, list[str]] = {_PREFIX + kind: names for kind, names in _ALL.items()}
