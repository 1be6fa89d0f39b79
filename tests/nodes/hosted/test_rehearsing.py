"""n8n's own nodes are rehearsed from the log, and reach neither their service nor their driver."""

import jwt
import pytest

from support import apps, chain, setter
from support.brokers import PASSWORD, redis_command
from support.hosted import Mailbox, database_with, hosted, redis_server
from support.hosted_cases import CASES, email
from support.http import Server
from support.rehearsing import Stage

pytestmark = pytest.mark.usefixtures("installed")


def stage_with(folder, **credentials):
    return Stage(database_with(folder, **credentials))


@pytest.mark.parametrize("name", ["paged", "oauth2", "declarative", "file"])
def test_a_node_that_calls_http_is_run_and_answered_from_the_log(name, tmp_path):
    with CASES[name]() as case:
        stage = stage_with(tmp_path, **case.credentials)
        stage.record(chain(*case.nodes), case.items)
    touched = [each | {"alwaysOutputData": True} for each in case.nodes]
    for nodes in (case.nodes, touched):
        (found,) = stage.assert_same(chain(*nodes))
        assert not found.taken_from_log


def test_a_changed_or_added_request_is_shown_without_its_secret_and_not_sent(tmp_path):
    with Server(apps.issues) as server:
        login = apps.github_token(server)
        stage, issue = stage_with(tmp_path, githubApi=login), apps.new_issue()
        stage.record(chain(issue), [{"title": "one"}])
        added = apps.new_issue("two") | {"name": "More"}
        for document, node in [
            (chain(apps.new_issue("two")), "App"),
            (chain(issue, added), "More"),
        ]:
            ((found,),) = (run.differences for run in stage.rehearse(document))
            assert (found.kind, found.node) == ("request", node)
            assert found.request["body"]["title"] == "two"
            assert login["accessToken"] not in repr(found)
        assert len(server.requests) == 1


def test_the_clock_of_a_hosted_node_is_that_of_its_step(tmp_path):
    def document(period, **settings):
        given = {"operation": "sign", "claims": {"expiresIn": period}, "options": {}}
        return chain(hosted("jwt", 1, given, "jwtAuth", **settings))

    login = {"keyType": "passphrase", "secret": "only-for-this-test", "algorithm": "HS256"}
    stage = stage_with(tmp_path, jwtAuth=login)
    stage.record(document(60))
    stage.assert_same(document(60))
    stage.assert_same(document(60, alwaysOutputData=True))

    ((found,),) = (run.differences for run in stage.rehearse(document(61)))
    claims = jwt.decode(found.changes[0].b, options={"verify_signature": False})
    assert 0 <= stage.clock.ms // 1000 - claims["iat"] < 60


def test_a_random_boundary_is_noise_and_hides_no_other_text(tmp_path, server):
    def document(text, **settings):
        given = {"sendTo": "ada@example.test", "subject": "Hi", "message": text, "options": {}}
        return chain(hosted("gmail", 2.1, given, "gmailOAuth2", **settings))

    server.script = lambda _: {"id": "1", "emailAddress": "shop@example.test"}
    token = {"access_token": "only-for-this-test", "token_type": "Bearer"}
    stage = stage_with(tmp_path, gmailOAuth2={"clientId": "shop", "oauthTokenData": token})
    stage.record(document("Paid"))
    stage.assert_same(document("Paid"))
    stage.assert_same(document("Paid", alwaysOutputData=True))
    ((found,),) = (run.differences for run in stage.rehearse(document("Owed")))
    assert [each.path for each in found.changes] == ["body.raw"]


def test_a_driver_is_never_used(tmp_path):
    def count(key, name="App"):
        return hosted("redis", 1, {"operation": "incr", "key": key}, "redis", name)

    with redis_server(PASSWORD) as port, Mailbox() as mailbox:
        login = {"host": "127.0.0.1", "port": port, "password": PASSWORD}
        stage = stage_with(tmp_path, redis=login, smtp=mailbox.credential)
        stage.record(chain(count("a")))
        assert stage.assert_same(chain(count("a")))[0].taken_from_log == ["App"]

        mail = email(toEmail="ada@example.test", emailFormat="text", text="Hi") | {"name": "Mail"}
        for nodes in [
            [count("b")],
            [setter("Before", {"n": "1"}), count("a")],
            [count("a"), count("b", "More")],
            [count("a"), mail],
        ]:
            (found,) = stage.rehearse(chain(*nodes))
            kinds = {each.node: each.kind for each in found.differences}
            assert kinds[nodes[-1]["name"]] == "not rehearsed"
        assert redis_command(port, "keys", "*") == "a"
        assert redis_command(port, "get", "a") == "1"
        assert not mailbox.messages
