"""Requests and replies, as they are recorded and as they travel."""

from typing import Literal

from msgspec import Struct

from ...engine.data import Digest
from ..sdk.items import File
from ..sdk.values import JsonObject, Value

DEFAULT_TIMEOUT_MS = 300_000
DEFAULT_MAX_REDIRECTS = 21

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


class Response(Struct, frozen=True):
    """A reply as it arrived."""

    head: Head
    data: bytes


class Reply(Struct, frozen=True):
    """A reply as it is recorded."""

    head: Head
    body: Digest
    succeeded: bool
