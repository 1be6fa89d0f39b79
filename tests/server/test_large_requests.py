"""Bodies in flight keep to their budget, and files stream in both directions."""

import asyncio
import gzip
import http.client
import os
import socket
import tracemalloc
from base64 import b64encode
from contextlib import closing
from random import Random
from types import SimpleNamespace
from zlib import crc32

import pytest

from stepfold.server import budget
from support import chain, node
from support.api import AUTHORIZED, TOKEN
from support.forms import field, form_ending, form_trigger
from support.running import complete
from support.webhooks import RUN, Hooks, callback_wait, pause, respond, tell_url

MB = 1024 * 1024
PDF = {"Content-Type": "application/pdf"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=first-boundary"}
BLOCK = Random(0).randbytes(MB)
FILE_MB = 36


@pytest.fixture
def server(tmp_path):
    limits = {"max_upload_bytes": (FILE_MB + 1) * MB, "body_budget_bytes": 48 * MB}
    with Hooks(tmp_path / "test.db", token=TOKEN, **limits) as server:
        yield server


def large_file():
    return (bytes([number]) + BLOCK[1:] for number in range(FILE_MB))


def as_part(name, pieces):
    yield b"--first-boundary\r\n"
    yield f'Content-Disposition: form-data; name="{name}"; filename="a.pdf"\r\n'.encode()
    yield b"Content-Type: application/pdf\r\n\r\n"
    yield from pieces
    yield b"\r\n--first-boundary--\r\n"


def summary(pieces):
    size = checksum = 0
    for piece in pieces:
        size, checksum = size + len(piece), crc32(piece, checksum)
    return size, checksum


def streamed(server, method, path, pieces=None, headers=AUTHORIZED):
    """The reply with its body's summary. The server must never have held most of the file."""

    def exchange():
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request(method, path.removeprefix(server.url), pieces, headers)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return reply, summary(iter(lambda: reply.read(MB), b""))

    tracemalloc.start()
    try:
        answer = server.meanwhile(exchange)
        assert tracemalloc.get_traced_memory()[1] < FILE_MB * MB * 3 // 4
    finally:
        tracemalloc.stop()
    return answer


def test_a_raw_upload_and_each_way_to_fetch_it_stream(server):
    path = server.add(node("Pass"), responseData="firstEntryBinary")
    reply, got = streamed(server, "POST", path, large_file(), PDF)
    assert got == summary(large_file())
    assert reply.headers["Content-Length"] == str(FILE_MB * MB)

    run = f"/api/v1/runs/{reply.headers[RUN]}"
    (output,) = server.request("GET", f"{run}/node?node=Pass", None, AUTHORIZED).json["outputs"]
    page = server.request("GET", f"{run}/payloads/{output['payload']}/items", None, AUTHORIZED)
    file = f"{run}/payloads/{page.json['items'][0]['files'][0]['payload']}"
    assert streamed(server, "GET", f"{file}/bytes")[1] == got
    assert streamed(server, "GET", file)[1][0] < MB
    assert streamed(server, "GET", run)[1][0] > 2 * FILE_MB * MB


def test_a_multipart_callback_streams_and_is_known_when_it_comes_again(server):
    nodes = callback_wait("A", "responseNode"), respond(respondWith="binary"), callback_wait("B")
    url = server.post(server.add(tell_url(), *nodes, mode="responseNode")).text
    _, got = streamed(server, "POST", url, as_part("data", large_file()), MULTIPART)
    assert got == summary(large_file())

    again = (piece.replace(b"--first-", b"--second-") for piece in as_part("data", large_file()))
    headers = {"Content-Type": "multipart/form-data; boundary=second-boundary"}
    assert server.post(url, again, headers).status == 409


def test_a_form_returns_a_file_of_several_pieces_and_stores_none_that_it_did_not_ask_for(server):
    ending = form_ending(respondWith="returnBinary", inputDataFieldName="Doc")
    server.deploy(chain(ending, start=form_trigger(field("Doc", "file"))))
    data = BLOCK + BLOCK[::-1] + b"end"
    files = [("extra", b"unasked", "b.txt", "text/plain"), ("field-0", data, "a.pdf", "a/b")]
    reply = server.post("/form/apply", parts=files)
    assert b'href="data:a/b;base64,%b"' % b64encode(data) in reply.body
    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"

    store, run = server.runtime.store, reply.headers[RUN]
    assert b"unasked" not in [store.payload(run, each) for each in store.digests(run)]


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (413, PDF | {"Content-Encoding": "gzip"}, lambda: gzip.compress(bytes(MB), 1) * 1000),
        (400, MULTIPART, lambda: [*as_part("data", [BLOCK] * 6)][:-1]),
    ],
)
def test_an_upload_that_is_refused_or_broken_stores_nothing(server, status, headers, body):
    assert server.post(server.add(), body(), headers).status == status
    assert server.runs() == []
    assert server.runtime.store._rows("select count(*) from payloads") == [(0,)]


def test_an_upload_is_refused_before_it_can_fill_the_disk(server, monkeypatch):
    free = budget.SPARE_DISK_BYTES + 4 * MB
    disk = SimpleNamespace(f_blocks=free, f_bavail=free, f_frsize=1)
    monkeypatch.setattr(os, "fstatvfs", lambda _: disk)
    path = server.add()
    assert [server.post(path, BLOCK * n, PDF).status for n in (2, 1, 1)] == [503, 200, 200]


HEAVY = {"list": [0] * 120_000}
"""It weighs about a quarter of the budget, though it has only 360 kB."""


def test_heavy_bodies_count_while_their_runs_hold_them_and_leave_room_for_others(
    server, monkeypatch
):
    monkeypatch.setattr(budget, "PATIENCE_S", 0)
    slow, other = server.add(pause(60), mode="onReceived"), server.add(mode="onReceived")
    first, second, third = (server.post(slow, json=HEAVY) for _ in range(3))
    assert (first.status, second.status, third.status) == (200, 200, 503)
    assert third.headers["Retry-After"] == "1"
    assert server.post(other, json=HEAVY).status == 200
    for length in (10_000, 1):
        assert server.post(slow, json={"list": [0] * length}).status == 200

    complete(server.runtime.repairs.cancel(first.headers[RUN], "the test"))
    monkeypatch.undo()
    assert server.post(slow, json=HEAVY).status == 200


def test_the_api_keeps_to_the_same_budget(server, monkeypatch):
    monkeypatch.setattr(budget, "PATIENCE_S", 0)
    body = {"workflow": chain(pause(60)), "input": HEAVY}
    replies = [server.post("/api/v1/runs", None, AUTHORIZED, json=body) for _ in range(3)]
    assert [each.status for each in replies] == [200, 200, 503]


def test_senders_that_stall_hold_none_of_the_budget(server, monkeypatch):
    monkeypatch.setattr(budget, "PATIENCE_S", 0)
    path, (host, port) = server.add(), server.url.removeprefix("http://").split(":")
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
    stalled = [socket.create_connection((host, int(port))) for _ in range(8)]
    for each in stalled:
        server.meanwhile(each.sendall, f"{head}Content-Length: {16 * MB}\r\n\r\n[".encode())
        server.meanwhile(each.sendall, b"0," * 200_000)
    assert server.post(path, json=HEAVY).status == 200
    for each in stalled:
        each.close()


def test_a_body_waits_for_room_and_one_that_stops_waiting_takes_none():
    async def play():
        memory = budget.MemoryBudget(300)
        release = await memory.take("door", 1000)
        gone, patient = (asyncio.create_task(memory.take("door", 1000)) for _ in range(2))
        await asyncio.sleep(0)
        release()
        gone.cancel()  # just as its turn has come
        (await patient)()
        await memory.take("door", 1000)

    complete(play())


def test_a_long_field_of_a_form_is_unescaped_whole(server):
    text = "é +x" * 30_000
    assert server.post(server.add(), form={"a": text}).json["body"] == {"a": text}
