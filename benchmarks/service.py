"""The outside world of the workflows: a shop, a website, GitHub and OpenAI.

It runs in a process of its own. Every answer follows from the request alone, so the functions that
make the answers also tell a benchmark what to expect.
"""

import asyncio
import json
import random
import re
import zlib
from collections.abc import Iterator
from typing import Any

import uvloop
from aiohttp import web

PORT = 18080
"""It can be fixed, since `make bench` has a network to itself."""
URL = f"http://127.0.0.1:{PORT}"

ROWS_PER_PAGE = 50
LINKS_PER_PAGE = 60
CITIES = ["Lisbon", "Zürich", "Kraków", "Osaka", "Lagos", "Lima", "Perth"]
_PIECE_BYTES = 50_000
_NOISE = random.Random(0).randbytes(20 * _PIECE_BYTES)

routes = web.RouteTableDef()


def row(number: int) -> dict[str, Any]:
    mixed = number * 2_654_435_761 % 2**32
    day = f"20{10 + mixed % 17}-{1 + mixed % 11:02}-{1 + mixed % 19:02}"
    return {
        "id": number,
        "name": f"Customer {mixed:08x}",
        "email": f"c{mixed}@example.com",
        "city": CITIES[mixed % len(CITIES)],
        "amount": mixed % 9973,
        "placed": f"{day}T{mixed % 23:02}:30:00Z",
        "note": f'Leave it at door {mixed % 89}, and ring "twice" & wait',
    }


def rows(first: int, count: int) -> list[dict[str, Any]]:
    return [row(number) for number in range(first, first + count)]


def file(seed: int, megabytes: int) -> Iterator[bytes]:
    """It does not compress, and no two of its pieces are equal."""
    for index in range(megabytes * 10**6 // _PIECE_BYTES):
        start = index % 20 * _PIECE_BYTES
        yield b"%010d%06d" % (seed, index) + _NOISE[start + 16 : start + _PIECE_BYTES]


def receipt(pieces: Iterator[bytes]) -> dict[str, int]:
    size = checksum = 0
    for piece in pieces:
        size, checksum = size + len(piece), zlib.crc32(piece, checksum)
    return {"size": size, "checksum": checksum}


@routes.get("/rows/{number}")
async def _row(request: web.Request) -> web.Response:
    if "ms" in request.query:
        await asyncio.sleep(int(request.query["ms"]) / 1000)
    return web.json_response(row(int(request.match_info["number"])))


@routes.get("/rows")
async def _page_of_rows(request: web.Request) -> web.Response:
    first, count, page = (int(request.query[name]) for name in ("first", "count", "page"))
    skipped = page * ROWS_PER_PAGE
    found = rows(first + skipped, min(ROWS_PER_PAGE, count - skipped))
    return web.json_response({"rows": found, "more": skipped + ROWS_PER_PAGE < count})


@routes.post("/orders")
async def _order(request: web.Request) -> web.Response:
    order = await request.json()
    return web.json_response(order | {"receipt": f"R-{order['id']}"})


@routes.get("/pages/{number}")
async def _page(request: web.Request) -> web.Response:
    number = int(request.match_info["number"])
    cards = "".join(
        f'<li class="card"><a href="/pages/{each}"><b>Product {each}</b></a>'
        f"<p>Made in {CITIES[each % 7]} &amp; sent in <em>{each % 9}</em> days.</p></li>\n"
        for each in range(number, number + LINKS_PER_PAGE)
    )
    text = (
        f"<!doctype html><html><head><title>Page {number}</title></head><body><main>"
        f'<h1>Shelf {number}</h1><span class="price">{number % 997}.50</span>'
        f"<ul>{cards}</ul></main></body></html>"
    )
    return web.Response(text=text, content_type="text/html")


@routes.get("/files/{seed}")
async def _download(request: web.Request) -> web.StreamResponse:
    megabytes = int(request.query["mb"])
    response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
    response.content_length = megabytes * 10**6
    await response.prepare(request)
    for piece in file(int(request.match_info["seed"]), megabytes):
        await response.write(piece)
    return response


@routes.post("/files")
async def _upload(request: web.Request) -> web.Response:
    return web.json_response(receipt(iter([piece async for piece in request.content.iter_any()])))


@routes.get("/repos/{owner}/{repository}/issues/{number}")
async def _issue(request: web.Request) -> web.Response:
    number = int(request.match_info["number"])
    return web.json_response({"number": number, "title": row(number)["name"]})


@routes.post("/repos/{owner}/{repository}/issues")
async def _new_issue(request: web.Request) -> web.Response:
    return web.json_response(await request.json() | {"state": "open"}, status=201)


@routes.post("/v1/chat/completions")
async def _chat(request: web.Request) -> web.StreamResponse:
    """The model hands the question to the first tool, and then repeats the tool's answer."""
    asked = await request.json()
    if asked.get("stream"):
        return await _repeat_in_words(request, asked)
    last = asked["messages"][-1]
    message, reason = {"role": "assistant", "content": last["content"]}, "stop"
    if last["role"] != "tool":
        arguments = json.dumps({"input": last["content"]})
        function = {"name": asked["tools"][0]["function"]["name"], "arguments": arguments}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        message, reason = message | {"content": None, "tool_calls": calls}, "tool_calls"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
    about = {"id": "chat", "object": "chat.completion", "created": 0, "model": asked["model"]}
    return web.json_response(about | {"choices": [choice], "usage": usage})


async def _repeat_in_words(request: web.Request, asked: dict[str, Any]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    about = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": asked["model"]}
    for word in [*re.findall(r"\s*\S+", asked["messages"][-1]["content"]), ""]:
        delta = {"role": "assistant", "content": word}
        choice = {"index": 0, "delta": delta, "finish_reason": None if word else "stop"}
        await response.write(f"data: {json.dumps(about | {'choices': [choice]})}\n\n".encode())
    await response.write(b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(routes)
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=PORT, backlog=2048, access_log=None, loop=loop)
