"""All processes take turns to renew a credential: a refresh token may be good for one use."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec import Struct

from ..engine.data import Millis
from ..store.interface import Conflict, Store, StoreError
from ..store.rows import Change, Write
from .clock import Clock
from .writer import Writer

SCOPE = "renewals"

TURN_MS = 120_000
"""Twice the time that a token server is given. It frees a turn that could not be given back."""

LOOK_EVERY_S = 0.05


class _Turn(Struct, frozen=True):
    """Its record stays once the turn is over, so that its versions never begin again."""

    owner: str = ""
    until: Millis = 0


class Renewals:
    def __init__(self, store: Store, writer: Writer, clock: Clock, owner: str) -> None:
        self._store = store
        self._writer = writer
        self._clock = clock
        self._owner = owner
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def turn(self, credential_id: str) -> AsyncGenerator[None]:
        async with self._queues[credential_id]:
            version = await self._claim(credential_id)
            try:
                yield
            finally:
                with suppress(Conflict, StoreError):
                    await self._save(credential_id, _Turn(), version)

    async def _claim(self, credential_id: str) -> int:
        """Gives the version of the record that says so."""
        while True:
            record = self._store.record(SCOPE, credential_id)
            if record and self._is_taken(msgspec.json.decode(record.value, type=_Turn)):
                await asyncio.sleep(LOOK_EVERY_S)
                continue
            version = record.version if record else 0
            with suppress(Conflict):
                mine = _Turn(self._owner, self._clock.now() + TURN_MS)
                await self._save(credential_id, mine, version)
                return version + 1

    def _is_taken(self, turn: _Turn) -> bool:
        now = self._clock.now()
        is_anothers = turn.until > now and turn.owner != self._owner
        return is_anothers and self._store.holds_lease(turn.owner, now)

    async def _save(self, credential_id: str, turn: _Turn, version: int) -> None:
        change = Change(SCOPE, credential_id, msgspec.json.encode(turn), version)
        await self._writer.write(Write(changes=[change]))
