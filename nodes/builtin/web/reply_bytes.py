"""The body of a reply, made from the run's data a piece at a time."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import UNSET, Raw, Struct

from ....engine.data import Batch
from ...sdk.attachments import base64_of
from ...sdk.host import Payloads
from ...sdk.threads import MANY_BYTES
from ...sdk.values import Value, stringify, to_text
from .listening import Generated, Response, Stored


class _Item(Struct, gc=False):
    json: Value


def _as_javascript_writes(number: str) -> Raw:
    return Raw(to_text(float(number)))


_decode_items = msgspec.json.Decoder(list[_Item], float_hook=_as_javascript_writes).decode


def plain_body(response: Response) -> bytes:
    body = response.body
    return b"" if body is UNSET else (body if isinstance(body, str) else stringify(body)).encode()


def pieces_of_reply(response: Response, payloads: Payloads) -> Iterator[bytes]:
    if isinstance(response, Generated):
        yield from response.generate()
    elif response.file is not None:
        yield from payloads.stream(response.file)
    elif not response.parts:
        yield plain_body(response)
    for part in response.parts:
        if isinstance(part, str):
            yield part.encode()
        elif part.items is not None:
            yield from _list_of(part.items, payloads)
        elif part.base64 is not None:
            yield from base64_of(payloads.stream(part.base64))


def names_much_data(response: Response, payloads: Payloads) -> bool:
    if response.file is None and not response.parts:
        return False
    named = [response.file]
    for part in response.parts:
        if isinstance(part, Stored):
            named += part.base64, part.items and part.items.payload
    return sum(payloads.size(each) for each in named if each) > MANY_BYTES


def values_of(reply: Response, payloads: Payloads) -> Iterable[Value]:
    """Each element of its body if it is to be streamed so, and otherwise the whole of it."""
    match reply.parts:
        case []:
            is_whole = reply.chunks != "elements"
            return [] if reply.body is UNSET else [reply.body] if is_whole else reply.body
        case [Stored(items=Batch() as batch)] if reply.chunks == "elements":
            return (item.json for item in payloads.items(batch))
        case _:
            return [b"".join(pieces_of_reply(reply, payloads)).decode()]


def _list_of(batch: Batch, payloads: Payloads) -> Iterator[bytes]:
    """As `stringify` would write the items' JSON, without a step of Python for each value."""
    if batch.payload is None:
        yield b"[%b]" % b",".join([b"{}"] * batch.count)
        return
    for number, piece in enumerate(payloads.lists(batch.payload)):
        listed = msgspec.json.encode([item.json for item in _decode_items(piece)])
        yield (b"," if number else b"[") + listed[1:-1]
    yield b"]"
