"""A real n8n leaves each kind of execution waiting, and stepfold finishes them."""

import json
from urllib.parse import urlsplit

import pytest

from support import wait_until
from support.forms import answers
from support.n8n_team import SECRET, WAITING
from support.real_n8n import require_n8n
from support.server import send

require_n8n()


def finished(moved, kind):
    """What the workflow has told at its end, once its run has succeeded and passes `verify`."""
    [run] = wait_until(lambda: moved.stepfold.json("runs", "--of", kind, "--status", "success"))
    moved.stepfold("verify", run["id"])
    moved.stepfold("history", run["id"])
    moved.stepfold("rehearse", moved.stepfold.file(moved.published[kind]), run["id"])
    moved.stepfold("why", run["id"], "Done")
    told = moved.outside.told(f"{kind}/done")[-1]
    assert told.get("order", f"{kind}-1") == f"{kind}-1"
    return told["got"]


def link_of(moved, kind):
    return moved.outside.told(f"{kind}/link")[-1]["url"]


def buttons(moved, kind):
    [message] = [each for each in moved.outside.told("sendMessage") if each["chat_id"] == kind]
    return [each["url"] for each in message["reply_markup"]["inline_keyboard"][0]]


def test_it_refuses_while_n8n_runs_and_then_brings_everything(moved):
    assert moved.refused.returncode == 2
    assert f"Both engines would go on with {WAITING} waiting executions" in moved.refused.stderr
    assert {each["fate"] for each in moved.report} == {"imported"}
    assert sum(each["kind"] == "execution" for each in moved.report) == WAITING
    assert not [note for each in moved.report for note in each["notes"] if "missing" in note]


def test_a_dry_run_says_the_same_and_a_second_import_adds_nothing(moved):
    assert moved.dry_run == [each | {"run": None} for each in moved.report]
    again = [each | {"fate": "here already", "notes": []} for each in moved.report]
    assert sorted(moved.second, key=str) == sorted(again, key=str)


def test_each_execution_has_the_version_that_is_deployed(moved):
    assert moved.on_other_versions == []


def test_a_callback_with_an_earlier_file(moved):
    url = link_of(moved, "callback") + "/paid"
    assert send("POST", url.replace("signature=", "signature=0"), json={}).status == 401
    reply = send("POST", url, json={"paid": True})
    assert (reply.status, reply.json["ok"]) == (200, True)
    assert finished(moved, "callback") == [{"paid": True}, "callback-1"]
    assert send("POST", url, json={"paid": False}).status == 409


def test_a_form(moved):
    assert "Size" in send("GET", link_of(moved, "form")).text
    assert send("POST", link_of(moved, "form"), parts=answers("XL")).status == 200
    assert finished(moved, "form") == "XL"


def test_a_forms_second_page(moved):
    assert "Size" in send("GET", moved.page).text
    assert send("POST", moved.page, parts=answers("S")).status == 200
    assert finished(moved, "pages") == ["Ada", "S"]


def test_an_approval_whose_message_is_not_sent_again(moved):
    decline, approve = buttons(moved, "approval")
    person = {
        "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"
    }
    forged = decline.replace("approved=false", "approved=true")
    assert send("GET", forged, None, person).status == 401
    assert send("GET", approve, None, person).status == 200
    assert finished(moved, "approval") is True
    assert buttons(moved, "approval") == [decline, approve]


def test_a_question(moved):
    [url] = buttons(moved, "question")
    assert "Ship it?" in send("GET", url).text
    assert send("POST", url, parts=answers("Tomorrow")).status == 200
    assert finished(moved, "question") == "Tomorrow"
    assert buttons(moved, "question") == [url]


def test_a_parent_whose_child_is_not_started_again(moved):
    assert send("POST", link_of(moved, "child"), json={"from": "child"}).status == 200
    assert finished(moved, "parent") == {"from": "child"}
    assert len(moved.outside.told("child/link")) == 1
    [child] = moved.stepfold.json("runs", "--of", "child")
    moved.stepfold("verify", child["id"])


def test_a_loop_in_its_second_round(moved):
    old = link_of(moved, "loop")
    assert send("POST", old, json={"word": "two"}).status == 200
    wait_until(lambda: len(moved.outside.told("loop/link")) == 3)
    assert send("POST", old, json={"word": "late"}).status == 409
    assert send("POST", link_of(moved, "loop"), json={"word": "three"}).status in (200, 202)
    assert finished(moved, "loop") == ["a one", "b two", "c three"]


def test_a_child_in_the_second_round_of_a_loop(moved):
    assert send("POST", link_of(moved, "nested"), json={"word": "two"}).status == 200
    wait_until(lambda: len(moved.outside.told("nested/link")) == 3)
    assert send("POST", link_of(moved, "nested"), json={"word": "three"}).status in (200, 202)
    assert finished(moved, "nested") == ["a one", "b two", "c three"]
    assert len(moved.outside.told("nested/link")) == 3


def test_a_join_and_a_branch_that_had_not_begun(moved):
    assert moved.outside.told("join/last") == []
    assert send("POST", link_of(moved, "join"), json={"late": "yes"}).status == 200
    assert finished(moved, "join") == ["yes", "yes"]
    assert moved.outside.told("join/last") == [{}]


def test_seen_keys_static_data_and_rows_go_on(moved):
    for order in ("seen", "new"):
        moved.server.request("POST", "/webhook/state", json={"id": order})
    wait_until(
        lambda: len(moved.stepfold.json("runs", "--of", "state", "--status", "success")) == 2
    )
    assert moved.outside.told("state/done") == [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    rows = moved.stepfold.json("tables", "show", "Counts")
    assert [(row["n"], row["big"]) for row in rows] == [(1, True), (2, True)]


def test_no_secret_or_link_is_stored_in_the_clear(moved):
    stored = b"".join(
        each.read_bytes() for each in moved.folder.glob("stepfold.db*") if each.is_file()
    )
    key = json.loads((moved.n8n.folder / ".n8n/config").read_text())["encryptionKey"]
    urls = (
        link_of(moved, "form"),
        moved.outside.told("loop/link")[0]["url"],
        *buttons(moved, "approval"),
    )
    tokens = [urlsplit(url).query.rpartition("signature=")[2] for url in urls]
    assert [each for each in (SECRET, key, *tokens) if each.encode() in stored] == []


@pytest.mark.parametrize("kind", ["limit", "timer"])
def test_a_timer(moved, kind):
    wait_until(lambda: moved.outside.told(f"{kind}/done"))
    assert finished(moved, kind)["id"] == f"{kind}-1"
