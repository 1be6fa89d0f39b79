"""The files that items carry: describing a new one, and finding one by its field."""

import mimetypes
import posixpath
from functools import cache

from .errors import NodeError
from .host import Payloads
from .items import File, Item

_MIME_TYPES = {
    "xml": "application/xml",
    "md": "text/markdown",
    "markdown": "text/markdown",
    "js": "text/javascript",
    "log": "text/plain",
    "ics": "text/calendar",
    "yaml": "text/yaml",
    "yml": "text/yaml",
    "sql": "application/x-sql",
    "rtf": "application/rtf",
    "gz": "application/gzip",
    "7z": "application/x-7z-compressed",
    "epub": "application/epub+zip",
    "webp": "image/webp",
    "ico": "image/vnd.microsoft.icon",
    "flac": "audio/x-flac",
    "m4a": "audio/mp4",
    "oga": "audio/ogg",
    "ogg": "audio/ogg",
    "wav": "audio/wav",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "odt": "application/vnd.oasis.opendocument.text",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
"""By extension, where Python's table is silent or differs between its versions."""

_EXTENSIONS = {mime_type: extension for extension, mime_type in reversed(_MIME_TYPES.items())} | {
    "text/plain": "txt",
    "text/xml": "xml",
    "application/javascript": "js",
    "audio/mpeg": "mpga",
    "audio/mp3": "mp3",
}

_FILE_TYPES = {
    "application/json": "json",
    "text/html": "html",
    "image/": "image",
    "audio/": "audio",
    "video/": "video",
    "text/": "text",
    "application/javascript": "text",
    "application/pdf": "pdf",
}
"""By how the MIME type begins. The first match holds."""


@cache
def _known_types() -> mimetypes.MimeTypes:
    """Python's own table, without the system's, so that every machine answers alike."""
    return mimetypes.MimeTypes()


def mime_type_of(name: str) -> str | None:
    """By the name's extension."""
    extension = name.rpartition(".")[2].lower()
    return _MIME_TYPES.get(extension) or _known_types().types_map[True].get(f".{extension}")


def extension_of(mime_type: str) -> str | None:
    bare = mime_type.partition(";")[0].strip().lower()
    return _EXTENSIONS.get(bare) or (_known_types().guess_extension(bare) or "")[1:] or None


def file_type_of(mime_type: str) -> str | None:
    return next((kind for start, kind in _FILE_TYPES.items() if mime_type.startswith(start)), None)


def size_in_words(size: int) -> str:
    """n8n's `fileSize`: three digits and a decimal unit, such as `1.23 kB`."""
    units = ("B", "kB", "MB", "GB", "TB")
    power = min((len(str(size)) - 1) // 3, len(units) - 1)
    return f"{float(f'{size / 1000**power:.3g}'):g} {units[power]}"


def make_file(
    payloads: Payloads, data: bytes, *, name: str | None = None, mime_type: str | None = None
) -> File:
    """Stores the bytes. `name` may be a path. With no MIME type, the name or the bytes give it."""
    directory, file_name = posixpath.split(name or "")
    mime_type = mime_type or mime_type_of(file_name)
    extension = extension_of(mime_type) if mime_type else None
    if not mime_type:
        mime_type, extension = _recognise(data)
    return File(
        payloads.write(data),
        len(data),
        mime_type,
        file_name=file_name or None,
        file_extension=posixpath.splitext(file_name)[1][1:] or extension,
        file_type=file_type_of(mime_type),
        directory=directory or None,
    )


def _recognise(data: bytes) -> tuple[str, str | None]:
    import filetype

    kind = filetype.guess(data)
    return (kind.mime, kind.extension) if kind else ("text/plain", None)


def file_of(item: Item, field: str) -> File:
    files = item.binary or {}
    if field not in files:
        present = f"It has {', '.join(map(repr, files))}" if files else "It has no files"
        raise NodeError(f"The item has no file in the field {field!r}", description=present)
    return files[field]
