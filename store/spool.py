"""A place on the disk for payloads that are on their way into a store, or out of one."""

import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from .interface import StoreError
from .rows import Deferred


def file_beside(files: Sequence[Path]) -> BinaryIO:
    """One with no name, beside a database if it can be: the system's folder may be in memory."""
    for path in files[:1]:
        with suppress(OSError):
            return TemporaryFile(dir=path.parent)
    return TemporaryFile()


class Spool:
    """A file with no name. It is gone once nothing refers to it, or once the process has ended."""

    def __init__(self, beside: Sequence[Path] = ()) -> None:
        self._beside = beside
        self._file: BinaryIO | None = None
        self._size = 0
        self._lock = threading.Lock()

    def add(self, data: bytes) -> Deferred:
        """It can be used again after it has failed."""
        try:
            with self._lock:
                self._file = file = self._file or self._open()
                offset, done = self._size, 0
                while done < len(data):
                    done += os.pwrite(file.fileno(), data[done:], offset + done)
                self._size += done
        except OSError as error:
            raise StoreError(f"cannot write a temporary file: {error}") from error
        return Deferred(len(data), partial(self._read, file, len(data), offset))

    def _open(self) -> BinaryIO:
        file = file_beside(self._beside)
        weakref.finalize(self, file.close)
        return file

    def _read(self, file: BinaryIO, size: int, offset: int) -> bytes:
        """It is a method so that whoever may still read keeps the file open."""
        return os.pread(file.fileno(), size, offset)
