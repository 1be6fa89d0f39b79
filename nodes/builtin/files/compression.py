from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import structs

from ...sdk.attachments import extension_of, file_of, mime_type_of
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.items import File, Item
from ...sdk.parameters import Fields
from ...sdk.paths import field_names
from ...sdk.threads import in_thread
from ..configured import ItemByItem
from . import contents
from .formats import archive
from .formats.archive import Member

WRITERS = {"zip": archive.write_zip, "tar": archive.write_tar, "targz": archive.write_tar_gzip}
READERS = {
    "zip": archive.read_zip,
    "tar": archive.read_tar,
    "tgz": archive.read_tar,
    "gz": archive.read_gzip,
    "gzip": archive.read_gzip,
}


class Given(Fields, frozen=True):
    operation: Literal["compress", "decompress"] = "decompress"
    binary_property_name: str = "data"
    binary_property_output: str = "data"
    output_format: Literal["", "gzip", "tar", "targz", "zip"] = ""
    output_prefix: str | None = None
    file_name: str = ""


class Compression(ItemByItem[Given]):
    """Packs an item's files as zip, gzip, tar or tar.gz, or unpacks archives into the item.

    The file's extension tells the format. Unpacked files get the fields `file_0`, `file_1` and so
    on, and nothing is written to disk. An archive may expand to 500 MB in 10,000 files. Encrypted
    zip files are not read.
    """

    title = "Compression"
    versions = (1, 1.1)
    only_computes = True
    shape = Given

    async def handle(self, context: Context, index: int, item: Item, given: Given) -> list[Item]:
        files = [file_of(item, name) for name in field_names(given.binary_property_name)]
        payloads, size = context.run.payloads, sum(file.size for file in files)
        if given.operation == "decompress":
            made = await in_thread(_unpack, payloads, files, given)
        elif given.output_format == "gzip":
            made = await contents.work_on(size, self._gzip_each, payloads, files, given)
        elif given.output_format or self.node.version > 1:
            packed = await contents.work_on(size, _pack, payloads, files, given)
            made = {given.binary_property_output: packed}
        else:
            raise NodeError("Choose an output format")
        return [Item(item.json, index, made)]

    def _gzip_each(self, payloads: Payloads, files: list[File], given: Given) -> dict[str, File]:
        made: dict[str, File] = {}
        for at, file in enumerate(files):
            if self.node.version > 1:
                field = f"{given.binary_property_output}{at or ''}"
                stem = given.file_name.removesuffix(".gz").removesuffix(".gzip") or _stem(file)
                extension = f".{file.file_extension.lower()}" if file.file_extension else ""
                name = f"{stem}{extension}.gz"
            else:
                field = f"{'data' if given.output_prefix is None else given.output_prefix}{at}"
                name = f"{_stem(file)}.gzip"
            packed = archive.write_gzip(payloads.stream(file.payload))
            made[field] = contents.store_pieces(payloads, packed, name)
        return made


def _pack(payloads: Payloads, files: list[File], given: Given) -> File:
    members: dict[str, Member] = {}
    for file in files:
        name = contents.with_default_name(file).file_name or ""
        if name in members:
            raise NodeError(f"Two of the files are named {name!r}")
        members[name] = Member(name, payloads.stream(file.payload), file.size)
    packed = WRITERS[given.output_format or "zip"](members.values())
    return contents.store_pieces(payloads, packed, given.file_name)


def _unpack(payloads: Payloads, files: list[File], given: Given) -> dict[str, File]:
    made: list[File] = []
    for file in files:
        reader = _reader_for(file)
        for member in reader(payloads.stream(file.payload)):
            if reader is archive.read_gzip:
                made.append(_store_gunzipped(payloads, member.pieces, file))
            elif "__MACOSX" not in member.name:
                made.append(contents.store_pieces(payloads, member.pieces, member.name))
    prefix = "file_" if given.output_prefix is None else given.output_prefix
    return {f"{prefix}{at}": file for at, file in enumerate(made)}


def _reader_for(file: File) -> Callable[[Iterable[bytes]], Iterator[Member]]:
    if (file.file_name or "").lower().endswith(".tar.gz"):
        return archive.read_tar
    if (extension := (file.file_extension or "").lower()) not in READERS:
        raise NodeError(f"The file's extension is {extension!r}, not one of {', '.join(READERS)}")
    return READERS[extension]


def _store_gunzipped(payloads: Payloads, pieces: Iterable[bytes], packed: File) -> File:
    """Named for the packed file, with the extension inside its name or else of its content."""
    parts = (packed.file_name or "").split(".")
    stated = parts[-2] if len(parts) > 2 and parts[-1] == "gz" else ""
    file = contents.store_pieces(payloads, pieces, "", mime_type_of(stated) or "")
    extension = stated or extension_of(file.mime_type)
    return structs.replace(file, file_name=f"{_stem(packed)}.{extension}", file_extension=extension)


def _stem(file: File) -> str:
    return (file.file_name or "file").partition(".")[0]
