"""Approvals that are answered inside Slack and Telegram, both of which are played on loopback."""

import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from support import apps, chain, complete, setter, wait_until
from support.audit import faults, sql
from support.hosted import database_with, hosted, items_of, run_hosted
from support.http import Answer, Server, with_credentials
from support.models import ModelServer, agent, ai_node, attach, calls, chat_model, in_turn
from support.server import InProcess, Served, send, webhook

pytestmark = pytest.mark.usefixtures("installed")

PUBLIC = "https://flows.example.test"
SIGNING_SECRET = "signing-5e3c7e7"
DECLINE, APPROVE = 0, 1


def sent(server, method):
    return [each for each in server.requests if each.path.endswith(method)]


def started(ours, *nodes):
    ours.deploy(chain(*nodes, start=webhook()))
    ours.request("POST", "/webhook/hook", json={})
    return ours.runs()[-1]


# Slack


def slack_approval(name="App", kind="slack", **parameters):
    given = {
        "operation": "sendAndWait",
        "select": "channel",
        "channelId": apps.locator("C01", "id"),
        "message": "Ship it?",
        "approvalOptions": {"values": {"approvalType": "double"}},
        "captureResponder": True,
    }
    return hosted(kind, 2.4, given | parameters, "slackApi", name)


def slack_press(server, button, message=-1, user="U1", secret=SIGNING_SECRET, age_s=0, **changed):
    """The body and the headers of Slack's request."""
    blocks = sent(server, "chat.postMessage")[message].json["blocks"]
    (actions,) = (each for each in blocks if each["type"] == "actions")
    payload = {
        "user": {"id": user, "name": "ada"},
        "channel": {"id": "C01"},
        "message": {"ts": "1.2", "blocks": blocks},
        "actions": [actions["elements"][button] | changed],
    }
    body, at = urlencode({"payload": json.dumps(payload)}), int(time.time()) - age_s
    signature = hmac.digest(secret.encode(), f"v0:{at}:{body}".encode(), "sha256").hex()
    return body, {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": str(at),
        "X-Slack-Signature": f"v0={signature}",
    }


@pytest.fixture
def slack(server, tmp_path):
    """Stepfold's server, whose `press` gives the status that Slack is answered with."""

    def press(*arguments, **options):
        request = slack_press(server, *arguments, **options)
        status = ours.request("POST", "/webhook-waiting-slack", *request).status
        ours.runs()
        return status

    server.script = lambda _: {"ok": True, "user": {"profile": {"email": "ada@example.test"}}}
    keys = {"accessToken": apps.TOKEN, "signatureSecret": SIGNING_SECRET}
    with InProcess(database_with(tmp_path, slackApi=keys), worker=True) as ours:
        ours.press = press
        yield ours


def test_slack_takes_only_a_signed_press_of_a_listed_approver(slack, server, tmp_path):
    waiting = started(slack, slack_approval(approvers=["U1"]))
    assert slack.press(APPROVE, secret="another") == 401
    assert slack.press(APPROVE, age_s=3600) == 401
    assert slack.press(APPROVE, value=f"nhitl1|{waiting.id}|a|{'0' * 32}") == 409
    assert slack.press(APPROVE, value="a button of another workflow") == 200
    assert slack.press(APPROVE, user="U2") == 200
    assert [each.json["user"] for each in sent(server, "chat.postEphemeral")] == ["U2"]
    assert (slack.runs()[0].status, sent(server, "chat.update")) == ("waiting", [])

    assert slack.press(APPROVE) == 200
    ((answer,),) = (each.values() for each in slack.runs()[0].json())
    assert (answer["approved"], answer["responder"]["email"]) == (True, "ada@example.test")
    (update,) = sent(server, "chat.update")
    assert "*Approved* by <@U1>" in update.json["blocks"][-1]["text"]["text"]
    assert faults(tmp_path / "stepfold.db") == []


def test_the_resume_url_does_not_get_past_the_approvers(slack):
    tell = setter("Tell", {"url": "={{ $execution.resumeUrl }}"})
    url = started(slack, tell, slack_approval(approvers=["U1"])).json("Tell")[0]["url"]
    forged = url.replace("?", "/app-id?approved=true&")
    assert slack.request("GET", forged, None, {"User-Agent": apps.BROWSER}).status == 404
    assert slack.runs()[0].status == "waiting"


def test_a_button_answers_no_later_wait_and_no_other_run(slack, server):
    nodes = slack_approval(), slack_approval("Second")
    started(slack, *nodes)
    other = started(slack, *nodes)
    code = json.dumps(sent(server, "chat.postMessage")[0].json).split("|a|")[1][:32]
    assert slack.press(APPROVE, message=0, value=f"nhitl1|{other.id}|a|{code}") == 409
    assert [slack.press(each, message=0) for each in (DECLINE, APPROVE)] == [200, 409]
    assert [each.order[1:] for each in slack.runs()] == [["App"], []]
    assert slack.runs()[0].json("App")[0]["data"]["approved"] is False


def test_of_two_presses_at_once_the_message_shows_the_one_that_counts(slack, server):
    def press(button):
        return send("POST", f"{slack.url}/webhook-waiting-slack", *slack_press(server, button))

    started(slack, slack_approval())
    with ThreadPoolExecutor() as pool:
        replies = slack.meanwhile(lambda: [*pool.map(press, (DECLINE, APPROVE))])
    approved = slack.runs()[0].json()[0]["data"]["approved"]
    assert [each.status == 200 for each in replies] == [not approved, approved]
    (update,) = sent(server, "chat.update")
    assert update.json["text"] == ("Request approved" if approved else "Request declined")


def test_each_reviewed_call_has_buttons_of_its_own(slack, server, tmp_path):
    thoughts = (("Think", {"toolParameters": {"input": each}}) for each in ("one", "two"))
    document = chain(agent("Think"), start=webhook())
    attach(document, "Agent", model=chat_model(), tool=slack_approval(kind="slackHitlTool"))
    attach(document, "App", tool=ai_node("Think", "toolThink", 1.1))
    with ModelServer(in_turn(calls(*thoughts), "Done")) as model:
        with_credentials(tmp_path / "stepfold.db", model.credential())
        slack.deploy(document)
        slack.request("POST", "/webhook/hook", json={})
        slack.runs()
        assert [slack.press(each, message=0) for each in (DECLINE, APPROVE)] == [200, 409]
        assert slack.press(APPROVE, message=1) == 200
    declined, approved = (each["content"] for each in model.chats[-1]["messages"][-2:])
    assert ("did not approve" in declined, approved) == (True, '[{"response":"two"}]')


def test_the_buttons_of_a_canceled_run_lead_to_its_retry(slack, server, tmp_path):
    waiting = started(slack, slack_approval())
    complete(slack.runtime.ownership.cancel(waiting.id))
    assert slack.press(APPROVE) == 409
    complete(slack.runtime.repairs.retry(waiting.id, "ada"))
    slack.runs()
    assert slack.press(APPROVE) == 200
    assert [each.status for each in slack.runs()] == ["canceled", "success"]
    assert len(sent(server, "chat.postMessage")) == 1


# Telegram


def telegram_press(bot, button, user=42):
    (row,) = sent(bot, "sendMessage")[-1].json["reply_markup"]["inline_keyboard"]
    message = {"message_id": 5, "chat": {"id": 7}, "text": "Ship it?"}
    sender = {"id": user, "first_name": "Ada"}
    query = {"id": "q", "from": sender, "message": message, "data": row[button]["callback_data"]}
    return {"update_id": 1, "callback_query": query}


def with_token(token):
    return {"X-Telegram-Bot-Api-Secret-Token": token}


def test_telegram_is_answered_after_a_kill_and_the_log_shows_no_secret(stepfold, tmp_path):
    def press(*arguments, token=None):
        headers = with_token(token or app.webhook["secret_token"])
        update = telegram_press(bot, *arguments)
        return served.request("POST", "/webhook-waiting-telegram", None, headers, json=update)

    def is_now(status):
        return sql(stepfold.db, "select status from runs") == [(status,)]

    with Server(app := apps.Telegram()) as bot:
        database_with(tmp_path, telegramApi=apps.telegram_bot(bot))
        asking = apps.approval(chatApproval=True, approverIds="41, 42")
        stepfold("deploy", stepfold.file(chain(asking, start=webhook())))
        with Served(stepfold, "--base-url", PUBLIC, "--host", "127.0.0.1") as served:
            served.request("POST", "/webhook/hook", json={})
            wait_until(lambda: is_now("waiting"))
            assert app.webhook["url"] == f"{PUBLIC}/webhook-waiting-telegram"
            served.kill()
            served.start()
            assert press(APPROVE, token="another").status == 403
            assert press(APPROVE, 13).status == 200
            assert is_now("waiting")
            assert press(APPROVE).status == 200
            wait_until(lambda: is_now("success"))
            assert press(DECLINE).json["text"] == "This request is no longer open"

    answer = items_of(stepfold.json("show", "last"))[0]["json"]["data"]
    assert (answer["approved"], answer["responder"]["id"]) == (True, "42")
    (edit,) = sent(bot, "editMessageText")
    assert edit.json["text"].endswith("Approved by Ada")
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("stepfold.db*") if path.is_file())
    code = telegram_press(bot, APPROVE)["callback_query"]["data"][-32:]
    assert [each for each in (code, app.webhook["secret_token"]) if each.encode() in stored] == []


def test_a_telegram_trigger_that_has_the_bots_webhook_hands_the_press_on(server, tmp_path):
    def script(request):
        if request.path.startswith("/flows.example.test/"):
            token = with_token(request.headers["x-telegram-bot-api-secret-token"])
            address = ours.url + request.path.removeprefix("/flows.example.test")
            return Answer({}, send("POST", address, None, token, json=request.json).status)
        return app(replace(request, target=request.target.removeprefix("/api.telegram.org")))

    def post(update):
        path, token = app.webhook["url"].removeprefix(PUBLIC), app.webhook["secret_token"]
        ours.request("POST", path, None, with_token(token), json=update)
        return ours.runs()

    app, server.script = apps.Telegram(), script
    db = database_with(tmp_path, telegramApi={"accessToken": apps.BOT})
    document = chain(apps.approval("Ask", chatApproval=True), start=apps.telegram_trigger())
    with InProcess(db, document, worker=True, base_url=PUBLIC) as ours:
        ours.meanwhile(wait_until, lambda: app.webhook)
        post({"message": {"text": "Hi"}})
        (done,) = post(telegram_press(server, APPROVE))
    assert done.json()[0]["data"]["approved"] is True


def test_without_a_public_address_telegram_gets_links_unless_approvers_are_listed(tmp_path):
    with Server(apps.Telegram()) as bot:
        keys = apps.telegram_bot(bot)
        limited = apps.approval(chatApproval=True, approverIds="42")
        assert "listed approvers" in run_hosted(tmp_path, limited, telegramApi=keys).error
        assert bot.requests == []
        run_hosted(tmp_path, apps.approval(chatApproval=True), telegramApi=keys)
    (row,) = bot.requests[0].json["reply_markup"]["inline_keyboard"]
    assert "approved=true" in row[APPROVE]["url"]
