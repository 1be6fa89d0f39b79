"""The item that a request becomes. The expected values are those of n8n 2.40.7."""

import gzip
from base64 import b64decode

import brotli
import pytest

from stepfold.nodes.builtin.web import bodies
from support import chain, run
from support.server import webhook
from support.webhooks import Hooks

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=B"
ABSENT = "no body"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hooks(tmp_path_factory.mktemp("items") / "test.db") as hooks:
        hooks.plain = hooks.add()
        yield hooks


def item(server, path, body=None, kind=None, headers=None, **options):
    headers = ({"Content-Type": kind} if kind else {}) | (headers or {})
    reply = server.post(path, body, headers, **options)
    assert reply.status == 200, reply.text
    return server.run_of(reply).items()[0]


def files(found):
    return {
        field: (file.get("fileName"), file["mimeType"], b64decode(file["data"]))
        for field, file in found.get("binary", {}).items()
    }


def test_the_item_describes_the_request(server):
    headers = {"X-Tag": "é", "x-tag": "2", "Cookie": "a=1", "cookie": "b=2"}
    assert item(server, f"{server.plain}?a=1", '{"n": 1}', JSON, headers)["json"] == {
        "headers": {
            "host": server.url.removeprefix("http://"),
            "accept-encoding": "identity",
            "content-length": "8",
            "content-type": JSON,
            "x-tag": "é, 2",
            "cookie": "a=1; b=2",
        },
        "params": {},
        "query": {"a": "1"},
        "body": {"n": 1},
        "webhookUrl": server.url + server.plain,
        "executionMode": "production",
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a=1&a=2&b&c=%C3%A9+x&=z&d=%zz", {"a": ["1", "2"], "b": "", "c": "é x", "d": "%zz"}),
        ("a[b]=1&c[]=2&d[1]=x&d[0]=y", {"a": {"b": "1"}, "c": ["2"], "d": ["y", "x"]}),
        ("a%5Bb%5D=1&c.d=2&e[30]=3", {"a": {"b": "1"}, "c.d": "2", "e": {"30": "3"}}),
        (f"long={'x' * 12_000}", {"long": "x" * 12_000}),
    ],
    ids=["flat", "nested", "odd names", "long"],
)
def test_a_query_can_nest(server, query, expected):
    assert item(server, f"{server.plain}?{query}")["json"]["query"] == expected


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        (None, None, {}),
        (JSON, "", {}),
        (JSON, "null", {}),
        (JSON, "[1, 2]", [1, 2]),
        (JSON, '"x"', "x"),
        (JSON, '\ufeff{"a": 1.0}', {"a": 1}),
        ("APPLICATION/JSON; charset=latin1", b'{"a": "\xe9"}', {"a": "é"}),
        (JSON, '{"a": "Müller Größe"}'.encode("cp1252"), {"a": "Müller Größe"}),
        ("text/plain; charset=Shift_JIS", "①髙橋".encode("cp932"), "①髙橋"),
        (f"{FORM}; charset=Shift_JIS", "a=%87%40%83A", {"a": "①ア"}),
        (FORM, "a=Jos%E9&b=<meta+charset%3Dgbk>%C3%A9", {"a": "José", "b": "<meta charset=gbk>é"}),
        (FORM, "a=%A35&b=Ren%E9e+Lef%E8vre", {"a": "£5", "b": "Renée Lefèvre"}),
        (FORM, "a=%97%D1&_charset_=Shift_JIS", {"a": "林", "_charset_": "Shift_JIS"}),
        (FORM, "a=%C3%A9&_charset_=%00", {"a": "é", "_charset_": "\0"}),
        ("text/xml", b'<?xml version="1.0" encoding="ISO-8859-2"?><a>\xb6</a>', {"a": "ś"}),
        ("text/plain", '{"a": 1}', '{"a": 1}'),
        (FORM, "a=1&a=2&b[c]=3&d=%C3%A9+x", {"a": ["1", "2"], "b[c]": "3", "d": "é x"}),
        (
            "application/atom+xml",
            '<A x="1"><B> t  u </B></A>',
            {"a": {"$": {"x": "1"}, "b": "t u"}},
        ),
        (MULTIPART, "", {}),
    ],
)
def test_a_body_is_parsed_by_its_type(server, kind, body, expected):
    found = item(server, server.plain, body, kind)
    assert (found["json"]["body"], files(found)) == (expected, {})


def test_a_body_may_be_compressed_or_chunked(server):
    zipped = item(server, server.plain, gzip.compress(b"[1]"), JSON, {"Content-Encoding": "gzip"})
    chunked = item(server, server.plain, iter([b"[1", b"]"]), JSON)
    assert zipped["json"]["body"] == chunked["json"]["body"] == [1]


@pytest.mark.parametrize("kind", ["application/pdf", "application/vnd.api+json", "text/html"])
def test_any_other_body_is_a_file(server, kind):
    named = {"Content-Disposition": 'attachment; filename="../a.bin"'}
    found = item(server, server.plain, b"\x00\xff", kind, named)
    assert (found["json"]["body"], files(found)) == ({}, {"data": ("a.bin", kind, b"\x00\xff")})


@pytest.mark.parametrize("kind", ["application/cloudevents+json", "text/json"])
def test_json_under_another_name_is_a_body_and_a_file(server, kind):
    found = item(server, server.plain, b'{"a": 1}', kind)
    assert (found["json"]["body"], files(found)["data"][1:]) == ({"a": 1}, (kind, b'{"a": 1}'))


@pytest.mark.parametrize(
    ("name", "compress"),
    [("gzip", gzip.compress), ("x-gzip", gzip.compress), ("br", brotli.compress)],
)
def test_a_compressed_body_must_be_whole(server, name, compress):
    headers = {"Content-Type": "text/plain", "Content-Encoding": name}
    text = " ".join(map(str, range(1000)))
    packed = compress(text.encode())
    assert item(server, server.plain, packed, "text/plain", headers)["json"]["body"] == text
    assert server.post(server.plain, packed[:-9], headers).status == 400


def test_a_query_may_be_in_an_older_encoding(server):
    found = item(server, f"{server.plain}?a[b]=M%FCller&c=%C3%A9+%2B")
    assert found["json"]["query"] == {"a": {"b": "Müller"}, "c": "é +"}


@pytest.mark.parametrize(
    "named",
    [
        'filename="Größe à.txt"'.encode(),
        'filename="Größe à.txt"'.encode("latin-1"),
        b"filename=x; filename*=utf-8''Gr%C3%B6%C3%9Fe%20%C3%A0.txt",
    ],
)
def test_an_upload_keeps_its_name(server, named):
    head = b"Content-Disposition: form-data; name=data; %s\r\nContent-Type: a/b" % named
    in_form = item(server, server.plain, b"--B\r\n%s\r\n\r\nhi\r\n--B--\r\n" % head, MULTIPART)
    alone = item(server, server.plain, b"hi", "a/b", {"Content-Disposition": b"inline; " + named})
    assert files(in_form) == files(alone) == {"data": ("Größe à.txt", "a/b", b"hi")}


def test_a_multipart_form_gives_fields_and_files(server):
    parts = [
        ("a", "1"),
        ("a", "2"),
        ("é", "ü"),
        ("one", b"hi", "a.txt", "text/plain; charset=UTF-8"),
        ("many[]", b"\x89", "dir/b.png", "image/png"),
        ("many[]", b"", "c.png", "image/png"),
        ("left empty", b"", "", "application/octet-stream"),
    ]
    found = item(server, server.plain, parts=parts)
    assert found["json"]["body"] == {"a": ["1", "2"], "é": "ü"}
    assert files(found) == {
        "one": ("a.txt", "text/plain; charset=UTF-8", b"hi"),
        "many0": ("b.png", "image/png", b"\x89"),
        "many1": ("c.png", "image/png", b""),
    }
    renamed = item(server, server.add(options={"binaryPropertyName": "up"}), parts=parts)
    assert list(files(renamed)) == ["up0", "up1", "up2"]


def test_a_part_without_a_type_is_a_field_unless_that_would_spoil_it(server):
    part = b'--B\r\nContent-Disposition: form-data; name="%s"; filename="f"\r\n\r\n%s\r\n'
    body = part % (b"text", b"hi") + part % (b"bytes", b"\xff") + b"--B--\r\n"
    found = item(server, server.plain, body, MULTIPART)
    assert found["json"]["body"] == {"text": "hi"}
    assert files(found)["bytes"][2] == b"\xff"


@pytest.mark.parametrize(
    ("version", "options", "kind", "body", "is_file"),
    [
        (2.1, {"rawBody": True}, JSON, [1], True),
        (2.1, {"rawBody": True}, "application/pdf", ABSENT, True),
        (1, {}, "application/pdf", ABSENT, False),
        (1, {"binaryData": True}, JSON, {}, True),
        (2, {"binaryData": True}, JSON, [1], False),
    ],
)
def test_options_and_versions_decide_what_is_a_file(server, version, options, kind, body, is_file):
    found = item(server, server.add(version=version, options=options), b"[1] ", kind)
    assert found["json"].get("body", ABSENT) == body
    assert [each[1:] for each in files(found).values()] == [(kind, b"[1] ")] * is_file


@pytest.mark.parametrize(
    ("status", "query", "headers", "body"),
    [
        (422, "", {"Content-Type": JSON}, "{bad"),
        (422, "", {"Content-Type": JSON}, "[" * 500 + "]" * 500),
        (422, "", {"Content-Type": "text/xml"}, "<a>"),
        (422, "", {"Content-Type": "text/plain; charset=punycode"}, "a"),
        (400, "", {"Content-Type": MULTIPART}, "junk"),
        (400, "", {"Content-Type": "multipart/form-data"}, "junk"),
        (400, "", {"Content-Type": JSON, "Content-Encoding": "gzip"}, "junk"),
        (413, "", {"Content-Type": JSON, "Content-Length": bodies.MAX_PARSED_BYTES + 1}, None),
        (413, "", {"Content-Type": FORM}, "a&" * bodies.MAX_FIELDS),
        (414, "a&" * bodies.MAX_QUERY_FIELDS, {}, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_request_that_cannot_be_read_starts_no_run(server, caplog, status, query, headers, body):
    before = server.runtime.store.census(0)
    reply = server.post(f"{server.plain}?{query}", body, headers)
    assert (reply.status, reply.json["code"]) == (status, status)
    assert server.runtime.store.census(0) == before
    assert caplog.text == ""


def test_a_compressed_body_is_limited_by_its_full_size(server):
    body = gzip.compress(b" " * (bodies.MAX_PARSED_BYTES + 1), 1)
    headers = {"Content-Type": JSON, "Content-Encoding": "gzip"}
    assert server.post(server.plain, body, headers).status == 413


def test_each_of_several_methods_has_its_output(server):
    path = server.add(mode="onReceived", method=["GET", "POST"], multipleMethods=True)
    posted = server.run_of(server.post(path))
    assert (posted.json(output=0), len(posted.json(output=1))) == ([], 1)
    assert "method" not in posted.json(output=1)[0]
    assert len(server.run_of(server.request("GET", path)).json(output=0)) == 1


def test_by_hand_it_passes_on_its_input_and_needs_no_credential():
    guarded = webhook(authentication="basicAuth")
    assert run(chain(start=guarded), {"body": 1}).json() == [{"body": 1}]
