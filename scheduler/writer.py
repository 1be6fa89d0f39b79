"""Commits the writes of all of a process's runs, as many together as are ready."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import Protocol, TypeVar

from ..nodes.sdk.tasks import cancel_and_wait
from ..nodes.sdk.threads import in_thread
from ..store.bucket.outages import Outage
from ..store.interface import Conflict, OutOfReach, Store, StoreError
from ..store.removing import without_strays
from ..store.rows import Write
from ..store.staging import in_stages, needs_stages

MAX_DELAY_S = 0.04
"""With the commit itself, work that nobody waits for is on disk within 50 ms."""
IDLE_ROUND_S = 0.00005
"""A round of the event loop that is over so soon has had nothing to do."""
PATIENCE_S = 5
RETRY_PAUSE_S = 0.5
MAX_INLINE_BYTES = 2 * 1024 * 1024

logger = logging.getLogger("stepfold")

T = TypeVar("T")

Fault = Conflict | StoreError


class Unwritable(StoreError):
    """No store will ever take this write. Those that share its commit must not suffer for it."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(f"a value cannot be stored: {cause}")


class Writable(Protocol):
    """Something with changes to write."""

    @property
    def is_promised(self) -> bool:
        """Someone relies on it, so a store that is full or busy is waited for, however long."""
        ...

    def take(self) -> Write: ...

    def settle(self, write: Write, fault: Fault | None) -> None: ...


class _OneWrite:
    is_promised = False

    def __init__(self, write: Write) -> None:
        self._write = write

    def take(self) -> Write:
        return self._write

    def settle(self, write: Write, fault: Fault | None) -> None:
        pass


class Writer:
    def __init__(self, store: Store, gather_s: float = 0) -> None:
        self._store = store
        self._gather_s = gather_s
        self._queue: dict[Writable, list[asyncio.Future[None]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._flusher: asyncio.Task[None] | None = None
        self._is_urgent = self._must_sync = self._may_gather = False
        self._unsynced: set[Writable] = set()
        self._large: dict[Writable, asyncio.Task[None]] = {}
        """Those whose write is being made in stages. Nothing more is taken from them meanwhile."""
        self._committing, self._staging = asyncio.Lock(), asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "stepfold-writer")
        """Its own, so that a commit never waits behind the work of nodes."""
        self.stalled: StoreError | None = None
        """Why the last commit failed, until one succeeds."""

    def soon(self, writable: Writable) -> None:
        if writable not in self._queue:
            self._queue[writable] = []
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(MAX_DELAY_S, self._hurry)

    def at_once(self, writable: Writable) -> None:
        self._queue.setdefault(writable, [])
        self._must_sync = self._may_gather = True
        self._hurry()

    async def commit(self, writable: Writable, *, is_synced: bool = True) -> None:
        """Returns once its changes are on disk. Raises a `Fault` if they were refused.

        See `Write.is_synced` for what it means without that.
        """
        if is_synced or self._queue.get(writable):  # an earlier commit may have been put off
            self._must_sync = True
        else:
            self._unsynced.add(writable)
        self._may_gather = True
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queue.setdefault(writable, []).append(done)
        self._hurry()
        await done

    async def write(self, write: Write) -> None:
        await self.commit(_OneWrite(write))

    def probe(self) -> None:
        """Finds out whether the store takes writes, though there may be nothing to write."""
        self.soon(_OneWrite(Write()))

    async def close(self) -> None:
        """Gives up on whatever the store has not taken. That is no worse than a crash."""
        self._queue.clear()
        await cancel_and_wait(*self._large.values())
        if self._timer:
            self._timer.cancel()
        if self._flusher:
            await self._flusher
        await asyncio.to_thread(self._thread.shutdown)

    def _hurry(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._is_urgent = None, True
        # A task begins after all that is ready now, so runs that are ready together share a commit.
        self._flusher = self._flusher or asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        try:
            while self._is_urgent and self._queue:
                if self._may_gather:  # else it has waited already
                    await self._gather()
                batch, self._queue, self._is_urgent = self._queue, {}, False
                is_synced = self._must_sync or not self._unsynced.issuperset(batch)
                self._must_sync = self._may_gather = False
                self._unsynced.clear()
                for writable in self._large.keys() & batch.keys():
                    self._queue[writable] = batch.pop(writable)
                small: dict[Writable, Write] = {}
                for writable, write in _taken(batch):
                    if needs_stages(self._store, write):
                        large = self._write_large(writable, write, batch[writable])
                        self._large[writable] = asyncio.create_task(large)
                    else:
                        small[writable], write.is_synced = write, is_synced
                faults = await self._commit(list(small.values())) if small else []
                for (writable, write), fault in zip(small.items(), faults, strict=True):
                    self._settle(writable, write, fault, batch[writable])
            if self.stalled and not self._queue:
                self._retry(_OneWrite(Write()), [])  # nobody else will try while it is stalled
        finally:
            self._flusher = None

    async def _gather(self) -> None:
        """A commit costs much the same however little is in it. So while the event loop has other
        work, which soon wants a commit too, that goes first."""
        now = perf_counter()
        ends_at = now + self._gather_s
        while (began := now) < ends_at:
            await asyncio.sleep(0)
            if (now := perf_counter()) - began < IDLE_ROUND_S:
                return

    async def _write_large(
        self, writable: Writable, write: Write, waiters: list[asyncio.Future[None]]
    ) -> None:
        fault = await self._commit_each(in_stages(self._store, write))
        for append in write.appends if fault else ():
            if not append.after_seq:
                await self._commit_each(without_strays(self._store, append.identity.id))
        del self._large[writable]
        if self._settle(writable, write, fault, waiters) and (self._queue or self.stalled):
            self._hurry()

    async def _commit_each(self, stages: Iterator[Write]) -> Fault | None:
        try:
            while stage := await in_thread(next, stages, None):
                async with self._staging:  # so small writes wait for one stage at most
                    [fault] = await self._commit([stage])
                if fault:
                    return fault
        except OutOfReach as error:
            if isinstance(error, Outage):
                error.report()
            return error
        except Exception as error:
            return Unwritable(error)
        return None

    def _settle(
        self,
        writable: Writable,
        write: Write,
        fault: Fault | None,
        waiters: list[asyncio.Future[None]],
    ) -> bool:
        """False if the write is to be tried again."""
        may_pass = isinstance(fault, StoreError) and not isinstance(fault, Unwritable)
        if may_pass and writable.is_promised:
            self._retry(writable, waiters)
            return False
        writable.settle(write, fault)
        _tell(waiters, fault)
        return True

    def _retry(self, writable: Writable, waiters: list[asyncio.Future[None]]) -> None:
        self._queue.setdefault(writable, []).extend(waiters)
        loop = asyncio.get_running_loop()
        self._timer = self._timer or loop.call_later(RETRY_PAUSE_S, self._hurry)

    async def _commit(self, writes: list[Write]) -> list[Fault | None]:
        try:
            conflicts = await self._send(writes)
        except StoreError as error:
            if self.stalled is None:
                logger.warning("%s. Runs are held until it can be written", error)
            self.stalled = error
            return [error] * len(writes)
        except Exception as error:
            if len(writes) == 1:
                return [Unwritable(error)]
            return [fault for write in writes for fault in await self._commit([write])]
        if self.stalled is not None:
            logger.warning("The database can be written again")
        self.stalled = None
        return [*conflicts]

    async def _send(self, writes: list[Write]) -> list[Conflict | None]:
        """A small commit takes less time than handing it to a thread, which would then have to
        win back the interpreter's lock for every row. A big or blocked one must not stall runs."""
        async with self._committing:
            if sum([write.weight for write in writes]) <= MAX_INLINE_BYTES and self.stalled is None:
                with suppress(StoreError):
                    return self._store.write(writes, patience_s=0)
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, self._store.write, writes, PATIENCE_S)


async def outlast_outages(
    attempt: Callable[[], Awaitable[T]], complain: Callable[[StoreError], None] | None = None
) -> T:
    """Waits, however long, for a store that is full or out of reach. It is for a change that
    would otherwise be lost, such as a renewed token or a message that has been received."""
    while True:
        try:
            return await attempt()
        except Unwritable:
            raise
        except (StoreError, TimeoutError) as error:
            if complain and isinstance(error, StoreError):
                complain(error)
            await asyncio.sleep(RETRY_PAUSE_S)


def _taken(batch: dict[Writable, list[asyncio.Future[None]]]) -> Iterator[tuple[Writable, Write]]:
    for writable, waiters in batch.items():
        try:
            yield writable, writable.take()
        except Exception as error:
            _tell(waiters, Unwritable(error))


def _tell(waiters: list[asyncio.Future[None]], fault: Fault | None) -> None:
    for waiter in waiters:
        if waiter.done():
            continue
        if fault is None:
            waiter.set_result(None)
        else:
            waiter.set_exception(fault)
