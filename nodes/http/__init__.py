"""Nodes that call out over HTTP."""

TYPES: dict[str, list[str]] = {}
