"""The file that holds an exported run. It is written and read one payload at a time.

    {"format": "stepfold run", "version": 2, "checksum": "...", "run": {..., "texts", "files"}}

The checksum is against accidents, for what the log's own hashes do not cover. It is the SHA-256 of
`run` as it is written here, so a file that has only been laid out differently still matches it.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ..engine.data import Digest, Millis
from ..engine.errors import Refusal
from ..store.formats import FORMAT_VERSION
from ..store.rows import Body
from ..store.spool import Spool
from .json_reader import JsonReader
from .verify.decisions import LAST_MOMENT

FORMAT = "stepfold run"

_RunId = Annotated[str, Meta(pattern=r"\A[0-9a-v]{16}\Z")]
_Moment = Annotated[int, Meta(ge=0, le=LAST_MOMENT)]
_encode = msgspec.json.encode


class Log(Struct, frozen=True, forbid_unknown_fields=True):
    """The members of `run` that are not payloads."""

    id: _RunId
    salt: bytes
    workflow: str
    workflow_name: str
    mode: str
    started_at: _Moment
    parent: str | None
    origin: str | None
    workflows: dict[str, str]
    events: list[tuple[int, str, Millis, str, bytes]]
    """Step, type, time, body and hash."""


class Archive(Struct, frozen=True):
    version: int
    """That of the store that it was exported from."""
    log: Log
    texts: dict[Digest, Body]
    """The payloads that are UTF-8, so that what is about to be sent away can be searched."""
    files: dict[Digest, Body]


class _Heading(Struct):
    format: str
    version: int
    checksum: str = ""


def written(archive: Archive) -> Iterator[bytes]:
    yield _encode(_Heading(FORMAT, archive.version, _checksum(archive)))[:-1] + b',"run":'
    yield from _run(archive)
    yield b"}\n"


def _run(archive: Archive) -> Iterator[bytes]:
    yield _encode(archive.log)[:-1] + b',"texts":{'
    yield from _members((name, bytes(body).decode()) for name, body in archive.texts.items())
    yield b'},"files":{'
    yield from _members((name, bytes(body)) for name, body in archive.files.items())
    yield b"}}"


def _members(members: Iterable[tuple[str, object]]) -> Iterator[bytes]:
    for number, (name, value) in enumerate(members):
        yield b"%b%b:%b" % (b"," if number else b"", _encode(name), _encode(value))


def _checksum(archive: Archive) -> str:
    hasher = sha256()
    for part in _run(archive):
        hasher.update(part)
    return hasher.hexdigest()


def read_archive(read: Callable[[int], bytes], spool: Spool) -> Archive:
    """Its payloads wait in the spool."""
    reader, given, run = JsonReader(read), dict[str, Any](), None
    try:
        for key in reader.members():
            if key == "run":
                if given.keys() >= {"format", "version"}:
                    _heading(given)  # the run in a newer file may have another form
                run = _read_run(reader, spool)
            else:
                given[key] = reader.value(Any)
        reader.finish()
        heading = _heading(given)
        if run is None:
            raise msgspec.DecodeError("it holds no run")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"it is damaged, or not an exported run: {error}") from None
    archive = Archive(heading.version, *run)
    if heading.checksum != _checksum(archive):
        raise Refusal("it is damaged: it does not match its checksum")
    return archive


def _heading(given: dict[str, Any]) -> _Heading:
    heading = msgspec.convert(given, _Heading)
    if heading.format != FORMAT:
        raise Refusal("it is not an exported run")
    if not 1 <= heading.version <= FORMAT_VERSION:
        raise Refusal(
            f"it is in version {heading.version} of the format, and this stepfold reads "
            f"up to version {FORMAT_VERSION}. Import it with the stepfold that exported it"
        )
    return heading


def _read_run(
    reader: JsonReader, spool: Spool
) -> tuple[Log, dict[Digest, Body], dict[Digest, Body]]:
    others: dict[str, msgspec.Raw] = {}
    texts: dict[Digest, Body] | None = None
    files: dict[Digest, Body] | None = None
    for key in reader.members():
        if key == "texts":
            texts = {name: spool.add(reader.value(str).encode()) for name in reader.members()}
        elif key == "files":
            files = {name: spool.add(reader.value(bytes)) for name in reader.members()}
        else:
            others[key] = reader.value(msgspec.Raw)
    if texts is None or files is None:
        raise msgspec.DecodeError("its payloads are missing")
    return msgspec.json.decode(_encode(others), type=Log), texts, files
