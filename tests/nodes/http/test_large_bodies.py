"""Files pass through in pieces, and replies that are parsed have limits."""

import errno
import gzip
import os
import random
import re
import threading
from pathlib import Path

import pytest

from stepfold.nodes.http import calls, messages, reading_v3, receiving, sending
from stepfold.nodes.sdk.threads import MANY_BYTES
from support import chain, run, run_node
from support.http import Answer, exported, pairs, redirect, request_node, with_credentials

ZIP = {"Content-Type": "application/zip"}
RETRYING = {"retryOnFail": True, "maxTries": 2}
BINARY = {"contentType": "binaryData", "inputDataFieldName": "data"}
PART = {"parameterType": "formBinaryData", "name": "file", "inputDataFieldName": "data"}
MULTIPART = {"contentType": "multipart-form-data", "bodyParameters": {"parameters": [PART]}}


def upload(url, body):
    return request_node(url, method="POST", sendBody=True, settings={"name": "Upload"}, **body)


def test_a_file_is_never_in_memory_as_a_whole_and_is_stored_once(server, stepfold):
    data, peaks = random.randbytes(80 * 2**20), []

    def script(request):
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024)
        return Answer(data, headers=ZIP) if request.method == "GET" else {}

    server.script = script
    file = stepfold.file(chain(request_node(server.url), upload(server.url, BINARY)))
    process = stepfold.start("run", file)

    assert process.wait() == 0
    assert server.requests[1].body == data
    assert peaks[1] - peaks[0] < len(data) * 0.8
    assert stepfold.db.stat().st_size < len(data) * 1.2


def test_a_compressed_file_arrives_whole_after_a_retry_and_redirects(server):
    data = random.randbytes(2 * MANY_BYTES + 5)
    packed = Answer(gzip.compress(data, 0), headers=ZIP | {"Content-Encoding": "gzip"})
    failures = {"/other": Answer(status=500)}
    answers = {"/old": redirect("/file"), "/file": packed, "/in": redirect("/new", 307)}
    answers["/other"] = Answer(b"small", headers=ZIP)
    server.script = lambda each: failures.pop(each.path, None) or answers.get(each.path, {})
    download = request_node(f"={server.url}/{{{{ $json.path }}}}", settings=RETRYING)

    done = run(
        chain(download, upload(f"{server.url}/in", MULTIPART)), [{"path": "old"}, {"path": "other"}]
    )

    assert done.status == "success"
    assert [each.path for each in server.requests].count("/file") == 1
    arrived = {each.parts[0][2] for each in server.requests if each.path == "/new"}
    assert arrived == {data, b"small"}


def test_a_secret_that_a_file_echoes_across_two_pieces_goes_to_no_other_host(server, tmp_path):
    token = "token-5f0c2a9e71"
    allowed = {"allowedHttpRequestDomains": "domains", "allowedDomains": "127.0.0.1"}
    db = with_credentials(tmp_path / "db", exported("httpBearerAuth", token=token, **allowed))
    data = bytes(MANY_BYTES - 5) + token.encode() + bytes(MANY_BYTES)
    server.script = lambda _: Answer(data, headers=ZIP)
    download = request_node(server.url, credential="httpBearerAuth")
    elsewhere = upload(server.url.replace("127.0.0.1", "localhost"), BINARY)

    assert "may not be used with that host" in run(chain(download, elsewhere), db=db).error
    assert len(server.requests) == 1


def test_only_the_disk_limits_a_file(server, monkeypatch):
    monkeypatch.setattr(messages, "MAX_REPLY_BYTES", 1000)
    server.script = lambda _: Answer(bytes(200_000), headers=ZIP)
    assert run_node(request_node(server.url)).status == "success"
    monkeypatch.setattr(receiving, "COPIES_ON_DISK", 2**60)
    monkeypatch.setattr(receiving, "MAX_WITHOUT_DISK_BYTES", 1000)
    assert "space that is free on disk" in run_node(request_node(server.url)).error


def test_a_reply_that_arrives_as_the_disk_fills_up_is_not_lost(server, monkeypatch):
    room, write, text = 150_000, os.pwrite, os.urandom(200_000).hex()

    def write_what_fits(file, data, offset):
        if offset >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, data[: room - offset], offset)

    monkeypatch.setattr(os, "pwrite", write_what_fits)
    monkeypatch.setattr(receiving, "COPIES_ON_DISK", 2**60)
    server.script = lambda _: {"text": text}
    assert run_node(request_node(server.url, method="POST")).json() == [{"text": text}]


def test_a_post_whose_reply_is_too_large_fails_and_is_not_repeated(server, monkeypatch):
    monkeypatch.setattr(reading_v3, "MAX_JSON_BYTES", 1000)
    server.script = lambda _: ["x" * 1000]
    done = run_node(request_node(server.url, method="POST", settings=RETRYING))
    assert done.error == "The reply is larger than 1,000 bytes"
    assert len(server.requests) == 1


@pytest.mark.parametrize(("count", "is_on_the_loop"), [(10, True), (5000, False)])
def test_a_large_json_body_is_encoded_off_the_event_loop(
    server, monkeypatch, count, is_on_the_loop
):
    stringify, threads = sending.stringify, []

    def noting(value):
        threads.append(threading.current_thread())
        return stringify(value)

    monkeypatch.setattr(sending, "stringify", noting)
    item = {"rows": [{"n": n} for n in range(count)]}
    run_node(upload(server.url, {"specifyBody": "json", "jsonBody": "={{ $json }}"}), [item])
    assert server.requests[0].json == item
    assert (threads == [threading.main_thread()]) is is_on_the_loop


def paging(**more):
    return {"pagination": {"pagination": {"parameters": pairs(p="={{ $pageCount }}"), **more}}}


@pytest.mark.parametrize(("options", "count"), [({}, 3), (paging(), 1)], ids=["items", "pages"])
def test_the_replies_of_one_node_have_a_limit_together(server, monkeypatch, options, count):
    monkeypatch.setattr(calls, "MAX_READ_BYTES", 2500)
    server.script = lambda request: [request.target + "x" * 1000]
    done = run_node(request_node(server.url, options=options), [{}] * count)
    assert "add up to more than 2,500 bytes" in done.error
    assert len(server.requests) == 3


def test_large_pages_are_read_and_compared(server):
    page = [{"text": "é" * messages.MAX_BYTES_IN_MEMORY}]
    server.script = lambda _: page
    two = paging(limitPagesFetched=True, maxRequests=2)
    assert run_node(request_node(server.url, options=two)).json() == page * 2
    assert "5 pages in a row" in run_node(request_node(server.url, options=paging())).error
