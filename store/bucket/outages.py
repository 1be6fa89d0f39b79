"""Keeps a bucket that is down from holding up whatever has no need of it.

After one request has failed, the others fail at once, without being sent. Meanwhile a probe in the
background finds out when the bucket is back.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from ..interface import OutOfReach

T = TypeVar("T")

PROBE_PAUSE_S = 0.5

logger = logging.getLogger("stepfold")


class BucketError(OutOfReach):
    """The bucket does not answer, or refuses. Both may pass, and neither is a run's fault."""


class Outage(BucketError):
    """One that can be waited out."""

    def __init__(self, message: str, breaker: "Breaker") -> None:
        super().__init__(message)
        self.is_over, self.report = breaker.is_clear, breaker.report


class Breaker:
    """A circuit breaker for one kind of request. Any thread may use it."""

    def __init__(self, name: str, probe: Callable[[], object]) -> None:
        self._name, self._probe = name, probe
        self._failure: str | None = None
        self._is_reported = False
        self._probe_at = 0.0
        self._probing = threading.Lock()

    def call(self, request: Callable[[], T]) -> T:
        if not self.is_clear(may_block=not is_on_event_loop()):
            raise Outage(self._failure or "", self)
        try:
            return request()
        except BucketError as error:
            self._note(error)
            raise Outage(str(error), self) from None

    def is_clear(self, *, may_block: bool = False) -> bool:
        """If it is not, this starts a probe when one is due."""
        is_due = self._failure and time.monotonic() >= self._probe_at
        if is_due and self._probing.acquire(blocking=False):
            wait([in_background(self._try_again)], None if may_block else 0)
        return self._failure is None

    def report(self) -> None:
        """Logs it, once for each outage."""
        if self._failure and not self._is_reported:
            self._is_reported = True
            logger.warning("%s. Runs that need the bucket wait until it can be used", self._failure)

    def _note(self, error: BucketError) -> None:
        self._failure, self._probe_at = str(error), time.monotonic() + PROBE_PAUSE_S

    def _try_again(self) -> None:
        try:
            self._probe()
        except BucketError as error:
            self._note(error)
        else:
            if self._is_reported:
                logger.warning("The bucket %s can be used again", self._name)
            self._failure, self._is_reported = None, False
        finally:
            self._probing.release()


def in_background(work: Callable[[], T]) -> Future[T]:
    """In a thread that the process does not wait for when it exits, as it would for a pool's."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="stepfold-bucket", daemon=True).start()
    return future


def is_on_event_loop() -> bool:
    """On the one that all runs share, which is the main thread's."""
    import asyncio  # the commands that only read start without it

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return threading.current_thread() is threading.main_thread()
