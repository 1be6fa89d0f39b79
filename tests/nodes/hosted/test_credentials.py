"""`credentials test` and `credentials login`."""

import subprocess
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import apps, chain, run
from support.hosted import database_with, free_port, redis_server
from support.http import Answer, Server, request_node
from support.server import send


@pytest.mark.usefixtures("installed")
def test_a_credential_is_tried_by_the_request_of_its_type(stepfold):
    with Server(lambda _: {"login": "ada"}) as server:
        database_with(stepfold.folder, githubApi=apps.github_token(server))
        assert stepfold.json("credentials", "test", "Mine")["ok"]
        server.script = lambda _: Answer({"message": f"Bad token {apps.TOKEN}"}, 401)
        assert "Bad token ********" in stepfold("credentials", "test", "Mine", status=1).stderr
    assert server.requests[0].path == "/user"
    assert server.requests[0].headers["authorization"] == f"token {apps.TOKEN}"


@pytest.mark.usefixtures("installed")
def test_a_credential_is_tried_by_the_driver_of_its_node(stepfold):
    with redis_server("right-password") as port:
        login = {"host": "127.0.0.1", "port": port, "password": "wrong-password"}
        database_with(stepfold.folder, redis=login)
        assert "WRONGPASS" in stepfold.json("credentials", "test", "Mine", status=1)["error"]


def test_a_type_without_a_test_or_a_sign_in_says_so(stepfold):
    database_with(stepfold.folder, httpBearerAuth={"token": "t"})
    assert "has no test" in stepfold("credentials", "test", "Mine", status=2).stderr
    assert "does not use OAuth2" in stepfold("credentials", "login", "Mine", status=1).stderr


def tokens(request):
    return {"access_token": "fresh-access-token"} if request.method == "POST" else {"n": 1}


def begin_login(stepfold, *options):
    """The process, and the address that it asks to be opened with its query."""
    process = stepfold.start("credentials", "login", "Mine", *options, stdin=subprocess.PIPE)
    url = process.stderr.readline().split()[1]
    return process, url, dict(parse_qsl(urlsplit(url).query))


def test_login_listens_for_its_own_answer_and_stores_the_token(stepfold):
    with Server(tokens) as server:
        client = {"clientId": "me", "grantType": "pkce", "scope": "read write"}
        urls = {"authUrl": f"{server.url}/authorize?tenant=1", "accessTokenUrl": server.url}
        db = database_with(stepfold.folder, oAuth2Api=client | urls)
        back = f"http://127.0.0.1:{free_port()}/back"
        process, _, query = begin_login(stepfold, "--redirect-url", back)
        assert send("GET", f"{back}?code=forged&state=guess").status == 400
        assert send("GET", f"{back}?code=given&state={query['state']}").status == 200
        assert process.wait(90) == 0
        run(chain(request_node(server.url, credential="oAuth2Api")), db=db)

    trade, use = server.requests
    assert (query["tenant"], query["scope"], query["redirect_uri"]) == ("1", "read write", back)
    assert (trade.form["code"], trade.form["redirect_uri"]) == ("given", back)
    digest = sha256(trade.form["code_verifier"].encode()).digest()
    assert urlsafe_b64encode(digest).decode() == f"{query['code_challenge']}="
    assert use.headers["authorization"] == "Bearer fresh-access-token"


@pytest.mark.usefixtures("installed")
def test_login_knows_the_addresses_of_a_predefined_type(stepfold):
    with Server(tokens) as server:
        client = {"server": server.url, "clientId": "me", "clientSecret": "my-client-secret"}
        database_with(stepfold.folder, githubOAuth2Api=client)
        process, url, query = begin_login(stepfold, "--paste")
        process.communicate(f"{query['redirect_uri']}?code=given&state={query['state']}\n", 90)
    assert process.returncode == 0
    assert url.startswith(f"{server.url}/login/oauth/authorize?")
    assert [each.path for each in server.requests] == ["/login/oauth/access_token"]
