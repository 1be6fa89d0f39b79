"""What the chat page is told when it sends a message, and when it asks about one again."""

import json

import pytest

from support import setter
from support.chats import CHAT, ECHO, FAIL, LINK, approve, chat
from support.server import InProcess
from support.webhooks import callback_wait, say

GRANTED = setter("Granted", {"output": "Granted"})


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "test.db", worker=True) as started:
        yield started


def ask(server, verb, session="s"):
    """The texts of the reply, and the type of its last line."""
    message = {"sessionId": session, "chatInput": "Hello"}
    reply = server.request("POST", CHAT, None, {"Stepfold-Chat": f"{verb} m1"}, json=message)
    assert "secret" not in reply.text and "private" not in reply.text
    lines = [json.loads(each) for each in reply.text.splitlines()]
    return [*(each["content"] for each in lines if each.get("content")), lines[-1]["type"]]


@pytest.mark.parametrize(
    ("nodes", "mode", "expected"),
    [
        ([ECHO], "lastNode", ["You said Hello", "done"]),
        ([ECHO], "streaming", ["You said Hello", "done"]),
        ([say('{"output": "Hi"}'), FAIL], "responseNode", ["Hi", "done"]),
        ([say("One"), FAIL], "streaming", ["One", "error"]),
        ([FAIL], "lastNode", ["error"]),
    ],
)
def test_a_message_runs_once_and_only_its_session_hears_of_it(server, nodes, mode, expected):
    server.deploy(chat(*nodes, responseMode=mode))
    assert ask(server, "check") == ["unknown"]
    assert [ask(server, verb) for verb in ("send", "check", "send")] == [expected] * 3
    assert ask(server, "check", "another") == ask(server, "await", "another") == ["unknown"]
    assert len(server.runs()) == 1


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize(
    ("later", "mode", "expected"),
    [
        ([callback_wait(), GRANTED], "lastNode", ["Granted"]),
        ([callback_wait(), GRANTED], "streaming", ["Granted"]),
        ([callback_wait(), say("Granted")], "responseNode", ["Granted"]),
        # The approver's request is no answer, and nor is the reply to the approver.
        ([callback_wait()], "lastNode", []),
        ([callback_wait(), setter("Note", {"note": "secret"})], "lastNode", []),
        ([callback_wait(mode="responseNode"), say("secret"), GRANTED], "lastNode", ["Granted"]),
        ([callback_wait(mode="responseNode"), say("secret")], "responseNode", []),
        ([callback_wait(mode="responseNode"), say("secret")], "streaming", []),
        ([callback_wait(mode="responseNode"), say("secret")], "responseNodes", []),
    ],
)
def test_after_an_approval_the_visitor_gets_only_an_answer(server, later, mode, expected, width):
    server.deploy(chat(LINK, *later, responseMode=mode) | {"settings": {"maxParallel": width}})
    assert ask(server, "send") == ["waiting"]
    approve(server)
    assert ask(server, "check") == ["waiting"]
    assert ask(server, "await") == [*expected, "done"]


@pytest.mark.parametrize("width", [1, 4])
def test_a_wait_whose_time_runs_out_does_not_show_what_was_to_be_approved(server, width):
    lapsing = callback_wait(limitWaitTime=True, resumeAmount=0)
    server.deploy(chat(LINK, lapsing) | {"settings": {"maxParallel": width}})
    ask(server, "send")
    assert ask(server, "await") == ["done"]


def test_a_programs_key_cannot_be_followed_past_a_wait(server):
    server.deploy(chat(LINK, callback_wait(), GRANTED))
    key = {"Idempotency-Key": "1"}
    first = server.request("POST", CHAT, None, key, json={})
    approve(server)
    again = server.request("POST", CHAT, None, key, json={})
    assert (first.status, again.status, again.text) == (202, 202, first.text)
    following = key | {"Stepfold-Chat": "await m1"}
    assert server.request("POST", CHAT, None, following, json={}).status == 400
