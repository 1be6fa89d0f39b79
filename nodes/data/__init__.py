"""Nodes that reshape lists of items."""

TYPES: dict[str, list[str]] = {}
