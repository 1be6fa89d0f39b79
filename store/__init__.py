"""Where logs, payloads, timers and leases are kept. All SQL is here."""

from typing import Literal

from .interface import Store

Access = Literal["read", "write", "create"]


def open_store(location: str, access: Access) -> Store:
    """Only `create` makes a database where there is none."""
    from .sqlite.store import SqliteStore

    return SqliteStore(location, access)
