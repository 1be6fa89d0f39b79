import gzip
import socket
import ssl
import zlib
from datetime import UTC, datetime
from ipaddress import ip_address

import brotli
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from stepfold.nodes.http import messages
from support import run_node
from support.http import Answer, Server, echo, pairs, redirect, request_node

CONTINUING = {"onError": "continueRegularOutput"}


def pack_brotli(data):
    return brotli.compress(data, quality=1)


PACKERS = {
    "br": pack_brotli,
    "X-Gzip": gzip.compress,
    "gzip": lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:]),
    "GZIP": lambda data: gzip.compress(data) + b"\r\n",
    "deflate": zlib.compress,
    "DEFLATE": lambda data: zlib.compress(data) + bytes(4),
    "Deflate": lambda data: zlib.compress(data, wbits=-15),
    "gzip, br": lambda data: pack_brotli(gzip.compress(data)),
}


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_reply_is_read_whole_or_leaves_doubt(server, encoding):
    text = "".join(f"{n * n} " for n in range(100_000)) + "x" * 2_000_000
    packed, headers = PACKERS[encoding](text.encode()), {"Content-Encoding": encoding}
    server.script = lambda _: Answer(packed, headers=headers)
    assert run_node(request_node(server.url)).json() == [{"data": text}]

    for bad in (packed[:-20], b'{"a":1}'):
        server.script = lambda _, bad=bad: Answer(bad, headers=headers)
        retrying = {"retryOnFail": True, "maxTries": 2, "waitBetweenTries": 0}
        failed = run_node(request_node(server.url, method="POST", settings=retrying))
        assert "cannot be decoded" in failed.error
        first, second = (each.headers["idempotency-key"] for each in server.requests[-2:])
        assert first == second  # as only a call in doubt keeps its key


def test_a_reply_may_have_hundreds_of_headers(server):
    server.script = lambda _: Answer({"a": 1}, headers={f"X-{n}": n for n in range(600)})
    assert run_node(request_node(server.url)).json() == [{"a": 1}]


@pytest.mark.parametrize(
    ("kind", "codec", "text"),
    [
        ("text/html;charset=gb2312", "gbk", "朱镕 黄金"),
        ("text/plain; charset=Shift_JIS", "cp932", "①髙橋"),
        ("text/html", "gbk", '<meta charset="gbk">金'),
        ("text/plain", "utf-8", '<meta charset="gbk">金'),
        ("text/plain", "utf-16", "金"),
        ("text/csv", "cp1252", "name\nJosé"),
        ("application/x-custom", "cp1252", "Müller Größe"),
    ],
)
def test_text_arrives_as_it_was_written(server, kind, codec, text):
    server.script = lambda _: Answer(text.encode(codec), headers={"Content-Type": kind})
    assert run_node(request_node(server.url)).json() == [{"data": text}]


@pytest.mark.parametrize("sent", ["Größe", "Größe".encode().decode("latin-1"), "Gr%F6%DFe"])
def test_a_download_keeps_its_name(server, sent):
    headers = {"Content-Type": "image/png", "Content-Disposition": f'inline; filename="{sent}.png"'}
    server.script = lambda _: Answer(b"x", headers=headers)
    [item] = run_node(request_node(server.url)).items()
    assert item["binary"]["data"]["fileName"] == "Größe.png"


def test_no_cookie_is_kept_between_runs(server):
    server.script = lambda _: Answer({}, headers={"Set-Cookie": "session=first; Path=/"})
    # Cookie jars ignore addresses, so the server is called by name.
    fetch = request_node(server.url.replace("127.0.0.1", "localhost"))
    assert [run_node(fetch).status for _ in range(2)] == ["success"] * 2
    assert [request.headers["cookie"] for request in server.requests] == [None, None]


@pytest.mark.parametrize(
    ("size", "pack", "headers"),
    [
        (10_001, bytes, {}),
        (5_000_000, gzip.compress, {"Content-Encoding": "gzip"}),
        (5_000_000, pack_brotli, {"Content-Encoding": "br"}),
    ],
    ids=["plain", "gzip", "brotli"],
)
def test_a_reply_past_the_limit_fails_its_item(server, monkeypatch, size, pack, headers):
    monkeypatch.setattr(messages, "MAX_REPLY_BYTES", 10_000)
    server.script = lambda request: Answer(pack(b"x" * int(request.path[1:])), headers=headers)
    fetch = request_node(f"={server.url}/{{{{ $json.size }}}}", settings=CONTINUING)

    within, past = run_node(fetch, [{"size": 10_000}, {"size": size}]).json()

    assert within == {"data": "x" * 10_000}
    assert past["error"]["message"] == "The reply is larger than 10,000 bytes"


def test_a_reply_that_announces_too_much_is_refused_unread(server):
    server.script = lambda _: Answer(headers={"Content-Length": messages.MAX_REPLY_BYTES + 1})
    assert "larger than 536,870,912 bytes" in run_node(request_node(server.url)).error


def test_a_silent_server_times_out(server):
    server.script = lambda _: server.closing.wait()
    fetch = request_node(server.url, options={"timeout": 20}, settings=CONTINUING)
    assert run_node(fetch).json()[0]["error"]["code"] == "ETIMEDOUT"


def test_a_refused_connection_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fetch = request_node(f"http://127.0.0.1:{closed.getsockname()[1]}", settings=CONTINUING)
        assert run_node(fetch).json()[0]["error"]["code"] == "ECONNREFUSED"


def self_signed(path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    span = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *span)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, None)
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_an_unknown_certificate_is_accepted_only_by_the_node_that_allows_it(tmp_path):
    with Server(tls=self_signed(tmp_path / "server.pem")) as server:
        allowing = request_node(server.url, options={"allowUnauthorizedCerts": True})
        assert run_node(allowing).status == "success"
        assert "certificate" in run_node(request_node(server.url)).error
    assert len(server.requests) == 1


def test_private_authorities_add_up(tmp_path, monkeypatch):
    files = {name: tmp_path / f"{name}.pem" for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")}
    contexts = [self_signed(path) for path in files.values()]
    for name, path in files.items():
        monkeypatch.setenv(name, str(path))
    for context in contexts:
        with Server(tls=context) as server:
            assert run_node(request_node(server.url)).status == "success"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_a_bad_file_of_authorities_is_named(server, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(path := tmp_path / "ca.pem"))
    secure = request_node(server.url.replace("http", "https"))
    assert f"{variable} names {path}, which cannot be used: No such" in run_node(secure).error
    path.write_text("junk")
    assert "not a file of PEM certificates" in run_node(secure).error
    assert run_node(request_node(server.url)).status == "success"


def test_redirects_end_at_the_limit(server):
    server.script = lambda _: redirect("/again")
    fetch = request_node(server.url, options={"redirect": {"redirect": {"maxRedirects": 3}}})
    assert "more than 3 redirects" in run_node(fetch).error
    assert len(server.requests) == 4


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", ""), (307, "POST", '{"a":1}')])
def test_a_redirect_keeps_the_body_only_if_its_status_says_so(server, status, method, body):
    server.script = lambda request: redirect("/b", status) if request.path == "/" else echo(request)
    fetch = request_node(server.url, method="POST", sendBody=True, bodyParameters=pairs(a=1))
    [reply] = run_node(fetch).json()
    assert (reply["method"], reply["body"]) == (method, body)


def test_a_proxy_is_sent_the_whole_url_and_its_own_login(server):
    with Server() as proxy:
        options = {"proxy": proxy.url.replace("//", "//me:pw@")}
        [reply] = run_node(request_node(f"{server.url}/a?b=1", options=options)).json()
    assert reply["target"] == f"{server.url}/a?b=1"
    assert reply["headers"]["proxy-authorization"] == "Basic bWU6cHc="
    assert server.requests == []


def test_a_line_break_in_a_value_begins_no_header(server):
    headers = pairs(name="={{ $json.name }}")
    fetch = request_node(server.url, sendHeaders=True, headerParameters=headers)
    [reply] = run_node(fetch, [{"name": "a\r\nAdmin: yes"}]).json()
    assert reply["headers"]["name"] == "aAdmin: yes"
    assert "admin" not in reply["headers"]
