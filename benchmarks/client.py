"""Calls a server and checks each reply. It speaks bare HTTP, to leave the cores to the server."""

import asyncio
import itertools
import re
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import DecodeError, json

CALLERS = 32
WARM_UP_S = 3
MEASURE_S = 8
PATIENCE_S = 600

SEEDS = itertools.count(100_000)
"""Each request is made from a new number, so that no cache can answer it."""


class WrongReply(Exception):
    pass


class StreamedText(str):
    """What the pieces of a streamed reply must add up to."""


class Exchange(NamedTuple):
    request: bytes
    reply: Any
    """What the reply's JSON must match. See `matches`."""


Call = Callable[[int], Exchange]
"""Makes a request from a seed."""


def post(path: str, body: Any, reply: Any) -> Exchange:
    text = json.encode(body)
    head = (
        f"POST /webhook/{path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n"
    )
    return Exchange(head.encode() + text, reply)


def get(path: str, headers: dict[str, str], reply: Any) -> Exchange:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return Exchange(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{lines}\r\n".encode(), reply)


def adding(path: str, amount: int = 0) -> Call:
    """For a workflow that adds so much to the number that it is given."""
    return lambda seed: post(path, {"n": seed}, {"n": seed + amount})


WEBHOOK = adding("webhook")
CHAIN = adding("chain")


def matches(value: Any, wanted: Any) -> bool:
    """An object may have more fields than are wanted, and a function stands for what it accepts."""
    if value == wanted:
        return True
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(key in value and matches(value[key], each) for key, each in wanted.items())
    if isinstance(wanted, list) and isinstance(value, list):
        return len(value) == len(wanted) and all(map(matches, value, wanted))
    return callable(wanted) and bool(wanted(value))


def runs_per_second(port: int, call: Call) -> float:
    load(port, call, CALLERS, WARM_UP_S)
    count, seconds = load(port, call, CALLERS, MEASURE_S)
    return count / seconds


def load(port: int, call: Call, callers: int, seconds: float) -> tuple[int, float]:
    """The number of replies, and the seconds until the last of them."""
    began = time.perf_counter()
    count = len(repeat(port, call, lambda _: time.perf_counter() > began + seconds, callers))
    return count, time.perf_counter() - began


def median_ms(port: int, call: Call, count: int) -> float:
    return 1000 * statistics.median(repeat(port, call, lambda seconds: len(seconds) == count))


def repeat(
    port: int, call: Call, is_enough: Callable[[list[float]], bool], callers: int = 1
) -> list[float]:
    """The seconds that each reply took, without the time to make its request and to check it."""
    seconds: list[float] = []

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            while not is_enough(seconds):
                request, wanted = call(next(SEEDS))
                began = time.perf_counter()
                writer.write(request)
                head, body = await _reply(reader)
                seconds.append(time.perf_counter() - began)
                _check(head, body, wanted)
        finally:
            writer.close()

    async def call_together() -> None:
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.gather(*(caller() for _ in range(callers)))

    asyncio.run(call_together())
    return seconds


async def _reply(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        return head, await reader.readexactly(int(length[1]))
    chunks: list[bytes] = []
    while b"chunked" in head and chunks[-1:] != [b""]:
        size = int(await reader.readline(), 16)
        chunks.append((await reader.readexactly(size + 2))[:size])
    return head, b"".join(chunks)


def _decoded(body: bytes, wanted: Any) -> Any:
    if not isinstance(wanted, StreamedText):
        return json.decode(body)
    lines = map(json.decode, body.splitlines())
    return "".join(line["content"] for line in lines if line["type"] == "item")


def _check(head: bytes, body: bytes, wanted: Any) -> None:
    try:
        is_right = head.startswith(b"HTTP/1.1 200") and matches(_decoded(body, wanted), wanted)
    except DecodeError:
        is_right = False
    if not is_right:
        status = head.splitlines()[0].decode()
        raise WrongReply(f"{status} {body[:200]!r}, where {str(wanted)[:200]} is right")
