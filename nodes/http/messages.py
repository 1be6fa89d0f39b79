"""Requests and replies, as they are recorded and as they travel."""

from collections.abc import Callable, Iterator
from typing import Literal, Protocol

from msgspec import Struct

from ...engine.data import Digest
from ..sdk.attachments import write_pieces
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import File
from ..sdk.values import JsonObject, Value

DEFAULT_TIMEOUT_MS = 300_000
DEFAULT_MAX_REDIRECTS = 21

MAX_REPLY_BYTES = 512 * 2**20
"""After decompression, for a reply that is not kept as a file."""
MAX_BYTES_IN_MEMORY = 128 * 2**10
"""A larger body is a `LargeBody` until it is parsed."""

ArrayFormat = Literal["indices", "brackets", "repeat"]
Headers = dict[str, str | list[str]]


class JsonBody(Struct, frozen=True, tag="json"):
    value: Value


class FormBody(Struct, frozen=True, omit_defaults=True, tag="form"):
    fields: JsonObject
    arrays: ArrayFormat = "indices"


class TextBody(Struct, frozen=True, tag="text"):
    text: str


class BytesBody(Struct, frozen=True, tag="bytes"):
    """For what is sent but not recorded, since it may hold a credential."""

    data: bytes


class FileBody(Struct, frozen=True, tag="file"):
    file: File


class MultipartBody(Struct, frozen=True, tag="multipart"):
    parts: list[tuple[str, str | File]]


Body = JsonBody | FormBody | TextBody | BytesBody | FileBody | MultipartBody


class Request(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What a node asks for. It is recorded, so it holds no credential."""

    method: str
    url: str
    query: JsonObject = {}
    """Added to the URL's own."""
    arrays: ArrayFormat = "indices"
    headers: Headers = {}
    body: Body | None = None
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    """For the reply to begin, and for each silence in it. With 0 there is no limit."""
    max_redirects: int = DEFAULT_MAX_REDIRECTS
    """With 0, a redirect is the reply."""
    credentials_follow_redirects: bool = False
    proxy: str = ""
    verify_certificate: bool = True

    @property
    def files(self) -> list[File]:
        if isinstance(self.body, MultipartBody):
            return [value for _, value in self.body.parts if isinstance(value, File)]
        return [self.body.file] if isinstance(self.body, FileBody) else []

    @property
    def file_bytes(self) -> int:
        return sum([file.size for file in self.files])


class Signature(Struct, frozen=True):
    """What a credential adds to a request as it is sent. It is never recorded."""

    headers: Headers = {}
    query: JsonObject = {}
    body: JsonObject = {}
    digest_login: tuple[str, str] | None = None
    domains: list[str] | None = None
    """The only hosts that the request may reach, if there is such a list."""


class Head(Struct, frozen=True):
    """All of a reply but its body."""

    status: int
    reason: str
    headers: Headers
    """By lower-case name."""
    url: str
    """Where the reply came from, after any redirects."""
    charset: str
    """The body's encoding. It is empty if the server names none and the body is not text."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def header(self, name: str) -> str:
        value = self.headers.get(name, "")
        return value if isinstance(value, str) else ", ".join(value)


Limit = Callable[[Head], int | None]
"""How many bytes the body that follows a head may have. None is for one that is kept as a file."""


def text_limit(_: Head) -> int:
    return MAX_REPLY_BYTES


class LargeBody(Protocol):
    """A body that is not in memory. Read it in a thread."""

    @property
    def size(self) -> int: ...

    def pieces(self) -> Iterator[bytes]: ...


class StoredBody(Struct, frozen=True):
    payloads: Payloads
    digest: Digest
    size: int

    def pieces(self) -> Iterator[bytes]:
        return self.payloads.stream(self.digest)


class Response(Struct, frozen=True):
    """A reply as it arrived."""

    head: Head
    body: bytes | LargeBody

    @property
    def size(self) -> int:
        return len(self.body) if isinstance(self.body, bytes) else self.body.size

    def pieces(self) -> Iterator[bytes]:
        return iter([self.body]) if isinstance(self.body, bytes) else self.body.pieces()

    @property
    def data(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        if self.size > MAX_REPLY_BYTES:  # it was taken for a file when it arrived
            raise NodeError(f"The reply is larger than {MAX_REPLY_BYTES:,} bytes")
        return b"".join(self.pieces())

    def save(self, payloads: Payloads, shown: bytes | None = None) -> tuple[Digest, "Response"]:
        """A large body is never in memory as a whole, and is read from its payload afterwards.

        `shown` is what readers see in place of a body that is in memory.
        """
        if isinstance(self.body, bytes):
            return payloads.write(self.body, shown), self
        digest, size = write_pieces(payloads, self.pieces())
        return digest, Response(self.head, StoredBody(payloads, digest, size))


class Reply(Struct, frozen=True, omit_defaults=True):
    """A reply as it is recorded."""

    head: Head
    body: Digest
    succeeded: bool
    size: int | None = None
    """Of the body, if it was noted."""
    unread: str = ""
    """Why the body was not kept, though the head says that the server has acted."""
