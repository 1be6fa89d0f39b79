"""Keeps a node from opening more connections at once than a small server can accept.

A server drops the attempts that do not fit its queue, which may hold as few as five, and the system
repeats each after ever longer pauses. Such servers are nearby, where connecting takes no time and
so a limit costs nothing. Far away it would cost a round trip for every few requests.
"""

import asyncio
import re
from contextvars import ContextVar
from functools import lru_cache
from ipaddress import ip_address

MAX_DIALING = 16

_HOST = re.compile(r"\w+://(?:[^/?#]*@)?(?:\[([^]/]{2,45})]|([^/?#:]{1,253}))")
_current: ContextVar["Dial | None"] = ContextVar("dial", default=None)


class Dial:
    """Holds a place in the line from the start of an `async with` until its request connects."""

    def __init__(self, line: asyncio.Semaphore) -> None:
        self._line = line
        self._has_place = False

    async def __aenter__(self) -> None:
        self._has_place = await self._line.acquire()
        self._token = _current.set(self)

    async def __aexit__(self, *_: object) -> None:
        _current.reset(self._token)
        self.end()

    def end(self) -> None:
        if self._has_place:
            self._has_place = False
            self._line.release()


def note_connection() -> None:
    """The request of the current task has a connection."""
    if dial := _current.get():
        dial.end()


def is_nearby(url: str) -> bool:
    """By its spelling alone: a private address, or a name such as `localhost` or `db.internal`."""
    found = _HOST.match(url)
    return found is not None and _is_nearby((found[1] or found[2]).lower())


@lru_cache(maxsize=256)
def _is_nearby(host: str) -> bool:
    try:
        return ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".internal", ".local", ".localhost"))
