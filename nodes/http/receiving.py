"""Takes a reply's head and body from aiohttp."""

import asyncio
from functools import partial

import aiohttp
from msgspec import structs

from ..sdk.text import decode_escaped, encoding_of
from .messages import Head, Headers

MAX_BYTES_GUESSED_ON_LOOP = 16 * 2**10
"""The encoding of a larger reply is worked out in a thread."""


def head_of(response: aiohttp.ClientResponse, url: str) -> Head:
    values: dict[str, list[str]] = {}
    for name, value in response.headers.items():
        values.setdefault(name.lower(), []).append(decode_escaped(value))
    values.pop("content-encoding", None)
    headers: Headers = {
        name: each if name == "set-cookie" else ", ".join(each) for name, each in values.items()
    }
    reason = decode_escaped(response.reason or "")
    return Head(response.status, reason, headers, url, decode_escaped(response.charset or ""))


async def with_encoding(head: Head, data: bytes) -> Head:
    """The encoding is recorded with the reply, so that every reader gets the same text."""
    kind = head.header("content-type").partition(";")[0].strip().lower()
    is_markup = not kind or kind.endswith(("html", "xml"))
    if not (is_markup or head.charset or kind.startswith("text/") or kind.endswith("json")):
        return head
    find = partial(encoding_of, data, head.charset, is_markup=is_markup)
    charset = find() if len(data) <= MAX_BYTES_GUESSED_ON_LOOP else await asyncio.to_thread(find)
    return structs.replace(head, charset=charset)
