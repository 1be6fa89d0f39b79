"""Calls webhooks and checks each reply. It speaks bare HTTP, to leave the cores to the server."""

import asyncio
import json
import re
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

CALLERS = 32
WARM_UP_S = 3
MEASURE_S = 8


class WrongReply(Exception):
    pass


class Call(NamedTuple):
    path: str
    body: dict[str, int]
    reply: dict[str, int]


WEBHOOK = Call("webhook", {"n": 7}, {"n": 7})
CHAIN = Call("chain", {"n": 7}, {"n": 7})
CHAIN_JS = Call("chain-js", {"n": 7}, {"n": 27})
LOOP = Call("loop", {"size": 1000}, {"count_n": 1000, "sum_n": 499_500})
BULK = Call("bulk", {"size": 10_000}, {"count_total": 10_000, "sum_total": 10**8, "sum_high": 5000})


def runs_per_second(port: int, call: Call) -> float:
    async def measure(seconds: float) -> float:
        began = time.perf_counter()
        callers = (
            _repeat(port, call, lambda _: time.perf_counter() > began + seconds)
            for _ in range(CALLERS)
        )
        return sum(map(len, await asyncio.gather(*callers))) / (time.perf_counter() - began)

    asyncio.run(measure(WARM_UP_S))
    return asyncio.run(measure(MEASURE_S))


def median_ms(port: int, call: Call, count: int) -> float:
    return 1000 * statistics.median(asyncio.run(_repeat(port, call, lambda made: made == count)))


async def _repeat(port: int, call: Call, is_enough: Callable[[int], bool]) -> list[float]:
    body = json.dumps(call.body)
    request = (
        f"POST /webhook/{call.path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds: list[float] = []
    try:
        while not is_enough(len(seconds)):
            began = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            reply = await reader.readexactly(int(length[1])) if length else b""
            seconds.append(time.perf_counter() - began)
            if not head.startswith(b"HTTP/1.1 200") or not reply.startswith(b"{"):
                raise WrongReply(head + reply)
            if json.loads(reply) != call.reply:
                raise WrongReply(reply)
    finally:
        writer.close()
    return seconds
