"""File locks beside the database. The kernel frees them the moment their process dies."""

import fcntl
import os
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...engine.data import Millis
from ..interface import StoreError

_POLL_S = 0.001
_FORGET_AFTER_MS = 3_600_000
_NS_PER_MS = 1_000_000


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Locks:
    def __init__(self, database: Path) -> None:
        self._folder = database.with_name(f"{database.name}-locks")
        self._held: dict[str, int] = {}

    @contextmanager
    def writing(self, patience_s: float) -> Generator[None]:
        """Around every write and checkpoint: before SQLite 3.51.3, two connections that do those
        at the same instant can damage the database (the "WAL-reset" bug)."""
        descriptor = self._open("write")
        deadline = time.monotonic() + patience_s
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                raise StoreError("another process holds the database's write lock")
            time.sleep(_POLL_S)
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)

    def renew_lease(self, owner: str, until: Millis) -> None:
        """A lease is a locked file whose modification time is the lease's end."""
        name = f"{owner}.lease"
        if name not in self._held:
            fcntl.flock(self._open(name), fcntl.LOCK_EX)
            self._forget_the_dead(until - _FORGET_AFTER_MS, keep=name)
        os.utime(self._held[name], ns=(until * _NS_PER_MS, until * _NS_PER_MS))

    def holds_lease(self, owner: str, now: Millis) -> bool:
        try:
            with (self._folder / f"{owner}.lease").open("rb") as lease:
                is_alive = not _try_lock(lease.fileno(), fcntl.LOCK_SH)
                return is_alive and os.fstat(lease.fileno()).st_mtime_ns > now * _NS_PER_MS
        except FileNotFoundError:
            return False

    def lease_holders(self, now: Millis) -> list[str]:
        owners = (path.name.removesuffix(".lease") for path in self._folder.glob("*.lease"))
        return [owner for owner in owners if self.holds_lease(owner, now)]

    def close(self) -> None:
        while self._held:
            name, descriptor = self._held.popitem()
            if name.endswith(".lease"):
                (self._folder / name).unlink(missing_ok=True)
            os.close(descriptor)

    def _open(self, name: str) -> int:
        if name not in self._held:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._held[name] = os.open(self._folder / name, os.O_CREAT | os.O_RDWR, 0o600)
        return self._held[name]

    def _forget_the_dead(self, before: Millis, keep: str) -> None:
        for path in self._folder.glob("*.lease"):
            with suppress(FileNotFoundError), path.open("rb") as lease:
                is_old = path.name != keep and path.stat().st_mtime_ns < before * _NS_PER_MS
                if is_old and _try_lock(lease.fileno(), fcntl.LOCK_SH):
                    path.unlink()
