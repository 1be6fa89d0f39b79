"""Keeps work that grows with the data off the event loop, which all of a process's runs share.

Python runs one thread at a time, so a thread does not make work faster. What it buys is that the
interpreter switches back to the event loop every now and then. It cannot do that in the middle of
one call into C, so large data must also be decoded, encoded and freed in pieces.
"""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, ParamSpec, TypeVar

MANY_ITEMS = 2000
MANY_BYTES = 1024 * 1024
"""Work on more items or bytes than these is large. Up to here, it takes some 10 ms."""

MAX_THREADS = 256
SWITCH_INTERVAL_S = 0.0005
"""The loop waits so long for the interpreter after each system call. Python's default is 5 ms."""
FREED_AT_ONCE = 2000
YOUNG_OBJECTS = 10_000
NEVER = 2**31 - 1
FULL_COLLECTION_PAUSE_S = 300
GIVE_WAY_EVERY_S = 0.004
GIVE_WAY_FOR_S = 0.05

P = ParamSpec("P")
T = TypeVar("T")

_threads = ThreadPoolExecutor(MAX_THREADS, "stepfold-large")
"""Not asyncio's few, in which short jobs such as commits would then wait behind long ones."""
_main_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("main_loop", default=None)


class _ThisThread(threading.local):
    relieves: asyncio.AbstractEventLoop | None = None
    gave_way_at = 0.0


_this_thread = _ThisThread()


class _LargeWork:
    """While any is under way, the interpreter is tuned so that the event loop gets its turns.

    A garbage collection stops every thread while it visits each object of its generation. So the
    young generations are kept small, and full collections are put off. They are not put off for
    good, since a busy server may never be without large work.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._due_at = 0.0
        self._usual = sys.getswitchinterval(), gc.get_threshold()

    def __enter__(self) -> None:
        with self._lock:
            self._count += 1
            if self._count == 1:
                self._usual = sys.getswitchinterval(), gc.get_threshold()
                sys.setswitchinterval(SWITCH_INTERVAL_S)
                self._put_off()
                gc.callbacks.append(self._on_collection)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._count -= 1
            if self._count == 0:
                sys.setswitchinterval(self._usual[0])
                gc.set_threshold(*self._usual[1])
                gc.callbacks.remove(self._on_collection)

    def _put_off(self) -> None:
        self._due_at = time.monotonic() + FULL_COLLECTION_PAUSE_S
        gc.set_threshold(YOUNG_OBJECTS, 1, NEVER)

    def _on_collection(self, _: str, facts: dict[str, int]) -> None:
        """A collection can begin anywhere, even in a thread that has the lock."""
        if self._lock.acquire(blocking=False):
            if self._count and facts["generation"] == 2:
                self._put_off()
            elif self._count and time.monotonic() >= self._due_at:
                gc.set_threshold(YOUNG_OBJECTS, 1, 1)
            self._lock.release()


large_work = _LargeWork()


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that blocks, or is known to be large. Canceling the caller does not stop it."""

    loop = asyncio.get_running_loop()

    def tuned() -> T:
        _this_thread.relieves, _this_thread.gave_way_at = _main_loop.get() or loop, time.monotonic()
        try:
            with large_work:
                return work(*args, **kwargs)
        finally:
            _this_thread.relieves = None

    return await loop.run_in_executor(_threads, copy_context().run, tuned)


async def in_thread_if(
    is_large: bool, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Small work takes less time than handing it to a thread."""
    if is_large and not is_on_own_loop():
        return await in_thread(work, *args, **kwargs)
    return work(*args, **kwargs)


def is_on_own_loop() -> bool:
    return _main_loop.get() is not None


async def on_own_loop(work: Callable[[], Awaitable[T]], *, has_resources: bool = False) -> T:
    """Awaits it in a thread with an event loop of its own.

    Whatever it needs of the process's resources, it must reach through `on_main_loop`. If it
    `has_resources` of its own instead, its loop is the main one for them. If the caller is
    canceled, so is the work, when it next waits for something.
    """
    main, started = asyncio.get_running_loop(), Future[asyncio.Task[Any] | None]()

    async def there() -> T:
        _main_loop.set(None if has_resources else main)
        started.set_result(asyncio.current_task())
        return await work()

    def cancel(_: object) -> None:
        if task := started.result():
            with suppress(RuntimeError):  # its loop has closed, so it has ended
                task.get_loop().call_soon_threadsafe(task.cancel)

    try:
        return await in_thread(lambda: asyncio.run(there()))
    except asyncio.CancelledError:
        started.add_done_callback(cancel)
        raise


async def on_main_loop(work: Coroutine[Any, Any, T]) -> T:
    """Awaits it on the loop that owns the process's resources, from whichever loop this is."""
    if (main := _main_loop.get()) is None:
        return await work
    at_home = copy_context()
    at_home.run(_main_loop.set, None)
    return await asyncio.wrap_future(at_home.run(asyncio.run_coroutine_threadsafe, work, main))


def give_way() -> None:
    """Between two long calls into C, a thread lets the event loop finish its round.

    The loop gives up the interpreter at each system call, and would else wait for one of those
    calls every time. On the loop itself, this does nothing.
    """
    loop = _this_thread.relieves
    if loop and time.monotonic() > _this_thread.gave_way_at + GIVE_WAY_EVERY_S:
        has_turned = threading.Event()
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(has_turned.set)
            has_turned.wait(GIVE_WAY_FOR_S)
        _this_thread.gave_way_at = time.monotonic()


def empty_slowly(lists: Iterable[list[Any]]) -> None:
    """Dropping a long list frees all that is in it in one call, which no thread can interrupt."""
    for each in lists:
        while each:
            del each[-FREED_AT_ONCE:]
            give_way()
