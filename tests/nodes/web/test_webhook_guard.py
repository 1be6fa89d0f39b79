"""Who may call a webhook. The statuses are those of n8n 2.40.7."""

from base64 import b64encode

import jwt
import pytest

from stepfold.nodes.secrets import MASK
from support import Finished, chain, complete
from support.deployed import deploy
from support.http import exported, with_credentials
from support.server import webhook
from support.webhooks import HOOK, Hooks, respond

KEY = "k" * 32
SECRET = "open-sesame"
KINDS = {"basicAuth": "httpBasicAuth", "headerAuth": "httpHeaderAuth", "jwtAuth": "jwtAuth"}


def using(scheme):
    return {"credentials": {KINDS[scheme]: {"id": KINDS[scheme], "name": "Mine"}}}


def basic(text):
    return {"Authorization": f"Basic {b64encode(text.encode()).decode()}"}


def bearer(claims, key=KEY, algorithm="HS256"):
    token = jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm)
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    db = with_credentials(
        tmp_path_factory.mktemp("guard") / "test.db",
        exported("httpBasicAuth", user="ann", password="p:é"),
        exported("httpHeaderAuth", name="X-Key", value=SECRET),
        exported("jwtAuth", keyType="passphrase", secret=KEY, algorithm="HS256"),
    )
    documents = [
        chain(start=webhook(each, mode="lastNode", authentication=each) | using(each), id=each)
        for each in KINDS
    ]
    with Hooks(db, *documents) as hooks:
        yield hooks


@pytest.mark.parametrize(
    ("scheme", "headers", "status"),
    [
        ("basicAuth", {}, 401),
        ("basicAuth", basic("ann:wrong"), 401),
        ("basicAuth", {"Authorization": "Basic é!"}, 401),
        ("headerAuth", {}, 403),
        ("headerAuth", {"X-Key": "é"}, 403),
        ("jwtAuth", {}, 401),
        ("jwtAuth", {"Authorization": "Bearer é"}, 403),
        ("jwtAuth", bearer({}, "j" * 32), 403),
        ("jwtAuth", bearer({}, None, "none"), 403),
        ("jwtAuth", bearer({"exp": 5}), 403),
        ("jwtAuth", bearer({"nbf": 2**33}), 403),
    ],
)
def test_a_caller_without_the_secret_starts_no_run(server, scheme, headers, status):
    before = server.runtime.store.census(0)
    reply = server.post(f"/webhook/{scheme}", None, headers)
    assert (reply.status, "WWW-Authenticate" in reply.headers) == (status, status == 401)
    assert server.runtime.store.census(0) == before


@pytest.mark.parametrize(
    ("scheme", "headers", "claims"),
    [
        ("basicAuth", basic("ann:p:é"), None),
        ("headerAuth", {"x-key": SECRET}, None),
        ("jwtAuth", bearer({"sub": 7, "aud": "any"}), {"sub": 7, "aud": "any"}),
    ],
)
def test_a_caller_with_it_is_let_in_and_the_secret_is_masked(server, scheme, headers, claims):
    reply = server.post(f"/webhook/{scheme}", None, headers)
    item, [(name, secret)] = reply.json, headers.items()
    assert item["headers"][name.lower()] == secret
    [shown] = Finished(server.runtime.store, reply.headers["stepfold-run"]).json()
    assert shown["headers"][name.lower()].split()[-1] == MASK
    assert item.get("jwtPayload") == claims


def test_a_repeated_key_is_no_way_past_the_guard(server):
    key = {"Idempotency-Key": "guarded"}
    assert server.post("/webhook/headerAuth", None, key | {"X-Key": SECRET}).status == 200
    assert server.post("/webhook/headerAuth", None, key).status == 403


def test_a_missing_credential_is_named_by_deploy_and_lets_nobody_in(server, caplog):
    document = chain(start=webhook(authentication="basicAuth"), id="lacking")
    (accepted,) = complete(deploy(server.runtime, document)).workflows
    assert ["httpBasicAuth" in need for need in accepted.needs] == [True]
    reply = server.post(HOOK, None, basic(":"))
    assert (reply.status, "httpBasicAuth" in reply.text) == (500, False)
    assert "httpBasicAuth" in caplog.text


def test_respond_to_webhook_signs_a_token(server):
    signer = respond(respondWith="jwt", payload='{"a": 1}') | using("jwtAuth")
    token = server.post(server.add(signer, mode="responseNode")).json["token"]
    assert jwt.decode(token, jwt.Key.load(KEY, "HS256")).keys() == {"a", "iat"}


@pytest.mark.parametrize(
    ("listed", "status"),
    [("10.0.0.1, 127.0.0.1", 200), ("127.0.0.0/8", 200), ("10.0.0.1", 403), ("127.0.0", 403)],
)
def test_only_listed_addresses_may_call_whatever_they_claim(server, listed, status):
    path = server.add(options={"ipWhitelist": listed})
    assert server.post(path, None, {"X-Forwarded-For": "10.0.0.1"}).status == status


def test_behind_a_proxy_only_its_own_entry_counts(tmp_path):
    with Hooks(tmp_path / "test.db", proxy_hops=1) as server:
        path = server.add(options={"ipWhitelist": "10.0.0.1"})
        assert server.post(path, None, {"X-Forwarded-For": "10.9.9.9, 10.0.0.1"}).status == 200
        assert server.post(path, None, {"X-Forwarded-For": "10.0.0.1, 10.9.9.9"}).status == 403


def test_link_previews_can_be_ignored(server):
    path = server.add(options={"ignoreBots": True})
    browser = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
    assert server.post(path, None, {"User-Agent": "Slackbot-LinkExpanding 1.0"}).status == 403
    assert server.post(path, None, {"User-Agent": browser}).status == 200
