"""Nodes that read, write and convert files."""

TYPES: dict[str, list[str]] = {}
