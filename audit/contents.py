"""Searches all the data of a run: its items, files, requests, replies and errors.

It sees what any reader sees, so a secret is masked. It reads the payloads and not the log, each
payload once, and a large one a piece at a time.
"""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from tempfile import SpooledTemporaryFile

import msgspec
from msgspec import Struct

from ..engine.data import Digest
from ..nodes.sdk.items import File
from ..nodes.sdk.step_host import ChildRequest
from ..nodes.sdk.threads import give_way
from ..runs.payloads import Payloads
from ..runs.pieces import PIECE_BYTES, index_in
from ..runs.sealed import for_readers
from ..store.bucket.pointers import is_pointer
from ..store.interface import Store
from ..store.log_format import DIGEST_PATTERN
from ..store.rows import Identity
from .texts import Texts

MAX_VERDICTS = 100_000
MAX_ARCHIVE_BYTES_IN_MEMORY = 16 * PIECE_BYTES

_GZIP, _ZIP = b"\x1f\x8b\x08", b"PK\x03\x04"
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError)
_ENCRYPTED = 0x1
_CALL_OF_A_CHILD, _REPLY = b'{"callee":', b'{"head":{"status":'
_NAME_AND_SIZE_OF_BODY = re.compile(
    rb',"body":"%b","succeeded":\w+(,"size":\d+)?\}\Z' % DIGEST_PATTERN
)


class _Item(Struct, forbid_unknown_fields=True, gc=False):
    json: msgspec.Raw
    paired: msgspec.Raw = msgspec.Raw()
    binary: dict[str, File] | None = None
    error: str | None = None


_decode_call_of_a_child = msgspec.json.Decoder(ChildRequest).decode
_decode_items = msgspec.json.Decoder(list[_Item]).decode


class Contents:
    """One search, through any number of runs."""

    def __init__(self, store: Store, texts: Texts, on_piece: Callable[[], None]) -> None:
        self._store, self._texts, self._on_piece = store, texts, on_piece
        self.bytes_searched = 0
        self._verdicts: dict[Digest, bool] = {}
        """On large payloads. A fork or a retry has its origin's, under the same names."""

    def match(self, identity: Identity) -> bool:
        payloads = Payloads(self._store, identity)
        large: list[Digest] = []
        pieces: set[Digest] = set()
        for digest, body in self._store.small_payloads(identity.id):
            if body is None or is_pointer(body):
                large.append(digest)
            elif (index := index_in(body)) is None:
                if self._is_in_whole(for_readers(body)):
                    return True
            elif not index.counts:  # each piece of a list is a list itself, and so needs no index
                large.append(digest)
                pieces.update(index.pieces)
        return any(self._is_in_large(payloads, each) for each in large if each not in pieces)

    def _is_in_large(self, payloads: Payloads, digest: Digest) -> bool:
        if digest not in self._verdicts:
            if len(self._verdicts) >= MAX_VERDICTS:
                self._verdicts.clear()
            index = index_in(stored := payloads.stored(digest))
            if index is None:
                self._verdicts[digest] = self._is_in_whole(for_readers(stored))
            else:
                pieces = () if index.counts else index.pieces
                shown = (for_readers(payloads.stored(each)) for each in pieces)
                self._verdicts[digest] = self._is_in_file(shown)
        return self._verdicts[digest]

    def _is_in_whole(self, data: bytes) -> bool:
        if data.startswith(b'[{"json":'):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                items = _decode_items(data)
                self._pace(data)
                return self._texts.are_in_json(b"\n".join(_data_of(items)))
        if data.startswith(_CALL_OF_A_CHILD):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                _decode_call_of_a_child(data)
                return False
        if data.startswith(_REPLY):
            data = _NAME_AND_SIZE_OF_BODY.sub(b"}", data)
        return self._is_in_file(iter([data]))

    def _is_in_file(self, pieces: Iterator[bytes]) -> bool:
        first = next(pieces, b"")
        pieces = self._paced(chain([first], pieces))
        if not first.startswith((_GZIP, _ZIP)):
            return self._texts.are_in(pieces)
        with SpooledTemporaryFile(MAX_ARCHIVE_BYTES_IN_MEMORY) as file:
            for piece in pieces:
                file.write(piece)
            file.seek(0)
            members = _unzipped(file) if first.startswith(_ZIP) else _gunzipped(file)
            return any(self._texts.are_in(self._paced(_pieces_of(each))) for each in members)

    def _paced(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._pace(piece)
            yield piece

    def _pace(self, piece: bytes) -> None:
        self.bytes_searched += len(piece)
        give_way()
        self._on_piece()


def _data_of(items: list[_Item]) -> Iterator[bytes | msgspec.Raw]:
    """Without what stepfold adds to each, such as its links and the sizes of its files."""
    for item in items:
        yield item.json
        if item.binary or item.error:
            names = [(file.directory, file.file_name) for file in (item.binary or {}).values()]
            yield from map(msgspec.json.encode, filter(None, chain([item.error], *names)))


def _unzipped(file: "SpooledTemporaryFile[bytes]") -> Iterator[io.IOBase]:
    """Its list of names, and each file in it. Word and Excel files are such archives too."""
    with suppress(*_DAMAGED_ARCHIVE, NotImplementedError), zipfile.ZipFile(file) as archive:
        yield io.BytesIO("\n".join(archive.namelist()).encode())
        for member in archive.infolist():
            # Python unpacks the other methods without any bound on memory.
            is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if is_usual and not member.flag_bits & _ENCRYPTED:
                with suppress(*_DAMAGED_ARCHIVE, NotImplementedError), archive.open(member) as each:
                    yield each  # pyright: ignore[reportReturnType]


def _gunzipped(file: "SpooledTemporaryFile[bytes]") -> Iterator[io.IOBase]:
    with gzip.open(file) as unpacked:
        yield unpacked


def _pieces_of(file: io.IOBase) -> Iterator[bytes]:
    """As far as it can be unpacked."""
    with suppress(*_DAMAGED_ARCHIVE):
        while piece := file.read(PIECE_BYTES):
            yield piece
