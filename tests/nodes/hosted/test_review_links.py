"""Which requests answer a review, and what the repairs of a run do with its approvals."""

import json
from urllib.parse import urlsplit

import pytest

from support import chain, complete, node, setter
from support.audit import faults, read_out
from support.http import Answer
from support.models import agent, attach, calls, chat_model
from support.reviews import PERSON, refunds, review
from support.server import send, webhook

pytestmark = pytest.mark.usefixtures("installed")

BROWSER = PERSON | {"Accept": "text/html"}


def between_a_link_and_its_wait(shop, **keys):
    tell = setter("Tell", {"url": "={{ $execution.resumeUrl }}"})
    wait = node("Wait", "wait", 1.1, {"resume": "webhook"})
    document = chain(tell, agent("Refund it"), wait, start=webhook(), **keys)
    attach(document, "Agent", model=chat_model(), tool=review())
    return attach(document, "Review", tool=shop.tool)


@pytest.mark.parametrize("width", [1, 4])
def test_a_review_and_the_resume_url_have_nothing_to_do_with_each_other(shop, ours, width):
    document = between_a_link_and_its_wait(shop, settings={"maxParallel": width})
    url = shop.start(ours, document, refunds("A", "B")).json("Tell")[0]["url"]
    forged = url.replace("?", "/review-id?approved=true&")
    assert (ours.request("GET", forged, None, PERSON).status, shop.paid) == (404, [])

    signature = urlsplit(shop.link("Approve")).query.partition("&")[2]
    assert ours.request("GET", f"{url.partition('?')[0]}?{signature}").status == 409
    shop.press(ours, "Decline")
    shop.press(ours, "Approve")
    assert ours.request("GET", url).status == 200
    assert (ours.runs()[0].status, shop.paid, faults(shop.db)) == ("success", ["B"], [])


def test_the_resume_url_cannot_approve_a_call_ahead_of_time(shop, ours):
    document = between_a_link_and_its_wait(shop)
    (asker,) = (each for each in document["nodes"] if each["name"] == "Agent")
    asker["parameters"]["text"] = "={{ $json.url }}"
    answers = iter([refunds("A"), "Done"])

    def model(body):
        url = body["messages"][-1]["content"].replace("?", "/review-id?approved=true&")
        send("GET", url, None, PERSON)
        return next(answers)

    shop.model.chat = model
    ours.deploy(document)
    ours.request("POST", "/webhook/hook", json={})
    assert (ours.runs()[0].status, shop.paid, len(shop.model.chats)) == ("waiting", [], 1)


def test_an_approval_counts_though_the_sending_of_its_message_is_still_under_way(shop, ours):
    telegram, statuses = shop.bot.script, []

    def approving_the_first(request):
        if len(shop.bot.requests) == 1:
            statuses.extend(
                send("GET", shop.link(label), None, PERSON).status
                for label in ("Approve", "Decline")
            )
        return telegram(request)

    shop.bot.script = approving_the_first
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A", "B"))
    assert (statuses, waiting.status, shop.paid) == ([202, 409], "waiting", ["A"])
    assert faults(shop.db) == []


def test_an_early_approval_of_a_review_that_then_fails_approves_no_other_call(shop, ours):
    telegram = shop.bot.script

    def failing_the_first(request):
        if len(shop.bot.requests) > 1:
            return telegram(request)
        send("GET", shop.link("Approve"), None, PERSON)
        return Answer({}, 400)

    shop.bot.script = failing_the_first
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A", "B"))
    assert (waiting.status, len(shop.asked), shop.paid) == ("waiting", 2, [])


def test_a_reviewer_who_clicks_again_is_told_what_counted_and_offered_no_other_call(shop, ours):
    shop.start(ours, shop.workflow(start=webhook()), refunds("A", "B"))
    approve, decline = shop.link("Approve"), shop.link("Decline")
    pages = [ours.request("GET", url, None, BROWSER).text for url in (approve, approve, decline)]
    assert "This answer counted" in pages[1]
    assert "Another answer came first" in pages[2]
    assert not any("<form" in page for page in pages[1:])
    assert (ours.runs()[0].status, shop.paid) == ("waiting", ["A"])


def test_a_preview_of_the_link_approves_nothing(shop, ours):
    shop.start(ours, shop.workflow(start=webhook()), refunds("A"))
    for program in ("Slackbot-LinkExpanding 1.0", "TelegramBot (like TwitterBot)", "curl/8.5.0"):
        ours.request("GET", shop.link("Approve"), None, {"User-Agent": program})
    ours.request("HEAD", shop.link("Approve"), None, PERSON)
    assert (ours.runs()[0].status, shop.paid) == ("waiting", [])


def test_the_link_of_a_canceled_run_answers_its_retry(shop, ours):
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A"))
    complete(ours.runtime.ownership.cancel(waiting.id))
    complete(ours.runtime.repairs.retry(waiting.id, "ada"))
    ours.runs()
    shop.press(ours, "Approve", message=0)
    assert (len(shop.asked), shop.paid) == (1, ["A"])


def test_after_a_move_an_approval_does_not_pass_to_another_node(shop, ours, tmp_path):
    shop.tool["name"] = "Pay back"
    turn = calls(*(("Pay_back", {"toolParameters": {"order": each}}) for each in "AB"))
    waiting = shop.start(ours, shop.workflow(start=webhook()), turn)
    shop.press(ours, "Approve")
    shop.tool["name"] = "Pay_back"
    (edited := tmp_path / "edited.json").write_text(json.dumps(shop.workflow(start=webhook())))
    read_out(shop.db, "move", waiting.id, "--workflow", edited)
    shop.press(ours, "Decline")
    assert (ours.runs()[0].status, shop.paid) == ("waiting", ["A"])


def test_the_link_of_a_run_does_not_answer_its_fork(shop, ours):
    waiting = shop.start(ours, shop.workflow(start=webhook()), refunds("A"))
    read_out(shop.db, "fork", waiting.id, "--step", "3")
    shop.press(ours, "Approve", message=0)
    assert (sorted(each.status for each in ours.runs()), shop.paid) == (
        ["success", "waiting"],
        ["A"],
    )
