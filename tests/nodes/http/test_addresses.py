"""The rules on where a request may go, as functions: no test here connects to anything."""

import socket

import pytest

from stepfold.nodes.http.addresses import parse_url, require_domain
from stepfold.nodes.http.client import open_socket
from stepfold.nodes.http.hops import first_hop, next_hop, outgoing
from stepfold.nodes.http.messages import JsonBody, Request, Signature
from stepfold.nodes.sdk.errors import NodeError

LINK_LOCAL = [
    "169.254.169.254",
    "169.254.0.1.",
    "2852039166",
    "0xa9fea9fe",
    "0251.0376.0251.0376",
    "169.254.43518",
    "%31%36%39.254.169.254",
    "\uff11\uff16\uff19\u3002254.169.254",
    "example.com@169.254.169.254",
    "[fe80::1]",
    "[::ffff:169.254.169.254]",
    "[::ffff:a9fe:a9fe]",
    "[64:ff9b::a9fe:a9fe]",
    "[fd00:ec2::254]",
]


@pytest.mark.parametrize("host", LINK_LOCAL)
def test_a_link_local_address_is_refused_in_any_spelling_and_by_redirect(host):
    with pytest.raises(NodeError, match="link-local"):
        first_hop(Request("GET", f"http://{host}/"))
    with pytest.raises(NodeError, match="link-local"):
        next_hop(first_hop(Request("GET", "https://example.com/")), 302, f"//{host}/")


@pytest.mark.parametrize(
    ("family", "address"),
    [(socket.AF_INET, ("169.254.169.254", 80)), (socket.AF_INET6, ("fe80::1%eth0", 80, 0, 2))],
)
def test_a_name_that_resolves_to_a_link_local_address_gets_no_socket(family, address):
    with pytest.raises(PermissionError, match="link-local"):
        open_socket((family, socket.SOCK_STREAM, 0, "innocent.example", address))


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.1", "169.255.0.1", "[::1]", "example.com"])
def test_other_addresses_are_allowed(host):
    assert parse_url(f"http://{host}/").hostname == host


@pytest.mark.parametrize("url", ["", "example.com", "file:///etc/passwd", "ftp://example.com"])
def test_only_http_urls_are_allowed(url):
    with pytest.raises(NodeError, match="http://"):
        parse_url(url)


@pytest.mark.parametrize("host", ["example.com", "EXAMPLE.com.", "a.b.example.org:8080"])
def test_an_allowed_domain_is_reached(host):
    assert require_domain(parse_url(f"https://{host}/"), ["Example.com", "*.example.org"]) is None


@pytest.mark.parametrize(
    "host", ["a.example.com", "example.org", "badexample.org", "example.com@other.example"]
)
def test_any_other_domain_is_refused(host):
    with pytest.raises(NodeError, match="may not be used"):
        require_domain(parse_url(f"https://{host}/"), ["example.com", "*.example.org"])


SIGNATURE = Signature(headers={"X-Key": "k"}, query={"key": "k"}, body={"key": "k"})
POST = Request("POST", "https://example.com/a", headers={"Cookie": "c"}, body=JsonBody({"n": 1}))


def test_a_credential_follows_a_redirect_within_its_origin():
    sent = outgoing(next_hop(first_hop(POST), 307, "/b?key=k"), SIGNATURE)
    assert sent.url == "https://example.com/b?key=k"
    assert sent.headers == {"Cookie": "c", "X-Key": "k"}
    assert sent.body == JsonBody({"n": 1, "key": "k"})


@pytest.mark.parametrize(
    "origin", ["http://example.com", "https://example.com:8443", "https://a.example.com"]
)
def test_a_credential_is_left_behind_at_another_origin_for_good(origin):
    away = next_hop(first_hop(POST), 307, f"{origin}/b?key=k&page=2")
    sent = outgoing(away, SIGNATURE)
    assert (sent.url, sent.headers, sent.body) == (f"{origin}/b?page=2", {}, POST.body)
    assert outgoing(next_hop(away, 307, POST.url), SIGNATURE).headers == {}


def test_allowed_domains_hold_after_a_redirect():
    away = next_hop(first_hop(POST), 302, "https://other.example/")
    with pytest.raises(NodeError, match=r"other\.example"):
        outgoing(away, Signature(domains=["example.com"]))
