"""What a hosted node sends is recorded, and its secrets are not."""

import threading

import pytest

from stepfold.engine.events import CallFinished
from stepfold.scheduler.vault.credentials import Label
from support import apps, chain, complete, run, running, wait_until
from support.hosted import (
    database_with,
    free_port,
    hosted,
    kill_during_request,
    run_hosted,
)
from support.hosted_cases import GO_ON
from support.http import Answer, Server, echo, redirect, request_node

pytestmark = pytest.mark.usefixtures("installed")

RENEWAL = "/login/oauth/access_token"
RETRY = {"retryOnFail": True, "maxTries": 2}


def titles(*names):
    return [{"title": str(name)} for name in names]


def calls_of(done):
    return [(e.item, e.ordinal, e.result) for e in done.events if isinstance(e, CallFinished)]


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())


def stored_fields(folder, kind):
    async def read():
        async with running(folder / "stepfold.db") as runtime:
            return runtime.services.vault.fields(Label(kind, "Mine", kind))

    return complete(read())


def failing_once(title, answer, script=apps.issues):
    answers = [answer]
    return lambda request: (
        answers.pop() if answers and title.encode() in request.body else script(request)
    )


def test_a_kill_over_fifty_items_repeats_only_the_call_in_flight(stepfold):
    items = titles(*range(50))
    with Server(apps.issues) as server:
        database_with(stepfold.folder, githubApi=apps.github_token(server))
        kill_during_request(31, server, stepfold, chain(apps.new_issue()), items)
        done = stepfold.json("resume", "last")

    assert [int(each.json["title"]) for each in server.requests] == [*range(31), *range(30, 50)]
    keys = [each.headers["idempotency-key"] for each in server.requests]
    assert keys[30] == keys[31]
    assert len(set(keys)) == 50
    (task,) = done["data"]["resultData"]["runData"]["App"]
    assert [item["json"] for item in task["data"]["main"][0]] == items


def test_a_call_in_flight_is_sent_again_as_recorded_with_todays_secret(stepfold):
    send = apps.approval(operation="sendMessage", text="=At {{ $now }}", additionalFields={})
    with Server(lambda _: {"ok": True}) as server:
        database_with(stepfold.folder, telegramApi=apps.telegram_bot(server))
        kill_during_request(1, server, stepfold, chain(send))
        changed = apps.telegram_bot(server) | {"accessToken": "1:changed-meanwhile"}
        database_with(stepfold.folder, telegramApi=changed)
        assert stepfold.json("resume", "last")["status"] == "success"

    first, second = server.requests
    assert first.json["text"].startswith("At 2")
    assert (second.path, second.body) == ("/bot1:changed-meanwhile/sendMessage", first.body)


def test_a_call_in_flight_stays_as_recorded_while_its_token_is_renewed(stepfold):
    create = apps.new_issue("=At {{ $now }}", credential="githubOAuth2Api")
    with Server(apps.with_oauth(apps.issues)) as server:
        database_with(stepfold.folder, githubOAuth2Api=apps.github_oauth(server))
        kill_during_request(1, server, stepfold, chain(create))
        assert stepfold.json("resume", "last")["status"] == "success"

    first, refused, _renewal, accepted = server.requests
    assert first.body == refused.body == accepted.body


@pytest.mark.parametrize("settings", [RETRY, RETRY | GO_ON])
def test_a_retry_repeats_only_the_call_that_failed(tmp_path, settings):
    with Server(failing_once("two", Answer(status=503))) as server:
        node, token = apps.new_issue(settings=settings), apps.github_token(server)
        done = run_hosted(tmp_path, node, titles("one", "two", "three"), githubApi=token)
    assert done.json() == titles("one", "two", "three")
    assert sorted(each.json["title"] for each in server.requests) == ["one", "three", "two", "two"]


def test_a_graphql_reply_of_errors_alone_is_asked_for_again(tmp_path):
    replies = [{"data": {"n": 1}}, {"data": None, "errors": [{"message": "Throttled"}]}]
    with Server(lambda _: replies.pop()) as server:
        query = hosted("graphql", 1.1, {"endpoint": server.url, "query": "{ n }"}, **RETRY)
        assert run_hosted(tmp_path, query).json() == [{"data": {"n": 1}}]


def test_a_refusal_with_status_200_is_asked_for_again(tmp_path):
    with Server(failing_once("one", {"ok": False, "error": "not_in_channel"})) as server:
        node, token = apps.new_issue(settings=RETRY | GO_ON), apps.github_token(server)
        done = run_hosted(tmp_path, node, titles("one"), githubApi=token)
    assert calls_of(done) == [(0, 0, "failed"), (0, 0, "succeeded")]


def test_a_declarative_node_has_a_call_for_each_item_and_stores_its_session(tmp_path):
    with Server(apps.metabase) as server:
        login, items = apps.metabase_login(server), [{"id": 1}, {"id": 404}]
        done = run_hosted(tmp_path, apps.question(**GO_ON), items, metabaseApi=login)
    assert sorted(calls_of(done)) == [(0, 0, "succeeded"), (1, 0, "failed")]
    assert stored_fields(tmp_path, "metabaseApi")["sessionToken"] == "session-5e3c7e7"
    assert b"5e3c7e7" not in stored_bytes(tmp_path)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("taiga", {"resource": "issue", "issueId": "1"}),
        ("strapi", {"authentication": "password", "contentType": "posts", "entryId": "1"}),
    ],
)
def test_a_nodes_own_login_stays_out_of_the_log(tmp_path, kind, parameters):
    def script(request):
        if request.method == "POST":
            return {"auth_token" if kind == "taiga" else "jwt": "session-5e3c7e7"}
        return {"seen": request.headers["authorization"]}

    with Server(script) as server:
        login = apps.metabase_login(server) | {"environment": "selfHosted"}
        node = hosted(kind, 1, parameters | {"operation": "get"}, f"{kind}Api")
        done = run_hosted(tmp_path, node, **{f"{kind}Api": login})
    assert server.requests[-1].headers["authorization"] == "Bearer session-5e3c7e7"
    assert done.json() == [{"seen": "Bearer ********"}]
    assert b"5e3c7e7" not in stored_bytes(tmp_path)


def test_only_a_packages_own_expressions_can_read_the_credential(tmp_path):
    with Server(apps.metabase) as server:
        node = apps.question("={{ typeof $credentials }}")
        done = run_hosted(tmp_path, node, metabaseApi=apps.metabase_login(server))
    assert done.json() == [{"card": "undefined"}]


def test_a_renewed_token_is_stored_encrypted_and_its_call_is_still_one(tmp_path):
    with Server(apps.with_oauth(apps.issues)) as server:
        node, client = apps.new_issue(credential="githubOAuth2Api"), apps.github_oauth(server)
        done = run_hosted(tmp_path, node, titles("one", "two"), githubOAuth2Api=client)
    assert calls_of(done) == [(0, 0, "succeeded"), (1, 0, "succeeded")]
    assert len(server.requests) == 4
    token = stored_fields(tmp_path, "githubOAuth2Api")["oauthTokenData"]
    assert token["refresh_token"] == "second-refresh-token"
    assert b"-access-token" not in stored_bytes(tmp_path)
    assert b"-refresh-token" not in stored_bytes(tmp_path)


@pytest.mark.parametrize("kind", ["githubOAuth2Api", "oAuth2Api"])
def test_two_processes_renew_a_token_only_once(stepfold, kind):
    both_are_refused = threading.Barrier(2, timeout=90)

    def script(request):
        if request.headers["authorization"] == "Bearer stale-access-token":
            both_are_refused.wait()
        return apps.with_oauth(apps.issues)(request)

    with Server(script) as server:
        client = apps.github_oauth(server) | {"accessTokenUrl": f"{server.url}{RENEWAL}"}
        database_with(stepfold.folder, **{kind: client})
        native = request_node(f"{server.url}/issues", credential=kind)
        file = stepfold.file(
            chain(native if kind == "oAuth2Api" else apps.new_issue("one", credential=kind))
        )
        processes = [stepfold.start("run", file) for _ in range(2)]
        assert [each.wait(90) for each in processes] == [0, 0]
    assert [each.path for each in server.requests].count(RENEWAL) == 1


def test_a_cancel_does_not_lose_the_token_that_is_being_renewed(stepfold):
    def script(request):
        if request.path == RENEWAL:
            stepfold.start("cancel", "last")
            wait_until(lambda: stepfold.json("runs")[0]["status"] == "canceled")
        return apps.with_oauth(apps.issues)(request)

    with Server(script) as server:
        database_with(stepfold.folder, githubOAuth2Api=apps.github_oauth(server))
        create = apps.new_issue("one", credential="githubOAuth2Api")
        stepfold("run", stepfold.file(chain(create)), status=1)
    token = stored_fields(stepfold.folder, "githubOAuth2Api")["oauthTokenData"]
    assert token["refresh_token"] == "second-refresh-token"
    assert len(server.requests) == 2


def test_a_revoked_token_fails_the_node(tmp_path):
    with Server(apps.with_oauth(apps.issues)) as server:
        client = apps.github_oauth(server)
        client["oauthTokenData"]["refresh_token"] = "revoked-refresh-token"
        node = apps.new_issue("one", credential="githubOAuth2Api")
        done = run_hosted(tmp_path, node, githubOAuth2Api=client)
    assert "reconnected" in done.error
    assert calls_of(done) == [(0, 0, "failed")]


def test_a_secret_in_a_url_or_an_echo_is_masked(tmp_path):
    with Server(echo) as server:
        node = apps.approval(operation="sendMessage", text="Hi", additionalFields={})
        done = run_hosted(tmp_path, node, telegramApi=apps.telegram_bot(server))
    assert server.requests[0].path == f"/bot{apps.BOT}/sendMessage"
    assert done.json()[0]["target"] == "/bot********/sendMessage"
    assert b"5e3c7e7" not in stored_bytes(tmp_path)


def test_a_credential_does_not_follow_a_redirect_to_another_origin(tmp_path):
    def script(request):
        return apps.metabase(request) if request.method == "POST" else redirect(elsewhere.url)

    with Server(echo) as elsewhere, Server(script) as server:
        run_hosted(tmp_path, apps.question("1"), metabaseApi=apps.metabase_login(server))
    assert "x-metabase-session" in server.requests[-1].headers
    assert "x-metabase-session" not in elsewhere.requests[0].headers


def test_a_credentials_list_of_domains_holds(tmp_path):
    only = {"allowedHttpRequestDomains": "domains", "allowedDomains": "example.test"}
    with Server(apps.issues) as server:
        token = apps.github_token(server) | only
        done = run_hosted(tmp_path, apps.new_issue("one"), githubApi=token)
    assert "may not be used with 127.0.0.1" in done.error
    assert not server.requests


def test_a_request_with_no_reply_fails_the_node(tmp_path):
    token = {"server": f"http://127.0.0.1:{free_port()}", "accessToken": apps.TOKEN}
    done = run_hosted(tmp_path, apps.new_issue("one"), githubApi=token)
    assert (done.status, calls_of(done)) == ("error", [(0, 0, "no reply")])


def predefined(url, kind, **parameters):
    node = request_node(url, credential=kind, **parameters)
    node["parameters"] |= {"authentication": "predefinedCredentialType", "nodeCredentialType": kind}
    return node


def test_http_request_signs_with_a_predefined_type(tmp_path):
    body = {"sendBody": True, "specifyBody": "json", "jsonBody": '{"a": [1]}'}
    with Server(echo) as server:
        node = predefined(f"{server.url}/x?q=1", "githubApi", method="POST", **body)
        done = run_hosted(tmp_path, node, githubApi=apps.github_token(server))
    (sent,) = server.requests
    assert (sent.target, sent.json) == ("/x?q=1", {"a": [1]})
    assert sent.headers["authorization"] == f"token {apps.TOKEN}"
    assert sent.headers["content-type"] == "application/json"
    assert done.json()[0]["headers"]["authorization"] == "token ********"


def test_http_request_renews_a_predefined_token_once_for_all_items(tmp_path):
    with Server(apps.with_oauth(lambda _: {"n": 1})) as server:
        node, client = predefined(server.url, "githubOAuth2Api"), apps.github_oauth(server)
        done = run_hosted(tmp_path, node, [{}] * 4, githubOAuth2Api=client)
    assert done.json() == [{"n": 1}] * 4
    assert [each.method for each in server.requests].count("POST") == 1


@pytest.mark.parametrize("body", ['{"a": 1}', '{"grant_type": "password"}'])
def test_a_predefined_credential_that_is_closed_to_http_request_stays_closed(tmp_path, body):
    with Server(echo) as server:
        sending = {"method": "POST", "sendBody": True, "specifyBody": "json", "jsonBody": body}
        token = apps.github_token(server) | {"allowedHttpRequestDomains": "none"}
        done = run_hosted(tmp_path, predefined(server.url, "githubApi", **sending), githubApi=token)
    assert "may not be used" in done.error
    assert not server.requests


def test_http_request_reports_a_predefined_credential_that_is_refused(tmp_path):
    with Server(lambda _: Answer(status=401)) as server:
        db = database_with(tmp_path, githubApi=apps.github_token(server))
        done = run(chain(predefined(server.url, "githubApi")), db=db)
    assert "401" in done.error
    assert len(server.requests) == 1
