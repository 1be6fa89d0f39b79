import hashlib
import json
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from stepfold.nodes.secrets import MASK
from support import run_node
from support.http import (
    Answer,
    Server,
    echo,
    exported,
    pairs,
    redirect,
    request_node,
    with_credentials,
)

SECRET = "s3cret-of-mine"
BEARER = exported("httpBearerAuth", token=SECRET)


@pytest.fixture
def fetch(tmp_path):
    """Runs one request node with that credential."""

    def fetch(url, credential, items=None, **parameters):
        db = with_credentials(tmp_path / "test.db", credential)
        return run_node(request_node(url, 4.2, credential["type"], **parameters), items, db=db)

    return fetch


@pytest.mark.parametrize(
    ("credential", "header"),
    [
        (exported("httpBasicAuth", user="me", password="pw"), "Basic bWU6cHc="),
        (BEARER, f"Bearer {SECRET}"),
        (exported("httpHeaderAuth", name="Authorization", value="Key 1"), "Key 1"),
        (exported("httpHeaderAuth", name="Authorization", value="=Key {{ 1 + 1 }}"), "Key 2"),
        (exported("httpCustomAuth", json='{"headers": {"Authorization": "Key 3"}}'), "Key 3"),
    ],
)
def test_a_credential_replaces_the_workflows_own_header(server, fetch, credential, header):
    fetch(server.url, credential, sendHeaders=True, headerParameters=pairs(authorization="mine"))
    assert server.requests[0].headers.get_all("authorization") == [header]


def test_a_secret_given_as_the_headers_name_is_not_quoted(server, fetch):
    done = fetch(server.url, exported("httpHeaderAuth", name=f"Bearer {SECRET}", value=""))
    assert "must be the name of a header" in done.error
    assert SECRET not in str(done.execution)


def test_custom_auth_adds_to_the_query_and_the_body(server, fetch):
    custom = exported("httpCustomAuth", json='{"qs": {"q": "a b"}, "body": {"key": "k"}}')
    fetch(f"{server.url}/?own=1", custom, method="POST", sendBody=True, bodyParameters=pairs(n=1))
    [request] = server.requests
    assert (request.query, request.json) == ({"own": "1", "q": "a b"}, {"n": 1, "key": "k"})


def test_a_template_is_filled_and_drops_an_optional_entry(server, fetch):
    fields = {
        "template": json.dumps({"qs": {"key": "k-{{ key }}", "team": "{{team}}"}}),
        "placeholderValues": json.dumps({"key": '"quoted"'}),
    }
    refused = fetch(server.url, exported("httpTemplatedCustomAuth", **fields))
    assert "no value for team" in refused.error

    optional = json.dumps([{"name": "team", "optional": True}])
    fetch(server.url, exported("httpTemplatedCustomAuth", **fields, placeholderDefs=optional))
    assert [request.query for request in server.requests] == [{"key": 'k-"quoted"'}]


def test_digest_answers_the_servers_challenge(server, fetch):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def guard(request):
        if not (header := request.headers["authorization"]):
            return Answer(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
        given = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
        return {"right": given["response"] == md5(md5("me", "r", SECRET), "n", md5("GET", "/"))}

    server.script = guard
    digest = exported("httpDigestAuth", user="me", password=SECRET)
    assert fetch(server.url, digest).json() == [{"right": True}]


@pytest.mark.parametrize(
    "credential",
    [
        BEARER,
        exported("httpHeaderAuth", name="X-Key", value=SECRET),
        exported("httpQueryAuth", name="key", value=SECRET),
        exported("httpCustomAuth", json=json.dumps({"body": {"key": SECRET}})),
        exported("oAuth2Api", oauthTokenData={"access_token": SECRET}),
    ],
    ids=lambda credential: credential["type"],
)
def test_a_credential_does_not_follow_a_redirect_to_another_origin(server, fetch, credential):
    with Server() as other:
        server.script = lambda request: redirect(other.url + request.target, 307)
        assert fetch(server.url, credential, method="POST").status == "success"
    assert SECRET in str(echo(server.requests[0]))
    assert SECRET not in str(echo(other.requests[0]))


@pytest.mark.parametrize(
    ("rule", "domains", "sent"),
    [("domains", "localhost, 127.0.0.1", 1), ("domains", "localhost", 0), ("none", "127.0.0.1", 0)],
)
def test_a_credentials_allowed_domains_hold(server, fetch, rule, domains, sent):
    limits = {"allowedHttpRequestDomains": rule, "allowedDomains": domains}
    done = fetch(server.url, exported("httpBearerAuth", token=SECRET, **limits))
    assert len(server.requests) == sent
    assert sent or done.error == "The credential may not be used with 127.0.0.1"


def test_a_masked_key_in_the_next_pages_url_is_sent_whole(server, fetch):
    server.script = lambda request: {"next": f"{server.url}{request.target}&more"}
    paging = {
        "paginationMode": "responseContainsNextURL",
        "nextURL": "={{ $response.body.next }}",
        "limitPagesFetched": True,
        "maxRequests": 2,
    }
    key = exported("httpQueryAuth", name="key", value=SECRET)

    done = fetch(server.url, key, options={"pagination": {"pagination": paging}})

    assert done.json()[0] == {"next": f"{server.url}/?key={MASK}&more"}
    assert server.requests[1].target == f"/?more&key={SECRET}"


def test_a_reply_with_the_secret_in_a_number_is_still_json(server, fetch):
    server.script = lambda _: {"pin": 12345678, "other": 5}
    done = fetch(server.url, exported("httpBearerAuth", token="12345678"))
    assert done.json() == [{"pin": MASK, "other": 5}]


def oauth_server(server):
    """Gives out tokens 1, 2 and so on, and takes only the latest. Returns the token requests."""
    grants = []

    def script(request):
        if request.path == "/token":
            grants.append(request)
            return {"access_token": f"access-{len(grants)}", "refresh_token": f"new-{len(grants)}"}
        is_valid = request.headers["authorization"] == f"Bearer access-{len(grants)}"
        return Answer({}, 200 if is_valid else 401)

    server.script = script
    return grants


def oauth(server, **fields):
    client = {"clientId": "me", "clientSecret": "pw", "accessTokenUrl": f"{server.url}/token"}
    return exported("oAuth2Api", **client, **fields)


@pytest.mark.parametrize(
    ("place", "header", "form"),
    [("header", "Basic bWU6cHc=", {}), ("body", None, {"client_id": "me", "client_secret": "pw"})],
)
def test_client_credentials_get_one_token_for_all_items(server, fetch, place, header, form):
    grants = oauth_server(server)
    client = oauth(server, grantType="clientCredentials", scope="a  b", authentication=place)

    assert fetch(server.url, client, [{}] * 20).json() == [{}] * 20
    [grant] = grants
    assert grant.headers["authorization"] == header
    assert grant.form == {"grant_type": "client_credentials", "scope": "a b"} | form


def test_an_expired_token_is_refreshed_once_and_the_new_one_is_kept(server, tmp_path):
    grants = oauth_server(server)
    token = {"access_token": "expired", "refresh_token": "imported"}
    db = with_credentials(tmp_path / "test.db", oauth(server, oauthTokenData=token))
    fetch = request_node(server.url, credential="oAuth2Api")

    for _ in range(2):
        assert run_node(fetch, [{}] * 20, db=db).status == "success"
    assert [grant.form for grant in grants] == [
        {"grant_type": "refresh_token", "refresh_token": "imported"}
    ]

    grants.append("the token expires")
    assert run_node(fetch, db=db).status == "success"
    assert grants[-1].form["refresh_token"] == "new-1"


def test_a_credential_that_was_never_connected_says_so(server, fetch):
    assert "no refresh token" in fetch(server.url, oauth(server)).error
    assert server.requests == []
