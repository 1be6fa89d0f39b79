"""Reads runs back from their logs. Nothing here runs a node or writes to the store."""
