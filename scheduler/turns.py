"""All processes take turns at a thing, such as renewing a credential or drawing from a counter."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from ..engine.data import Millis
from ..store.interface import Conflict, Store, StoreError
from ..store.rows import Change, Write
from .clock import Clock
from .writer import Writer

SCOPE = "turns"

LOOK_EVERY_S = 0.05


class _Holder(Struct, frozen=True):
    """Its record stays once the turn is over, so that its versions never begin again."""

    owner: str = ""
    until: Millis = 0


class Turn:
    """The one that a run has, if any. Its node takes it, and its driver gives it back."""

    def __init__(self) -> None:
        self._held: AbstractAsyncContextManager[None] | None = None
        self.outlasts_a_try = False

    @property
    def is_free(self) -> bool:
        return self._held is None

    async def take(self, turn: AbstractAsyncContextManager[None], *, outlasts_a_try: bool) -> None:
        await turn.__aenter__()
        self._held, self.outlasts_a_try = turn, outlasts_a_try

    async def give_back(self) -> None:
        held, self._held = self._held, None
        if held:
            await held.__aexit__(None, None, None)


class Turns:
    def __init__(self, store: Store, writer: Writer, clock: Clock, owner: str) -> None:
        self._store = store
        self._writer = writer
        self._clock = clock
        self._owner = owner
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def in_this_process(self, name: str) -> asyncio.Lock:
        return self._queues.setdefault(name, asyncio.Lock())

    @asynccontextmanager
    async def in_every_process(self, name: str, limit_ms: int) -> AsyncGenerator[None]:
        """A turn ends with its process. The limit frees one that could not be given back."""
        async with self.in_this_process(name):
            version = await self._claim(name, limit_ms)
            try:
                yield
            finally:
                with suppress(Conflict, StoreError):
                    await self._save(name, _Holder(), version)

    async def _claim(self, name: str, limit_ms: int) -> int:
        """Gives the version of the record that says so."""
        while True:
            record = self._store.record(SCOPE, name)
            if record and self._is_taken(msgspec.json.decode(record.value, type=_Holder)):
                await asyncio.sleep(LOOK_EVERY_S)
                continue
            version = record.version if record else 0
            with suppress(Conflict):
                mine = _Holder(self._owner, self._clock.now() + limit_ms)
                await self._save(name, mine, version)
                return version + 1

    def _is_taken(self, turn: _Holder) -> bool:
        now = self._clock.now()
        is_anothers = turn.until > now and turn.owner != self._owner
        return is_anothers and self._store.holds_lease(turn.owner, now)

    async def _save(self, name: str, turn: _Holder, version: int) -> None:
        change = Change(SCOPE, name, msgspec.json.encode(turn), version)
        await self._writer.write(Write(changes=[change]))
