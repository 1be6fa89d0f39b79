"""Agents, chains, and the models, memories, parsers and tools that are attached to them."""

_PREFIX = "@n8n/n8n-nodes-langchain."

_OWN: dict[str, list[str]] = {}

TYPES: dict[str, list[str]] = {_PREFIX + kind: names for kind, names in _OWN.items()}


def _within(package: str, types: dict[str, list[str]]) -> dict[str, list[str]]:
    """The types of a sub-package, which names its modules from where it is."""
    return {kind: [f"{package}.{name}" for name in names] for kind, names in types.items()}
