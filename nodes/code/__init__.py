"""Nodes that run the user's own code."""

TYPES: dict[str, list[str]] = {}
