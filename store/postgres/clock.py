"""The server's time, without asking for it each time."""

import math
import time
from collections.abc import Callable

from ...engine.data import Millis
from .session import Connection, execute

_NOW = "select (extract(epoch from clock_timestamp()) * 1000)::float8"


class ServerClock:
    """It is behind by a round trip at most, and not ahead, so no timer rings early."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._offset_ms = -math.inf

    def now(self) -> Millis:
        return int(self._monotonic_ms() + self._offset_ms)

    def set(self, connection: Connection) -> None:
        """Moves it only as far as the answer proves it wrong, since an answer may be slow."""
        asked = self._monotonic_ms()
        ((told,),) = execute(connection, _NOW)
        least, most = told - self._monotonic_ms(), told - asked
        if not least <= self._offset_ms <= most:
            self._offset_ms = least

    def _monotonic_ms(self) -> float:
        return self._monotonic() * 1000
