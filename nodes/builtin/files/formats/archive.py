"""Zip, tar and gzip, a piece at a time. No name in an archive is ever used as a path on disk."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from msgspec import Struct

from ....sdk.errors import NodeError
from ....sdk.text import decode_escaped, decode_text, decode_values, encoding_of, is_utf8
from ..limits import MAX_FILE_BYTES, limited, require_file_count, require_size

_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
"""What the standard library raises for an archive that is broken or encrypted."""

_AT_ONCE = 256 * 1024
_MAX_IN_MEMORY = 16 * 1024 * 1024
_LEVEL = 4
"""zlib then packs as tightly as n8n does, in half the time that its usual level takes."""
_PACKED_ALREADY = re.compile(
    r"\.(7z|avif|bz2|docx|gif|gz|heic|jpe?g|mov|mp[34]|png|pptx|rar|tgz|web[mp]|xz|zip)\Z", re.I
)

_GZIP = b"\x1f\x8b"
_UTF8_NAME = 0x800
_DOS_AND_WINDOWS = (0, 10, 11, 14)
_OTHER_DOS_CODE_PAGES = ("ibm866", "shift_jis", "gbk", "big5", "euc-kr", "windows-874")
_WESTERN = re.compile(r"[\0-\x7fÀ-ÿ°£¢¥ºª]*")
_EXPANDED = "What the archive expands to"


class Member(Struct, frozen=True):
    name: str
    pieces: Iterator[bytes]
    """Those of an archive that is being read are there only until the next member is asked for."""
    size: int = 0
    """Tar needs it beforehand, and so does a zip of gigabytes."""


@contextmanager
def refusing_damage() -> Generator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise NodeError(f"The archive cannot be read: {error}") from None


@contextmanager
def _seekable(pieces: Iterable[bytes] = ()) -> Generator[IO[bytes]]:
    """If the bytes are many, they are in a temporary file that has no name."""
    with SpooledTemporaryFile(_MAX_IN_MEMORY) as file:
        for piece in pieces:
            file.write(piece)
        file.seek(0)
        yield file


def _pieces(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    with refusing_damage(), stream:
        while piece := stream.read(_AT_ONCE):
            yield piece


def open_zip(file: IO[bytes], limit: int) -> zipfile.ZipFile:
    """No member can expand past the size that it states, so their sum is all that is checked."""
    with refusing_damage():
        archive = zipfile.ZipFile(file)
    members = [member for member in archive.infolist() if not member.is_dir()]
    require_file_count("The archive", len(members))
    require_size(_EXPANDED, sum(member.file_size for member in archive.infolist()), limit)
    return archive


def read_zip(packed: Iterable[bytes]) -> Iterator[Member]:
    with _seekable(packed) as file, open_zip(file, MAX_FILE_BYTES) as archive, refusing_damage():
        members = [member for member in archive.infolist() if not member.is_dir()]
        names = _unmarked_names(members)
        for each in members:
            yield Member(names.get(each, each.filename), _pieces(open_member(archive, each)))


def _unmarked_names(members: list[zipfile.ZipInfo]) -> dict[zipfile.ZipInfo, str]:
    """Those whose encoding the archive does not state, which zipfile reads as code page 437.

    Windows writes them in the code page of DOS for its language. Other systems, macOS among them,
    write the name's bytes as they are on the disk.
    """
    unmarked = [
        each
        for each in members
        # From 3.12, zipfile takes the name from a Unicode field, if the archive has one.
        if not each.flag_bits & _UTF8_NAME and each.filename == each.orig_filename
    ]
    written = [each.filename.encode("cp437") for each in unmarked]
    if any(each.create_system in _DOS_AND_WINDOWS for each in unmarked):
        code_page = _dos_code_page(b"\n".join(written))
        names = [decode_text(name, code_page) for name in written]
    else:
        names = decode_values(written)
    return dict(zip(unmarked, names, strict=True))


def _dos_code_page(names: bytes) -> str:
    """Browsers never guess the Western one. Read in it, other scripts are full of symbols."""
    if is_utf8(names):
        return "utf-8"
    if _WESTERN.fullmatch(names.decode("cp437")):
        return "cp850"
    guessed = encoding_of(names, "", is_markup=False)
    return guessed if guessed in _OTHER_DOS_CODE_PAGES else "cp850"


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile expands the other methods without regard to the size that is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NodeError(f"{member.filename} is compressed by a method other than Deflate")
    return archive.open(member)


def read_tar(packed: Iterable[bytes]) -> Iterator[Member]:
    with _seekable(packed) as file:
        is_gzipped = file.read(len(_GZIP)) == _GZIP
        file.seek(0)
        if is_gzipped:
            with _seekable(_gunzipped(file)) as plain:
                yield from _tar_members(plain)
        else:
            yield from _tar_members(file)


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    expanded = 0
    with refusing_damage(), tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        for count, member in enumerate(archive, 1):
            expanded += member.size
            require_file_count("The archive", count)
            require_size(_EXPANDED, expanded, MAX_FILE_BYTES)
            if member.isfile() and (stream := archive.extractfile(member)):
                yield Member(decode_escaped(member.name), _pieces(stream))


def read_gzip(packed: Iterable[bytes]) -> Iterator[Member]:
    with _seekable(packed) as file:
        yield Member("", _gunzipped(file))


def _gunzipped(file: IO[bytes]) -> Iterator[bytes]:
    """gzip states no size that can be trusted, so it is counted as it comes."""
    return limited(_EXPANDED, _pieces(gzip.GzipFile(fileobj=file, mode="rb")), MAX_FILE_BYTES)


def write_zip(members: Iterable[Member], compressed: bool = True) -> Iterator[bytes]:
    """Each member's size is filled in before its bytes, without which some programs fail."""
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with _seekable() as file:
        with zipfile.ZipFile(file, "w", method) as archive:
            for member in members:
                archive.compresslevel = 0 if _PACKED_ALREADY.search(member.name) else _LEVEL
                with archive.open(member.name, "w", force_zip64=member.size > 2**30) as stream:
                    stream.writelines(member.pieces)
                archive.infolist()[-1].external_attr = 0o644 << 16
        file.seek(0)
        yield from _pieces(file)


def write_tar(members: Iterable[Member]) -> Iterator[bytes]:
    size = 2 * tarfile.BLOCKSIZE  # for the empty blocks at the end
    for member in members:
        described = tarfile.TarInfo(member.name)
        described.size = member.size
        header, padding = described.tobuf(), bytes(-member.size % tarfile.BLOCKSIZE)
        yield header
        yield from member.pieces
        yield padding
        size += len(header) + member.size + len(padding)
    yield bytes(2 * tarfile.BLOCKSIZE + -size % tarfile.RECORDSIZE)


def write_gzip(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(_LEVEL, wbits=16 + zlib.MAX_WBITS)  # 16 asks for gzip's wrapping
    yield from map(packer.compress, pieces)
    yield packer.flush()


def write_tar_gzip(members: Iterable[Member]) -> Iterator[bytes]:
    return write_gzip(write_tar(members))
