"""What a caller chooses when it opens a store."""

from typing import Literal

from msgspec import Struct

Access = Literal["read", "write", "create"]


class Timeouts(Struct, frozen=True, kw_only=True):
    """How long a store waits for things. Each kind of store uses those that concern it."""

    upkeep_s: float = 30
    """SQLite: how long pruning, erasing and copying wait for other writers and for long readers."""
    checkpoint_s: float = 0.05
    """SQLite: how long a write waits for readers, once the write-ahead log has grown too large."""
    close_s: float = 1
    """SQLite: how long closing waits for the write lock."""
    reconnect_s: float = 0.25
    """PostgreSQL: the pause after a failed attempt to connect. Reads are made on the event loop,
    which must not spend all its time on a server that is down."""
    primary_check_s: float = 1
    """PostgreSQL: how often a connection that only listens asks whether its server still takes
    writes, since the server does not tell it."""
    frozen_ms: int = 3000
    """PostgreSQL: how long a process that freezes in the middle of a write keeps its row locks."""
