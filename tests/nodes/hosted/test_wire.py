"""What is sent again after a crash, and which requests are logins. These need no host."""

import json

import pytest
from msgspec import structs

from stepfold.nodes.hosted.logins import is_login, tokens_in
from stepfold.nodes.hosted.wire import Wire
from stepfold.nodes.http.messages import Head, Response
from stepfold.nodes.secrets import Secrets


class Payloads(dict):
    read = dict.__getitem__
    secrets = Secrets()
    secrets.learn(dict.fromkeys(["old/secret", "new/secret"]))

    def write(self, data, shown=None):
        self[name := str(len(self))] = data
        return name


def wire(path, body="", method="POST", **headers):
    text = body if isinstance(body, str | bytes) else json.dumps(body)
    data = text.encode() if isinstance(text, str) else text
    return Wire(method, f"http://app.test{path}", headers, data)


def resent(first, second):
    """What goes out if the log has the first request, and the node has now built the second."""
    payloads = Payloads()
    return second.lent_to(first.recorded(payloads), payloads)


def built(time, secret, file):
    headers = {"Content-Type": f"multipart/form-data; boundary={time}", "X-Key": secret}
    body = f"at={time}&stars=********&key={secret.replace('/', '%2F')}".encode() + file
    return wire(f"/send/{time}", body, **headers)


@pytest.mark.parametrize("file", [b"", b"\xff\x00"])
def test_the_recorded_request_gets_todays_secrets_as_the_node_spells_them(file):
    again = resent(built(1, "old/secret", file), built(2, "new/secret", file))
    assert again == built(1, "new/secret", file)


@pytest.mark.parametrize(
    "second",
    [
        wire("/2", Authorization="AWS4-HMAC-SHA256 Credential=a, Signature=b"),
        wire("/2", Authorization='OAuth oauth_nonce="a", oauth_signature="b"'),
        wire("/2", Authorization="SharedKey account:b"),
        wire("/2", **{"Content-MD5": "b"}),
        structs.replace(wire("/2"), url="http://elsewhere.test/2"),
    ],
)
def test_a_signature_that_would_not_fit_the_recorded_request_keeps_its_own(second):
    assert resent(wire("/1"), second) == second


def test_a_token_is_not_taken_for_a_signature_of_the_content():
    assert resent(wire("/1"), wire("/2", Authorization="Bearer md5-sign")).url.endswith("/1")


@pytest.mark.parametrize(
    "login",
    [
        wire("/connect", "grant_type=client_credentials"),
        wire("/oauth?grant_type=client_credentials", method="GET"),
        wire("/x", {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer"}),
        wire("/api/auth/local", {"identifier": "ada", "password": "short"}),
        wire("/users/sign_in.json", {"user": {"password": "short"}}),
        wire("/databases/db/sessions", {}, Authorization="Basic YTpi"),
        wire("/dtable/app-access-token/", method="GET", Authorization="Token a"),
    ],
)
def test_a_login_is_told_by_its_grant_or_its_path(login):
    assert is_login(login)


@pytest.mark.parametrize(
    "work",
    [
        wire("/rows", {"grant_type": "research"}),
        wire("/users", {"name": "ada", "password": "short"}),
        wire("/checkout/sessions", "mode=payment", Authorization="Basic YTpi"),
        wire("/sessions", Authorization="Bearer a"),
        wire("/sessions", method="GET", Authorization="Basic YTpi"),
        wire("/token", method="DELETE"),
        wire("/site/login", method="GET", Authorization="Bearer a"),
        wire("/site/x-token.json", method="GET", Authorization="Bearer a"),
    ],
)
def test_other_requests_are_no_logins(work):
    assert not is_login(work)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'{"user": "ada", "data": [{"sessionId": "5e3c7e7"}]}', {}),
        (b"access_token=5e3c7e7&scope=all", {}),
        (b'"5e3c7e7"', {}),
        (b"", {"set-cookie": ["sid=5e3c7e7; Path=/"]}),
    ],
)
def test_a_logins_token_is_found_wherever_the_reply_has_it(body, headers):
    assert [*tokens_in(Response(Head(200, "OK", headers, "", "utf-8"), body))] == ["5e3c7e7"]


def test_a_long_reply_is_no_token():
    assert not [*tokens_in(Response(Head(200, "OK", {}, "", "utf-8"), b"x" * 10_000))]
