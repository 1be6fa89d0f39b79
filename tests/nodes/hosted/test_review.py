"""Human review of an agent's tools, with n8n's own nodes to ask the reviewer."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.sdk.json_input import callback_from
from support import apps, chain, complete, plan_of, run, wait_until
from support.agents import in_order
from support.audit import faults, read_out, sql
from support.hosted import Mailbox, database_with, hosted
from support.http import Answer
from support.mcp import SdkServer, client_tool, offering
from support.models import agent, ai_node, attach, calls, chat_model, in_turn
from support.reviews import PERSON, refunds, review
from support.server import Served, send, webhook

pytestmark = pytest.mark.usefixtures("installed")

STAFF = "staff@example.test"


def test_each_call_of_a_turn_is_reviewed_and_only_an_approved_one_runs(shop, ours):
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A", "B", "C"))
    assert (waiting.status, shop.paid) == ("waiting", [])
    assert shop.asked[0].startswith(
        'May the agent call Refund with these arguments?\n\n{"order":"A"}'
    )

    shop.press(ours, "Approve")
    assert shop.paid == ["A"]
    assert shop.press(ours, "Approve", message=0) == 409
    shop.press(ours, "Decline")
    assert shop.press(ours, "Approve", message=1) == 409
    shop.press(ours, "Approve")

    (done,) = ours.runs()
    assert (done.json("Agent"), shop.paid) == ([{"output": "Done"}], ["A", "C"])
    assert done.order == ["Webhook", "Review", "Refund", "Review", "Review", "Refund", "Agent"]
    assert shop.told[::2] == ['[{"refunded":"A"}]', '[{"refunded":"C"}]']
    assert "did not approve" in shop.told[1]
    assert faults(shop.db) == []


def test_why_and_history_say_what_became_of_each_call(shop, ours):
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A", "B"))
    shop.press(ours, "Decline")
    assert '{"data": {"approved": true}}' in read_out(shop.db, "show", waiting.id)
    assert read_out(shop.db, "why", waiting.id, "Refund").splitlines() == [
        "Refund has not run.",
        "A call of it runs only once Review has approved it.",
        "At step 3, a call of Refund was not approved.",
        "At step 5, a call of Refund waits for an answer.",
    ]
    shop.press(ours, "Approve")
    assert "At step 5, a call of Refund was approved." in read_out(
        shop.db, "why", waiting.id, "Refund"
    )
    told = (line.partition(": the call was ")[2] for line in ours.runs()[0].history)
    assert [*filter(None, told)] == ["not approved", "approved"]


def test_the_model_fills_in_the_message_but_cannot_change_what_is_shown_of_the_call(shop, ours):
    message = "={{ $tool.name }} {{ $tool.parameters.order }}: {{ $fromAI('why') }}"
    document = shop.workflow(review(message=message), start=webhook())
    false = {"why": "Lost", "tool": "Greet", "toolParameters": {"order": "B"}}
    shop.start(ours, document, refunds("A", hitlParameters=false))
    assert shop.asked[0].startswith("Refund A: Lost")
    (offered,) = shop.model.chats[0]["tools"]
    parts = offered["function"]["parameters"]["properties"]
    assert {name: each["required"] for name, each in parts.items()} == {
        "toolParameters": ["order"],
        "hitlParameters": ["why"],
    }


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"data": {"approved": "true"}}, "did not approve"),
        ({"approved": True, "data": {"approved": False}}, "did not approve"),
        ([{"data": {"approved": True}}, {}], "did not approve"),
        ({"chatInput": "Only half", "data": {"approved": False}}, "Only half"),
        ({"data": {"text": "yes"}}, "The reviewer said"),
        (None, "Nobody approved"),
    ],
)
def test_an_answer_that_is_not_clearly_an_approval_runs_nothing(shop, ours, answer, told):
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A"))
    items = answer and callback_from(answer)
    complete(ours.runtime.repairs.resume(waiting.id, now=answer is None, items=items))
    assert (ours.runs()[0].status, shop.paid) == ("success", [])
    assert told in shop.told[0]


def test_when_the_time_runs_out_an_earlier_approval_in_the_item_does_not_count(shop):
    limit = {"limitType": "atSpecifiedTime", "maxDateAndTime": "2030-01-01T12:00:30Z"}
    document = shop.workflow(review(options={"limitWaitTime": {"values": limit}}))
    shop.model.chat = in_turn(refunds("A"), "Done")
    done = run(document, [{"approved": True, "data": {"approved": True}}], db=shop.db)
    assert (done.status, shop.paid) == ("success", [])
    assert "Nobody approved" in shop.told[0]


@pytest.mark.parametrize("tries", [1, 2])
def test_a_message_that_arrived_despite_an_error_approves_no_later_call(shop, ours, tries):
    telegram = shop.bot.script
    shop.bot.script = lambda r: telegram(r) if len(shop.bot.requests) > tries else Answer({}, 502)
    retry = {"retry": {"tries": tries, "pauseMs": 0}} if tries > 1 else {}
    document = shop.workflow(review(settings=retry), start=webhook())
    shop.start(ours, document, refunds("A", "B"))
    assert (shop.press(ours, "Approve", message=0), shop.paid) == (409, [])
    shop.press(ours, "Approve")
    assert shop.paid == ["B"]
    assert "Its review failed" in shop.told[0]


def test_a_run_that_a_failed_review_has_stopped_asks_again_when_it_is_retried(shop, ours):
    telegram, shop.bot.script = shop.bot.script, lambda _: Answer({}, 400)
    document = shop.workflow(review(settings={"onError": "stopWorkflow"}), start=webhook())
    failed = shop.start(ours, document, refunds("A"))
    shop.bot.script = telegram
    complete(ours.runtime.repairs.retry(failed.id, "ada"))
    assert [each.status for each in ours.runs()] == ["error", "waiting"]
    shop.press(ours, "Approve")
    assert shop.paid == ["A"]


def test_behind_two_reviews_a_tool_needs_both_approvals(shop, ours):
    document = attach(
        chain(agent("Go"), start=webhook()), "Agent", model=chat_model(), tool=review()
    )
    attach(attach(document, "Review", tool=review("Second")), "Second", tool=shop.tool)
    shop.start(ours, document, refunds("A", "B"))
    for label in ("Approve", "Decline", "Approve", "Approve"):
        assert shop.paid == []
        shop.press(ours, label)
    assert shop.paid == ["B"]


def test_a_review_works_in_an_agent_that_is_a_tool(shop, ours):
    def script(body):
        is_inner = body["tools"][0]["function"]["name"] == "Refund"
        return in_turn(refunds("A") if is_inner else calls(("Clerk", {})), "Done")(body)

    clerk = ai_node("Clerk", "agentTool", 3, {"text": "Refund it"})
    document = attach(chain(agent("Go"), start=webhook()), "Agent", model=chat_model(), tool=clerk)
    attach(attach(document, "Clerk", model=chat_model(), tool=review()), "Review", tool=shop.tool)
    shop.model.chat = script
    ours.deploy(document)
    ours.request("POST", "/webhook/hook", json={})
    assert (ours.runs()[0].status, shop.paid) == ("waiting", [])
    shop.press(ours, "Approve")
    assert (ours.runs()[0].status, shop.paid) == ("success", ["A"])


def test_an_mcp_client_is_answered_once_the_reviewer_has_approved(shop, ours):
    def approve():
        wait_until(lambda: sql(shop.db, "select status from runs") == [("waiting",)])
        assert shop.paid == []
        send("GET", shop.link("Approve"), None, PERSON)

    ours.deploy(attach(offering(review()), "Review", tool=shop.tool))
    params = {"name": "Refund", "arguments": {"toolParameters": {"order": "A"}}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with ThreadPoolExecutor() as pool:
        approving = pool.submit(approve)
        reply = ours.request("POST", "/mcp/tools", json=message)
        ours.meanwhile(approving.result)
    assert json.loads(reply.json["result"]["content"][0]["text"]) == [{"refunded": "A"}]


def test_kills_before_and_after_the_approval_repeat_neither_the_question_nor_the_tool(
    shop, stepfold
):
    def status():
        return sql(shop.db, "select status from runs")

    def script(body):
        if body["messages"][-1]["role"] == "tool" and len(shop.model.chats) == 2:
            served.kill()
        return in_turn(refunds("A"), "Done")(body)

    shop.model.chat = script
    stepfold("deploy", stepfold.file(shop.workflow(start=webhook())))
    with Served(stepfold) as served:
        served.request("POST", "/webhook/hook", json={})
        wait_until(lambda: status() == [("waiting",)])
        served.kill()
        served.start()
        served.request("GET", shop.link("Approve"), None, PERSON)
        served.process.wait()
        served.start()
        wait_until(lambda: status() == [("success",)])
    assert (len(shop.asked), shop.paid, shop.told) == (1, ["A"], ['[{"refunded":"A"}]'])
    assert faults(shop.db) == []


def test_a_retry_of_the_run_keeps_the_approval_and_the_result(shop, ours):
    shop.start(ours, shop.workflow(start=webhook()), refunds("A"))
    shop.model.chat = lambda _: Answer({"error": {"message": "No"}}, 400)
    shop.press(ours, "Approve")
    shop.model.chat = lambda _: "Done"
    read_out(shop.db, "retry", ours.runs()[0].id)
    assert [each.status for each in ours.runs()] == ["error", "success"]
    assert (len(shop.asked), shop.paid) == (1, ["A"])


def test_another_try_of_the_agent_neither_asks_nor_runs_the_tool_again(shop, ours):
    root = agent("Refund it", settings={"retry": {"tries": 2, "pauseMs": 0}})
    shop.start(ours, shop.workflow(root=root, start=webhook()), refunds("A"))
    shop.model.chat = in_order(Answer({"error": {"message": "No"}}, 400), "Done")
    shop.press(ours, "Approve")
    assert (ours.runs()[0].status, len(shop.asked), shop.paid) == ("success", 1, ["A"])


def test_the_tools_of_an_mcp_server_are_reviewed_by_the_names_that_the_model_sees(shop, ours):
    from mcp.server.mcpserver import MCPServer
    from pydantic import BaseModel

    class Order(BaseModel):
        number: int

    tools = MCPServer("shop", log_level="CRITICAL")

    @tools.tool()
    def refund(order: Order) -> str:
        return f"Refunded {order.number}"

    with SdkServer(tools) as server:
        shop.tool = client_tool(server.url)
        arguments = {"toolParameters": {"order": {"number": "7"}}}
        shop.start(ours, shop.workflow(start=webhook()), calls(("My_shop_refund", arguments)))
        shop.press(ours, "Approve")
    assert 'My\\_shop\\_refund with these arguments?\n\n{"order":{"number":7}}' in shop.asked[0]
    assert "Refunded 7" in shop.told[0]


def by_id(value):
    return apps.locator(value, "id")


KIN = {
    "discord": (2, "discordBotApi", {"guildId": by_id("1"), "channelId": by_id("2")}),
    "emailSend": (2.1, "smtp", {"fromEmail": STAFF, "toEmail": STAFF, "subject": "May I?"}),
    "gmail": (2.2, "gmailOAuth2", {"sendTo": STAFF, "subject": "May I?"}),
    "googleChat": (1, "googleChatOAuth2Api", {"authentication": "oAuth2", "spaceId": "spaces/1"}),
    "microsoftOutlook": (2, "microsoftOutlookOAuth2Api", {"toRecipients": STAFF, "subject": "?"}),
    "microsoftTeams": (2, "microsoftTeamsOAuth2Api", {"chatId": by_id("1")}),
    "slack": (2.4, "slackApi", {"select": "channel", "channelId": by_id("C01")}),
    "whatsApp": (1.1, "whatsAppApi", {"phoneNumberId": "1", "recipientPhoneNumber": "2"}),
}


@pytest.mark.parametrize("kind", KIN)
def test_each_node_that_can_send_and_wait_is_a_review(shop, server, tmp_path, kind):
    version, credential, parameters = KIN[kind]
    server.script = lambda _: {"ok": True}
    shop.model.chat = in_turn(refunds("A"), "Done")
    with Mailbox() as mailbox:
        tokens = apps.SIGNED_IN | {"accessToken": apps.TOKEN, "botToken": apps.TOKEN}
        database_with(
            tmp_path, **{credential: mailbox.credential if kind == "emailSend" else tokens}
        )
        reviewer = hosted(f"{kind}HitlTool", version, parameters, credential)
        waiting = run(shop.workflow(reviewer), db=shop.db)
    assert waiting.status == "waiting", shop.told
    assert len(mailbox.messages or server.requests) == 1


@pytest.mark.parametrize(("kind", "version"), [("githubHitlTool", 1.1), ("noOpHitlTool", 1)])
def test_any_other_node_is_refused_before_the_run(shop, kind, version):
    with pytest.raises(Refusal, match="cannot send a message and wait"):
        plan_of(shop.workflow(hosted(kind, version, {})))
