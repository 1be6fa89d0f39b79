"""Where logs, payloads, timers and leases are kept."""

from contextlib import ExitStack
from importlib.util import find_spec

from ..engine.errors import Refusal
from .interface import Store
from .location import check_url, is_url, shown
from .opening import Access, Timeouts

__all__ = ["Access", "Timeouts", "open_store"]


def open_store(location: str, access: Access, timeouts: Timeouts | None = None) -> Store:
    """Only `create` makes a database where there is none."""
    store = _open(location, access, timeouts or Timeouts())
    with ExitStack() as on_failure:
        on_failure.callback(store.close)
        if access != "read" and (note := store.seal_note()):
            raise Refusal(f"{shown(location)} can only be read, since it was {note}")
        on_failure.pop_all()
    return store


def _open(location: str, access: Access, timeouts: Timeouts) -> Store:
    if not is_url(location):
        from .sqlite.store import SqliteStore

        return SqliteStore(location, access, timeouts)

    check_url(location)
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise Refusal('PostgreSQL needs an extra. In the clone, run: pip install ".[postgres]"')
    from .postgres.store import PostgresStore

    return PostgresStore(location, access, timeouts)
