import base64
import json

import pytest

from support import run
from support.chats import CHAT, ECHO, FAIL, LOGIN, chat
from support.http import with_credentials
from support.server import InProcess
from support.webhooks import say

HELLO = {"action": "sendMessage", "sessionId": "s", "chatInput": "Hello"}


@pytest.fixture
def server(tmp_path):
    with InProcess(with_credentials(tmp_path / "test.db", LOGIN)) as started:
        yield started


def test_the_message_is_the_item_and_the_last_node_answers(server):
    server.deploy(chat(ECHO))
    assert server.request("POST", CHAT, json=HELLO).json == HELLO | {"output": "You said Hello"}
    assert server.request("POST", CHAT, json=["Hello"]).status == 400
    assert [each.json("Chat") for each in server.runs()] == [[HELLO]]


def test_files_are_attached_and_described(server):
    server.deploy(chat())
    files = [
        ("files", b"one", "a.txt", "text/plain"),
        ("files", b"{}", "b.json", "application/json"),
    ]
    server.request("POST", CHAT, parts=[("chatInput", "Look"), *files])
    (item,) = server.runs()[0].items()
    assert [each["binaryKey"] for each in item["json"]["files"]] == [*item["binary"]]
    assert item["json"]["files"][0] == {
        "fileName": "a.txt",
        "fileSize": "3 B",
        "fileType": "text",
        "mimeType": "text/plain",
        "fileExtension": "txt",
        "binaryKey": "data0",
    }


def test_only_a_public_chat_has_an_address_and_only_a_hosted_one_a_page(server):
    server.deploy(private := chat(ECHO, parameters={"public": False}))
    assert server.request("POST", CHAT, json=HELLO).status == 404
    assert run(private, HELLO).json()[0]["output"] == "You said Hello"
    server.deploy(chat(ECHO, parameters={"mode": "webhook"}))
    assert server.request("GET", CHAT).status == 404
    assert server.request("POST", CHAT, json=HELLO).status == 200


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_page_and_the_messages_need_the_password(server, method):
    server.deploy(chat(parameters={"authentication": "basicAuth"}))
    for login, status in [(b"", 401), (b"ann:wrong", 401), (b"ann:open-sesame", 200)]:
        headers = {"Authorization": f"Basic {base64.b64encode(login).decode()}"}
        assert server.request(method, CHAT, None, headers, json=HELLO).status == status


@pytest.mark.parametrize("mode", ["responseNode", "responseNodes"])
def test_a_respond_node_may_answer(server, mode):
    server.deploy(chat(say("Early"), FAIL, responseMode=mode))
    assert server.request("POST", CHAT, json=HELLO).text == "Early"


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([ECHO], [("item", "You said Hello")]),
        ([say("One"), say("Two", "Again"), ECHO], [("item", "One"), ("item", "Two")]),
        ([ECHO, FAIL], [("error", None)]),
    ],
)
def test_a_stream_has_what_nodes_say_or_else_the_last_ones_answer(server, nodes, expected):
    server.deploy(chat(*nodes, responseMode="streaming"))
    lines = map(json.loads, server.request("POST", CHAT, json=HELLO).text.splitlines())
    said = [(each["type"], each.get("content")) for each in lines]
    assert [each for each in said if each[0] not in ("begin", "end")] == expected


def test_asking_for_the_history_starts_a_run_only_if_the_workflow_is_to_answer(server):
    asking = {"action": "loadPreviousSession", "sessionId": "s"}
    server.deploy(chat(ECHO))
    assert server.request("POST", CHAT, json=asking).json == {"data": []}
    assert not server.runs()
    server.deploy(chat(loadPreviousSession="manually", responseMode="streaming"))
    assert server.request("POST", CHAT, json=asking).json == asking
