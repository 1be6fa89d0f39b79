"""Gives a request's body and headers to aiohttp. A file is read only as fast as it is sent."""

import io
from collections.abc import AsyncIterator, Mapping

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from multidict import CIMultiDict

from ...engine.data import Digest
from ..sdk.attachments import pieces_of
from ..sdk.host import Payloads
from ..sdk.items import File
from ..sdk.threads import MANY_BYTES, in_thread
from ..sdk.values import stringify
from .encoding import FORM, JSON, url_encoded
from .messages import (
    Body,
    BytesBody,
    FileBody,
    FormBody,
    JsonBody,
    MultipartBody,
    Request,
    TextBody,
)

_FIELD_NAME_ESCAPES = str.maketrans({"\r": "%0D", "\n": "%0A", '"': "%22"})


class UnreadFile(Exception):
    """The store has not given us the file, which aiohttp would report as the network's fault."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


class _FilePayload(aiohttp.Payload):
    """Unlike aiohttp's own for a stream, it has a length and can be sent again, as a digest login
    needs."""

    _autoclose = True

    def __init__(self, file: File, size: int, payloads: Payloads) -> None:
        super().__init__(file, content_type=file.mime_type)
        self._digest, self._payloads = file.payload, payloads
        self._size = self._length = size

    async def write(self, writer: AbstractStreamWriter) -> None:
        async for piece in self._pieces():
            await writer.write(piece)

    async def _pieces(self) -> AsyncIterator[bytes]:
        try:
            async for piece in pieces_of(self._payloads, self._digest, self._length):
                yield piece
        except Exception as error:
            raise UnreadFile(error) from None

    async def as_bytes(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        """Only a digest login with `auth-int` asks for this."""
        return await in_thread(self._payloads.read, self._digest)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._payloads.read(self._digest).decode(encoding, errors)


def content_of(body: Body, sizes: Mapping[Digest, int], payloads: Payloads) -> aiohttp.Payload:
    """`sizes` are those of its files."""
    match body:
        case JsonBody(value):
            return _bytes(stringify(value).encode(), JSON)
        case FormBody(fields, arrays):
            return _bytes(url_encoded(fields, arrays).encode(), FORM)
        case TextBody(text):
            return _bytes(text.encode(), FORM)
        case BytesBody(data):
            return _bytes(data, "application/octet-stream")
        case FileBody(file):
            return _FilePayload(file, sizes[file.payload], payloads)
        case MultipartBody(parts):
            form = aiohttp.MultipartWriter("form-data")
            for name, value in parts:
                form.append_payload(_part(name, value, sizes, payloads))
            return form


def _bytes(data: bytes, content_type: str) -> aiohttp.Payload:
    if len(data) <= MANY_BYTES:
        return aiohttp.BytesPayload(data, content_type=content_type)
    return aiohttp.BytesIOPayload(io.BytesIO(data), content_type=content_type, disposition=None)


def _part(
    name: str, value: str | File, sizes: Mapping[Digest, int], payloads: Payloads
) -> aiohttp.Payload:
    names = {"name": name}
    if isinstance(value, File):
        part = content_of(FileBody(value), sizes, payloads)
        if value.file_name:
            names["filename"] = value.file_name
    else:
        part = content_of(TextBody(value), sizes, payloads)
        del part.headers["Content-Type"]
    quoted = (f'{key}="{text.translate(_FIELD_NAME_ESCAPES)}"' for key, text in names.items())
    part.headers["Content-Disposition"] = "; ".join(["form-data", *quoted])
    return part


def sent_headers(request: Request, content: aiohttp.Payload | None) -> CIMultiDict[str]:
    headers = CIMultiDict(
        (name, each)
        for name, value in request.headers.items()
        for each in ([value] if isinstance(value, str) else value)
    )
    if content is not None and (
        "Content-Type" not in headers or isinstance(request.body, MultipartBody)
    ):
        headers["Content-Type"] = content.content_type
    return headers
