"""The reply to a hosted node's request: as it is recorded, and as the host is told it."""

from msgspec import Struct

from ..http.decoding import text_of
from ..http.messages import Head, Reply, Response, StoredBody
from ..sdk.host import Payloads
from ..sdk.json_input import json_or
from ..sdk.threads import MANY_BYTES, in_thread_if
from ..sdk.values import is_object
from .marshalling import StoredBytes
from .wire import MAX_SEARCHED_BYTES


class HostResponse(Struct, frozen=True, rename="camel"):
    head: Head
    body: bytes
    is_provisional: bool = False
    """The call stays open until the host asks again or settles it."""
    text: str | None = None
    """The body, if it is text in another encoding than UTF-8. Node.js misreads some of those."""
    stored: StoredBytes | None = None
    """Takes the place of a large body."""

    @classmethod
    async def of(
        cls, response: Response, *, is_provisional: bool = False, wants_bytes: bool = False
    ) -> "HostResponse":
        head, body, text = response.head, response.body, None
        if not wants_bytes and head.charset.lower() not in ("", "utf-8"):
            text = await in_thread_if(response.size > MAX_SEARCHED_BYTES, text_of, response)
        if isinstance(body, StoredBody):
            return cls(head, b"", is_provisional, text, StoredBytes(body.digest, body.size))
        return cls(head, response.data, is_provisional, text)


def recorded_reply(response: Response, payloads: Payloads, shown: bytes | None) -> Reply:
    """`shown` is what readers see in place of its body."""
    digest, saved = response.save(payloads, shown)
    return Reply(response.head, digest, _worked(response), saved.size)


def response_in(reply: Reply, arrived: Response | None, payloads: Payloads) -> Response:
    """`arrived` is what was recorded as that reply, if that was just now."""
    size = arrived.size if arrived else reply.size or payloads.size(reply.body)
    if size > MANY_BYTES:
        return Response(reply.head, StoredBody(payloads, reply.body, size))
    return arrived or Response(reply.head, payloads.read(reply.body))


def _worked(response: Response) -> bool:
    """Slack, GraphQL and others refuse with status 200. A retry must ask again."""
    if not response.head.ok or response.size > MAX_SEARCHED_BYTES:
        return response.head.ok
    if is_object(body := json_or(response.data)):
        if body.keys() <= {"data", "errors", "extensions"} and body.get("errors"):
            return bool(body.get("data"))
        return body.get("ok") is not False and body.get("success") is not False
    return True
