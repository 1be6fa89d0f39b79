"""Reads and writes in the folders that the operator allows. Each is a recorded call."""

import os
import re
import stat
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, takewhile
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, Literal

import bracex
from msgspec import Struct
from wcmatch import glob

from ....engine.data import Digest
from ...sdk.call_policy import CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import File
from ...sdk.node_type import Need, NodeType
from ...sdk.permissions import SETTINGS, Permissions
from ...sdk.text import decode_escaped
from ...sdk.threads import MANY_BYTES, in_thread
from .contents import store_pieces
from .limits import MAX_FILES, require_file_count

NEEDS = (Need("permission", "files"),)

_GLOB = glob.GLOBSTAR | glob.NODIR
_ALTERNATIVES = re.compile(r"@?(?<!\\)\(([^()|]*(?:\|[^()|]*)+)\)")
"""`(csv|txt)`, which n8n reads as `{csv,txt}`."""
_ESCAPED_BRACKET = re.compile(r"\\([()\[\]])")
_BARE_BRACKET = re.compile(r"(?<!\\)[\[\]]")


class DiskNode(NodeType):
    def needs(self) -> Iterable[Need]:
        return [*NEEDS, *super().needs()]


class Read(Struct, frozen=True):
    path: str
    is_pattern: bool


class Write(Struct, frozen=True):
    path: str
    payload: Digest
    append_at: int | None
    """The file's size before an append, by which one that a crash cut short is completed."""


_READING = CallPolicy[Read, list[File]]("reads")
_WRITING = CallPolicy[Write, int]("repeatable", identity=attrgetter("path"))


async def read_files(context: Context, index: int, request: Read) -> list[File]:
    def read(asked: Read, _key: str) -> list[File]:
        permissions, payloads = context.host.permissions, context.run.payloads
        files: list[File] = []
        for path in _matches(permissions, asked.path) if asked.is_pattern else [asked.path]:
            with _opened(permissions, path, "rb") as stream:
                name = "/".join(map(decode_escaped, path.split("/")))
                pieces = iter(partial(stream.read, MANY_BYTES), b"")
                files.append(store_pieces(payloads, pieces, name))
        return files

    send = partial(in_thread, read)
    return await context.host.call(index, "file.read", request, send, list[File], policy=_READING)


async def write_file(context: Context, index: int, path: str, file: File, append: bool) -> None:
    permissions = context.host.permissions
    size = await in_thread(_size, permissions, path) if append else None

    def write(asked: Write, _key: str) -> int:
        pieces, written = context.run.payloads.stream(asked.payload), 0
        with _opened(permissions, asked.path, "wb" if asked.append_at is None else "a+b") as stream:
            if asked.append_at is not None and asked.append_at != size:
                stream.seek(asked.append_at)
                there = _appended(stream, context.run.payloads.stream(asked.payload))
                pieces = _without_first(there, pieces)
            for piece in pieces:
                written += stream.write(piece)
            stream.flush()
            os.fsync(stream.fileno())
        return written

    request, send = Write(path, file.payload, size), partial(in_thread, write)
    await context.host.call(index, "file.write", request, send, int, policy=_WRITING)


def _appended(stream: BinaryIO, pieces: Iterable[bytes]) -> int:
    """How many of the bytes an append that was cut short has written. 0 if others stand there."""
    count = 0
    for piece in pieces:
        there = stream.read(len(piece))
        if not piece.startswith(there):
            return 0
        count += len(there)
    return count


def _without_first(count: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece[count:]
        count = max(count - len(piece), 0)


def allowed_path(permissions: Permissions, path: str) -> Path:
    """The path with its links resolved, if workflows may use it."""
    permissions.require("files")
    if "\0" in path:
        raise NodeError(f"{path!r} is not a path")
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(folder.resolve()) for folder in permissions.files):
        raise NodeError(
            f"{path} is outside the folders that workflows may use",
            description=f"Allow a folder with {SETTINGS['files'][1]}",
        )
    if any(_is_within(real, private.resolve()) for private in permissions.private):
        raise NodeError(f"{path} is stepfold's own, and closed to workflows")
    return real


def _is_within(path: Path, place: Path) -> bool:
    """Also under another name: by a hard link, or where the file system ignores case."""
    return path.is_relative_to(place) or any(_is_same(at, place) for at in (path, *path.parents))


def _is_same(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except OSError:
        return False


def _size(permissions: Permissions, path: str) -> int:
    try:
        return allowed_path(permissions, path).stat().st_size
    except OSError:
        return 0


@contextmanager
def _opened(
    permissions: Permissions, path: str, mode: Literal["rb", "wb", "a+b"]
) -> Generator[BinaryIO]:
    def opener(name: str, flags: int) -> int:
        # A link that appeared since the check is not followed, and a pipe is not waited for.
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)

    try:
        with open(allowed_path(permissions, path), mode, opener=opener) as stream:
            if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                raise NodeError(f"{path} is not a regular file")
            yield stream
    except OSError as error:
        verb = "read" if mode == "rb" else "written"
        raise NodeError(f"{path} cannot be {verb}: {error.strerror or error}") from None


def _matches(permissions: Permissions, selector: str) -> list[str]:
    literal, rest = _split_literal(permissions, selector)
    braced = _ALTERNATIVES.sub(lambda found: "{" + found[1].replace("|", ",") + "}", rest)
    try:
        patterns = bracex.expand(braced, keep_escapes=True) or [""]
    except bracex.ExpansionLimitException:
        raise NodeError(f"The braces in {selector} give too many patterns") from None
    found: set[str] = set()
    for pattern in patterns:
        allowed_path(permissions, literal + _start_of(pattern))
        # `[1]` matches `1`, and also itself.
        for reading in {pattern, _BARE_BRACKET.sub(r"\\\g<0>", pattern)}:
            matches = glob.iglob(glob.escape(literal) + reading, flags=_GLOB)
            found.update(islice(matches, MAX_FILES + 1))
        require_file_count(selector, len(found))
    try:
        for path in found:
            allowed_path(permissions, path)
    except NodeError as error:  # Its message would name a file that the workflow may not see.
        raise NodeError(
            f"{selector} matches a file that is outside the allowed folders, or is stepfold's own",
            description=error.description,
        ) from None
    return sorted(found, key=lambda path: (path.count("/"), path))


def _split_literal(permissions: Permissions, selector: str) -> tuple[str, str]:
    """The leading folders and file that exist under those very names, and the pattern after."""
    literal, parts = "", selector.split("/")
    for position, part in enumerate(parts):
        # Read/Write Files escapes brackets, and so may the user.
        spellings = (literal + part, literal + _ESCAPED_BRACKET.sub(r"\1", part))
        path = next((each for each in spellings if not each or os.path.lexists(each)), None)
        # A file that is named `*.csv` must not hide the others that this pattern matches.
        if path is None or ({"*", "?"} & set(part) and not _leads_to_allowed(permissions, path)):
            return literal, "/".join(parts[position:])
        literal = path + "/"
    return literal.removesuffix("/"), ""


def _leads_to_allowed(permissions: Permissions, path: str) -> bool:
    real = os.path.realpath(path)
    return any(folder.resolve().is_relative_to(real) for folder in permissions.files)


def _start_of(pattern: str) -> str:
    """The path below which a pattern searches."""
    parts = Path(pattern).parts
    fixed = list(takewhile(lambda part: not glob.is_magic(part, flags=_GLOB), parts))
    if ".." in (part.replace("\\", "") for part in parts[len(fixed) :]):
        raise NodeError(f"The pattern {pattern} has '..' after a wildcard")
    return str(Path(*fixed)) if fixed else ""
