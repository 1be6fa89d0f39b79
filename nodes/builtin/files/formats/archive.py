"""Zip, tar and gzip, in memory. No name in an archive is ever used as a path on disk."""

import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Mapping

from ....sdk.errors import NodeError
from ....sdk.text import decode_escaped, decode_text, decode_values, encoding_of, is_utf8
from ..limits import MAX_FILE_BYTES, require_file_count, require_size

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

Members = list[tuple[str, bytes]]

_GZIP = b"\x1f\x8b"
_UTF8_NAME = 0x800
_DOS_AND_WINDOWS = (0, 10, 11, 14)
_OTHER_DOS_CODE_PAGES = ("ibm866", "shift_jis", "gbk", "big5", "euc-kr", "windows-874")
_WESTERN = re.compile(r"[\0-\x7fÀ-ÿ°£¢¥ºª]*")
_EXPANDED = "What the archive expands to"


def unpack(reader: Callable[[bytes], Members], data: bytes) -> Members:
    try:
        return reader(data)
    except _DAMAGED as error:
        raise NodeError(f"The archive cannot be read: {error}") from None


def read_zip(data: bytes, limit: int = MAX_FILE_BYTES) -> Members:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        require_file_count("The archive", len(members))
        require_size(_EXPANDED, sum(member.file_size for member in members), limit)
        names = _unmarked_names(members)
        return [(names.get(each, each.filename), _read_member(archive, each)) for each in members]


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


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile expands the other methods without regard to the size that is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NodeError(f"{member.filename} is compressed by a method other than Deflate")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def read_tar(data: bytes) -> Members:
    plain = _gunzip(data) if data.startswith(_GZIP) else data
    members: Members = []
    expanded = 0
    with tarfile.open(fileobj=io.BytesIO(plain), mode="r:", encoding="utf-8") as archive:
        for count, member in enumerate(archive, 1):
            expanded += member.size
            require_file_count("The archive", count)
            require_size(_EXPANDED, expanded, MAX_FILE_BYTES)
            if member.isfile() and (stream := archive.extractfile(member)):
                members.append((decode_escaped(member.name), stream.read()))
    return members


def read_gzip(data: bytes) -> Members:
    return [("", _gunzip(data))]


def _gunzip(data: bytes) -> bytes:
    """gzip states no size that can be trusted, so it is measured first, in little memory."""
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        while stream.read(1 << 20):
            require_size(_EXPANDED, stream.tell(), MAX_FILE_BYTES)
        size = stream.tell()
        stream.rewind()
        return stream.read(size)


def write_zip(members: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def write_tar(members: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def write_gzip(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def write_tar_gzip(members: Mapping[str, bytes]) -> bytes:
    return write_gzip(write_tar(members))
